"""Filters over the last two axes of a float32 array."""

from functools import lru_cache

import numpy as np
from numpy import float32

from robustmf._engine.jit import compiled, scalar

Shape = tuple[int, int]


def flat(array: np.ndarray) -> np.ndarray:
    """A view with each picture as one run of pixels."""
    return array.reshape(*array.shape[:-2], array.shape[-2] * array.shape[-1])


def _stack(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array, float32).reshape(-1, *array.shape[-2:])


def halved(array: np.ndarray, times: int = 1) -> np.ndarray:
    """Average blocks of 2 x 2 with NaN left out, but stop short of a side under two pixels."""
    for _ in range(times):
        *lead, height, width = array.shape
        if min(height, width) >= 4:
            array = _halve(_stack(array)).reshape(*lead, height // 2, width // 2)
    return array


def smoothed(array: np.ndarray, times: int = 1) -> np.ndarray:
    """Average over 3 x 3 pixels, repeating the edges."""
    for _ in range(times):
        array = _smooth(_stack(array)).reshape(array.shape)
    return array


def opened(array: np.ndarray, box: Shape) -> np.ndarray:
    """Cut off the peaks that a box with these odd sides does not fit under."""
    for extreme in (np.minimum, np.maximum):
        for side in box[::-1]:
            places = np.arange(-(side // 2), array.shape[-1] + side // 2)
            array, reach = array.take(places, axis=-1, mode="clip"), 1
            while step := min(reach, side - reach):  # The reach doubles at each pass.
                array, reach = extreme(array[..., step:], array[..., :-step]), reach + step
            array = array.swapaxes(-1, -2)
    return array


def enlarged(array: np.ndarray, shape: Shape, factor: int | None = None) -> np.ndarray:
    """Interpolate bilinearly: by a whole `factor`, or else with the outer edges in line."""
    *lead, height, width = array.shape
    if (height, width) == shape:
        return array
    rows, columns = neighbours(height, shape[0], factor), neighbours(width, shape[1], factor)
    return _stretch(_stack(array), *rows, *columns).reshape(*lead, *shape)


@lru_cache(64)
def neighbours(old: int, new: int, factor: int | None) -> tuple[np.ndarray, np.ndarray]:
    """For each of `new` places, the one of `old` before it and how far past that it lies."""
    place = np.clip((np.arange(new) + 0.5) / (factor or new / old) - 0.5, 0, old - 1)
    before = np.minimum(place.astype(np.uint32), old - 2)
    return before, (place - before).astype(float32)


def gradient_energy(pictures: np.ndarray) -> np.ndarray:
    down, along = np.gradient(pictures, axis=(-2, -1))
    return down * down + along * along


def quantile(values: np.ndarray, share: float) -> np.ndarray:
    """The value that far along the sorted first axis, NaN left out."""
    ordered = np.sort(np.ascontiguousarray(np.moveaxis(values, 0, -1)))
    if not np.isnan(ordered[..., -1]).any():
        return ordered[..., round(share * (len(values) - 1))]
    last = np.maximum((ordered == ordered).sum(axis=-1, keepdims=True) - 1, 0)
    return np.take_along_axis(ordered, np.rint(share * last).astype(int), -1)[..., 0]


def known_or(values: np.ndarray, otherwise: float | float32 | np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), otherwise, values)


@scalar
def mix(first: float32, second: float32, share: float32) -> float32:
    return first + share * (second - first)


@scalar
def known(x: float32) -> float32:
    """Zero in place of NaN."""
    return x if x == x else float32(0)


@compiled
def _halve(pictures: np.ndarray) -> np.ndarray:
    count, height, width = pictures.shape
    out = np.empty((count, height // 2, width // 2), float32)
    for t in range(count):
        for i in range(height // 2):
            upper, lower, target = pictures[t, 2 * i], pictures[t, 2 * i + 1], out[t, i]
            for j in range(width // 2):
                a, b, c, d = upper[2 * j], upper[2 * j + 1], lower[2 * j], lower[2 * j + 1]
                seen = float32(a == a) + float32(b == b) + float32(c == c) + float32(d == d)
                target[j] = (known(a) + known(b) + known(c) + known(d)) / seen
    return out


@compiled
def _smooth(pictures: np.ndarray) -> np.ndarray:
    count, height, width = pictures.shape
    out, sums = np.empty(pictures.shape, float32), np.empty(width + 2, float32)
    for t in range(count):
        for i in range(height):
            above, below = pictures[t, max(i - 1, 0)], pictures[t, min(i + 1, height - 1)]
            row, target = pictures[t, i], out[t, i]
            for j in range(width):
                sums[j + 1] = above[j] + row[j] + below[j]
            sums[0], sums[width + 1] = sums[1], sums[width]
            for j in range(width):
                target[j] = (sums[j] + sums[j + 1] + sums[j + 2]) * float32(1 / 9)
    return out


@compiled
def _stretch(
    pictures: np.ndarray, rows: np.ndarray, down: np.ndarray, columns: np.ndarray, along: np.ndarray
) -> np.ndarray:
    out = np.empty((len(pictures), len(rows), len(columns)), float32)
    wide = np.empty((pictures.shape[1], len(columns)), float32)
    for t in range(len(pictures)):
        for i in range(len(wide)):
            row, target = pictures[t, i], wide[i]
            for j in range(len(columns)):
                target[j] = mix(row[columns[j]], row[columns[j] + np.uint32(1)], along[j])
        for i in range(len(rows)):
            upper, lower, target = wide[rows[i]], wide[rows[i] + 1], out[t, i]
            for j in range(len(columns)):
                target[j] = mix(upper[j], lower[j], down[i])
    return out
