"""Gibbs draws of each cell's noise variance τ, under τ ~ Exp(η / 2) and η ~ GIG(p, a, b).

A cell holds its weight 1 / τ, or zero if it is missing. η is drawn from τ, used and dropped.
"""

import math

from numpy import float32, uint32

from robustmf._engine.jit import scalar
from robustmf._engine.math.elementary import ONE, ZERO
from robustmf._engine.math.random import Words, random_words, squared_normals, swapped, uniform
from robustmf._engine.math.variates import gig, gig_half
from robustmf._engine.portable import Array, across, down, kernel

_LEAST_WEIGHT = float32(1e-15)


@scalar
def _weight(
    residual: float32, rate: float32, chi_square: float32, chance: float32, most: float32
) -> float32:
    """1 / τ given η, by equation 14, but no more than `most`."""
    above, below = gig_half(abs(residual) * float32(math.sqrt(rate)), chi_square, chance)
    weight = min(max(rate * below / above, _LEAST_WEIGHT), most)
    return weight if residual == residual else ZERO


@scalar
def _next_weight(
    weight: float32,
    residual: float32,
    a: float32,
    b: float32,
    most: float32,
    first: uint32,
    second: uint32,
) -> float32:
    for_rate, for_weight = squared_normals(first, second)
    spread = ONE / max(weight, _LEAST_WEIGHT) + a
    above, below = gig_half(float32(math.sqrt(spread * b)), for_rate, uniform(swapped(first)))
    return _weight(residual, above / (below * spread), for_weight, uniform(swapped(second)), most)


@scalar
def _weighted(weight: float32, value: float32) -> float32:
    return weight * value if value == value else ZERO


@kernel
def draw_weights(
    weights: Array,
    weighted: Array,
    data: Array,
    fitted: Array,
    a: float32,
    b: float32,
    most: float32,
    key: Words,
    start: int,
) -> None:
    """Draw the weights for p = -1/2, and fill `weighted` with weights times data.

    η then needs no rejection, so the loop vectorises. Two rows share 128 random bits.
    """
    rows, columns = weights.shape
    for pair in down((rows + 1) // 2):
        i, k = 2 * pair, 2 * pair + 1
        if k < rows:
            for j in across(columns):
                bits = random_words(key, pair, start + j, 0)
                above, below = data[i, j] - fitted[i, j], data[k, j] - fitted[k, j]
                weights[i, j], weights[k, j] = (
                    _next_weight(weights[i, j], above, a, b, most, bits[0], bits[1]),
                    _next_weight(weights[k, j], below, a, b, most, bits[2], bits[3]),
                )
        else:
            for j in across(columns):
                bits, last = random_words(key, pair, start + j, 0), data[i, j] - fitted[i, j]
                weights[i, j] = _next_weight(weights[i, j], last, a, b, most, bits[0], bits[1])
        for row in range(i, min(i + 2, rows)):
            for j in across(columns):
                weighted[row, j] = _weighted(weights[row, j], data[row, j])


@kernel
def draw_weights_for_any_order(
    weights: Array,
    weighted: Array,
    data: Array,
    fitted: Array,
    p: float,
    a: float,
    b: float,
    most: float32,
    key: Words,
    start: int,
) -> None:
    """As `draw_weights`, with η drawn by rejection."""
    for i in down(weights.shape[0]):
        for j in across(weights.shape[1]):
            first, second, third, _ = random_words(key, i, start + j, 0)
            spread = ONE / max(weights[i, j], _LEAST_WEIGHT) + a
            rate = float32(min(max(gig(p + 1, spread, b, key, i, start + j), 1e-25), 1e25))
            chi_square = squared_normals(first, second)[0]
            weight = _weight(data[i, j] - fitted[i, j], rate, chi_square, uniform(third), most)
            weights[i, j], weighted[i, j] = weight, _weighted(weight, data[i, j])
