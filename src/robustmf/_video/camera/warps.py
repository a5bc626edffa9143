"""Projective warps: 3 x 3 matrices that take a pixel (x, y, 1) of one picture into another."""

from functools import lru_cache

import numpy as np

from robustmf._engine.portable import Array, contiguous, like
from robustmf._video.camera.resampling import interpolate, locate
from robustmf._video.model.filters import Shape, flat


def shifts(offsets: np.ndarray) -> np.ndarray:
    """The warps that add each (x, y) of `offsets`."""
    warps = np.tile(np.eye(3), (*offsets.shape[:-1], 1, 1))
    warps[..., :2, 2] = offsets
    return warps


def corners(warps: np.ndarray, shape: Shape) -> np.ndarray:
    """Where each warp takes the corners of a picture, as (warps, x or y, 4)."""
    bottom, right = shape[0] - 1, shape[1] - 1
    moved = warps @ np.array([[0, right, 0, right], [0, 0, bottom, bottom], [1, 1, 1, 1]])
    return moved[..., :2, :] / np.maximum(moved[..., 2:, :], 1e-6)


def read_at(frames: Array, warps: np.ndarray, points: np.ndarray, margin: float = 0.0) -> Array:
    """Each frame's planes at its warp of the (2, n) points; NaN past `margin` outside it."""
    count, planes, height, width = frames.shape
    cells = np.empty_like(frames, np.uint32, "C", shape=(count, points.shape[1]))
    shares, out = (
        np.empty_like(frames, order="C", shape=(count, rows, points.shape[1]))
        for rows in (2, planes)
    )
    locate(cells, shares, like(out, warps), like(out, points), height, width, np.float32(margin))
    interpolate(out, flat(contiguous(frames)), cells, shares, width)
    return out


def warped(frames: Array, warps: np.ndarray, shape: Shape, margin: float = 1.0) -> Array:
    """Pictures of `shape`, each pixel of which is read from where the warp takes it."""
    return read_at(frames, warps, _pixels(shape), margin).reshape(*frames.shape[:2], *shape)


@lru_cache(4)
def _pixels(shape: Shape) -> np.ndarray:
    return np.indices(shape, np.float32)[::-1].reshape(2, -1).copy()
