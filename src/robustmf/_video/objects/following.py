"""Correcting tracks by the blobs that they are in.

Motion is read from a box's edges, not from its centre. When an object goes behind something, into
another or out of the picture, its centre jumps or slows, while at least one edge keeps going.
"""

import math

import numpy as np
from numba.extending import register_jitable

from robustmf._engine.jit import compiled
from robustmf._video.objects.geometry import Box, copy_box, move, remember, size
from robustmf._video.objects.tuning import TUNING

Edges = tuple[float, float]


@compiled
def correct(
    tracks: np.ndarray,
    blobs: np.ndarray,
    homes: np.ndarray,
    counts: np.ndarray,
    shape: tuple[int, int],
    sightings: np.ndarray,
) -> int:
    """Correct the tracks that have a home, fill a sighting for each, and return how many."""
    # The outermost of a blob's tracks answers for each of its edges.
    hulls, loads = np.full((len(blobs), 4), np.inf), np.zeros(len(blobs))
    for t, track in enumerate(tracks):
        if homes[t] >= 0:
            loads[homes[t]] += track.area
            for side, edge in enumerate((track.left, track.top, -track.right, -track.bottom)):
                hulls[homes[t], side] = min(hulls[homes[t], side], edge)
    found = 0
    for t, track in enumerate(tracks):
        if homes[t] < 0:
            continue
        blob, hull, alone = blobs[homes[t]], hulls[homes[t]], counts[homes[t]] == 1
        across = _shift(
            (track.left, track.right), (blob.left, blob.right), (hull[0], -hull[2]), shape[1], alone
        )
        down = _shift(
            (track.top, track.bottom), (blob.top, blob.bottom), (hull[1], -hull[3]), shape[0], alone
        )
        move(track, across, down)
        gain = max(1 / track.sightings, TUNING.velocity_gain)
        gain = (gain if alone else TUNING.merged_velocity_gain) / track.seconds_lost
        track.vx, track.vy = track.vx + gain * across, track.vy + gain * down
        track.frames_lost, track.seconds_lost = 0, 0

        sighting = sightings[found]
        found += 1
        sighting.track, sighting.shared = track.number, -1 if alone else homes[t]
        sighting.beside, sighting.has_parent = track.parent, track.parent >= 0
        if alone:
            sighting.travel = _travel(track, blob)
            _take_shape(track, blob)
            copy_box(blob, sighting)
        else:
            copy_box(track, sighting)
            sighting.area *= blob.area / loads[homes[t]]
    return found


@register_jitable
def _shift(expected: Edges, blob: Edges, hull: Edges, length: int, alone: bool) -> float:
    """Along one axis, the error in a track's place that the blob's two edges agree on."""
    low, high = blob[0] - expected[0], blob[1] - expected[1]
    # A blob that reaches far past its tracks holds something else as well.
    reach = np.inf if alone else 0.5 * (expected[1] - expected[0])
    knows_low = blob[0] > 0 and (low > 0 or (expected[0] == hull[0] and -low < reach))
    knows_high = blob[1] < length and (high < 0 or (expected[1] == hull[1] and high < reach))
    if knows_low and knows_high:
        return 0.0 if low * high < 0 else low if abs(low) < abs(high) else high
    return low if knows_low else high if knows_high else 0.0


@register_jitable
def _take_shape(track: Box, blob: Box) -> None:
    track.left, track.right = _drawn_to(
        (track.left, track.right), (blob.left, blob.right), (track.seen_left, track.seen_right)
    )
    track.top, track.bottom = _drawn_to(
        (track.top, track.bottom), (blob.top, blob.bottom), (track.seen_top, track.seen_bottom)
    )
    remember(track, blob)
    track.x, track.y = blob.x, blob.y
    gain = TUNING.growing_gain if blob.area > track.area else TUNING.shrinking_gain
    track.area += gain * (blob.area - track.area)
    track.peak_area = max(track.area, track.peak_area * (1 - TUNING.peak_decay))
    track.sightings, track.frames_unseen, track.seconds_unseen = track.sightings + 1, 0, 0


@register_jitable
def _drawn_to(expected: Edges, blob: Edges, before: Edges) -> Edges:
    low, high = blob[0] - expected[0], blob[1] - expected[1]
    gain = TUNING.growing_gain if high > low else TUNING.shrinking_gain
    # An edge that stands while the other closes in on it is where the object goes out of sight.
    if blob[1] == before[1] and blob[0] > before[0]:
        high = max(high, 0)
    if blob[0] == before[0] and blob[1] < before[1]:
        low = min(low, 0)
    return expected[0] + gain * low, expected[1] + gain * high


@register_jitable
def _travel(track: Box, blob: Box) -> float:
    """The new ground that the centre has reached, if it did not jump there.

    Only new ground counts, so that what shakes in place does not add up to a journey.
    """
    step_x = (blob.x - track.seen_x) / track.frames_unseen
    step_y = (blob.y - track.seen_y) / track.frames_unseen
    change = math.hypot(step_x - track.step_x, step_y - track.step_y)
    steady = min(change, math.hypot(step_x, step_y)) < TUNING.jump * size(blob)
    across = max(track.least_x - blob.x, blob.x - track.most_x, 0)
    down = max(track.least_y - blob.y, blob.y - track.most_y, 0)
    travel = math.hypot(across, down) if steady and track.frames_unseen == 1 else 0.0
    if math.hypot(step_x, step_y) > TUNING.rest * size(blob):
        track.step_x, track.step_y = step_x, step_y
    track.least_x, track.most_x = min(track.least_x, blob.x), max(track.most_x, blob.x)
    track.least_y, track.most_y = min(track.least_y, blob.y), max(track.most_y, blob.y)
    track.travel += travel
    return travel
