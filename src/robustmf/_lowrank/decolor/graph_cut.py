"""The best two-way labelling of a lattice, exactly, as a minimum cut (Greig and others, 1989)."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from robustmf._lowrank.decolor import max_flow

# Flows are whole numbers, so that no rounding is left over. This many make one link.
_LINK = 1 << 22


def best_labels(gain: np.ndarray, axes: Sequence[int]) -> np.ndarray:
    """The set of cells with the largest total `gain`, less 1 for each link that leaves it.

    Cells one step apart along any of `axes` are linked. Of equally good sets it is the largest.
    """
    axes = [axis for axis in axes if gain.shape[axis] > 1]
    if not axes:
        return gain >= 0
    capacity = np.full((*gain.shape, len(axes), 2), _LINK, np.int32)
    steps = np.empty((len(axes), 2), np.int64)
    for k, axis in enumerate(axes):
        edges = np.moveaxis(capacity, axis, 0)
        edges[0, ..., k, 0] = edges[-1, ..., k, 1] = 0
        steps[k] = np.array([-1, 1]) * math.prod(gain.shape[axis + 1 :])
    # A gain that outweighs all of a cell's links decides its label, however large it is.
    decisive = steps.size + 1
    excess = np.rint(np.clip(gain, -decisive, decisive) * _LINK).astype(np.int32).ravel()
    height, queue = np.empty_like(excess), np.empty(gain.size, np.int64)
    graph = height, excess, capacity.reshape(gain.size, -1), steps.ravel(), queue
    # Flow that is walled in only climbs, so fresh heights soon pay for themselves.
    while active := max_flow.measure_heights(*graph):
        max_flow.push_downhill(*graph, active, 4 * active + gain.size // 64)
    return (height == gain.size).reshape(gain.shape)


def neighbours_vote(labels: np.ndarray, axes: Sequence[int]) -> np.ndarray:
    """For each cell, how many of its linked cells are in the set less how many are not."""
    signs = 2 * labels.astype(np.int8) - 1
    votes = (ndimage.correlate1d(signs, [1, 0, 1], axis, mode="constant") for axis in axes)
    return sum(votes, np.zeros_like(signs))
