"""Objects and tracks as tables: columns by name."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from robustmf._video.objects.masks import follow
from robustmf._video.objects.verdicts import judge

if TYPE_CHECKING:
    import pandas as pd

Table = dict[str, np.ndarray]

# A path is measured over steps of this many frames, so that a shaking outline adds little to it.
_STEP_FRAMES = 5


def find_objects(
    masks: Iterable[np.ndarray],
    times: ArrayLike | None = None,
    *,
    min_travel: float = 1.0,
    cuts: Iterable[int] = (),
) -> "pd.DataFrame":
    """Follow the objects in a sequence of masks, and list each one in each frame.

    Parameters
    ----------
    masks : H x W masks, as one array or one at a time. In uint8, 127 is shadow and left out.
    times : each mask's time in seconds; by default its index.
    min_travel : how many of its own lengths a small thing must move to count as an object.
        At 0, what stays in one place is listed too.
    cuts : the indexes at which a new scene starts. No track crosses one.

    Returns
    -------
    The table of the command's objects.csv: `frame` (the first is 1), `time`, `track` (from 1), the
    box (`x`, `y`, `width`, `height`), `center_x`, `center_y` and `area`, all in pixels, and
    `merged`, which is true where the object touches another, so that these are estimates.

    Examples
    --------
    >>> masks = np.zeros((30, 60, 80), bool)
    >>> for t in range(30):
    ...     masks[t, 20:30, 2 * t : 2 * t + 10] = True
    >>> find_objects(masks).groupby("track").size().tolist()
    [30]
    """
    import pandas as pd

    tracker, seconds = follow(masks, times, cuts)
    objects = judge(tracker, min_travel).objects
    return pd.DataFrame(object_table(objects, tracker.shape, np.arange(len(seconds)) + 1, seconds))


def object_table(
    objects: np.ndarray, shape: tuple[int, ...], numbers: ArrayLike, times: ArrayLike
) -> Table:
    """A line for each sighting, given each frame's number and time."""
    left, top, right, bottom = (
        objects[side].round().clip(0, length).astype(np.int64)
        for side, length in zip(("left", "top", "right", "bottom"), shape[1::-1] * 2, strict=True)
    )
    return {
        "frame": np.asarray(numbers)[objects["frame"]],
        "time": np.asarray(times, float)[objects["frame"]].round(6),
        "track": objects["track"].astype(np.int64),
        "x": left,
        "y": top,
        "width": right - left,
        "height": bottom - top,
        "center_x": objects["x"].astype(float).clip(0, shape[1] - 1).round(2),
        "center_y": objects["y"].astype(float).clip(0, shape[0] - 1).round(2),
        "area": objects["area"].round().astype(np.int64),
        "merged": objects["shared"] >= 0,
    }


def track_table(objects: Table) -> Table:
    """A line for each track of an `object_table`."""
    order = np.argsort(objects["track"], kind="stable")
    time, x, y, area = (objects[name][order] for name in ("time", "center_x", "center_y", "area"))
    tracks, first, frames = np.unique(
        objects["track"][order], return_index=True, return_counts=True
    )
    last, owner = first + frames - 1, np.repeat(np.arange(len(tracks)), frames)
    corners = np.union1d(
        np.flatnonzero((np.arange(len(x)) - first[owner]) % _STEP_FRAMES == 0), last
    )
    steps = np.hypot(np.diff(x[corners]), np.diff(y[corners])) * (np.diff(owner[corners]) == 0)
    distance = np.bincount(owner[corners[1:]], steps, len(tracks))
    return {
        "track": tracks,
        "start": time[first],
        "end": time[last],
        "frames": frames,
        "first_x": x[first],
        "first_y": y[first],
        "last_x": x[last],
        "last_y": y[last],
        "distance": distance.round(2),
        "speed": (distance / np.maximum(time[last] - time[first], 1e-9)).round(6),
        "mean_area": (np.bincount(owner, area, len(tracks)) / frames).round(1),
    }
