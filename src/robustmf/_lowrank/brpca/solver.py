"""BRPCA (Ding, He and Carin, 2011): Gibbs sampling with switches on components and on cells.

    cell = mean + Σ z λ d w + b x + e

The factors d and w are standard normal, the switches z and b are beta-Bernoulli, and λ, the slab
x and the noise e are Gaussian. Factors, z and b are drawn with λ or x integrated out. With a
grid, a Markov prior on b takes the place of its beta-Bernoulli one.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from robustmf._engine.backends.tiles import Tile, Tiles
from robustmf._engine.driver import Record
from robustmf._engine.least_squares import (
    Equations,
    Factor,
    Prior,
    equations,
    solve,
    unpack,
    weighted,
)
from robustmf._engine.math.random import Stream
from robustmf._engine.math.random_arrays import standard_normal
from robustmf._engine.portable import Array
from robustmf._lowrank.brpca.markov import MarkovPrior
from robustmf._lowrank.brpca.switches import draw_switches
from robustmf._lowrank.sampling.moments import Arrays, Recorder, posterior_deviation, posterior_mean

_LONG, _SHORT, _CELLS = range(3)
# Rounds of reweighted least squares before the first switches are drawn.
_SOFT_ROUNDS = 6
# A Gaussian's variance is this many times the geometric mean of its squares.
_TYPICAL = 3.56


class Variance(NamedTuple):
    """An inverse gamma prior that is worth `weight` values whose mean square is `level`."""

    weight: float
    level: Array

    def draw(self, count: np.ndarray, squares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return (self.weight * self.level + squares) / rng.chisquare(self.weight + count)


class Priors(NamedTuple):
    noise: Variance  # its level is one for each feature
    slab: Variance
    size: Variance  # of λ
    rate: tuple[float, float]  # the beta prior on the share of outliers


class Start(NamedTuple):
    samples: np.ndarray  # both factors have the intercept first
    features: np.ndarray
    noise: np.ndarray  # each feature's variance


def log_odds_at_zero(noise: np.ndarray, slab: Array, rate: Array) -> np.ndarray:
    """The log-odds of a cell's switch when its residual is zero."""
    return np.log(rate / (1 - rate)) + np.log(noise / (noise + slab)) / 2


