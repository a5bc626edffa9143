"""Smooth guesses for the holes in a picture. Pixels are H x W x C float32."""

from typing import Any

import numpy as np
from scipy import ndimage

_BENDING_STEPS = 24


def spread(pixels: np.ndarray, holes: np.ndarray) -> np.ndarray:
    """Fill holes of any size from a half-size picture, whose own holes are filled the same way.

    `holes` has one channel or as many as `pixels`.
    """
    if not holes.any() or holes.shape[:2] == (1, 1):
        return np.where(holes, np.float32(0), pixels)
    counts = _block_sums((~holes).astype(np.float32))
    sums = _block_sums(np.where(holes, np.float32(0), pixels))
    coarse = spread(sums / np.maximum(counts, 1), counts == 0)
    enlarged = coarse.repeat(2, axis=0).repeat(2, axis=1)[: len(holes), : holes.shape[1]]
    filled = np.where(holes, enlarged, pixels)
    for _ in range(2):
        filled += holes * (_laplacian(filled) / 5)
    return filled


def bend_least(pixels: np.ndarray, holes: np.ndarray) -> np.ndarray:
    """Move the holes' values toward the least squared Laplacian, by conjugate gradients."""
    # Rows and columns that are over two pixels from every hole have no say.
    near = np.ix_(*(ndimage.maximum_filter1d(holes.any(axis=(axis, 2)), 5) for axis in (1, 0)))
    pixels = pixels.copy()
    pixels[near] = _bent_least(pixels[near], holes[near])
    return pixels


def _bent_least(pixels: np.ndarray, holes: np.ndarray) -> np.ndarray:
    pixels, inside = pixels.copy(), holes.astype(np.float32)
    direction = residual = -_laplacian(_laplacian(pixels)) * inside
    size = np.vdot(residual, residual)
    for _ in range(_BENDING_STEPS):
        if size < 1e-12:
            break
        curvature = _laplacian(_laplacian(direction)) * inside
        step = size / np.vdot(direction, curvature)
        pixels += step * direction
        residual = residual - step * curvature
        size, previous = np.vdot(residual, residual), size
        direction = residual + size / previous * direction
    return pixels


def local_mean(values: np.ndarray, where: np.ndarray, width: int, at: Any = ...) -> np.ndarray:
    """The mean of H x W `values` over the pixels `where`, in a square around each pixel `at`.

    It is NaN where a square holds none.
    """
    count = ndimage.uniform_filter(where.astype(np.float32), width)[at]
    total = ndimage.uniform_filter(np.where(where, values, np.float32(0)), width)[at]
    return total / np.where(count * width**2 > 0.5, count, np.nan)


def _laplacian(values: np.ndarray) -> np.ndarray:
    result = np.zeros_like(values)
    down, across = values[1:] - values[:-1], values[:, 1:] - values[:, :-1]
    result[:-1] = down
    result[1:] -= down
    result[:, :-1] += across
    result[:, 1:] -= across
    return result


def _block_sums(values: np.ndarray) -> np.ndarray:
    values = np.pad(values, ((0, len(values) % 2), (0, values.shape[1] % 2), (0, 0)))
    rows = values[::2] + values[1::2]
    return rows[:, ::2] + rows[:, 1::2]
