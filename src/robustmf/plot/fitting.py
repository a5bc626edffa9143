"""How a fit went."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from robustmf.plot.canvas import STRUCTURE, axes_or_new


def convergence(history: ArrayLike, label: str = "objective", *, ax: Axes | None = None) -> Axes:
    """A model's `history_` against the iteration; on a log scale if it falls a hundredfold."""
    ax = axes_or_new(ax)
    values = np.asarray(history, float)
    ax.plot(np.arange(1, len(values) + 1), values, ".-", color=STRUCTURE)
    finite = values[np.isfinite(values)]
    if finite.size and 0 < 100 * finite.min() < finite.max():
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="iteration", ylabel=label)
    return ax
