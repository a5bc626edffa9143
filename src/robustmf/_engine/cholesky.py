"""Many small symmetric systems at once, one in each lane.

A symmetric matrix is packed: entry (a, b) with b <= a is row `packed(a, b)` of a
(pairs, lanes) array.
"""

import math

from numpy import float32

from robustmf._engine.jit import scalar
from robustmf._engine.math.elementary import ONE, ZERO
from robustmf._engine.portable import Array, across, kernel

# Beside one heavy cell, rounding can leave a Gram matrix indefinite. Each diagonal entry grows by
# this share first: a ridge on the directions that float32 cannot resolve. No pivot is then less.
RIDGE = float32(1e-6)
# A prior precision that no data can move, yet whose square root and inverse fit in float32.
PINNED = 1e18
_PINNED_FROM = float32(PINNED / 2)


@scalar
def packed(a: int, b: int) -> int:
    return a * (a + 1) // 2 + b


@scalar
def _subtract_product(target: Array, left: Array, right: Array) -> None:
    for j in across(len(target)):
        target[j] -= left[j] * right[j]


@scalar
def _multiply(target: Array, factor: Array) -> None:
    for j in across(len(target)):
        target[j] *= factor[j]


@kernel
def multiply_pairs(pairs: Array, factor: Array) -> None:
    """Add each lane's outer product of `factor` to `pairs`."""
    for a in range(len(factor)):
        for b in range(a + 1):
            target, left, right = pairs[packed(a, b)], factor[a], factor[b]
            for j in across(len(target)):
                target[j] += left[j] * right[j]


@kernel
def factor_and_solve(gram: Array, target: Array, noise: Array, scratch: Array) -> None:
    """Replace `gram` = L Lᵀ by L, with its diagonal inverted, and `target` by the solution.

    Standard normal `noise` turns the solution into a draw with precision `gram`; an array of no
    rows leaves it exact. `scratch` is one row of lanes.
    """
    rank = len(target)
    for a in range(rank):
        pivot = gram[packed(a, a)]
        for j in across(len(pivot)):
            scratch[j] = RIDGE * pivot[j]
            pivot[j] += scratch[j] if pivot[j] < _PINNED_FROM else ZERO
        for b in range(a + 1):
            entry = gram[packed(a, b)]
            for c in range(b):
                _subtract_product(entry, gram[packed(a, c)], gram[packed(b, c)])
            if b < a:
                _multiply(entry, gram[packed(b, b)])
                _subtract_product(target[a], entry, target[b])
        for j in across(len(pivot)):
            pivot[j] = ONE / float32(math.sqrt(max(abs(pivot[j]), scratch[j])))
        _multiply(target[a], pivot)
    for a in range(rank - 1, -1, -1):
        if len(noise):
            for j in across(target.shape[1]):
                target[a, j] += noise[a, j]
        for b in range(a + 1, rank):
            _subtract_product(target[a], gram[packed(b, a)], target[b])
        _multiply(target[a], gram[packed(a, a)])


@kernel
def invert(lower: Array, inverse: Array, rank: int) -> None:
    """Fill `inverse` with (L Lᵀ)⁻¹ from the L that `factor_and_solve` left (Takahashi, 1973)."""
    for b in range(rank - 1, -1, -1):
        pivot = lower[packed(b, b)]
        for a in range(rank - 1, b - 1, -1):
            entry = inverse[packed(a, b)]
            for j in across(len(entry)):
                entry[j] = pivot[j] if a == b else ZERO
            for c in range(b + 1, rank):
                _subtract_product(entry, lower[packed(c, b)], inverse[packed(max(a, c), min(a, c))])
            _multiply(entry, pivot)
