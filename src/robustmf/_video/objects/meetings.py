"""Who is who after objects have shared a blob, judged again with hindsight.

The tracker has to decide in the frame where they part. A few frames later, each one's speed and
shape are known as well, and can be compared with those of the objects that went in.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from robustmf._video.objects.blobs import BOX
from robustmf._video.objects.tuning import TUNING


class _Ends(NamedTuple):
    """Objects as they were in the frames next to a meeting."""

    frame: np.ndarray
    centre: np.ndarray
    velocity: np.ndarray  # pixels a frame
    shape: np.ndarray  # the logs of the width, the height and the area
    unrest: np.ndarray  # the standard deviation of `shape`

    @classmethod
    def of(cls, rows: np.ndarray, nearest: np.ndarray, furthest: np.ndarray) -> "_Ends":
        furthest = nearest + (furthest - nearest).clip(-TUNING.hindsight, TUNING.hindsight)
        seen = rows[np.linspace(nearest, furthest, TUNING.hindsight + 1).round().astype(int)]
        centres = np.stack([seen["x"], seen["y"]], axis=-1)
        velocity = (centres[-1] - centres[0]) / (seen["frame"][-1] - seen["frame"][0])[:, None]
        sides = seen["right"] - seen["left"], seen["bottom"] - seen["top"]
        shapes = np.log(np.stack([*sides, seen["area"]], axis=-1))
        return cls(seen["frame"][0], centres[0], velocity, np.median(shapes, 0), shapes.std(0))

    def take(self, which: np.ndarray) -> "_Ends":
        return _Ends._make(part[which] for part in self)


def untangled(sightings: np.ndarray) -> np.ndarray:
    """The sightings, track by track, with tracks swapped where they came out the wrong way."""
    rows = sightings[np.lexsort((sightings["frame"], sightings["track"]))]
    firsts, lasts = _stretches_alone(rows)
    # A passage leads from one stretch, through others' blobs, to the next of the same track.
    before = np.flatnonzero(rows["track"][lasts[:-1]] == rows["track"][firsts[1:]])
    if len(before) < 2:
        return rows
    entries, exits = lasts[before], firsts[before + 1]
    going = _Ends.of(rows, entries, firsts[before])
    coming = _Ends.of(rows, exits, lasts[before + 1])
    leads_to = np.arange(len(before))
    for meeting in _meetings(rows, entries, exits):
        from scipy.optimize import linear_sum_assignment  # Late, as in `best_pairs`.

        costs = _costs(going.take(meeting[:, None]), coming.take(meeting[None]))
        costs -= TUNING.first_impression * np.eye(len(meeting))
        leads_to[meeting] = meeting[linear_sum_assignment(costs)[1]]
    return _relinked(rows, entries, exits, leads_to)


def _stretches_alone(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first and last row of each stretch that is long enough to show a speed."""
    alone = rows["shared"] < 0
    goes_on = alone[1:] & alone[:-1] & (rows["track"][1:] == rows["track"][:-1])
    edges = np.flatnonzero(np.diff(goes_on, prepend=False, append=False)).reshape(-1, 2)
    firsts, lasts = edges[edges[:, 1] - edges[:, 0] >= 2].T
    return firsts, lasts


def _meetings(rows: np.ndarray, entries: np.ndarray, exits: np.ndarray) -> list[np.ndarray]:
    """Groups of passages that are connected by the blobs which they shared."""
    merged = np.flatnonzero(rows["shared"] >= 0)
    passage = np.searchsorted(entries, merged) - 1
    inside = (passage >= 0) & (merged < exits[passage])
    merged, passage = merged[inside], passage[inside]
    blobs = rows["frame"][merged].astype(np.int64) * TUNING.most_blobs + rows["shared"][merged]
    _, first, blob = np.unique(blobs, return_index=True, return_inverse=True)
    links = coo_array((np.ones(len(blob)), (passage, passage[first][blob])), (len(entries),) * 2)
    labels = connected_components(links, directed=False)[1]
    groups = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    return [group for group in groups if 1 < len(group) <= TUNING.most_blobs]


def _costs(going: _Ends, coming: _Ends) -> np.ndarray:
    """Each change in speed, place and shape, over the change that is usual."""
    frames = coming.frame - going.frame
    span = np.maximum(frames, 1)
    speed = (np.linalg.norm(going.velocity, axis=-1) + np.linalg.norm(coming.velocity, axis=-1)) / 2
    size = np.exp(going.shape[..., 2] / 2)
    drift = TUNING.turning * (speed + 0.01 * size) * np.sqrt(span + TUNING.hindsight)
    turn = np.linalg.norm(coming.velocity - going.velocity, axis=-1)
    walked = span[..., None] * (going.velocity + coming.velocity) / 2
    miss = np.linalg.norm(coming.centre - going.centre - walked, axis=-1)
    unrest = going.unrest + coming.unrest + TUNING.shape_noise
    costs = turn / drift + miss / (0.3 * drift * span + 0.1 * size)
    costs += (abs(coming.shape - going.shape) / unrest).sum(axis=-1)
    return np.where(frames > 0, costs, np.inf)


def _relinked(
    rows: np.ndarray, entries: np.ndarray, exits: np.ndarray, leads_to: np.ndarray
) -> np.ndarray:
    """Join each entry to its exit, by a straight line where that is another track's."""
    changed = np.flatnonzero(leads_to != np.arange(len(leads_to)))
    stops = np.searchsorted(rows["track"], rows["track"][exits], "right")
    kept, bridges = np.ones(len(rows), bool), []
    for passage in changed[np.argsort(rows["frame"][exits[leads_to[changed]]], kind="stable")]:
        kept[entries[passage] + 1 : exits[passage]] = False
        onward = leads_to[passage]
        entry, exit_ = rows[entries[passage]], rows[exits[onward]]
        rows["track"][exits[onward] : stops[onward]] = entry["track"]
        bridge = np.repeat(entry, exit_["frame"] - entry["frame"] - 1)
        bridge["frame"], bridge["shared"] = np.arange(entry["frame"] + 1, exit_["frame"]), 0
        for name, _ in BOX:
            ends = (entry["frame"], exit_["frame"]), (entry[name], exit_[name])
            bridge[name] = np.interp(bridge["frame"], *ends)
        bridges.append(bridge)
    return np.concatenate([rows[kept], *bridges])
