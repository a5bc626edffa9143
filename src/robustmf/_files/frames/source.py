"""What every source of video frames has in common."""

import copy
import math
import warnings
from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable, Generator, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from robustmf._files.images import resized

Size = tuple[int, int]
DEFAULT_RATE = Fraction(25)
# A frame at 0.4 s, give or take rounding, belongs to a span that starts at 0.4 s.
_TIME_SLACK = 1e-6
_QUEUE_BYTES = 128_000_000


class Frame(NamedTuple):
    """Pixels at the size asked for, their time in seconds, and a way to get them unscaled."""

    pixels: np.ndarray
    time: float
    full_size: Callable[[], np.ndarray]

    @classmethod
    def scaled(cls, pixels: np.ndarray, time: float, size: Size) -> "Frame":
        return cls(resized(pixels, size), time, lambda: pixels)


class FrameSource(ABC):
    """Upright frames of one shape, (H, W) or (H, W, C), that can be read more than once.

    `length_hint` is only a hint. `times` holds the seconds of the frames that the latest `read`
    has yielded, and `notes` says what was wrong with the file. `array` is set when the frames are
    already in memory.
    """

    shape: tuple[int, ...]
    dtype: np.dtype
    rate: Fraction = DEFAULT_RATE
    length_hint: int | None = None
    array: np.ndarray | None = None
    _warns = True

    def __init__(self, name: str, start: float | None, end: float | None) -> None:
        self.name = name
        self.start = start or 0.0
        self.end = np.inf if end is None else end
        if not 0 <= self.start < self.end:
            raise ValueError(
                f"the start ({self.start:g} s) must be 0 or more and before the end ({end} s)"
            )
        self.times = array("d")
        self.notes: list[str] = []

    def read(self, size: Size | None = None) -> Generator[Frame, None, None]:
        """Yield the frames from `start` up to `end`, scaled to `size` = (height, width)."""
        height, width = size or self.shape[:2]
        self.times = times = array("d")
        for frame in self._frames((int(height), int(width))):
            times.append(frame.time)
            yield frame
        if not times:
            raise self._no_frames()
        for note in self.notes if self._warns else ():
            warnings.warn(note, stacklevel=2)

    def twin(self) -> "FrameSource":
        """The same frames, for reading at the same time; it repeats no warnings."""
        twin = copy.copy(self)
        twin.notes, twin._warns = [], False
        return twin

    def numbers(self) -> Sequence[int]:
        """What people call the frames of the latest `read`: a file's first frame is number 1."""
        first = round(self.times[0] * self.rate) + 1
        return range(first, first + len(self.times))

    @property
    def queue_depth(self) -> int:
        """How many frames may wait between two threads."""
        return min(max(_QUEUE_BYTES // (math.prod(self.shape) * self.dtype.itemsize), 2), 64)

    @abstractmethod
    def _frames(self, size: Size) -> Iterator[Frame]: ...

    def _before_start(self, time: float) -> bool:
        return time < self.start - _TIME_SLACK

    def _past_end(self, time: float) -> bool:
        return time >= self.end - _TIME_SLACK

    def _span(self, count: int) -> range:
        """Which of `count` evenly spaced frames lie between the start and the end."""
        first, stop = np.ceil((np.array([self.start, self.end]) - _TIME_SLACK) * float(self.rate))
        return range(int(first), int(min(stop, count)))

    def _no_frames(self) -> ValueError:
        until = f"to {self.end:g} s" if self.end < np.inf else "on"
        return ValueError(f"{self.name} has no frames from {self.start:g} s {until}")
