"""What the working size leaves out: the background's fine detail, and objects' true outlines.

The detail is (3, height, width) int8 grey levels at the frames' own scale. Added to the enlarged
background, it makes that sharp.
"""

from collections.abc import Sequence

import numpy as np
from numpy import float32, uint32

from robustmf._engine.jit import compiled, scalar
from robustmf._engine.math.elementary import HALF
from robustmf._video.camera.warps import between, bilinear, magnified, moved
from robustmf._video.model.filters import known, mix, neighbours
from robustmf._video.model.levels import Levels, shrink_factor
from robustmf._video.tuning import TUNING

_WEIGHT, _LIMIT = float32(TUNING.outline_weight), float32(TUNING.outline_limit)
_STILL = np.eye(3, dtype=float32)
_CONTRAST = float32(TUNING.outline_contrast**2)


def copy_detail(
    detail: np.ndarray,
    cells: np.ndarray,
    frame: np.ndarray,
    planes: np.ndarray,
    levels: Levels,
    warp: np.ndarray | None,
) -> None:
    """Take the detail of the canvas's chosen `cells` from a frame, which `warp` takes them into."""
    _copy(detail, cells, *levels.readable(frame), planes, *_geometry(frame.shape, planes, warp))


def outlined(
    log_odds: np.ndarray,
    frame: np.ndarray,
    planes: np.ndarray,
    expected: np.ndarray,
    detail: np.ndarray,
    levels: Levels,
    warp: np.ndarray | None,
) -> np.ndarray:
    """The mask at the frame's own size. `warp` takes the frame onto `expected`'s canvas.

    Only pixels near an edge are read. Each is judged by how far its colour is from the
    background's, as a share of how far the object beside it is.
    """
    geometry = _geometry(frame.shape, planes, warp)
    return _outline(log_odds, *levels.readable(frame), planes, expected, detail, *geometry)


def sharpened(
    expected: np.ndarray, detail: np.ndarray, shape: Sequence[int], warp: np.ndarray | None
) -> np.ndarray:
    """A frame's background planes at its own size. `warp` takes the frame into the canvas."""
    return _sharpen(expected, detail, *_geometry(shape, expected, warp))


def _geometry(shape: Sequence[int], planes: np.ndarray, warp: np.ndarray | None) -> tuple:
    factor = shrink_factor(*shape[:2])
    rows, columns = (
        neighbours(*sides, factor) for sides in zip(planes.shape[1:], shape, strict=False)
    )
    return *rows, *columns, _STILL if warp is None else magnified(warp, factor).astype(float32)


