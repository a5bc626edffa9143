"""BRMF's Gibbs sampler."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from robustmf._engine.backends.tiles import Tile, Tiles
from robustmf._engine.driver import Record
from robustmf._engine.least_squares import Equations, Factor, Prior, equations, solve
from robustmf._engine.math.random import Stream
from robustmf._engine.math.random_arrays import standard_normal
from robustmf._engine.portable import Array, to_host
from robustmf._engine.scratch import scratch
from robustmf._engine.spectral import View
from robustmf._lowrank.brmf import variances
from robustmf._lowrank.brmf.hyperprior import Scatter, draw_prior
from robustmf._lowrank.sampling.moments import Arrays, Recorder
from robustmf._lowrank.sampling.start import spectral_start

# The uses of random numbers within a sweep.
VARIANCES, LONG, SHORT, BLACK, WHITE = range(5)
# Chains start this far apart, as a share of the signal, so that their agreement means something.
_JITTER = 0.3
_MONITORED_COLUMNS = 32


class GIG(NamedTuple):
    """The prior of each cell's η, in standard units."""

    p: float
    a: float
    b: float


class Shared(NamedTuple):
    """What all the tiles share in a sweep."""

    short: Array  # the short side's factor
    moments: Array  # its second moments
    long_prior: Prior
    stream: Stream
    recorder: Recorder


class Sums(NamedTuple):
    equations: Equations
    scatter: Scatter


class Monitor(NamedTuple):
    probes: Array
    misfit: float  # the mean residual of the first few columns, none counted above 1


@dataclass(frozen=True)
class Gibbs:
    """A sweep draws the hyperparameters, η and τ, the long factor, and then the short one."""

    rank: int
    gig: GIG
    least_variance: float = 1e-7  # of a cell, in standard units
    start_view: View | None = None  # what the start is fitted to, if not the clipped data
    start_variance: float = 1.0  # of a cell that the start fits exactly

    def start(self, tiles: Tiles, stream: Stream) -> Arrays:
        seed = int(stream.generator().integers(2**31))
        short = spectral_start(tiles, self.rank, seed, _JITTER, self.start_view)
        return {
            "short": short,
            **self._start_cells(tiles, short),
            **_on_host(tiles.sum(_long_scatter)),
        }

    def sweep(
        self, tiles: Tiles, state: Arrays, stream: Stream, recorder: Recorder
    ) -> tuple[Arrays, Record, Array]:
        layout, short, rng = tiles.layout, state["short"], stream.generator()
        short_prior = draw_prior(*Scatter.of(to_host(short).astype(float)), layout.short, rng)
        long_prior = draw_prior(state["total"], state["outer"], layout.long, rng)
        moments = Factor(short).second_moments()
        shared = Shared(short, moments, long_prior.with_intercept(layout.tall), stream, recorder)
        sums, monitored = self._sweep_tiles(tiles, state, shared)
        noise = standard_normal(short, stream.key(SHORT))
        drawn = solve(sums.equations, short_prior.with_intercept(not layout.tall), noise).mean
        state = {**state, "short": drawn, **_on_host(sums.scatter)}
        return state, {"misfit": monitored.misfit}, monitored.probes

    def _start_cells(self, tiles: Tiles, short: Array) -> Arrays:
        tiles.sum(start_weights, short, self.start_variance)
        return {}

    def _sweep_tiles(self, tiles: Tiles, state: Arrays, shared: Shared) -> tuple[Sums, Monitor]:
        return tiles.sum(_sweep_tile, shared, self.gig, self.least_variance)


def product(tile: Tile, short: Array) -> Array:
    return np.matmul(short.T, tile.state["long"], out=scratch("fitted", tile.data))


def draw_weights(
    weights: Array, tile: Tile, fitted: Array, gig: GIG, least_variance: float, stream: Stream
) -> Array:
    """Replace each cell's 1 / τ by a draw: first of η given τ, then of τ given η.

    Return the new weights times the data.
    """
    weighted = scratch("weighted", weights)
    rest = np.float32(1 / least_variance), stream.key(VARIANCES), tile.start
    if gig.p == -0.5:
        variances.draw_weights(
            weights, weighted, tile.data, fitted, *map(np.float32, gig[1:]), *rest
        )
    else:
        variances.draw_weights_for_any_order(weights, weighted, tile.data, fitted, *gig, *rest)
    return weighted


def draw_long(tile: Tile, weights: Array, weighted_data: Array, shared: Shared) -> Sums:
    """Draw the tile's part of the long factor, and return its share of the short side's sums."""
    noise = standard_normal(tile.state["long"], shared.stream.key(LONG), tile.start)
    system = equations(Factor(shared.short), weights, weighted_data, shared.moments)
    long = solve(system, shared.long_prior, noise)
    tile.state["long"] = long.mean
    return Sums(equations(long, weights.T, weighted_data.T), _long_scatter(tile))


def monitor(tile: Tile, fitted: Array, probes: Array) -> Monitor:
    if tile.start:
        return Monitor(probes, 0.0)
    size = np.minimum(abs(tile.data[:, :_MONITORED_COLUMNS] - fitted[:, :_MONITORED_COLUMNS]), 1)
    seen = size == size
    return Monitor(probes, float(size[seen].sum()) / max(int(seen.sum()), 1))


def _sweep_tile(
    tile: Tile, shared: Shared, gig: GIG, least_variance: float
) -> tuple[Sums, Monitor]:
    fitted, weights = product(tile, shared.short), tile.state["weights"]
    monitored = monitor(tile, fitted, shared.recorder(tile, fitted))
    weighted_data = draw_weights(weights, tile, fitted, gig, least_variance, shared.stream)
    return draw_long(tile, weights, weighted_data, shared), monitored


def start_weights(tile: Tile, short: Array, variance: float) -> None:
    """A wild cell must start with little weight, as a field may refuse its first proposals."""
    residual = tile.data - product(tile, short)
    tile.state["weights"] = np.fmax(1 / variance / (1 + residual * residual), 0)


def _long_scatter(tile: Tile) -> Scatter:
    return Scatter.of(tile.state["long"])


def _on_host(scatter: Scatter) -> Arrays:
    return {name: to_host(part) for name, part in scatter._asdict().items()}
