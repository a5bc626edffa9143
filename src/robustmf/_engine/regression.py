"""The columns of a block, each regressed on one known factor by the cheapest sound method."""

from functools import cached_property, partial

import numpy as np

from robustmf._engine import separable
from robustmf._engine.backends.products import times
from robustmf._engine.least_squares import (
    Equations,
    Posterior,
    Prior,
    doubled,
    equations,
    quadratic,
    solve_scaled,
)
from robustmf._engine.portable import Array, like, to_host
from robustmf._engine.scratch import scratch

# From this rank on, a few conjugate gradients cost less than a Gram matrix for each column.
ITERATIVE_RANK = 20
# Below this leverage, the variance of a cell's fit is close to a row's term times a column's. From
# `ITERATIVE_RANK` on the exact one is so dear that a rougher one is worth having.
_SLIGHT_LEVERAGE, _MODEST_LEVERAGE = 0.12, 0.3


def slight_leverage(rank: int) -> float:
    return _SLIGHT_LEVERAGE if rank < ITERATIVE_RANK else _MODEST_LEVERAGE


class Regression:
    """`known` runs down a block's rows, whose weights are typically `precision` times a column's.

    `density` is the share of the cells that are observed.
    """

    def __init__(self, known: Posterior, precision: Array, prior: Prior, density: float) -> None:
        self.known, self.precision, self.prior = known, precision, prior
        uncertainty = to_host(known.covariance_sum(precision)).astype(float)
        gram = to_host(known.mean * precision @ known.mean.T) + uncertainty
        ridge = 1e-6 * np.diag(np.diag(gram))
        typical = like(precision, np.linalg.inv(gram + ridge + prior.precision))
        row_variance = quadratic(typical, known.mean) + known.traces(typical)
        leverage, rank = row_variance * precision, len(gram)
        self.slight = 0 < float(leverage.max()) < slight_leverage(rank) * density
        self.gram = like(precision, gram)
        self.row_variance = row_variance / (leverage.sum() + 1e-30)
        self.preconditioner = None
        if self.slight and rank >= ITERATIVE_RANK:
            self.preconditioner = separable.Preconditioner.of(gram, uncertainty, prior, precision)

    @cached_property
    def moments(self) -> Array:
        return self.known.second_moments()

    def fit(
        self,
        weights: Array,
        weighted: Array,
        start: Array,
        scale: Array = None,
        covariance: bool = True,
        variance: Array = None,
    ) -> Posterior:
        """Each column's posterior, with its prior variance multiplied by `scale` if given.

        `weighted` is the weights times the data, and `start` a guess at the mean. `variance`, if
        given, is filled with the variance that each cell's fit has from its column's factor.
        """

        def system(columns: Array) -> Equations:
            return equations(self.known, weights[:, columns], weighted[:, columns], self.moments)

        factor: Posterior
        few: Array
        if self.preconditioner is None:
            factor, few = solve_scaled(system(slice(None)), self.prior, scale, covariance), []
        else:
            cells = (weights > 0).sum(axis=0, dtype=np.float32)
            problem = separable.Problem(
                times(self.known.mean, weighted),
                (1 / self.precision) @ weights / len(weights),
                cells,
                partial(gram_product, self.known.mean, weights),
                system,
            )
            factor = self.preconditioner.solve(problem, start, scale)
            few = np.flatnonzero((cells > 0) & (cells < 2 * len(start)))
        if variance is not None and self.slight:
            np.dot(self.row_variance[:, None], factor.traces(self.gram)[None], out=variance)
        elif variance is not None:
            np.dot(doubled(self.moments).T, factor.covariance, out=variance)
        if len(few):  # Their Gram matrices are nothing like the shared one.
            own = solve_scaled(system(few), self.prior, None if scale is None else scale[few], True)
            factor.mean[:, few] = own.mean
            if variance is not None:
                variance[:, few] = doubled(self.moments).T @ own.covariance
        return factor


def gram_product(known: Array, weights: Array, factor: Array) -> Array:
    """Each column of `factor` times its own Gram matrix, which is never formed."""
    if weights.flags.c_contiguous:
        cells = np.matmul(known.T, factor, out=scratch("gram product", weights))
    else:  # Multiplying arrays of unlike order is slow.
        cells = np.matmul(factor.T, known, out=scratch("gram product", weights.T)).T
    cells *= weights
    return times(known, cells)
