"""What the Boolean models share: input, results, predictions and new rows."""

import math
import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import rel_entr
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from robustmf._boolean.cells import Cells
from robustmf._boolean.gibbs import posterior
from robustmf._boolean.gibbs.posterior import Fit
from robustmf._boolean.inputs import binary_cells
from robustmf._engine.driver import Run
from robustmf._engine.memory import require_memory
from robustmf._engine.parameters import Interval, StrOptions, check_parameters
from robustmf._engine.progress import progress_bars
from robustmf._engine.rollback import all_or_nothing
from robustmf._engine.state import fitted
from robustmf._engine.types import Floats, Mask
from robustmf._files.saving import SavedEstimator

COUNT = Interval(Integral, 1, None, closed="left")


class BooleanModel(
    SavedEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator
):
    """A cell is 1 if a pattern shows in it, or if the background of its row and column fires."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_components": [StrOptions({"auto"}), Interval(Integral, 0, None, closed="left")],
        "fit_bias": ["boolean"],
        "binarize": [Interval(Real, None, None, closed="neither"), None],
        "max_iter": [COUNT],
        "random_state": ["random_state"],
        "n_jobs": [Integral, None],
        "verbose": ["verbose"],
    }

    n_components: int | str
    fit_bias: bool
    max_iter: int
    random_state: Any
    verbose: bool

    n_components_: int = fitted("The number of patterns.")
    memberships_: Mask = fitted("Rows x patterns: the rows of each pattern, largest first.")
    components_: Mask = fitted("Patterns x columns: the columns of each pattern.")
    membership_probability_: Floats = fitted("The probability of each of `memberships_`.")
    component_probability_: Floats = fitted("The probability of each of `components_`.")
    row_bias_: Floats = fitted("The background fires in a cell with this times `column_bias_`.")
    column_bias_: Floats = fitted("Each column's factor of the background.")
    dropout_: Floats = fitted("The chance that each pattern fails to show in one of its cells.")
    flip_: float = fitted("The chance of a stray one where no pattern is.")
    row_names_: np.ndarray | None = fitted("X's row labels as text, if it was a DataFrame.")
    column_names_: np.ndarray | None = fitted("X's column labels as text, if it was a DataFrame.")
    history_: dict[str, list[float]] = fitted("Figures of the best fit, one for each iteration.")
    n_iter_: int = fitted("The number of iterations of the best fit.")
    converged_: bool = fitted("Whether the best fit met its stopping rule.")
    _row_prior: Any = fitted("The prior of a new row's bias, if rows have one.")
    _other_fits: list[Any] = fitted("The other fits that `cell_probability` averages.")
    _column_excess: Floats = fitted("How far each pattern's ones exceed each column's background.")
    _density: Floats = fitted("Each pattern's share of ones.")
    _background: Floats = fitted("The share of ones that the background would give each pattern.")

    def _fit(self, cells: Cells, rng: np.random.RandomState) -> list[tuple[Fit, Run]]:
        """Return the fits to average in predictions. The first gives the patterns."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the model to X: bool or 0/1, dense or sparse, with NaN for a missing cell."""
        check_parameters(self, self._parameter_constraints)
        with all_or_nothing(self):
            self._fit_matrix(X)
        return self

    def _fit_matrix(self, X: Any) -> None:
        cells = binary_cells(self, X, reset=True)
        if self.n_components != "auto" and int(self.n_components) > min(cells.shape):
            raise ValueError(
                f"n_components={self.n_components} is more patterns than X can need: "
                f"n_samples={cells.shape[0]}, n_features={cells.shape[1]}"
            )
        with progress_bars(bool(self.verbose)):
            (best, run), *others = self._fit(cells, check_random_state(self.random_state))
        self._set_patterns(best)
        self._describe_patterns(cells)
        self._other_fits = [(fit.probability, fit.bias, fit.dropout) for fit, _ in others]
        self.n_iter_, self.converged_, self.history_ = run.n_iter, run.converged, run.history
        self.row_names_, self.column_names_ = (
            [np.array([str(name) for name in axis], object) for axis in X.axes]
            if isinstance(X, pd.DataFrame)
            else (None, None)
        )
        if not run.converged:
            message = f"{type(self).__name__} was still changing after max_iter={self.max_iter}"
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def reconstruct(self, rows: Any = None, columns: Any = None) -> np.ndarray:
        """Whether some pattern covers each cell: the matrix without background or noise.

        Indexes choose cells as in `X[rows, columns]`; None is every row, or every column.
        """
        rows, columns, shape = self._choose(rows, columns, bytes_per_cell=2)
        covered = np.zeros(shape, bool)
        for k in range(self.n_components_):
            covered |= self.memberships_[rows, k] & self.components_[k, columns]
        return covered

    def cell_probability(self, rows: Any = None, columns: Any = None) -> np.ndarray:
        """The probability that each cell is 1, missing ones included. Indexes as `reconstruct`."""
        rows, columns, _ = self._choose(rows, columns, bytes_per_cell=40)
        probability = [self.membership_probability_, self.component_probability_.T]
        fits = [(probability, [self.row_bias_, self.column_bias_], self._dropouts)]
        fits += self._other_fits
        total = sum(posterior.cell_probability(*fit, rows, columns) for fit in fits)
        return np.asarray(total / len(fits))

    def transform(self, X: Any) -> np.ndarray:
        """The probability that each row is in each pattern. Rows get a bias of their own."""
        return self._project(X)[0].astype(float)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log-likelihood of a row, with its memberships and bias integrated out."""
        probability, evidence = self._project(X)
        return evidence / len(probability)

    def pattern_table(self, n_columns: int = 5) -> pd.DataFrame:
        """Each pattern's size, its share of ones beside the background's, and leading columns.

        Columns lead by how far their ones in the pattern's rows exceed the background.
        """
        check_is_fitted(self)
        names = self.column_names_
        names = np.arange(self.n_features_in_) if names is None else names
        leading = [
            names[inside][np.argsort(-excess[inside], kind="stable")[:n_columns]].tolist()
            for inside, excess in zip(self.components_, self._column_excess, strict=True)
        ]
        table = {
            "rows": self.memberships_.sum(axis=0),
            "columns": self.components_.sum(axis=1),
            "density": self._density,
            "background": self._background,
            "leading_columns": pd.Series(leading, dtype=object),
        }
        return pd.DataFrame(table).rename_axis("pattern")

    def _set_patterns(self, fit: Fit) -> None:
        """Largest first, and then empty ones up to the number that was asked for."""
        order = np.argsort(-fit.member[0].sum(axis=0) * fit.member[1].sum(axis=0), kind="stable")
        self.n_components_ = len(order) if self.n_components == "auto" else int(self.n_components)

        def arranged(values: np.ndarray, empty: float = 0) -> np.ndarray:
            filled = np.full((self.n_components_, *values.shape[1:]), empty, values.dtype)
            filled[: len(order)] = values[order]
            return filled

        self.memberships_ = arranged(fit.member[0].T).T
        self.components_ = arranged(fit.member[1].T)
        self.membership_probability_ = arranged(fit.probability[0].T).T
        self.component_probability_ = arranged(fit.probability[1].T)
        self.row_bias_, self.column_bias_ = fit.bias
        self.dropout_ = arranged(fit.dropout[:-1], fit.dropout[-1])
        self.flip_ = float(1 - fit.dropout[-1])
        self._row_prior = fit.row_prior if self.fit_bias else None

    def _describe_patterns(self, cells: Cells) -> None:
        """Count, while the data is at hand, what `pattern_table` shows."""
        members = sparse.csr_array(self.memberships_.T, dtype=np.float32)
        size = self.memberships_.sum(axis=0)[:, None]
        ones, others = ((members @ part).toarray() for part in (cells.ones(), cells.others()))
        seen = size - others if cells.lines[0].implied else ones + others
        row_bias = (members @ self.row_bias_)[:, None] / np.maximum(size, 1)
        background = self.flip_ + (1 - self.flip_) * row_bias * self.column_bias_
        density = ones / np.maximum(seen, 1)
        divergence = rel_entr(density, background) + rel_entr(1 - density, 1 - background)
        self._column_excess = (np.sign(density - background) * seen * divergence).astype(np.float32)
        seen = seen * self.components_
        with np.errstate(invalid="ignore"):  # An empty pattern has no density.
            self._density = (seen * density).sum(axis=1) / seen.sum(axis=1)
            self._background = (seen * background).sum(axis=1) / seen.sum(axis=1)

    def _project(self, X: Any) -> tuple[np.ndarray, float]:
        check_is_fitted(self)
        lines = binary_cells(self, X, reset=False).lines[0]
        size = self.membership_probability_.sum(axis=0, dtype=float)
        share = (size + 0.5) / (len(self.memberships_) + 1)
        return posterior.project(
            lines, self.components_, self.column_bias_, self._dropouts, share, self._row_prior
        )

    def _choose(self, rows: Any, columns: Any, bytes_per_cell: int) -> tuple[Any, Any, Any]:
        check_is_fitted(self)
        rows, columns = (slice(None) if index is None else index for index in (rows, columns))
        block = isinstance(rows, slice) or isinstance(columns, slice)
        rows = np.arange(len(self.row_bias_))[rows]
        columns = np.arange(self.n_features_in_)[columns]
        if block:
            rows = np.reshape(rows, np.shape(rows) + (1,) * np.ndim(columns))
        shape = np.broadcast_shapes(np.shape(rows), np.shape(columns))
        require_memory(
            bytes_per_cell * math.prod(shape),
            f"A dense result of {math.prod(shape):,} cells",
            "Choose the cells that you need with rows and columns.",
        )
        return rows, columns, shape

    @property
    def _dropouts(self) -> np.ndarray:
        return np.append(self.dropout_, 1 - self.flip_)

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
