"""The frames of an array, sent to the GPU in batches and shrunk there."""

from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from robustmf._engine.backends.cuda import is_on_device, to_device
from robustmf._engine.portable import Array
from robustmf._files.frames.arrays import ArrayFrames
from robustmf._files.frames.source import Frame, Size
from robustmf._files.images import cast_like, skipping_nan
from robustmf._video.boxes import average_boxes

_BATCH_VALUES = 1 << 26


def suits_device(source: Any) -> bool:
    """Whether `DeviceFrames` takes it. Files and rarer arrays are read on the host."""
    plain = type(source) in (np.ndarray, np.memmap) and source.dtype.isnative
    return is_on_device(source) or (plain and source.dtype.char in "BHfd")


class DeviceFrames(ArrayFrames):
    """`start` and `end` are indexes."""

    def __init__(self, frames: Any, start: float | None, end: float | None) -> None:
        frames = to_device(frames) if is_on_device(frames) else frames
        stand_in = np.broadcast_to(np.zeros((), frames.dtype), frames.shape)
        super().__init__(stand_in, start, end, Fraction(1))
        self._whole = frames
        self._select(start, end)

    def _frames(self, size: Size) -> Iterator[Frame]:
        count = max(1, _BATCH_VALUES // self.array[0].size)
        for first in range(0, len(self.array), count):
            batch = to_device(self.array[first : first + count])
            for index, pixels in enumerate(shrunk(batch, size), first):
                yield Frame(pixels, float(self._indexes[index]))


def shrunk(frames: Array, size: Size) -> Array:
    """`resized` for a stack of frames, wherever it lives."""
    if frames.shape[1:3] == size:
        return frames
    if frames.dtype.kind == "f" and np.isnan(frames).any():
        return skipping_nan(partial(shrunk, size=size), frames)
    pictures = frames.reshape(*frames.shape[:3], -1)
    shape = len(frames), size[0], size[1] * pictures.shape[3]
    out = np.empty_like(frames, np.float32, "C", shape=shape)
    edges = (
        np.asarray((np.arange(new + 1) * old / new + 0.5).astype(np.int32), like=frames)
        for old, new in zip(frames.shape[1:3], size, strict=True)
    )
    average_boxes(out, pictures, *edges)
    return cast_like(out, frames).reshape(len(frames), *size, *frames.shape[3:])
