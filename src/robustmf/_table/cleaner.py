"""The default model for tables."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, OutlierMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted

from robustmf._engine.rollback import all_or_nothing
from robustmf._engine.state import fitted
from robustmf._engine.types import Floats, Mask, MatrixLike, Seed
from robustmf._files.saving import SavedEstimator
from robustmf._table.containers import Layout, edited, opened
from robustmf._table.findings import Findings
from robustmf._table.model.opinion import NO_FAULT
from robustmf._table.model.stretches import Stretch
from robustmf._table.model.whole import Judgement, TableModel, fit_table
from robustmf._table.schema import Schema, fit_schema, locate


class Cleaning(NamedTuple):
    """Three tables with the labels and the container of the one that was given."""

    expected: MatrixLike
    outlier_score: MatrixLike
    outlier_mask: MatrixLike


class TableCleaner(
    SavedEstimator, OneToOneFeatureMixin, TransformerMixin, OutlierMixin, BaseEstimator
):
    """Finds the cells of a table that do not go with their row, mends them and fills the gaps.

    It takes pandas, Polars or an array. Numbers and categories are modelled; identifiers, dates and
    free text are carried through.

    Parameters
    ----------
    ordered : bool
        The rows are a series. Neighbours count, and stuck, offset or drifting columns are found.
    threshold : float
        The probability that a cell needs in order to be flagged and replaced.
    fill_only : bool
        `transform` fills the gaps and changes no observed cell.
    ignore, include : column labels
        Columns to carry through, and columns to model though they look like labels.
    missing_values : "auto", numbers, or a dict of them by column label
        Numbers that mean no value. Unless it is a list, codes such as -999 are also flagged.
    contamination : float
        The share of the fitted rows that `predict` calls outliers.
    random_state
        Seeds the search for groups.
    n_jobs : int or None
        Threads; None is every core. The result does not depend on it.
    device : "cpu" or "cuda"
        Where a table of over 128 columns is factored. A narrower one is fitted on the CPU.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = np.outer(rng.normal(20, 5, 200), [1, 2, 3, 4]) + rng.normal(0, 0.1, (200, 4))
    >>> X[17, 2] += 12
    >>> model = robustmf.TableCleaner().fit(X)
    >>> np.argwhere(model.outlier_mask_).tolist()
    [[17, 2]]
    >>> round(X[17, 2] - model.transform(X)[17, 2])
    12
    """

    offset_: float = fitted("The value of `score_samples` below which `predict` gives -1.")
    _schema: Schema = fitted("The role of each column.")
    _model: TableModel = fitted("All that was learnt.")
    _sample: np.ndarray = fitted("Some cleaned rows, by which `explain` knows related columns.")
    _layout: Layout = fitted("How the fitted table was laid out and labelled.")
    _judgement: Judgement = fitted("What the model says of the fitted rows.")
    _flagged: np.ndarray = fitted("The fitted cells that were flagged.")

    def __init__(
        self,
        *,
        ordered: bool = False,
        threshold: float = 0.5,
        fill_only: bool = False,
        ignore: Sequence[Any] = (),
        include: Sequence[Any] = (),
        missing_values: Literal["auto"] | Sequence[float] | Mapping[Any, Any] = "auto",
        contamination: float = 0.01,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        device: Literal["cpu", "cuda"] = "cpu",
    ) -> None:
        self.ordered = ordered
        self.threshold = threshold
        self.fill_only = fill_only
        self.ignore = ignore
        self.include = include
        self.missing_values = missing_values
        self.contamination = contamination
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Learn what the table's rows are like, and judge them."""
        self._fit(*opened(self, X))
        return self

    def fit_transform(self, X: MatrixLike, y: object = None) -> MatrixLike:
        """Fit, and return the cleaned table."""
        X, frame = opened(self, X)
        return self._cleaned(X, frame, self._fit(X, frame))

    def transform(self, X: MatrixLike) -> MatrixLike:
        """A copy of the table with its faults replaced and its gaps filled.

        It has the same columns, types and labels. A row that is odd as a whole keeps its values.
        """
        X, frame = opened(self, X)
        return self._cleaned(X, frame, self._find(frame))

    def decompose(self, X: MatrixLike) -> Cleaning:
        """`expected_`, `outlier_score_` and `outlier_mask_` for new rows."""
        X, frame = opened(self, X)
        found, layout = self._find(frame), Layout.of(X, frame, self._positions(frame))
        return Cleaning(
            layout.expected(found.judgement.expected, found.readings.spellings),
            layout.spread(found.log_odds, NO_FAULT),
            layout.spread(found.flagged, False),
        )

    def explain(self, X: MatrixLike) -> pd.DataFrame:
        """A line for each flagged cell, worst first.

        It has the cell's `row` and `column`, its `value`, the `expected` one, the `probability` of
        a fault, how many standard `deviations` out it is, and the columns it is `contradicted_by`.
        """
        frame = opened(self, X)[1]
        found = self._find(frame)
        cells = found.explained(found.cells)
        return cells.assign(row=frame.index[cells["row"]].to_flat_index())

    def score_samples(self, X: MatrixLike) -> Floats:
        """How ordinary each row is: the lower, the odder."""
        return -self._find(opened(self, X)[1]).judgement.oddness

    def decision_function(self, X: MatrixLike) -> Floats:
        """`score_samples` less `offset_`: negative for an outlying row."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: MatrixLike) -> NDArray[np.integer]:
        """1 for an ordinary row, and -1 for an outlying one."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    @property
    def expected_(self) -> MatrixLike:
        """What each fitted cell should be, given the rest of its row. NaN in a carried column."""
        return self._fitted.expected(self._judgement.expected, self._schema.levels)

    @property
    def outlier_score_(self) -> MatrixLike:
        """The log-odds that each fitted cell is a fault. It is -30 for one that is not judged."""
        return self._fitted.spread(self._judgement.log_odds, NO_FAULT)

    @property
    def outlier_mask_(self) -> MatrixLike:
        """The fitted cells that are flagged: those past `threshold`, in rows that are not odd."""
        return self._fitted.spread(self._flagged, False)

    @property
    def odd_rows_(self) -> Mask:
        """Whether each fitted row is odd as a whole, and so is left as it is."""
        check_is_fitted(self)
        return self._judgement.odd_probability > 0.5

    @property
    def groups_(self) -> NDArray[np.integer]:
        """The kind of each fitted row, from 0 for the commonest. Kinds lie clear of each other."""
        check_is_fitted(self)
        return self._judgement.population

    @property
    def stretches_(self) -> list[Stretch]:
        """With `ordered`, the runs of rows in which a column is stuck, offset or drifting."""
        names = self._fitted.labels()[self._layout.positions].tolist()
        return [s._replace(column=names[s.column]) for s in self._judgement.stretches]

    @property
    def numbers_(self) -> list[Any]:
        """The columns that are modelled as numbers."""
        return self._fitted.labels()[self._schema.numbers].tolist()

    @property
    def categories_(self) -> dict[Any, list[Any]]:
        """The columns that are modelled as categories, with their levels."""
        names = self._fitted.labels()[self._schema.categories]
        return dict(zip(names, self._schema.levels, strict=True))

    def _fit(self, X: Any, frame: pd.DataFrame) -> Findings:
        self._check_parameters()
        with all_or_nothing(self):
            self.n_features_in_ = frame.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            if all(isinstance(name, str) for name in frame.columns):
                self.feature_names_in_ = frame.columns.to_numpy(object)
            self._schema = schema = fit_schema(
                frame, self.ignore, self.include, self.missing_values
            )
            self._layout = Layout.of(X, frame, schema.numbers + schema.categories)
            readings = schema.read(frame, self._layout.positions)
            self._model, judgement = fit_table(
                readings.observed(),
                readings.levels,
                [len(levels) for levels in schema.levels],
                self.ordered,
                random_state=int(check_random_state(self.random_state).randint(2**31 - 1)),
                n_jobs=self.n_jobs,
                device=self.device,
            )
            found = Findings(readings, judgement, self.threshold, self.fill_only)
            self._judgement = judgement._replace(log_odds=found.log_odds)
            self._flagged, self._sample = found.flagged, found.cleaned_sample()
            self.offset_ = float(np.quantile(-judgement.oddness, self.contamination))
        return found

    def _check_parameters(self) -> None:
        for name, most in (("threshold", 1), ("contamination", 0.5)):
            limits = {"min_val": 0, "max_val": most, "include_boundaries": "right"}
            check_scalar(getattr(self, name), name, Real, **limits)
        for name in ("ordered", "fill_only"):
            check_scalar(getattr(self, name), name, (bool, np.bool_))
        if self.device not in ("cpu", "cuda"):
            raise ValueError(f"device takes 'cpu' or 'cuda', not {self.device!r}")
        if not np.iterable(missing := self.missing_values) or (
            isinstance(missing, str) and missing != "auto"
        ):
            raise ValueError(
                f"missing_values takes 'auto', a list of numbers or a dict, not {missing!r}"
            )

    def _find(self, frame: pd.DataFrame, positions: list[int] | None = None) -> Findings:
        self._check_parameters()
        positions = positions or self._positions(frame)
        readings = self._schema.read(frame, positions)
        judgement = self._model.judge(readings.observed(), readings.levels, self.n_jobs)
        return Findings(readings, judgement, self.threshold, self.fill_only, self._sample)

    def _positions(self, frame: pd.DataFrame) -> list[int]:
        """Where the modelled columns are: by label if both tables have labels, else as before."""
        layout = self._fitted
        labels, plain = layout.labels(), pd.RangeIndex(frame.shape[1])
        if layout.columns is not None and not any(map(frame.columns.equals, (labels, plain))):
            return locate(frame, list(map(str, labels[layout.positions])))
        if frame.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {frame.shape[1]} features, but TableCleaner is expecting "
                f"{self.n_features_in_} features as input."
            )
        return layout.positions

    def _cleaned(self, X: Any, frame: pd.DataFrame, found: Findings) -> Any:
        changes = {}
        for column, position in enumerate(self._positions(frame)):
            if len(rows := np.flatnonzero(found.replaced[column])):
                values = found.readings.spelled(column, found.judgement.expected[column, rows])
                changes[position] = rows, values
        return edited(X, frame, changes)

    @property
    def _fitted(self) -> Layout:
        check_is_fitted(self)
        return self._layout

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "offset_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
