"""What a stream yields."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from robustmf._engine.backends.threads import entry_point
from robustmf._engine.jit import compiled
from robustmf._files.images import resized
from robustmf._video.model.filters import Shape, enlarged
from robustmf._video.model.scene import Judgement, View
from robustmf._video.runs import Runs, painted
from robustmf._video.tuning import TUNING

# The size of the log-odds is kept in a byte, as so many steps to the unit.
_STEPS = 16


@compiled
def _in_steps(log_odds: np.ndarray) -> np.ndarray:
    steps = np.empty(log_odds.shape, np.uint8)
    for i in range(len(steps)):
        for j in range(log_odds.shape[1]):
            steps[i, j] = np.int32(min(abs(log_odds[i, j]) * np.float32(_STEPS), np.float32(255)))
    return steps


class Packed(NamedTuple):
    """A frame's judgement, small enough to keep for a whole clip or to send back from a worker."""

    runs: Runs
    steps: np.ndarray
    coordinates: np.ndarray
    covered: bool

    @staticmethod
    def of(judgement: Judgement) -> "Packed":
        mask, log_odds, coordinates = judgement
        runs = Runs.of(mask)
        covered = runs.area > TUNING.unexplained_share * mask.size
        return Packed(runs, _in_steps(log_odds), coordinates, covered)

    def runs_at(self, shape: Shape, watched: NDArray[np.bool_] | None) -> Runs:
        if shape == self.runs.shape and watched is None:
            return self.runs
        mask = self.runs.mask()
        mask = mask if shape == mask.shape else resized(np.uint8(255) * mask, shape) > 127
        return Runs.of(mask if watched is None else mask & watched)

    def probability(self, shape: Shape, watched: NDArray[np.bool_] | None) -> NDArray[np.float32]:
        sureness = enlarged((self.steps + np.float32(0.5)) / _STEPS, shape)
        mask = self.runs_at(shape, None).mask()
        probability = 1 / (1 + np.exp(np.where(mask, -sureness, sureness)))
        return probability if watched is None else probability * watched


class Outcome(NamedTuple):
    """What a worker sends back."""

    results: list[Packed]
    planes: list[np.ndarray]  # the frames at the working size
    fit: dict[str, Any]  # how a fit of its own went


class Painter(Protocol):
    """What turns a model's coordinates and planes back into frames."""

    def background(self, view: View, coordinates: np.ndarray, small: bool = ...) -> np.ndarray: ...

    def as_frame(self, planes: np.ndarray) -> np.ndarray: ...


@dataclass
class Chunk:
    """The result for a few consecutive frames. Its arrays are made when they are first read.

    Attributes
    ----------
    start : the index of the first frame
    scene : the number of cuts before it
    moving : whether the camera moved and was followed
    doubt : None, or a sentence on why the model does not explain these frames
    fit : the model's rank, its iterations and whether it converged
    shape : the height and width of `mask` and `probability`
    mask : bool array, frames x height x width
    probability : float32 array of the same shape; above one half in the mask
    frames, background : the frames, and each without its foreground, in the frames' size and type
    """

    start: int
    scene: int
    moving: bool
    doubt: str | None
    fit: dict[str, Any]
    shape: Shape
    _painter: Painter = field(repr=False)
    _views: Sequence[View] = field(repr=False)
    _results: Sequence[Packed] = field(repr=False)
    _watched: NDArray[np.bool_] | None = field(repr=False)

    def __len__(self) -> int:
        return len(self._results)

    @cached_property
    def frames(self) -> np.ndarray:
        return np.array([self.frame_of(index) for index in range(len(self))])

    @cached_property
    def background(self) -> np.ndarray:
        return np.array([self.background_of(index) for index in range(len(self))])

    @cached_property
    def mask(self) -> NDArray[np.bool_]:
        return painted(self._runs)

    @cached_property
    def probability(self) -> NDArray[np.float32]:
        return np.array([self.probability_of(index) for index in range(len(self))])

    @cached_property
    def _runs(self) -> list[Runs]:
        return [result.runs_at(self.shape, self._watched) for result in self._results]

    def mask_of(self, index: int) -> NDArray[np.bool_]:
        """One frame's mask."""
        return self._runs[index].mask()

    def probability_of(self, index: int) -> NDArray[np.float32]:
        """One frame's probability."""
        return self._results[index].probability(self.shape, self._watched)

    @entry_point
    def frame_of(self, index: int, small: bool = False) -> np.ndarray:
        """One frame; `small` is at the size that the model works at."""
        view = self._views[index]
        return self._painter.as_frame(view.planes) if small else np.asarray(view.frame)

    @entry_point
    def background_of(self, index: int, small: bool = False) -> np.ndarray:
        """One frame's background; `small` is at the size that the model works at, and quick."""
        return self._painter.background(self._views[index], self._results[index].coordinates, small)
