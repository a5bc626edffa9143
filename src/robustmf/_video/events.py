"""Spells of activity in a sequence of masks."""

from array import array
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

# A shorter pause does not end a spell.
PAUSE_SECONDS = 1.0
# As shares of the frame: less than this is no activity,
_SMALLEST = 1e-4
# and a spell of fewer frames than this is flicker unless it is large, as in a time lapse.
_FEWEST_FRAMES, _LARGE = 3, 5e-3


class Event(NamedTuple):
    """From `start` up to `end` in seconds; the box holds all of its foreground, in pixels."""

    start: float
    end: float
    x: int
    y: int
    width: int
    height: int
    peak_area: int
    peak_time: float


class Activity:
    """The area and the bounding box of each mask that is added."""

    def __init__(self) -> None:
        self.areas = array("q")
        self._edges = array("i")
        self._frame_area = 0

    def add(self, mask: np.ndarray) -> None:
        self._frame_area = mask.size
        rows = np.flatnonzero(mask.any(axis=1))
        if not rows.size:
            self.areas.append(0)
            self._edges.extend((0, 0, 0, 0))
            return
        band = mask[rows[0] : rows[-1] + 1]
        columns = np.flatnonzero(band.any(axis=0))
        self.areas.append(int(np.count_nonzero(band)))
        self._edges.extend((columns[0], rows[0], columns[-1] + 1, rows[-1] + 1))

    def events(self, times: ArrayLike) -> list[Event]:
        """The spells, given each frame's time in seconds."""
        starts, areas = np.asarray(times, float), np.array(self.areas)
        if len(starts) != len(areas):
            raise ValueError(f"there are {len(areas)} masks but {len(starts)} times")
        active = np.flatnonzero(areas > _SMALLEST * self._frame_area)
        if not active.size:
            return []
        ends = frame_ends(starts)
        edges = np.array(self._edges).reshape(-1, 4)
        pauses = starts[active[1:]] - ends[active[:-1]]
        events = []
        for spell in np.split(active, np.flatnonzero(pauses > PAUSE_SECONDS - 1e-6) + 1):
            peak = spell[areas[spell].argmax()]
            if len(spell) < _FEWEST_FRAMES and areas[peak] < _LARGE * self._frame_area:
                continue
            corner = edges[spell, :2].min(axis=0)
            box = np.r_[corner, edges[spell, 2:].max(axis=0) - corner].tolist()
            span = float(starts[spell[0]]), float(ends[spell[-1]])
            events.append(Event._make([*span, *box, int(areas[peak]), float(starts[peak])]))
        return events


def frame_ends(times: np.ndarray) -> np.ndarray:
    """A frame lasts until the next one, and the last as long as is usual."""
    usual = np.median(np.diff(times)) if len(times) > 1 else 0.0
    return np.append(times[1:], times[-1] + usual)


def find_events(masks: Iterable[np.ndarray], times: ArrayLike) -> list[Event]:
    """The spells of activity in H x W masks whose times are given in seconds."""
    activity = Activity()
    for mask in masks:
        activity.add(np.asarray(mask))
    return activity.events(times)
