"""Which blob of a new frame each track is in."""

import math

import numpy as np
from numba.extending import register_jitable

from robustmf._engine.jit import compiled
from robustmf._video.objects.geometry import move, share_inside, size
from robustmf._video.objects.tuning import TUNING


@compiled
def predict(tracks: np.ndarray, blobs: np.ndarray, seconds: float) -> np.ndarray:
    """Move the tracks on, and return how well each fits each blob, from 0 for not at all to 1."""
    fits = np.zeros((len(tracks), len(blobs)))
    for t, track in enumerate(tracks):
        move(track, track.vx * seconds, track.vy * seconds)
        track.frames_unseen, track.frames_lost = track.frames_unseen + 1, track.frames_lost + 1
        track.seconds_unseen += seconds
        track.seconds_lost += seconds
        # How far out the prediction may be, in pixels, and what a good fit is then worth.
        doubt = 1 + TUNING.drift * math.hypot(track.vx, track.vy) * track.seconds_unseen
        worth = 1.0 if track.frames_lost == 1 else TUNING.lost_worth
        if track.sightings == 1:
            doubt, worth = TUNING.first_reach * size(track), TUNING.new_worth
        width, height = track.right - track.left, track.bottom - track.top
        for b, blob in enumerate(blobs):
            across = abs(blob.left - track.left) + abs(blob.right - track.right)
            down = abs(blob.top - track.top) + abs(blob.bottom - track.bottom)
            misfit = across / (width + blob.right - blob.left + 2 * doubt)
            misfit += down / (height + blob.bottom - blob.top + 2 * doubt)
            if misfit < 1 and blob.area > TUNING.remnant * track.peak_area:
                likeness = _ratio(blob.area, track.area) * _ratio(blob.right - blob.left, width)
                likeness *= _ratio(blob.bottom - blob.top, height)
                fits[t, b] = worth * (1 - misfit) * likeness
    return fits


@register_jitable
def _ratio(one: float, other: float) -> float:
    return min(one, other) / max(one, other)


@compiled
def place_the_rest(
    tracks: np.ndarray, blobs: np.ndarray, homes: np.ndarray, large: float
) -> np.ndarray:
    """Find a home for tracks that got no blob of their own, and return each blob's track count.

    `homes` holds each track's blob, or -1. An object may have changed its shape, or run into
    another; only one that has moved, or has `large` pixels, is followed into another's blob.
    """
    counts, loads = np.zeros(len(blobs), np.int64), np.zeros(len(blobs))
    for t, home in enumerate(homes):
        if home >= 0:
            counts[home] += 1
            loads[home] += tracks[t].area
    for t, track in enumerate(tracks):
        if homes[t] >= 0 or track.sightings < 2:
            continue
        proven = track.travel > TUNING.proof * size(track) or track.area > large
        best = TUNING.covered
        for b, blob in enumerate(blobs):
            share = share_inside(track, blob)
            if counts[b] == 0 and blob.area > TUNING.remnant * track.peak_area:
                share = max(share, share_inside(blob, track))
            elif not proven or loads[b] + track.area > TUNING.crowding * blob.area:
                continue
            if share > best and (proven or track.area > TUNING.remnant * blob.area):
                best, homes[t] = share, b
        if homes[t] >= 0:
            counts[homes[t]] += 1
            loads[homes[t]] += track.area
    return counts
