"""Where one scene gives way to another: a new view, a switch to night mode, an infrared lamp."""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise, product

import numpy as np

from robustmf._engine.jit import compiled
from robustmf._video.tuning import TUNING

LASTS, _COLOR_RATIO = TUNING.cut_frames, TUNING.color_ratio
_CELLS, _DOTS = 10, 3


def numbered_by_scene(frames: Iterable[np.ndarray]) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each frame with the number of cuts before it, `LASTS` frames after reading it."""
    recent, waiting, scene = deque[np.ndarray](maxlen=2 * LASTS), deque[np.ndarray](), 0
    for frame in frames:
        waiting.append(frame)
        recent.append(thumbnail(frame))
        scene += is_cut(list(recent))
        if len(waiting) == LASTS:
            yield scene, waiting.popleft()
    for frame in waiting:
        yield scene, frame


def thumbnail(frame: np.ndarray) -> np.ndarray:
    """(cells, channels), from a few dots in each cell."""
    pixels = frame.reshape(frame.shape[0] * frame.shape[1], -1)
    return np.add.reduce(pixels.take(_dots(*frame.shape[:2]), axis=0), dtype=float)


@lru_cache(4)
def _dots(height: int, width: int) -> np.ndarray:
    places = (np.arange(_CELLS * _DOTS) + 0.5) / (_CELLS * _DOTS)
    dots = (places * height).astype(np.intp)[:, None] * width + (places * width).astype(np.intp)
    return dots.reshape(_CELLS, _DOTS, _CELLS, _DOTS).transpose(1, 3, 0, 2).reshape(_DOTS**2, -1)


def is_cut(recent: list[np.ndarray]) -> bool:
    """Whether the later half of `2 * LASTS` thumbnails begins a new scene."""
    if len(recent) < 2 * LASTS:
        return False
    last, first = recent[LASTS - 1 : LASTS + 1]
    step, spread = _distance(last, first)
    if not step > (least := TUNING.cut_contrast * spread):
        return False
    steps = sorted(_distance(*pair)[0] for pair in pairwise(recent))
    least = max(least, 2 * steps[-2])
    return all(_distance(*pair)[0] > least for pair in product(recent[:LASTS], recent[LASTS:]))


@compiled
def _distance(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """How far two thumbnails differ, and the first one's own spread, as shares of its level.

    It is the change that two thirds of the picture exceed, with or without a new exposure, so an
    object does not move it. If only one has colour, it is at least that colour's strength.
    """
    cells, channels = first.shape
    first_sum = second_sum = count = 0.0
    for cell in range(cells):
        for c in range(channels):
            if not np.isnan(first[cell, c] + second[cell, c]):
                first_sum += abs(first[cell, c])
                second_sum += abs(second[cell, c])
                count += 1
    if not (first_sum and second_sum):
        return 1.0 * (first_sum != second_sum), 0.0
    gain, other_gain = count / first_sum, count / second_sum
    changes, colors, spread = np.zeros((2, cells)), np.zeros((2, cells)), 0.0
    for cell in range(cells):
        for c in range(channels):
            a, b = first[cell, c], second[cell, c]
            if not np.isnan(a + b):
                changes[0, cell] += gain * abs(a - b) / channels
                changes[1, cell] += abs(gain * a - other_gain * b) / channels
                colors[0, cell] += gain * abs(a - first[cell, channels // 2])
                colors[1, cell] += other_gain * abs(b - second[cell, channels // 2])
                spread += abs(gain * abs(a) - 1) / count
    change = min(_ranked(changes[0], cells // 3), _ranked(changes[1], cells // 3))
    one, other = _ranked(colors[0], 2 * cells // 3), _ranked(colors[1], 2 * cells // 3)
    is_switch = max(one, other) > _COLOR_RATIO * min(one, other)
    return max(change, is_switch * abs(one - other)), spread


@compiled
def _ranked(values: np.ndarray, rank: int) -> float:
    """`np.sort(values)[rank]`, which would take seconds to compile."""
    for value in values:
        below = equal = 0
        for index in range(len(values)):
            below += values[index] < value
            equal += values[index] == value
        if below <= rank < below + equal:
            return value
    return 0.0
