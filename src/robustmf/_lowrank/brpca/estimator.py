"""Bayesian robust PCA with beta-Bernoulli switches."""

from dataclasses import replace
from functools import partial
from os import PathLike

import numpy as np
from scipy.special import expit

from robustmf._engine.backends.tiles import Tile, Tiles
from robustmf._engine.field import lattice_shape
from robustmf._engine.least_squares import Factor
from robustmf._engine.state import fitted
from robustmf._engine.types import Floats, Grid, Seed
from robustmf._lowrank import cooling, flags
from robustmf._lowrank.brpca import solver as brpca
from robustmf._lowrank.brpca import start
from robustmf._lowrank.brpca.markov import MarkovPrior
from robustmf._lowrank.brpca.switches import evidence
from robustmf._lowrank.sampling import pixels
from robustmf._lowrank.sampling.base import SampledModel
from robustmf._lowrank.sampling.chains import count_draws
from robustmf._lowrank.sampling.moments import posterior_mean

# As a share of the largest singular value that noise alone would have.
_IDLE = 0.4


class BRPCA(SampledModel):
    """Bayesian robust PCA (Ding, He and Carin, 2011), by Gibbs sampling.

    Each component and each cell's sparse part has an on-off switch, and the rest is Gaussian noise.

    Parameters
    ----------
    n_components : "auto" or int
        How many components have a switch. "auto" gives a few more than an estimate of the rank, and
        reports those that the posterior mean uses.
    grid : None, "matrix", (H, W) or (H, W, C)
        Whose switches a Markov prior links: none; neighbours in X itself; or neighbours in a frame
        and in the frames before and after. A frame's shape also brings a rank, a noise and a start
        that suit a video, and a pixel's channels then share one label.
    n_warmup, n_draws, n_chains, checkpoint
        As in `BRMF`.
    random_state, n_jobs, verbose
        As in `RobustPCA`.

    Examples
    --------
    >>> X, truth, band = robustmf.datasets.make_low_rank(60, 60, 2, band=15, random_state=0)
    >>> model = robustmf.BRPCA(grid="matrix").fit(X)
    >>> model.n_components_, bool((model.outlier_mask_ == band).mean() > 0.98)
    (2, True)
    """

    outlier_score_: Floats = fitted(
        "The log-odds of each cell's switch, averaged over the draws.", per_row=True
    )
    _noise: np.ndarray = fitted("Each feature's noise variance, in standard units.")
    _slab: np.float32 = fitted("The variance of the sparse part, in standard units.")

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        grid: Grid = None,
        n_warmup: int | str = "auto",
        n_draws: int | str = "auto",
        n_chains: int = 2,
        checkpoint: str | PathLike[str] | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.grid = grid
        self.n_warmup = n_warmup
        self.n_draws = n_draws
        self.n_chains = n_chains
        self.checkpoint = checkpoint
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, tiles: Tiles) -> None:
        seed, asked, layout = self._seed(), self._requested_rank(), tiles.layout
        clip, shape = self._prepare_video(tiles, seed), lattice_shape(self.grid, layout)
        if clip is None:
            sampler = start.for_matrix(tiles, asked, shape, seed)
        else:
            for_video = partial(start.for_video, clip=clip, seed=seed)
            rank = clip.rank_without_objects(for_video, seed) if asked is None else asked
            sampler = for_video(tiles, rank)
        if shape:
            sampler = replace(sampler, field=MarkovPrior.of(shape, layout))
        chains = self._sample(tiles, sampler, sampler.rank, seed, clip)
        self._set_flags(flags.calibrate(tiles, sampler.rank, posterior_mean))

        kept = {
            name: np.mean([x for chain in chains for x in chain.history[name][len(chain.warmup) :]])
            for name in self.history_
        }
        noise = brpca.posterior_noise(tiles, sampler.priors.noise, count_draws(chains))
        if asked is None:
            self._drop_idle_components(noise)
        self._noise, self._slab = noise[:, None], np.float32(kept["slab"])
        self.noise_ = np.sqrt(noise) * self.scale_
        self.outlier_rate_ = float(np.clip(kept["outlier_rate"], 1e-5, 0.5))
        log_odds = tiles.cells(lambda tile: tile.state["mean_log_odds"])
        self.outlier_score_ = self._by_pixel(log_odds, tiles.cells(lambda tile: tile.data))
        self.outlier_mask_ = self.outlier_score_ > 0

    def _drop_idle_components(self, noise: np.ndarray) -> None:
        """A needless switch may stay on for long, but its draws average out to almost nothing."""
        n_samples, n_features = len(self.coordinates_), len(noise)
        values = np.sqrt(n_samples * (self._loadings**2 / noise).sum(axis=1))
        kept = values > _IDLE * (n_samples**0.5 + n_features**0.5)
        self._set_factors(self.coordinates_.T[kept], self._loadings[kept], self._offset)

    def _project(self, tile: Tile) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        def weigh(residual: np.ndarray, noise: np.ndarray) -> np.ndarray:
            inlier = expit(-self._log_odds(residual, noise))
            return inlier / noise + (1 - inlier) / (noise + self._slab)

        features = Factor(self._features())
        precisions = np.ones(self.n_components_)
        coordinates, residual = cooling.project(tile.data, features, precisions, self._noise, weigh)
        log_odds = self._by_pixel(self._log_odds(residual, self._noise).T, residual.T).T
        return coordinates, log_odds, log_odds > 0

    def _log_odds(self, residual: np.ndarray, noise: np.ndarray) -> np.ndarray:
        at_zero = brpca.log_odds_at_zero(noise, self._slab, np.float32(self.outlier_rate_))
        return at_zero + np.fmax(evidence(residual, noise, self._slab), 0)

    def _by_pixel(self, log_odds: np.ndarray, data: np.ndarray) -> np.ndarray:
        """One label for a pixel's channels, and none for a missing cell. Samples are rows."""
        return pixels.for_channels(pixels.channel_mean(log_odds, self._channels), data)
