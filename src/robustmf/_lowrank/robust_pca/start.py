"""The first trust in each cell and, for a large matrix, a cheap head start on the factors."""

import math
from typing import NamedTuple

import numpy as np

from robustmf._engine.backends.products import times
from robustmf._engine.backends.tiles import Tile, Tiles
from robustmf._engine.least_squares import Factor
from robustmf._engine.portable import Array, contiguous, to_host
from robustmf._engine.scratch import scratch
from robustmf._engine.spectral import covariance_times, eigenpairs
from robustmf._lowrank.robust_pca import kernels
from robustmf._lowrank.robust_pca.labels import TileState
from robustmf._lowrank.robust_pca.rank import noise_edge
from robustmf._lowrank.robust_pca.sides import Features, Samples, Side
from robustmf._lowrank.robust_pca.tuning import Tuning

# The root mean square that tempering leaves of Gaussian noise, relative to the mean trust's root.
_KEPT_DEVIATION = 0.78


def first_side(kind: type[Side], seen: Array, resolution: Array, rank: int = 0) -> Side:
    """A side with a factor of zero, and noise as wide as the data."""
    mean = np.zeros_like(seen, shape=(rank + 1, len(seen)))
    mean[0] = kind.pinned
    if kind is Samples:
        return Samples(Factor(mean), np.ones_like(seen), seen)
    return Features(Factor(mean), np.ones_like(seen), seen, floor=resolution**2)


def first_trust(data: Array) -> Array:
    """Trust cells by their distance from their feature's median."""
    trust, fitted = np.empty_like(data), scratch("fitted", data)
    fitted.fill(0)
    kernels.temper(scratch("pull", data), trust, fitted, data, np.float32(Tuning.first_reach))
    return trust


def first_samples(data: Array, rank: int = 0) -> TileState:
    """A sample that is large all over gets a wide noise, in place of being all outliers."""
    seen = (data == data).sum(axis=0, dtype=np.float32)
    state = TileState(first_trust(data), first_side(Samples, seen, None, rank))
    large = np.flatnonzero(state.trust.sum(axis=0) < seen / 2)
    if len(large):
        cells = contiguous(data[:, large])
        size = np.maximum(np.exp(np.nansum(np.log1p(cells**2), axis=0) / seen[large]) / 2, 1)
        state.columns.noise[large], state.trust[:, large] = size, first_trust(cells / np.sqrt(size))
    return state


def begin(tile: Tile, kind: type[Side]) -> Array:
    """Set up a tile whose columns are of this kind, and count the observed cells of each row."""
    observed = tile.data == tile.data
    if kind is Samples:
        tile.state = first_samples(tile.data)
    else:
        columns = first_side(kind, observed.sum(axis=0, dtype=np.float32), tile.resolution)
        tile.state = TileState(first_trust(tile.data), columns)
    return observed.sum(axis=1, dtype=np.float32)


class HeadStart(NamedTuple):
    values: np.ndarray  # squared singular values
    vectors: np.ndarray  # of the short side, one a row
    noise: float
    complete: bool  # What is left looks like noise.


def head_start(tiles: Tiles, density: float, most: int, seed: int) -> HeadStart:
    """Subspace iteration on the matrix with its far cells replaced by the fit so far.

    A pass costs a fraction of a sweep. It knows one noise level and no leverage, so the sweeps that
    follow have the last word, on the rank too.
    """
    short, long, spare = tiles.layout.short, tiles.layout.long, Tuning.spare_directions
    rng = np.random.default_rng(seed)
    most = min(most + 1, short // 4)  # The mean counts as a component here.
    vectors = np.empty((0, short))
    found, noise, size = 0, 1.0, min(3 * spare, most + spare)
    gain = min(1 / density, 1.6)  # It makes up for the gaps, and would diverge from 2 on.
    for done in range(Tuning.head_start_passes):
        basis = vectors[:size].T
        if size > len(vectors):
            basis = np.linalg.qr(np.c_[basis, rng.normal(size=(size - len(vectors), short)).T])[0]
        reach = Tuning.first_reach * math.sqrt(noise)
        image, by_row, trust = tiles.sum(_temper, tiles.put(basis), found, reach, gain)
        # A row that is only noisier than the others must not become a component.
        by_row = to_host(by_row)
        excess = np.maximum(by_row - by_row.mean(), 0)
        values, vectors = eigenpairs(basis, to_host(image) - excess[:, None] * basis)
        squares, trust = float(by_row.sum()), max(float(trust), 1)
        edge = noise_edge(squares / (short * long), short, long)
        previous = found, noise
        spread = (vectors**2).max(axis=1) < Tuning.most_from_one_row
        taken = (values > Tuning.head_start_margin * edge) & spread
        order = np.argsort(~taken, kind="stable")
        values, vectors, found = values[order], vectors[order], min(int(taken.sum()), most)
        noise = max(squares / gain**2 / trust / _KEPT_DEVIATION**2, Tuning.least_noise)
        size = min(found + spare if found < size - 2 else 2 * size, most + 4)
        if done >= 2 and found == previous[0] and noise > 0.9 * previous[1]:
            break
    return HeadStart(values[:found], vectors[:found], noise, bool(values[found:][:1].sum() < edge))


def _temper(tile: Tile, basis: Array, found: int, reach: float, gain: float) -> tuple[Array, ...]:
    state, fitted, pull = tile.state, scratch("fitted", tile.data), scratch("pull", tile.data)
    if found:
        np.matmul(basis[:, :found], times(contiguous(basis.T[:found]), state.filled), out=fitted)
    else:
        fitted.fill(0)
    kernels.temper(pull, state.trust, fitted, tile.data, np.float32(reach))
    pull *= gain
    state.filled = np.add(fitted, pull, out=state.filled)
    squares = np.einsum("ij,ij->i", pull, pull)
    return covariance_times(state.filled, basis), squares, state.trust.sum()
