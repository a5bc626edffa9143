"""Progress of long loops, shown by whoever is listening: the command line, or `verbose=True`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, int, int | None], None]
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(task: str, done: int, total: int | None = None) -> None:
    """Say that `done` of about `total` steps of a task are finished."""
    if listener := _listener.get():
        listener(task, done, total)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send this thread's reports to `listener`; None silences an inner loop."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def progress_bars(show: bool = True) -> Iterator[None]:
    """Draw a bar on standard error for each task that is reported inside the block."""
    if not show or _listener.get():
        yield
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
    )
    bars = progress.Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
    tasks: dict[str, progress.TaskID] = {}

    def update(task: str, done: int, total: int | None) -> None:
        if task not in tasks:
            bars.start()
            tasks[task] = bars.add_task(task)
        bars.update(tasks[task], completed=done, total=total)

    try:
        with listening(update):
            yield
    finally:
        if tasks:
            bars.stop()
