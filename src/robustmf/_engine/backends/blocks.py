"""What a Dask worker does with a block: a run of tiles, large enough to be worth a task.

No task changes its inputs, so Dask is free to spill a block, move it, or compute it again.
"""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from robustmf._engine.backends.scaling import Scaling, robust_scaling
from robustmf._engine.backends.threads import at_most_threads, single_threaded_blas
from robustmf._engine.backends.tiles import Layout, Tile, add, add_up, cut_tiles


@dataclass
class Block:
    """Data apart from state: only the state is copied in a pass."""

    tiles: list[Tile]
    scaling: Scaling

    def __sizeof__(self) -> int:  # Dask decides by this what to spill.
        return sum(tile.data.nbytes for tile in self.tiles)


@dataclass
class Passed:
    """The state of a block's tiles after a pass, and that pass's sums."""

    states: list[Any]
    sums: Any

    def __sizeof__(self) -> int:
        return len(self.states) * pickled_size(self.states[0]) + pickled_size(self.sums)


@contextmanager
def as_worker_task() -> Iterator[None]:
    """Keep to one thread, since Dask already runs a task on each core."""
    with at_most_threads(1), single_threaded_blas():
        yield


def pickled_size(value: Any) -> int:
    """The bytes that `value` takes to send or to hold, found without copying its arrays."""
    buffers: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return len(rest) + sum(memoryview(buffer).nbytes for buffer in buffers)


def cut_block(X: np.ndarray, start: int, layout: Layout, scaling: Scaling | None) -> Block:
    """Cut a stretch of the long axis into tiles. One of whole features finds its own scaling."""
    with as_worker_task():
        scaling = scaling or robust_scaling(X)
        tiles = cut_tiles(X, scaling, layout.tall, layout.tile_width(), 1, start)
        return Block(tiles, scaling)


def scaling_of(block: Block) -> Scaling:
    return block.scaling


def run_pass(block: Block, before: Passed | None, message: bytes) -> Passed:
    step, shared = pickle.loads(message)
    sums = None

    def visit(tile: Tile) -> Any:
        nonlocal sums
        tile.state = deepcopy(tile.state)
        sums = add(sums, step(tile, *shared))
        return tile.state

    with as_worker_task():
        states = list(map(visit, _tiles(block, before)))
    return Passed(states, sums)


def sums_of(passed: Passed) -> Any:
    return passed.sums


def add_sums(*parts: Any) -> Any:
    return add_up(parts)


def join_views(block: Block, passed: Passed | None, message: bytes) -> np.ndarray:
    view, shared = pickle.loads(message)
    with as_worker_task():
        return np.concatenate([view(tile, *shared) for tile in _tiles(block, passed)], axis=1)


def view_type(block: Block, passed: Passed | None, message: bytes) -> np.ndarray:
    """A view of no columns, which shows its height and type."""
    return join_views(replace(block, tiles=block.tiles[:1]), passed, message)[:, :0].copy()


def _tiles(block: Block, passed: Passed | None) -> Iterator[Tile]:
    for index, tile in enumerate(block.tiles):
        yield replace(tile, state=passed.states[index] if passed else None)
