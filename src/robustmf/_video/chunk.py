"""What a stream yields."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit

from robustmf._engine.portable import to_host
from robustmf._video.model.filters import Shape, enlarged
from robustmf._video.window import STEPS


@dataclass
class Chunk:
    """The result for a few consecutive frames. Its arrays are made when they are first read.

    `mask` and `probability` have the size that was asked for; the rest have the working size.
    """

    start: int  # the index of the first frame
    scene: int  # the number of cuts before it
    moving: bool  # whether the frames were aligned
    fit: dict[str, Any]  # the model's rank, its iterations and whether it converged
    shape: Shape
    _frames: Sequence[np.ndarray] = field(repr=False)
    _steps: np.ndarray = field(repr=False)
    _render: Callable[[], np.ndarray] = field(repr=False)
    _watched: tuple[np.ndarray, np.ndarray] | None = field(repr=False)  # at both sizes

    def __len__(self) -> int:
        return len(self._steps)

    @cached_property
    def frames(self) -> np.ndarray:
        return to_host(np.stack(self._frames))

    @cached_property
    def background(self) -> np.ndarray:
        return self._render()

    @cached_property
    def small_mask(self) -> np.ndarray:
        mask = self._steps > 0
        return mask & self._watched[0] if self._watched else mask

    @cached_property
    def mask(self) -> np.ndarray:
        if self.shape == self._steps.shape[1:]:
            return self.small_mask
        mask = np.zeros((len(self), *self.shape), bool)
        for index in np.flatnonzero(self._steps.max(axis=(1, 2)) > 0):
            np.greater(self._log_odds(index), 0, out=mask[index])
        return mask & self._watched[1] if self._watched else mask

    @cached_property
    def probability(self) -> np.ndarray:
        probability = expit(self._log_odds(slice(None)))
        return probability * self._watched[1] if self._watched else probability

    def _log_odds(self, which: Any) -> np.ndarray:
        return enlarged((self._steps[which] - np.float32(0.5)) / STEPS, self.shape)
