"""Where one scene gives way to another: a new view, a switch to night mode, an infrared lamp."""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise, product

import numpy as np

from robustmf._engine.jit import compiled
from robustmf._video.tuning import TUNING

LASTS = TUNING.cut_frames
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
    """The change that two thirds of the picture exceed, which neither an object nor the exposure
    moves; and the first picture's own spread, both as shares of the picture's level."""
    cells, channels = first.shape
    sums, count = np.zeros(2), 0
    for cell in range(cells):
        for c in range(channels):
            if not np.isnan(first[cell, c] + second[cell, c]):
                sums[0] += abs(first[cell, c])
                sums[1] += abs(second[cell, c])
                count += 1
    if not (sums[0] and sums[1]):
        return 1.0 * (sums[0] != sums[1]), 0.0
    gain, other_gain = count / sums[0], count / sums[1]
    plain, relit, spread = np.zeros(cells), np.zeros(cells), 0.0
    for cell in range(cells):
        for c in range(channels):
            a, b = gain * first[cell, c], second[cell, c]
            if not np.isnan(a + b):
                plain[cell] += abs(a - gain * b) / channels
                relit[cell] += abs(a - other_gain * b) / channels
                spread += abs(abs(a) - 1) / count
    return min(_third(plain), _third(relit)), spread


@compiled
def _third(values: np.ndarray) -> float:
    """The value a third of the way up. Sorting takes seconds to compile."""
    for value in values:
        below = equal = 0
        for other in values:
            below += other < value
            equal += other == value
        if below <= len(values) // 3 < below + equal:
            return value
    return 0.0
