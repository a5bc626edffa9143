"""Frames of any type and range as float32 planes in common units, and back."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from robustmf._engine.portable import Array, contiguous, like, to_host
from robustmf._files.images import cast_like
from robustmf._video.model.pictures import split_colors

_WILD = 4000
_TO_RGB = np.array([[1, 1, -2 / 3], [1, 0, 4 / 3], [1, -1, -2 / 3]])


class Levels(NamedTuple):
    """The map to grey levels, in which the scene's white is about 255."""

    black: float
    gain: float

    @staticmethod
    def of(frames: Sequence[np.ndarray]) -> "Levels":
        step = len(frames) * frames[0].size // 60_000 * 6 + 1
        values = np.concatenate(
            [f.ravel()[i % step :: step] for i, f in enumerate(frames)], dtype=float
        )
        values = np.sort(to_host(values[np.isfinite(values)]))
        if not values.any():
            return Levels(0.0, 1.0)
        low, high = values[[len(values) // 200, -1 - len(values) // 200]]
        darkest = min(low, 0.0)
        # A thermal camera's whole scene can lie in a narrow band far above zero.
        span = min(high - darkest, 2 * (high - low))
        # But a dim or flat picture is not stretched until its rounding looks like change.
        steps = np.diff(values)
        step = steps[steps > 0].min(initial=np.inf)
        span = max(span, min(128 * step, 2 * np.abs(values).max()))
        return Levels(float(max(high - span, darkest)), float(255 / span))

    def planes(self, frames: Array) -> Array:
        """(frames, 1 or 3, height, width): brightness, then any chroma."""
        if frames.dtype == np.uint8:
            black, gain = np.float32(self.black), np.float32(self.gain)
        else:
            # In the frames' own precision, and with wild values held where squares stay finite.
            values = frames.astype(np.result_type(frames.dtype, np.float32))
            values -= self.black
            values.clip(-_WILD / self.gain, _WILD / self.gain, out=values)
            values *= self.gain
            frames, black, gain = (
                values.astype(np.float32, copy=False),
                np.float32(0),
                np.float32(1),
            )
        if frames.ndim == 3:
            planes = frames.astype(np.float32, order="C", copy=False)[:, None]
            planes -= black
            planes *= gain
            return planes
        count = len(frames)
        planes = np.empty_like(frames, np.float32, "C", shape=(count, 3, *frames.shape[1:3]))
        split_colors(planes.reshape(count, 3, -1), frames.reshape(count, -1), black, gain)
        return planes

    def brightness(self, frames: Sequence[np.ndarray], indexes: Iterable[int]) -> np.ndarray:
        """The first plane of the chosen frames, on the host."""
        return contiguous(to_host(self.planes(np.stack([frames[t] for t in indexes]))[:, 0]))

    def frames(self, planes: Array, dtype: np.dtype) -> np.ndarray:
        """The inverse of `planes`, on the host."""
        if planes.shape[1] == 1:
            levels = planes[:, 0]
        else:
            levels = np.moveaxis(planes, 1, -1) @ like(planes, _TO_RGB.T)
        values = to_host(levels).astype(np.result_type(dtype, np.float32))
        values /= self.gain
        values += self.black
        return cast_like(values, np.empty(0, dtype))
