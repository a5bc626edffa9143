"""Where a chain starts: the leading singular vectors of the data, with its far cells tamed.

Both factors carry the intercept first. A tile keeps its own part of the long one as "long".
"""

import math

import numpy as np

from robustmf._engine.backends.tiles import Tile, Tiles
from robustmf._engine.portable import Array
from robustmf._engine.spectral import View, leading_directions

# The start sees no cell further than this many robust deviations from its feature's median.
_REACH = 2.5


def spectral_start(
    tiles: Tiles, rank: int, seed: int, jitter: float = 0.0, view: View | None = None
) -> Array:
    """Start from the leading singular vectors of the clipped data, and return the short factor.

    `jitter` is the size of the noise that is added to them, as a share of their own. A
    `view` of each tile may stand in for its clipped data.
    """
    layout, view = tiles.layout, view or _clipped
    values, axes = leading_directions(tiles, max(rank, 1), seed, view)
    values, axes = values[:rank], axes[:rank]
    axes += jitter / math.sqrt(layout.short) * np.random.default_rng(seed).normal(size=axes.shape)
    # The two factors get equal shares of each singular value.
    size = np.maximum(values, 1e-6)[:, None] ** 0.25
    tiles.sum(_start_long, tiles.put(axes / size), float(layout.tall), view)
    return tiles.put(np.vstack([np.full(layout.short, float(not layout.tall)), axes * size]))


def _clipped(tile: Tile) -> Array:
    return np.where(tile.data == tile.data, np.clip(tile.data, -_REACH, _REACH), 0)


def _start_long(tile: Tile, projection: Array, intercept: float, view: View) -> None:
    rows = [np.full_like(tile.data[:1], intercept), projection @ view(tile)]
    tile.state["long"] = np.concatenate(rows)
