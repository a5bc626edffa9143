"""What the Boolean models share: input, results, predictions and new rows."""

import math
import warnings
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from robustmf._boolean.annotated import is_anndata, write_results
from robustmf._boolean.cells import Cells
from robustmf._boolean.figures import Figures, describe, tabulate
from robustmf._boolean.gibbs.new_rows import RowModel, place_rows
from robustmf._boolean.gibbs.posterior import Posterior
from robustmf._boolean.inputs import binary_cells
from robustmf._boolean.lines import group_lines
from robustmf._boolean.search.stability import stability
from robustmf._engine.driver import Run
from robustmf._engine.memory import require_memory
from robustmf._engine.parameters import Interval, StrOptions, check_parameters
from robustmf._engine.progress import progress_bars
from robustmf._engine.rollback import all_or_nothing
from robustmf._engine.state import fitted
from robustmf._engine.types import Floats, Mask, MatrixLike, Seed
from robustmf._files.saving import SavedEstimator

if TYPE_CHECKING:
    from anndata import AnnData

COUNT = Interval(Integral, 1, None, closed="left")
Index: TypeAlias = ArrayLike | slice | None


class Result(NamedTuple):
    """What an algorithm hands over. Patterns come in the order of the best state's labels."""

    run: Run
    # The fits to average in predictions, best first.
    posteriors: list[Posterior]
    # The best fit's rows and columns, each lines x patterns, and which patterns are made public.
    member: list[np.ndarray]
    shown: np.ndarray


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
        "layer": [str, None],
    }

    n_components: int | str
    fit_bias: bool
    max_iter: int
    random_state: Seed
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
    row_names_: np.ndarray | None = fitted("X's row labels as text, if it had any.")
    column_names_: np.ndarray | None = fitted("X's column labels as text, if it had any.")
    history_: dict[str, list[float]] = fitted("Figures of the best fit, one for each iteration.")
    n_iter_: int = fitted("The number of iterations of the best fit.")
    converged_: bool = fitted("Whether the best fit met its stopping rule.")
    stability_: Floats = fitted(
        "From 0 to 1, how much of each pattern stays when the model is refitted, from its "
        "solution, to bootstrap samples of the rows."
    )
    _posteriors: list[Posterior] = fitted(
        "The fits that `cell_probability` averages. The first has the public patterns, in order, "
        "and then the blocks that count as background."
    )
    _row_prior: tuple[float, float] | None = fitted("The prior of a new row's bias, if it has one.")
    _min_ones: int = fitted("The ones that a row needs in a pattern to be a member.")
    _figures: Figures = fitted("What `pattern_table` shows.")
    _checksum: int | None = fitted("Tells the fitted matrix from any other.")

    def _fit(self, cells: Cells, rng: np.random.RandomState) -> Result:
        raise NotImplementedError

    def fit(self, X: "MatrixLike | AnnData", y: object = None) -> Self:
        """Fit the model to X: bool or 0/1, dense or sparse, with NaN for a missing cell."""
        check_parameters(self, self._parameter_constraints)
        with all_or_nothing(self):
            self._fit_matrix(X)
        return self

    def _fit_matrix(self, X: "MatrixLike | AnnData") -> None:
        cells, (self.row_names_, self.column_names_) = binary_cells(self, X, reset=True)
        if self.n_components != "auto" and int(self.n_components) > min(cells.shape):
            raise ValueError(
                f"n_components={self.n_components} is more patterns than X can need: "
                f"n_samples={cells.shape[0]}, n_features={cells.shape[1]}"
            )
        rng = check_random_state(self.random_state)
        with progress_bars(bool(self.verbose)):
            result = self._fit(cells, rng)
            run = result.run
            stable = stability(cells, run.state, np.random.default_rng(rng.randint(2**31)))
        self._set_patterns(result, stable)
        self._figures = describe(cells, self.memberships_, self.components_, self._background())
        self._checksum = cells.checksum()
        self.n_iter_, self.converged_, self.history_ = run.n_iter, run.converged, run.history
        if not run.converged:
            message = f"{type(self).__name__} was still changing after max_iter={self.max_iter}"
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def reconstruct(self, rows: Index = None, columns: Index = None) -> Mask:
        """Whether some pattern covers each cell: the matrix without background or noise.

        Indexes choose cells as in `X[rows, columns]`; None is every row, or every column.
        """
        i, j, shape = self._choose(rows, columns, bytes_per_cell=2)
        covered = np.zeros(shape, bool)
        for k in range(self.n_components_):
            covered |= self.memberships_[i, k] & self.components_[k, j]
        return covered

    def cell_probability(self, rows: Index = None, columns: Index = None) -> Floats:
        """The probability that each cell is 1, missing ones included. Indexes as `reconstruct`."""
        i, j, _ = self._choose(rows, columns, bytes_per_cell=40)
        total = sum(posterior.cell_probability(i, j) for posterior in self._posteriors)
        return np.asarray(total / len(self._posteriors))

    def transform(self, X: "MatrixLike | AnnData") -> Floats:
        """The probability that each row is in each pattern. Rows get a bias of their own."""
        cells = self._new_cells(X)
        examples, kind = cells.distinct_rows()
        return self._place(cells.take(examples))[0].astype(float)[kind]

    def score(self, X: "MatrixLike | AnnData", y: object = None) -> float:
        """The mean log-likelihood of a row, with its memberships and bias integrated out."""
        probability, evidence = self._place(self._new_cells(X))
        return evidence / len(probability)

    def pattern_table(self, n_columns: int = 5) -> pd.DataFrame:
        """A line for each pattern.

        rows, columns
            How many are members.
        density, background
            The share of ones in its cells, and the share that they would have without it.
        support, by_chance, lift
            The rows of X that hold all of its columns, how many would if the columns were
            independent, and the ratio. A missing cell counts as not held.
        certainty, stability
            The mean probability of its rows' memberships, and `stability_`.
        leading_columns
            The `n_columns` whose ones in the pattern's rows exceed the background most.
        """
        check_is_fitted(self)
        names = self.column_names_
        names = np.arange(self.n_features_in_) if names is None else names
        members = self.memberships_, self.membership_probability_, self.components_
        return tabulate(self._figures, *members, self.stability_, names, n_columns)

    def annotate(self, data: "AnnData", key: str = "patterns") -> None:
        """Write the results into `data`, which may hold the fitted rows or new ones.

        `obsm["X_patterns"]` and `varm["patterns"]` get the probabilities of the memberships, with
        a column for each pattern, and `uns["patterns"]` gets `pattern_table()`.
        """
        if not is_anndata(data):
            raise TypeError(f"annotate takes an AnnData, not a {type(data).__name__}")
        cells = self._new_cells(data)
        is_fitted = cells.checksum() == self._checksum
        rows = self.membership_probability_ if is_fitted else self._place(cells)[0]
        names = data.var_names if self.column_names_ is None else self.column_names_
        write_results(data, key, rows, self.component_probability_.T, names, self.pattern_table())

    @property
    def column_floor_(self) -> Floats:
        """The chance of a one that each column has in any row, beyond the product of the biases.
        It is 0 unless the column is in a block that holds nearly every row."""
        (rows, columns), _, dropout = self._posteriors[0]
        blocks = slice(self.n_components_, None)
        shows = rows[:, blocks].mean(axis=0) * columns[:, blocks] * (1 - dropout[:-1][blocks])
        return shows.max(axis=1, initial=0)

    def _set_patterns(self, result: Result, stable: np.ndarray) -> None:
        """Largest first, and then empty ones up to the number that was asked for."""
        (best, *others), shown, state = result.posteriors, result.shown, result.run.state
        size = result.member[0].sum(axis=0) * result.member[1].sum(axis=0)
        shown = shown[np.argsort(-size[shown], kind="stable")]
        hidden = np.flatnonzero(state.is_background[np.argsort(state.label)])
        hidden = np.setdiff1d(hidden, shown)
        self.n_components_ = len(shown) if self.n_components == "auto" else int(self.n_components)
        n_public = self.n_components_

        def arranged(values: np.ndarray, empty: float = 0) -> np.ndarray:
            padding = np.full((*values.shape[:-1], n_public - len(shown)), empty, values.dtype)
            return np.concatenate([values[..., shown], padding, values[..., hidden]], axis=-1)

        dropout = np.append(arranged(best.dropout[:-1], best.dropout[-1]), best.dropout[-1])
        best = Posterior([arranged(side) for side in best.probability], best.bias, dropout)
        self.memberships_ = arranged(result.member[0])[:, :n_public]
        self.components_ = arranged(result.member[1])[:, :n_public].T
        self.membership_probability_ = best.probability[0][:, :n_public]
        self.component_probability_ = best.probability[1][:, :n_public].T
        self.row_bias_, self.column_bias_ = best.bias
        self.dropout_, self.flip_ = dropout[:n_public], float(1 - dropout[-1])
        self.stability_ = arranged(stable)[:n_public]
        self._posteriors, self._min_ones = [best, *others], state.model.min_ones
        self._row_prior = state.bias[0][1:] if self.fit_bias else None

    def _background(self) -> np.ndarray:
        """Patterns x columns: the rate of ones that each pattern's rows would have without any."""
        row_bias = self.row_bias_ @ self.memberships_ / self.memberships_.sum(axis=0).clip(1)
        floor = np.maximum(self.column_floor_, self.flip_)
        return floor + (1 - floor) * np.outer(row_bias, self.column_bias_)

    def _new_cells(self, X: "MatrixLike | AnnData") -> Cells:
        check_is_fitted(self)
        return binary_cells(self, X, reset=False)[0]

    def _place(self, cells: Cells) -> tuple[np.ndarray, float]:
        (rows, columns), _, dropout = self._posteriors[0]
        member = np.hstack([self.components_.T, columns[:, self.n_components_ :] > 0.5])
        share = (rows.sum(axis=0, dtype=float) + 0.5) / (len(rows) + 1)
        order = np.argsort(dropout[:-1], kind="stable")
        model = RowModel(
            *(group_lines(member.take(order, 1)), self.column_bias_, dropout[np.append(order, -1)]),
            *(share[order], self._row_prior, self._min_ones),
        )
        probability, evidence = place_rows(cells, model)
        return probability[:, np.argsort(order)[: self.n_components_]], evidence

    @classmethod
    def _from_format_1(cls, attributes: dict[str, Any]) -> dict[str, Any]:
        old = super()._from_format_1(attributes)
        best = Posterior(
            [old["membership_probability_"], old["component_probability_"].T],
            [old["row_bias_"], old["column_bias_"]],
            np.append(old["dropout_"], 1 - old["flip_"]),
        )
        # The data is gone, so the figures that the file lacks cannot be counted.
        unknown = np.full(old["n_components_"], np.nan)
        counted = old.pop("_density"), old.pop("_background")
        return old | {
            "stability_": unknown,
            "_posteriors": [best, *(Posterior(*fit) for fit in old.pop("_other_fits"))],
            "_figures": Figures(*counted, unknown, unknown, old.pop("_column_excess")),
            "_min_ones": 0,
            "_checksum": None,
        }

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
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
