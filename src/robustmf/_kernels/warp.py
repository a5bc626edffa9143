"""Pictures read between their pixels."""

import math

from numpy import float32, uint32

from robustmf._kernels.pictures import mix
from robustmf._kernels.portable import Array, across, down, kernel
from robustmf._math.elementary import ONE, ZERO


@kernel
def read_warped(out: Array, frames: Array, warps: Array, points: Array, margin: float32) -> None:
    """Interpolate each frame's planes where its 3 x 3 warp takes each point (x, y).

    Points that land more than `margin` outside the frame get NaN.
    """
    count, planes, height, width = frames.shape
    right, bottom = float32(width - 1), float32(height - 1)
    for t in down(count):
        a, b, c = warps[t, 0, 0], warps[t, 0, 1], warps[t, 0, 2]
        d, e, f = warps[t, 1, 0], warps[t, 1, 1], warps[t, 1, 2]
        g, h, i = warps[t, 2, 0], warps[t, 2, 1], warps[t, 2, 2]
        for j in across(out.shape[2]):
            u, v = points[0, j], points[1, j]
            scale = ONE / (g * u + h * v + i)
            x, y = (a * u + b * v + c) * scale, (d * u + e * v + f) * scale
            if -margin <= x <= right + margin and -margin <= y <= bottom + margin:
                x, y = min(max(x, ZERO), right), min(max(y, ZERO), bottom)
                x0, x1 = uint32(x), uint32(min(x + ONE, right))
                y0, y1 = uint32(y), uint32(min(y + ONE, bottom))
                for p in range(planes):
                    upper = mix(frames[t, p, y0, x0], frames[t, p, y0, x1], x - float32(x0))
                    lower = mix(frames[t, p, y1, x0], frames[t, p, y1, x1], x - float32(x0))
                    out[t, p, j] = mix(upper, lower, y - float32(y0))
            else:
                for p in range(planes):
                    out[t, p, j] = math.nan