@dataclass(frozen=True)
class Sampler:
    """Each side of the matrix has a "factor"; the features' side has "noise" too.

    The short side's are in the chain's state, with the "scales" z λ (1 for the mean, first), the
    "size", the "slab" and the "rate". The long side's are in the tiles', with the "switches".
    """

    first: Start
    rank: int
    priors: Priors
    field: MarkovPrior | None = None

    def start(self, tiles: Tiles, stream: Stream) -> Arrays:
        samples, features, noise = (part.copy() for part in self.first)
        scales = np.ones(self.rank + 1)
        for factor in (samples, features):
            size = np.sqrt((factor[1:] ** 2).mean(axis=1))
            factor[1:] /= np.maximum(size, 1e-12)[:, None]
            scales[1:] *= size
        short, long = tiles.layout.orient({"factor": samples}, {"factor": features, "noise": noise})
        scalars = {"size": 1.0, "slab": self.priors.slab.level, "rate": 0.1}
        state = short | {"scales": scales} | {name: np.full(1, x) for name, x in scalars.items()}
        tiles.sum(_take_long, long)
        # Switches would lock out a row that starts far off. Softer weights draw it in first.
        for _ in range(_SOFT_ROUNDS):
            tiles.sum(_soften, state)
            state["factor"] = self._draw_factors(tiles, state, None)[0]
        tiles.sum(_draw_cells, state, self.priors, stream, None, None)
        return state

    def sweep(
        self, tiles: Tiles, state: Arrays, stream: Stream, recorder: Recorder
    ) -> tuple[Arrays, Record, np.ndarray]:
        rng, priors = stream.generator(), self.priors
        factor, system = self._draw_factors(tiles, state, stream)
        scales = draw_scales(system, factor, state["scales"], float(state["size"][0]), rng)
        rank = np.count_nonzero(scales[1:])
        size = priors.size.draw(np.full(1, rank), scales[1:] @ scales[1:], rng)
        state = {**state, "factor": factor, "scales": scales, "size": size}

        errors, totals, probes = self.draw_cells(tiles, state, stream, recorder)
        seen, outliers, sparse = totals
        state["slab"] = priors.slab.draw(np.full(1, outliers), sparse, rng)
        rate = rng.beta(priors.rate[0] + outliers, priors.rate[1] + seen - outliers, 1)
        state["rate"] = np.clip(rate, 1e-30, 1 - 1e-12)
        if tiles.layout.tall:
            state["noise"] = priors.noise.draw(errors[0], errors[1], rng)
        record = {"rank": rank, "outlier_rate": outliers / max(seen, 1), "slab": state["slab"][0]}
        return state, record, probes

    def draw_cells(
        self, tiles: Tiles, state: Arrays, stream: Stream, recorder: Recorder | None
    ) -> tuple[Array, Array, Array]:
        """With a field, the black cells of a checkerboard take their turn first.

        A black cell's pull and random numbers then stay as they were, so the draw of all the cells
        repeats its switch, and gives each white cell its turn.
        """
        pull = None
        if self.field:
            tiles.sum(_draw_black, state, stream, self.field.pull(tiles), self.field.black)
            pull = self.field.pull(tiles)
        return tiles.sum(_draw_cells, state, self.priors, stream, recorder, pull)

    def _draw_factors(
        self, tiles: Tiles, state: Arrays, stream: Stream | None
    ) -> tuple[Array, Equations]:
        """Draw the long side's factor in the tiles; return the short side's, and its equations.

        Without a `stream` they are the conditional means.
        """
        unit = Prior.independent(np.ones(self.rank))
        short, long = tiles.layout.orient(unit.with_intercept(True), unit.with_intercept(False))
        system = tiles.sum(_draw_long, state, long, stream)
        noise = stream and standard_normal(state["factor"], stream.key(_SHORT))
        return solve(_scaled(system, state["scales"]), short, noise).mean, system


def draw_scales(
    system: Equations, factor: np.ndarray, scales: np.ndarray, size: float, rng: np.random.Generator
) -> np.ndarray:
    """Draw each component's z and λ in turn. `system` is the short side's, without the scales."""
    gram = unpack((system.gram * Factor(factor).second_moments()).sum(axis=1))
    target = (system.target * factor).sum(axis=1)
    scales, rank = scales.copy(), len(scales) - 1
    # The paper's Beta(1 / K, 1 - 1 / K) chance for each switch integrates out to 1 / K.
    prior_odds = -math.log(max(rank - 1, 1))
    for k in range(1, rank + 1):
        scales[k] = 0
        precision = gram[k, k] + 1 / size
        mean = (target[k] - gram[k] @ scales) / precision
        log_odds = prior_odds + (mean**2 * precision - math.log(precision * size)) / 2
        if rng.random() < expit(log_odds):
            scales[k] = rng.normal(mean, precision**-0.5)
    return scales


def posterior_noise(tiles: Tiles, prior: Variance, n_draws: int) -> np.ndarray:
    """Each feature's noise variance, from the pooled draws of the cells whose switch is off."""
    totals = tiles.sum if tiles.layout.tall else tiles.gather
    count, squares = totals(_inlier_errors, tiles.layout.tall, n_draws)
    return ((prior.weight * prior.level + squares) / (prior.weight + count)).astype(np.float32)


def _inlier_errors(tile: Tile, tall: bool, n_draws: int) -> np.ndarray:
    squares = (tile.data - posterior_mean(tile)) ** 2 + posterior_deviation(tile, n_draws) ** 2
    inliers = (tile.state["mean_log_odds"] < 0) & (squares == squares)
    return np.stack([inliers, np.where(inliers, squares, 0)]).sum(axis=1 + tall)


def _scaled(system: Equations, scales: np.ndarray) -> Equations:
    rows, columns = np.tril_indices(len(scales))
    pairs = scales[rows] * scales[columns]
    return Equations(system.gram * pairs[:, None], system.target * scales[:, None])


