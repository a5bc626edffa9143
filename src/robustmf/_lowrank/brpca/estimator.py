"""Bayesian robust PCA with beta-Bernoulli switches."""

from os import PathLike
from typing import Any

import numpy as np
from scipy.special import expit

from robustmf._engine.backends.tiles import Tile, Tiles
from robustmf._engine.least_squares import Factor
from robustmf._engine.state import fitted
from robustmf._engine.types import Floats
from robustmf._lowrank import cooling
from robustmf._lowrank.brpca import solver as brpca
from robustmf._lowrank.brpca.switches import surprise
from robustmf._lowrank.pilot import pilot_fit
from robustmf._lowrank.rough import rough_fit
from robustmf._lowrank.sampling.base import SampledModel
from robustmf._lowrank.whole_matrix import whole_matrix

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
    n_warmup, n_draws, n_chains : int
        Sweeps that each chain discards and keeps, and how many chains.
    checkpoint : path or None
        A folder in which to save progress, and from which a stopped run resumes.
    random_state, n_jobs, verbose
        As in `RobustPCA`.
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
        n_warmup: int = 60,
        n_draws: int = 60,
        n_chains: int = 2,
        checkpoint: str | PathLike[str] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.n_warmup = n_warmup
        self.n_draws = n_draws
        self.n_chains = n_chains
        self.checkpoint = checkpoint
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, tiles: Tiles) -> None:
        seed, asked, layout = self._seed(), self._requested_rank(), tiles.layout
        pilot = pilot_fit(tiles, seed)
        most = pilot.generous_rank((layout.short, layout.long)) if asked is None else asked
        priors = brpca.Priors.around(pilot.noise[:, 0] ** 2, layout.n_samples)
        sampler = brpca.Sampler(rough_fit(whole_matrix(tiles), most, pilot), most, priors)
        self._sample(tiles, sampler, most, seed)

        kept = {name: np.mean(values[self.n_warmup :]) for name, values in self.history_.items()}
        noise = brpca.posterior_noise(tiles, priors.noise, self.n_chains * self.n_draws)
        if asked is None:
            self._drop_idle_components(noise)
        self._noise, self._slab = noise[:, None], np.float32(kept["slab"])
        self.noise_ = np.sqrt(noise) * self.scale_
        self.outlier_rate_ = float(np.clip(kept["outlier_rate"], 1e-5, 0.5))
        self.outlier_score_ = tiles.cells(lambda tile: tile.state["mean_log_odds"])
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
        log_odds = self._log_odds(residual, self._noise)
        return coordinates, log_odds, log_odds > 0

    def _log_odds(self, residual: np.ndarray, noise: np.ndarray) -> np.ndarray:
        quiet = brpca.quiet_log_odds(noise, self._slab, np.float32(self.outlier_rate_))
        return quiet + np.fmax(surprise(residual, noise, self._slab), 0)
