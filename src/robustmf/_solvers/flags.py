"""Outlier log-odds from the residuals of a model that has no outlier labels of its own.

Residuals are a mixture: Student-t inliers with a scale for each feature, and Cauchy outliers as
broad as the data. EM learns the scales and the outlier rate, so clean data flags almost nothing.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from robustmf._backends.tiles import Tile, Tiles
from robustmf._kernels.portable import Array, to_host
from robustmf._solvers.spectral import View

DOF = 7.0
_ROUNDS = 8
# Squared scale of the outliers, and least variance of the inliers, in standard units.
_BREADTH, _LEAST_NOISE = 6.0, 1e-6
# The typical feature counts as this many cells in each feature's estimate.
_POOLED_CELLS = 4.0
# For Gaussian noise, the geometric mean of the squares is this share of the variance.
_GEOMETRIC_SHARE = 0.28
_LOG_PEAKS = math.lgamma(DOF / 2) - math.lgamma((DOF + 1) / 2) + math.log(DOF / math.pi) / 2


class Flags(NamedTuple):
    noise: Array  # the inliers' squared scale, for each feature
    rate: float  # of outliers among the observed cells


def log_odds(residual: Array, noise: Array, rate: float) -> Array:
    """Of each cell being an outlier. A missing cell gets the prior's."""
    square, broad = residual * residual, _BREADTH + 4 * noise
    evidence = np.log1p(square / (DOF * noise)) * ((DOF + 1) / 2) - np.log(broad + square)
    evidence += np.log(noise * broad) / 2 + _LOG_PEAKS
    return np.where(square == square, evidence, 0) + math.log(rate / (1 - rate))


def calibrate(tiles: Tiles, rank: int, fitted: View, *shared: Any) -> Flags:
    """Learn from the residuals of `fitted(tile, *shared)`. The tiles' states must be dicts."""
    layout = tiles.layout
    seen, logs = (float(to_host(total)) for total in tiles.sum(_log_squares, fitted, shared))
    seen = max(seen, 1.0)
    # The share of the residuals that the fit's parameters have left free to show the noise.
    freedom = max(1 - (rank * (layout.short + layout.long - rank) + layout.n_features) / seen, 0.1)
    typical, rate = math.exp(logs / seen) / _GEOMETRIC_SHARE / freedom**4, 0.05
    typical = min(typical, 1.0)
    noise = tiles.put(np.full(layout.short, typical)) if layout.tall else None
    if not layout.tall:
        tiles.sum(_start_lanes, typical)
    for _ in range(_ROUNDS):
        outliers, by_feature = tiles.sum(_tally, noise, rate, typical, freedom, fitted, shared)
        rate = min((float(to_host(outliers)) + 0.05) / (seen + 1), 0.5)
        if layout.tall:
            noise = _estimate(by_feature, typical, freedom, tiles.put(tiles.scaling.resolution))
            by_feature = np.log(noise).sum()
        typical = math.exp(float(to_host(by_feature)) / layout.n_features)
    return Flags(noise if layout.tall else tiles.gather(_lane_noise)[0], rate)


def cell_log_odds(tiles: Tiles, flags: Flags, fitted: View, *shared: Any) -> Array:
    """Samples x features log-odds for the tiles that were calibrated."""
    noise = flags.noise if tiles.layout.tall else None
    return tiles.cells(_tile_log_odds, noise, flags.rate, fitted, shared)


def _tile_log_odds(
    tile: Tile, row_noise: Array, rate: float, fitted: View, shared: tuple[Any, ...]
) -> Array:
    return log_odds(tile.data - fitted(tile, *shared), _noise_of(tile, row_noise), rate)


def _noise_of(tile: Tile, row_noise: Array) -> Array:
    return _lane_noise(tile) if row_noise is None else row_noise[:, None]


def _lane_noise(tile: Tile) -> Array:
    return tile.state["noise"][None]


def _start_lanes(tile: Tile, typical: float) -> None:
    tile.state["noise"] = np.full_like(tile.data[0], typical)


def _log_squares(tile: Tile, fitted: View, shared: tuple[Any, ...]) -> tuple[Array, Array]:
    logs = np.log(np.square(tile.data - fitted(tile, *shared)) + _LEAST_NOISE)
    return (logs == logs).sum(), np.nansum(logs)


def _tally(
    tile: Tile,
    row_noise: Array,
    rate: float,
    typical: float,
    freedom: float,
    fitted: View,
    shared: tuple[Any, ...],
) -> tuple[Array, Array]:
    """Count the outliers. Tally the features if they are rows; if lanes, update them here."""
    residual, noise = tile.data - fitted(tile, *shared), _noise_of(tile, row_noise)
    seen = residual == residual
    inlier = (0.5 - np.tanh(log_odds(residual, noise, rate) / 2) / 2) * seen
    square = np.fmax(residual * residual, 0)
    square *= inlier * (DOF + 1) / (DOF + square / noise)
    axis = 0 if row_noise is None else 1
    tally = np.stack([square.sum(axis=axis), inlier.sum(axis=axis)])
    outliers = (seen - inlier).sum()
    if row_noise is not None:
        return outliers, tally
    tile.state["noise"] = _estimate(tally, typical, freedom, tile.resolution)
    return outliers, np.log(tile.state["noise"]).sum()


def _estimate(tally: Array, typical: float, freedom: float, resolution: Array) -> Array:
    noise = (tally[0] + _POOLED_CELLS * typical) / (tally[1] * freedom + _POOLED_CELLS)
    return np.maximum(noise, np.maximum(resolution**2, _LEAST_NOISE)).astype(np.float32)
