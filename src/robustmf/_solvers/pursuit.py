"""Principal component pursuit and its stable form, by the alternating direction method.

Both minimise ‖L‖* + Σ loss(data - L - mean) over the observed cells of a (features, samples)
matrix. The sparse part is never stored, so a wild value never meets the others in a sum.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from robustmf._solvers.driver import Record
from robustmf._solvers.shrinkage import LowRank, shrink

_RELAXATION = 1.6
# Bounds on the reach of a step: the most that it can move one cell, in standard units.
_FIRST_REACH = 3.0
_LEAST_REACH = 1e-4
_NOISE_REACH = 5.0
# The method is sure to converge once its step stops changing.
_MOST_ADJUSTMENTS = 25


class Loss(NamedTuple):
    """`sparsity` |r|, rounded off to r² / (2 `softness`) near zero: Huber's loss, or PCP's at 0."""

    sparsity: float
    softness: float = 0.0

    def total(self, residual: np.ndarray) -> float:
        size = np.fmax(abs(residual), 0)
        if not self.softness:
            return self.sparsity * float(size.sum())
        near = np.minimum(size, self.sparsity * self.softness)
        return float(np.vdot(near, size - near / 2)) / self.softness

    def pull(self, residual: np.ndarray, step: float) -> np.ndarray:
        """What the proximal map of `step` times the loss takes off `residual`, in its place."""
        if self.softness:
            residual *= step / (step + self.softness)
        reach = self.sparsity * step
        np.clip(residual, -reach, reach, out=residual)
        residual[np.isnan(residual)] = 0
        return residual


class State(NamedTuple):
    fit: LowRank
    cells: np.ndarray  # of `fit`
    dual: np.ndarray  # the Lagrange multiplier, times `step`
    step: float
    adjustments: int = 0


def init(data: np.ndarray, loss: Loss) -> State:
    step = _FIRST_REACH / loss.sparsity
    target = loss.pull(data.copy(), step)
    fit = shrink(target, step)
    cells = fit.cells()
    return State(fit, cells, target - cells, step)


def advance(data: np.ndarray, loss: Loss, noise: float, state: State) -> tuple[State, Record]:
    """One iteration. Its `change` is how far the two terms' multipliers are from agreeing.

    That is relative to their size, or to the `noise` if the step is still long beside it.
    """
    root = math.sqrt(data.size)
    pull = loss.pull(data - state.cells + state.dual, state.step)
    size = min(max(_norm(pull), _LEAST_REACH * root), _NOISE_REACH * noise * root)
    pull -= state.dual
    target = state.cells + state.dual + _RELAXATION * pull
    change = _norm(pull) / size
    fit = shrink(target, state.step, state.fit, accuracy=min(change, 0.1) / 10)
    cells = fit.cells()
    dual = target - cells

    # The step is best where the answer and the multiplier move at a like pace.
    moved, turned = _norm(cells - state.cells), _norm(dual - state.dual)
    factor = 1.0
    if state.adjustments < _MOST_ADJUSTMENTS:
        if turned > 2 * moved and loss.sparsity * state.step > 2 * _LEAST_REACH:
            factor = 0.5
        elif moved > 8 * turned:
            factor = 2.0
    dual *= factor
    record = {
        "change": change,
        "objective": float(fit.values.sum()) + loss.total(data - cells),
        "rank": len(fit.values),
    }
    return State(fit, cells, dual, state.step * factor, state.adjustments + (factor != 1)), record


def project(
    centred: np.ndarray, loadings: np.ndarray, values: np.ndarray, loss: Loss, reach: float, n: int
) -> np.ndarray:
    """The coordinates c of each column that minimise ½ Σ c² / values + loss(residual).

    This is a column's share of the whole problem with the loadings held, so a training sample
    gets its own coordinates back. It takes `n` steps, whose reach falls evenly to `reach`.
    """
    cells, dual = np.zeros_like(centred), np.zeros_like(centred)
    steps = np.geomspace(_FIRST_REACH, reach, n + 1) / loss.sparsity
    for step, following in pairwise(steps.tolist()):
        target = loss.pull(centred - cells + dual, step)
        target -= dual
        target *= _RELAXATION
        target += cells
        target += dual
        coordinates = loadings @ target / (1 + step / values[:, None])
        cells = loadings.T @ coordinates
        dual = (target - cells) * (following / step)
    return coordinates


def _norm(matrix: np.ndarray) -> float:
    return float(np.linalg.norm(matrix))
