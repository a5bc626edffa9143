"""Metropolis steps under MBRMF's penalty: α |log τ - log τ'| for each pair of neighbours."""

from numpy import int32, uint64

from robustmf._engine.math.elementary import ONE, ZERO
from robustmf._engine.portable import Array, across, down, kernel

# Bit d of a cell's marks says that it has a neighbour in direction d. This one is its colour.
COLOUR_BIT = 1 << 8


@kernel
def accept_weights(
    proposed: Array,
    thresholds: Array,
    field: Array,
    origin: int,
    stride: int,
    steps: tuple[int, ...],
    row_marks: Array,
    column_marks: Array,
) -> None:
    """Decide on the `proposed` weights of a tile's cells of colour 0. Both arrays get the outcome.

    `field` holds every cell's weight, flat, and 0 where it is missing. The tile's cell (i, j) is at
    `origin + i * stride + j`, its marks are `row_marks[i] ^ column_marks[j]`, and its neighbours
    are `steps` further on. `thresholds` are uniforms to the power 1 / α, a row for each two of the
    tile's, which differ in colour.

    No logarithm is needed: a move from w up to w' lowers the penalty against a neighbour n by
    α log(c² / (w w')), where c is n held between w and w'.
    """
    columns = proposed.shape[1]
    for i in down(proposed.shape[0]):
        first = origin + i * stride
        new, old, threshold = proposed[i], field[first : first + columns], thresholds[i // 2]
        for j in across(columns):
            marks = int32(row_marks[i] ^ column_marks[j])
            low, high = min(old[j], new[j]), max(old[j], new[j])
            scale, odds = ONE / (low * high), ONE
            for d in range(len(steps)):
                near = field[uint64(first + steps[d] + j)]
                held = min(max(near, low), high)
                linked = (int32(marks & int32(1 << d)) != 0) & (near > ZERO)
                odds *= held * held * scale if linked else ONE
            refused = threshold[j] > odds if new[j] > old[j] else threshold[j] * odds > ONE
            new[j] = old[j] if refused & (int32(marks & COLOUR_BIT) == 0) else new[j]
        for j in across(columns):
            if int32((row_marks[i] ^ column_marks[j]) & COLOUR_BIT) == 0:
                old[j] = new[j]
