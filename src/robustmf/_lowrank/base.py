"""What every real-valued model shares: input, units, results and new rows."""

import copy
import warnings
from collections.abc import Callable
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_array, check_is_fitted

from robustmf._engine.backends.cluster import is_lazy, on_cluster
from robustmf._engine.backends.cuda import to_device
from robustmf._engine.backends.placement import moved, placed_tiles
from robustmf._engine.backends.scaling import Scaling
from robustmf._engine.backends.threads import single_threaded_blas, thread_imap
from robustmf._engine.backends.tiles import VECTOR, Layout, Tile, Tiles, cut
from robustmf._engine.driver import Run
from robustmf._engine.parameters import Interval, StrOptions, check_parameters
from robustmf._engine.portable import Array, to_host
from robustmf._engine.progress import progress_bars
from robustmf._engine.rollback import all_or_nothing
from robustmf._engine.state import fitted
from robustmf._engine.types import Floats, Mask, MatrixLike
from robustmf._engine.validation import float_type, real_matrix, require_local
from robustmf._files.saving import SavedEstimator


class Decomposition(NamedTuple):
    """Three arrays shaped like the rows that were given; DataFrames if those were."""

    low_rank: Floats | pd.DataFrame
    outlier_score: Floats | pd.DataFrame
    outlier_mask: Mask | pd.DataFrame


