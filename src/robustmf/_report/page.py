"""The frame of every report: one page that needs no network and no other file."""

import base64
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

import robustmf
from robustmf.plot.fitting import History, convergence


@dataclass(frozen=True)
class Fit:
    """What the closing section says. `converged` is None for a method with no test of it."""

    method: str
    converged: bool | None
    details: Mapping[str, Any] = field(default_factory=dict)
    history: History = ()
    history_label: str = "objective"

    @classmethod
    def of(cls, model: Any, history_label: str = "objective", **details: Any) -> "Fit":
        """Describe a fitted estimator; `details` are more rows, with _ for a space."""
        rows = {"components": model.n_components_, "iterations": model.n_iter_} | details
        return cls(type(model).__name__, model.converged_, rows, model.history_, history_label)


def write_page(
    path: Path,
    template: str,
    *,
    title: str,
    facts: Mapping[str, Any],
    fit: Fit,
    notes: Sequence[str] = (),
    **context: Any,
) -> None:
    """Fill a template that extends page.html. `facts` are the headline figures, by label."""
    history = None
    records = fit.history.values() if isinstance(fit.history, Mapping) else [fit.history]
    if any(np.size(record) > 1 for record in records):
        history = figure_uri(partial(convergence, fit.history, fit.history_label), (6, 2.4))
    page = _templates().get_template(template)
    text = page.render(title=title, facts=facts, fit=fit, notes=notes, history=history, **context)
    path.write_text(text, encoding="utf-8", errors="replace")


def figure_uri(draw: Callable[..., Axes], size: tuple[float, float] = (9, 3)) -> str:
    """Call `draw(ax=...)` on a figure of `size` inches, and return a PNG for an img's src."""
    figure = Figure(size, dpi=130, layout="constrained")
    draw(ax=figure.add_subplot())
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=figure.dpi, metadata={"Software": None})
    return _uri("png", content)


def picture_uri(pixels: np.ndarray, lossless: bool = False) -> str:
    """Grey or RGB uint8 pixels, or a mask, for an img's src."""
    content, kind = io.BytesIO(), "png" if lossless else "jpeg"
    Image.fromarray(pixels).save(content, kind, quality=85, compress_level=3)
    return _uri(kind, content)


def _uri(kind: str, content: io.BytesIO) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"


def _readable(value: Any) -> Any:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, int | np.integer):
        return f"{value:,}"
    if isinstance(value, float | np.floating):
        return f"{value:,.0f}" if 1e4 <= abs(float(value)) < 1e15 else f"{value:.4g}"
    return value


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("robustmf", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["readable"] = _readable
    templates.globals["version"] = robustmf.__version__
    return templates
