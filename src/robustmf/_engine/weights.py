"""Cell weights applied to data with gaps."""

from robustmf._engine.math.elementary import ZERO
from robustmf._engine.portable import Array, across, down, kernel


@kernel
def weigh(weighted: Array, weights: Array, data: Array) -> None:
    """Fill `weighted` with weights times data, and zero both where a cell is missing."""
    for i in down(data.shape[0]):
        for j in across(data.shape[1]):
            seen = data[i, j] == data[i, j]
            weighted[i, j] = weights[i, j] * data[i, j] if seen else ZERO
            weights[i, j] = weights[i, j] if seen else ZERO
