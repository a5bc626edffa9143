"""Several mixtures that each column weighs for itself, and what they predict for some rows."""

from typing import NamedTuple

import numpy as np

from robustmf._engine.state import record
from robustmf._table.model.conditional import condition
from robustmf._table.model.densities import Cells, fault_density, student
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

    def predict(self, cells: Cells, hidden: np.ndarray) -> Predictions:
        """Rows must be in order of their folds."""
        step = max(32, _BLOCK // (len(self.groups.views) * len(hidden)))
        blocks = [
            self._predict(Cells(*(part[rows] for part in cells)), hidden[rows])
            for rows in (np.s_[..., i : i + step] for i in range(0, hidden.shape[1], step))
        ]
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

        # A row is Student-t about its group, so a far row is given more room in each cell.
        dof = TUNING.row_dof + n_shown - shown[:d]
        room = (TUNING.row_dof + given.rest_distance) / dof
        log_weight = np.log(given.variance) * (shown[:d] / 2) - np.log(room) * (dof / 2)
        weight = self._normalised(log_weight + log_prior[:, None])
        variance = given.variance * room * self.inflation[groups.mixtures, :, None]
        # Past its column's usual values a view is a guess, and so is a relation that is seen in it.
        beyond = abs(z - given.residual) - TUNING.usual_reach
        variance += np.square(TUNING.warp_doubt * np.maximum(beyond, 0))
        views = groups.views[groups.starts]
        density = self._total(weight * student(given.residual, variance)) * cells.slope[views]
        residual = self._total(weight * given.residual)
        between = self._total(weight * np.square(given.residual - residual[groups.mixtures]))

        log_joint = log_prior + log_student(given.distance, n_shown)
        level_weight = self._normalised(log_joint[:, None] - log_levels)[:, self.categories]
        level_probability = self._total(
            level_weight * groups.level_shares[cells.fold].transpose(1, 2, 0)
        )
        observed = np.take_along_axis(level_probability, cells.levels[None], axis=1)
        membership = self._normalised(log_joint.copy())
        return Predictions(
            np.concatenate([density, observed], axis=1),
            residual,
            self._total(weight * variance) + between,
            level_probability,
            self._total(membership * (log_joint - np.log(membership))),
            self._total(membership * given.distance) / np.maximum(n_shown, 1),
            np.array([part.argmax(axis=0) for part in np.split(membership, groups.starts[1:])]),
        )

    def combine(self, cells: Cells, predictions: Predictions) -> Consensus:
        d, views = len(cells.x), self.groups.views[self.groups.starts]
        weights = self.weights[:, :d]
        expected, variance = np.zeros((2, *cells.x.shape), np.float32)
        for view in np.unique(views):
            within = np.where((views == view)[:, None], weights, 0)
            share = within.sum(axis=0)[:, None]
            mean = cells.z[view] - _weighted(within, predictions.residual) / share
            width = np.sqrt(_weighted(within, predictions.variance) / share)
            # The variance in standard units is read off one deviation to either side.
            ends = self.warps.views[view].inverse(np.hstack([mean - width, mean, mean + width]))
            low, middle, high = np.hsplit(ends, 3)
            expected += share * middle
            variance += share * np.square(high - low) / 4
        sound = _weighted(self.weights, predictions.density)
        # Groups cannot foresee every rare event beside a point mass, so some come unannounced.
        unannounced = np.maximum(self.warps.point_mass - TUNING.point_mass, 0) / 2
        sound[:d] += unannounced * (cells.marginal - sound[:d])
        fault = fault_density(cells, expected, variance + 1e-10)
        return Consensus(
            expected,
            _weighted(weights, predictions.residual / np.sqrt(predictions.variance)),
            _weighted(self.weights[:, d + self.categories], predictions.level_probability),
            sound + 1e-35,
            # A wrong level is another row's.
            np.vstack([fault, self.level_shares[cells.levels]]),
        )

    def _normalised(self, log_weight: np.ndarray) -> np.ndarray:
        """Weights that add up to one in each mixture. `log_weight` is overwritten."""
        mixtures = np.split(log_weight, self.groups.starts[1:])
        for mixture in mixtures:
            mixture -= mixture.max(axis=0)
        weight = np.exp(np.maximum(log_weight, -25, out=log_weight), out=log_weight)
        for mixture in mixtures:
            mixture /= mixture.sum(axis=0)
        return weight

    def _total(self, by_group: np.ndarray) -> np.ndarray:
        """Sums over the groups of each mixture."""
        members = np.eye(len(self.weights), dtype=np.float32)[:, self.groups.mixtures]
        totals = members @ by_group.reshape(len(by_group), -1)
        return totals.reshape(len(members), *by_group.shape[1:])


def _weighted(weights: np.ndarray, by_mixture: np.ndarray) -> np.ndarray:
    return np.einsum("mj,mjn->jn", weights, by_mixture)
