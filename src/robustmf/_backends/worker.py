"""The conditions under which a task runs on a Dask worker."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from robustmf._backends.threads import at_most_threads, single_threaded_blas

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@contextmanager
def as_worker_task() -> Iterator[None]:
    """Keep to one thread, since Dask already runs a task on each core."""
    _reuse_small_allocations()
    with at_most_threads(1), single_threaded_blas():
        yield


@cache
def _reuse_small_allocations() -> None:
    """Dask starts workers with a setting under which glibc maps every array of 128 KiB afresh.

    The page faults of a tile's temporaries then cost more than its arithmetic. Arrays the size of
    a Dask chunk still go straight back to the system.
    """
    if "MALLOC_TRIM_THRESHOLD_" in os.environ and platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 4 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 32 << 20)
