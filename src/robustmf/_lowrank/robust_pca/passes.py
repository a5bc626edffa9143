"""What each tile does in the default model's passes."""

from typing import NamedTuple

import numpy as np

from robustmf._engine.backends.tiles import Tile
from robustmf._engine.least_squares import Equations, equations, solve
from robustmf._engine.portable import Array, contiguous
from robustmf._lowrank.robust_pca import labels, noise, project
from robustmf._lowrank.robust_pca.labels import Given, Tally
from robustmf._lowrank.robust_pca.rank import Moments


class Sums(NamedTuple):
    equations: Equations  # for the short side, before its own noise is divided out
    tally: Tally  # for each row
    lane_moments: Moments
    lane_noise: Array  # for `noise.Pool`


def set_noise(tile: Tile, level: float) -> None:
    tile.state.noise = np.full_like(tile.state.noise, level)


def sweep(tile: Tile, given: Given, tall: bool, pool: noise.Pool, pull: Array) -> Sums:
    lanes = tile.state
    noise_sums = np.zeros_like(lanes.noise, np.float64, shape=5)
    if tall and lanes.tally:  # Samples wait for the features' update, a sweep later.
        lanes.noise, noise_sums = noise.sample_noise(
            lanes.noise, lanes.tally, lanes.seen, lanes.mean, pool
        )

    leeway = noise.leeway(lanes.noise) if tall else None
    verdict = labels.refit(tile.data, lanes, given, leeway)
    log_odds = labels.outlier_log_odds(verdict, given.noise, lanes.noise, given.odds)
    lanes.cells = None if pull is None else log_odds.copy()
    if pull is not None:
        log_odds += pull[:, tile.lanes]
    cells = labels.revise(lanes, verdict, log_odds, given.noise, pool.step)
    lanes.tally, by_row = cells.by_lane(), cells.by_row()
    if not tall:
        lanes.noise, noise_sums = noise.feature_noise(
            lanes.noise, lanes.tally, pool, tile.resolution
        )

    lane_noise = lanes.noise * noise.lane_misfit(lanes) if tall else lanes.noise
    weights, weighted = labels.weigh(tile.data, lanes.trust, np.ones_like(given.noise), lane_noise)
    system = equations(verdict.factor, weights.T, weighted.T, verdict.moments)
    return Sums(system, by_row, Moments.of(verdict.factor, verdict.moments, leeway), noise_sums)


def keep_residual(tile: Tile, given: Given, tall: bool) -> Array:
    """Keep the trusted residual in units of the noise, and return its sum of squares."""
    lanes = tile.state
    leeway = noise.leeway(lanes.noise) if tall else 1
    weighted = labels.weigh(tile.data, lanes.trust, given.noise, lanes.noise / leeway)
    mean = solve(equations(given.factor, *weighted, given.moments), given.lane_prior).mean
    row_scale, lane_scale = np.sqrt(given.noise), np.sqrt(lanes.noise)
    # A sample that fits nowhere is turned down again, so that junk rows cannot earn a component.
    if tall:
        lane_scale *= noise.lane_misfit(lanes)
    else:
        row_scale *= noise.misfit(given.noise, given.factor.mean)
    residual = tile.data - given.factor.mean.T @ mean
    lanes.cells = labels.weigh(residual, lanes.trust, row_scale, lane_scale)[1]
    return lanes.cells.ravel() @ lanes.cells.ravel()


def finish(tile: Tile, given: Given, tall: bool, pool: noise.Pool, pull: Array) -> None:
    """Keep the lanes' factor and the cells' final log-odds."""
    lanes = tile.state
    if tall:
        lost = np.flatnonzero(noise.lane_misfit(lanes) > 1)
        lanes.cells = project.judge(tile.data, lanes, given)
        if len(lost):  # The noise may have fallen faster than they could follow: start them afresh.
            again = project.project(contiguous(tile.data[:, lost]), given, pool)
            lanes.cells[:, lost], lanes.mean[:, lost] = again
    else:
        verdict = labels.refit(tile.data, lanes, given)
        excused = np.minimum(given.noise, noise.MOST_EXCUSED)
        lanes.cells = labels.outlier_log_odds(verdict, excused, lanes.noise, given.odds)
        lanes.covariance = verdict.factor.covariance
    if pull is not None:
        lanes.cells += pull[:, tile.lanes] * (tile.data == tile.data)
    lanes.trust = None


def kept_cells(tile: Tile) -> Array:
    return tile.state.cells


def lane_mean(tile: Tile) -> Array:
    return tile.state.mean


def lane_covariance(tile: Tile) -> Array:
    return tile.state.covariance


def lane_noise(tile: Tile) -> Array:
    return tile.state.noise[None]
