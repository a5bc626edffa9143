"""Run work that releases the GIL on a pool of threads."""

import inspect
import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any, TypeVar, cast

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the controller looks for it)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])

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
_blas_threads: list[int] = []  # what each library had before


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS on the calling thread: tiles are the parallel unit, and sums keep their order.

    The limit is global to the process, so it is lifted when the last of several fits ends.
    """
    global _blas_users
    with _blas_lock:
        if _blas_users == 0:
            _blas_threads[:] = [library.num_threads for library in _blas_libraries()]
            _set_blas_threads([1] * len(_blas_threads))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if _blas_users == 0:
                _set_blas_threads(_blas_threads)


def _set_blas_threads(counts: list[int]) -> None:
    for library, count in zip(_blas_libraries(), counts, strict=True):
        library.set_num_threads(count)
        # Recent threadpoolctl ignores every other thread until the one that set a limit lets go.
        if hasattr(library, "clear_controlling_thread"):
            library.clear_controlling_thread()


@cache
def _blas_libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def entry_point(function: Function) -> Function:
    """Run a public function under `single_threaded_blas`; a generator, only while it advances.

    BLAS rounds differently on one thread and on several, so a product outside the limit would
    depend on the machine, and on whether another fit happens to be running.
    """

    @wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        with single_threaded_blas():
            result = function(*arguments, **options)
        return _advanced_under_limit(result) if inspect.isgenerator(result) else result

    return cast(Function, call)


def _advanced_under_limit(items: Generator[Item, Any, Any]) -> Iterator[Item]:
    with closing(items):
        while True:
            with single_threaded_blas():
                try:
                    item = next(items)
                except StopIteration:
                    return
            yield item


class EntryPoints:
    """Makes an `entry_point` of every public method and property that a subclass defines."""

    def __init_subclass__(cls, **options: Any) -> None:
        for name, member in list(vars(cls).items()):
            if name.startswith("_"):
                continue
            if inspect.isfunction(member):
                setattr(cls, name, entry_point(member))
            elif isinstance(member, property) and member.fget:
                setattr(cls, name, member.getter(entry_point(member.fget)))
        super().__init_subclass__(**options)


@cache
def _cores() -> int:
    import joblib  # It is slow to import, and one thread does not need it.

    return joblib.cpu_count()
