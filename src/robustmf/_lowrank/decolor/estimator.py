"""Contiguous outliers in a low-rank matrix."""

import math
from numbers import Real
from typing import Any, ClassVar, Literal

import numpy as np

from robustmf._engine.backends.tiles import Tile, Tiles
from robustmf._engine.driver import iterate
from robustmf._engine.field import lattice_shape
from robustmf._engine.least_squares import Factor
from robustmf._engine.parameters import Interval, StrOptions
from robustmf._engine.state import fitted
from robustmf._engine.types import Floats, Grid, Seed
from robustmf._lowrank import cooling
from robustmf._lowrank.base import LowRankModel
from robustmf._lowrank.decolor.solver import Links, Solver, Tuning
from robustmf._lowrank.pilot import noise_peak, pilot_fit
from robustmf._lowrank.rough import rough_fit
from robustmf._lowrank.whole_matrix import whole_matrix


class DECOLOR(LowRankModel):
    """Detecting contiguous outliers in the low-rank representation (Zhou, Yang and Yu, 2013).

    Alternates soft-impute on the inliers with an exact graph cut for the outliers, in which
    neighbouring cells prefer the same label.

    Parameters
    ----------
    n_components : "auto" or int
        The most components that the low-rank part may have. "auto" estimates it.
    grid : None, "matrix", (H, W) or (H, W, C)
        Which cells are neighbours: none, for a table; those of X itself; or those of a frame and
        of the frames before and after.
    smoothness : "auto" or float
        The cost of two neighbours with unlike labels, over that of an outlier (γ / β). "auto"
        starts at 1 and halves while the outliers prove to be scattered.
    max_iter, tol
        Stop when a round moves the fit by less than `tol` times the noise.
    random_state, n_jobs, verbose
        As in `RobustPCA`. The main loop runs on one thread.

    Examples
    --------
    >>> X, truth, outliers = robustmf.datasets.make_low_rank(100, 100, 3, band=20, random_state=0)
    >>> model = robustmf.DECOLOR().fit(X)
    >>> robustmf.metrics.f_measure(model.outlier_mask_, outliers) > 0.9
    True
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **LowRankModel._parameter_constraints,
        "smoothness": [StrOptions({"auto"}), Interval(Real, 0, None, closed="left")],
    }
    _working_copies: ClassVar[int] = 22

    outlier_score_: Floats = fitted(
        "The log-odds that each cell is an outlier, given its neighbours' labels.", per_row=True
    )
    smoothness_: float = fitted("The γ / β that was used.")
    _frame: tuple[int, ...] | None = fitted("The shape of one row's lattice, if it has one.")
    _noise: np.ndarray = fitted("Each feature's noise deviation, in standard units.")
    _precisions: np.ndarray = fitted("The prior precision of each coordinate of a new row.")

    def __init__(
        self,
        n_components: int | Literal["auto"] = "auto",
        *,
        grid: Grid = "matrix",
        smoothness: float | Literal["auto"] = "auto",
        max_iter: int = 200,
        tol: float = 0.01,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.grid = grid
        self.smoothness = smoothness
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, tiles: Tiles) -> None:
        lattice = lattice_shape(self.grid, tiles.layout._replace(tall=True))
        adapt = isinstance(self.smoothness, str)
        self.smoothness_ = 1.0 if adapt else float(self.smoothness)
        self._frame = lattice[:-1] if lattice and self.smoothness_ else None
        pilot = pilot_fit(tiles, self._seed(), lattice_shape(self.grid, tiles.layout))
        asked, unit, data = self._requested_rank(), pilot.unit, whole_matrix(tiles)
        if asked is None:
            # As in the paper, the bound on the rank is loose. α stops where noise would get in.
            most = max(pilot.generous_rank(data.shape), math.isqrt(min(data.shape)))
            weight = Tuning.margin * pilot.typical * noise_peak(data)
        else:
            most, weight = asked, pilot.typical / 1000
        rough = rough_fit(data, min(pilot.rank, most), pilot)
        data /= unit
        links = self._links(data.shape, across_samples=True)
        solver = Solver(data, most, weight, pilot.typical, self.tol, adapt)
        run = iterate(solver.step, solver.init(rough, links), self.max_iter, self.tol)

        fit, cells, outliers, cost, links = run.state
        self.smoothness_ = links.strength
        self._set_factors(fit.coordinates, fit.loadings * unit.T, (fit.mean * unit)[:, 0])
        noise = float(np.sqrt(2 * cost) / links.reach())
        self._noise, self._precisions = noise * unit, fit.threshold / fit.values / noise**2
        self.noise_ = self._noise[:, 0] * self.scale_
        self.outlier_score_ = links.log_odds((data - cells) / noise, outliers).T
        self.outlier_mask_ = self.outlier_score_ > 0
        self._set_run(run)

    def _project(self, tile: Tile) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        links = self._links(tile.data.shape, across_samples=False)

        def weigh(residual: np.ndarray, variance: np.ndarray) -> np.ndarray:
            return ~links.outliers(residual / np.sqrt(variance)) / self._noise**2

        features = Factor(self._features())
        coordinates, residual = cooling.project(
            tile.data, features, self._precisions, self._noise**2, weigh
        )
        standard = residual / self._noise
        log_odds = links.log_odds(standard, links.outliers(standard))
        return coordinates, log_odds, log_odds > 0

    def _links(self, shape: tuple[int, ...], across_samples: bool) -> Links:
        if self._frame is None:
            return Links(shape, (), 0.0)
        lattice = (*self._frame, shape[1])
        axes = [a for a, size in enumerate(lattice if across_samples else self._frame) if size > 1]
        return Links(lattice, tuple(axes), self.smoothness_)
