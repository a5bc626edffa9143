"""Filters over the last two axes of an array, wherever it lives."""

from functools import lru_cache

import numpy as np

from robustmf._kernels import pictures
from robustmf._kernels.portable import Array

Shape = tuple[int, int]


def _stack(array: Array) -> Array:
    return np.ascontiguousarray(array).reshape(-1, *array.shape[-2:])


def halved(array: Array, times: int = 1) -> Array:
    """Average blocks of 2 x 2, but stop short of a side under two pixels."""
    for _ in range(times):
        *lead, height, width = array.shape
        if min(height, width) < 4:
            break
        source, array = (
            array,
            np.empty_like(array, shape=(*lead, height // 2, width // 2), order="C"),
        )
        pictures.halve(_stack(array), _stack(source))
    return array


def smoothed(array: Array, times: int = 1) -> Array:
    """Average over 3 x 3 pixels."""
    for _ in range(times):
        source, array = array, np.empty_like(array, order="C")
        pictures.smooth(_stack(array), _stack(source))
    return array


def enlarged(array: Array, shape: Shape) -> Array:
    """Interpolate bilinearly, with the pictures' outer edges in line."""
    *lead, height, width = array.shape
    if (height, width) == shape:
        return array
    source = _stack(array)
    wide = np.empty_like(source, shape=(len(source), height, shape[1]))
    out = np.empty_like(source, shape=(len(source), *shape))
    along, down = (
        [np.asarray(part, like=source) for part in _neighbours(*sizes)]
        for sizes in ((width, shape[1]), (height, shape[0]))
    )
    pictures.stretch_rows(wide.reshape(-1, shape[1]), source.reshape(-1, width), *along)
    pictures.stretch_columns(out, wide, *down)
    return out.reshape(*lead, *shape)


@lru_cache(64)
def _neighbours(old: int, new: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    place = np.clip((np.arange(new) + 0.5) * old / new - 0.5, 0, old - 1)
    before = place.astype(np.uint32)
    return before, np.minimum(before + 1, old - 1), (place - before).astype(np.float32)


def quantile(stack: Array, share: float) -> Array:
    """The value that far up the sorted first axis, NaN left out."""
    ordered = np.moveaxis(stack, 0, -1).copy()
    ordered.sort()
    if not np.isnan(ordered[..., -1]).any():
        return ordered[..., round(share * (len(stack) - 1))].copy()
    last = np.maximum(len(stack) - 1 - np.isnan(stack).sum(axis=0), 0)
    return np.take_along_axis(ordered, np.rint(share * last).astype(int)[..., None], -1)[..., 0]
