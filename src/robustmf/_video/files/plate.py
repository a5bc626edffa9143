"""A sharp background at full size, from a model that works on smaller frames."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from scipy import ndimage

from robustmf._files.frames.source import FrameSource
from robustmf._files.images import cast_like, resized
from robustmf._video.scale import working_shape
from robustmf._video.stream import Chunk, separate_stream

# A frame that differs from the background by more than this many usual differences hides it.
_HIDDEN = 6.0


def sharp_background(
    background: np.ndarray, small: Sequence[np.ndarray], full: Sequence[np.ndarray]
) -> np.ndarray:
    """Give `background` the fine detail of whichever frame shows each part of it best.

    `small` holds frames at the background's size and `full` the same frames at the size wanted.
    A part that no frame shows is the background, enlarged.
    """
    size = full[0].shape[:2]
    if background.shape[:2] == size:
        return background
    gaps = background.astype(np.float32) - np.stack(small)
    contrast = float(np.ptp(background.astype(np.float32)))
    # A missing pixel hides the background as an object does.
    errors = np.nan_to_num(np.abs(gaps).reshape(*gaps.shape[:3], -1).sum(axis=3), nan=contrast)
    # Spreading an object's error keeps its soft edge out as well.
    errors = ndimage.maximum_filter(ndimage.uniform_filter(errors, (1, 3, 3)), (1, 5, 5))
    best, least = errors.argmin(axis=0), errors.min(axis=0)
    hidden = least > _HIDDEN * np.median(least) + 0.02 * contrast

    detail = full[0].copy()
    choice = _repeated(best.astype(np.uint8), size)
    for index in range(1, len(full)):
        np.copyto(detail, full[index], where=_per_pixel(choice == index, detail))
    gap = np.take_along_axis(gaps, _per_pixel(best, background)[None], axis=0)[0]
    gap[hidden] = 0
    plate = cast_like(detail + resized(gap, size), background)
    unseen = _per_pixel(_repeated(hidden, size), plate) | np.isnan(plate)
    np.copyto(plate, resized(background, size), where=unseen)
    return plate


def _repeated(values: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    rows, columns = (
        np.arange(new) * old // new for new, old in zip(size, values.shape, strict=True)
    )
    return values.take(columns, axis=1).take(rows, axis=0)


def _per_pixel(values: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    return values[..., None] if pixels.ndim == 3 else values


@dataclass
class FullChunk:
    """A chunk with its frames and backgrounds at the input's size."""

    _chunk: Chunk
    frames: np.ndarray
    doubt = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._chunk, name)

    def __len__(self) -> int:
        return len(self._chunk)

    def background_of(self, index: int) -> np.ndarray:
        some = [index, 0, -1]
        small, full = self._chunk.frames[some], self.frames[some]
        return sharp_background(self._chunk.background[index], list(small), list(full))


def separate_source(clip: FrameSource, **options: Any) -> Iterator[Any]:
    """Separate the clip at the model's size, and decode it again for the full-size frames."""
    shape = clip.shape[0], clip.shape[1]
    with (
        closing(clip.read(working_shape(*shape))) as small,
        closing(clip.between(clip.start, clip.end).read(warn=False)) as full,
    ):
        for chunk in separate_stream((frame.pixels for frame in small), shape=shape, **options):
            yield FullChunk(chunk, np.stack([frame.pixels for frame in islice(full, len(chunk))]))
