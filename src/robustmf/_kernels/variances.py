"""Gibbs draws of each cell's noise variance τ, under τ ~ Exp(η / 2) and η ~ GIG(p, a, b).

A cell holds its weight 1 / τ, or zero if it is missing. η is drawn from τ, used and dropped.
"""

import math

from numpy import float32

from robustmf._jit import scalar
from robustmf._kernels.portable import Array, across, down, kernel
from robustmf._math.elementary import ONE, ZERO
from robustmf._math.random import Words, random_words, squared_normals, uniform
from robustmf._math.variates import gig, gig_half

# In standard units. A heavier cell would drown its neighbours in float32 normal equations.
LEAST_VARIANCE = float32(1e-7)
_LARGEST = float32(1e15)


@scalar
def _weight(residual: float32, rate: float32, chi_square: float32, chance: float32) -> float32:
    """1 / τ given η, by equation 14."""
    scaled = gig_half(abs(residual) * float32(math.sqrt(rate)), chi_square, chance)
    weight = min(max(rate / scaled, ONE / _LARGEST), ONE / LEAST_VARIANCE)
    return weight if residual == residual else ZERO


@kernel
def draw_weights(
    weights: Array, data: Array, fitted: Array, a: float32, b: float32, key: Words, start: int
) -> None:
    """For p = -1/2, where η needs no rejection and the loop runs in vector lanes."""
    for i in down(weights.shape[0]):
        for j in across(weights.shape[1]):
            first, second, third, fourth = random_words(key, i, start + j, 0)
            for_rate, for_weight = squared_normals(first, second)
            spread = ONE / max(weights[i, j], ONE / _LARGEST) + a
            rate = gig_half(float32(math.sqrt(spread * b)), for_rate, uniform(third)) / spread
            weights[i, j] = _weight(data[i, j] - fitted[i, j], rate, for_weight, uniform(fourth))


@kernel
def draw_weights_for_any_order(
    weights: Array, data: Array, fitted: Array, p: float, a: float, b: float, key: Words, start: int
) -> None:
    for i in down(weights.shape[0]):
        for j in across(weights.shape[1]):
            first, second, _, fourth = random_words(key, i, start + j, 0)
            spread = ONE / max(weights[i, j], ONE / _LARGEST) + a
            rate = min(max(gig(p + 1, spread, b, key, i, start + j), 1e-30), 1e30)
            for_weight = squared_normals(first, second)[1]
            residual = data[i, j] - fitted[i, j]
            weights[i, j] = _weight(residual, float32(rate), for_weight, uniform(fourth))
