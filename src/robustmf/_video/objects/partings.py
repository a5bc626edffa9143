"""Objects that came into view touching, told apart with hindsight.

They are one blob and one track until they part. Their sizes and their order are known from then
on, so the blob's earlier boxes can be shared out between them.
"""

import numpy as np

from robustmf._video.objects.tuning import TUNING

_AXES = ("left", "right", "x"), ("top", "bottom", "y")


def traced_back(sightings: np.ndarray) -> np.ndarray:
    """The sightings, with each track that came out of another extended back into that one."""
    rows = sightings[np.lexsort((sightings["frame"], sightings["track"]))]
    tracks, frames = rows["track"].copy(), rows["frame"].copy()
    begins = np.diff(tracks, prepend=-1) != 0
    by_frame = np.argsort(frames, kind="stable")
    in_order, added = frames[by_frame], []
    for first in by_frame[(begins & rows["has_parent"])[by_frame]]:
        present = by_frame[slice(*np.searchsorted(in_order, [frames[first], frames[first] + 1]))]
        older = present[~begins[present]]
        cover = _cover(rows[first], rows[older - 1])
        if cover.max(initial=0) < TUNING.covered:
            continue
        parent = older[cover.argmax()]
        pair = rows[[parent, first]]
        before = rows[np.searchsorted(tracks, tracks[parent]) : parent]
        # Only as far back as the blob was clearly more than either of them.
        enough = pair["area"].max() + TUNING.showing * pair["area"].min()
        together = before[np.flatnonzero(before["area"] < enough).max(initial=-1) + 1 :]
        added.append(_part(together, pair, 1))
        together[:] = _part(together, pair, 0)
    return np.concatenate([rows, *added])


def _cover(box: np.void, others: np.ndarray) -> np.ndarray:
    """The share of the box that lies in each of the others."""
    share = np.ones(len(others))
    for low, high, _ in _AXES:
        overlap = np.minimum(box[high], others[high]) - np.maximum(box[low], others[low])
        share *= overlap.clip(0) / (box[high] - box[low])
    return share


def _part(blobs: np.ndarray, pair: np.ndarray, which: int) -> np.ndarray:
    """One of the pair in each blob, at the same end of it as when they parted."""
    own, part = pair[which], blobs.copy()
    part["track"], part["shared"] = own["track"], 0
    part["area"] *= own["area"] / pair["area"].sum()
    for low, high, centre in _AXES:
        length, room = own[high] - own[low], blobs[high] - blobs[low]
        before, after = own[low] - pair[low].min(), pair[high].max() - own[high]
        lengths = np.minimum(length, room)
        part[low] += (room - lengths) * (before / (before + after) if before + after else 1 / 2)
        part[high] = part[low] + lengths
        part[centre] = part[low] + lengths * (own[centre] - own[low]) / length
    return part