def _take_long(tile: Tile, long: Arrays) -> None:
    tile.state.update({name: values[..., tile.lanes].copy() for name, values in long.items()})


def _short_side(state: Arrays) -> np.ndarray:
    return (state["factor"] * state["scales"][:, None]).astype(np.float32)


def _soften(tile: Tile, state: Arrays) -> None:
    """Open each switch part way, by the cell's residual and those typical of its two lines."""
    squares = np.square(tile.data - _short_side(state).T @ tile.state["factor"])
    seen, logs = squares == squares, np.nan_to_num(np.log(squares + 1e-12))
    squares = np.fmax(squares, 0)
    for axis in (0, 1):
        count = np.maximum(seen.sum(axis, keepdims=True), 1)
        squares += _TYPICAL * np.exp(logs.sum(axis, keepdims=True) / count)
    tile.state["switches"] = squares / float(state["slab"][0])


def _draw_long(tile: Tile, state: Arrays, prior: Prior, stream: Stream | None) -> Equations:
    """Draw the long side's factor, and return the equations that it gives the short side."""
    own = tile.state
    noise = state["noise"][:, None] if "noise" in state else own["noise"]
    weights = 1 / (own["switches"] * np.float32(state["slab"][0]) + noise.astype(np.float32))
    data = weighted(weights, tile.data)
    draws = stream and standard_normal(own["factor"], stream.key(_LONG), tile.start)
    long = solve(equations(Factor(_short_side(state)), weights, data), prior, draws)
    own["factor"] = long.mean
    return equations(long, weights.T, data.T)


def _switches(
    tile: Tile, state: Arrays, fitted: np.ndarray, stream: Stream, pull: np.ndarray | None
) -> np.ndarray:
    """The four planes of `draw_switches`. A `pull` holds the whole of the prior log-odds."""
    tall, slab = "noise" in state, float(state["slab"][0])
    noise = (state if tall else tile.state)["noise"]
    terms = [noise, log_odds_at_zero(noise, slab, state["rate"] if pull is None else 0.5)]
    neutral = np.repeat([[1], [0]], tile.data.shape[tall], axis=1)
    sides = np.array(terms, np.float32), neutral.astype(np.float32)
    rows, columns = sides if tall else sides[::-1]
    own_pull = np.zeros_like(fitted) if pull is None else np.ascontiguousarray(pull[:, tile.lanes])
    drawn = np.empty((4, *fitted.shape), np.float32)
    place = stream.key(_CELLS), tile.start
    draw_switches(drawn, tile.data, fitted, rows, columns, own_pull, np.float32(slab), *place)
    return drawn


def _draw_black(
    tile: Tile, state: Arrays, stream: Stream, pull: np.ndarray, black: np.ndarray
) -> None:
    fitted = _short_side(state).T @ tile.state["factor"]
    drawn = _switches(tile, state, fitted, stream, pull)[1] > 0
    own = black[:, tile.lanes]
    tile.state["switches"] = drawn & own | tile.state["switches"] & ~own


def _draw_cells(
    tile: Tile,
    state: Arrays,
    priors: Priors,
    stream: Stream,
    recorder: Recorder | None,
    pull: np.ndarray | None,
) -> tuple[np.ndarray | None, np.ndarray, Array]:
    """Draw the switches and the sparse part; and the noise, if the long side is the features'."""
    own, tall = tile.state, "noise" in state
    fitted = _short_side(state).T @ own["factor"]
    log_odds, switches, errors, sparse = _switches(tile, state, fitted, stream, pull)
    own["switches"] = switches.astype(bool)
    seen, squares = (
        np.add.reduce(x, int(tall), np.float32) for x in (tile.data == tile.data, errors)
    )
    if recorder and not tall:
        prior = priors.noise._replace(level=priors.noise.level[tile.lanes])
        own["noise"] = prior.draw(seen, squares, np.random.default_rng((*stream, tile.start + 1)))
    return (
        np.array([seen, squares]) if tall else None,
        np.array([seen.sum(), switches.sum(), sparse.sum()]),
        recorder and recorder(tile, fitted, log_odds=log_odds),
    )
