"""Elementary functions in float32, as polynomials, so that loops over them vectorise."""

import math

import numpy as np
from numpy import float32, int32

from robustmf._engine.jit import scalar

# A Python literal would promote the arithmetic to float64 and halve the vector width.
ZERO, HALF, ONE, TWO = float32(0), float32(0.5), float32(1), float32(2)
_LOG_2 = float32(math.log(2))
_SQRT_HALF_BITS = int(np.sqrt(HALF).view(int32))


@scalar
def log(x: float32) -> float32:
    """The natural logarithm of a positive, normal number."""
    bits = float32(x).view(int32)
    exponent = int32(int32(bits - _SQRT_HALF_BITS) >> 23)
    mantissa = int32(bits - (exponent << 23)).view(float32)
    s = (mantissa - ONE) / (mantissa + ONE)
    q = s * s
    series = TWO + q * (float32(2 / 3) + q * (float32(2 / 5) + q * float32(0.2987)))
    return s * series + float32(exponent) * _LOG_2


@scalar
def exp(x: float32) -> float32:
    """e to the power x, with x held within ±80."""
    x = min(max(x, float32(-80)), float32(80))
    biased = int32(x / _LOG_2 + float32(127.5))
    r = x - float32(int32(biased - 127)) * _LOG_2
    tail = float32(1 / 24) + r * (float32(1 / 120) + r * float32(1 / 720))
    series = ONE + r * (ONE + r * (HALF + r * (float32(1 / 6) + r * tail)))
    return series * int32(biased << 23).view(float32)


@scalar
def sigmoid(x: float32) -> float32:
    """Probability from log-odds. It stops at 1e-13, as denormal numbers slow every product."""
    return ONE / (ONE + exp(min(-x, float32(30))))
