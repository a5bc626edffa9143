"""EM for ‖Y - UᵀV‖₁ + penalty / 2 (‖U‖² + ‖V‖²), equations 3 and 5 to 7."""

import math
from typing import NamedTuple

import numpy as np

from robustmf._engine.backends.tiles import Tile, Tiles
from robustmf._engine.driver import Record, Run, iterate
from robustmf._engine.least_squares import Equations, Prior, solve, weighted
from robustmf._engine.portable import Array, to_host
from robustmf._lowrank.alternating import Known, product, spectral_start, update_lanes
from robustmf._lowrank.prmf.laplace import expect_weights
from robustmf._lowrank.sampling.chains import clear

# The floor on |residual| in the weights falls to this, in standard units. Starting from a high one
# keeps the fit from sticking to the cells that it happens to pass through first.
LEAST_FLOOR, _COOLING = 1e-4, 0.6
# At 1 this would be near PCP's penalty, with its bias; near 0, spare components fit outliers.
_PENALTY_SHARE = 0.4


class State(NamedTuple):
    short: Array
    floor: float = 1.0
    objective: float = math.inf


def usual_penalty(tiles: Tiles) -> float:
    """A share of the spectral norm of random signs: how hard mere noise pulls on a component."""
    short, long = tiles.layout.short, tiles.layout.long
    density = max(float(tiles.sum(_count_seen)), 1) / (short * long)
    return _PENALTY_SHARE * math.sqrt(density) * (math.sqrt(short) + math.sqrt(long))


def fit(tiles: Tiles, rank: int, penalty: float, seed: int, max_iter: int, tol: float) -> Run:
    """The result is `product(tile, run.state.short)`."""
    prior = Prior.independent(np.full(rank, penalty))
    short_prior = prior.with_intercept(pinned=not tiles.layout.tall)
    lane_prior = prior.with_intercept(pinned=tiles.layout.tall)

    def step(state: State) -> tuple[State, Record]:
        system, totals, squares = tiles.sum(_sweep, Known.of(state.short, lane_prior), state.floor)
        loss, typical = to_host(totals)
        objective = loss + _cost(squares, lane_prior) + _cost(_squares(state.short), short_prior)
        # Against the typical residual, so that one wild cell cannot make every step look small.
        change = (state.objective - objective) / max(typical, LEAST_FLOOR)
        change = 1.0 if state.floor > LEAST_FLOOR else min(change, 1.0)
        floor = max(state.floor * _COOLING, LEAST_FLOOR)
        record = {"objective": objective, "change": change}
        return State(solve(system, short_prior).mean, floor, objective), record

    tiles.sum(clear)
    return iterate(step, State(spectral_start(tiles, rank, seed)), max_iter, tol)


def _sweep(tile: Tile, known: Known, floor: float) -> tuple[Equations, Array, Array]:
    """Take the E-step and the lanes' M-step. The loss and the squares are from before them."""
    weights, squares = product(tile, known.short), _squares(tile.state["lanes"])
    totals = np.zeros_like(weights, np.float64, shape=(2, weights.shape[1]))
    expect_weights(weights, tile.data, np.float32(floor), totals)
    system = update_lanes(tile, weights, weighted(weights, tile.data), known)
    return system, totals.sum(axis=1), squares


def _count_seen(tile: Tile) -> Array:
    return (tile.data == tile.data).sum()


def _squares(factor: Array) -> Array:
    return (factor * factor).sum(axis=1, dtype=np.float64)


def _cost(squares: Array, prior: Prior) -> float:
    """Minus the log-prior of a factor. A pinned intercept is a constant and costs nothing."""
    return float((np.diag(prior.precision) * (prior.mean == 0)) @ to_host(squares)) / 2
