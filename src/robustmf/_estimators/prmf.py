"""Probabilistic robust matrix factorization (Wang, Yao, Wang and Yeung, 2012)."""

import math
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils._param_validation import Interval

from robustmf._backends.scaling import Scaling
from robustmf._backends.threads import single_threaded_blas
from robustmf._backends.tiles import Tile, Tiles, cut
from robustmf._estimators.flagged import FlaggedModel
from robustmf._estimators.validation import real_matrix, require_local
from robustmf._kernels.portable import Array, to_host
from robustmf._solvers import cooling, flags
from robustmf._solvers.alternating import product
from robustmf._solvers.least_squares import Factor
from robustmf._solvers.principal import principal_factors
from robustmf._solvers.prmf import batch
from robustmf._solvers.prmf.online import BLOCK, Memory
from robustmf._solvers.robust_pca.fit import quick_rank

# A stream is fitted whole, again at each call, until it has this many rows.
FIRST_ROWS = 50
# For new rows the floor on |residual| is this share of the noise's deviation.
_FLOOR_SHARE = 0.05


class PRMF(FlaggedModel):
    """Gaussian factors and Laplace noise, fitted by EM: the least absolute error at a given rank.

    Parameters
    ----------
    n_components : "auto" or int
        The rank, not counting the mean.
    penalty : float
        The weight of half the factors' squares against the absolute error, on standardised data.
    forgetting : float
        In `partial_fit`, each new row multiplies the weight of the earlier ones by this.
    max_iter, tol
        EM stops when the objective falls by less than `tol` of the residuals' size.
    random_state, n_jobs, device, verbose
        As in `RobustPCA`.

    Attributes
    ----------
    outlier_score_ : the log-odds that each cell is an outlier; `outlier_mask_` marks those over 0
    noise_ : each feature's standard deviation about the structure, outliers aside, in X's units
    n_samples_seen_ : the rows given to `fit` and to `partial_fit` since
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **FlaggedModel._parameter_constraints,
        "penalty": [Interval(Real, 0, None, closed="neither")],
        "forgetting": [Interval(Real, 0, 1, closed="right")],
    }
    _distributable = True

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        penalty: float = 1.0,
        forgetting: float = 0.98,
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Any = 0,
        n_jobs: int | None = None,
        device: str = "cpu",
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.penalty = penalty
        self.forgetting = forgetting
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.verbose = verbose

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the next rows of a stream, on the CPU, in memory that does not grow.

        `low_rank_`, `coordinates_` and the outliers then describe these rows alone. The first 50
        rows, or the first call if it has more, settle the rank and the units.
        """
        require_local(self, X)
        fitted = self.__sklearn_is_fitted__()
        if not fitted:
            self.fit(X)
        rows = to_host(real_matrix(self, X, reset=False))
        if fitted and self._first_rows is None:
            with single_threaded_blas():
                self._follow(rows)
            return self
        so_far = np.vstack([self._first_rows, rows]) if fitted else rows
        if fitted:
            self._fit_checked(so_far)
            for name in self._results:
                setattr(self, name, getattr(self, name)[-len(rows) :])
        self._first_rows = so_far.copy() if len(so_far) < FIRST_ROWS else None
        return self

    def _fit_checked(self, rows: np.ndarray) -> None:
        """Fit again without forgetting the features' names."""
        names = {k: v for k, v in vars(self).items() if k == "feature_names_in_"}
        vars(self.fit(rows)).update(names)

    def _fit(self, tiles: Tiles) -> None:
        seed, rank = self._seed(), self._requested_rank()
        rank = quick_rank(tiles, seed) if rank is None else rank
        run = batch.fit(tiles, rank, self.penalty, seed, self.max_iter, self.tol)
        fitted = product, run.state.short
        self._set_factors(*principal_factors(tiles, rank, seed, *fitted))
        self.n_samples_seen_ = tiles.layout.n_samples
        # The penalty as coordinates of unit variance feel it, once the two factors are balanced.
        lengths = np.linalg.norm(self._loadings, axis=1).astype(float)
        self._precisions = self.penalty * lengths / math.sqrt(self.n_samples_seen_)
        self._memory: tuple[np.ndarray, ...] | None = None
        self._first_rows: np.ndarray | None = None
        calibrated = flags.calibrate(tiles, rank, *fitted)
        self._set_flags(calibrated)
        self.outlier_score_ = flags.cell_log_odds(tiles, calibrated, *fitted)
        self.outlier_mask_ = self.outlier_score_ > 0
        self._set_run(run)

    def _follow(self, rows: np.ndarray) -> None:
        """Take in the rows a block at a time. The model changes only if all of them are valid."""
        center, scale = self.center_, _rescaled(self.scale_, self.center_, rows)
        data = cut(rows, 0, Scaling(center, scale, self._resolution), tall=True).data
        features, calibrated = self._features(), flags.Flags(*self._flags)
        span = min(self.n_samples_seen_, 1 / max(1 - self.forgetting, 1e-12))
        memory = (
            Memory(*self._memory) if self._memory else Memory.of_fit(features, calibrated, span)
        )
        freedom = max(1 - self.n_components_ / len(data), 0.1)
        results = []
        for start in range(0, len(rows), BLOCK):
            block = np.ascontiguousarray(data[:, start : start + BLOCK])
            coordinates, residual, log_odds = self._fit_rows(block, features, calibrated)
            memory = memory.absorb(block, coordinates, residual, calibrated, self.forgetting)
            features = memory.features(self.penalty)
            typical = flags.geometric_mean(calibrated.noise)
            calibrated = flags.from_tally(memory.tally, typical, freedom, self._resolution)
            results.append((coordinates, log_odds))
        coordinates, log_odds = (np.hstack(part) for part in zip(*results, strict=True))
        self.scale_, self._memory = scale, tuple(memory)
        self.n_samples_seen_ += len(rows)
        self._set_factors(coordinates, features[1:], features[0])
        self._set_flags(calibrated)
        self.outlier_score_, self.outlier_mask_ = log_odds.T, log_odds.T > 0

    def _project(self, tile: Tile) -> tuple[Array, Array, Array]:
        calibrated = flags.Flags(*self._flags)
        coordinates, _, log_odds = self._fit_rows(tile.data, self._features(), calibrated)
        return coordinates, log_odds, log_odds > 0

    def _fit_rows(
        self, data: Array, features: Array, calibrated: flags.Flags
    ) -> tuple[Array, Array, Array]:
        """Coordinates, residuals and log-odds of a (features, samples) block."""
        noise, precisions = calibrated.noise[:, None], to_host(self._precisions)
        floor = _FLOOR_SHARE**2 * noise
        coordinates, residual = cooling.project(data, Factor(features), precisions, floor, _weights)
        return coordinates, residual, flags.log_odds(residual, noise, calibrated.rate)


def _weights(residual: Array, squared_floor: Array) -> Array:
    return 1 / np.maximum(abs(residual), np.sqrt(squared_floor))


def _rescaled(scale: np.ndarray, center: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Give units to the features that had been constant until these rows."""
    reach = np.fmax.reduce(abs(rows - center), axis=0, initial=0)
    unmeasured = scale <= np.where(center == 0, 1e-12, 1e-12 * abs(center))
    return np.where(unmeasured & (reach > 0) & np.isfinite(reach), reach, scale)
