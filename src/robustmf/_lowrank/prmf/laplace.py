"""The E-step under Laplace noise."""

from numpy import float32

from robustmf._engine.math.elementary import HALF, ONE, ZERO
from robustmf._engine.portable import Array, across, kernel


@kernel
def expect_weights(
    weights: Array, weighted: Array, fitted: Array, data: Array, floor: float32, totals: Array
) -> None:
    """Fill `weights` with 1 / max(|residual|, floor), which is equation 6, and weigh the data.

    Add to each column's `totals` the loss that these weights bound, which is |residual| rounded
    off below the floor; and the same with no cell counted above 1.
    """
    loss, typical = totals[0], totals[1]
    for i in range(data.shape[0]):
        for j in across(data.shape[1]):
            size = abs(data[i, j] - fitted[i, j])
            weight = ONE / max(size, floor)
            cost = size if size >= floor else HALF * (size * size * weight + floor)
            seen = size == size
            weights[i, j] = weight if seen else ZERO
            weighted[i, j] = weight * data[i, j] if seen else ZERO
            loss[j] += cost if seen else ZERO
            typical[j] += min(cost, ONE) if seen else ZERO
