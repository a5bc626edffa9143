"""Principal component pursuit and its stable form, by the alternating direction method.

Both minimise ‖L‖* + Σ loss(data - L - mean) over the observed cells of a (features, samples)
matrix. The sparse part is never stored, so a wild value never meets the others in a sum.
"""

from typing import NamedTuple

import numpy as np

from robustmf._engine.driver import Record
from robustmf._lowrank.pursuit.kernels import aim, huber_total
from robustmf._lowrank.shrinkage import LowRank, shrink


class Tuning:
    # A step's reach is the most that it can move one cell. The first and the least, in standard
    # units: from the data's own spread down to what float32 resolves.
    first_reach, least_reach = 3.0, 1e-4
    # A reach longer than this many deviations of the noise cannot show convergence.
    noise_reach = 5.0
    # The step changes at most this many times: the method is sure to converge once it holds.
    adjustments = 25
    # Steps for a new row, and for its unpenalised fit, which has fewer components.
    row_steps, unshrunk_steps = 50, 20


class Loss(NamedTuple):
    """`sparsity` |r|, rounded off to r² / (2 `softness`) near zero: Huber's loss, or PCP's at 0."""

    sparsity: float
    softness: float = 0.0

    def total(self, data: np.ndarray, cells: np.ndarray) -> float:
        return self.sparsity * huber_total(data, cells, np.float32(self.sparsity * self.softness))

    def aim(
        self, target: np.ndarray, cells: np.ndarray, data: np.ndarray, step: float, rescale: float
    ) -> tuple[float, float]:
        """Apply the proximal map of `step` times the loss; see the kernel."""
        terms = rescale, step / (step + self.softness), self.sparsity * step
        return aim(target, cells, data, *map(np.float32, terms))


class State(NamedTuple):
    fit: LowRank | None
    cells: np.ndarray  # of `fit`
    target: np.ndarray  # `cells` plus the Lagrange multiplier times `step`; updated in place
    step: float
    rescale: float = 1.0  # the next step's length over this one's
    adjustments: int = 0


def init(data: np.ndarray, loss: Loss) -> State:
    return State(None, np.zeros_like(data), np.zeros_like(data), Tuning.first_reach / loss.sparsity)


def advance(data: np.ndarray, loss: Loss, noise: float, state: State) -> tuple[State, Record]:
    """One iteration. Its `change` is how far the two terms' multipliers are from agreeing.

    That is relative to their size, or to the `noise` if the step is still long beside it.
    """
    step, target = state.step * state.rescale, state.target
    dual = target - state.cells
    dual *= state.rescale
    size, gap = np.sqrt(
        np.divide(loss.aim(target, state.cells, data, step, state.rescale), data.size)
    )
    change = gap / min(max(size, Tuning.least_reach), Tuning.noise_reach * noise)
    fit = shrink(target, step, state.fit, accuracy=min(change, 0.1) / 10)
    cells = fit.cells()

    # The step is best where the answer and the multiplier move at a like pace.
    turned, moved = np.linalg.norm(dual - (target - cells)), np.linalg.norm(cells - state.cells)
    rescale = 1.0
    if state.adjustments < Tuning.adjustments:
        if turned > 2 * moved and loss.sparsity * step > 2 * Tuning.least_reach:
            rescale = 0.5
        elif moved > 8 * turned:
            rescale = 2.0
    objective = float(fit.values.sum()) + loss.total(data, cells)
    record = {"change": change, "objective": objective, "rank": len(fit.values)}
    return State(fit, cells, target, step, rescale, state.adjustments + (rescale != 1)), record


def project(
    centred: np.ndarray, loadings: np.ndarray, values: np.ndarray, loss: Loss, reach: float, n: int
) -> np.ndarray:
    """The coordinates c of each column that minimise ½ Σ c² / values + loss(residual).

    This is a column's share of the whole problem with the loadings held, so a training sample
    gets its own coordinates back. It takes `n` steps, whose reach falls evenly to `reach`.
    """
    cells, target = np.zeros_like(centred), np.zeros_like(centred)
    rescale = (reach / Tuning.first_reach) ** (1 / n)
    for done in range(n):
        step = Tuning.first_reach / loss.sparsity * rescale**done
        loss.aim(target, cells, centred, step, rescale)
        coordinates = loadings @ target / (1 + step / values[:, None])
        np.matmul(loadings.T, coordinates, out=cells)
    return coordinates
