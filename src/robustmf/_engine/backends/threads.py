"""Run work that releases the GIL on a pool of threads."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import joblib
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the controller looks for it)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_allowance: ContextVar[int | None] = ContextVar("allowance", default=None)


def thread_count(n_jobs: int | None) -> int:
    """None and -1 mean every core, -2 all but one, and so on."""
    if n_jobs == 0:
        raise ValueError("n_jobs must not be 0; use 1 for one thread or None for every core")
    n_jobs = -1 if n_jobs is None else n_jobs
    count = n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)
    return min(count, _allowance.get() or count)


@contextmanager
def at_most_threads(count: int) -> Iterator[None]:
    """Cap every `n_jobs` in this block, for work that shares the cores with its siblings."""
    token = _allowance.set(count)
    try:
        yield
    finally:
        _allowance.reset(token)


def thread_imap(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None
) -> Iterator[Result]:
    """Yield `function` of each item, in order. Ctrl-C drops the items not yet started."""
    items = list(items)
    threads = thread_count(n_jobs)
    if min(threads, len(items)) <= 1:
        yield from map(function, items)
        return
    yield from _pool(threads).map(function, items)


_callers = threading.local()


def _pool(threads: int) -> ThreadPoolExecutor:
    """Threads that are kept between calls, since new ones take milliseconds to reach a free core.

    Each calling thread has its own, so nested calls cannot deadlock. A forked child starts afresh.
    """
    pools, key = vars(_callers), f"{os.getpid()}:{threads}"
    if key not in pools:
        pools[key] = ThreadPoolExecutor(threads)
    return pools[key]


def thread_map(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None
) -> list[Result]:
    return list(thread_imap(function, items, n_jobs))


_blas_lock = threading.Lock()
_blas_users = 0
_blas_limit: Any = None


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS on the calling thread: tiles are the parallel unit, and sums keep their order.

    The limit is global to the process, so it is lifted when the last of several fits ends.
    """
    global _blas_users, _blas_limit
    with _blas_lock:
        if _blas_users == 0:
            _blas_limit = _controller().limit(limits=1, user_api="blas")
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if _blas_users == 0:
                _blas_limit.restore_original_limits()


_controller = cache(ThreadpoolController)
_cores = cache(joblib.cpu_count)
