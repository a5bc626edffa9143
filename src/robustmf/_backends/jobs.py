"""Independent jobs, such as chains, restarts and windows, on threads or on a Dask cluster."""

import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextvars import copy_context
from itertools import chain, cycle, islice
from typing import Any, NamedTuple, TypeVar

from robustmf._backends.cluster import current_client, submit, unfit_workers, worker_slots
from robustmf._backends.threads import at_most_threads, thread_count
from robustmf._backends.worker import as_worker_task
from robustmf._progress import listening, report

Result = TypeVar("Result")

# A shorter job is over before it would have reached a worker and come back.
WORTH_SHIPPING_SECONDS = 0.2


def job_map(
    function: Callable[..., Result],
    items: Iterable[Any],
    *shared: Any,
    n_jobs: int | None,
    seconds: float,
    most_in_flight: int | None = None,
) -> Iterator[Result]:
    """Yield `function(item, *shared)` for each item, in order, reading few items ahead.

    Jobs of a rough `seconds` each go to the user's Dask cluster, if there is one and that pays,
    and otherwise to threads; 0 keeps them here. A job may run twice and must not change its
    arguments. Inside it, `n_jobs` is capped at the job's share of the cores.
    """
    client = current_client() if seconds >= WORTH_SHIPPING_SECONDS else None
    slots = worker_slots(client) if client else []
    if slots and (reason := unfit_workers(client)):
        warnings.warn(f"working on this machine alone, because {reason}", stacklevel=2)
        slots = []
    threads = thread_count(n_jobs)
    # One job more than the workers can run hides the time that the next one takes to arrive.
    limit = len(slots) + 1 if slots else threads
    items, width = _count_up_to(min(limit, most_in_flight or limit), items)
    if width <= 1:
        return (function(item, *shared) for item in items)
    if slots:
        return _on_workers(client, slots, _Job(function, shared), items, width)
    return _on_threads(function, items, shared, width, threads // width)


def _count_up_to(limit: int, items: Iterable[Any]) -> tuple[Iterator[Any], int]:
    items = iter(items)
    first = deque(islice(items, limit))
    count = len(first)
    return chain((first.popleft() for _ in range(count)), items), count


def _in_order(start: Callable[[Any], Any], items: Iterator[Any], width: int) -> Iterator[Any]:
    futures = deque(map(start, islice(items, width)))
    while futures:
        result = futures.popleft().result()
        futures.extend(map(start, islice(items, 1)))
        yield result


def _on_threads(
    function: Callable[..., Result],
    items: Iterator[Any],
    shared: tuple[Any, ...],
    width: int,
    threads_each: int,
) -> Iterator[Result]:
    caller, abandoned = copy_context(), threading.Event()

    def relay(*progress: Any) -> None:
        # Ctrl-C reaches the main thread alone, so a job stops at its next report of progress.
        if abandoned.is_set():
            raise CancelledError
        caller.copy().run(report, *progress)

    def run(item: Any) -> Result:
        with listening(relay), at_most_threads(threads_each):
            return function(item, *shared)

    pool = ThreadPoolExecutor(width)
    try:
        yield from _in_order(lambda item: pool.submit(run, item), items, width)
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)


class _Job(NamedTuple):
    function: Callable[..., Any]
    shared: tuple[Any, ...]

    def run(self, item: Any) -> Any:
        with as_worker_task():
            return self.function(item, *self.shared)


def _on_workers(
    client: Any, slots: list[str], job: _Job, items: Iterator[Any], width: int
) -> Iterator[Any]:
    sent, turns = submit(client, slots[0], _Job._make, job), cycle(slots)
    yield from _in_order(
        lambda item: submit(client, next(turns), _Job.run, sent, item), items, width
    )
