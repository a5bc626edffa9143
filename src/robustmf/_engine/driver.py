"""The loop around every solver: stopping, history and progress."""

from collections.abc import Callable
from typing import Any, NamedTuple

from robustmf._engine.progress import report

Record = dict[str, float]


class Run(NamedTuple):
    state: Any
    history: dict[str, list[float]]
    n_iter: int
    converged: bool


def iterate(
    step: Callable[[Any], tuple[Any, Record]],
    state: Any,
    max_iter: int,
    tol: float | None = None,
    task: str = "Fitting",
) -> Run:
    """Repeat `state, record = step(state)` until `record["change"] <= tol`, or `max_iter` times."""
    history: dict[str, list[float]] = {}
    for done in range(1, max_iter + 1):
        state, record = step(state)
        for name, value in record.items():
            history.setdefault(name, []).append(float(value))
        if tol is not None and record["change"] <= tol:
            report(task, done, done)
            return Run(state, history, done, True)
        report(task, done, max_iter)
    return Run(state, history, max_iter, False)
