"""Checking and tracking the masks that a user passes in."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from robustmf._video.objects.tracker import Tracker
from robustmf._video.runs import Runs

# Masks are labelled in batches of about this size.
_BATCH_PIXELS = 1 << 22
# As OpenCV's subtractors mark it.
_SHADOW = 127


def follow(
    masks: Iterable[np.ndarray], times: ArrayLike | None, cuts: Iterable[int] = ()
) -> tuple[Tracker, np.ndarray]:
    """Track a user's masks. Returns the tracker, and the times as an array."""
    seconds = None if times is None else np.asarray(times, float)
    if seconds is not None and (seconds.ndim != 1 or not (np.diff(seconds) >= 0).all()):
        raise ValueError("times must hold one number for each mask, in rising order")
    tracker = None
    for first, batch in _batches(masks, starts := set(cuts)):
        stop = first + len(batch)
        if seconds is not None and stop > len(seconds):
            raise ValueError(f"there are {len(seconds)} times but more masks")
        tracker = tracker or Tracker(batch[0].shape)
        if first in starts:
            tracker.cut()
        tracker.add(batch, range(first, stop) if seconds is None else seconds[first:stop].tolist())
    tracker = tracker or Tracker((1, 1))
    if seconds is not None and len(tracker.areas) < len(seconds):
        raise ValueError(f"there are {len(tracker.areas)} masks but {len(seconds)} times")
    return tracker, np.arange(len(tracker.areas), dtype=float) if seconds is None else seconds


def _batches(masks: Iterable[ArrayLike], starts: set[int]) -> Iterator[tuple[int, list[Runs]]]:
    """A few masks at a time, with the first one's index. Each of `starts` begins a batch."""
    first = 0
    batch: list[Runs] = []
    for index, mask in enumerate(map(_marked, masks)):
        if batch and mask.shape != batch[0].shape:
            raise ValueError(f"mask {index} has shape {mask.shape}, but the first {batch[0].shape}")
        if batch and (index in starts or len(batch) * mask.size > _BATCH_PIXELS):
            yield first, batch
            first, batch = index, []
        batch.append(Runs.of(mask))
    if batch:
        yield first, batch


def _marked(mask: ArrayLike) -> np.ndarray:
    values = np.asarray(mask)
    if values.ndim != 2 or values.dtype.kind not in "buif" or not values.size:
        raise ValueError(f"each mask must be a 2-D array of numbers, not of shape {values.shape}")
    if values.dtype == np.uint8:
        return (values != 0) & (values != _SHADOW)
    return values > 0.5 if values.dtype.kind == "f" else values.astype(bool, copy=False)
