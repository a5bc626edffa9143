"""With the whole recording seen: which tracks are objects, and which are specks or fixtures."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from robustmf._video.objects.meetings import untangled
from robustmf._video.objects.tracker import Tracker
from robustmf._video.objects.tuning import TUNING

# Places are mapped on a grid with about this many cells along the frame's longer side.
_MAP_CELLS = 480


class Verdicts(NamedTuple):
    """Sightings in order of time, and the boxes (x, y, width, height) of the fixtures."""

    objects: np.ndarray  # their tracks are numbered from 1, as they appear
    others: np.ndarray  # specks, shadows and what showed briefly in one place, but no fixture
    fixtures: list[tuple[int, int, int, int]]


class _Lives:
    """Figures for each track, from the frames in which it was alone in its blob."""

    def __init__(self, sightings: np.ndarray, frame_area: int, min_travel: float) -> None:
        numbers, self.track = np.unique(sightings["track"], return_inverse=True)
        self.numbers, self._alone = numbers, (sightings["shared"] < 0)
        self.frames = self.total(1)
        self.area = self.mean(sightings["area"])
        sides = sightings["right"] - sightings["left"], sightings["bottom"] - sightings["top"]
        self.moves = self.total(sightings["travel"]) >= min_travel * self.mean(np.maximum(*sides))
        self.is_large = self.area > TUNING.large * frame_area

    def total(self, values: np.ndarray | float) -> np.ndarray:
        return np.bincount(self.track, values * self._alone, len(self.numbers))

    def mean(self, values: np.ndarray) -> np.ndarray:
        return self.total(values) / np.maximum(self.frames, 1)


def judge(tracker: Tracker, min_travel: float) -> Verdicts:
    """`min_travel` is how many of its own sizes a small thing must move."""
    if not min_travel >= 0:
        raise ValueError(f"min_travel must be 0 or more, not {min_travel!r}")
    sightings, shape, frames = tracker.sightings, tracker.shape, len(tracker.areas)
    frame_area = shape[0] * shape[1]
    lives = _Lives(sightings, frame_area, min_travel)
    fixed, fixtures = _in_fixtures(
        sightings, ~(lives.moves | lives.is_large)[lives.track], shape, frames
    )
    sightings = sightings[~fixed]

    lives = _Lives(sightings, frame_area, min_travel)
    lasts = lives.frames >= min(TUNING.fewest_frames, frames)
    is_object = lasts & (lives.frames * lives.area >= TUNING.fewest_pixels)
    is_object &= lives.moves | lives.is_large
    is_object &= ~_is_part(sightings, lives)
    wanted = is_object[lives.track]
    objects = sightings[wanted]
    objects["track"] = np.cumsum(is_object)[lives.track[wanted]]
    objects = untangled(objects)
    objects = objects[np.lexsort((objects["track"], objects["frame"]))]
    return Verdicts(objects, sightings[~wanted], fixtures)


def _is_part(sightings: np.ndarray, lives: _Lives) -> np.ndarray:
    """For each track, whether it is the shadow or a limb of a larger one."""
    near = (sightings["beside"] >= 0) & (sightings["shared"] < 0)
    near &= np.isin(sightings["beside"], lives.numbers)
    pairs = lives.track[near] * len(lives.numbers)
    pairs += np.searchsorted(lives.numbers, sightings["beside"][near])
    pairs, together = np.unique(pairs, return_counts=True)
    part, whole = np.divmod(pairs, max(len(lives.numbers), 1))
    ends_inside = np.zeros(len(lives.numbers), bool)
    ends_inside[lives.track] = sightings["shared"] >= 0  # The last value for each track stays.
    slight = lives.area[part] < TUNING.part_area * lives.area[whole]
    belongs = (together >= TUNING.mostly * lives.frames[part]) & (slight | ends_inside[part])
    return np.isin(np.arange(len(lives.numbers)), part[belongs])


def _in_fixtures(
    sightings: np.ndarray, still: np.ndarray, shape: tuple[int, int], frames: int
) -> tuple[np.ndarray, list[tuple[int, int, int, int]]]:
    """Which sightings lie in a place that `still` ones keep marking, and those places."""
    cell = max(max(shape) / _MAP_CELLS, 1)
    edges = [sightings[side] / cell for side in ("left", "top", "right", "bottom")]
    left, top = (np.floor(edge).astype(int).clip(0) for edge in edges[:2])
    right, bottom = (np.ceil(edge).astype(int) for edge in edges[2:])
    still = still & (sightings["shared"] < 0)

    # Each box adds one to the cells under it: its corners are marked, and then summed.
    marked = np.zeros([int(np.ceil(length / cell)) + 2 for length in shape], np.int64)
    for rows, columns, sign in (
        (top, left, 1),
        (top, right, -1),
        (bottom, left, -1),
        (bottom, right, 1),
    ):
        np.add.at(marked, (rows[still], columns[still]), sign)
    marked = marked.cumsum(axis=0).cumsum(axis=1)
    often = max(min(TUNING.fixture_share * frames, TUNING.fixture_frames), TUNING.fewest_frames)

    fixed, fixtures = np.zeros(len(sightings), bool), []
    for down, across in ndimage.find_objects(ndimage.label(marked > often)[0]):
        # A clock's slower digits stand on the same line as those that tick.
        height = down.stop - down.start
        on_line = (top >= down.start - height) & (bottom <= down.stop + height)
        inside = on_line & (left >= across.start - height) & (right <= across.stop + height)
        beside = (
            on_line
            & still
            & (right > across.start - 16 * height)
            & (left < across.stop + 16 * height)
        )
        fixed |= inside | beside
        box = across.start, down.start, across.stop - across.start, height
        fixtures.append(tuple(round(cell * value) for value in box))
    return fixed, fixtures
