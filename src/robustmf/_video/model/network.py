"""From features to each pixel's log-odds of foreground: a small U-Net, run without a framework.

It does what a Markov random field would, at every scale: it fills objects in, and tells them from
shadows, leaves, glints and noise. `benchmarks/labeller` fits its weights, on generated scenes.

Activations are (channels, height + 2, width + 2) with a border of zeros, so that a
convolution is one long loop over each channel.
"""

from functools import cache
from importlib.resources import files

import numpy as np
from numpy import float32

from robustmf._engine.math.elementary import ZERO
from robustmf._engine.portable import Array, across, down, kernel, like
from robustmf._video.model.filters import flat

DEPTH = 5
# Values that a convolution works through at a time, so that they stay in the first cache.
_RUN = 1024


def log_odds_of(features: Array) -> Array:
    """(height, width) from bordered features, wherever they live."""
    weights = load_weights()
    if not isinstance(features, np.ndarray):
        weights = {name: like(features, values) for name, values in weights.items()}

    def convolved(inputs: Array, name: str) -> Array:
        kernels = weights[name]
        out = np.empty((len(kernels), *inputs.shape[1:]), float32, like=inputs)
        _convolve(
            out.reshape(len(out), -1),
            inputs.reshape(len(inputs), -1),
            kernels,
            weights[name + "_bias"],
            inputs.shape[2],
        )
        _rectify(out)
        return out

    levels = [features]
    for level in range(DEPTH):
        channels, height, width = levels[-1].shape
        pooled = np.zeros((channels, (height + 3) // 2, (width + 3) // 2), float32, like=features)
        _pool(pooled, levels[-1])
        levels.append(convolved(pooled, f"down{level}"))
    _, height, width = features.shape
    levels[0] = np.empty((len(weights["mix"]), height, width), float32, like=features)
    _mix(flat(levels[0]), flat(features), weights["mix"])
    for level in range(DEPTH - 1, 0, -1):
        _merge(levels[level], levels[level + 1], weights[f"merge{level}"])
        levels[level] = convolved(levels[level], f"up{level}")
    _merge(levels[0], levels[1], weights["merge0"])
    log_odds = np.empty((height - 2, width - 2), float32, like=features)
    _read_out(log_odds, levels[0], weights["out"], weights["out_bias"])
    return log_odds


@cache
def load_weights() -> dict[str, np.ndarray]:
    with (files(__package__) / "weights.npz").open("rb") as file:
        return dict(np.load(file))


@kernel
def _convolve(out: Array, inputs: Array, weights: Array, bias: Array, width: int) -> None:
    """3 x 3. Four outputs share each load, which nearly doubles the speed."""
    margin = width + 1
    length = out.shape[1] - 2 * margin
    for run in down((length + _RUN - 1) // _RUN):
        start, count = run * _RUN, min(_RUN, length - run * _RUN)
        at = start + margin
        for o in range(0, len(out), 4):
            a, b, c, d = out[o, at:], out[o + 1, at:], out[o + 2, at:], out[o + 3, at:]
            for channel in range(o, o + 4):
                sums, offset = out[channel, at:], bias[channel]
                for j in across(count):
                    sums[j] = offset
            for i in range(len(inputs)):
                for y in range(3):
                    row, w = inputs[i, start + y * width :], weights[o : o + 4, i, y]
                    a0, a1, a2, b0, b1, b2 = w[0, 0], w[0, 1], w[0, 2], w[1, 0], w[1, 1], w[1, 2]
                    c0, c1, c2, d0, d1, d2 = w[2, 0], w[2, 1], w[2, 2], w[3, 0], w[3, 1], w[3, 2]
                    for j in across(count):
                        left, centre, right = row[j], row[j + 1], row[j + 2]
                        a[j] = a[j] + a0 * left + a1 * centre + a2 * right
                        b[j] = b[j] + b0 * left + b1 * centre + b2 * right
                        c[j] = c[j] + c0 * left + c1 * centre + c2 * right
                        d[j] = d[j] + d0 * left + d1 * centre + d2 * right


@kernel
def _rectify(out: Array) -> None:
    """ReLU, and a border of zeros."""
    channels, height, width = out.shape
    for channel in down(channels):
        for i in range(height):
            last = width - 1 if 0 < i < height - 1 else 0
            for j in across(width):
                out[channel, i, j] = max(out[channel, i, j], ZERO) if (j > 0) & (j < last) else ZERO


@kernel
def _mix(out: Array, inputs: Array, weights: Array) -> None:
    """1 x 1, to four channels."""
    for run in down((out.shape[1] + _RUN - 1) // _RUN):
        at, count = run * _RUN, min(_RUN, out.shape[1] - run * _RUN)
        a, b, c, d = out[0, at:], out[1, at:], out[2, at:], out[3, at:]
        for j in across(count):
            a[j] = b[j] = c[j] = d[j] = ZERO
        for i in range(len(inputs)):
            row, wa, wb, wc, wd = (
                inputs[i, at:],
                weights[0, i],
                weights[1, i],
                weights[2, i],
                weights[3, i],
            )
            for j in across(count):
                a[j], b[j] = a[j] + wa * row[j], b[j] + wb * row[j]
                c[j], d[j] = c[j] + wc * row[j], d[j] + wd * row[j]


@kernel
def _pool(out: Array, inputs: Array) -> None:
    """Average blocks of 2 x 2."""
    channels, height, width = out.shape
    for channel in down(channels):
        for i in range(1, height - 1):
            upper, lower = inputs[channel, 2 * i - 1, 1:], inputs[channel, 2 * i, 1:]
            row = out[channel, i, 1:]
            for j in across(width - 2):
                total = upper[2 * j] + upper[2 * j + 1] + lower[2 * j] + lower[2 * j + 1]
                row[j] = float32(0.25) * total


@kernel
def _merge(out: Array, coarse: Array, bias: Array) -> None:
    """Add each coarse value to its block of 2 x 2, then ReLU."""
    channels, height, width = out.shape
    for channel in down(channels):
        offset = bias[channel]
        for i in range(1, height - 1):
            row, source = out[channel, i, 1:], coarse[channel, (i + 1) // 2, 1:]
            for j in across((width - 1) // 2):
                row[2 * j] = max(row[2 * j] + source[j] + offset, ZERO)
                second = max(row[2 * j + 1] + source[j] + offset, ZERO)
                row[2 * j + 1] = second if 2 * j + 3 < width else ZERO


@kernel
def _read_out(out: Array, inputs: Array, weights: Array, bias: Array) -> None:
    """3 x 3 to a single channel, without the border."""
    height, width = out.shape
    for i in down(height):
        sums, offset = out[i], bias[0]
        for j in across(width):
            sums[j] = offset
        for channel in range(len(inputs)):
            for y in range(3):
                row, w = inputs[channel, i + y], weights[0, channel, y]
                left, centre, right = w[0], w[1], w[2]
                for j in across(width):
                    sums[j] += left * row[j] + centre * row[j + 1] + right * row[j + 2]
