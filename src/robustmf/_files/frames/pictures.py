"""Frames from a folder of pictures, a TIFF stack or an animation."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import accumulate, groupby, islice
from pathlib import Path

import numpy as np

from robustmf._files import images
from robustmf._files.frames.source import DEFAULT_RATE, Frame, IndexedFrames, exact_rate
from robustmf._files.frames.stacks import Stack, open_stack
from robustmf._files.overlap import read_ahead

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class PictureFrames(IndexedFrames):
    """Every frame of a picture file, or of each picture in a folder."""

    def __init__(
        self,
        path: Path,
        start: float | None,
        end: float | None,
        rate: Fraction | None,
        channel: int | None,
    ) -> None:
        self.paths = images.list_pictures(path) if path.is_dir() else [path]
        self._channel = channel
        first = self._open(self.paths[0])
        if first.spans_files:
            del self.paths[1:]
        if first.count == 1 and not path.is_dir():
            raise ValueError(f"{path} is one picture, not a video; `robustmf image` repairs those")
        # Counting would open every file, which a folder of single pictures is spared.
        self._single = first.count == 1
        counts = [1 if self._single else self._open(other).count for other in self.paths[1:]]
        self._firsts = list(accumulate([0, first.count, *counts]))

        own_rate = exact_rate(1 / first.interval) if first.interval else None
        super().__init__(str(path), self._firsts[-1], rate or own_rate or DEFAULT_RATE)
        self.assumed += first.assumed
        if not (rate or own_rate):
            self.assumed.append(
                f"The pictures have no times, so they are taken to come {DEFAULT_RATE} a second; "
                "--fps sets the rate."
            )
        (pixels,) = first.frames([0])
        self.shape, self.dtype = pixels.shape, pixels.dtype
        self._select(start, end)

    def numbers(self) -> Sequence[int]:
        """The numbers in the files' names, if each frame has its own."""
        paths = [self.paths[index] for index in self._indexes] if self._single else []
        named = [number for number in map(images.number_in_name, paths) if number is not None]
        distinct = len(set(named)) == len(paths) == len(self.times)
        return named if distinct else super().numbers()

    def _open(self, path: Path) -> "Stack | _Pages":
        return open_stack(path, self._channel) or _Pages(path)

    def _frames(self) -> Iterator[Frame]:
        return read_ahead(super()._frames(), self.queue_depth)

    def _pixels(self, indexes: Sequence[int]) -> Iterator[np.ndarray]:
        for file, own in groupby(indexes, lambda index: bisect_right(self._firsts, index) - 1):
            path, pages = self.paths[file], self._open(self.paths[file])
            if self._single and pages.count > 1:
                raise ValueError(
                    f"{path} holds {pages.count} frames but {self.paths[0].name} holds one; "
                    "keep stacks and single pictures in separate folders"
                )
            for pixels in pages.frames([index - self._firsts[file] for index in own]):
                yield self._like_first(path, pixels)

    def _like_first(self, path: Path, pixels: np.ndarray) -> np.ndarray:
        first = self.paths[0]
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


class _Pages:
    """A file that can only be read from its first page on."""

    interval, assumed, spans_files = None, (), False

    def __init__(self, path: Path) -> None:
        self._path, pages = path, images.read_pages(path)
        self._first = next(pages)
        self.count = 1 + sum(1 for _ in pages)

    def frames(self, indexes: Sequence[int]) -> Iterator[np.ndarray]:
        pages = images.read_pages(self._path) if indexes[-1] else [self._first]
        wanted = set(indexes)
        for index, page in enumerate(islice(pages, indexes[-1] + 1)):
            if index in wanted:
                yield images.flattened(page)
