"""What each tile does in the default model's passes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from robustmf._engine.backends.products import times
from robustmf._engine.backends.tiles import Tile
from robustmf._engine.least_squares import Equations, equations
from robustmf._engine.portable import Array, contiguous
from robustmf._engine.regression import gram_product
from robustmf._engine.scratch import scratch
from robustmf._lowrank.robust_pca import labels
from robustmf._lowrank.robust_pca.labels import Broadcast
from robustmf._lowrank.robust_pca.project import project
from robustmf._lowrank.robust_pca.rank import Moments
from robustmf._lowrank.robust_pca.sides import Pool, Side, Tally


class Outline(NamedTuple):
    """What the short side's `separable.Problem` needs in place of its equations."""

    target: Array
    trust: Array  # of each row
    shared: Moments  # its Gram matrix


class Sums(NamedTuple):
    system: Equations | Outline  # for the short side, before its own noise is divided out
    tally: Tally  # for each row
    moments: Moments  # of the columns' factor
    noise: Array  # for the columns' `pooled`


def set_level(tile: Tile, level: float) -> None:
    tile.state.columns, tile.state.filled = tile.state.columns.with_level(level), None


def change_basis(tile: Tile, to_basis: Array) -> None:
    tile.state.set_mean(to_basis @ tile.state.columns.factor.mean)


def keep_only_factor(tile: Tile, to_basis: Array) -> None:
    change_basis(tile, to_basis)
    tile.state = labels.TileState(None, tile.state.columns)


def sweep(tile: Tile, told: Broadcast, to_basis: Array, pool: Pool, pull: Array) -> Sums:
    state = tile.state
    state.residual = None
    noise_sums = np.zeros_like(tile.data, np.float64, shape=5)
    if state.columns.waits and state.columns.tally:
        state.columns, noise_sums = state.columns.revised(pool)
    change_basis(tile, to_basis)

    scale = state.columns.prior_scale()
    prediction = labels.predict(tile.data, state, told)
    log_odds = labels.outlier_log_odds(prediction, state, told)
    if pull is not None:
        state.log_odds = log_odds.copy()
        log_odds += pull[:, tile.lanes]
    by_row = labels.revise(prediction, log_odds, state, told, pool.step).by_row()
    if not state.columns.waits:
        state.columns, noise_sums = state.columns.revised(pool)

    factor = prediction.factor
    system: Equations | Outline
    weights, weighted = _weigh_for_rows(tile)
    if told.separable:
        state.columns = replace(state.columns, factor=factor)
        shared = Moments.of(factor, _variance_for_rows(state.columns))
        system = Outline(times(factor.mean, weighted.T), state.trust.sum(axis=1), shared)
    else:
        system = equations(factor, weights.T, weighted.T)
    return Sums(system, by_row, Moments.of(factor, scale), noise_sums)


def row_product(tile: Tile, factor: Array) -> Array:
    """`separable.Problem.product` for the short side, before its own noise is divided out."""
    columns = tile.state.columns
    known = columns.factor.mean / np.sqrt(_variance_for_rows(columns))
    return gram_product(known, tile.state.trust.T, factor)


def row_equations(tile: Tile, rows: Array) -> Equations:
    weights, weighted = _weigh_for_rows(tile)
    return equations(tile.state.columns.factor, weights[rows].T, weighted[rows].T)


def _variance_for_rows(columns: Side) -> Array:
    return columns.noise * columns.misfit()


def _weigh_for_rows(tile: Tile) -> tuple[Array, Array]:
    ones = np.ones_like(tile.data, shape=len(tile.data))
    return labels.weigh(tile.data, tile.state.trust, ones, _variance_for_rows(tile.state.columns))


def keep_residual(tile: Tile, told: Broadcast, to_basis: Array) -> Array:
    """Keep the trusted residual in units of the noise, and return its sum of squares."""
    state, rows, columns = tile.state, told.rows, tile.state.columns
    weighed = labels.weigh(tile.data, state.trust, rows.noise, columns.noise)
    start, scale = to_basis @ columns.factor.mean, columns.prior_scale()
    mean = told.regression.fit(*weighed, start, scale, covariance=False).mean
    fitted = np.matmul(rows.factor.mean.T, mean, out=scratch("fitted", tile.data))
    residual = np.subtract(tile.data, fitted, out=scratch("residual", tile.data))
    # A sample that fits nowhere is turned down again, so that junk cannot earn a component.
    units = (np.sqrt(side.noise) * side.misfit() for side in (rows, columns))
    state.residual = labels.weigh(residual, state.trust, *units)[1].copy()
    return state.residual.ravel() @ state.residual.ravel()


def finish(tile: Tile, told: Broadcast, to_basis: Array, pool: Pool, pull: Array) -> None:
    """Keep the columns' factor and the cells' final log-odds."""
    state = tile.state
    lost = np.flatnonzero(state.columns.misfit() > 1)
    change_basis(tile, to_basis)
    prediction = labels.predict(tile.data, state, told)
    state.log_odds = labels.outlier_log_odds(prediction, state, told, final=True)
    if not state.columns.pinned:  # New rows need the features' covariance.
        state.columns = replace(state.columns, factor=prediction.factor)
    if len(lost):  # The noise may have fallen faster than they could follow: start them afresh.
        again = project(contiguous(tile.data[:, lost]), told, pool.sample_dof)
        state.log_odds[:, lost], state.columns.factor.mean[:, lost] = again
    if pull is not None:
        state.log_odds += pull[:, tile.lanes] * (tile.data == tile.data)
    state.trust = state.residual = None


def log_odds(tile: Tile) -> Array:
    return tile.state.log_odds


def residual(tile: Tile) -> Array:
    return tile.state.residual


def column_mean(tile: Tile) -> Array:
    return tile.state.columns.factor.mean


def column_covariance(tile: Tile) -> Array:
    return tile.state.columns.factor.covariance


def column_noise(tile: Tile) -> Array:
    return tile.state.columns.noise[None]
