"""Finding the user's Dask cluster. Nothing here imports Dask unless the user has."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any
from uuid import uuid4

import numpy as np

import robustmf
from robustmf._engine.extras import require

CONNECT_SECONDS = 10
CHUNK_SIZE = "16 MiB"


def current_client() -> Any:
    """The `distributed.Client` that the user started, or None.

    It is None inside a worker's task too: a task that waits for others can stall the cluster.
    """
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):
            distributed.get_worker()
            return None
        with suppress(ValueError):
            client = distributed.default_client()
            return client if client.status == "running" and not client.asynchronous else None
    return None


def is_lazy(X: Any) -> bool:
    """Whether X is a Dask collection, or wraps one."""
    return "dask" in sys.modules and sys.modules["dask"].is_dask_collection(X)


def on_cluster(X: Any) -> Any:
    """X as a Dask array, which a model then fits on the workers of the running Dask client.

    X is a NumPy array, a Zarr array or a memory map. The workers read the last two for
    themselves, a chunk at a time, so they must see the files under the same path.

    Examples
    --------
    >>> np.save("X.npy", np.ones((1000, 20)))
    >>> robustmf.on_cluster(np.load("X.npy", mmap_mode="r")).shape
    (1000, 20)
    """
    dask_array = require("dask.array", "dask")
    if isinstance(X, dask_array.Array):
        return X
    if isinstance(X, np.memmap) and X.filename and X.mode != "c":
        X = _MappedFile(X)
    elif not hasattr(X, "chunks"):
        X = np.asanyarray(X)
    # Stored chunks are joined whole; any other array is cut along its long axis, as tiles are.
    chunks = CHUNK_SIZE if hasattr(X, "chunks") else {int(np.argmax(X.shape)): CHUNK_SIZE}
    return dask_array.from_array(X, chunks, name=False)


class _MappedFile:
    """A memory map, or a view of one, that travels as its path. NumPy would send its values."""

    def __init__(self, X: np.memmap) -> None:
        whole = X
        while isinstance(whole.base, np.memmap):
            whole = whole.base
        self.path, self.offset = str(X.filename), whole.offset + X.ctypes.data - whole.ctypes.data
        self.shape, self.ndim, self.dtype, self.strides = X.shape, X.ndim, X.dtype, X.strides

    def __getitem__(self, index: Any) -> np.ndarray:
        file = np.memmap(self.path, np.uint8, "r")
        return np.ndarray(self.shape, self.dtype, file, self.offset, self.strides)[index].copy()


def worker_slots(client: Any) -> list[str]:
    """Each worker's address once for each of its threads, taking the workers in turn."""
    threads = client.nthreads()
    turns = range(max(threads.values(), default=0))
    return [worker for turn in turns for worker in sorted(threads) if threads[worker] > turn]


def memory_per_thread(client: Any) -> float:
    """In bytes, on the worker that has least."""
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    limits = (
        worker["memory_limit"] / worker["nthreads"] for worker in workers if worker["memory_limit"]
    )
    return min(limits, default=math.inf)


def large_graphs() -> AbstractContextManager[Any]:
    """Silence Dask's advice to scatter large data: in a task it outlives a killed worker."""
    import dask

    return dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"})


def submit(client: Any, worker: str | None, function: Callable[..., Any], *arguments: Any) -> Any:
    """Start `function(*arguments)` on `worker`, or on another if that one dies.

    Arguments that are futures arrive as their results, and the others as they are.
    """
    from distributed import Future

    arguments = tuple(a if isinstance(a, Future) else _Sealed(a) for a in arguments)
    place = {"workers": [worker], "allow_other_workers": True} if worker else {}
    key = f"robustmf.{function.__name__.strip('_')}-{uuid4().hex}"
    with large_graphs():
        return client.submit(_call, function, *arguments, key=key, **place)


class _Sealed:
    """Keeps Dask from searching a value for tasks, and from rebuilding its containers."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*(a.value if isinstance(a, _Sealed) else a for a in arguments))


def unfit_workers(client: Any) -> str | None:
    """Say why the cluster's workers cannot run this release's tasks, if they cannot."""

    def release() -> str | None:  # Nested, so that it travels by value to a worker that lacks us.
        from importlib import import_module, util

        return import_module("robustmf").__version__ if util.find_spec("robustmf") else None

    for worker, found in client.run(release).items():
        if found != robustmf.__version__:
            has = f"has robustmf {found}" if found else "lacks robustmf"
            return f"the Dask worker {worker} {has}; install robustmf {robustmf.__version__} there"
    return None


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """Work on the scheduler at `address` inside the block. Yields its client, or None for None."""
    if address is None:
        yield None
        return
    distributed = require("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise OSError(f"no Dask scheduler answers at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError as error:
            raise OSError(f"the Dask scheduler at {address} has no workers") from error
        if reason := unfit_workers(client):
            raise ImportError(reason)
        yield client
