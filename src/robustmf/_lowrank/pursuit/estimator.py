"""Principal component pursuit, and its stable form for noisy data."""

import math
from functools import partial
from numbers import Real
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from robustmf._engine.backends.scaling import robust_scaling
from robustmf._engine.backends.tiles import Tile, Tiles
from robustmf._engine.driver import iterate
from robustmf._engine.parameters import Interval, StrOptions
from robustmf._engine.state import fitted
from robustmf._engine.types import Seed
from robustmf._lowrank.pilot import Pilot, noise_peak, pilot_fit
from robustmf._lowrank.pursuit import solver as pursuit
from robustmf._lowrank.whole_matrix import ResidualScoredModel, whole_matrix

_AUTO_OR_POSITIVE = [StrOptions({"auto"}), Interval(Real, 0, None, closed="neither")]


class PCP(ResidualScoredModel):
    """Principal component pursuit (Candès, Li, Ma and Wright, 2011).

    Minimises ‖L‖* + λ‖S‖₁ subject to L + mean + S = X on the observed cells, with each feature
    standardised. It has no term for noise, so on noisy data L takes up much of the noise and its
    rank is high; `SPCP` does not.

    Parameters
    ----------
    sparsity : "auto" or float
        λ. "auto" is one over the root of the longer side times the share that is observed.
    max_iter, tol
        Stop when the optimality conditions hold to about this relative error.
    random_state, n_jobs, verbose
        As in `RobustPCA`. The main loop runs on one thread.

    Examples
    --------
    >>> X, truth, outliers = robustmf.datasets.make_low_rank(200, 60, 3, random_state=0)
    >>> model = robustmf.PCP().fit(X)
    >>> robustmf.metrics.relative_error(model.low_rank_, truth) < 0.1
    True
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **ResidualScoredModel._parameter_constraints,
        "sparsity": _AUTO_OR_POSITIVE,
    }

    _unit: np.ndarray = fitted("Each feature's unit in the loss, in standard units.")
    _loss: tuple[float, ...] = fitted("The fields of the `Loss`.")
    _values: np.ndarray = fitted("The singular values of L.")
    _n_strong: int = fitted("How many components stand above the noise.")
    _reach: float = fitted("The typical noise, in standard units.")

    def __init__(
        self,
        *,
        sparsity: float | Literal["auto"] = "auto",
        max_iter: int = 500,
        tol: float = 0.01,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.sparsity = sparsity
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _noise_term(self, pilot: Pilot, data: np.ndarray) -> tuple[np.ndarray, float]:
        """The unit of each feature, and the loss's softness in those units."""
        return np.ones_like(pilot.noise), 0.0

    def _fit(self, tiles: Tiles) -> None:
        data, pilot = whole_matrix(tiles), pilot_fit(tiles, self._seed())
        self._unit, softness = self._noise_term(pilot, data)
        longest = max(int(np.count_nonzero(data == data)), 1) / min(data.shape)
        sparsity = 1 / math.sqrt(longest) if isinstance(self.sparsity, str) else self.sparsity
        loss = pursuit.Loss(float(sparsity), softness)
        data /= self._unit
        step = partial(pursuit.advance, data, loss, pilot.typical)
        run = iterate(step, pursuit.init(data, loss), self.max_iter, self.tol)

        fit = run.state.fit
        self._set_factors(
            fit.coordinates, fit.loadings * self._unit.T, (fit.mean * self._unit)[:, 0]
        )
        self._loss, self._values, self._n_strong = tuple(loss), fit.values, pilot.rank
        self._reach = pilot.typical
        data -= fit.mean
        unshrunk = self._unshrunk_residual(data)
        noise = np.maximum(pilot.noise, robust_scaling(unshrunk.T).scale[:, None])
        residual = self._nearer(unshrunk, data, fit.coordinates)
        self._set_outliers(residual, noise.astype(np.float32))
        self._set_run(run)

    def _project(self, tile: Tile) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        centred = (tile.data - self._offset[:, None]) / self._unit
        coordinates = self._coordinates(centred, self._values, pursuit.Tuning.row_steps)
        residual = self._nearer(self._unshrunk_residual(centred), centred, coordinates)
        return coordinates, *self._judge(residual)

    def _coordinates(self, centred: np.ndarray, values: np.ndarray, steps: int) -> np.ndarray:
        loadings = self._loadings[: len(values)] / self._unit.T
        loss = pursuit.Loss(*self._loss)
        return pursuit.project(centred, loadings, values, loss, self._reach, steps)

    def _residual(self, centred: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
        return centred * self._unit - self._loadings[: len(coordinates)].T @ coordinates

    def _unshrunk_residual(self, centred: np.ndarray) -> np.ndarray:
        """What the components that stand above the noise leave, when they are not penalised."""
        free = np.full_like(self._values[: self._n_strong], np.inf)
        coordinates = self._coordinates(centred, free, pursuit.Tuning.unshrunk_steps)
        return self._residual(centred, coordinates)

    def _nearer(
        self, unshrunk: np.ndarray, centred: np.ndarray, coordinates: np.ndarray
    ) -> np.ndarray:
        """The size of S, but for what the nuclear norm put there by shrinking a large sample."""
        return np.minimum(abs(self._residual(centred, coordinates)), abs(unshrunk))


class SPCP(PCP):
    """Stable principal component pursuit (Zhou, Li, Wright, Candès and Ma, 2010).

    Minimises ‖L‖* + λ‖S‖₁ + ‖X - L - mean - S‖² / (2μ) over the observed cells, with each feature
    in units of its noise. μ is the largest singular value that the noise alone would have.

    Parameters
    ----------
    noise : "auto", float or array
        The noise's standard deviation in X's units, one number or one for each feature. "auto"
        estimates it.

    The other parameters are those of `PCP`.

    Examples
    --------
    >>> X, truth, outliers = robustmf.datasets.make_low_rank(200, 60, 3, random_state=0)
    >>> robustmf.SPCP().fit(X).n_components_ < robustmf.PCP().fit(X).n_components_
    True
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **PCP._parameter_constraints,
        "noise": [*_AUTO_OR_POSITIVE, "array-like"],
    }

    def __init__(
        self,
        *,
        noise: ArrayLike = "auto",
        sparsity: float | Literal["auto"] = "auto",
        max_iter: int = 500,
        tol: float = 0.01,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            sparsity=sparsity,
            max_iter=max_iter,
            tol=tol,
            random_state=random_state,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.noise = noise

    def _noise_term(self, pilot: Pilot, data: np.ndarray) -> tuple[np.ndarray, float]:
        if not isinstance(self.noise, str):
            given: np.ndarray = np.asarray(self.noise, float)
            if given.shape not in ((), self.scale_.shape) or not (given > 0).all():
                raise ValueError(
                    f"noise must be one positive number or {len(self.scale_)}, one for each "
                    f"feature, not {self.noise!r}"
                )
            standard = np.clip(given / self.scale_, 1e-6, 1e6).astype(np.float32)
            pilot = pilot._replace(noise=standard[:, None])
        return pilot.unit, pilot.typical * noise_peak(data)
