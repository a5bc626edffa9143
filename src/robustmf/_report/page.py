"""The frame of every report: one page that needs no network and no other file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from robustmf._report.charts import timeline
from robustmf._report.templates import environment


@dataclass(frozen=True)
class Fit:
    """What the closing section says. `converged` is None for a method with no test of it."""

    method: str
    converged: bool | None
    details: Mapping[str, Any] = field(default_factory=dict)
    history: ArrayLike | Mapping[str, ArrayLike] = ()
    history_label: str = "objective"

    @classmethod
    def of(cls, model: Any, history_label: str = "objective", **details: Any) -> "Fit":
        """Describe a fitted estimator; `details` are more rows, with _ for a space."""
        rows = {"components": model.n_components_, "iterations": model.n_iter_} | details
        return cls(type(model).__name__, model.converged_, rows, model.history_, history_label)

    def outcome(self) -> str:
        if self.converged is None:
            return f"{self.method} ran a set number of iterations, with no test of convergence."
        if self.converged:
            return f"{self.method} converged."
        return f"{self.method} did not converge within its limit of iterations."

    def chart(self) -> Markup:
        """The history; of several records, that of `history_label`, or else the change."""
        history, label = self.history, self.history_label
        if isinstance(history, Mapping):
            label = next((name for name in (label, "change", *history) if name in history), label)
            history = history.get(label, ())
        values = np.asarray(history, float)
        finite = values[np.isfinite(values)]
        if finite.size < 2:
            return Markup()
        steps, log = np.arange(len(values)) + 1, 0 < 100 * finite.min() < finite.max()
        return timeline(steps, values, x_label="iteration", y_label=label, area=False, log=log)


def write_page(
    path: Path,
    template: str,
    *,
    title: str,
    found: Sequence[str],
    changed: Sequence[str] = (),
    doubts: Sequence[str] = (),
    facts: Mapping[str, Any],
    fit: Fit | None,
    **context: Any,
) -> None:
    """Fill a template that extends page.html.

    The page opens with three lists of plain sentences: what was `found`, the `doubts` that a reader
    should have, and what was `changed` or assumed. `facts` are the headline figures, by label.
    """
    if fit and fit.converged is not None and not fit.converged:
        doubts = [*doubts, f"{fit.outcome()} A longer fit could give other results."]
    opening = {"title": title, "found": found, "changed": changed, "doubts": doubts}
    text = environment().get_template(template).render(opening, facts=facts, fit=fit, **context)
    path.write_text(text, encoding="utf-8", errors="replace")
