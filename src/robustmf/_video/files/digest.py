"""What is remembered of the model's work on a video of any length."""

import math
from typing import Any

import numpy as np

from robustmf._video.doubts import Doubt, add_doubt
from robustmf._video.stream import Chunk

_BACKGROUNDS = 8


class Digest:
    """Watches chunks go by."""

    def __init__(self, length_hint: int | None) -> None:
        self.scene_starts: list[int] = []
        self.aligned_frames = 0
        self.fits: list[dict[str, Any]] = []
        self.doubts: list[Doubt] = []
        self._stretch = math.ceil((length_hint or 1) / _BACKGROUNDS)
        self._backgrounds: list[tuple[int, np.ndarray]] = []

    def add(self, chunk: Chunk) -> None:
        stop = chunk.start + len(chunk)
        if chunk.scene >= len(self.scene_starts):
            self.scene_starts.append(chunk.start)
        self.aligned_frames += len(chunk) * chunk.moving
        if not self.fits or self.fits[-1] is not chunk.fit:
            self.fits.append(chunk.fit)
        add_doubt(self.doubts, chunk)
        while (position := len(self._backgrounds) * self._stretch) < stop:
            if len(self._backgrounds) == _BACKGROUNDS:  # The clip is longer than was thought.
                self._stretch, self._backgrounds = 2 * self._stretch, self._backgrounds[::2]
            else:
                self._backgrounds.append((chunk.scene, chunk.background_of(position - chunk.start)))

    def background(self) -> np.ndarray:
        """The longest scene's background, at a time when its brightness was middling."""
        longest = np.bincount([scene for scene, _ in self._backgrounds]).argmax()
        pictures = [picture for scene, picture in self._backgrounds if scene == longest]
        pictures.sort(key=lambda picture: np.nanmean(picture[::4, ::4]))
        return pictures[len(pictures) // 2]
