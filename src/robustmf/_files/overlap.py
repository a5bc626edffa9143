"""Reading and writing on threads of their own, so that they overlap with the model's work."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any, TypeVar, cast

Item = TypeVar("Item")


def read_ahead(items: Iterator[Item], depth: int) -> Generator[Item, None, None]:
    """Yield a generator's `items`, which another thread produces up to `depth` in advance."""
    with closing(cast(Generator, items)), _one_thread() as thread:
        waiting = deque(thread.submit(next, items, None) for _ in range(depth))
        while (item := waiting.popleft().result()) is not None:
            waiting.append(thread.submit(next, items, None))
            yield item


@contextmanager
def write_behind(write: Callable[..., Any], depth: int) -> Iterator[Callable[..., None]]:
    """Yield a stand-in for `write` whose calls run in order on another thread.

    At most `depth` calls wait. A call's error is raised by a later call or at the block's end.
    """
    waiting: deque[Future] = deque()

    def submit(*arguments: Any) -> None:
        waiting.append(thread.submit(write, *arguments))
        if len(waiting) > depth:
            waiting.popleft().result()

    with _one_thread() as thread:
        yield submit
        for call in waiting:
            call.result()


@contextmanager
def _one_thread() -> Iterator[ThreadPoolExecutor]:
    thread = ThreadPoolExecutor(1)
    try:
        yield thread
    finally:
        thread.shutdown(cancel_futures=True)
