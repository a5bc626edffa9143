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


class Tuning(NamedTuple):
    # Features, in whole pixels, from which the rank and the units are measured.
    sample_size: int = 2048
    # Shares of the background's deviation across the picture. Compression leaves many pixels with
    # no noise at all, and yet makes them jump; DECOLOR's authors floor the noise likewise.
    least_unit: float = 1 / 40  # for the fit
    least_inlier: float = 1 / 20  # for the labels
    # The automatic rank stops here, or at the root of the number of frames as DECOLOR's does.
    most_components: int = 8
    # A frame's change of light is measured on this share of its pixels, those that changed least.
    calm_share: float = 0.25
    # A cell that has changed by this many times as much is taken for part of an object.
    object_reach: float = 3.0
    # A background holds an object if this share of one of its frames has changed as an object does.
    object_share: float = 0.06
    # Sweeps of a trial chain, by the end of which a component that can fit an object has done so.
    trial_warmup: int = 25
    trial_draws: int = 5


TUNING = Tuning()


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
        return self.contrast * TUNING.least_inlier**2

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
        plan = chains.Plan(FOR_VIDEO.fixed(TUNING.trial_warmup, TUNING.trial_draws), 1, seed)
        # A change that is usual for its pixel, such as a leaf's, is not an object.
        reach = self.reach[:, None] + TUNING.object_reach * self.spread
        while rank:
            with listening(None):
                chains.sample(sampler_of(tiles, rank), tiles, plan)
            if (abs(tiles.cells(posterior_mean)) > reach).mean(axis=1).max() < TUNING.object_share:
                break
            rank //= 2
        return rank


def prepare(tiles: Tiles, frame: tuple[int, ...], n_components: int | None, seed: int) -> Video:
    """Put the tiles in units of each channel's noise. `frame` is (H, W) or (H, W, C)."""
    (n_frames, n_features), channels = tiles.layout[:2], math.prod(frame[2:])
    center, scale, resolution = tiles.scaling
    pixels = sample_rows(n_features // channels, max(TUNING.sample_size // channels, 1))
    features = (pixels[:, None] * channels + np.arange(channels)).ravel()
    sample = to_host(tiles.cells(_data)[:, features])

    # A pixel that was never seen has no say in the units, and keeps the scale that marks it.
    seen = np.isfinite(tiles.scaling.for_new_rows().scale)
    own = Scaling(np.zeros(len(features)), np.ones(len(features)), resolution[features])
    rank, variances = quick_fit(Tiles(sample, 1, own), seed, None, n_components)
    by_channel = np.stack([np.sqrt(variances) * scale[features], center[features], seen[features]])
    noise, contrast = np.transpose([_levels(*by_channel[:, k::channels]) for k in range(channels)])
    units = np.hypot(noise, TUNING.least_unit * contrast)
    unit = np.where(seen, np.tile(units, n_features // channels), scale)

    ratio = scale / unit
    tiles.sum(_rescale, ratio, tiles.layout.tall)
    tiles.scaling = Scaling(center, unit, resolution * ratio)
    sample = _scaled(sample, ratio[features])
    rank = min(rank, TUNING.most_components, math.isqrt(n_frames))
    shape, variance = (n_frames, *frame[:2], channels), float(np.mean((contrast / units) ** 2))
    return Video(shape, rank, sample, _reach(sample), ratio[features], variance)


def _levels(noise: np.ndarray, background: np.ndarray, seen: np.ndarray) -> tuple[float, float]:
    """A channel's typical noise, and the robust deviation of its background across the picture."""
    if not seen.any():
        return 1.0, 0.0
    low, high = np.quantile(background[seen > 0], [0.05, 0.95])
    return np.median(noise[seen > 0]), (high - low) / (2 * ndtri(0.95))


def _reach(sample: np.ndarray) -> np.ndarray:
    """A change of light moves all of a frame's pixels, and an object leaves some as they were."""
    sizes = np.sort(abs(sample), axis=1)
    place = (TUNING.calm_share * (sizes == sizes).sum(axis=1)).astype(int)
    deviation = sizes[np.arange(len(sizes)), place] / ndtri((1 + TUNING.calm_share) / 2)
    return TUNING.object_reach * np.fmax(deviation, 1)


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
