"""Variational Bayesian low-rank estimation."""

from typing import Literal

import numpy as np

from robustmf._engine.backends.tiles import Tile, Tiles
from robustmf._engine.driver import iterate
from robustmf._engine.least_squares import Factor
from robustmf._engine.state import fitted
from robustmf._engine.types import Seed
from robustmf._lowrank import cooling
from robustmf._lowrank.pilot import pilot_fit
from robustmf._lowrank.rough import rough_fit
from robustmf._lowrank.vblr import solver as vblr
from robustmf._lowrank.whole_matrix import ResidualScoredModel, whole_matrix


class VBLR(ResidualScoredModel):
    """Variational Bayesian robust PCA (Babacan, Luessi, Molina and Katsaggelos, 2012).

    Learns a precision for each component, which removes those that the data does not support,
    one for the sparse part of each cell, and one for each feature's noise.

    Parameters
    ----------
    n_components : "auto" or int
        The rank. "auto" starts above an estimate and prunes.
    max_iter, tol
        Stop when a sweep moves the fit by less than `tol` times the noise.
    random_state, n_jobs, verbose
        As in `RobustPCA`. The main loop runs on one thread.

    Examples
    --------
    >>> X, truth, outliers = robustmf.datasets.make_low_rank(200, 60, 3, random_state=0)
    >>> robustmf.VBLR().fit(X).n_components_
    3
    """

    _precisions: np.ndarray = fitted("The prior precision of each coordinate of a new row.")
    _covariance: np.ndarray = fitted("Each feature's posterior covariance of its loadings, packed.")

    def __init__(
        self,
        n_components: int | Literal["auto"] = "auto",
        *,
        max_iter: int = 500,
        tol: float = 0.003,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, tiles: Tiles) -> None:
        data, pilot = whole_matrix(tiles), pilot_fit(tiles, self._seed())
        asked = self._requested_rank()
        rank = pilot.generous_rank(data.shape) if asked is None else asked
        solver = vblr.Solver(data, pilot.noise**2, prune=asked is None)
        first = solver.init(rough_fit(data, rank, pilot), rank)
        run = iterate(solver.step, first, self.max_iter, self.tol)
        samples, features, self._precisions, noise, _ = run.state
        self._covariance = features.covariance
        self._set_factors(samples.mean[1:], features.mean[1:], features.mean[0])
        self._set_outliers(data - features.mean.T @ samples.mean, np.sqrt(noise))
        self._set_run(run)

    def _project(self, tile: Tile) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        features = Factor(self._features(), self._covariance)
        coordinates, residual = cooling.project(
            tile.data,
            features,
            self._precisions,
            self._flags.noise[:, None],
            lambda residual, noise: vblr.cell_weights(residual**2, noise),
        )
        return coordinates, *self._judge(residual)
