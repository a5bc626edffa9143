"""Places that stay marked by small things which go nowhere, as by the digits of a clock."""

from itertools import product

import numpy as np

from robustmf._video.objects.blobs import find_blobs
from robustmf._video.objects.tuning import TUNING
from robustmf._video.runs import Runs

Rectangle = list[int]  # x, y, width, height

# Places are mapped on a grid with at most this many cells along the frame's longer side.
_MAP_CELLS = 480


def in_fixtures(
    sightings: np.ndarray, still: np.ndarray, shape: tuple[int, int], frames: int
) -> tuple[np.ndarray, list[Rectangle]]:
    """Which sightings lie in a place that the `still` ones keep marking, and those places."""
    cell = max(max(shape) / _MAP_CELLS, 1)
    left, top = (np.floor(sightings[side] / cell).astype(np.int32) for side in ("left", "top"))
    right, bottom = (np.ceil(sightings[s] / cell).astype(np.int32) for s in ("right", "bottom"))

    # Each box adds one to the cells under it: its corners are marked, and then summed.
    corners = np.zeros([int(length / cell) + 3 for length in shape], np.int64)
    for (rows, up), (columns, back) in product(((top, 1), (bottom, -1)), ((left, 1), (right, -1))):
        np.add.at(corners, (rows[still], columns[still]), up * back)
    frames_marked = corners.cumsum(axis=0).cumsum(axis=1)
    often = np.clip(TUNING.fixture_share * frames, TUNING.fewest_frames, TUNING.fixture_frames)

    fixed, fixtures = np.zeros(len(sightings), bool), []
    places = find_blobs([Runs.of(frames_marked > often)])[["left", "top", "right", "bottom"]]
    for x, y, x_stop, y_stop in places.tolist():
        height = y_stop - y
        near = np.flatnonzero((top >= y - height) & (bottom <= y_stop + height))
        overhang = np.maximum(x - left[near], right[near] - x_stop)
        # A clock's slower digits stand on the same line as those that tick.
        fixed[near] |= overhang <= height * np.where(still[near], TUNING.line_length, 1)
        fixtures.append([round(cell * length) for length in (x, y, x_stop - x, height)])
    return fixed, fixtures


def without(sightings: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    """The sightings that are not `fixed`, with a track cut in two where it stayed in a fixture.

    An object that leaves by a fixture hands its track to it, and the next one may take it on.
    """
    order = np.argsort(sightings["track"], kind="stable")
    rows, left_out = sightings[order[~fixed[order]]], np.cumsum(fixed[order])[~fixed[order]]
    stayed = np.diff(left_out, prepend=0) > TUNING.patience_frames
    numbers = np.cumsum(stayed | (np.diff(rows["track"], prepend=-1) != 0))
    # Each neighbour's own row in the same frame gives its new number.
    own, neighbour = (
        rows[name].astype(np.int64) << 32 | rows["frame"] for name in ("track", "beside")
    )
    found = np.searchsorted(own, neighbour, "right") - 1
    rows["beside"] = np.where(rows["track"][found] == rows["beside"], numbers[found], -1)
    rows["track"] = numbers
    return rows
