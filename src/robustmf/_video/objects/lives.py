"""Where tracks begin and end."""

import numpy as np
from numba.extending import register_jitable

from robustmf._engine.jit import compiled
from robustmf._video.objects.geometry import Box, copy_box, gap, remember, size
from robustmf._video.objects.tuning import TUNING


@compiled
def keep_living(tracks: np.ndarray, homes: np.ndarray, living: np.ndarray) -> int:
    """Copy the tracks that go on into `living`, oldest first, and return how many they are."""
    kept = 0
    for t, track in enumerate(tracks):
        frames, seconds = TUNING.patience_frames, TUNING.patience_seconds
        ends = track.frames_lost > frames and track.seconds_lost > seconds
        # What was seen briefly is waited for as briefly.
        ends |= track.frames_lost > max(2 * track.sightings - 5, 0)
        unseen = min(track.frames_unseen / frames, track.seconds_unseen / seconds)
        long_unseen = unseen > TUNING.merged_patience_factor
        parent, track.parent = track.parent, -1
        for e in range(t if parent >= 0 or long_unseen else 0):
            is_parent = tracks[e].number == parent
            # It has become one with an older track.
            ends |= homes[t] >= 0 and homes[e] == homes[t] and (is_parent or long_unseen)
            if is_parent and gap(track, tracks[e]) < TUNING.near * size(tracks[e]):
                track.parent = parent
        if not ends:
            living[kept] = track
            kept += 1
    return kept


@compiled
def begin(
    blobs: np.ndarray, older: np.ndarray, number: int, tracks: np.ndarray, sightings: np.ndarray
) -> None:
    """Fill a track and a sighting for each blob, numbering them from `number`."""
    for b, blob in enumerate(blobs):
        track, sighting = tracks[b], sightings[b]
        track.number = sighting.track = number + b
        track.sightings, track.peak_area, sighting.shared = 1, blob.area, -1
        track.least_x = track.most_x = blob.x
        track.least_y = track.most_y = blob.y
        copy_box(blob, track)
        copy_box(blob, sighting)
        remember(track, blob)
        track.parent = sighting.beside = _parent(blob, older)
        sighting.has_parent = track.parent >= 0


@register_jitable
def _parent(blob: Box, older: np.ndarray) -> int:
    parent, largest = -1, 0.0
    for track in older:
        if gap(blob, track) < TUNING.touching * size(track) and track.area > largest:
            parent, largest = track.number, track.area
    return parent


@compiled
def note_neighbours(sightings: np.ndarray) -> None:
    for sighting in sightings:
        nearest = TUNING.near
        for other in sightings[: len(sightings) if not sighting.has_parent else 0]:
            if other.area > sighting.area and gap(sighting, other) < nearest * size(other):
                sighting.beside, nearest = other.track, gap(sighting, other) / size(other)
