"""Independent jobs, such as chains, restarts and windows, on threads or on a Dask cluster."""

import pickle
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextvars import copy_context
from itertools import chain, cycle, islice
from typing import Any, NamedTuple, TypeVar

from robustmf._engine.backends.blocks import as_worker_task, pickled_size
from robustmf._engine.backends.cluster import (
    current_client,
    memory_per_thread,
    submit,
    unfit_workers,
    worker_slots,
)
from robustmf._engine.backends.threads import at_most_threads, thread_count
from robustmf._engine.progress import listening, report

Result = TypeVar("Result")

# A shorter job is over before it would have reached a worker and come back.
WORTH_SHIPPING_SECONDS = 0.2
# A job's data passes through the scheduler, and the job then holds some copies of it.
MOST_SHIPPED_BYTES = 1 << 30
_WORKING_COPIES = 10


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
    if slots:
        first, items = _look_ahead(items, 2)
        if len(first) < 2:
            slots = []
        elif reason := unfit_workers(client) or _too_large(client, first[0], shared):
            warnings.warn(f"working on this machine alone, because {reason}", stacklevel=2)
            slots = []
    threads = thread_count(n_jobs)
    # One job more than the workers can run hides the time that the next one takes to arrive.
    limit = len(slots) + 1 if slots else threads
    first, items = _look_ahead(items, min(limit, most_in_flight or limit))
    width = len(first)
    if width <= 1:
        return (function(item, *shared) for item in items)
    if slots:
        return _on_workers(client, slots, function, items, shared, width)
    return _on_threads(function, items, shared, width, threads // width)


def _look_ahead(items: Iterable[Any], count: int) -> tuple[deque[Any], Iterator[Any]]:
    """The first few items, and all of them. Each of the few is let go as it is read."""
    items = iter(items)
    first = deque(islice(items, count))
    return first, chain((first.popleft() for _ in range(len(first))), items)


def _too_large(client: Any, item: Any, shared: tuple[Any, ...]) -> str | None:
    size = pickled_size((item, shared))
    most = min(MOST_SHIPPED_BYTES, memory_per_thread(client) / _WORKING_COPIES)
    if size <= most:
        return None
    return f"a job's {size / 1e6:,.0f} MB is over the {most / 1e6:,.0f} MB that a worker is sent"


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
    # Pickled: a function that a worker cannot import then fails the job, and not the worker.
    function: bytes
    shared: tuple[Any, ...]

    def run(self, item: Any) -> Any:
        with as_worker_task():
            return pickle.loads(self.function)(item, *self.shared)


def _on_workers(
    client: Any,
    slots: list[str],
    function: Callable[..., Result],
    items: Iterator[Any],
    shared: tuple[Any, ...],
    width: int,
) -> Iterator[Result]:
    import cloudpickle

    job = _Job(cloudpickle.dumps(function), shared)
    sent, turns = submit(client, slots[0], _Job._make, job), cycle(slots)
    yield from _in_order(
        lambda item: submit(client, next(turns), _Job.run, sent, item), items, width
    )
