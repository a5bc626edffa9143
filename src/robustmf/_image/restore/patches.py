"""Comparing and pasting square patches of a picture. A patch is named by its top left corner."""

import numpy as np

from robustmf._engine.jit import compiled


@compiled
def patch_distances(
    distances: np.ndarray, grey: np.ndarray, trust: np.ndarray, corners: np.ndarray, side: int
) -> None:
    """Add each patch's squared distance to its shifted copies, weighted by its own `trust`.

    `distances` is patches x shifts x shifts, with no shift at the centre.
    """
    shifts = distances.shape[1]
    reach = shifts // 2
    for patch in range(len(corners)):
        for y in range(corners[patch, 0], corners[patch, 0] + side):
            for x in range(corners[patch, 1], corners[patch, 1] + side):
                value, weight = grey[y, x], trust[y, x]
                for down in range(shifts):
                    others, sums = grey[y + down - reach, x - reach :], distances[patch, down]
                    for across in range(shifts):
                        gap = others[across] - value
                        sums[across] += weight * gap * gap


@compiled
def paste_patches(
    sums: np.ndarray,
    totals: np.ndarray,
    patches: np.ndarray,
    weights: np.ndarray,
    corners: np.ndarray,
) -> None:
    """Add weighted patches (patches x side x side x C) to `sums`, and their weights to `totals`."""
    for patch in range(len(corners)):
        for row in range(patches.shape[1]):
            for column in range(patches.shape[2]):
                y, x = corners[patch, 0] + row, corners[patch, 1] + column
                totals[y, x] += weights[patch]
                for channel in range(patches.shape[3]):
                    sums[y, x, channel] += weights[patch] * patches[patch, row, column, channel]
