"""The tiles of a Dask array, which stay on the workers of a cluster.

Each pass over a block is a task that depends on the block's previous pass. When a worker dies,
Dask reads its blocks again and replays their passes, which are deterministic.
"""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise
from typing import Any
from uuid import uuid4

import cloudpickle
import dask.array
import numpy as np
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from distributed import wait

from robustmf._engine.backends import blocks
from robustmf._engine.backends.cluster import large_graphs, memory_per_thread, worker_slots
from robustmf._engine.backends.scaling import (
    SUMMARY_CELLS,
    Scaling,
    robust_scaling,
    sample_rows,
    summarize,
)
from robustmf._engine.backends.tiles import Layout, Tiles, add_up
from robustmf._engine.memory import require_memory
from robustmf._engine.portable import Array

# A pass over the largest block takes some tenths of a second, and scheduling it a millisecond.
LARGEST_BLOCK_CELLS = 1 << 24
# A running task holds its block as read, as tiles, and with the old state and the new. This
# allowance for each cell keeps all that under a quarter of the thread's share of memory.
_MEMORY_PER_CELL = 256
# No worker is asked to hold more of a column than this.
MOST_ROWS_SUMMARIZED = 1 << 18


class ClusterTiles(Tiles):
    def __init__(self, X: dask.array.Array, client: Any) -> None:
        self.client, self.on_host, self.n_jobs = client, False, 1
        self.layout = layout = Layout.of(X)
        with large_graphs():
            scaling = (
                robust_scaling(X, _summarize_sample, _summarize_columns) if layout.tall else None
            )
        width = _block_width(layout, client)
        starts = range(0, layout.long, width)
        self.widths = tuple(min(width, layout.long - start) for start in starts)
        pieces = X.rechunk(layout.orient(-1, width)).to_delayed().ravel()
        cut = dask.delayed(partial(blocks.cut_block, layout=layout, scaling=scaling), pure=False)
        with large_graphs():
            self.blocks = client.compute(list(map(cut, pieces, starts)))
        self.passed: list[Any] = [None] * len(self.blocks)
        self.slots: list[str] = []
        if scaling is None:
            parts = client.gather(client.map(blocks.scaling_of, self.blocks))
            scaling = Scaling(*map(np.concatenate, zip(*parts, strict=True)))
        self.scaling = scaling
        wait(self.blocks)

    def put(self, host: np.ndarray) -> Array:
        return np.asarray(host, np.float32, order="C")

    def sum(self, step: Callable[..., Any], *shared: Any) -> Any:
        message, tag = cloudpickle.dumps((step, shared)), uuid4().hex
        passed = [(f"robustmf-pass-{tag}", index) for index in range(len(self.blocks))]
        layers, totals = {}, []
        for home, indexes in self._homes().items():
            # A worker gets one message and returns one total, however many blocks it has.
            total, told = (f"robustmf-total-{tag}", indexes[0]), message
            tasks: dict[Any, Any] = {}
            if len(indexes) > 1:
                told = (f"robustmf-message-{tag}", indexes[0])
                tasks[told] = (bytes, message)
            sums = [(f"robustmf-sums-{tag}", index) for index in indexes]
            for index, key in zip(indexes, sums, strict=True):
                tasks[passed[index]] = (blocks.run_pass, *self._inputs(index), told)
                tasks[key] = (blocks.sums_of, passed[index])
            if len(indexes) > 1:
                tasks[total] = (blocks.add_sums, *sums)
            totals.append(total if len(indexes) > 1 else sums[0])
            place = {"workers": [home], "allow_other_workers": True} if home else None
            layers[f"{home}-{tag}"] = MaterializedLayer(tasks, annotations=place)
        graph = HighLevelGraph(layers, {name: set() for name in layers})
        with large_graphs():
            self.passed, totals = self.client.get(graph, [passed, totals], sync=False)
        return add_up(self.client.gather(totals))

    def gather(self, view: Callable[..., Array], *shared: Any) -> Array:
        lazy = self.deferred(view, *shared)
        what = f"Collecting {len(lazy)} numbers for each of {self.layout.long:,} rows or columns"
        require_memory(lazy.nbytes, what, "Ask for fewer components.")
        # `compute` would join the parts on one worker, which may have no room for them all.
        with large_graphs():
            parts = deque(self.client.compute(list(lazy.to_delayed().ravel())))
        whole = np.empty(lazy.shape, lazy.dtype)
        for start, stop in pairwise(accumulate(self.widths, initial=0)):
            whole[:, start:stop] = self.client.gather(parts.popleft())
        return whole

    def deferred(self, view: Callable[..., Array], *shared: Any) -> Array:
        message, tag = cloudpickle.dumps((view, shared)), uuid4().hex
        meta = self.client.submit(blocks.view_type, *self._inputs(0), message, pure=False).result()
        name, told = f"robustmf-view-{tag}", f"robustmf-message-{tag}"
        tasks: dict[Any, Any] = {told: (bytes, message)}
        for index in range(len(self.blocks)):
            tasks[name, 0, index] = (blocks.join_views, *self._inputs(index), told)
        return dask.array.Array(tasks, name, ((len(meta),), self.widths), meta=meta[:0])

    def _inputs(self, index: int) -> tuple[Any, Any]:
        return self.blocks[index], self.passed[index]

    def _homes(self) -> dict[str | None, list[int]]:
        """Which blocks each worker takes: those that it has, evened out if the workers changed."""
        latest = [passed or block for block, passed in zip(self.blocks, self.passed, strict=True)]
        holders = self.client.who_has(latest)
        homes = [min(holders.get(future.key, ()), default=None) for future in latest]
        slots = worker_slots(self.client)
        if slots and slots != self.slots:
            self.slots, homes = slots, evened_out(homes, slots)
        groups = defaultdict(list)
        for index, home in enumerate(homes):
            groups[home].append(index)
        return groups


