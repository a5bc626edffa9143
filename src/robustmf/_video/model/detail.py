"""The background's fine detail, which the working size leaves out.

It is (3, height, width) int8 grey levels, on the canvas but at the frames' own scale. Added to the
enlarged background, it makes that sharp.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import float32, uint32

from robustmf._engine.jit import compiled
from robustmf._video.camera.warps import bilinear, magnified, nearest
from robustmf._video.model.filters import enlarged, known, neighbours
from robustmf._video.model.levels import Levels, color_of, shrink_factor

_STILL, _MOST = np.eye(3, dtype=float32), float32(127)


class Enlargement(NamedTuple):
    """Where a frame's rows and columns lie in its planes, and a warp at the frame's own scale."""

    rows: np.ndarray
    down: np.ndarray
    columns: np.ndarray
    along: np.ndarray
    warp: np.ndarray

    @staticmethod
    def of(shape: Sequence[int], warp: np.ndarray | None) -> "Enlargement":
        height, width, *_ = shape
        factor = shrink_factor(height, width)
        return Enlargement(
            *neighbours(height // factor, height, factor),
            *neighbours(width // factor, width, factor),
            _STILL if warp is None else magnified(warp, factor).astype(float32),
        )


def copy_detail(
    detail: np.ndarray,
    cells: np.ndarray,
    frame: np.ndarray,
    planes: np.ndarray,
    levels: Levels,
    warp: np.ndarray | None,
) -> None:
    """Take the detail of the canvas's chosen `cells` from a frame, which `warp` takes them into."""
    _copy(detail, cells, *levels.readable(frame), planes, *Enlargement.of(frame.shape, warp))


def sharpened(
    expected: np.ndarray, detail: np.ndarray, shape: Sequence[int], warp: np.ndarray | None
) -> np.ndarray:
    """A frame's background planes at its own size. `warp` takes the frame into the canvas."""
    planes = enlarged(expected, (shape[0], shape[1]), shrink_factor(*shape[:2]))
    _add(planes, detail, Enlargement.of(shape, warp).warp, warp is None)
    return planes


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
    factor, (_, height, width), flat = detail.shape[1] // len(cells), planes.shape, planes.ravel()
    for row in range(cells.shape[0]):
        for column in range(cells.shape[1]):
            for place in range(factor * factor if cells[row, column] else 0):
                i, j = row * factor + place // factor, column * factor + place % factor
                y, x = nearest(warp, i, j, len(rows), len(columns))
                color = color_of(pixels, y, x, black, gain)
                for plane in range(3):
                    at = uint32((plane * height + rows[y]) * width + columns[x])
                    rest = color[plane] - bilinear(flat, at, uint32(width), along[x], down[y])
                    detail[plane, i, j] = np.rint(min(max(known(rest), -_MOST), _MOST))


@compiled
def _add(planes: np.ndarray, detail: np.ndarray, warp: np.ndarray, is_still: bool) -> None:
    _, height, width = detail.shape
    for i in range(height if is_still else planes.shape[1]):
        if is_still:
            for plane in range(3):
                for j in range(width):
                    planes[plane, i, j] += detail[plane, i, j]
        else:
            for j in range(planes.shape[2]):
                y, x = nearest(warp, i, j, height, width)
                for plane in range(3):
                    planes[plane, i, j] += detail[plane, y, x]
