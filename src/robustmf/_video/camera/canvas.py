"""Shots: stretches of a moving camera's frames that fit on one canvas."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from robustmf._video.camera.warps import corners, shift
from robustmf._video.model.filters import Shape
from robustmf._video.tuning import TUNING


class Shot(NamedTuple):
    frames: range
    canvas: Shape
    warps: np.ndarray  # from the canvas into every frame, those of other shots too


def shots(warps: np.ndarray, shape: Shape) -> Iterator[Shot]:
    """Cut the frames where the view has moved or zoomed too far from a shot's first frame."""
    start, area = 0, shape[0] * shape[1]
    while start < len(warps):
        from_first = warps @ np.linalg.inv(warps[start])
        outline = corners(np.linalg.inv(from_first[start:]), shape)
        low, high = outline.min(axis=2), outline.max(axis=2)
        magnified = (high - low + 1).prod(axis=1) < area / TUNING.largest_canvas
        low, high = np.minimum.accumulate(low), np.maximum.accumulate(high)
        fits = ((high - low + 1).prod(axis=1) <= area * TUNING.largest_canvas) & ~magnified
        count = len(fits) if fits.all() else int(fits.argmin())
        # A quarter-pixel offset blurs the first frame as much as interpolation blurs the others.
        origin = np.floor(low[count - 1]) - 0.25
        width, height = np.ceil((high[count - 1] - origin + 1) / 2).astype(int) * 2
        yield Shot(
            range(start, start + count), (int(height), int(width)), from_first @ shift(*origin)
        )
        start += count
