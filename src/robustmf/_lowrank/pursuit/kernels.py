"""The cell-by-cell halves of a step of principal component pursuit.

`target` is what the nuclear norm shrinks, and `cells` is the result. Their difference is the
Lagrange multiplier times the step.
"""

import numpy as np
from numpy import float32

from robustmf._engine.jit import compiled
from robustmf._engine.math.elementary import HALF, ZERO

RELAXATION = float32(1.6)


@compiled
def aim(
    target: np.ndarray,
    cells: np.ndarray,
    data: np.ndarray,
    rescale: float32,
    gain: float32,
    reach: float32,
) -> tuple[float, float]:
    """Move `target` by the loss's pull, which is `gain` times a residual, cut at `reach`.

    The multiplier is first scaled by `rescale`. Return the pull's squared norm, and its squared
    distance from the multiplier.
    """
    size = gap = 0.0
    for i in range(data.shape[0]):
        for j in range(data.shape[1]):
            dual = (target[i, j] - cells[i, j]) * rescale
            pull = min(max((data[i, j] - cells[i, j] + dual) * gain, -reach), reach)
            pull = pull if data[i, j] == data[i, j] else ZERO
            target[i, j] = cells[i, j] + dual + RELAXATION * (pull - dual)
            size += pull * pull
            gap += (pull - dual) * (pull - dual)
    return size, gap


@compiled
def huber_total(data: np.ndarray, cells: np.ndarray, knee: float32) -> float:
    """The sum over observed cells of |r|, rounded off to a parabola inside `knee`."""
    total, curvature = 0.0, HALF / knee if knee else ZERO
    for i in range(data.shape[0]):
        for j in range(data.shape[1]):
            size = abs(data[i, j] - cells[i, j])
            loss = size * size * curvature if size < knee else size - HALF * knee
            total += np.float64(loss if size == size else ZERO)
    return total
