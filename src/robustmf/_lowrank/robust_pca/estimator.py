"""The default model for real-valued data."""

from typing import Any, Literal

import numpy as np

from robustmf._engine.backends.tiles import Tile, Tiles
from robustmf._engine.field import lattice_shape
from robustmf._engine.least_squares import Factor, pack
from robustmf._engine.portable import Array, to_host
from robustmf._engine.state import fitted
from robustmf._engine.types import Grid, Seed
from robustmf._lowrank.base import LowRankModel
from robustmf._lowrank.robust_pca.fit import Solver
from robustmf._lowrank.robust_pca.project import for_new_rows, project


class RobustPCA(LowRankModel):
    """Low rank, plus a noise level for each feature, plus outliers. It needs no parameters.

    Parameters
    ----------
    n_components : "auto" or int
        The rank, not counting the mean.
    grid : None, "matrix", (H, W) or (H, W, C)
        Which cells are neighbours, where outliers come in patches: those of X itself, or those of
        a frame and of the frames before and after.
    max_iter, tol
        Sweeps stop when the fit moves by less than `tol` standard deviations of the noise.
    random_state
        Seeds the search for components.
    n_jobs : int or None
        Threads; None is every core. The result does not depend on it.
    device : "cpu" or "cuda"
    verbose : bool
        Show a progress bar.

    Examples
    --------
    >>> X, truth, outliers = robustmf.datasets.make_low_rank(200, 60, 3, random_state=0)
    >>> model = robustmf.RobustPCA().fit(X)
    >>> model.n_components_
    3
    >>> robustmf.metrics.f_measure(model.outlier_mask_, outliers) > 0.9
    True
    >>> model.decompose(X[:5]).low_rank.shape
    (5, 60)
    """

    _distributable = True

    outlier_rate_: float = fitted("The share of cells that the model expects to be outliers.")
    _covariance: Array = fitted("Each feature's posterior covariance of its loadings, packed.")
    _noise_variance: Array = fitted("Each feature's noise variance, in standard units.")
    _sample_dof: float = fitted("The degrees of freedom of the rows' noise scales.")

    def __init__(
        self,
        n_components: int | Literal["auto"] = "auto",
        *,
        grid: Grid = None,
        max_iter: int = 200,
        tol: float = 0.02,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        device: str = "cpu",
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.grid = grid
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.verbose = verbose

    def _copies_needed(self) -> int:
        """A field adds each cell's log-odds and its neighbours' pull, the old and the new."""
        return self._working_copies + 4 * (self.grid is not None)

    def _fit(self, tiles: Tiles) -> None:
        lattice = lattice_shape(self.grid, tiles.layout)
        solver = Solver(tiles, self._requested_rank(), lattice, self._seed(), self.tol)
        run = solver.run(self.max_iter)
        fit = solver.finish(run.state)
        # The largest loading of each component is positive, whatever the rounding on the way.
        loadings, covariance = to_host(fit.features.mean), to_host(fit.features.covariance)
        largest = np.take_along_axis(loadings, abs(loadings).argmax(axis=1)[:, None], axis=1)
        signs = np.where(largest < 0, -1, 1).astype(np.float32)
        signs[0] = 1
        covariance *= pack(signs * signs.T)[:, None]
        coordinates = fit.samples[1:] * tiles.put(signs[1:])
        self._set_factors(coordinates, (loadings * signs)[1:], loadings[0])
        self._covariance, self._noise_variance = covariance, fit.noise
        self._sample_dof, self.outlier_rate_ = fit.sample_dof, fit.rate
        self.noise_ = np.sqrt(fit.noise) * self.scale_
        self.outlier_score_, self.outlier_mask_ = fit.log_odds, fit.log_odds > 0
        self._set_run(run)

    def _project(self, tile: Tile) -> tuple[Array, Array, Array]:
        features = Factor(self._features(), self._covariance)
        told = for_new_rows(features, self._noise_variance, self.outlier_rate_, self._sample_dof)
        log_odds, mean = project(tile.data, told, self._sample_dof)
        return mean[1:], log_odds, log_odds > 0

    @classmethod
    def _from_format_1(cls, attributes: dict[str, Any]) -> dict[str, Any]:
        return attributes | {"_noise_variance": attributes["_noise"]}
