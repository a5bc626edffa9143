"""From features to each pixel's log-odds of foreground: a small U-Net, run without a framework.

It does what a Markov random field would, at every scale: it fills objects in, and tells them from
shadows, leaves, glints and noise. `benchmarks/labeller` fits its weights, on generated scenes.
"""

from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from numpy import float32

from robustmf._engine.math.elementary import ZERO
from robustmf._engine.portable import Array, across, contiguous, down, kernel, like
from robustmf._video.model import layers
from robustmf._video.tuning import TUNING

DEPTH = 5
_VIVID = float32(TUNING.vivid_odds)


def log_odds_of(features: Array) -> Array:
    """(height, width) from bordered features, wherever they live."""
    weights = load_weights()
    if not isinstance(features, np.ndarray):
        weights = {name: like(features, values) for name, values in weights.items()}
    return read_out(u_net(features, weights), features)


def u_net(finer: Array, weights: dict[str, Array], steps: Any = layers, level: int = 1) -> Array:
    """One level and those below it. Fitting passes `steps` that also take gradients."""

    def layer(inputs: Array, name: str, least: float32) -> Array:
        return steps.convolved(inputs, weights[name], weights[name + "_bias"], inside, least)

    inside = layers.interior(own := steps.pooled(finer))
    own = layer(own, f"down{level}", ZERO)
    if level < DEPTH:
        own = steps.merged(own, u_net(own, weights, steps, level + 1))
    return layer(own, f"up{level}", ZERO if level > 1 else layers.LINEAR)


def read_out(cells: Array, features: Array) -> Array:
    """Each cell of 2 x 2 has the log-odds of its four pixels, and then a slope on each of the
    first four features, which puts edges in their places. A vivid change of colour adds to them."""
    _, height, width = features.shape
    log_odds = np.empty((height - 2, width - 1), float32, like=features)
    _read_out(log_odds, cells, features)
    return contiguous(log_odds[:, :-1])


@cache
def load_weights() -> dict[str, np.ndarray]:
    with (files(__package__) / "weights.npz").open("rb") as file:
        return dict(np.load(file))


@kernel
def _read_out(out: Array, cells: Array, features: Array) -> None:
    for i in down(len(out)):
        row, y = out[i], i // 2 + 1
        left, right = cells[2 * (i % 2), y, 1:], cells[2 * (i % 2) + 1, y, 1:]
        a, b, c, d = cells[4, y, 1:], cells[5, y, 1:], cells[6, y, 1:], cells[7, y, 1:]
        p, q = features[0, i + 1, 1:], features[1, i + 1, 1:]
        r, s = features[2, i + 1, 1:], features[3, i + 1, 1:]
        tint = features[5, i + 1, 1:]
        for j in across(out.shape[1] // 2):
            even, odd = 2 * j, 2 * j + 1
            first = left[j] + a[j] * p[even] + b[j] * q[even] + c[j] * r[even] + d[j] * s[even]
            second = right[j] + a[j] * p[odd] + b[j] * q[odd] + c[j] * r[odd] + d[j] * s[odd]
            row[even] = first + _VIVID * (r[even] * tint[even]) ** 8
            row[odd] = second + _VIVID * (r[odd] * tint[odd]) ** 8
