"""Probabilistic robust matrix factorization (Wang, Yao, Wang and Yeung, 2012)."""

import math
from numbers import Real
from typing import Any, ClassVar, Literal, Self

import numpy as np

from robustmf._engine.backends.scaling import Scaling
from robustmf._engine.backends.tiles import Tile, Tiles, cut
from robustmf._engine.least_squares import Factor
from robustmf._engine.parameters import Interval, StrOptions, check_parameters
from robustmf._engine.portable import Array, to_host
from robustmf._engine.rollback import all_or_nothing
from robustmf._engine.state import fitted
from robustmf._engine.types import MatrixLike, Seed
from robustmf._engine.validation import real_matrix, require_local
from robustmf._lowrank import cooling, flags
from robustmf._lowrank.flagged import FlaggedModel
from robustmf._lowrank.principal import principal_factors
from robustmf._lowrank.prmf import batch
from robustmf._lowrank.prmf.late_features import LateFeatures
from robustmf._lowrank.prmf.online import Memory, block_rows
from robustmf._lowrank.prmf.tuning import Tuning


class PRMF(FlaggedModel):
    """Gaussian factors and Laplace noise, fitted by EM: the least absolute error at a given rank.

    Parameters
    ----------
    n_components : "auto" or int
        The rank, not counting the mean.
    penalty : "auto" or float
        The weight of half the factors' squares against the absolute error, on standardised data.
        "auto" grows with the matrix, so that a spare component gains little by fitting outliers.
    forgetting : float
        In `partial_fit`, each new row multiplies the weight of the earlier ones by this.
    max_iter, tol
        EM stops when the objective falls by less than `tol` of the residuals' size.
    random_state, n_jobs, device, verbose
        As in `RobustPCA`.

    Examples
    --------
    >>> X, truth, outliers = robustmf.datasets.make_low_rank(200, 60, 3, random_state=0)
    >>> model = robustmf.PRMF(3).fit(X)
    >>> robustmf.metrics.relative_error(model.low_rank_, truth) < 0.1
    True
    >>> model.partial_fit(X[:20]).n_samples_seen_
    220
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **FlaggedModel._parameter_constraints,
        "penalty": [StrOptions({"auto"}), Interval(Real, 0, None, closed="neither")],
        "forgetting": [Interval(Real, 0, 1, closed="right")],
    }
    _distributable = True

    n_samples_seen_: int = fitted("The rows given to `fit`, and to `partial_fit` since.")
    _precisions: Array = fitted("The prior precision of each coordinate of a new row.")
    _first_rows: np.ndarray | None = fitted("A stream's rows, until there are enough to follow.")
    _memory: Memory | None = fitted("A stream's running sums.")
    _late: LateFeatures | None = fitted("Its features that were constant or missing at first.")

    def __init__(
        self,
        n_components: int | Literal["auto"] = "auto",
        *,
        penalty: float | Literal["auto"] = "auto",
        forgetting: float = 0.98,
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Seed = 0,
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

    def partial_fit(self, X: MatrixLike, y: object = None) -> Self:
        """Learn from the next rows of a stream, on the CPU, in memory that does not grow.

        `low_rank_`, `coordinates_` and the outliers then describe these rows alone. The first 50
        rows, or the first call if it has more, settle the rank and the units. A call that fails
        leaves the model as it was.
        """
        check_parameters(self, self._parameter_constraints)
        require_local(self, X, "partial_fit")
        if self.device == "cuda":
            raise ValueError("partial_fit runs on the CPU; use device='cpu'")
        with all_or_nothing(self):
            if self.__sklearn_is_fitted__() and self._first_rows is None:
                self._follow(real_matrix(self, X, reset=False))
            else:
                self._fit_first_rows(X)
        return self

    def _fit_first_rows(self, X: Any) -> None:
        earlier = getattr(self, "_first_rows", None)
        rows = real_matrix(self, X, reset=earlier is None)
        so_far = rows if earlier is None else np.vstack([earlier, rows])
        # The rows may be too few as yet for the rank.
        self._check_rank(n_features=so_far.shape[1])
        self._fit_checked(so_far)
        for name in self._per_row():
            setattr(self, name, getattr(self, name)[-len(rows) :])
        enough = max(Tuning.first_rows, 2 * (self._requested_rank() or 0))
        self._first_rows = so_far.copy() if len(so_far) < enough else None

    def _fit(self, tiles: Tiles) -> None:
        seed, asked = self._seed(), self._requested_rank()
        first = batch.start(tiles, asked and min(asked, tiles.layout.short), seed)
        penalty = batch.usual_penalty(tiles) if isinstance(self.penalty, str) else self.penalty
        run = batch.fit(tiles, first, penalty, self.max_iter, self.tol)
        rank, structure = len(first.short) - 1, (batch.product, run.state.short)
        self._set_factors(*principal_factors(tiles, rank, seed, *structure))
        self.n_samples_seen_ = tiles.layout.n_samples
        # The penalty as coordinates of unit variance feel it, once the two factors are balanced.
        lengths = np.linalg.norm(self._loadings, axis=1).astype(float)
        self._precisions = penalty * lengths / math.sqrt(self.n_samples_seen_)
        self._memory = self._late = self._first_rows = None
        calibrated = flags.calibrate(tiles, rank, *structure)
        self._set_flags(calibrated)
        self.outlier_score_ = flags.cell_log_odds(tiles, calibrated, *structure)
        self.outlier_mask_ = self.outlier_score_ > 0
        self._set_run(run)

    def _follow(self, rows: np.ndarray) -> None:
        """Take in the rows a block at a time."""
        scaling = Scaling(self.center_, self.scale_, self._resolution)
        features, calibrated = self._features(), self._flags
        span = min(self.n_samples_seen_, 1 / max(1 - self.forgetting, 1e-12))
        step = block_rows(span)
        memory = self._memory or Memory.of_fit(features, calibrated, span)
        late = self._late or LateFeatures.of(scaling)
        freedom = max(1 - self.n_components_ / rows.shape[1], 0.1)
        # Under the batch penalty, coordinates would shrink and loadings grow without end.
        precisions = np.ones(self.n_components_)
        results = []
        for start in range(0, len(rows), step):
            late, scaling, changed = late.measure(rows[start : start + step], scaling)
            if len(changed):
                memory = memory.without(changed, calibrated.rate)
                features, noise = memory.features(), calibrated.noise.copy()
                noise[changed] = 1
                calibrated = calibrated._replace(noise=noise)
            block = cut(rows[start : start + step], start, scaling, tall=True).data
            coordinates, residual = _fit_rows(block, features, precisions, calibrated.noise)
            results.append((coordinates, calibrated.log_odds(residual)))
            memory = memory.absorb(block, coordinates, residual, calibrated, self.forgetting)
            features = memory.features()
            typical = flags.geometric_mean(calibrated.noise)
            calibrated = flags.from_tally(memory.tally, typical, freedom, scaling.resolution)
        coordinates, log_odds = (np.hstack(part) for part in zip(*results, strict=True))
        self.center_, self.scale_, self._resolution = scaling
        self._memory, self._late, self._precisions = memory, late, precisions
        self.n_samples_seen_ += len(rows)
        self._set_factors(coordinates, features[1:], features[0])
        self._set_flags(calibrated)
        self.outlier_score_, self.outlier_mask_ = log_odds.T, log_odds.T > 0

    def _project(self, tile: Tile) -> tuple[Array, Array, Array]:
        precisions = to_host(self._precisions)
        coordinates, residual = _fit_rows(
            tile.data, self._features(), precisions, self._flags.noise
        )
        return coordinates, *self._judge(residual)

    @classmethod
    def _from_format_1(cls, attributes: dict[str, Any]) -> dict[str, Any]:
        stream = attributes["_stream"]
        memory, late = (Memory(*stream[0]), LateFeatures(*stream[1])) if stream else (None, None)
        return super()._from_format_1(attributes) | {"_memory": memory, "_late": late}


def _fit_rows(data: Array, features: Array, precisions: Array, noise: Array) -> tuple[Array, Array]:
    """Coordinates and residuals of a (features, samples) block."""
    floor = Tuning.new_row_floor**2 * noise[:, None]
    return cooling.project(data, Factor(features), precisions, floor, _weights)


def _weights(residual: Array, squared_floor: Array) -> Array:
    return 1 / np.maximum(abs(residual), np.sqrt(squared_floor))
