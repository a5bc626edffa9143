"""What each tile does in the default model's passes."""

from typing import NamedTuple

import numpy as np

from robustmf._backends.tiles import Tile
from robustmf._kernels.portable import Array
from robustmf._solvers.least_squares import Equations, Factor, equations, solve
from robustmf._solvers.robust_pca import labels, noise
from robustmf._solvers.robust_pca.labels import Given, Tally
from robustmf._solvers.robust_pca.rank import Moments


class Sums(NamedTuple):
    equations: Equations  # for the short side, before its own noise is divided out
    tally: Tally  # for each row
    lane_moments: Moments
    lane_noise: Array  # for `noise.Pool`


def set_noise(tile: Tile, level: float) -> None:
    tile.state.noise = np.full_like(tile.state.noise, level)


def sweep(tile: Tile, given: Given, tall: bool, pool: noise.Pool, pull: Array) -> Sums:
    lanes = tile.state
    noise_sums = np.zeros_like(lanes.noise, np.float64, shape=4)
    if tall and lanes.tally:  # Samples wait for the features' update, a sweep later.
        lanes.noise, noise_sums = noise.sample_noise(lanes.noise, lanes.tally, lanes.seen, pool)

    leeway = noise.leeway(lanes.noise) if tall else None
    verdict = labels.refit(tile.data, lanes, given, leeway)
    log_odds = labels.outlier_log_odds(verdict, given.noise, lanes.noise, given.odds)
    lanes.cells = None if pull is None else log_odds.copy()
    if pull is not None:
        log_odds += pull[:, tile.lanes]
    cells = labels.revise(lanes, verdict, log_odds, given.noise)
    lanes.tally, by_row = cells.by_lane(), cells.by_row()
    if not tall:
        lanes.noise, noise_sums = noise.feature_noise(
            lanes.noise, lanes.tally, pool, tile.resolution
        )

    weights, weighted = labels.weigh(tile.data, lanes.trust, np.ones_like(given.noise), lanes.noise)
    system = equations(verdict.factor, weights.T, weighted.T, verdict.moments)
    return Sums(system, by_row, Moments.of(verdict.factor, verdict.moments, leeway), noise_sums)


def keep_residual(tile: Tile, given: Given, tall: bool) -> Array:
    """Keep the trusted residual in units of the noise, and return its sum of squares."""
    lanes = tile.state
    weighted = labels.weigh(tile.data, lanes.trust, given.noise, lanes.noise)
    factor = solve(equations(given.factor, *weighted, given.moments), given.lane_prior)
    residual = tile.data - given.factor.mean.T @ factor.mean
    row_scale, lane_scale = np.sqrt(given.noise), np.sqrt(lanes.noise)
    # A sample that fits nowhere is turned down again, so that junk rows cannot earn a component.
    sample_scale = lane_scale if tall else row_scale
    sample_scale *= noise.leeway(sample_scale**2)
    lanes.cells = labels.weigh(residual, lanes.trust, row_scale, lane_scale)[1]
    return lanes.cells.ravel() @ lanes.cells.ravel()


def finish(tile: Tile, given: Given, tall: bool, pull: Array) -> None:
    """Keep the lanes' factor and the cells' final log-odds."""
    lanes = tile.state
    verdict = labels.refit(tile.data, lanes, given)
    row_noise, lane_noise = given.noise, lanes.noise
    if tall:
        lane_noise = np.minimum(lane_noise, noise.MOST_EXCUSED)
    else:
        row_noise = np.minimum(row_noise, noise.MOST_EXCUSED)
    lanes.cells = labels.outlier_log_odds(verdict, row_noise, lane_noise, given.odds)
    if pull is not None:
        lanes.cells += pull[:, tile.lanes] * (tile.data == tile.data)
    lanes.trust = None
    lanes.factor = Factor(verdict.factor.mean) if tall else verdict.factor


def kept_cells(tile: Tile) -> Array:
    return tile.state.cells


def lane_mean(tile: Tile) -> Array:
    return tile.state.factor.mean


def lane_covariance(tile: Tile) -> Array:
    return tile.state.factor.covariance


def lane_noise(tile: Tile) -> Array:
    return tile.state.noise[None]
