"""What is remembered of a video of any length: a few frames, and how the fits went."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from robustmf._files.frames.source import Frame
from robustmf._video.files.plate import sharp_background
from robustmf._video.stream import Chunk

Item = TypeVar("Item")

_STILLS = 64
_FULL_FRAMES = 8


class Still(NamedTuple):
    """One frame's result at the model's working size."""

    position: int
    frame: np.ndarray
    background: np.ndarray
    mask: np.ndarray
    scene: int
    moving: bool


class Sample(Generic[Item]):
    """The best item from each of at most `limit` equal stretches of a stream."""

    def __init__(self, limit: int, length_hint: int | None) -> None:
        self._limit = limit
        self._stretch = math.ceil((length_hint or 1) / limit)
        self._best: list[tuple[float, Item]] = []

    def offer(self, position: int, make: Callable[[], Item], score: float = 0) -> None:
        """Consider the stream's next item, which is made only if it is kept."""
        if position == self._limit * self._stretch:
            self._stretch *= 2
            pairs = (self._best[first : first + 2] for first in range(0, self._limit, 2))
            self._best = [max(pair, key=lambda entry: entry[0]) for pair in pairs]
        if position // self._stretch == len(self._best):
            self._best.append((score, make()))
        elif score > self._best[-1][0]:
            self._best[-1] = score, make()

    @property
    def items(self) -> list[Item]:
        return [item for _, item in self._best]


class Digest:
    """Watches frames go into the model and chunks come out."""

    def __init__(self, length_hint: int | None) -> None:
        self._stills: Sample[Still] = Sample(_STILLS, length_hint)
        self._inputs: Sample[Frame] = Sample(_FULL_FRAMES, length_hint)
        self.scene_starts: list[int] = []
        self.aligned_frames = 0
        self.fits: list[dict[str, Any]] = []

    def add_input(self, position: int, frame: Frame) -> None:
        self._inputs.offer(position, lambda: frame)

    def add_result(self, chunk: Chunk) -> None:
        if chunk.scene >= len(self.scene_starts):
            self.scene_starts.append(chunk.start)
        self.aligned_frames += len(chunk) * chunk.moving
        if not self.fits or self.fits[-1] is not chunk.fit:
            self.fits.append(chunk.fit)
        for index, mask in enumerate(chunk.small_mask):
            area = int(np.count_nonzero(mask))
            self._stills.offer(chunk.start + index, partial(_still, chunk, index), area)

    @property
    def stills(self) -> list[Still]:
        """The busiest frame of each stretch of the video."""
        return self._stills.items

    def background(self) -> np.ndarray:
        """The longest scene's usual background, at the input's size and depth."""
        longest = np.bincount([still.scene for still in self.stills]).argmax()
        stills = [still for still in self.stills if still.scene == longest]
        if any(still.moving for still in stills):
            usual = stills[len(stills) // 2].background
        else:
            backgrounds = [still.background for still in stills[:: len(stills) // 8 + 1]]
            usual = np.sort(backgrounds, axis=0)[len(backgrounds) // 2]
        inputs = self._inputs.items
        return sharp_background(
            usual, [frame.pixels for frame in inputs], [frame.full_size() for frame in inputs]
        )


def _still(chunk: Chunk, index: int) -> Still:
    parts = (part[index].copy() for part in (chunk.frames, chunk.background, chunk.small_mask))
    return Still._make([chunk.start + index, *parts, chunk.scene, chunk.moving])
