"""Projective warps: 3 x 3 matrices that take a pixel (x, y, 1) of one picture into another."""

from functools import cache
from typing import Any

import numpy as np
from numpy import float32, int32, uint32, uint64

from robustmf._engine.jit import compiled, scalar
from robustmf._video.model.filters import Shape, mix

_RUN = 32


def shift(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def chained(first: np.ndarray | None, then: np.ndarray | None) -> Any:
    """One warp after another. None is no move."""
    return then if first is None else first if then is None else then @ first


def scaled(warps: np.ndarray) -> np.ndarray:
    """To end in one, so that they can be subtracted and interpolated."""
    return warps / warps[..., 2:, 2:]


def magnified(warp: np.ndarray, factor: int) -> np.ndarray:
    """The same warp between pictures that are `factor` times as large."""
    return _scaling(factor) @ warp @ _scaling(1 / factor)


@cache
def _scaling(factor: float) -> np.ndarray:
    return shift((factor - 1) / 2, (factor - 1) / 2) @ np.diag([factor, factor, 1])


def corners(warps: np.ndarray, shape: Shape) -> np.ndarray:
    """Where each warp takes the corners of a picture, as (warps, x or y, 4)."""
    moved = warps @ _corners(*shape)
    return moved[..., :2, :] / np.maximum(moved[..., 2:, :], 1e-6)


def displacement(warps: np.ndarray, shape: Shape) -> Any:
    """The furthest that each warp moves a corner, in pixels."""
    moves = np.empty(warps.shape[:-2])
    _furthest(moves.reshape(-1), warps.reshape(-1, 3, 3), _corners(*shape))
    return moves[()]


@compiled
def _furthest(moves: np.ndarray, warps: np.ndarray, points: np.ndarray) -> None:
    for t in range(len(warps)):
        warp, moves[t] = warps[t], 0
        for k in range(points.shape[1]):
            x, y = points[0, k], points[1, k]
            u, v = moved(warp, x, y)
            is_in_front = warp[2, 0] * x + warp[2, 1] * y + warp[2, 2] > 0 and not np.isnan(u + v)
            moves[t] = max(moves[t], abs(u - x), abs(v - y)) if is_in_front else np.inf


@cache
def _corners(height: int, width: int) -> np.ndarray:
    return np.array([[0, 1, 0, 1], [0, 0, 1, 1], [1, 1, 1, 1.0]]) * [[width - 1], [height - 1], [1]]


@scalar
def moved(warp: np.ndarray, x: float32, y: float32) -> tuple[float32, float32]:
    scale = float32(1) / (warp[2, 0] * x + warp[2, 1] * y + warp[2, 2])
    return (
        (warp[0, 0] * x + warp[0, 1] * y + warp[0, 2]) * scale,
        (warp[1, 0] * x + warp[1, 1] * y + warp[1, 2]) * scale,
    )


@scalar
def nearest(warp: np.ndarray, row: int, column: int, height: int, width: int) -> tuple[int, int]:
    """The row and the column, inside a picture, that are closest to where a pixel is taken."""
    x, y = moved(warp, float32(column), float32(row))
    return min(max(int(y + 0.5), 0), height - 1), min(max(int(x + 0.5), 0), width - 1)


@scalar
def between(place: float32, size: int, margin: float32) -> tuple[int32, float32]:
    """The pixel before `place` and how far past it that lies; NaN if over `margin` outside."""
    inside = min(place, float32(size - 1)) if place > 0 else float32(0)
    before = int32(min(inside, float32(size - 2)))
    return before, inside - float32(before) if abs(place - inside) <= margin else float32(np.nan)


@scalar
def bilinear(picture: np.ndarray, at: Any, width: Any, x: float32, y: float32) -> float32:
    """Read a flat picture `x` to the right of pixel `at` and `y` below it. Both are unsigned."""
    below, one = at + width, uint32(1)
    return mix(
        mix(picture[at], picture[at + one], x), mix(picture[below], picture[below + one], x), y
    )


def warped(
    planes: np.ndarray, warp: np.ndarray | None, shape: Shape, margin: float = 1
) -> np.ndarray:
    """Planes of `shape`, each pixel of which is read from where the warp takes it. None is no move.

    A pixel that lands more than `margin` outside is NaN.
    """
    if warp is None:
        return planes
    return _warp(np.ascontiguousarray(planes), warp.astype(float32), *shape, float32(margin))


@compiled
def _warp(
    planes: np.ndarray, warp: np.ndarray, rows: int, columns: int, margin: float32
) -> np.ndarray:
    count, height, width = planes.shape
    out, pixels = np.empty((count, rows, columns), float32), planes.ravel()
    cells, along, down = (
        np.empty(columns, uint32),
        np.empty(columns, float32),
        np.empty(columns, float32),
    )
    for i in range(rows):
        for j in range(columns):
            along[j], down[j] = moved(warp, float32(int32(j)), float32(i))
        for j in range(columns):
            column, along[j] = between(along[j], width, margin)
            row, down[j] = between(down[j], height, margin)
            cells[j] = row * int32(width) + column
        for start in range(0, columns, _RUN):
            first, length = uint64(start), uint64(min(_RUN, columns - start))
            cell, gaps = uint64(cells[first]), 0
            for j in range(uint64(0), length):
                gaps += cells[first + j] != cell + j
            for plane in range(count):
                if gaps:
                    for j in range(first, first + length):
                        at = uint64(plane * height * width) + cells[j]
                        out[plane, i, j] = bilinear(pixels, at, uint64(width), along[j], down[j])
                else:  # A slight warp reads neighbours, which vectorises.
                    for j in range(uint64(0), length):
                        at, k = uint64(plane * height * width) + cell + j, first + j
                        out[plane, i, k] = bilinear(pixels, at, uint64(width), along[k], down[k])
    return out
