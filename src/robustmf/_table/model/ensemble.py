"""Several mixtures that each column weighs for itself, and what they predict for some rows."""

from typing import NamedTuple

import numpy as np

from robustmf._engine.state import record
from robustmf._table.model.conditional import condition
from robustmf._table.model.densities import Cells, fault_density, student, tail_density
from robustmf._table.model.groups import Groups, log_student
from robustmf._table.model.tuning import TUNING
from robustmf._table.model.warps import Warps

# Groups times cells. Arrays of this size stay in the processor's cache.
_BLOCK = 200_000


class Predictions(NamedTuple):
    """What each mixture says of each cell, given the rest of its row. The last axis is the rows."""

    # (mixtures, columns, rows): the density of a number, or the probability of a level.
    density: np.ndarray
    # (mixtures, numbers, rows), in the mixture's view.
    residual: np.ndarray
    variance: np.ndarray
    # (mixtures, levels, rows)
    level_probability: np.ndarray
    # (mixtures, rows): the log-density of the shown numbers, their mean squared distance from the
    # groups, and the likeliest group.
    row_density: np.ndarray
    row_distance: np.ndarray
    group: np.ndarray


class Consensus(NamedTuple):
    """The mixtures' weighted opinion. Numbers are in standard units."""

    expected: np.ndarray
    # How many standard deviations each number lies from what was expected.
    deviation: np.ndarray
    level_probability: np.ndarray
    # The density of each cell if it is sound, and if it is a fault.
    sound: np.ndarray
    fault: np.ndarray
    # That of each number in a heavy tail.
    tail: np.ndarray


@record("table.ensemble")
class Ensemble(NamedTuple):
    """Columns are the numbers and then the categories."""

    warps: Warps
    # The category that each level belongs to, and the level's share of the rows.
    categories: np.ndarray
    level_shares: np.ndarray
    groups: Groups
    # (mixtures, columns): the weight of each mixture, and a factor on a number's variance.
    weights: np.ndarray
    inflation: np.ndarray
    # The share of each column's cells that are faults.
    rates: np.ndarray
    # The share of each number's sound cells that come from a heavy tail.
    tails: np.ndarray | None = None

    def predict(self, cells: Cells, hidden: np.ndarray) -> Predictions:
        """Rows must be in order of their folds."""
        step = max(32, _BLOCK // (len(self.groups.views) * len(hidden)))
        blocks = [
            self._predict(Cells(*(part[rows] for part in cells)), hidden[rows])
            for rows in (np.s_[..., i : i + step] for i in range(0, hidden.shape[1], step))
        ]
        if len(blocks) == 1:
            return blocks[0]
        return Predictions(*(np.concatenate(parts, axis=-1) for parts in zip(*blocks, strict=True)))

    def _predict(self, cells: Cells, hidden: np.ndarray) -> Predictions:
        groups, d = self.groups, len(cells.x)
        z = cells.z[groups.views].astype(groups.means.dtype, copy=False)
        given = condition(groups, z, hidden[:d], cells.fold)
        shown = (~hidden).astype(np.float32)
        n_shown = shown[:d].sum(axis=0)
        # (groups, categories, rows)
        log_levels = np.log(groups.level_shares[cells.fold, :, cells.levels]).transpose(2, 0, 1)
        log_levels *= shown[d:]
        log_prior = given.log_height + log_levels.sum(axis=1)
        log_joint = log_prior + log_student(given.distance, n_shown)
        # A row is Student-t about its group, so a far row is given more room in each cell.
        dof = TUNING.row_dof + n_shown - shown[:d]

        def predict(own: slice, inflation: np.ndarray) -> Predictions:
            view, residual = groups.views[own.start], given.residual[own]
            room = (TUNING.row_dof + given.rest_distance[own]) / dof
            variance = given.variance[own] * room * inflation[:, None]
            # Past its column's usual values a view is a guess, and so is any relation seen in it.
            beyond = np.maximum(abs(cells.z[view] - residual) - TUNING.usual_reach, 0)
            variance += np.square(TUNING.warp_doubt * beyond)
            density = student(residual, variance)
            if len(residual) == 1:
                density, mean, spread = density[0], residual[0], variance[0]
            else:
                log_rest = np.log(given.variance[own]) * (shown[:d] / 2) - np.log(room) * (dof / 2)
                weight = _softmax(log_rest + log_prior[own, None])
                density = _mean(weight, density)
                # Squared weights lean to the likeliest group, and so come nearer to the median.
                leaning = np.square(weight)
                mean = _mean(leaning, residual) / leaning.sum(axis=0)
                spread = _mean(weight, variance + np.square(residual - mean))

            level_weight = _softmax(log_joint[own, None] - log_levels[own])[:, self.categories]
            levels = _mean(level_weight, groups.level_shares[cells.fold, own].transpose(1, 2, 0))
            observed = levels[cells.levels, np.arange(len(n_shown))]
            membership = _softmax(log_joint[own].copy())
            return Predictions(
                np.concatenate([density * cells.slope[view], observed]),
                mean,
                spread,
                levels,
                _mean(membership, log_joint[own] - np.log(membership)),
                _mean(membership, given.distance[own]) / np.maximum(n_shown, 1),
                membership.argmax(axis=0),
            )

        mixtures = map(predict, groups.mixtures, self.inflation)
        return Predictions(*map(np.array, zip(*mixtures, strict=True)))

    def combine(self, cells: Cells, predictions: Predictions) -> Consensus:
        d, views = len(cells.x), self.groups.mixture_views
        weights = self.weights[:, :d]
        expected, variance = np.zeros((2, *cells.x.shape), np.float32)
        for view in set(views.tolist()):
            within = weights * (views == view)[:, None]
            share = within.sum(axis=0)[:, None]
            mean = cells.z[view] - _weighted(within, predictions.residual) / share
            x, slope = self.warps.views[view].inverse(mean)
            expected += share * x
            variance += _weighted(within, predictions.variance) / np.square(slope)
        sound = _weighted(self.weights, predictions.density)
        # Groups cannot foresee every rare event beside a point mass, so some come unannounced.
        unannounced = np.maximum(self.warps.point_mass - TUNING.point_mass, 0) / 2
        sound[:d] += unannounced.astype(np.float32) * (cells.marginal - sound[:d])
        tail = tail_density(cells.x - expected, variance + 1e-10)
        if self.tails is not None:
            sound[:d] += self.tails[:, None] * (tail - sound[:d])
        fault = fault_density(cells, expected, variance + 1e-10)
        return Consensus(
            expected,
            _weighted(weights, predictions.residual / np.sqrt(predictions.variance)),
            _weighted(self.weights[:, d + self.categories], predictions.level_probability),
            sound + 1e-35,
            # A wrong level is another row's.
            np.concatenate([fault, self.level_shares[cells.levels]]),
            tail,
        )


def _softmax(log_weight: np.ndarray) -> np.ndarray:
    """Weights that add up to one over the groups. `log_weight` is overwritten."""
    log_weight -= log_weight.max(axis=0)
    # The floor keeps clear of subnormal numbers, which are slow.
    weight = np.exp(np.maximum(log_weight, -25, out=log_weight), out=log_weight)
    weight /= weight.sum(axis=0)
    return weight


def _mean(weight: np.ndarray, by_group: np.ndarray) -> np.ndarray:
    return np.einsum("k...,k...->...", weight, by_group)


def _weighted(weights: np.ndarray, by_mixture: np.ndarray) -> np.ndarray:
    return np.einsum("mj,mjn->jn", weights, by_mixture)
