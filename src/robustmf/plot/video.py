"""Pictures of a separated video or image."""

from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from robustmf._files.display import Display, as_rgb, marked
from robustmf.plot.canvas import MUTED, OUTLIER, axes_or_new

_MOST_POINTS = 2000


def activity(
    share: ArrayLike,
    times: ArrayLike | None = None,
    events: Iterable[Sequence[float]] = (),
    *,
    ax: Axes | None = None,
) -> Axes:
    """The share of each frame that is foreground, with each event's (start, end) shaded.

    `share` may also be the T x H x W masks themselves. Without `times`, frames are counted.
    """
    ax = axes_or_new(ax)
    share = np.asarray(share)
    percent = 100 * share.reshape(len(share), -1).mean(axis=1)
    position = np.arange(len(percent)) if times is None else np.asarray(times)
    # Taking each stretch's peak keeps a brief visit visible in a long video.
    starts = np.arange(0, len(percent), len(percent) // _MOST_POINTS + 1)
    peaks = np.maximum.reduceat(percent, starts)
    spans = [(event[0], event[1] - event[0]) for event in events]
    ax.broken_barh(spans, (0, 1), transform=ax.get_xaxis_transform(), color=MUTED, alpha=0.15, lw=0)
    ax.fill_between(position[starts], peaks, color=OUTLIER, alpha=0.35, lw=0)
    ax.plot(position[starts], peaks, color=OUTLIER, lw=1)
    ax.margins(x=0)
    ax.set_ylim(0, max(1.05 * peaks.max(), 0.1))
    ax.set(xlabel="frame" if times is None else "seconds", ylabel="foreground, %")
    return ax


def separation(
    picture: ArrayLike, structure: ArrayLike, mask: ArrayLike, *, ax: Axes | None = None
) -> Axes:
    """Side by side: a frame or picture, its background or repair, and its mask, tinted."""
    ax = axes_or_new(ax, (10, 3))
    display = Display(np.asarray(picture))
    shown, behind = (as_rgb(display(np.asarray(part))) for part in (picture, structure))
    ax.imshow(np.hstack([shown, behind, marked(shown, np.asarray(mask))]))
    ax.set_xticks(shown.shape[1] * np.array([0.5, 1.5, 2.5]), ["input", "structure", "mask"])
    ax.set_yticks([])
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax
