"""Pixels of any depth as 8 bits to look at."""

import numpy as np

# The colour of each grey level outside a mask, and then inside.
_MARKS = np.vstack(
    [np.linspace([0, 0, 0], [170, 170, 170], 256), np.linspace([200, 40, 0], [255, 170, 70], 256)]
).astype(np.uint8)


class Display:
    """Leaves 8-bit pixels alone, and stretches others over the range that `sample` uses."""

    def __init__(self, sample: np.ndarray) -> None:
        self.low, self.high = 0.0, 255.0
        if sample.dtype != np.uint8 and np.isfinite(sample).any():
            values = sample[np.isfinite(sample)].astype(float)
            low, high = np.quantile(values[:: len(values) // 1_000_000 + 1], [0.001, 0.999])
            # Room for what is warmer or brighter than anything in the sample.
            margin = (high - low) / 8 or 1.0
            self.low, self.high = low - margin, high + margin
            if sample.dtype.kind == "u":
                self.low, self.high = max(self.low, 0), min(self.high, np.iinfo(sample.dtype).max)

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        if pixels.dtype == np.uint8:
            return pixels
        levels = (pixels - self.low) * (255 / (self.high - self.low))
        return np.nan_to_num(levels).clip(0, 255).round().astype(np.uint8)


def as_rgb(pixels: np.ndarray) -> np.ndarray:
    return np.dstack([pixels] * 3) if pixels.ndim == 2 else pixels


def marked(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """8-bit pixels in dim grey with the mask in orange, whatever their own colours."""
    level = pixels if pixels.ndim == 2 else pixels[..., 1]
    return _MARKS.take(mask.astype(np.uint16) << 8 | level, axis=0)
