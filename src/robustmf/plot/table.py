"""Pictures of a table's outliers."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from robustmf.plot.canvas import MUTED, OUTLIER, STRUCTURE, axes_or_new

_STATES = {"as expected": "#f1f3f5", "missing": "#a5c8f0", "odd row": "#fcc419", "flagged": OUTLIER}
_MAX_POINTS = 3000
_MAX_NAMES = 40


def cell_map(
    flagged: ArrayLike,
    missing: ArrayLike | None = None,
    odd_rows: ArrayLike = (),
    names: Sequence[str] | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """A strip for each column, with the rows along it. A lone flag shows in a table of any size."""
    ax = axes_or_new(ax, (9, 4))
    flagged = np.asarray(flagged, bool)
    n_rows, n_columns = flagged.shape
    missing = np.zeros(flagged.shape, bool) if missing is None else np.asarray(missing, bool)
    odd = np.zeros((n_rows, 1), bool)
    odd[np.asarray(odd_rows, int)] = True
    shown = [_shares(flagged) > 0, _shares(odd) > 0, _shares(missing) >= 0.5]
    state = np.select(shown, [3, 2, 1])
    colours = ListedColormap(list(_STATES.values()))
    extent = 0.5, n_rows + 0.5, n_columns + 0.5, 0.5
    ax.imshow(
        state.T, colours, vmin=-0.5, vmax=3.5, extent=extent, aspect="auto", interpolation="nearest"
    )
    if names is not None and n_columns <= _MAX_NAMES:
        ax.set_yticks(range(1, n_columns + 1), [name[:28] for name in names], parse_math=False)
        ax.hlines(np.arange(1.5, n_columns), *extent[:2], "white", linewidth=2)
    else:
        ax.set_ylabel("column")
    ax.set_xlabel("row")
    keys = [Patch(color=colour, label=label) for label, colour in _STATES.items()]
    ax.legend(handles=keys, ncols=4, loc="lower left", bbox_to_anchor=(0, 1), frameon=False)
    return ax


def _shares(cells: np.ndarray) -> np.ndarray:
    """The share of marked cells behind each pixel."""
    for axis, pixels in enumerate((500, 200)):
        step = -(-cells.shape[axis] // pixels)
        cells = (
            np.add.reduceat(cells, np.arange(0, cells.shape[axis], step), axis, np.float32) / step
        )
    return cells


def column_band(
    values: ArrayLike,
    expected: ArrayLike,
    noise: float,
    flagged: ArrayLike,
    *,
    ax: Axes | None = None,
) -> Axes:
    """One column's values against what was expected, with a band of two deviations of noise.

    A value that would squash the picture is drawn as a triangle at its edge.
    """
    ax = axes_or_new(ax, (4, 3))
    values, expected = np.asarray(values, float), np.asarray(expected, float)
    flagged = np.asarray(flagged, bool) & np.isfinite(values)
    usual = np.flatnonzero(np.isfinite(values) & ~flagged)
    usual = usual[:: 1 + len(usual) // _MAX_POINTS]
    flags = np.flatnonzero(flagged)
    flags = flags[:: 1 + len(flags) // _MAX_POINTS]
    shown = expected[np.r_[usual, flags]] if len(usual) + len(flags) else expected
    ends = np.array([shown.min(), shown.max()])
    reach = np.ptp(ends) + 10 * noise or 1
    drawn = np.clip(values, ends[0] - reach, ends[1] + reach)

    ax.fill_between(
        ends, ends - 2 * noise, ends + 2 * noise, color=STRUCTURE, alpha=0.3, lw=0, zorder=3
    )
    ax.plot(expected[usual], drawn[usual], ".", color=MUTED, markersize=3, alpha=0.6, mew=0)
    beyond = np.sign(values - drawn)
    for side, marker in ((0, "o"), (1, "^"), (-1, "v")):
        some = flags[beyond[flags] == side]
        ax.plot(expected[some], drawn[some], marker, color=OUTLIER, markersize=4, mew=0, zorder=4)
    ax.set(xlabel="expected", ylabel="value")
    ax.locator_params(nbins=4)
    ax.ticklabel_format(scilimits=(-2, 4))
    return ax
