"""The weighted low-rank step that every model shares.

Cells are `left.T @ right` plus noise of precision `weights`. A factor is (rank, count), one
vector a column. Given one factor, each column of the other has a Gaussian posterior: EM takes
its mean, Gibbs sampling a draw, and variational methods keep its covariance too.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from robustmf._engine import cholesky
from robustmf._engine.backends.products import times
from robustmf._engine.portable import Array, contiguous, like
from robustmf._engine.weights import weigh


class Factor(NamedTuple):
    mean: Array
    covariance: Array = None  # packed, (pairs, count)

    def second_moments(self) -> Array:
        """E[v vᵀ] of each column, packed."""
        rank, count = self.mean.shape
        if self.covariance is None:
            pairs = np.zeros_like(self.mean, shape=(rank * (rank + 1) // 2, count))
        else:
            pairs = self.covariance.copy()
        cholesky.multiply_pairs(pairs, self.mean)
        return pairs

    def covariance_sum(self, weights: Array) -> Array:
        """The columns' covariances, weighted and added up."""
        if self.covariance is None:
            return np.zeros_like(self.mean, shape=(len(self.mean), len(self.mean)))
        return unpack(self.covariance @ weights)

    def traces(self, symmetric: Array) -> Array:
        """The trace of `symmetric` times each column's covariance."""
        if self.covariance is None:
            return np.zeros_like(self.mean[0])
        return doubled(pack(symmetric)[:, None])[:, 0] @ self.covariance

    def transformed(self, matrix: Array) -> "Factor":
        """The factor `matrix @ v`."""
        if self.covariance is None:
            return Factor(matrix @ self.mean)
        covariance = matrix @ np.tensordot(matrix, unpack(self.covariance), 1)
        return Factor(matrix @ self.mean, contiguous(pack(covariance)))

    def shared(self) -> "SharedFactor":
        """The approximation that keeps each covariance's trace, and their mean shape."""
        size = self.traces(like(self.mean, np.eye(len(self.mean)))) + 1e-30
        return SharedFactor(self.mean, self.covariance_sum(1 / size / len(size)), size)


class SharedFactor(NamedTuple):
    """A `Factor` whose covariances are one matrix, `shape`, times each column's `size`."""

    mean: Array
    shape: Array
    size: Array

    @property
    def covariance(self) -> Array:
        return pack(self.shape)[:, None] * self.size

    def second_moments(self) -> Array:
        return Factor(self.mean, self.covariance).second_moments()

    def covariance_sum(self, weights: Array) -> Array:
        return self.shape * (self.size @ weights)

    def traces(self, symmetric: Array) -> Array:
        return (self.shape * symmetric).sum() * self.size

    def transformed(self, matrix: Array) -> "SharedFactor":
        return SharedFactor(matrix @ self.mean, matrix @ self.shape @ matrix.T, self.size)

    def shared(self) -> "SharedFactor":
        return self


Posterior = Factor | SharedFactor


class Prior(NamedTuple):
    """A Gaussian that all columns of a factor share."""

    precision: np.ndarray
    mean: np.ndarray

    @staticmethod
    def independent(precisions: np.ndarray) -> "Prior":
        return Prior(np.diag(precisions), np.zeros(len(precisions)))

    def with_intercept(self, pinned: bool) -> "Prior":
        """Put first a component that carries each feature's mean.

        It is pinned at one on the samples' side, and is all but free on the features' side.
        """
        size = len(self.mean) + 1
        prior = Prior(np.zeros((size, size)), np.zeros(size))
        prior.precision[1:, 1:], prior.mean[1:] = self
        prior.precision[0, 0], prior.mean[0] = (cholesky.PINNED, 1) if pinned else (1e-2, 0)
        return prior


class Equations(NamedTuple):
    """Normal equations for each column of a factor. They add up over tiles."""

    gram: Array  # packed, (pairs, count)
    target: Array  # (rank, count)


def weighted(weights: Array, data: Array) -> Array:
    """Return weights times data. Missing cells get zero, in `weights` too."""
    product = np.empty_like(data)
    weigh(product, weights, data)
    return product


def equations(
    known: Posterior, weights: Array, weighted_data: Array, moments: Array | None = None
) -> Equations:
    """Equations for the factor along the columns of `weights`, given the one along its rows.

    Pass both arrays transposed for the other side, and `known.second_moments()` if at hand.
    """
    moments = known.second_moments() if moments is None else moments
    return Equations(times(moments, weights), times(known.mean, weighted_data))


def solve(
    system: Equations, prior: Prior, noise: Array | None = None, covariance: bool = False
) -> Factor:
    """The posterior mean of each column, or a draw if standard normal `noise` is given."""
    shifts = pack(prior.precision), prior.precision @ prior.mean
    gram, mean = (
        np.add(contiguous(part), like(part, shift[:, None]), dtype=np.float32)
        for part, shift in zip(system, shifts, strict=True)
    )
    scratch = np.empty_like(mean, shape=mean.shape[1])
    cholesky.factor_and_solve(gram, mean, mean[:0] if noise is None else noise, scratch)
    if not covariance:
        return Factor(mean)
    inverse = np.empty_like(gram)
    cholesky.invert(gram, inverse, len(mean))
    return Factor(mean, inverse)


def solve_scaled(system: Equations, prior: Prior, scale: Array, covariance: bool = False) -> Factor:
    """`solve` with each column's prior variance multiplied by its `scale`, unless that is None."""
    if scale is None:
        return solve(system, prior, covariance=covariance)
    mean, unscaled = solve(Equations(*(part * scale for part in system)), prior, None, covariance)
    return Factor(mean, unscaled * scale if covariance else None)


def quadratic(symmetric: Array, vectors: Array) -> Array:
    """vᵀ `symmetric` v for each column v."""
    return (symmetric @ vectors * vectors).sum(axis=0)


def cell_variance(rows: Posterior, columns: Posterior) -> Array:
    """The variance of each cell of the two factors' product."""
    if isinstance(rows, SharedFactor) and isinstance(columns, SharedFactor):
        left = np.stack([rows.size, quadratic(columns.shape, rows.mean)])
        return left.T @ np.stack([quadratic(rows.shape, columns.mean), columns.size])
    left = np.concatenate([doubled(rows.second_moments()), doubled(rows.covariance)])
    return left.T @ np.concatenate([columns.covariance, Factor(columns.mean).second_moments()])


def pack(symmetric: Array) -> Array:
    """(rank, rank, ...) to (pairs, ...)."""
    return symmetric[_lower_triangle(len(symmetric))]


def unpack(pairs: Array) -> Array:
    """(pairs, ...) to (rank, rank, ...)."""
    return pairs[_pair_index(_rank_of(pairs))]


def doubled(pairs: Array) -> Array:
    """Count each off-diagonal pair twice, so that `doubled(A).T @ B` holds the traces of A B."""
    return pairs * like(pairs, _pair_counts(_rank_of(pairs)))


def _rank_of(pairs: Array) -> int:
    return int((2 * len(pairs)) ** 0.5)


_lower_triangle = cache(np.tril_indices)


@cache
def _pair_counts(rank: int) -> np.ndarray:
    return pack(2 - np.eye(rank, dtype=np.float32))[:, None]


@cache
def _pair_index(rank: int) -> np.ndarray:
    index = np.zeros((rank, rank), int)
    index[_lower_triangle(rank)] = np.arange(rank * (rank + 1) // 2)
    return np.maximum(index, index.T)
