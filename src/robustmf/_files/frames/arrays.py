"""Frames that are already in memory."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from robustmf._files.frames.source import IndexedFrames
from robustmf._files.images import nan_where_masked


class ArrayFrames(IndexedFrames):
    """T x H x W or T x H x W x C values, in memory or mapped."""

    def __init__(self, frames: Any, start: float | None, end: float | None, rate: Fraction) -> None:
        frames = stacked(frames)
        super().__init__("the array", len(frames), rate)
        self._whole, self.shape, self.dtype = frames, frames.shape[1:], frames.dtype
        self._select(start, end)

    def _pixels(self, indexes: Sequence[int]) -> Iterator[np.ndarray]:
        return (nan_where_masked(self._whole[index]) for index in indexes)


def stacked(frames: Any) -> np.ndarray:
    """An array or a list of frames as one array, checked."""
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
            frames = np.ma.stack(frames)
    frames = np.asanyarray(frames)
    if frames.dtype.kind not in "buif":
        raise ValueError(f"frames must hold numbers, not {frames.dtype}")
    if frames.ndim not in (3, 4) or not frames.size:
        raise ValueError(
            "frames must be a non-empty array of time x height x width, with or without "
            f"channels last, not of shape {frames.shape}"
        )
    return frames
