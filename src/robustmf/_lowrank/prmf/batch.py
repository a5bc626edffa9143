"""EM for ‖Y - UᵀV‖₁ + penalty / 2 (‖U‖² + ‖V‖²), equations 3 and 5 to 7."""

import math
from typing import NamedTuple

import numpy as np

from robustmf._engine.backends.tiles import Tile, Tiles
from robustmf._engine.driver import Record, Run, iterate
from robustmf._engine.least_squares import Equations, Factor, Prior, equations, solve
from robustmf._engine.portable import Array, to_host
from robustmf._engine.scratch import scratch
from robustmf._lowrank.flags import geometric_mean
from robustmf._lowrank.prmf.laplace import expect_weights
from robustmf._lowrank.prmf.tuning import Tuning
from robustmf._lowrank.robust_pca.fit import loose_fit
from robustmf._lowrank.robust_pca.passes import column_mean


class State(NamedTuple):
    """Each tile's state is its own part of the long side's factor. Intercepts come first."""

    short: Array
    floor: float
    objective: float = math.inf


def usual_penalty(tiles: Tiles) -> float:
    """A share of the spectral norm of random signs: how hard mere noise pulls on a component."""
    short, long = tiles.layout.short, tiles.layout.long
    density = max(float(tiles.sum(_count_seen)), 1) / (short * long)
    return Tuning.penalty_share * math.sqrt(density) * (math.sqrt(short) + math.sqrt(long))


def start(tiles: Tiles, rank: int | None, seed: int) -> State:
    """The default model's loose fit, with each component's size shared equally by its factors."""
    short, noise = loose_fit(tiles, seed, n_components=rank)
    squares = to_host(_squares(short)), to_host(tiles.sum(_long_squares))
    balance = ((squares[0] + 1e-12) / (squares[1] + 1e-12))[:, None] ** 0.25
    balance[0] = 1
    tiles.sum(_take_over, tiles.put(balance))
    floor = max(math.sqrt(geometric_mean(noise)), Tuning.least_floor)
    return State(short / tiles.put(balance), floor)


def product(tile: Tile, short: Array) -> Array:
    return short.T @ tile.state


def fit(tiles: Tiles, first: State, penalty: float, max_iter: int, tol: float) -> Run:
    """The result is `product(tile, run.state.short)`."""
    prior = Prior.independent(np.full(len(first.short) - 1, penalty))
    short_prior = prior.with_intercept(pinned=not tiles.layout.tall)
    long_prior = prior.with_intercept(pinned=tiles.layout.tall)

    def step(state: State) -> tuple[State, Record]:
        known = state.short, Factor(state.short).second_moments()
        system, totals, squares = tiles.sum(_sweep, *known, long_prior, state.floor)
        loss, typical = to_host(totals)
        objective = loss + _cost(squares, long_prior) + _cost(_squares(state.short), short_prior)
        # Against the typical residual, so that one wild cell cannot make every step look small.
        change = min((state.objective - objective) / max(typical, Tuning.least_floor), 1.0)
        floor = max(state.floor * Tuning.cooling, Tuning.least_floor)
        record = {"objective": objective, "change": change}
        return State(solve(system, short_prior).mean, floor, objective), record

    return iterate(step, first, max_iter, tol)


def _sweep(
    tile: Tile, short: Array, moments: Array, prior: Prior, floor: float
) -> tuple[Equations, Array, Array]:
    """Take the E-step and the long side's M-step. The loss and the squares are from before them."""
    squares = _squares(tile.state)
    fitted = np.matmul(short.T, tile.state, out=scratch("fitted", tile.data))
    weights, weighted = scratch("weights", fitted), scratch("weighted", fitted)
    totals = np.zeros_like(fitted, np.float64, shape=(2, fitted.shape[1]))
    expect_weights(weights, weighted, fitted, tile.data, np.float32(floor), totals)
    long = solve(equations(Factor(short), weights, weighted, moments), prior)
    tile.state = long.mean
    return equations(long, weights.T, weighted.T), totals.sum(axis=1), squares


def _long_squares(tile: Tile) -> Array:
    return _squares(column_mean(tile))


def _take_over(tile: Tile, balance: Array) -> None:
    tile.state = column_mean(tile) * balance


def _count_seen(tile: Tile) -> Array:
    return (tile.data == tile.data).sum()


def _squares(factor: Array) -> Array:
    return (factor * factor).sum(axis=1, dtype=np.float64)


def _cost(squares: Array, prior: Prior) -> float:
    """Minus the log-prior of a factor. A pinned intercept is a constant and costs nothing."""
    return float((np.diag(prior.precision) * (prior.mean == 0)) @ to_host(squares)) / 2
