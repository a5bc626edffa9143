"""The units, the rank and the start that a sampler needs when the rows are frames.

In each pixel's own units an object is a hundred deviations tall wherever the picture is calm,
and spare components gain more by fitting it than by fitting the scene. So all the pixels of a
channel share one unit, as they do in the papers, which fit raw frames.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from robustmf._engine.backends.scaling import LARGEST, Scaling, sample_rows
from robustmf._engine.backends.tiles import Layout, Tile, Tiles
from robustmf._engine.portable import Array, like, to_host
from robustmf._engine.progress import listening
from robustmf._engine.spectral import View
from robustmf._lowrank.robust_pca.fit import quick_fit
from robustmf._lowrank.sampling import chains
from robustmf._lowrank.sampling.chains import Sampler
from robustmf._lowrank.sampling.moments import posterior_mean
from robustmf._lowrank.sampling.stopping import FOR_VIDEO


class Tuning:
    # Features, in whole pixels, from which the rank and the units are measured.
    sample_size = 2048
    # Shares of the background's deviation across the picture. Compression leaves many pixels with
    # no noise at all, and yet makes them jump; DECOLOR's authors floor the noise likewise.
    least_unit = 1 / 40  # for the fit
    least_inlier = 1 / 20  # for the labels
    # The noise of a pixel that mostly repeats one value, as a share of the spread of the others.
    tied_noise = 0.01
    # The automatic rank stops here, or at the root of the number of frames as DECOLOR's does.
    most_components = 8
    # A frame's change of light is measured on this share of its pixels, those that changed least.
    calm_share = 0.25
    # A cell that has changed by this many times as much is taken for part of an object.
    object_reach = 3.0
    # A background holds an object if this share of one of its frames has changed as an object does.
    object_share = 0.06
    # Changed pixels that keep this correlation with their medians are lit anew, and not covered.
    kept_pattern = 0.6
    # Sweeps of a trial chain, by the end of which a component that can fit an object has done so.
    trial_warmup = 25
    trial_draws = 5


class Video(NamedTuple):
    shape: tuple[int, ...]  # frames, height, width and channels
    rank: int  # that the noise can support, within the bound
    sample: np.ndarray  # frames x some features, in the new units
    reach: np.ndarray  # for each frame, the distance from the median at which objects begin
    spread: np.ndarray  # the robust deviation over time of each feature of the sample
    contrast: float  # the background's variance across the picture, in the new units

    @property
    def least_variance(self) -> float:
        """That inliers are taken to have."""
        return self.contrast * Tuning.least_inlier**2

    def without_objects(self, layout: Layout) -> View:
        """A view of each tile with zero, the median, for cells that are far from it or missing."""
        return partial(_without_objects, reach=self.reach, tall=layout.tall)

    def rank_without_objects(self, sampler_of: Callable[[Tiles, int], Sampler], seed: int) -> int:
        """Halve the rank until a trial of `sampler_of(tiles, rank)` leaves the objects out.

        Someone who stands still over much of the picture is as good a component as a change of
        light is, and no prior on the factors tells the two apart.
        """
        zeros = np.zeros(self.sample.shape[1])
        tiles, rank = Tiles(self.sample, 1, Scaling(zeros, zeros + 1, zeros)), self.rank
        plan = chains.Plan(FOR_VIDEO.fixed(Tuning.trial_warmup, Tuning.trial_draws), 1, seed)
        while rank:
            with listening(None):
                chains.sample(sampler_of(tiles, rank), tiles, plan)
            changed = _changed(tiles.cells(posterior_mean), self.reach[:, None], self.spread)
            if changed.mean(axis=1).max() < Tuning.object_share:
                break
            rank //= 2
        return rank


def prepare(tiles: Tiles, frame: tuple[int, ...], n_components: int | None, seed: int) -> Video:
    """Put the tiles in units of each channel's noise. `frame` is (H, W) or (H, W, C)."""
    (n_frames, n_features), channels = tiles.layout[:2], math.prod(frame[2:])
    center, scale, resolution = tiles.scaling
    pixels = sample_rows(n_features // channels, max(Tuning.sample_size // channels, 1))
    features = (pixels[:, None] * channels + np.arange(channels)).ravel()
    sample = to_host(tiles.cells(_data)[:, features])

    # A pixel that was never seen has no say in the units, and keeps the scale that marks it.
    seen = np.isfinite(tiles.scaling.for_new_rows().scale)
    own = Scaling(np.zeros(len(features)), np.ones(len(features)), resolution[features])
    rank, variances = quick_fit(Tiles(sample, 1, own), seed, None, n_components)
    # The first fit may take objects for noise: where they are frequent, and where the rest is tied.
    untied = (abs(sample) > 0).sum(axis=0) > (sample == 0).sum(axis=0)
    noise = np.where(untied, np.sqrt(variances).clip(max=1), Tuning.tied_noise) * scale[features]
    columns = np.stack([noise, center[features], seen[features]])
    noise, mean, contrast = np.transpose(
        [_levels(*columns[:, k::channels]) for k in range(channels)]
    )
    units = np.hypot(noise, Tuning.least_unit * contrast)
    unit = np.where(seen, np.tile(units, n_features // channels), scale)

    ratio = scale / unit
    tiles.sum(_rescale, ratio, tiles.layout.tall)
    tiles.scaling = Scaling(center, unit, resolution * ratio)
    sample, spread = _scaled(sample, ratio[features]), ratio[features] * untied
    medians = ((center[features].reshape(-1, channels) - mean) / units).ravel()
    # Pixels that never move, such as those of black bars, tell nothing of the light.
    moving = (abs(sample) > 0).any(axis=0)
    reach = [_reach(row, medians[moving], spread[moving]) for row in sample[:, moving]]
    return Video(
        shape=(n_frames, *frame[:2], channels),
        rank=min(rank, Tuning.most_components, math.isqrt(n_frames)),
        sample=sample,
        reach=np.array(reach),
        spread=spread,
        contrast=float(np.mean((contrast / units) ** 2)),
    )


def _levels(noise: np.ndarray, medians: np.ndarray, seen: np.ndarray) -> tuple[float, ...]:
    """A channel's typical noise, and its background's robust mean and deviation."""
    if not seen.any():
        return 1.0, 0.0, 0.0
    low, high = np.quantile(medians[seen > 0], [0.05, 0.95])
    return np.median(noise[seen > 0]), (low + high) / 2, (high - low) / (2 * ndtri(0.95))


def _reach(frame: np.ndarray, medians: np.ndarray, spread: np.ndarray) -> float:
    """How far from their `medians` a frame's cells may be by a change of light alone.

    An object leaves some pixels as they were, and hides the pattern of the others.
    """
    sizes = abs(frame[frame == frame])
    if not len(sizes):
        return Tuning.object_reach
    deviation = np.quantile(sizes, Tuning.calm_share) / ndtri((1 + Tuning.calm_share) / 2)
    reach = Tuning.object_reach * max(deviation, 1)
    changed = _changed(frame, reach, spread)
    if changed.mean() < Tuning.object_share:
        return reach
    covariance = np.cov(medians[changed], (medians + frame)[changed], bias=True)
    lit = covariance[0, 1] > Tuning.kept_pattern * np.sqrt(covariance.diagonal().prod())
    return Tuning.object_reach * np.median(abs(frame[changed])) if lit else reach


def _changed(cells: np.ndarray, reach: Array, spread: np.ndarray) -> np.ndarray:
    """A change that is usual for its pixel, as a leaf's is, does not count."""
    return abs(cells) > reach + Tuning.object_reach * spread


def _without_objects(tile: Tile, reach: np.ndarray, tall: bool) -> Array:
    reach = like(tile.data, reach[tile.lanes] if tall else reach[:, None])
    return np.where(abs(tile.data) < reach, tile.data, 0)


def _data(tile: Tile) -> Array:
    return tile.data


def _scaled(cells: Array, ratio: np.ndarray) -> Array:
    return np.clip(cells * like(cells, np.minimum(ratio, LARGEST**2)), -LARGEST, LARGEST)


def _rescale(tile: Tile, ratio: np.ndarray, tall: bool) -> None:
    ratio = ratio if tall else ratio[tile.lanes]
    tile.data = _scaled(tile.data, ratio[:, None] if tall else ratio)
    tile.resolution = _scaled(tile.resolution, ratio)
