"""Pictures of the patterns in binary data."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from numpy.typing import ArrayLike
from scipy import sparse

from robustmf.plot.canvas import STRUCTURE, axes_or_new

_PIXELS = 400
_OUTSIDE = "#343a40"


def pattern_matrix(
    matrix: Any, memberships: ArrayLike, components: ArrayLike, *, ax: Axes | None = None
) -> Axes:
    """The matrix with each pattern's rows and columns together; blue inside a pattern.

    In a large matrix a pixel shows its cells' share of ones, and the rows and columns that are in
    no pattern take a third of the picture at most. A sparse matrix stays sparse.
    """
    ax = axes_or_new(ax, (7, 5))
    ones = sparse.csr_array((matrix if sparse.issparse(matrix) else np.asarray(matrix)) == 1)
    in_rows, in_columns = np.asarray(memberships, bool), np.asarray(components, bool).T
    down, across = _averager(in_rows, ones.sum(axis=1)), _averager(in_columns, ones.sum(axis=0))
    density = (down @ ones @ across.T).toarray()
    covered = np.minimum((down @ in_rows) @ (across @ in_columns).T, 1)[..., None]
    ink = covered * to_rgb(STRUCTURE) + (1 - covered) * to_rgb(_OUTSIDE)
    darkest = np.percentile(density[density > 0], 99) if density.any() else 1
    shade = np.minimum(density / darkest, 1)[..., None] * (0.45 + 0.55 * covered)
    ax.imshow(np.clip(1 - shade * (1 - ink), 0, 1), aspect="auto", interpolation="nearest")
    ax.set(xticks=[], yticks=[])
    ax.set(xlabel=f"{len(in_columns):,} columns", ylabel=f"{len(in_rows):,} rows")
    ax.spines[:].set_visible(True)
    return ax


def _averager(member: np.ndarray, busyness: np.ndarray) -> sparse.csr_array:
    """A matrix that sorts lines by their patterns and averages them into pixels."""
    order = np.lexsort((-busyness, *~member.T[::-1]))
    n_inside = int(member.any(axis=1).sum())
    n_outside = len(order) - n_inside
    width = np.ones(len(order))
    if n_inside and n_outside and len(order) > _PIXELS:
        width[n_inside:] = min(1, n_inside / n_outside / 2)
    edges = np.cumsum(width) - width
    pixel = (edges * min(1, _PIXELS / width.sum())).astype(int)
    return sparse.csr_array((1 / np.bincount(pixel)[pixel], (pixel, order)))


def bias(rates: ArrayLike, label: str = "row", *, ax: Axes | None = None) -> Axes:
    """How `row_bias_` or `column_bias_` is spread; `label` says which it is."""
    ax = axes_or_new(ax, (4, 3))
    rates = np.asarray(rates, float)
    ax.hist(rates, bins=30, range=(0, rates.max() or 1), color=STRUCTURE)
    ax.set(xlabel=f"{label} bias", ylabel=f"{label}s")
    return ax
