"""The steps of a convolutional network.

Activations are (channels, height + 2, width + 2) with a border of zeros, so that a
convolution is one long loop over each channel.
"""

from functools import lru_cache

import numpy as np
from numpy import float32

from robustmf._engine.lanes import abreast, lanes, put
from robustmf._engine.math.elementary import ZERO
from robustmf._engine.portable import Array, across, down, kernel, like

LINEAR = float32(-1e30)
# With its border. Anything smaller would not fill one run of lanes.
_SMALLEST = 6, 7


def interior(inputs: Array) -> Array:
    """One run of pixels that is zero on the border, and one inside it."""
    return like(inputs, _interior(*inputs.shape[1:]))


@lru_cache(128)
def _interior(height: int, width: int) -> np.ndarray:
    inside = np.zeros((height, width), float32)
    inside[1:-1, 1:-1] = 1
    return inside.ravel()


def convolved(inputs: Array, weights: Array, bias: Array, inside: Array, least: float32) -> Array:
    """By (outputs / 4, inputs, 3, 3, 4) weights, with no result under `least`."""
    out = np.empty((len(bias), *inputs.shape[1:]), float32, like=inputs)
    _convolve(out.reshape(len(out), -1), inputs.ravel(), weights, bias, inside, least, out.shape[2])
    return out


def pooled(inputs: Array) -> Array:
    """The means of blocks of 2 x 2."""
    channels, height, width = inputs.shape
    shape = max((height + 3) // 2, _SMALLEST[0]), max((width + 3) // 2, _SMALLEST[1])
    out = np.zeros((channels, *shape), float32, like=inputs)
    _pool(out, inputs)
    return out


def merged(fine: Array, coarse: Array) -> Array:
    """Add each coarse value to its block of 2 x 2, in place."""
    _add_enlarged(fine, coarse)
    return fine


@kernel
def _convolve(
    out: Array,
    inputs: Array,
    weights: Array,
    bias: Array,
    inside: Array,
    least: float32,
    width: int,
) -> None:
    length, margin = out.shape[1], width + 1
    starts = abreast(length - 2 * margin)
    for group in down(len(weights)):
        o = 4 * group
        first, second, third, fourth = out[o], out[o + 1], out[o + 2], out[o + 3]
        for corner in starts:
            j = corner + margin
            kept = lanes(inside, j)
            a, b, c, d = kept * bias[o], kept * bias[o + 1], kept * bias[o + 2], kept * bias[o + 3]
            for i in range(weights.shape[1]):
                for y in range(3):
                    for x in range(3):
                        v = lanes(inputs, i * length + corner + y * width + x)
                        w = weights[group, i, y, x]
                        a, b, c, d = a + v * w[0], b + v * w[1], c + v * w[2], d + v * w[3]
            put(first, j, max(a, least) * kept)
            put(second, j, max(b, least) * kept)
            put(third, j, max(c, least) * kept)
            put(fourth, j, max(d, least) * kept)
        for channel in range(o, o + 4):
            start, end = out[channel], out[channel, length - margin :]
            for j in across(margin):
                start[j] = end[j] = ZERO


@kernel
def _pool(out: Array, inputs: Array) -> None:
    channels, height, width = inputs.shape
    for channel in down(channels):
        for i in range(1, (height + 1) // 2):
            upper, lower = inputs[channel, 2 * i - 1, 1:], inputs[channel, 2 * i, 1:]
            row = out[channel, i, 1:]
            for j in across((width - 1) // 2):
                total = upper[2 * j] + upper[2 * j + 1] + lower[2 * j] + lower[2 * j + 1]
                row[j] = float32(0.25) * total


@kernel
def _add_enlarged(out: Array, coarse: Array) -> None:
    channels, height, width = out.shape
    for channel in down(channels):
        for i in range(1, height - 1):
            row, source = out[channel, i, 1:], coarse[channel, (i + 1) // 2, 1:]
            for j in across((width - 1) // 2):
                row[2 * j] += source[j]
                row[2 * j + 1] += source[j] if 2 * j + 3 < width else ZERO
