"""How a fit went."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from robustmf.plot.canvas import STRUCTURE, axes_or_new

History = ArrayLike | Mapping[str, ArrayLike]


def convergence(history: History, label: str = "objective", *, ax: Axes | None = None) -> Axes:
    """A model's `history_` against the iteration; on a log scale if it falls a hundredfold.

    Of several records, the one called `label` is drawn, else the change, else the first.
    """
    ax = axes_or_new(ax)
    if isinstance(history, Mapping):
        label = next(name for name in (label, "change", *history) if name in history)
        history = history[label]
    values = np.asarray(history, float)
    ax.plot(np.arange(1, len(values) + 1), values, ".-", color=STRUCTURE)
    finite = values[np.isfinite(values)]
    if finite.size and 0 < 100 * finite.min() < finite.max():
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="iteration", ylabel=label)
    return ax
