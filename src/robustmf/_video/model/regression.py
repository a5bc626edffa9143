"""One small robust regression, for a frame's light and for the camera's step.

These are solved one frame at a time, where the engine's batches would be all overhead.
"""

import numpy as np
from numpy import float32

from robustmf._engine.jit import compiled

_ONE = float32(1)
# A squared misfit of this many scales halves a point's root weight.
_WIDTH = float32(4)


@compiled
def reweighted_step(
    estimate: np.ndarray,
    design: np.ndarray,
    target: np.ndarray,
    precision: np.ndarray,
    prior: np.ndarray,
    share: float,
) -> None:
    """Improve `estimate` in place by one Geman-McClure step.

    `design` is (unknowns, readings, points) and `target` (readings, points), in which NaN is
    missing. A point's readings share one weight. `prior` is each unknown's precision about zero.
    The scale, at least one, is the squared standard misfit that `share` of the points stay under.
    """
    unknowns, readings, points = design.shape
    residual, scores = target.copy(), np.zeros(points, float32)
    for r in range(readings):
        for k in range(unknowns):
            value = float32(estimate[k])
            for j in range(points):
                residual[r, j] -= value * design[k, r, j]
        for j in range(points):
            scores[j] += precision[j] * residual[r, j] * residual[r, j]
    scale = robust_scale(scores, float32(share))
    for r in range(readings):
        for j in range(points):
            root = _ONE / (_ONE + scores[j] / (_WIDTH * scale))
            residual[r, j] = residual[r, j] if root == root else float32(0)
    weights = np.empty(points, float32)
    for j in range(points):
        root = _ONE / (_ONE + scores[j] / (_WIDTH * scale))
        weights[j] = precision[j] / scale * root * root if root == root else float32(0)

    system, weighted = np.empty((unknowns, unknowns + 1)), np.empty((readings, points), float32)
    for k in range(unknowns):
        for r in range(readings):
            for j in range(points):
                weighted[r, j] = weights[j] * design[k, r, j]
        for other in range(k, unknowns):
            system[k, other] = system[other, k] = _inner(weighted, design[other])
        system[k, k] += prior[k]
        system[k, unknowns] = _inner(weighted, residual) - prior[k] * estimate[k]
    for k in range(unknowns):  # The system is positive definite, so it needs no pivots.
        for other in range(unknowns):
            ratio = system[other, k] / system[k, k] if other != k else 0.0
            for column in range(k, unknowns + 1):
                system[other, column] -= ratio * system[k, column]
    for k in range(unknowns):
        estimate[k] += system[k, unknowns] / system[k, k]


@compiled
def robust_scale(scores: np.ndarray, share: float32) -> float32:
    """A smooth quantile, by bisection on its logarithm between 1 and 65,536."""
    scale, jump = float32(256), float32(16)
    for _ in range(7):
        surplus = float32(0)
        for j in range(len(scores)):
            excess = scale / (scale + scores[j]) - share
            surplus += excess if excess == excess else float32(0)
        scale = scale / jump if surplus > 0 else scale * jump
        jump = np.sqrt(jump)
    return scale


@compiled
def _inner(first: np.ndarray, second: np.ndarray) -> float32:
    total = float32(0)
    for r in range(len(first)):
        for j in range(first.shape[1]):
            total += first[r, j] * second[r, j]
    return total