@scalar
def _color(pixel: np.ndarray, black: float32, gain: float32) -> tuple[float32, float32, float32]:
    r, g, b = float32(pixel[0]), float32(pixel[len(pixel) // 2]), float32(pixel[len(pixel) - 1])
    return (
        gain * (float32(1 / 3) * (r + g + b) - black),
        gain * float32(0.5) * (r - b),
        gain * float32(0.25) * ((g - r) + (g - b)),
    )


@scalar
def _nearest(warp: np.ndarray, i: int, j: int, height: int, width: int) -> tuple[int, int]:
    x, y = moved(warp, float32(j), float32(i))
    return min(max(int(y + 0.5), 0), height - 1), min(max(int(x + 0.5), 0), width - 1)


@compiled
def _copy(
    detail: np.ndarray,
    cells: np.ndarray,
    pixels: np.ndarray,
    black: float32,
    gain: float32,
    planes: np.ndarray,
    rows: np.ndarray,
    down: np.ndarray,
    columns: np.ndarray,
    along: np.ndarray,
    warp: np.ndarray,
) -> None:
    factor, width = detail.shape[1] // len(cells), planes.shape[2]
    small = planes.reshape(3, -1)
    for row in range(cells.shape[0]):
        for column in range(cells.shape[1]):
            if not cells[row, column]:
                continue
            for i in range(row * factor, (row + 1) * factor):
                for j in range(column * factor, (column + 1) * factor):
                    y, x = _nearest(warp, i, j, len(rows), len(columns))
                    at, color = (
                        uint32(rows[y] * width + columns[x]),
                        _color(pixels[y, x], black, gain),
                    )
                    for plane in range(3):
                        smooth = bilinear(small[plane], at, uint32(width), along[x], down[y])
                        detail[plane, i, j] = np.rint(
                            min(max(known(color[plane] - smooth), -127), 127)
                        )


@compiled
def _sharpen(
    expected: np.ndarray,
    detail: np.ndarray,
    rows: np.ndarray,
    down: np.ndarray,
    columns: np.ndarray,
    along: np.ndarray,
    warp: np.ndarray,
) -> np.ndarray:
    out, width = np.empty((3, len(rows), len(columns)), float32), expected.shape[2]
    small = expected.reshape(3, -1)
    for i in range(len(rows)):
        for j in range(len(columns)):
            y, x = _nearest(warp, i, j, detail.shape[1], detail.shape[2])
            at = uint32(rows[i] * width + columns[j])
            for plane in range(3):
                smooth = bilinear(small[plane], at, uint32(width), along[j], down[i])
                out[plane, i, j] = smooth + detail[plane, y, x]
    return out


@compiled
def _outline(
    log_odds: np.ndarray,
    pixels: np.ndarray,
    black: float32,
    gain: float32,
    planes: np.ndarray,
    expected: np.ndarray,
    detail: np.ndarray,
    rows: np.ndarray,
    down: np.ndarray,
    columns: np.ndarray,
    along: np.ndarray,
    warp: np.ndarray,
) -> np.ndarray:
    height, width = log_odds.shape
    mask, small = np.zeros((len(rows), len(columns)), np.bool_), expected.reshape(3, -1)
    stride, shrink = expected.shape[2], float32(expected.shape[2] / detail.shape[2])
    highest, bottom = np.empty(width, float32), 0
    # A square of four working pixels at a time, with the pixels of the frame that lie in it.
    for row in range(height - 1):
        top, upper, lower, busy = bottom, log_odds[row], log_odds[row + 1], 0
        while bottom < len(rows) and rows[bottom] == row:
            bottom += 1
        for column in range(width - 1):
            highest[column] = max(
                upper[column], upper[column + 1], lower[column], lower[column + 1]
            )
            busy += highest[column] > 0
        right = 0
        for column in range(width - 1 if busy else 0):
            left = right
            while right < len(columns) and columns[right] == column:
                right += 1
            if not highest[column] > 0:
                continue
            a, b, c, d = upper[column], upper[column + 1], lower[column], lower[column + 1]
            if min(a, b, c, d) > 0:
                for i in range(top, bottom):
                    for j in range(left, right):
                        mask[i, j] = True
                continue
            best, y, x = -np.inf, row, column
            for i in range(max(row - 1, 0), min(row + 3, height)):
                for j in range(max(column - 1, 0), min(column + 3, width)):
                    if log_odds[i, j] > best:
                        best, y, x = log_odds[i, j], i, j
            a, b = min(max(a, -_LIMIT), _LIMIT), min(max(b, -_LIMIT), _LIMIT)
            c, d = min(max(c, -_LIMIT), _LIMIT), min(max(d, -_LIMIT), _LIMIT)
            for i in range(top, bottom):
                for j in range(left, right):
                    color = _color(pixels[i, j], black, gain)
                    v, u = _nearest(warp, i, j, detail.shape[1], detail.shape[2])
                    under, below = between(
                        (float32(v) + HALF) * shrink - HALF, expected.shape[1], HALF
                    )
                    beside, past = between((float32(u) + HALF) * shrink - HALF, stride, HALF)
                    at, gone, contrast = uint32(under * stride + beside), float32(0), float32(0)
                    for plane in range(3):
                        usual = bilinear(small[plane], at, uint32(stride), past, below)
                        usual += detail[plane, v, u]
                        gone += (color[plane] - usual) ** 2
                        contrast += (planes[plane, y, x] - usual) ** 2
                    vote = (np.sqrt(min(gone, contrast) * contrast) - HALF * contrast) / (
                        contrast + _CONTRAST
                    )
                    prior = mix(mix(a, b, along[j]), mix(c, d, along[j]), down[i])
                    mask[i, j] = prior + _WEIGHT * known(vote) > 0
    return mask
