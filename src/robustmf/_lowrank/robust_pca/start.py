"""The first trust in each cell and, for a large matrix, a cheap head start on the factors."""

import math
from typing import NamedTuple

import numpy as np

from robustmf._engine import mixture
from robustmf._engine.backends.products import times
from robustmf._engine.backends.tiles import Tile, Tiles
from robustmf._engine.portable import Array, contiguous, to_host
from robustmf._engine.spectral import covariance_times, eigenpairs
from robustmf._lowrank.robust_pca import rank
from robustmf._lowrank.robust_pca.labels import Lanes
from robustmf._lowrank.robust_pca.noise import LEAST_NOISE

# Trust in a cell halves at this many standard deviations from the fit.
_REACH = 2.5
# The root mean square that tempering leaves of Gaussian noise, relative to the mean trust's root.
_KEPT_DEVIATION = 0.78
# Only strong components are taken: the fit keeps the noise along them whole, and tempers the rest.
_MARGIN = 2.5
_SPARE_DIRECTIONS = 8
_MOST_PASSES = 16


def first_lanes(data: Array, tall: bool) -> Lanes:
    """Trust cells by their distance from their feature's median."""
    seen = (data == data).sum(axis=0, dtype=np.float32)
    lanes = Lanes(first_trust(data), np.ones_like(seen), seen)
    # A sample that is large all over gets a wide noise, in place of being all outliers.
    large = np.flatnonzero(lanes.trust.sum(axis=0) < seen / 2)
    if tall and len(large):
        cells = contiguous(data[:, large])
        size = np.maximum(np.exp(np.nansum(np.log1p(cells**2), axis=0) / seen[large]) / 2, 1)
        lanes.noise[large], lanes.trust[:, large] = size, first_trust(cells / np.sqrt(size))
    return lanes


def first_trust(data: Array) -> Array:
    trust = np.empty_like(data)
    mixture.temper(np.zeros_like(data), trust, data, np.float32(_REACH), np.float32(1))
    return trust


def begin(tile: Tile, tall: bool) -> Array:
    """Set up the tile's state, and count the observed cells of each row."""
    tile.state = first_lanes(tile.data, tall)
    return (tile.data == tile.data).sum(axis=1, dtype=np.float32)


class HeadStart(NamedTuple):
    values: np.ndarray  # squared singular values
    vectors: np.ndarray  # of the short side, one a row
    noise: float
    complete: bool  # What is left looks like noise.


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
        image, by_row, trust = tiles.sum(_temper, tiles.put(basis), found, reach, gain)
        # A row that is only noisier than the others must not become a component.
        by_row = to_host(by_row)
        excess = np.maximum(by_row - by_row.mean(), 0)
        values, vectors = eigenpairs(basis, to_host(image) - excess[:, None] * basis)
        squares, trust = float(by_row.sum()), max(float(trust), 1)
        edge = rank.noise_edge(squares / (short * long), short, long)
        previous = found, noise
        found = min(int((values > _MARGIN * edge).sum()), most)
        noise = max(squares / gain**2 / trust / _KEPT_DEVIATION**2, LEAST_NOISE)
        size = min(found + _SPARE_DIRECTIONS if found < size - 2 else 2 * size, most + 4)
        if done >= 2 and found == previous[0] and noise > 0.9 * previous[1]:
            break
    return HeadStart(values[:found], vectors[:found], noise, bool(values[found:][:1].sum() < edge))


def _temper(tile: Tile, basis: Array, found: int, reach: float, gain: float) -> tuple[Array, ...]:
    lanes = tile.state
    if found:
        fitted = basis[:, :found] @ times(contiguous(basis.T[:found]), lanes.cells)
    else:
        fitted = np.zeros_like(tile.data)
    lanes.cells = fitted.copy()
    mixture.temper(lanes.cells, lanes.trust, tile.data, np.float32(reach), np.float32(gain))
    fitted -= lanes.cells
    squares = np.einsum("ij,ij->i", fitted, fitted)
    return covariance_times(lanes.cells, basis), squares, lanes.trust.sum()
