"""Frames from an array, a video file, a folder of pictures or the pages of a TIFF."""

from collections.abc import Generator, Iterator, Sequence
from fractions import Fraction
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from robustmf._files import images
from robustmf._files.frames.source import DEFAULT_RATE, Frame, FrameSource, Size
from robustmf._files.frames.video import VideoFile
from robustmf._files.overlap import read_ahead

__all__ = ["Frame", "FrameSource", "open_frames"]

# FFmpeg knows the timing of an animated GIF, which Pillow's pages lack.
_STILL_SUFFIXES = images.SUFFIXES - {".gif"}
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def open_frames(
    source: Any,
    start: float | None = None,
    end: float | None = None,
    *,
    rate: float | None = None,
    threads: int = 0,
) -> FrameSource:
    """Open the frames of `source` from `start` up to `end`, in seconds.

    Arrays and pictures have no times: they are taken to come at `rate`, by default 25 a second.
    `threads` limits a video file's decoder; 0 leaves the choice to FFmpeg.
    """
    if isinstance(source, FrameSource):
        return source
    if rate is not None and not 0 < rate < np.inf:
        raise ValueError(f"the frame rate must be above 0, not {rate:g}")
    exact_rate = DEFAULT_RATE if rate is None else Fraction(rate).limit_denominator(1_000_000)
    if not isinstance(source, str | PathLike):
        return ArrayFrames(source, start, end, exact_rate)
    path = Path(source)
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist")
    if path.is_dir() or path.suffix.lower() in _STILL_SUFFIXES:
        return PictureFrames(path, start, end, exact_rate)
    if rate is not None:
        raise ValueError(f"{path} has its own times; a frame rate is for pictures and arrays")
    return VideoFile(path, start, end, threads)


class ArrayFrames(FrameSource):
    """T x H x W or T x H x W x C values, in memory or mapped."""

    array: np.ndarray

    def __init__(self, frames: Any, start: float | None, end: float | None, rate: Fraction) -> None:
        super().__init__("the array", start, end)
        frames = _stacked(frames)
        if frames.dtype.kind not in "buif":
            raise ValueError(f"frames must hold numbers, not {frames.dtype}")
        if frames.ndim not in (3, 4) or not frames.size:
            raise ValueError(
                "frames must be a non-empty array of time x height x width, with or without "
                f"channels last, not of shape {frames.shape}"
            )
        self.rate = rate
        self._indexes = self._span(len(frames))
        if not self._indexes:
            raise self._no_frames()
        self.array = frames[self._indexes.start : self._indexes.stop]
        self.shape, self.dtype, self.length_hint = frames.shape[1:], frames.dtype, len(self.array)

    def _frames(self, size: Size) -> Iterator[Frame]:
        for index, pixels in zip(self._indexes, self.array, strict=True):
            yield Frame.scaled(images.nan_where_masked(pixels), float(index / self.rate), size)


def _stacked(frames: Any) -> np.ndarray:
    if isinstance(frames, Iterator):
        raise ValueError(
            "the frames must be an array or a list; `separate_stream` takes them one at a time"
        )
    if isinstance(frames, list | tuple):
        shapes = [np.shape(frame) for frame in frames]
        for index, shape in enumerate(shapes):
            if shape != shapes[0]:
                raise ValueError(f"frame {index} has shape {shape}, but the first has {shapes[0]}")
        if any(map(np.ma.isMA, frames)):
            return np.ma.stack(frames)
    return np.asanyarray(frames)


class PictureFrames(FrameSource):
    """Every page of a picture file, or of each picture in a folder."""

    def __init__(self, path: Path, start: float | None, end: float | None, rate: Fraction) -> None:
        super().__init__(str(path), start, end)
        self.rate = rate
        self.paths = images.list_pictures(path) if path.is_dir() else [path]
        first, *others = islice(images.read_pages(self.paths[0]), 2)
        if not others and not path.is_dir():
            raise ValueError(f"{path} is one picture, not a video; `robustmf image` repairs those")
        self.shape, self.dtype = first.pixels.shape, first.pixels.dtype
        if not others:
            self.length_hint = len(self._span(len(self.paths)))
        elif self.paths[0].suffix.lower() in images.TIFF_SUFFIXES:
            with tifffile.TiffFile(self.paths[0]) as tiff:
                self.length_hint = len(self._span(len(tiff.pages) * len(self.paths)))

    def numbers(self) -> Sequence[int]:
        """The numbers in the files' names, if each frame has its own."""
        paths = [self.paths[index] for index in self._span(len(self.paths))]
        named = [number for number in map(images.number_in_name, paths) if number is not None]
        distinct = len(set(named)) == len(paths) == len(self.times)
        return named if distinct else super().numbers()

    def _frames(self, size: Size) -> Iterator[Frame]:
        return read_ahead(self._scaled(size), self.queue_depth)

    def _scaled(self, size: Size) -> Generator[Frame, None, None]:
        pages = ((path, page) for path in self.paths for page in images.read_pages(path))
        for index, (path, page) in enumerate(pages):
            time = float(index / self.rate)
            if self._past_end(time):
                return
            if not self._before_start(time):
                yield Frame.scaled(self._like_first(path, page), time, size)

    def _like_first(self, path: Path, page: images.Picture) -> np.ndarray:
        pixels, first = images.flattened(page), self.paths[0]
        name = f"a later page of {path}" if path == first else str(path)
        images.refuse_other_size(name, pixels.shape, first.name, self.shape)
        if pixels.dtype != self.dtype:
            raise ValueError(f"{name} holds {pixels.dtype} but {first.name} holds {self.dtype}")
        # A camera that changes to infrared at night mixes grey and colour files.
        if pixels.ndim < len(self.shape):
            return np.dstack([pixels] * 3)
        if pixels.ndim > len(self.shape):
            return images.cast_like(pixels @ _LUMA, pixels)
        return pixels
