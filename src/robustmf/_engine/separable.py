"""The weighted low-rank step at a cost of the rank for each cell, not its square.

Where weights are roughly a row's term times a column's, all the columns have nearly the same Gram
matrix, up to a factor. That one matrix preconditions conjugate gradients, which settle in a few
steps, and gives the covariances. A column that does not settle is solved exactly.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from robustmf._engine.least_squares import Equations, Prior, SharedFactor, solve_scaled
from robustmf._engine.portable import Array, like

# A column has settled when its next step's squared length, in posterior deviations, is below this.
_TOLERANCE = 0.01
# A column with fewer cells than components would else get leverages above one.
_MOST_LEVERAGE = 0.6


class Problem(NamedTuple):
    """The normal equations of some columns, without their Gram matrices."""

    target: Array  # (rank, count)
    weight: Array  # each column's Gram matrix over the shared one
    cells: Array  # how many cells count in each column
    product: Callable[[Array], Array]  # the Gram matrices of the known means, times a factor
    exact: Callable[[Array], Equations]  # for the columns with these indexes


class Preconditioner(NamedTuple):
    """Axes along which the prior's precision is the identity and the shared Gram is diagonal."""

    axes: Array
    inverse: Array
    values: Array  # that diagonal, as a column
    uncertainty: Array  # the part of the Gram matrix that is the known factor's covariance
    prior: Prior

    @staticmethod
    def of(gram: np.ndarray, uncertainty: np.ndarray, prior: Prior, on: Array) -> "Preconditioner":
        """`gram` includes `uncertainty`. The result lives where the array `on` does."""
        root = np.linalg.cholesky(prior.precision)
        whiten = np.linalg.inv(root)
        values, turn = np.linalg.eigh(whiten @ gram @ whiten.T)
        parts = whiten.T @ turn, turn.T @ root.T, np.maximum(values, 0)[:, None], uncertainty
        return Preconditioner(*(like(on, part) for part in parts), prior)  # type: ignore[call-arg]

    def solve(self, problem: Problem, start: Array, scale: Array = None) -> SharedFactor:
        """Each column's posterior, with its prior variance multiplied by `scale` if given."""
        shrink = 1.0 if scale is None else 1 / scale
        variances = 1 / (self.values * problem.weight + shrink)

        def gram_times(factor: Array) -> Array:
            return problem.product(factor) + problem.weight * (self.uncertainty @ factor)

        gradient = self.axes.T @ (problem.target - gram_times(start))
        gradient -= shrink * (self.inverse @ (start - like(start, self.prior.mean[:, None])))
        move, unsettled = _conjugate_gradients(
            lambda step: self.axes.T @ gram_times(self.axes @ step) + shrink * step,
            gradient,
            variances,
        )
        mean = start + self.axes @ move
        if len(unsettled):
            own = None if scale is None else scale[unsettled]
            mean[:, unsettled] = solve_scaled(problem.exact(unsettled), self.prior, own).mean

        size = (self.values * variances).sum(axis=0) + 1e-30
        shape = self.axes * (variances / size).mean(axis=1) @ self.axes.T
        most = _MOST_LEVERAGE * np.maximum(problem.cells, 1) / (problem.weight + 1e-30)
        return SharedFactor(mean, shape, np.minimum(size, most))


def _conjugate_gradients(
    times: Callable[[Array], Array], residual: Array, preconditioner: Array
) -> tuple[Array, Array]:
    """Solve `times(x) = residual` column by column. Also return the columns that did not settle."""
    solution, direction = np.zeros_like(residual), preconditioner * residual
    energy = (residual * direction).sum(axis=0)
    # More steps than this would cost more than the exact solution.
    for _ in range(len(residual) // 4):
        moving = energy > _TOLERANCE
        if not moving.any():
            break
        image = times(direction)
        step = np.where(moving, energy / np.maximum((direction * image).sum(axis=0), 1e-30), 0)
        solution += step * direction
        residual -= step * image
        before, energy = energy, (residual * residual * preconditioner).sum(axis=0)
        direction = preconditioner * residual + energy / np.maximum(before, 1e-30) * direction
    return solution + preconditioner * residual, np.flatnonzero(~(energy <= _TOLERANCE))
