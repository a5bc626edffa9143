"""A binary matrix as a picture: sorted so that each pattern's lines lie together, and pooled."""

from typing import NamedTuple

import numpy as np
from scipy import sparse


class SortedMatrix(NamedTuple):
    # For each pixel: its share of ones over that of the fullest, and its share in patterns.
    ink: np.ndarray
    covered: np.ndarray
    # The first row of each line of pixels, and the first column.
    rows: np.ndarray
    columns: np.ndarray


def sort_by_pattern(
    ones: sparse.csr_array, memberships: np.ndarray, components: np.ndarray, shape: tuple[int, int]
) -> SortedMatrix:
    """At most `shape` pixels. If lines are pooled, those in no pattern take a third at most."""
    down, rows = _averager(memberships, ones.sum(axis=1), shape[0])
    across, columns = _averager(components.T, ones.sum(axis=0), shape[1])
    density = (down @ ones @ across.T).toarray()
    covered = np.minimum((down @ memberships) @ (across @ components.T).T, 1)
    fullest = np.percentile(density[density > 0], 99) if density.any() else 1
    return SortedMatrix(np.minimum(density / fullest, 1), covered, rows, columns)


def _averager(
    member: np.ndarray, busyness: np.ndarray, n_pixels: int
) -> tuple[sparse.csr_array, np.ndarray]:
    """A matrix that sorts lines by pattern and averages them, and each pixel's first line."""
    order = np.lexsort((-busyness, *~member.T[::-1]))
    n_inside = int(member.any(axis=1).sum())
    n_outside = len(order) - n_inside
    width = np.ones(len(order))
    if n_inside and n_outside and len(order) > n_pixels:
        width[n_inside:] = min(1, n_inside / n_outside / 2)
    edges = np.cumsum(width) - width
    pixel = (edges * min(1, n_pixels / width.sum())).astype(int)
    averager = sparse.csr_array((1 / np.bincount(pixel)[pixel], (pixel, order)))
    return averager, order[np.unique(pixel, return_index=True)[1]]
