"""Counter-based random numbers: each is a function of a key and a cell, and of nothing else.

The generator is Threefry-4x32 with 13 rounds (Salmon and others, 2011). It permutes 128-bit
counters, so two cells never share a block, however large the matrix or long the run.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32, int32, uint32, uint64

from robustmf._engine.jit import scalar
from robustmf._engine.math.elementary import HALF, ONE, TWO, ZERO, log

# Four unsigned 32-bit words.
Words = tuple[Any, Any, Any, Any]

_PARITY = uint32(0x1BD11BDA)
_BELOW_ONE = np.nextafter(ONE, HALF)
_ANGLE_STEP = float32(math.pi / 4 * 2.0**-30)


class Stream(NamedTuple):
    """Where a sampler is. Its separate uses of randomness within a sweep each have a number."""

    seed: int
    chain: int
    sweep: int

    def key(self, use: int) -> Words:
        """The key that kernels draw from."""
        return uint32(self.seed), uint32(self.chain), uint32(self.sweep), uint32(use)

    def generator(self) -> np.random.Generator:
        """For the few draws that are made on the host."""
        return np.random.default_rng(self)


@scalar
def _add(x: uint32, y: uint32) -> uint32:
    return uint32(uint64(x) + uint64(y))


@scalar
def _rotated(x: uint32, turn: int) -> uint32:
    return uint32(uint64(x) << uint64(turn) | uint64(x) >> uint64(32 - turn))


@scalar
def _mix(x: uint32, y: uint32, turn: int) -> tuple[uint32, uint32]:
    x = _add(x, y)
    return x, uint32(_rotated(y, turn) ^ x)


@scalar
def _round(words: Words, first: int, second: int) -> Words:
    a, b = _mix(words[0], words[1], first)
    c, d = _mix(words[2], words[3], second)
    return a, d, c, b


@scalar
def _inject(words: Words, a: uint32, b: uint32, c: uint32, d: uint32) -> Words:
    return _add(words[0], a), _add(words[1], b), _add(words[2], c), _add(words[3], d)


@scalar
def threefry(counter: Words, key: Words) -> Words:
    k0, k1, k2, k3 = key
    k4 = uint32(k0 ^ k1 ^ k2 ^ k3 ^ _PARITY)
    x = _inject(counter, k0, k1, k2, k3)
    x = _round(_round(_round(_round(x, 10, 26), 11, 21), 13, 27), 23, 5)
    x = _inject(x, k1, k2, k3, _add(k4, uint32(1)))
    x = _round(_round(_round(_round(x, 6, 20), 17, 11), 25, 10), 18, 20)
    x = _inject(x, k2, k3, k4, _add(k0, uint32(2)))
    x = _round(_round(_round(_round(x, 10, 26), 11, 21), 13, 27), 23, 5)
    x = _inject(x, k3, k4, k0, _add(k1, uint32(3)))
    a, d, c, b = _round(x, 6, 20)
    return a, b, c, d


@scalar
def random_words(key: Words, row: int, lane: int, attempt: int) -> Words:
    """128 random bits for a cell. `lane` counts along the whole matrix, not the tile."""
    return threefry((uint32(uint64(lane)), uint32(lane >> 32), uint32(row), uint32(attempt)), key)


@scalar
def uniform(word: uint32) -> float32:
    """Uniform strictly between 0 and 1, in steps of 2⁻³¹ near 0."""
    return min((float32(int32(word >> uint32(1))) + HALF) * float32(2.0**-31), _BELOW_ONE)


@scalar
def swapped(word: uint32) -> uint32:
    """A second word from one. As uniforms, the two are independent down to steps of 2⁻¹⁶."""
    return _rotated(word, 16)


@scalar
def squared_normals(first: uint32, second: uint32) -> tuple[float32, float32]:
    """Two independent χ² variates of one degree of freedom (Box and Muller, 1958)."""
    squared_radius = -TWO * log(uniform(first))
    angle = (float32(int32(int32(second >> uint32(1)) - int32(1 << 30))) + HALF) * _ANGLE_STEP
    # The squared sine of an angle within ±π/4, whose sign says which variate is the smaller.
    q = angle * angle
    tail = float32(2 / 45) + q * (float32(-1 / 315) + q * float32(2 / 14175))
    smaller = squared_radius * q * (ONE + q * (float32(-1 / 3) + q * tail))
    larger = squared_radius - smaller
    return (smaller, larger) if angle > ZERO else (larger, smaller)


@scalar
def normals(first: uint32, second: uint32) -> tuple[float32, float32]:
    """Two independent standard normals. The bits that `uniform` drops give the signs."""
    x, y = squared_normals(first, second)
    x, y = float32(math.sqrt(x)), float32(math.sqrt(y))
    return (x if first & uint32(1) else -x), (y if second & uint32(1) else -y)
