"""The first trust in each cell and, for a large matrix, a cheap head start on the factors."""

import math
from typing import NamedTuple

import numpy as np

from robustmf._backends.tiles import Tile, Tiles
from robustmf._kernels import mixture
from robustmf._kernels.portable import Array, to_host
from robustmf._solvers.robust_pca import rank
from robustmf._solvers.robust_pca.labels import Lanes
from robustmf._solvers.robust_pca.noise import LEAST_NOISE
from robustmf._solvers.spectral import eigenpairs

# Trust in a cell halves at this many standard deviations from the fit.
_REACH = 2.5
# The root mean square that tempering leaves of Gaussian noise, relative to the mean trust's root.
_KEPT_DEVIATION = 0.78
_SPARE_DIRECTIONS = 8
_MOST_PASSES = 16


def first_lanes(data: Array) -> Lanes:
    """Trust cells by their distance from their feature's median."""
    trust = np.empty_like(data)
    mixture.temper(np.zeros_like(data), trust, data, np.float32(_REACH), np.float32(1))
    seen = (data == data).sum(axis=0, dtype=np.float32)
    return Lanes(trust, np.ones_like(seen), seen)


def begin(tile: Tile) -> Array:
    """Set up the tile's state, and count the observed cells of each row."""
    tile.state = first_lanes(tile.data)
    return (tile.data == tile.data).sum(axis=1, dtype=np.float32)


class HeadStart(NamedTuple):
    values: np.ndarray  # squared singular values
    vectors: np.ndarray  # of the short side, one a row
    noise: float


def head_start(tiles: Tiles, density: float, most: int, seed: int) -> HeadStart:
    """Subspace iteration on the matrix with its far cells replaced by the fit so far.

    A pass costs the rank per cell where a sweep costs its square. It knows one noise level and no
    leverage, so the sweeps that follow have the last word, on the rank too.
    """
    short, long = tiles.layout.short, tiles.layout.long
    rng = np.random.default_rng(seed)
    most = min(most + 1, short // 4)  # The mean counts as a component here.
    vectors = np.empty((0, short))
    found, noise, size = 0, 1.0, min(3 * _SPARE_DIRECTIONS, most + _SPARE_DIRECTIONS)
    gain = min(1 / density, 1.6)
    for done in range(_MOST_PASSES):
        fresh = rng.standard_normal((max(size - len(vectors), 0), short))
        basis = (
            np.linalg.qr(np.vstack([vectors[:size], fresh]).T)[0]
            if len(fresh)
            else vectors[:size].T
        )
        reach = _REACH * math.sqrt(noise)
        image, squares, trust = tiles.sum(_temper, tiles.put(basis), found, reach, gain)
        values, vectors = eigenpairs(basis, to_host(image))
        squares, trust = float(squares), max(float(trust), 1)
        edge = rank.noise_edge(squares / (short * long), short, long)
        previous = found, noise
        found = min(int((values > edge).sum()), most)
        noise = max(squares / gain**2 / trust / _KEPT_DEVIATION**2, LEAST_NOISE)
        size = min(found + _SPARE_DIRECTIONS if found < size - 2 else 2 * size, most + 4)
        if done >= 2 and found == previous[0] and noise > 0.9 * previous[1]:
            break
    return HeadStart(values[:found], vectors[:found], noise)


def _temper(tile: Tile, basis: Array, found: int, reach: float, gain: float) -> tuple[Array, ...]:
    lanes = tile.state
    if found:
        fitted = basis[:, :found] @ (basis[:, :found].T @ lanes.cells)
    else:
        fitted = np.zeros_like(tile.data)
    lanes.cells = fitted.copy()
    mixture.temper(lanes.cells, lanes.trust, tile.data, np.float32(reach), np.float32(gain))
    fitted -= lanes.cells
    kept = fitted.ravel()
    return lanes.cells @ (lanes.cells.T @ basis), kept @ kept, lanes.trust.sum()
