"""Finding the user's Dask cluster. Nothing here imports Dask unless the user has."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from uuid import uuid4

import robustmf
from robustmf._extras import require

CONNECT_SECONDS = 10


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


def worker_slots(client: Any) -> list[str]:
    """Each worker's address once for each of its threads, taking the workers in turn."""
    threads = client.nthreads()
    turns = range(max(threads.values(), default=0))
    return [worker for turn in turns for worker in sorted(threads) if threads[worker] > turn]


def submit(client: Any, worker: str | None, function: Callable[..., Any], *arguments: Any) -> Any:
    """Start `function(*arguments)` on `worker`, or on another if that one dies.

    Arguments that are futures arrive as their results. The others are kept by the scheduler,
    so that the task can run again; scattered data would be lost with its worker.
    """
    import dask
    from distributed import Future

    arguments = tuple(a if isinstance(a, Future) else _Sealed(a) for a in arguments)
    place = {"workers": [worker], "allow_other_workers": True} if worker else {}
    key = f"robustmf.{function.__name__.strip('_')}-{uuid4().hex}"
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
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

        return util.find_spec("robustmf") and import_module("robustmf").__version__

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
