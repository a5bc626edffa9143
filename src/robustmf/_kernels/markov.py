"""Metropolis steps under MBRMF's penalty: α |log τ - log τ'| for each pair of neighbours."""

from numpy import float32

from robustmf._kernels.portable import Array, across, down, kernel
from robustmf._math.elementary import ZERO, log


@kernel
def accept(
    chances: Array,
    proposed: Array,
    field: Array,
    origin: int,
    stride: int,
    steps: Array,
    row_links: Array,
    lane_links: Array,
    row_turns: Array,
    lane_turns: Array,
    alpha: float32,
) -> None:
    """Move one colour of a tile's cells to their `proposed` log-weights, or leave them.

    `field` holds every cell's log-weight, flat, NaN where missing; the tile's cell (i, j) is at
    `origin + i * stride + j`. Its neighbour in direction d is `steps[d]` further on, if
    `row_links[d, i]` and `lane_links[d, j]`. A cell has its turn if `row_turns[i]` equals
    `lane_turns[j]`. `chances` are uniform, and are used up.
    """
    lanes = chances.shape[1]
    for i in down(chances.shape[0]):
        first = origin + i * stride
        slack, new, old = chances[i], proposed[i], field[first : first + lanes]
        for j in across(lanes):
            slack[j] = -log(slack[j])
        for d in range(len(steps)):
            if row_links[d, i]:
                near, linked = field[first + steps[d] : first + steps[d] + lanes], lane_links[d]
                for j in across(lanes):
                    rise = abs(new[j] - near[j]) - abs(old[j] - near[j])
                    slack[j] -= alpha * rise if (linked[j] != ZERO) & (rise == rise) else ZERO
        for j in across(lanes):
            if (row_turns[i] == lane_turns[j]) & (slack[j] >= ZERO) & (old[j] == old[j]):
                old[j] = new[j]
