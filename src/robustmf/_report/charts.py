"""Charts for a report. Each function packs its data for charts.js, which draws it in the page.

A chart is drawn at the width that it gets, so its text keeps its size on a phone.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike
from PIL import ImageColor

from robustmf._report.pictures import picture_uri
from robustmf._report.templates import part, readable

STRUCTURE = "#2563a8"
OUTLIER = "#c9400c"

_MOST_POINTS = 1000
# A heat map's blocks down and across; each is still a pixel wide on a phone.
_MOST_BLOCKS = (200, 240)


def timeline(
    x: ArrayLike,
    y: ArrayLike,
    *,
    x_label: str,
    y_label: str,
    spans: Iterable[Sequence[float]] = (),
    marks: Iterable[float] = (),
    area: bool = True,
    log: bool = False,
    clock: bool = False,
    id: str = "",
) -> Markup:
    """`y` against a rising `x`, with (start, end) `spans` shaded and `marks` dashed.

    A long series keeps each stretch's peak. With `clock`, `x` is in seconds and reads as M:SS.
    """
    x, y = np.asarray(x, float), np.asarray(y, float)
    finite = np.isfinite(y)
    x, y = x[finite], y[finite]
    kept = np.arange(len(y))
    if len(y) > _MOST_POINTS:
        peaks = [each[y[each].argmax()] for each in np.array_split(kept, _MOST_POINTS)]
        kept = np.unique([0, *peaks, len(y) - 1])
    spec = {
        "kind": "timeline",
        "x": x[kept].round(6).tolist(),
        "y": _rounded(y[kept]),
        "spans": [[float(span[0]), float(span[1])] for span in spans],
        "marks": list(map(float, marks)),
        "area": area,
        "log": bool(log),
        "clock": clock,
    }
    return _chart(spec, x_label, y_label, 170, id)


def histogram(
    values: ArrayLike, *, x_label: str, y_label: str, bins: int = 30, id: str = ""
) -> Markup:
    """How `values` are spread; `y_label` says what is counted."""
    values = np.asarray(values, float)
    counts, edges = np.histogram(values[np.isfinite(values)], bins)
    spec = {"kind": "histogram", "edges": _rounded(edges), "counts": counts.tolist()}
    return _chart(spec, x_label, y_label, 170, id)


def bars(labels: Iterable[Any], values: ArrayLike, texts: Iterable[Any] | None = None) -> Markup:
    """A bar for each label, as long as its value, which is written beside it or else `texts` is."""
    values = np.asarray(values)
    lengths = np.nan_to_num(values.astype(float)).clip(0)
    texts = map(readable, values) if texts is None else texts
    return part("bars", zip(labels, lengths / (lengths.max(initial=0) or 1), texts, strict=True))


def scatter(
    x: ArrayLike,
    y: ArrayLike,
    flagged: ArrayLike,
    *,
    x_label: str,
    y_label: str,
    names: Sequence[Any] | np.ndarray | None = None,
    band: tuple[ArrayLike, ArrayLike, ArrayLike] | None = None,
    id: str = "",
) -> Markup:
    """Points, with the `flagged` ones in orange, over a `band` of (rising x, low, high).

    Of many points an even sample of each kind is drawn. A flagged point that would squash the
    others is a triangle at the edge. Pointing at one gives its name and its true values.
    """
    x, y, flagged = np.asarray(x, float), np.asarray(y, float), np.asarray(flagged, bool)
    finite = np.isfinite(x) & np.isfinite(y)
    kinds = np.flatnonzero(finite & ~flagged), np.flatnonzero(finite & flagged)
    kept = np.concatenate([each[:: 1 + 2 * len(each) // _MOST_POINTS] for each in kinds])
    kept = kept[np.argsort(x[kept], kind="stable")]
    edges = np.array(band if band is not None else [[], [], []], float)
    edges = edges[:, np.isfinite(edges).all(axis=0)]
    spec = {
        "kind": "scatter",
        "x": _rounded(x[kept]),
        "y": _rounded(y[kept]),
        "flagged": flagged[kept].astype(int).tolist(),
        "names": None if names is None else [str(names[index]) for index in kept],
        "band": list(map(_rounded, edges)),
    }
    return _chart(spec, x_label, y_label, 220, id)


def heat_map(
    states: ArrayLike,
    legend: Mapping[str, str],
    *,
    x_label: str,
    y_label: str,
    x_names: Sequence[Any] | np.ndarray | None = None,
    y_names: Sequence[Any] | np.ndarray | None = None,
    strength: ArrayLike | None = None,
    strength_label: str = "",
    id: str = "",
) -> Markup:
    """A matrix of `states`, each an index into `legend`, which maps a meaning to a colour.

    `strength`, from 0 to 1, fades a cell towards white. A large matrix is drawn in blocks, each
    with its highest state, so that a lone cell shows, and its mean strength.
    """
    blocks = np.asarray(states).astype(np.uint8)
    shade = None if strength is None else np.nan_to_num(np.asarray(strength, float)).clip(0, 1)
    axes = []
    for axis, names in enumerate((y_names, x_names)):
        length = blocks.shape[axis]
        starts = np.arange(0, length, -(-length // _MOST_BLOCKS[axis]))
        ends = np.r_[starts[1:], length]
        blocks = np.maximum.reduceat(blocks, starts, axis)
        if shade is not None:
            shade = np.add.reduceat(shade, starts, axis) / np.expand_dims(ends - starts, 1 - axis)
        names = range(1, length + 1) if names is None else names
        axes.append(
            {
                "starts": starts.tolist(),
                "first": [str(names[index]) for index in starts],
                "last": [str(names[index - 1]) for index in ends],
            }
        )
    colours = np.array([ImageColor.getcolor(colour, "RGB") for colour in legend.values()])[blocks]
    if shade is not None:
        colours = 255 - (255 - colours) * shade[..., None]
    spec = {
        "kind": "heatMap",
        "picture": picture_uri(colours.round().astype(np.uint8), lossless=True),
        "down": axes[0],
        "across": axes[1],
        "meanings": list(legend),
        "states": blocks.tolist(),
        "percent": None if shade is None else (100 * shade).round().astype(int).tolist(),
        "strengthLabel": strength_label,
    }
    rows = len(blocks)
    return _chart(spec, x_label, y_label, 60 + (18 * rows if rows <= 40 else 400), id, legend)


def _chart(
    spec: dict[str, Any],
    x_label: str,
    y_label: str,
    height: int,
    id: str,
    legend: Mapping[str, str] | None = None,
) -> Markup:
    spec = spec | {"xLabel": x_label, "yLabel": y_label, "height": height}
    return part("chart", spec, id, f"A chart of {y_label} by {x_label}", legend)


def _rounded(values: np.ndarray) -> list[float]:
    """Eight digits are more than a chart shows, and half as long as a float's own."""
    return [float(f"{value:.8g}") for value in values.tolist()]
