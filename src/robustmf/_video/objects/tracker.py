"""Following every blob from frame to frame."""

from array import array
from collections.abc import Sequence

import numpy as np

from robustmf._video.objects.blobs import find_blobs
from robustmf._video.objects.following import correct
from robustmf._video.objects.lives import begin, keep_living, note_neighbours
from robustmf._video.objects.matching import place_the_rest, predict
from robustmf._video.objects.pairing import best_pairs
from robustmf._video.objects.state import SIGHTING, TRACK
from robustmf._video.objects.tuning import TUNING
from robustmf._video.runs import Runs


class Tracker:
    """Takes masks in order and keeps a `SIGHTING` of every blob, be it an object or not."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = int(shape[0]), int(shape[1])
        self.areas = array("q")  # of each mask
        self._tracks = np.zeros(0, TRACK)
        self._numbered, self._time = 0, 0.0
        self._sightings = bytearray()

    def add(self, masks: Sequence[Runs], times: Sequence[float]) -> None:
        """Take the next masks, and their times."""
        blobs = find_blobs(masks)
        areas = np.bincount(blobs["frame"], blobs["area"], len(masks)).astype(int).tolist()
        blobs = blobs[blobs["area"] >= TUNING.smallest_blob]
        edges = np.searchsorted(blobs["frame"], np.arange(len(masks) + 1)).tolist()
        for first, stop, time, area in zip(edges[:-1], edges[1:], times, areas, strict=True):
            if stop > first or len(self._tracks):
                self._step(blobs[first:stop], max(float(time - self._time), 1e-9))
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
        homes = best_pairs(predict(tracks, blobs, seconds))
        counts = place_the_rest(tracks, blobs, homes, TUNING.large * self.shape[0] * self.shape[1])

        spare = blobs[counts == 0]
        room = len(tracks) + len(spare)
        living, seen = np.zeros(room, TRACK), np.zeros(room, SIGHTING)
        found = correct(tracks, blobs, homes, counts, self.shape, seen)
        kept = keep_living(tracks, homes, living)
        begin(spare, living[:kept], self._numbered, living[kept:], seen[found:])
        self._tracks, seen = living[: kept + len(spare)], seen[: found + len(spare)]
        self._numbered += len(spare)
        seen["frame"] = len(self.areas)
        note_neighbours(seen)
        self._sightings += seen.tobytes()
