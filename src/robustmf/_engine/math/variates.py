"""Generalised inverse Gaussian variates: density ∝ x^(p - 1) exp(-(a x + b / x) / 2)."""

import math

from numpy import float32

from robustmf._engine.jit import scalar
from robustmf._engine.math.elementary import HALF, ONE, TWO
from robustmf._engine.math.random import Words, random_words, uniform


@scalar
def gig_half(root: float32, chi_square: float32, chance: float32) -> tuple[float32, float32]:
    """A draw from GIG(1/2, 1, root²), as a fraction; divided by a, it is GIG(1/2, a, root² / a).

    Its reciprocal is inverse Gaussian, and this is the method of Michael, Schucany and Haas
    (1976), solved for the larger of the two roots so that nothing cancels when `root` is near 0.
    """
    half = HALF * chi_square
    larger = root + half + float32(math.sqrt(half * (half + TWO * root)))
    return (larger, ONE) if chance * (larger + root) <= larger else (root * root, larger)


@scalar
def _drop(x: float, order: float, excess: float) -> float:
    """How far the log-density of log(X / mode) lies below its peak at x."""
    return 2 * excess * math.sinh(x / 2) ** 2 + order * (math.expm1(x) - x)


@scalar
def _slope(x: float, order: float, excess: float) -> float:
    return excess * math.sinh(x) + order * math.expm1(x)


@scalar
def _touch_points(order: float, excess: float) -> tuple[float, float]:
    """A point on each side of the peak where the drop is about one."""
    left, right = 1.0, 1.0
    if _drop(1.0, order, excess) > 2:
        right = math.sqrt(2 / (excess + order))
    elif _drop(1.0, order, excess) < 0.5:
        right = math.log(4 / (excess + 2 * order))
    if _drop(-1.0, order, excess) > 2:
        left = math.sqrt(4 / (excess * math.cosh(1.0) + order))
    elif _drop(-1.0, order, excess) < 0.5:
        left = min(
            1 / max(order, 1e-100), math.log((1 + excess + math.sqrt(1 + 2 * excess)) / excess)
        )
    return -left, right


@scalar
def gig(p: float, a: float, b: float, key: Words, row: int, lane: int) -> float:
    """A cell's draw for any proper (p, a, b), the gamma and inverse gamma limits included.

    The logarithm's density is log-concave: a flat top and two tangents bound it (Devroye, 2014).
    """
    order = abs(p)
    peak = order + math.sqrt(order * order + a * b)
    excess = max(a * b / peak, 1e-100)
    left, right = _touch_points(order, excess)
    left_tail, right_tail = -1 / _slope(left, order, excess), 1 / _slope(right, order, excess)
    left += left_tail * _drop(left, order, excess)
    right -= right_tail * _drop(right, order, excess)
    # Most attempts succeed. The limit is for parameters that are not numbers.
    for attempt in range(1, 1000):
        piece, place, chance, _ = random_words(key, row, lane, attempt)
        area = (right - left + left_tail + right_tail) * float(uniform(piece))
        below_top = -math.log(float(uniform(place)))
        if area < left_tail:
            x = left - left_tail * below_top
        elif area < left_tail + right_tail:
            x = right + right_tail * below_top
        else:
            x, below_top = left + (right - left) * float(uniform(place)), 0.0
        if abs(x) < 300 and math.log(float(uniform(chance))) <= below_top - _drop(x, order, excess):
            return peak * math.exp(x) / a if p >= 0 else b / (peak * math.exp(x))
    return math.nan
