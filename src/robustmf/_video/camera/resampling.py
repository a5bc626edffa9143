"""Pictures read between their pixels."""

import math

from numpy import float32, int32, uint64

from robustmf._engine.math.elementary import ONE, ZERO
from robustmf._engine.portable import Array, across, down, kernel
from robustmf._video.model.pictures import mix


@kernel
def locate(
    cells: Array,
    shares: Array,
    warps: Array,
    points: Array,
    height: int,
    width: int,
    margin: float32,
) -> None:
    """For each 3 x 3 warp of each point (x, y): the pixel up and left of it, and how far past.

    A point that lands more than `margin` outside the picture is NaN past it.
    """
    right, bottom = float32(width - 1), float32(height - 1)
    for frame in down(len(cells)):
        t = frame % len(warps)  # See `split_colors`.
        a, b, c = warps[t, 0, 0], warps[t, 0, 1], warps[t, 0, 2]
        d, e, f = warps[t, 1, 0], warps[t, 1, 1], warps[t, 1, 2]
        g, h, i = warps[t, 2, 0], warps[t, 2, 1], warps[t, 2, 2]
        for j in across(cells.shape[1]):
            u, v = points[0, j], points[1, j]
            scale = ONE / (g * u + h * v + i)
            x, y = (a * u + b * v + c) * scale, (d * u + e * v + f) * scale
            inside_x = min(x, right) if x > ZERO else ZERO
            inside_y = min(y, bottom) if y > ZERO else ZERO
            column, row = int32(min(inside_x, right - ONE)), int32(min(inside_y, bottom - ONE))
            near = (abs(x - inside_x) <= margin) & (abs(y - inside_y) <= margin)
            cells[t, j] = row * width + column
            shares[t, 0, j] = inside_x - float32(column) if near else float32(math.nan)
            shares[t, 1, j] = inside_y - float32(row)


@kernel
def interpolate(out: Array, frames: Array, cells: Array, shares: Array, width: int) -> None:
    """Read each plane of (frames, planes, pixels) at the places that `locate` found."""
    count, planes, size = out.shape
    one, row = uint64(1), uint64(width)
    for line in down(count * planes):
        t, plane = line // planes, line % planes
        picture = frames[t, plane]
        for j in across(size):
            cell, share = uint64(cells[t, j]), shares[t, 0, j]
            upper = mix(picture[cell], picture[cell + one], share)
            lower = mix(picture[cell + row], picture[cell + row + one], share)
            out[t, plane, j] = mix(upper, lower, shares[t, 1, j])
