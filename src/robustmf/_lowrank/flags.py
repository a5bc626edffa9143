"""Outlier log-odds from the residuals of a model that has no outlier labels of its own.

Residuals are a `Mixture` with a scale for each feature. EM learns the scales and the outlier rate,
so clean data flags almost nothing.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32

from robustmf._engine.backends.tiles import Tile, Tiles
from robustmf._engine.math.elementary import ZERO, sigmoid
from robustmf._engine.mixture import Mixture, evidence, outlier_rate, pooled_noise, student_weight
from robustmf._engine.portable import Array, across, down, kernel, like
from robustmf._engine.scratch import scratch
from robustmf._engine.spectral import View
from robustmf._engine.state import record

Shared = tuple[Any, ...]

# The inliers' degrees of freedom. Few, as these models' own losses leave long tails.
DOF = 7.0
# For Gaussian noise, the geometric mean of the squares is this share of the variance.
_GEOMETRIC_SHARE = 0.28


class Tuning:
    # The squared scale of the outliers, and the least variance of the inliers, in standard units.
    breadth, least_noise = 6.0, 1e-6
    # The typical feature counts as this many cells in each feature's estimate.
    pooled_cells = 4.0
    # EM starts from this outlier rate. It stops after so many rounds, or when the logs of the
    # variances move by less than this, as a root mean square.
    first_rate, most_rounds, settled = 0.05, 8, 0.05


@record("flags")
class Flags(NamedTuple):
    noise: Array  # the inliers' squared scale, for each feature
    rate: float  # of outliers among the observed cells

    def log_odds(self, residual: Array) -> Array:
        """For each cell of a (features, samples) block. A missing cell gets the prior's."""
        return _log_odds(residual, self.noise, np.ones_like(residual[0]), self.rate)

    def tally(self, residual: Array) -> Array:
        """The E-step: each cell's weighted square, and its chances of being inlier and outlier."""
        return np.stack(_tally(residual, self.noise, np.ones_like(residual[0]), self.rate))


def from_tally(totals: Array, typical: float, freedom: float, resolution: Array) -> Flags:
    """The M-step, from each feature's sums of `Flags.tally`."""
    squares, inliers, outliers = totals
    least = np.maximum(resolution**2, Tuning.least_noise)
    noise = pooled_noise(squares, inliers * freedom, typical, Tuning.pooled_cells, least)
    return Flags(noise, outlier_rate(float(outliers.sum()), float((inliers + outliers).sum())))


def geometric_mean(noise: Array) -> float:
    return math.exp(float(np.log(noise).mean()))


def calibrate(tiles: Tiles, rank: int, fitted: View, *shared: Any) -> Flags:
    """Learn from the residuals of `fitted(tile, *shared)`."""
    layout, resolution = tiles.layout, tiles.put(tiles.scaling.resolution)
    by_feature = tiles.sum if layout.tall else tiles.gather
    seen, logs = by_feature(_log_squares, layout.tall, fitted, shared)
    cells = max(float(seen.sum()), 1.0)
    # The share of the residuals that the fit's parameters have left free to show the noise.
    freedom = max(1 - (rank * (layout.short + layout.long - rank) + layout.n_features) / cells, 0.1)
    mean_logs = (logs + Tuning.pooled_cells * logs.sum() / cells) / (seen + Tuning.pooled_cells)
    # No feature starts above the typical one, or one that is half outliers would pass for noisy.
    mean_logs = np.minimum(mean_logs, logs.sum() / cells)
    noise = np.minimum(np.exp(mean_logs) / _GEOMETRIC_SHARE / freedom**4, 1)
    flags = Flags(tiles.put(noise), Tuning.first_rate)
    for _ in range(Tuning.most_rounds):
        totals = by_feature(_feature_tally, flags, layout.tall, fitted, shared)
        before, flags = flags, from_tally(totals, geometric_mean(flags.noise), freedom, resolution)
        if float((np.log(flags.noise / before.noise) ** 2).mean()) < Tuning.settled**2:
            break
    return flags


