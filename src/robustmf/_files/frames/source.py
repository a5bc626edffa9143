"""What every source of video frames has in common."""

import copy
import math
import warnings
from abc import ABC, abstractmethod
from array import array
from collections.abc import Generator, Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple, Self

import numpy as np

DEFAULT_RATE = Fraction(25)
# A frame at 0.4 s, give or take rounding, belongs to a span that starts at 0.4 s.
_TIME_SLACK = 1e-6
_QUEUE_BYTES = 128_000_000


class Frame(NamedTuple):
    """Pixels, and their time in seconds."""

    pixels: np.ndarray
    time: float


class FrameSource(ABC):
    """Upright frames of one shape, (H, W) or (H, W, C), that can be read more than once.

    `length_hint` is only a hint. `times` holds the seconds of the frames that the latest `read`
    has yielded. `notes` says what was wrong with the file, and `assumed` what was taken for
    granted about it.
    """

    shape: tuple[int, ...]
    dtype: np.dtype
    rate: Fraction = DEFAULT_RATE
    aspect = Fraction(1)  # a pixel's width over its height
    length_hint: int | None = None

    def __init__(self, name: str) -> None:
        self.name = name
        self.assumed: list[str] = []

    def between(self, start: float | None, end: float | None) -> Self:
        """Another span of the same file or array, which need not lie inside this one."""
        other = copy.copy(self)
        other._select(start, end)
        return other

    def _select(self, start: float | None, end: float | None) -> None:
        self.start = start or 0.0
        self.end = np.inf if end is None else end
        if not 0 <= self.start < self.end:
            raise ValueError(
                f"the start ({self.start:g} s) must be 0 or more and before the end ({end} s)"
            )
        self.times = array("d")
        self.notes: list[str] = []

    def read(self, warn: bool = True) -> Generator[Frame, None, None]:
        """Yield the frames from `start` up to `end`."""
        self.times = times = array("d")
        for frame in self._frames():
            times.append(frame.time)
            yield frame
        if not times:
            raise self._no_frames()
        for note in self.notes if warn else ():
            warnings.warn(note, stacklevel=2)

    @abstractmethod
    def sample(self, count: int) -> Iterator[tuple[int, np.ndarray]]:
        """About `count` frames, evenly spread and in order; every frame if there are no more.

        Each comes with its position in `read`, which a video file may give a few frames out.
        """

    def numbers(self) -> Sequence[int]:
        """What people call the frames of the latest `read`: a file's first frame is number 1."""
        first = round(self.times[0] * self.rate) + 1
        return range(first, first + len(self.times))

    @property
    def queue_depth(self) -> int:
        """How many frames are read ahead, so that the reader has work while the model refits."""
        return min(max(_QUEUE_BYTES // (math.prod(self.shape) * self.dtype.itemsize), 2), 64)

    @abstractmethod
    def _frames(self) -> Iterator[Frame]: ...

    def _before_start(self, time: Any) -> Any:
        return time < self.start - _TIME_SLACK

    def _past_end(self, time: Any) -> Any:
        return time >= self.end - _TIME_SLACK

    def _span(self, count: int) -> range:
        """Which of `count` evenly spaced frames lie between the start and the end."""
        first, stop = np.ceil((np.array([self.start, self.end]) - _TIME_SLACK) * float(self.rate))
        return range(int(first), int(min(stop, count)))

    def _no_frames(self) -> ValueError:
        until = f"to {self.end:g} s" if self.end < np.inf else "on"
        return ValueError(f"{self.name} has no frames from {self.start:g} s {until}")


class IndexedFrames(FrameSource):
    """`count` evenly timed frames, any of which can be had without the others."""

    def __init__(self, name: str, count: int, rate: Fraction) -> None:
        super().__init__(name)
        self._count, self.rate = count, rate

    @abstractmethod
    def _pixels(self, indexes: Sequence[int]) -> Iterator[np.ndarray]:
        """The frames at these rising indexes."""

    def _select(self, start: float | None, end: float | None) -> None:
        super()._select(start, end)
        self._indexes = self._span(self._count)
        if not self._indexes:
            raise self._no_frames()
        self.length_hint = len(self._indexes)

    def _frames(self) -> Iterator[Frame]:
        for index, pixels in zip(self._indexes, self._pixels(self._indexes), strict=True):
            yield Frame(pixels, float(index / self.rate))

    def sample(self, count: int) -> Iterator[tuple[int, np.ndarray]]:
        positions = spread(count, len(self._indexes)).tolist()
        frames = self._pixels([self._indexes[position] for position in positions])
        return zip(positions, frames, strict=True)


def spread(count: int, length: int) -> np.ndarray:
    """Up to `count` different positions, evenly spaced from the first to the last of `length`."""
    return np.linspace(0, length - 1, min(count, length)).round().astype(int)


def exact_rate(rate: float) -> Fraction:
    if not 0 < rate < np.inf:
        raise ValueError(f"the frame rate must be above 0, not {rate:g}")
    return Fraction(rate).limit_denominator(1_000_000)
