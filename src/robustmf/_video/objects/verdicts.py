"""With the whole recording seen: which tracks are objects, and which are specks or pieces."""

from typing import NamedTuple

import numpy as np

from robustmf._video.objects.fixtures import Rectangle, in_fixtures, without
from robustmf._video.objects.meetings import untangled
from robustmf._video.objects.partings import traced_back
from robustmf._video.objects.tracker import Tracker
from robustmf._video.objects.tuning import TUNING


class Verdicts(NamedTuple):
    """Sightings in order of time, and the places where something like a clock is."""

    objects: np.ndarray  # their tracks are numbered from 1, as they appear
    others: np.ndarray  # specks, shadows and what showed briefly in one place, but no fixture
    fixtures: list[Rectangle]


class _Lives:
    """Figures for each track, mostly from the frames in which it was alone in its blob."""

    def __init__(self, sightings: np.ndarray, shape: tuple[int, int], min_travel: float) -> None:
        self.numbers, self.track = np.unique(sightings["track"], return_inverse=True)
        self.alone = sightings["shared"] < 0
        self.length, self.frames = np.bincount(self.track), self._total(1)
        self.area = self._mean(sightings["area"])
        sides = sightings["right"] - sightings["left"], sightings["bottom"] - sightings["top"]
        moves = self._total(sightings["travel"]) >= min_travel * self._mean(np.maximum(*sides))
        self.is_still = ~moves & (self.area <= TUNING.large * shape[0] * shape[1])

        last = np.zeros(len(self.numbers), int)
        np.maximum.at(last, self.track, np.arange(len(sightings)))
        end = sightings[last]
        in_view = (end["left"] > 0) & (end["right"] < shape[1])
        in_view &= (end["top"] > 0) & (end["bottom"] < shape[0])
        in_view &= end["frame"] < end["frame"].max(initial=0)
        # A piece that ends in plain view, next to what it came from, has gone back into it.
        self.rejoins = (end["shared"] >= 0) | (end["has_parent"] & in_view)

    def _total(self, values: np.ndarray | float) -> np.ndarray:
        return np.bincount(self.track, values * self.alone, len(self.numbers))

    def _mean(self, values: np.ndarray) -> np.ndarray:
        return self._total(values) / np.maximum(self.frames, 1)


def judge(tracker: Tracker, min_travel: float) -> Verdicts:
    """`min_travel` is how many of its own sizes a small thing must move."""
    if not min_travel >= 0:
        raise ValueError(f"min_travel must be 0 or more, not {min_travel!r}")
    sightings, shape, frames = tracker.sightings, tracker.shape, len(tracker.areas)
    lives = _Lives(sightings, shape, min_travel)
    still = lives.is_still & lives.is_still[_owners(sightings, lives)]
    fixed, fixtures = in_fixtures(sightings, still[lives.track] & lives.alone, shape, frames)
    if fixtures:
        sightings = without(sightings, fixed)
        lives = _Lives(sightings, shape, min_travel)

    owner = _owners(sightings, lives)
    is_object = (owner == np.arange(len(owner))) & ~lives.is_still
    is_object &= lives.frames >= min(TUNING.fewest_frames, frames)
    is_object &= lives.frames * lives.area >= TUNING.fewest_pixels
    wanted = (is_object | (is_object[owner] & lives.rejoins))[lives.track]
    objects = sightings[wanted]
    objects["track"] = owner[lives.track[wanted]]
    objects = _by_frame(traced_back(untangled(_pieced_together(objects))))
    _, first, track = np.unique(objects["track"], return_index=True, return_inverse=True)
    objects["track"] = first.argsort().argsort()[track] + 1
    return Verdicts(_by_frame(objects), sightings[~wanted], fixtures)


def _owners(sightings: np.ndarray, lives: _Lives) -> np.ndarray:
    """For each track, the one whose shadow or piece it is; or else itself."""
    count = len(lives.numbers)
    near = lives.alone & np.isin(sightings["beside"], lives.numbers)
    pairs = lives.track[near] * count + np.searchsorted(lives.numbers, sightings["beside"][near])
    pairs, together = np.unique(pairs, return_counts=True)
    part, whole = np.divmod(pairs, max(count, 1))
    slight = lives.area[part] < TUNING.part_area * lives.area[whole]
    piece = lives.rejoins[part] & (lives.length[part] < lives.length[whole])
    belongs = (together >= TUNING.mostly * lives.frames[part]) & (slight | piece)
    owner = np.arange(count)
    owner[part[belongs]] = whole[belongs]
    for _ in range(3):  # A piece may have pieces.
        owner = owner[owner]
    return owner


def _by_frame(rows: np.ndarray) -> np.ndarray:
    return rows[np.lexsort((rows["track"], rows["frame"]))]


def _pieced_together(rows: np.ndarray) -> np.ndarray:
    """One sighting for all that have the same frame and track."""
    rows = _by_frame(rows)
    firsts = np.flatnonzero(np.diff(rows["frame"], prepend=-1) | np.diff(rows["track"], prepend=-1))
    joined = rows[firsts]
    for low, high in (("left", "right"), ("top", "bottom")):
        joined[low] = np.minimum.reduceat(rows[low], firsts)
        joined[high] = np.maximum.reduceat(rows[high], firsts)
    areas = rows["area"].astype(float)
    joined["area"] = np.add.reduceat(areas, firsts)
    for axis in ("x", "y"):
        joined[axis] = np.add.reduceat(rows[axis] * areas, firsts) / joined["area"]
    return joined