def cell_log_odds(tiles: Tiles, flags: Flags, fitted: View, *shared: Any) -> Array:
    """Samples x features log-odds for the residuals of `fitted(tile, *shared)`."""
    return tiles.cells(_tile_log_odds, flags, tiles.layout.tall, fitted, shared)


def _residual(tile: Tile, fitted: View, shared: Shared) -> Array:
    return np.subtract(tile.data, fitted(tile, *shared), out=scratch("residual", tile.data))


def _noises(tile: Tile, flags: Flags, tall: bool) -> tuple[Array, Array]:
    """Of the tile's rows and of its columns."""
    if tall:
        return flags.noise, np.ones_like(tile.data[0])
    return np.ones_like(tile.data[:, 0]), flags.noise[tile.lanes]


def _by_feature(cells: tuple[Array, ...], tall: bool) -> Array:
    ones = np.ones_like(cells[0], shape=cells[0].shape[tall])
    return np.stack([part @ ones if tall else ones @ part for part in cells])


def _log_squares(tile: Tile, tall: bool, fitted: View, shared: Shared) -> Array:
    squares = np.square(_residual(tile, fitted, shared)) + Tuning.least_noise
    seen = squares == squares
    return _by_feature((seen.astype(np.float32), np.log(np.where(seen, squares, 1))), tall)


def _feature_tally(tile: Tile, flags: Flags, tall: bool, fitted: View, shared: Shared) -> Array:
    residual = _residual(tile, fitted, shared)
    return _by_feature(_tally(residual, *_noises(tile, flags, tall), flags.rate), tall)


def _tile_log_odds(tile: Tile, flags: Flags, tall: bool, fitted: View, shared: Shared) -> Array:
    return _log_odds(_residual(tile, fitted, shared), *_noises(tile, flags, tall), flags.rate)


def _log_odds(residual: Array, row_noise: Array, column_noise: Array, rate: float) -> Array:
    inputs = [like(residual, array) for array in (residual, row_noise, column_noise)]
    log_odds = np.empty_like(inputs[0])
    judge_cells(log_odds, *inputs, *Mixture(rate, DOF, Tuning.breadth).terms())
    return log_odds


def _tally(
    residual: Array, row_noise: Array, column_noise: Array, rate: float
) -> tuple[Array, ...]:
    """As scratch arrays."""
    inputs = [like(residual, array) for array in (residual, row_noise, column_noise)]
    cells = tuple(scratch(name, residual) for name in ("squares", "inliers", "outliers"))
    log_odds = _log_odds(residual, row_noise, column_noise, rate)
    tally_cells(*cells, log_odds, *inputs, np.float32(DOF))
    return cells


@kernel
def judge_cells(
    log_odds: Array,
    residual: Array,
    row_noise: Array,
    column_noise: Array,
    prior: float32,
    peaks: float32,
    dof: float32,
    breadth: float32,
    dip: float32,
) -> None:
    for i in down(residual.shape[0]):
        for j in across(residual.shape[1]):
            square = residual[i, j] * residual[i, j]
            ratio = evidence(square, row_noise[i] * column_noise[j], peaks, dof, breadth, dip)
            log_odds[i, j] = prior + (ratio if square == square else ZERO)


@kernel
def tally_cells(
    squares: Array,
    inliers: Array,
    outliers: Array,
    log_odds: Array,
    residual: Array,
    row_noise: Array,
    column_noise: Array,
    dof: float32,
) -> None:
    for i in down(residual.shape[0]):
        for j in across(residual.shape[1]):
            square, inlier = residual[i, j] * residual[i, j], sigmoid(-log_odds[i, j])
            seen = square == square
            weight = inlier * student_weight(square / (row_noise[i] * column_noise[j]), dof)
            squares[i, j] = weight * square if seen else ZERO
            inliers[i, j] = inlier if seen else ZERO
            outliers[i, j] = float32(1) - inlier if seen else ZERO
