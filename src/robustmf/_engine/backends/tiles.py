"""A standardised matrix cut into tiles along its long axis, and worked on by threads.

A tile's rows are all of the short axis, and its columns a stretch of the long one. A solver is a
series of passes. In a pass every tile receives the short side's parameters, updates its own
state, and returns sums. Nothing else travels, so a GPU or a cluster can run the same passes.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from robustmf._engine.backends.scaling import Scaling, robust_scaling
from robustmf._engine.backends.threads import thread_imap
from robustmf._engine.portable import Array, contiguous, like

# A tile's work must outweigh the Python around it, which threads cannot share. A large matrix
# takes tiles of up to four times this, whose few arrays still stay in cache.
TILE_CELLS = 1 << 16
VECTOR = 32
# A GPU needs a tile large enough to outweigh the launching of its kernels.
DEVICE_TILE_CELLS = 1 << 27


class Layout(NamedTuple):
    n_samples: int
    n_features: int
    tall: bool  # A tile's columns are samples; otherwise they are features.

    @staticmethod
    def of(X: Array, tall: bool | None = None) -> "Layout":
        n_samples, n_features = X.shape
        return Layout(n_samples, n_features, n_samples >= n_features if tall is None else tall)

    @property
    def short(self) -> int:
        return self.n_features if self.tall else self.n_samples

    @property
    def long(self) -> int:
        return self.n_samples if self.tall else self.n_features

    def orient(self, first: Any, second: Any) -> tuple[Any, Any]:
        """Turn a (short, long) pair into (samples, features), or back."""
        return (second, first) if self.tall else (first, second)

    def tile_width(self, on_device: bool = False, fewest_vectors: int = 4) -> int:
        if on_device:
            return max(DEVICE_TILE_CELLS // self.short // VECTOR, 1) * VECTOR
        cells = min(max(self.short * self.long // 14, TILE_CELLS), 4 * TILE_CELLS)
        return max(cells // max(self.short, 32) // VECTOR, fewest_vectors) * VECTOR


@dataclass
class Tile:
    start: int  # of its columns along the long axis
    data: Array  # float32, NaN where missing; never written to
    resolution: Array  # of its features; see `Scaling`
    state: Any = field(default=None, repr=False)  # the solver's own

    @property
    def lanes(self) -> slice:
        """Where its columns lie on the long axis."""
        return slice(self.start, self.start + self.data.shape[1])


def cut(block: Array, start: int, scaling: Scaling, tall: bool) -> Tile:
    """Make the tile of a samples x features block; `scaling` is that of the block's features."""
    if block.dtype.kind == "f" and np.isinf(block).any():
        row, column = np.argwhere(np.isinf(block))[0].tolist()
        row, column = (row + start, column) if tall else (row, column + start)
        raise ValueError(
            f"X holds infinity at row {row}, column {column}; use NaN for a missing value"
        )
    data = scaling.standardize(block)
    data = contiguous(data.T if tall else data)
    return Tile(start, data, like(data, scaling.resolution))


def cut_tiles(
    X: Array, scaling: Scaling, tall: bool, width: int, n_jobs: int | None, first: int = 0
) -> list[Tile]:
    """Cut X, whose columns start at `first` on the long axis, into tiles of `width` columns."""
    layout = Layout.of(X, tall)

    def cut_at(start: int) -> Tile:
        rows, columns = layout.orient(slice(None), slice(start, start + width))
        own = Scaling(*(part[columns] for part in scaling))
        return cut(X[rows, columns], first + start, own, tall)

    return list(thread_imap(cut_at, range(0, layout.long, width), n_jobs))


def add(total: Any, part: Any) -> Any:
    """Add two results of a pass: numbers, arrays, None, or tuples of these. Sums are float64."""
    if isinstance(part, tuple):
        items = [add(*pair) for pair in zip(total or [None] * len(part), part, strict=True)]
        return part._make(items) if hasattr(part, "_make") else tuple(items)
    if total is None:
        return part.astype(np.float64) if hasattr(part, "astype") else part
    total += part
    return total


def add_up(parts: Iterable[Any]) -> Any:
    return reduce(add, parts, None)


class Tiles:
    """The tiles of a matrix in this process's memory, or in its GPU's if X is there."""

    def __init__(
        self,
        X: Array,
        n_jobs: int | None,
        scaling: Scaling | None = None,
        tall: bool | None = None,
        width: int | None = None,
    ) -> None:
        self.on_host = isinstance(X, np.ndarray)
        self.n_jobs = n_jobs if self.on_host else 1
        self.layout = Layout.of(X, tall)
        self.scaling = scaling or robust_scaling(X)
        width = width or self.layout.tile_width(on_device=not self.on_host)
        self.tiles = cut_tiles(X, self.scaling, self.layout.tall, width, self.n_jobs)

    def put(self, host: np.ndarray) -> Array:
        """A small array as float32, placed where the tiles' passes can use it."""
        return like(self.tiles[0].data, host)

    def sum(self, step: Callable[..., Any], *shared: Any) -> Any:
        """Run `step(tile, *shared)` on each tile and add the results, always in the same order."""
        return add_up(thread_imap(lambda tile: step(tile, *shared), self.tiles, self.n_jobs))

    def gather(self, view: Callable[..., Array], *shared: Any) -> Array:
        """Join each tile's (k, width) `view(tile, *shared)` into one (k, long) array."""
        whole = None
        parts = thread_imap(lambda tile: view(tile, *shared), self.tiles, self.n_jobs)
        for tile, part in zip(self.tiles, parts, strict=True):
            if whole is None:
                whole = np.empty_like(part, shape=(len(part), self.layout.long), order="C")
            whole[:, tile.lanes] = part
        return whole

    def deferred(self, view: Callable[..., Array], *shared: Any) -> Array:
        """`gather` for a fit's results, which a cluster keeps as a lazy Dask array."""
        return self.gather(view, *shared)

    def cells(self, view: Callable[..., Array], *shared: Any) -> Array:
        """Join a per-cell view of the tiles into a samples x features array; lazy on a cluster."""
        whole = self.deferred(view, *shared)
        return whole.T if self.layout.tall else whole
