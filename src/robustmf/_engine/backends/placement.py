"""Where a fit runs: in this process, on its GPU, or on a Dask cluster."""

from collections.abc import Callable
from typing import Any

import numpy as np

from robustmf._engine.backends.cluster import current_client, is_lazy, unfit_workers
from robustmf._engine.backends.cuda import free_device_memory, is_on_device, to_device
from robustmf._engine.backends.tiles import Tiles
from robustmf._engine.memory import require_memory
from robustmf._engine.portable import Array


def placed_tiles(X: Array, device: str, n_jobs: int | None, copies: int) -> Tiles:
    """Cut X where it is to be fitted, if `copies` of it in float32 have room there."""
    if is_lazy(X):
        return _cluster_tiles(X)
    size, what = 4 * copies * X.size, f"Fitting {X.shape[0]:,} x {X.shape[1]:,} cells"
    advice = "Fit a sample of the rows and decompose the rest, or pass a Dask array."
    if device == "cpu":
        require_memory(size, what, advice)
        return Tiles(X, n_jobs)
    if size > (free := free_device_memory()):
        raise MemoryError(
            f"{what} needs at least {size / 1e9:,.1f} GB on the GPU and {free / 1e9:,.1f} GB is "
            f"free. {advice}"
        )
    return Tiles(to_device(X), n_jobs)


def _cluster_tiles(X: Array) -> Tiles:
    client = current_client()
    if client is None:
        raise ValueError(
            "X is a Dask array, and no Dask client is running here. Start one with "
            "distributed.Client(), or pass X.compute() to fit in this process."
        )
    if reason := unfit_workers(client):
        raise ImportError(reason)
    from robustmf._engine.backends.cluster_tiles import ClusterTiles

    return ClusterTiles(X, client)


def moved(value: Any, move: Callable[[Array], Array]) -> Any:
    """A model's attribute with `move` applied to each of its numeric arrays that is not lazy."""
    if is_on_device(value) or (isinstance(value, np.ndarray) and value.dtype.kind in "biuf"):
        return move(value)
    if isinstance(value, dict):
        return {key: moved(item, move) for key, item in value.items()}
    if hasattr(value, "_make"):  # a NamedTuple
        return value._make(moved(item, move) for item in value)
    if type(value) in (list, tuple):
        return type(value)(moved(item, move) for item in value)
    return value
