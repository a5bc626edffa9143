"""pandas, Polars and arrays in, and the same container out."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from sklearn.utils import check_array

from robustmf._engine.state import record
from robustmf._engine.validation import is_polars, require_local


@record("table.layout")
class Layout(NamedTuple):
    """What it takes to put a result in a table's own container, with its labels."""

    # "pandas", "polars" or "numpy"
    library: str
    # Labels as Arrow's bytes, which can be saved whatever they are. None is a plain count.
    rows: np.ndarray | None
    columns: np.ndarray | None
    n_columns: int
    # Where the numbers and then the categories are.
    positions: list[int]

    @staticmethod
    def of(X: Any, frame: pd.DataFrame, positions: list[int]) -> "Layout":
        library = "pandas" if X is frame else "polars" if is_polars(X) else "numpy"
        labels = _packed(frame.index), _packed(frame.columns)
        return Layout(library, *labels, frame.shape[1], positions)

    def labels(self) -> pd.Index:
        return pd.RangeIndex(self.n_columns) if self.columns is None else _unpacked(self.columns)

    def spread(self, modelled: np.ndarray, elsewhere: float) -> Any:
        """A table from the modelled columns, one a row, with one value for all the other cells."""
        return self._contained(self._frame(modelled, elsewhere))

    def expected(self, modelled: np.ndarray, levels: Sequence[Iterable[Any]]) -> Any:
        """The same for expected values, among which a category's are numbers of its `levels`."""
        frame = self._frame(modelled, np.nan)
        for position, names in zip(self.positions[::-1], levels[::-1], strict=False):
            frame.isetitem(position, frame.iloc[:, position].map(dict(enumerate(names))))
        return self._contained(frame)

    def _frame(self, modelled: np.ndarray, elsewhere: float) -> pd.DataFrame:
        whole = np.full((self.n_columns, modelled.shape[1]), elsewhere, modelled.dtype)
        whole[self.positions] = modelled
        index = None if self.rows is None else _unpacked(self.rows)
        return pd.DataFrame(whole.T, index, self.labels(), copy=False)

    def _contained(self, frame: pd.DataFrame) -> Any:
        if self.library == "polars":
            return import_module("polars").from_pandas(frame)
        return frame if self.library == "pandas" else frame.to_numpy(copy=True)


def opened(model: Any, X: Any) -> tuple[Any, pd.DataFrame]:
    """X as something that can be copied and edited, and a pandas view of it."""
    require_local(model, X)
    if is_polars(X):
        X = X.lazy().collect()
        frame = X.to_pandas()
    elif isinstance(X, pd.DataFrame):
        frame = X
    elif sparse.issparse(X):
        raise TypeError("a sparse matrix is no table of readings; pass X.toarray() if it is one")
    else:
        if isinstance(X, np.ma.MaskedArray):
            X = np.where(X.mask, np.nan, X.data)
        elif isinstance(X, list):
            # NumPy would turn the numbers beside any text into text.
            X = np.array(X, object) if np.asarray(X).dtype.kind == "U" else X
        X = check_array(X, dtype=None, ensure_all_finite=False, estimator=model)
        frame = pd.DataFrame(X, copy=False)
    if not frame.size:
        raise ValueError(f"X is empty: it has {len(frame)} rows and {frame.shape[1]} columns")
    return X, frame


def edited(X: Any, frame: pd.DataFrame, changes: Mapping[int, tuple[np.ndarray, Any]]) -> Any:
    """A copy of X with the same types. `changes` gives rows and values by a column's position."""
    if isinstance(X, np.ndarray):
        X = X.copy()
        for position, (rows, values) in changes.items():
            X[rows, position] = np.round(values) if X.dtype.kind in "iu" else values
        return X
    if isinstance(X, pd.DataFrame) and set(X.dtypes) == {np.dtype(float)}:
        # Setting columns one by one is slow in a wide frame.
        return pd.DataFrame(edited(X.to_numpy(), frame, changes), X.index, X.columns)
    columns = {j: _edited_column(frame.iloc[:, j], *change) for j, change in changes.items()}
    if isinstance(X, pd.DataFrame):
        X = X.copy()
        for position, column in columns.items():
            X.isetitem(position, column)
        return X
    polars = sys.modules["polars"]
    return X.with_columns(
        polars.from_pandas(column).cast(X.dtypes[j]) for j, column in columns.items()
    )


def _edited_column(column: pd.Series, rows: np.ndarray, values: np.ndarray) -> pd.Series:
    new = pd.Series(values)
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.cat.add_categories(new[~new.isin(column.cat.categories)].unique())
    elif column.dtype.kind in "iuf":
        new = pd.to_numeric(new)
        new = new if column.dtype.kind == "f" else new.round()
    column = column.copy()
    column.iloc[rows] = new.astype(column.dtype).array
    return column


def _packed(labels: pd.Index) -> np.ndarray | None:
    if labels.name is None and labels.equals(pd.RangeIndex(len(labels))):
        return None
    try:
        packed = pa.ipc.serialize_pandas(pd.DataFrame(index=labels), preserve_index=True)
    except pa.ArrowException:  # Labels of several types.
        return _packed(labels.map(str))
    return np.frombuffer(packed, np.uint8)


def _unpacked(packed: np.ndarray) -> pd.Index:
    return pa.ipc.deserialize_pandas(pa.py_buffer(packed)).index
