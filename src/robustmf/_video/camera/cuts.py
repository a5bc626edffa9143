"""Where one scene gives way to another."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np

from robustmf._engine.portable import to_host

# A new picture must last this many frames, so that a flash or a dropped frame is no cut.
LASTS = 4
_CELLS, _DOTS = 12, 3


def numbered_by_scene(frames: Iterable[np.ndarray]) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each frame with the number of cuts before it, `LASTS` frames after reading it."""
    watcher, waiting, scene = CutWatcher(), deque[np.ndarray](), 0
    for frame in frames:
        waiting.append(frame)
        scene += watcher.sees_cut(frame)
        if len(waiting) == LASTS:
            yield scene, waiting.popleft()
    for frame in waiting:
        yield scene, frame


class CutWatcher:
    """Compares thumbnails of the latest frames with those of the frames before them."""

    def __init__(self) -> None:
        self._thumbnails: deque[np.ndarray] = deque(maxlen=2 * LASTS)
        self._steps: deque[float] = deque(maxlen=2 * LASTS - 1)
        self._dots: np.ndarray | None = None

    def sees_cut(self, frame: np.ndarray) -> bool:
        """Whether the last `LASTS` frames, this one included, are the first of a new scene."""
        thumbnails, steps = self._thumbnails, self._steps
        thumbnails.append(self._thumbnail(frame))
        if len(thumbnails) > 1:
            steps.append(_distance(thumbnails[-1], thumbnails[-2]))
        if len(thumbnails) < 2 * LASTS or steps[LASTS - 1] <= (least := 2 * sorted(steps)[-2]):
            return False
        recent = list(thumbnails)
        least = max(least, recent[LASTS - 1].std() / 4, recent[LASTS].std() / 4)
        return all(
            _distance(before, after) > least and not _alike(before, after)
            for before, after in product(recent[:LASTS], recent[LASTS:])
        )

    def _thumbnail(self, frame: np.ndarray) -> np.ndarray:
        if self._dots is None:
            rows, columns = (
                ((np.arange(_CELLS * _DOTS) + 0.5) * side / (_CELLS * _DOTS)).astype(np.intp)
                for side in frame.shape[:2]
            )
            channels = frame[0, 0].size
            dots = (rows[:, None] * frame.shape[1] + columns) * channels + channels // 2
            dots = dots.reshape(_CELLS, _DOTS, _CELLS, _DOTS).transpose(1, 3, 0, 2)
            self._dots = np.asarray(dots.reshape(_DOTS**2, -1), like=frame)
        thumbnail = to_host(frame.take(self._dots)).sum(axis=0, dtype=float)
        return np.where(thumbnail == thumbnail, thumbnail, 0)


def _distance(first: np.ndarray, second: np.ndarray) -> float:
    """The change that all but a third of the picture exceeds: an object alone does not move it."""
    change = abs(first - second)
    change.sort()
    return float(change[len(change) // 3])


def _alike(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether the pictures differ in little but exposure."""
    first, second = first - first.mean(), second - second.mean()
    return first @ second > 0.8 * np.linalg.norm(first) * np.linalg.norm(second)
