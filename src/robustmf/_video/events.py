"""Spells of activity in a sequence of masks."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from robustmf._video.objects.masks import follow
from robustmf._video.objects.verdicts import Verdicts, judge

# What has no track is activity if it covers more than this share of the frame
_SMALLEST = 1e-4
# for this many frames on end, or this share in any frame, as a visit does in a time lapse.
_FEWEST_FRAMES, _LARGE = 3, 5e-3
# Below that, what has less than this share of the usual tracked object's area is a speck.
_OF_AN_OBJECT = 0.1


class Event(NamedTuple):
    """From `start` up to `end` in seconds; the box holds all of its activity, in pixels."""

    start: float
    end: float
    x: int
    y: int
    width: int
    height: int
    peak_area: int
    peak_time: float


@dataclass(frozen=True)
class EventRules:
    """The options of `find_events`."""

    min_area: float = 0.0
    min_duration: float = 0.0
    merge_gap: float = 1.0
    min_travel: float = 1.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 <= value < np.inf:
                raise ValueError(f"{name} must be 0 or more, not {value!r}")


def find_events(
    masks: Iterable[np.ndarray],
    times: ArrayLike,
    *,
    min_area: float = 0.0,
    min_duration: float = 0.0,
    merge_gap: float = 1.0,
    min_travel: float = 1.0,
) -> list[Event]:
    """The spells of activity in H x W masks whose times are given in seconds.

    Specks are no activity, nor is something small that keeps changing in one place, like a clock.

    Parameters
    ----------
    min_area : the pixels that must be active in a frame for it to count.
    min_duration : the seconds that an event must last.
    merge_gap : a pause of fewer seconds does not end an event.
    min_travel : as in `find_objects`. At 0, a clock is activity too.
    """
    rules = EventRules(min_area, min_duration, merge_gap, min_travel)
    tracker, seconds = follow(masks, times)
    return events_of(tracker.shape, judge(tracker, min_travel), seconds, rules)


def events_of(
    shape: tuple[int, int], verdicts: Verdicts, times: np.ndarray, rules: EventRules
) -> list[Event]:
    (height, width), others = shape, verdicts.others
    others = others[(others["area"] > _SMALLEST * height * width) & (others["shared"] < 0)]
    present = np.bincount(others["frame"], minlength=len(times)) > 0
    spell_of = np.cumsum(~present)  # Frames on end share a number.
    lasting = np.bincount(spell_of, present)[spell_of[others["frame"]]] >= _FEWEST_FRAMES
    if len(verdicts.objects):
        lasting &= others["area"] > _OF_AN_OBJECT * np.median(verdicts.objects["area"])
    others = others[lasting | (others["area"] >= _LARGE * height * width)]
    seen = np.concatenate([verdicts.objects, others])
    seen = seen[np.argsort(seen["frame"], kind="stable")]
    areas = np.bincount(seen["frame"], seen["area"], len(times))
    active = np.flatnonzero((areas > 0) & (areas >= rules.min_area))
    if not active.size:
        return []
    ends, events = frame_ends(times), []
    pauses = times[active[1:]] - ends[active[:-1]]
    parted = (pauses > 0) & (pauses > rules.merge_gap - 1e-6)
    edges = np.searchsorted(seen["frame"], np.arange(len(times) + 1))
    for spell in np.split(active, np.flatnonzero(parted) + 1):
        start, end = float(times[spell[0]]), float(ends[spell[-1]])
        if end - start < rules.min_duration - 1e-6:
            continue
        own = seen[edges[spell[0]] : edges[spell[-1] + 1]]
        x, y = (max(round(own[side].min()), 0) for side in ("left", "top"))
        right, bottom = (
            min(round(own["right"].max()), width),
            min(round(own["bottom"].max()), height),
        )
        peak = spell[areas[spell].argmax()]
        box = x, y, right - x, bottom - y
        events.append(Event(start, end, *box, round(areas[peak]), float(times[peak])))
    return events


def frame_ends(times: np.ndarray) -> np.ndarray:
    """A frame lasts until the next one, and the last as long as is usual."""
    usual = np.median(np.diff(times)) if len(times) > 1 else 0.0
    return np.append(times[1:], times[-1] + usual)
