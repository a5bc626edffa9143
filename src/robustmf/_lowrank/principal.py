"""Principal axes of a matrix that is seen tile by tile."""

from typing import Any

import numpy as np

from robustmf._engine.backends.tiles import Tile, Tiles
from robustmf._engine.portable import Array, to_host
from robustmf._engine.spectral import View, leading_directions


def principal_factors(
    tiles: Tiles, rank: int, seed: int, view: View, *shared: Any
) -> tuple[Array, Array, Array]:
    """Coordinates of unit variance, loadings and feature means of `view(tile, *shared)`.

    The matrix is about `coordinates.T @ loadings + means`.
    """
    layout = tiles.layout
    means = tiles.put(to_host(tiles.sum(_row_sums, view, shared)) / layout.long)
    centring = (means if layout.tall else None, view, shared)
    values, vectors = np.zeros(0), np.zeros((0, layout.short))
    if rank:
        values, vectors = leading_directions(tiles, rank, seed, _centred, *centring)
    # The largest entry of each axis is positive, whatever the seed.
    vectors *= np.sign(vectors[np.arange(rank), abs(vectors).argmax(axis=1)])[:, None]
    if layout.tall:
        size = np.sqrt(np.maximum(values / layout.n_samples, 1e-12))[:, None]
        coordinates = tiles.deferred(_along, tiles.put(vectors / size), centring)
        return coordinates, tiles.put(vectors * size), means
    size = np.sqrt(layout.n_samples)
    loadings = tiles.gather(_along, tiles.put(vectors / size), centring)
    return tiles.put(vectors * size), loadings, tiles.gather(_lane_means, view, shared)[0]


def _row_sums(tile: Tile, view: View, shared: tuple[Any, ...]) -> Array:
    return view(tile, *shared).sum(axis=1)


def _lane_means(tile: Tile, view: View, shared: tuple[Any, ...]) -> Array:
    return view(tile, *shared).mean(axis=0, keepdims=True)


def _centred(tile: Tile, row_means: Array, view: View, shared: tuple[Any, ...]) -> Array:
    cells = view(tile, *shared)
    return cells - (cells.mean(axis=0) if row_means is None else row_means[:, None])


def _along(tile: Tile, axes: Array, centring: tuple[Any, ...]) -> Array:
    return axes @ _centred(tile, *centring)
