"""The network's gradients, by its own kernels. On so few channels they outrun PyTorch."""

import numba
import numpy as np
from numpy import float32

from robustmf._video.model import layers, network

compiled = numba.njit(cache=True, fastmath=True)
NO_BIAS = np.zeros(256, float32)
# Of each pixel's cross-entropy, beside a frame's soft F.
ENTROPY_WEIGHT = 4e-4


class Tape:
    """Runs the steps of `layers` and remembers them. The weights' gradients add up in `slopes`."""

    def __init__(self, weights):
        self.slopes = {id(values): np.zeros_like(values) for values in weights.values()}
        # Going backwards through a convolution is one with its weights transposed and flipped.
        self._reversed = {
            id(w): blocked(plain(w).transpose(1, 0, 2, 3)[..., ::-1, ::-1])
            for w in weights.values()
            if w.ndim > 1 and w is not weights["down1"]
        }
        self._steps = []

    def pooled(self, inputs):
        out, is_first = layers.pooled(inputs), not self._steps

        def back(slope):
            return [] if is_first else [(inputs, layers.merged(np.zeros_like(inputs), slope / 4))]

        self._steps.append((out, back))
        return out

    def merged(self, fine, coarse):
        out = layers.merged(fine.copy(), coarse)
        self._steps.append((out, lambda slope: [(fine, slope), (coarse, 4 * layers.pooled(slope))]))
        return out

    def convolved(self, inputs, weights, bias, inside, least):
        out = layers.convolved(inputs, weights, bias, inside, least)
        is_first = len(self._steps) == 1

        def back(slope):
            runs = slope.reshape(len(slope), -1)
            _gate(runs, out.reshape(runs.shape), least, self.slopes[id(bias)])
            _correlate(self.slopes[id(weights)], runs, inputs.ravel(), inputs.shape[2])
            if is_first:
                return []
            options = NO_BIAS[: len(inputs)], inside, layers.LINEAR
            return [(inputs, layers.convolved(slope, self._reversed[id(weights)], *options))]

        self._steps.append((out, back))
        return out

    def backward(self, slope):
        """From the gradient of the last step's result."""
        slopes = {id(self._steps[-1][0]): slope}
        for out, back in reversed(self._steps):
            for inputs, own in back(slopes.pop(id(out))) if id(out) in slopes else []:
                if id(inputs) in slopes:
                    own += slopes[id(inputs)]
                slopes[id(inputs)] = own
        self._steps.clear()


def plain(weights):
    """As (outputs, inputs, side, side)."""
    return np.moveaxis(weights, -1, 1).reshape(-1, *weights.shape[1:-1])


def blocked(weights):
    return np.ascontiguousarray(np.moveaxis(weights.reshape(-1, 4, *weights.shape[1:]), 1, -1))


def loss_and_slope(cells, features, truth):
    """Cross-entropy, and the frame's soft F, without which small objects count for little."""
    found = 1 / (1 + np.exp(-network.read_out(cells, features).clip(-15, 15)))
    shared, total = 2 * np.vdot(found, truth) + 5, found.sum() + truth.sum() + 5
    slope = ENTROPY_WEIGHT * (found - truth)
    slope += found * (1 - found) * (shared / total - 2 * truth) / total
    slopes = np.zeros_like(cells)
    _spread(slopes, slope, features)
    return 1 - shared / total, slopes


@compiled
def _spread(cells, slope, features):
    """Backwards through `network.read_out`."""
    for i in range(len(slope)):
        y = i // 2 + 1
        for j in range(slope.shape[1]):
            x, own = (j >> 1) + 1, slope[i, j]
            cells[2 * (i % 2) + (j & 1), y, x] = own
            for guide in range(4):
                cells[4 + guide, y, x] += own * features[guide, i + 1, j + 1]


@compiled
def _gate(slope, out, least, sums):
    for channel in range(len(out)):
        total = float32(0)
        for j in range(out.shape[1]):
            slope[channel, j] = slope[channel, j] if out[channel, j] > least else float32(0)
            total += slope[channel, j]
        sums[channel] += total


@compiled
def _correlate(sums, slope, inputs, width):
    """Twelve sums at a time: four outputs by a row of three taps."""
    length, margin = slope.shape[1], width + 1
    for group, i, row in np.ndindex(*sums.shape[:3]):
        own, source = slope[4 * group :], inputs[i * length + row * width :]
        first, second, third, fourth = (
            own[0, margin:],
            own[1, margin:],
            own[2, margin:],
            own[3, margin:],
        )
        ax = bx = cx = dx = ay = by = cy = dy = az = bz = cz = dz = float32(0)
        for j in range(length - 2 * margin):
            a, b, c, d = first[j], second[j], third[j], fourth[j]
            x, y, z = source[j], source[j + 1], source[j + 2]
            ax, bx, cx, dx = ax + a * x, bx + b * x, cx + c * x, dx + d * x
            ay, by, cy, dy = ay + a * y, by + b * y, cy + c * y, dy + d * y
            az, bz, cz, dz = az + a * z, bz + b * z, cz + c * z, dz + d * z
        for index, total in enumerate((ax, bx, cx, dx, ay, by, cy, dy, az, bz, cz, dz)):
            sums[group, i, row, index // 4, index % 4] += total
