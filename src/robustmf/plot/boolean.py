"""Pictures of the patterns in binary data."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from numpy.typing import ArrayLike
from scipy import sparse

from robustmf._engine.types import MatrixLike
from robustmf._files.sorted_matrix import sort_by_pattern
from robustmf.plot.canvas import STRUCTURE, axes_or_new

_PIXELS = 400
_OUTSIDE = "#343a40"


def pattern_matrix(
    matrix: MatrixLike, memberships: ArrayLike, components: ArrayLike, *, ax: Axes | None = None
) -> Axes:
    """The matrix with each pattern's rows and columns together; blue inside a pattern.

    In a large matrix a pixel shows its cells' share of ones, and the rows and columns that are in
    no pattern take a third of the picture at most. A sparse matrix stays sparse.
    """
    ax = axes_or_new(ax, (7, 5))
    ones = sparse.csr_array((matrix if sparse.issparse(matrix) else np.asarray(matrix)) == 1)
    members = np.asarray(memberships, bool), np.asarray(components, bool)
    picture = sort_by_pattern(ones, *members, (_PIXELS, _PIXELS))
    covered = picture.covered[..., None]
    ink = covered * to_rgb(STRUCTURE) + (1 - covered) * to_rgb(_OUTSIDE)
    shade = picture.ink[..., None] * (0.45 + 0.55 * covered)
    ax.imshow(np.clip(1 - shade * (1 - ink), 0, 1), aspect="auto", interpolation="nearest")
    ax.set(xticks=[], yticks=[])
    ax.set(xlabel=f"{ones.shape[1]:,} columns", ylabel=f"{ones.shape[0]:,} rows")
    ax.spines[:].set_visible(True)
    return ax


def bias(rates: ArrayLike, label: str = "row", *, ax: Axes | None = None) -> Axes:
    """How `row_bias_` or `column_bias_` is spread; `label` says which it is."""
    ax = axes_or_new(ax, (4, 3))
    rates = np.asarray(rates, float)
    ax.hist(rates, bins=30, range=(0, rates.max() or 1), color=STRUCTURE)
    ax.set(xlabel=f"{label} bias", ylabel=f"{label}s")
    return ax
