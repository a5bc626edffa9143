"""Where BRPCA's chains start, and the priors that are centred there."""

import numpy as np

from robustmf._engine.backends.tiles import Tile, Tiles
from robustmf._lowrank.brpca.solver import Priors, Sampler, Start, Variance
from robustmf._lowrank.pilot import pilot_fit
from robustmf._lowrank.rough import rough_fit
from robustmf._lowrank.sampling.chains import clear
from robustmf._lowrank.sampling.start import spectral_start
from robustmf._lowrank.sampling.video import Video
from robustmf._lowrank.whole_matrix import whole_matrix


class Tuning:
    """The priors grow with the data, so that no variance can collapse on the others."""

    # What the first fit's noise is worth in each feature's, as a share of the samples.
    noise_weight = 0.1
    # More in a video, where a pixel's own noise would grow with the traffic that crosses it.
    video_noise_weight = 5.0
    # A video's noise variance over the measured one, as its tails are longer than a Gaussian's.
    video_noise = 2.0
    # The slab's variance in standard units, and what that is worth as a share of the cells.
    slab = 6.0
    slab_weight = 0.02
    # The share of the cells that the prior of the outlier rate counts as inliers.
    rate_weight = 0.1


def for_matrix(
    tiles: Tiles, rank: int | None, lattice: tuple[int, ...] | None, seed: int
) -> Sampler:
    layout, pilot = tiles.layout, pilot_fit(tiles, seed, lattice)
    rank = pilot.generous_rank((layout.short, layout.long)) if rank is None else rank
    rough = rough_fit(whole_matrix(tiles), rank, pilot)
    start = Start(*rough.factors(rank), rough.variance()[:, 0])
    priors = _priors(pilot.noise[:, 0] ** 2, Tuning.noise_weight, Tuning.slab, layout.n_samples)
    return Sampler(start, rank, priors)


def for_video(tiles: Tiles, rank: int, clip: Video, seed: int) -> Sampler:
    layout = tiles.layout
    tiles.sum(clear)
    short = spectral_start(tiles, rank, seed, view=clip.without_objects(layout))
    noise = np.full(layout.n_features, Tuning.video_noise + clip.least_variance)
    start = Start(*layout.orient(short, tiles.gather(_long_factor)), noise)
    # An object differs from what is behind it as two places in the picture do.
    slab = Tuning.slab * Tuning.video_noise + 2 * clip.contrast
    return Sampler(start, rank, _priors(noise, Tuning.video_noise_weight, slab, layout.n_samples))


def _priors(noise: np.ndarray, noise_weight: float, slab: float, n_samples: int) -> Priors:
    cells = n_samples * len(noise)
    return Priors(
        noise=Variance(4 + noise_weight * n_samples, noise),
        slab=Variance(4 + Tuning.slab_weight * cells, slab),
        size=Variance(2.0, 0.5),
        rate=(0.1, 10 + Tuning.rate_weight * cells),
    )


def _long_factor(tile: Tile) -> np.ndarray:
    return tile.state["long"]
