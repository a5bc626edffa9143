"""Frames and masks made small enough to look at side by side."""

import math

import numpy as np

from robustmf._engine.jit import compiled
from robustmf._files.display import Display, as_rgb
from robustmf._files.images import resized
from robustmf._video.stream import Chunk

_MOST_PIXELS = 480 * 270


class Thumbnails:
    """Shrinks frames like those in `sample` by a whole `factor`, to 8-bit RGB."""

    def __init__(self, sample: np.ndarray) -> None:
        self._full_size = height, width = sample.shape[1:3]
        self.factor = min(math.ceil(math.sqrt(height * width / _MOST_PIXELS)), height, width)
        self.size = height // self.factor, width // self.factor
        self.display = Display(sample[:, :: self.factor, :: self.factor])

    def frame(self, chunk: Chunk, index: int) -> np.ndarray:
        # From 1080p up, the model's own small frames are as fine as these.
        return self.picture(chunk.frame_of(index, small=self.factor >= 4))

    def background(self, chunk: Chunk, index: int) -> np.ndarray:
        return self.picture(chunk.background_of(index, small=self.factor > 1))

    def picture(self, pixels: np.ndarray) -> np.ndarray:
        if pixels.dtype == np.uint8 and pixels.shape[:2] == self._full_size:
            return as_rgb(self._shrunk(pixels))
        return as_rgb(self.display(resized(pixels, self.size)))

    def mask(self, chunk: Chunk, index: int) -> np.ndarray:
        """True wherever any pixel was, so that the smallest object still shows."""
        return chunk._runs[index].mask(self.factor)

    def _shrunk(self, pixels: np.ndarray) -> np.ndarray:
        if self.factor == 1:
            return pixels
        small = np.empty((*self.size, pixels[0, 0].size), np.uint8)
        _average_boxes(np.ascontiguousarray(pixels).reshape(len(pixels), -1), self.factor, small)
        return small.reshape(*self.size, *pixels.shape[2:])


@compiled
def _average_boxes(lines: np.ndarray, factor: int, small: np.ndarray) -> None:
    """Fill `small` with the rounded means of square boxes. Pillow takes ten times as long."""
    height, width, channels = small.shape
    count, step = width * factor * channels, factor * channels
    columns, boxes = np.empty(count, np.uint32), np.empty(count, np.uint32)
    scale = np.float32(1 / factor**2)
    for row in range(height):
        columns[:] = 0
        for line in lines[row * factor : (row + 1) * factor]:
            for place in range(count):
                columns[place] += line[place]
        # Summing a box at every place, wanted or not, lets the loop be vectorised.
        boxes[:] = factor**2 // 2
        for offset in range(0, step, channels):
            ahead = columns[offset:]
            for place in range(len(ahead)):
                boxes[place] += ahead[place]
        for column in range(width):
            box = boxes[column * step :]
            for channel in range(channels):
                small[row, column, channel] = (np.float32(box[channel]) + np.float32(0.5)) * scale
