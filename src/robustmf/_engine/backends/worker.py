"""The threads and the memory of a task on a Dask worker."""

import ctypes
import os
import pickle
import platform
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from robustmf._engine.backends.threads import at_most_threads, single_threaded_blas

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_CACHE_LINE = 64
# After a task this long, giving its temporaries back to the system costs next to nothing.
_WORTH_TRIMMING_SECONDS = 0.02


@contextmanager
def as_worker_task() -> Iterator[None]:
    """Keep to one thread, since Dask already runs a task on each core."""
    libc, start = _tuned_allocator(), time.thread_time()
    with at_most_threads(1), single_threaded_blas():
        yield
    if libc and time.thread_time() - start > _WORTH_TRIMMING_SECONDS:
        libc.malloc_trim(0)


def pickled_size(value: Any) -> int:
    """The bytes that `value` takes to send or to hold, found without copying its arrays."""
    buffers: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return len(rest) + sum(memoryview(buffer).nbytes for buffer in buffers)


def packed(values: Iterable[Any], count: int) -> Iterator[Any]:
    """Copy `count` values of much the same size, with all their arrays in one allocation.

    The system gets a large allocation back when Dask spills it. Many small ones would leave holes
    in the heap, which Dask counts against the worker until it stops giving it work.
    """
    room = np.empty(0, np.uint8)
    for index, value in enumerate(values):
        buffers: list[pickle.PickleBuffer] = []
        rest = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        parts = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]
        sizes = [part.size + -part.size % _CACHE_LINE for part in parts]
        if sum(sizes) > len(room):
            room = np.empty(sum(sizes) * (count - index), np.uint8)
        copies = []
        for part, size in zip(parts, sizes, strict=True):
            room[: part.size] = part
            copies.append(room[: part.size].data)
            room = room[size:]
        yield pickle.loads(rest, buffers=copies)


@cache
def _tuned_allocator() -> ctypes.CDLL | None:
    """Dask starts workers with a setting under which glibc maps every array of 128 KiB afresh.

    The page faults of a tile's temporaries then cost more than its arithmetic. Arrays the size of
    a Dask chunk still go straight back to the system.
    """
    if "MALLOC_TRIM_THRESHOLD_" not in os.environ or platform.libc_ver()[0] != "glibc":
        return None
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, 4 << 20)
    libc.mallopt(_M_TRIM_THRESHOLD, 32 << 20)
    return libc