class LowRankModel(
    SavedEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator
):
    """X is `coordinates_ @ components_ + mean_`, plus noise, plus outliers.

    A model implements `_fit` and `_project`, both in standard units.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_components": [StrOptions({"auto"}), Interval(Integral, 0, None, closed="left")],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="left")],
        "random_state": ["random_state"],
        "n_jobs": [Integral, None],
        "device": [StrOptions({"cpu", "cuda"})],
        "verbose": ["verbose"],
    }
    # Float32 copies of the matrix that a fit holds at its peak.
    _working_copies: ClassVar[int] = 5
    # Whether `_fit` needs only passes over the tiles, and so can run on a cluster.
    _distributable: ClassVar[bool] = False

    n_jobs: int | None
    verbose: bool

    n_components_: int = fitted("The rank, not counting the mean.")
    components_: Floats = fitted("The components, as (n_components_, n_features), in X's units.")
    mean_: Floats = fitted("Each feature's mean, outliers aside.")
    coordinates_: Floats = fitted("Each row's place along `components_`.", per_row=True)
    outlier_score_: Floats = fitted("The log-odds that each cell is an outlier.", per_row=True)
    outlier_mask_: Mask = fitted("The cells whose `outlier_score_` is above 0.", per_row=True)
    noise_: Floats = fitted("Each feature's standard deviation about `low_rank_`, outliers aside.")
    center_: Floats = fitted("Each feature's robust centre. Fitting is in standard units.")
    scale_: Floats = fitted("Each feature's robust spread, which is one standard unit.")
    history_: dict[str, list[float]] = fitted("Figures of the fit, one for each iteration.")
    n_iter_: int = fitted("The number of iterations that were run.")
    converged_: bool = fitted("Whether the fit met its stopping rule.")
    _dtype: str = fitted("The float type of the results.")
    _resolution: Array = fitted("The noise that rounding alone gives each feature.")
    _loadings: Array = fitted("`components_` in standard units.")
    _offset: Array = fitted("`mean_` in standard units.")

    def _fit(self, tiles: Tiles) -> None:
        """Call `_set_factors` and `_set_run`, and set `outlier_score_` and `outlier_mask_`."""
        raise NotImplementedError

    def _project(self, tile: Tile) -> tuple[Array, Array, Array]:
        """Fit each column of a (features, samples) tile on its own, with no randomness.

        Return coordinates (rank, samples), and outlier scores and mask shaped like the tile.
        """
        raise NotImplementedError

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Fit the model to X, samples x features, with NaN for a missing cell."""
        check_parameters(self, self._parameter_constraints)
        with all_or_nothing(self):
            if is_lazy(X):
                self._require_distributable(X)
            matrix = real_matrix(self, X, reset=True)
            self._check_rank(n_samples=matrix.shape[0], n_features=matrix.shape[1])
            self._fit_checked(matrix)
        return self

    def _check_rank(self, **sizes: int) -> None:
        if (rank := self._requested_rank() or 0) > min(sizes.values()):
            raise ValueError(
                f"n_components={rank} is above the largest rank that X can have: "
                + ", ".join(f"{name}={size}" for name, size in sizes.items())
            )

    def _fit_checked(self, X: Array) -> None:
        with progress_bars(bool(self.verbose)):
            tiles = placed_tiles(X, self._device, self.n_jobs, self._copies_needed())
            self._dtype = float_type(X).name
            self.center_, self.scale_, self._resolution = tiles.scaling
            self._fit(tiles)
        if is_lazy(X):
            self.coordinates_ = on_cluster(self.coordinates_)
        elif self._device == "cuda":
            self.__dict__.update(moved(vars(self), to_host))

    @property
    def low_rank_(self) -> Floats:
        """The structure in X's units, mean included and gaps filled. Built on each access."""
        check_is_fitted(self)
        return self._expand(self.coordinates_)

    def transform(self, X: MatrixLike) -> Floats:
        """Each row's coordinates along `components_`, unmoved by its outliers and gaps."""
        return self._project_rows(X, parts=1)[0]

    def inverse_transform(self, X: MatrixLike) -> Floats:
        """The rows that these coordinates stand for."""
        check_is_fitted(self)
        coordinates: Array = X if is_lazy(X) else check_array(X, ensure_min_features=0)
        if (width := coordinates.shape[-1]) != self.n_components_:
            raise ValueError(
                f"X has {width} columns, and the model has {self.n_components_} components"
            )
        return self._expand(coordinates)

    def decompose(self, X: MatrixLike) -> Decomposition:
        """Split new rows into structure and outliers. The model does not change."""
        coordinates, score, mask = self._project_rows(X, parts=3)
        parts = [self.inverse_transform(coordinates), score, mask]
        if isinstance(X, pd.DataFrame):
            parts = [pd.DataFrame(part, X.index, X.columns) for part in parts]
        return Decomposition(*parts)

    def score(self, X: MatrixLike, y: object = None) -> float:
        """How well each fifth of the cells of X is predicted from the rest of their rows.

        It is minus the mean of log(1 + |error|) in standard units: higher is better, outliers
        count little, and a needless component does not help.
        """
        check_is_fitted(self)
        X = real_matrix(self, X, reset=False)
        totals = self._map_rows(LowRankModel._held_out_loss, X, [(2, np.float64)])[0]
        loss, count = to_host(totals.sum(axis=0))
        return -float(loss / count)

    def _held_out_loss(self, X: Array, first: int) -> list[np.ndarray]:
        """For each row, the sum of its cells' losses and their number."""
        rows, columns = (np.arange(size, like=X) for size in X.shape)
        fold = (first + rows[:, None] + columns) % 5
        errors = np.empty_like(X, np.float64)
        for held in (fold == k for k in range(5)):
            coordinates = self._project_block(np.where(held, np.nan, X), first, parts=1)[0]
            errors[held] = (np.asarray(self._expand(coordinates), like=X) - X)[held]
        losses = np.log1p(abs(errors) / np.asarray(self._new_row_scaling().scale, like=X))
        totals = np.nansum(losses, axis=1), (losses == losses).sum(axis=1)
        return [to_host(np.stack(totals, axis=1))]

    def _project_rows(self, X: Any, parts: int) -> list[Array]:
        check_is_fitted(self)
        X = real_matrix(self, X, reset=False)
        outputs = [
            (self.n_components_, float_type(X)),
            (X.shape[1], np.float32),
            (X.shape[1], bool),
        ]
        return self._map_rows(partial(LowRankModel._project_block, parts=parts), X, outputs[:parts])

    def _map_rows(self, method: Any, X: Array, outputs: list[Any]) -> list[Array]:
        """Call `method(self, X, 0)`; lazily, and on each run of rows, if X is a Dask array."""
        if not is_lazy(X):
            return method(self, X, 0)
        from robustmf._engine.backends.lazy_rows import map_rows

        model = self._without_results()
        model.n_jobs = 1  # Dask has threads of its own.
        return map_rows(method, X, model, outputs)

    def _project_block(self, X: Array, first: int, parts: int) -> list[np.ndarray]:
        scaling = self._new_row_scaling()
        place: Callable[[Array], Array] = np.asarray
        model, n_jobs = self, self.n_jobs
        fewest = 4 if X.shape[1] < 50_000 else 1
        width = Layout.of(X, tall=True).tile_width(self._device == "cuda", fewest)
        if self._device == "cuda":
            model, place, n_jobs = self._without_results(), to_device, 1
            model.__dict__.update(moved(vars(model), to_device))

        def project(start: int) -> list[np.ndarray]:
            tile = cut(place(X[start : start + width]), first + start, scaling, tall=True)
            rows = tile.data.shape[1]
            # With a whole number of SIMD vectors, a row's rounding does not depend on its place.
            tile.data = np.pad(tile.data, ((0, 0), (0, -rows % VECTOR)), constant_values=np.nan)
            return [to_host(part).T[:rows] for part in model._project(tile)[:parts]]

        with single_threaded_blas():  # A Dask worker comes here by no public method.
            blocks = thread_imap(project, range(0, len(X), width), n_jobs)
            results = [np.concatenate(part) for part in zip(*blocks, strict=True)]
        results[0] = results[0].astype(float_type(X))
        return results

    def _new_row_scaling(self) -> Scaling:
        return Scaling(self.center_, self.scale_, self._resolution).for_new_rows()

    def _expand(self, coordinates: Array) -> Array:
        if not is_lazy(coordinates):
            return coordinates @ self.components_ + self.mean_
        from robustmf._engine.backends.lazy_rows import expand

        return expand(coordinates, self.components_, self.mean_)

    def _copies_needed(self) -> int:
        return self._working_copies

    def _require_distributable(self, X: Array) -> None:
        if not self._distributable:
            require_local(self, X)
        if getattr(self, "grid", None) is not None:
            raise ValueError(
                "grid links cells that lie on different workers, so it cannot be used with a Dask "
                "array. Leave grid=None, or pass X.compute() if it fits in memory."
            )

    def _without_results(self) -> Self:
        model = copy.copy(self)
        for name in self._per_row():
            model.__dict__.pop(name, None)
        return model

    def _per_row(self) -> list[str]:
        return [name for name, declared in self._state.items() if declared.per_row]

    @property
    def _device(self) -> str:
        return getattr(self, "device", "cpu")

    def _set_factors(self, coordinates: Array, loadings: Array, offset: Array) -> None:
        """Record a fit in standard units: `coordinates.T @ loadings + offset`."""
        self._loadings, self._offset = to_host(loadings), to_host(offset)
        self.coordinates_ = coordinates.T.astype(self._dtype)
        self.components_ = (self._loadings * self.scale_).astype(self._dtype)
        self.mean_ = (self._offset * self.scale_ + self.center_).astype(self._dtype)
        self.n_components_ = len(loadings)

    def _features(self) -> Array:
        """The features' factor in standard units, intercept first."""
        return np.vstack([self._offset, self._loadings])

    def _set_run(self, run: Run) -> None:
        self.history_, self.n_iter_, self.converged_ = run.history, run.n_iter, run.converged
        if not run.converged:
            message = f"{type(self).__name__} did not converge in {run.n_iter} iterations"
            warnings.warn(f"{message}; raise max_iter or tol", ConvergenceWarning, stacklevel=6)

    def _requested_rank(self) -> int | None:
        rank = getattr(self, "n_components", "auto")
        return None if isinstance(rank, str) else int(rank)

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