def evened_out(homes: list[str | None], slots: list[str]) -> list[str | None]:
    """Give each thread as many blocks as the next, moving as few as that takes."""
    holders = set(homes)
    slots = sorted(slots, key=lambda worker: worker not in holders)
    room = Counter(slots[index % len(slots)] for index in range(len(homes)))
    homeless = []
    for index, home in enumerate(homes):
        if home is not None and room[home]:
            room[home] -= 1
        else:
            homeless.append(index)
    moved = dict(zip(homeless, room.elements(), strict=True))
    return [moved.get(index, home) for index, home in enumerate(homes)]


def _block_width(layout: Layout, client: Any) -> int:
    """Whole tiles, placed as in a local fit, with about as many blocks for every thread."""
    threads = len(worker_slots(client)) or 1
    cells = min(LARGEST_BLOCK_CELLS, memory_per_thread(client) / _MEMORY_PER_CELL)
    count = threads * math.ceil(layout.short * layout.long / cells / threads)
    return layout.tile_width() * math.ceil(layout.long / layout.tile_width() / count)


def _summarize_sample(X: dask.array.Array) -> np.ndarray:
    return _summarize_on_workers(X[sample_rows(len(X))])


def _reduced(ufunc: np.ufunc, block: np.ndarray, axis: Any, keepdims: bool) -> np.ndarray:
    """Dask reads a reducer's signature, which a ufunc's method lacks in older NumPy."""
    return ufunc.reduce(block, axis=axis, keepdims=keepdims)


def _summarize_columns(X: dask.array.Array, columns: np.ndarray) -> np.ndarray:
    X = X[:, columns]
    if len(X) > MOST_ROWS_SUMMARIZED:
        # With its extremes, even a column of a single odd value shows a spread.
        extremes = [
            dask.array.reduction(X, extreme, extreme, axis=0, keepdims=True, dtype=X.dtype)
            for extreme in (partial(_reduced, np.fmin), partial(_reduced, np.fmax))
        ]
        X = dask.array.concatenate([X[sample_rows(len(X), MOST_ROWS_SUMMARIZED)], *extremes])
    return _summarize_on_workers(X)


def _summarize_on_workers(X: dask.array.Array) -> np.ndarray:
    columns = X.rechunk((-1, max(1, SUMMARY_CELLS // len(X)))).to_delayed().ravel()
    return np.concatenate(dask.compute(*map(dask.delayed(summarize), columns)), axis=1)
