"""Filters over the last two axes of an array, wherever it lives."""

from functools import cache, lru_cache

import numpy as np

from robustmf._engine.portable import Array, contiguous
from robustmf._video.model import pictures

Shape = tuple[int, int]


def flat(array: Array) -> Array:
    """A view with each picture as one run of pixels."""
    return array.reshape(*array.shape[:-2], -1)


def _stack(array: Array) -> Array:
    array = array if array.flags.c_contiguous else contiguous(array)
    return array.reshape(-1, *array.shape[-2:])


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


def quantile(values: Array, share: float) -> Array:
    """The value that far along the sorted last axis, NaN left out."""
    ordered = np.sort(values)
    if not np.isnan(ordered[..., -1]).any():
        return ordered[..., round(share * (values.shape[-1] - 1))]
    last = np.maximum((values == values).sum(axis=-1, keepdims=True) - 1, 0)
    return np.take_along_axis(ordered, np.rint(share * last).astype(int), -1)[..., 0]


def over_time(frames: Array, share: float, unseen: float = np.nan) -> Array:
    """The same along the first axis of a few frames; `unseen` where all are NaN."""
    ordered = np.fmin(frames, np.inf, order="C")
    lines = ordered.reshape(len(frames), -1, frames.shape[-1])
    pictures.sort_frames(lines, np.asarray(_sorting_network(len(frames)), like=frames))
    if not np.isinf(ordered[-1]).any():
        return ordered[round(share * (len(frames) - 1))].copy()
    count = (ordered < np.inf).sum(axis=0, keepdims=True)
    chosen = np.take_along_axis(ordered, np.rint(share * np.maximum(count - 1, 0)).astype(int), 0)
    return np.where(count > 0, chosen, np.float32(unseen))[0]


@cache
def _sorting_network(count: int) -> np.ndarray:
    """The pairs that Batcher's odd-even merge sort compares, in order."""
    pairs = []
    for run in (2**power for power in range((count - 1).bit_length())):
        for gap in (run >> power for power in range(run.bit_length())):
            pairs += [
                (low, low + gap)
                for start in range(gap % run, count - gap, 2 * gap)
                for low in range(start, min(start + gap, count - gap))
                if low // (2 * run) == (low + gap) // (2 * run)
            ]
    return np.array(pairs, np.uint32).reshape(-1, 2)
