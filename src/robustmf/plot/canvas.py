"""Axes and colours that the plots share."""

from matplotlib.axes import Axes

STRUCTURE = "#2563a8"
OUTLIER = "#d9480f"
MUTED = "#868e96"


def axes_or_new(ax: Axes | None, size: tuple[float, float] = (7, 3)) -> Axes:
    """`ax`, or the axes of a new pyplot figure; with `ax`, pyplot is never imported."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=size, layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax
