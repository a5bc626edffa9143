"""Outlier log-odds from the residuals of a model that has no outlier labels of its own.

Residuals are a mixture: Student-t inliers with a scale for each feature, and Cauchy outliers as
broad as the data. EM learns the scales and the outlier rate, so clean data flags almost nothing.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from robustmf._engine.backends.tiles import Tile, Tiles
from robustmf._engine.portable import Array
from robustmf._engine.spectral import View
from robustmf._engine.state import record

Shared = tuple[Any, ...]

DOF = 7.0
_ROUNDS = 8
# Squared scale of the outliers, and least variance of the inliers, in standard units.
_BREADTH, _LEAST_NOISE = 6.0, 1e-6
# The typical feature counts as this many cells in each feature's estimate.
_POOLED_CELLS = 4.0
# The outlier rate's prior, without which a small table's rate can sink to nothing.
_USUAL_RATE, _USUAL_CELLS = 0.03, 500
# For Gaussian noise, the geometric mean of the squares is this share of the variance.
_GEOMETRIC_SHARE = 0.28
_LOG_PEAKS = math.lgamma(DOF / 2) - math.lgamma((DOF + 1) / 2) + math.log(DOF / math.pi) / 2


@record("flags")
class Flags(NamedTuple):
    noise: Array  # the inliers' squared scale, for each feature
    rate: float  # of outliers among the observed cells

    def log_odds(self, residual: Array) -> Array:
        """For each cell of a (features, samples) block."""
        return log_odds(residual, self.noise[:, None], self.rate)


def log_odds(residual: Array, noise: Array, rate: float) -> Array:
    """Of each cell being an outlier. A missing cell gets the prior's."""
    square, broad = residual * residual, _BREADTH + 4 * noise
    evidence = np.log1p(square / (DOF * noise)) * ((DOF + 1) / 2) - np.log(broad + square)
    evidence += np.log(noise * broad) / 2 + _LOG_PEAKS
    return np.where(square == square, evidence, 0) + math.log(rate / (1 - rate))


def tally(residual: Array, noise: Array, rate: float) -> tuple[Array, Array, Array]:
    """The E-step: each cell's weighted square, and its chances of being inlier and outlier."""
    seen = residual == residual
    inlier = (0.5 - np.tanh(log_odds(residual, noise, rate) / 2) / 2) * seen
    square = np.fmax(residual * residual, 0)
    square *= inlier * (DOF + 1) / (DOF + square / noise)
    return square, inlier, seen - inlier


def from_tally(totals: Array, typical: float, freedom: float, resolution: Array) -> Flags:
    """The M-step, from each feature's sums of `tally`."""
    return Flags(_noise(totals, typical, freedom, resolution), _rate(totals.sum(axis=1)))


def geometric_mean(noise: Array) -> float:
    return math.exp(float(np.log(noise).mean()))


def calibrate(tiles: Tiles, rank: int, fitted: View, *shared: Any) -> Flags:
    """Learn from the residuals of `fitted(tile, *shared)`. The tiles' states must be dicts."""
    layout = tiles.layout
    seen, logs = map(float, tiles.sum(_log_squares, fitted, shared))
    seen = max(seen, 1.0)
    # The share of the residuals that the fit's parameters have left free to show the noise.
    freedom = max(1 - (rank * (layout.short + layout.long - rank) + layout.n_features) / seen, 0.1)
    typical, rate = min(math.exp(logs / seen) / _GEOMETRIC_SHARE / freedom**4, 1.0), 0.05
    if layout.tall:
        flags = Flags(tiles.put(np.full(layout.short, typical)), rate)
        resolution = tiles.put(tiles.scaling.resolution)
        for _ in range(_ROUNDS):
            totals = tiles.sum(_tally_rows, flags, fitted, shared)
            flags = from_tally(totals, geometric_mean(flags.noise), freedom, resolution)
        return flags
    tiles.sum(_start_lanes, typical)
    for _ in range(_ROUNDS):
        totals, logs = tiles.sum(_update_lanes, rate, typical, freedom, fitted, shared)
        typical, rate = math.exp(float(logs) / layout.long), _rate(totals)
    return Flags(tiles.gather(_lane_noise)[0], rate)


def cell_log_odds(tiles: Tiles, flags: Flags, fitted: View, *shared: Any) -> Array:
    """Samples x features log-odds for the tiles that were calibrated."""
    noise = flags.noise[:, None] if tiles.layout.tall else None
    return tiles.cells(_tile_log_odds, noise, flags.rate, fitted, shared)


def _noise(totals: Array, typical: float, freedom: float, resolution: Array) -> Array:
    noise = (totals[0] + _POOLED_CELLS * typical) / (totals[1] * freedom + _POOLED_CELLS)
    return np.maximum(noise, np.maximum(resolution**2, _LEAST_NOISE)).astype(np.float32)


def _rate(totals: Array) -> float:
    _, inliers, outliers = map(float, totals)
    return min((outliers + _USUAL_RATE * _USUAL_CELLS) / (inliers + outliers + _USUAL_CELLS), 0.5)


def _log_squares(tile: Tile, fitted: View, shared: Shared) -> tuple[Array, Array]:
    logs = np.log(np.square(tile.data - fitted(tile, *shared)) + _LEAST_NOISE)
    return (logs == logs).sum(), np.nansum(logs)


def _tally_rows(tile: Tile, flags: Flags, fitted: View, shared: Shared) -> Array:
    cells = tally(tile.data - fitted(tile, *shared), flags.noise[:, None], flags.rate)
    return np.stack([part.sum(axis=1) for part in cells])


def _start_lanes(tile: Tile, typical: float) -> None:
    tile.state["noise"] = np.full_like(tile.data[0], typical)


def _update_lanes(
    tile: Tile, rate: float, typical: float, freedom: float, fitted: View, shared: Shared
) -> tuple[Array, Array]:
    cells = tally(tile.data - fitted(tile, *shared), _lane_noise(tile), rate)
    totals = np.stack([part.sum(axis=0) for part in cells])
    tile.state["noise"] = _noise(totals, typical, freedom, tile.resolution)
    return totals.sum(axis=1), np.log(tile.state["noise"]).sum()


def _lane_noise(tile: Tile) -> Array:
    return tile.state["noise"][None]


def _tile_log_odds(tile: Tile, noise: Array, rate: float, fitted: View, shared: Shared) -> Array:
    noise = _lane_noise(tile) if noise is None else noise
    return log_odds(tile.data - fitted(tile, *shared), noise, rate)
