"""Following every blob from frame to frame."""

from array import array
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment

from robustmf._video.objects.blobs import find_blobs
from robustmf._video.objects.following import correct
from robustmf._video.objects.lives import begin, keep_living, note_neighbours
from robustmf._video.objects.matching import gather_pieces, place_the_rest, predict
from robustmf._video.objects.state import SIGHTING, TRACK
from robustmf._video.objects.tuning import TUNING

# Masks are labelled in batches of about this size.
_BATCH_PIXELS = 1 << 22
# As OpenCV's subtractors mark it.
_SHADOW = 127


class Tracker:
    """Takes masks in order and keeps a `SIGHTING` of every blob, be it an object or not."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = int(shape[0]), int(shape[1])
        self.areas = array("q")  # of each mask
        self._tracks = np.zeros(0, TRACK)
        self._numbered, self._time = 0, 0.0
        self._sightings = bytearray()

    def add(self, masks: np.ndarray, times: Sequence[float]) -> None:
        """Take the next T x H x W masks, and their times."""
        blobs = find_blobs(masks)
        areas = np.bincount(blobs["frame"], blobs["area"], len(masks)).astype(int).tolist()
        blobs = blobs[blobs["area"] >= TUNING.smallest_blob]
        edges = np.searchsorted(blobs["frame"], np.arange(len(masks) + 1)).tolist()
        for first, stop, time, area in zip(edges[:-1], edges[1:], times, areas, strict=True):
            if stop > first or len(self._tracks):
                self._step(blobs[first:stop], max(time - self._time, 1e-9))
            self.areas.append(area)
            self._time = time

    def cut(self) -> None:
        """End every track, for the next frame shows another scene."""
        self._tracks = self._tracks[:0]

    @property
    def sightings(self) -> np.ndarray:
        return np.frombuffer(self._sightings, SIGHTING)

    def _step(self, blobs: np.ndarray, seconds: float) -> None:
        if len(blobs) > TUNING.most_blobs:
            blobs = blobs[np.argsort(-blobs["area"], kind="stable")[: TUNING.most_blobs]]
        tracks = self._tracks
        fits = predict(tracks, blobs, seconds)
        matched, to = linear_sum_assignment(fits, maximize=True)
        homes = np.full(len(tracks), -1)
        homes[matched] = np.where(fits[matched, to] > 0, to, -1)
        counts = place_the_rest(tracks, blobs, homes, TUNING.large * self.shape[0] * self.shape[1])
        in_pieces = gather_pieces(tracks, blobs, homes, counts)

        spare = blobs[counts == 0]
        room = len(tracks) + len(spare)
        living, seen = np.zeros(room, TRACK), np.zeros(room, SIGHTING)
        found = correct(tracks, blobs, homes, counts, in_pieces, self.shape, seen)
        kept = keep_living(tracks, homes, living)
        begin(spare, living[:kept], self._numbered, living[kept:], seen[found:])
        self._tracks, seen = living[: kept + len(spare)], seen[: found + len(spare)]
        self._numbered += len(spare)
        seen["frame"] = len(self.areas)
        note_neighbours(seen)
        self._sightings += seen.tobytes()


def follow(
    masks: Iterable[np.ndarray], times: ArrayLike | None, cuts: Iterable[int] = ()
) -> tuple[Tracker, np.ndarray]:
    """Track a user's masks. Returns the tracker, and the times as an array."""
    seconds = None if times is None else np.asarray(times, float)
    if seconds is not None and (seconds.ndim != 1 or not (np.diff(seconds) >= 0).all()):
        raise ValueError("times must hold one number for each mask, in rising order")
    tracker, cuts, total = None, set(cuts), 0
    waiting: list[np.ndarray] = []

    def flush() -> None:
        if tracker and waiting:
            own = np.arange(total - len(waiting), total)
            tracker.add(
                np.stack(waiting), (own * 1.0 if seconds is None else seconds[own]).tolist()
            )
            waiting.clear()

    for mask in map(_marked, masks):
        tracker = tracker or Tracker(mask.shape)
        if mask.shape != tracker.shape:
            raise ValueError(f"mask {total} has shape {mask.shape}, but the first {tracker.shape}")
        if seconds is not None and total == len(seconds):
            raise ValueError(f"there are {len(seconds)} times but more masks")
        if total in cuts or len(waiting) * mask.size > _BATCH_PIXELS:
            flush()
        if total in cuts:
            tracker.cut()
        waiting.append(mask)
        total += 1
    flush()
    if seconds is not None and total != len(seconds):
        raise ValueError(f"there are {total} masks but {len(seconds)} times")
    return tracker or Tracker((1, 1)), np.arange(total) * 1.0 if seconds is None else seconds


def _marked(mask: ArrayLike) -> np.ndarray:
    """A new boolean array, since a caller may fill one buffer again and again."""
    values = np.asarray(mask)
    if values.ndim != 2 or values.dtype.kind not in "buif" or not values.size:
        raise ValueError(f"each mask must be a 2-D array of numbers, not of shape {values.shape}")
    if values.dtype == np.uint8:
        return (values != 0) & (values != _SHADOW)
    return values > 0.5 if values.dtype.kind == "f" else values.astype(bool)
