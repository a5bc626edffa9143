"""Mixtures of Gaussian groups, each fitted once for every fold of the rows that it leaves out."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from robustmf._engine.state import record
from robustmf._table.model.gaussian import Completed, diagonal, ridge
from robustmf._table.model.tuning import TUNING

# Normal scores. A cell that is further out counts as this far when groups are first placed.
_START_REACH = 4
# Rows. Each group is credited with this many, shared among the levels as the table's are.
_LEVEL_PRIOR = 0.03


@record("table.groups")
class Groups(NamedTuple):
    """The groups of several mixtures, end to end. The last four are (folds, groups, ...)."""

    # The first group of each mixture, and then the number of groups.
    edges: list[int]
    # The view that each group lives in.
    views: np.ndarray
    means: np.ndarray
    precisions: np.ndarray
    # The log of the group's share of the rows, times the root of its precision's determinant.
    log_heights: np.ndarray
    # The probability of every level of every category.
    level_shares: np.ndarray

    @property
    def mixtures(self) -> list[slice]:
        return [slice(start, end) for start, end in pairwise(self.edges)]

    @property
    def mixture_views(self) -> np.ndarray:
        return self.views[self.edges[:-1]]

    def of(self, mixtures: Sequence[int]) -> "Groups":
        """Only these mixtures."""
        kept = [np.arange(self.edges[index], self.edges[index + 1]) for index in mixtures]
        edges, groups = np.cumsum([0, *map(len, kept)]).tolist(), np.concatenate(kept)
        return Groups(edges, self.views[groups], *(part[:, groups] for part in self[2:]))


class Levels(NamedTuple):
    """Categories as ones and zeros, with a row for each level. A hidden cell is all zeros."""

    indicators: np.ndarray
    # The category that each level belongs to.
    categories: np.ndarray

    def shares(self, counts: np.ndarray) -> np.ndarray:
        """Probabilities from `counts`, whose last axis runs over the levels."""
        same = self.categories[:, None] == self.categories
        overall = self.indicators.sum(axis=1) + 1
        counts = counts + _LEVEL_PRIOR * overall / (overall @ same)
        return counts / (counts @ same)


class Partition(NamedTuple):
    view: int
    # The probability that each row is in each group.
    membership: np.ndarray


def fit_groups(
    partitions: Sequence[Partition],
    completed: Sequence[Completed],
    levels: Levels,
    fold: np.ndarray,
    floors: np.ndarray,
) -> Groups:
    """The Gaussians of these partitions. Rows must be in order of `fold`."""
    edges = np.searchsorted(fold, np.arange(TUNING.folds + 1))
    folds = [np.s_[:, start:end] for start, end in pairwise(edges)]
    mixtures = []
    for view, membership in partitions:
        z, unseen = completed[view]
        moments = np.array([_moments(z[rows], membership[rows]) for rows in folds])
        counts = np.array([membership[rows] @ levels.indicators[rows].T for rows in folds])
        whole = moments.sum(axis=0)
        pooled = _scatter(whole)[2].sum(axis=0) / len(fold) + unseen
        gaussians = _gaussians(whole - moments, unseen, ridge(pooled, len(fold), floors[view]))
        mixtures.append((*gaussians, levels.shares(counts.sum(axis=0) - counts)))
    dtype = np.float32 if completed[0].z.size > TUNING.small_table else np.float64
    sizes = [len(partition.membership) for partition in partitions]
    return Groups(
        np.cumsum([0, *sizes]).tolist(),
        np.repeat([partition.view for partition in partitions], sizes),
        *(np.concatenate(parts, 1, dtype=dtype) for parts in zip(*mixtures, strict=True)),
    )


def find_membership(
    completed: Completed, levels: Levels, count: int, floor: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Share the rows among `count` groups, by k-means and then EM."""
    if count == 1:
        return np.ones((1, completed.z.shape[1]))
    z, indicators = completed.z.astype(np.float32), levels.indicators
    membership = _k_means(np.vstack([z.clip(-_START_REACH, _START_REACH), indicators]), count, rng)
    for _ in range(TUNING.em_steps):
        moments = _moments(z, membership).astype(float)
        # The larger floor covers the rounding of float32 moments.
        gaussians = _gaussians(moments, completed.unseen, floor + 1e-3)
        means, precisions, log_heights = (part.astype(np.float32) for part in gaussians)
        offset = z - means[..., None]
        distance = np.einsum("kjn,kjn->kn", offset, precisions @ offset)
        log_weight = log_heights[:, None] + log_student(distance, len(z))
        log_weight += np.log(levels.shares(membership @ indicators.T), dtype="f4") @ indicators
        membership = np.exp(np.maximum(log_weight - log_weight.max(axis=0), -30))
        membership /= membership.sum(axis=0)
    return membership


def log_student(distance: np.ndarray, n_cells: np.ndarray | int) -> np.ndarray:
    """The log-density of a row at this squared distance from its group, over that at the centre."""
    return (TUNING.row_dof + n_cells) / -2 * np.log(1 + distance / TUNING.row_dof)


def _k_means(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Lloyd's steps from a k-means++ start. Importing scikit-learn's takes longer than a fit."""
    norms = np.einsum("jn,jn->n", points, points)
    nearest, chosen = np.full(len(norms), 1e9), []
    for _ in range(count):
        running = np.cumsum(nearest)
        chosen.append(row := np.searchsorted(running, rng.random() * running[-1]))
        nearest = np.minimum(nearest, abs(norms - 2 * points[:, row] @ points + norms[row]))
    centres = points[:, chosen].T
    for _ in range(TUNING.k_means_steps):
        labels = ((centres**2).sum(axis=1) - 2 * points.T @ centres.T).argmin(axis=1)
        membership = (labels == np.arange(count)[:, None]).astype(np.float32)
        centres = membership @ points.T / (membership.sum(axis=1, keepdims=True) + 1e-3)
    return membership


def _moments(z: np.ndarray, membership: np.ndarray) -> np.ndarray:
    """Each group's sum of outer products of the rows, with a one added to each row."""
    padded = np.vstack([z, np.ones(z.shape[1], z.dtype)])
    return (membership[:, None] * padded) @ padded.T


def _scatter(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each group's number of rows, its mean, and its sum of squares about the mean."""
    size, total = moments[..., -1, -1] + 1e-3, moments[..., -1, :-1]
    mean = total / size[..., None]
    return size, mean, moments[..., :-1, :-1] - total[..., None] * mean[..., None, :]


def _gaussians(
    moments: np.ndarray, unseen: np.ndarray, added: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Means, precisions and log-heights, with each covariance pulled toward the pooled one."""
    size, mean, scatter = _scatter(moments)
    n_rows = size.sum(axis=-1, keepdims=True)
    pooled = scatter.sum(axis=-3, keepdims=True) / n_rows[..., None, None]
    pull = TUNING.pooling + TUNING.pooling_per_column * len(unseen)
    covariance = (scatter + pull * pooled) / (size + pull)[..., None, None] + unseen
    diagonal(covariance)[...] += added
    log_height = np.log(size / n_rows) - np.linalg.slogdet(covariance)[1] / 2
    return mean, np.linalg.inv(covariance), log_height
