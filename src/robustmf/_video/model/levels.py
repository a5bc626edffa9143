"""Frames of any type, range and size as small float32 planes in common units, and back."""

import math
from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy import float32, uint32

from robustmf._engine.jit import compiled, scalar
from robustmf._engine.state import record
from robustmf._files.images import cast_like, skipping_nan
from robustmf._video.tuning import TUNING

SMALLEST_SIDE = 4
# Grey levels. Wilder values are held here, where their squares stay finite.
_WILD = 4000
_SAMPLED_VALUES = 60_000
_Color = tuple[float32, float32, float32]
_TO_RGB = np.array([[1, 1, -2 / 3], [1, 0, 4 / 3], [1, -1, -2 / 3]], float32)


@cache
def shrink_factor(height: int, width: int) -> int:
    """How many pixels of a frame's side make one of the working size: 2 at 240p, 4 at 1080p."""
    pixels = height * width
    factor = min(round(math.sqrt(pixels / TUNING.usual_pixels)), TUNING.usual_factor)
    factor = max(factor, math.ceil(math.sqrt(pixels / TUNING.most_pixels)))
    return max(1, min(factor, min(height, width) // SMALLEST_SIDE))


def as_channels(planes: np.ndarray, channels: int) -> np.ndarray:
    """(..., 3, height, width) brightness and chroma as that many channels: grey, or R, G and B."""
    if channels == 1:
        return planes[..., :1, :, :]
    return (_TO_RGB @ planes.reshape(*planes.shape[:-2], -1)).reshape(planes.shape)


@record("video.levels")
class Levels(NamedTuple):
    """The map to grey levels, in which the scene's white is about 255."""

    black: float
    gain: float

    @staticmethod
    def of(frames: Sequence[np.ndarray]) -> "Levels":
        step = len(frames) * frames[0].size // _SAMPLED_VALUES * 6 + 1
        values = np.concatenate([f.ravel()[i % step :: step] for i, f in enumerate(frames)])
        # A stable sort of short integers is a radix sort, and ten times as fast.
        values.sort(kind="stable" if values.itemsize <= 2 else None)
        values = values[np.isfinite(values)].astype(float)
        if not values.any():
            return Levels(0.0, 1.0)
        low, high = values[[len(values) // 200, -1 - len(values) // 200]]
        darkest = min(low, 0.0)
        # A thermal camera's whole scene can lie in a narrow band far above zero.
        span = min(high - darkest, 2 * (high - low))
        # But a dim or flat picture is not stretched until its rounding looks like change.
        steps = np.diff(values)
        step = steps[steps > 0].min(initial=np.inf)
        largest = np.abs(values).max()
        span = max(span, min(128 * step, 2 * largest))
        if frames[0].dtype.kind in "iu" and largest > 1:  # In the dark, rounding is all there is.
            span = max(span, 255 - 2 * largest)
        return Levels(float(max(high - span, darkest)), float(255 / span))

    def suit(self, other: "Levels") -> bool:
        """Whether frames whose own levels are `other` can be modelled in these."""
        is_near = abs(other.black - self.black) * self.gain < 255
        return is_near and 1 / TUNING.level_range < self.gain / other.gain < TUNING.level_range

    def converted(self, planes: np.ndarray, other: "Levels") -> np.ndarray:
        """Planes that are in `other` levels, in these."""
        planes = planes * (self.gain / other.gain)
        planes[0] += (other.black - self.black) * self.gain
        return planes.clip(-_WILD, _WILD, out=planes)

    def readable(self, frame: np.ndarray) -> tuple[np.ndarray, float32, float32]:
        """Height x width x channels in one of the kernels' two types, and its black and gain."""
        frame = frame.reshape(*frame.shape[:2], -1)
        if frame.dtype == np.uint8:
            return frame, float32(self.black), float32(self.gain)
        values = frame.astype(np.result_type(frame.dtype, float32))
        values -= self.black
        values.clip(-_WILD / self.gain, _WILD / self.gain, out=values)
        values *= self.gain
        return values.astype(float32, copy=False), float32(0), float32(1)

    def planes(self, frame: np.ndarray) -> np.ndarray:
        """Brightness and two chroma planes at the working size. Grey has no chroma."""
        pixels, black, gain = self.readable(frame)
        factor = shrink_factor(*frame.shape[:2])
        if pixels.dtype != np.uint8 and np.isnan(pixels).any():
            height, width = (side // factor for side in frame.shape[:2])
            boxes = pixels[: height * factor, : width * factor]
            boxes = boxes.reshape(height, factor, width, factor, -1)
            pixels, factor = skipping_nan(partial(np.sum, axis=(1, 3)), boxes), 1
        return _shrunk_planes(pixels, factor, black, gain)

    def frame(self, channels: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """(channels, height, width) grey levels as a frame in the input's own units."""
        values = channels.astype(np.result_type(dtype, float32))
        values /= self.gain
        values += self.black
        values = cast_like(values, np.empty(0, dtype))
        return values[0] if len(values) == 1 else np.stack(list(values), axis=-1)

    def rgb_bytes(self, planes: np.ndarray) -> np.ndarray:
        """Brightness and chroma as an 8-bit RGB frame, in one pass."""
        lines = np.ascontiguousarray(planes, float32).reshape(3, -1)
        pixels = _rgb_bytes(lines, float32(self.black), float32(1 / self.gain))
        return pixels.reshape(*planes.shape[1:], 3)


@compiled
def _rgb_bytes(planes: np.ndarray, black: float32, step: float32) -> np.ndarray:
    pixels = np.empty(planes.size, np.uint8)
    brightness, warmth, greenness = planes[0], planes[1], planes[2]
    for j in range(len(brightness)):
        level = step * brightness[j] + black
        warm, green = step * warmth[j], step * float32(2 / 3) * greenness[j]
        pixels[3 * j] = _byte(level + warm - green)
        pixels[3 * j + 1] = _byte(level + green + green)
        pixels[3 * j + 2] = _byte(level - warm - green)
    return pixels


@scalar
def _byte(value: float32) -> np.int32:
    return np.int32(min(max(value + float32(0.5), float32(0)), float32(255)))


@scalar
def _opponents(r: float32, g: float32, b: float32, black: float32, gain: float32) -> _Color:
    """Grey gives exactly no chroma, and swapping red and blue changes only a sign."""
    brightness = float32(1 / 3) * (r + g + b) - black
    return gain * brightness, gain * float32(0.5) * (r - b), gain * float32(0.25) * (g + g - r - b)


@scalar
def color_of(pixels: np.ndarray, row: int, column: int, black: float32, gain: float32) -> _Color:
    channels = pixels.shape[2]
    r, g = float32(pixels[row, column, 0]), float32(pixels[row, column, uint32(channels // 2)])
    return _opponents(r, g, float32(pixels[row, column, uint32(channels - 1)]), black, gain)


@compiled
def _shrunk_planes(pixels: np.ndarray, factor: int, black: float32, gain: float32) -> np.ndarray:
    height, width, channels = pixels.shape[0] // factor, pixels.shape[1] // factor, pixels.shape[2]
    planes = np.empty((3, height, width), float32)
    lines, step = pixels.reshape(len(pixels), -1), np.uint64(factor * channels)
    columns, boxes = np.empty(lines.shape[1], float32), np.empty(lines.shape[1], float32)
    green, blue = np.uint64(channels // 2), np.uint64(channels - 1)
    area = float32(factor * factor)
    for i in range(height):
        for j in range(len(columns)):
            columns[j] = lines[i * factor, j]
        for line in range(i * factor + 1, (i + 1) * factor):
            for j in range(len(columns)):
                columns[j] += lines[line, j]
        # Summing at every place vectorises, which summing at every factor-th place would not.
        sums = columns
        for shift in range(1, factor):
            shifted = columns[shift * channels :]
            if shift == 1:
                for j in range(len(shifted)):
                    boxes[j] = columns[j] + shifted[j]
            else:
                for j in range(len(shifted)):
                    boxes[j] += shifted[j]
            sums = boxes
        for j in range(width):
            at = np.uint64(j) * step
            color = _opponents(
                sums[at], sums[at + green], sums[at + blue], area * black, gain / area
            )
            planes[0, i, j], planes[1, i, j], planes[2, i, j] = color
    return planes
