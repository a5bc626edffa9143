"""Spike and slab: a cell's residual is noise, or noise plus a broad Gaussian."""

import math

from numpy import float32

from robustmf._engine.jit import scalar
from robustmf._engine.math.elementary import HALF, ONE, ZERO, sigmoid
from robustmf._engine.math.random import Words, normals, random_words, uniform
from robustmf._engine.portable import Array, across, down, kernel


@scalar
def evidence(residual: Array, noise: Array, slab: float32) -> Array:
    """The part of a switch's log-odds that depends on the residual. Both widths are variances."""
    return HALF * residual * residual * (slab / (noise + slab)) / noise


@kernel
def draw_switches(
    drawn: Array,
    data: Array,
    fitted: Array,
    rows: Array,
    columns: Array,
    pull: Array,
    slab: float32,
    key: Words,
    start: int,
) -> None:
    """Draw each cell's switch, then split its residual between the noise and the slab.

    `rows` and `columns` each hold a factor of the noise, and a term of the log-odds at a residual
    of zero. `pull` is the log-odds that each cell's neighbours add. `drawn` receives four planes:
    the log-odds, the switch, and the squares of the two parts. The last three are zero where a
    cell is missing.
    """
    for i in down(data.shape[0]):
        log_odds, switches, errors, sparse = drawn[0, i], drawn[1, i], drawn[2, i], drawn[3, i]
        row_noise, row_odds = rows[0, i], rows[1, i]
        for j in across(data.shape[1]):
            seen = data[i, j] == data[i, j]
            residual = data[i, j] - fitted[i, j] if seen else ZERO
            noise = row_noise * columns[0, j]
            odds = row_odds + columns[1, j] + pull[i, j] + evidence(residual, noise, slab)
            a, b, c, _ = random_words(key, i, start + j, 0)
            on = seen & (uniform(a) < sigmoid(odds))
            share = noise / (noise + slab)
            split = share * residual + float32(math.sqrt(share * slab)) * normals(b, c)[0]
            error = split if on else residual
            log_odds[j] = odds
            switches[j] = ONE if on else ZERO
            errors[j] = error * error
            sparse[j] = (residual - error) * (residual - error)
