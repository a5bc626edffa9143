"""What users pass to a Boolean model, turned into cells or a message that names the place."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from robustmf._boolean.annotated import choose_matrix, is_anndata
from robustmf._boolean.cells import Cells
from robustmf._engine.validation import real_matrix, validated, without_polars


def binary_cells(model: Any, X: Any, reset: bool) -> tuple[Cells, list[np.ndarray | None]]:
    """Check X against the model's features, or record them. Sparse input stays sparse.

    Also returns the names of the rows and of the columns, as text, if X has them.
    """
    X = without_polars(X)
    axes = X.axes if isinstance(X, pd.DataFrame) else None
    if is_anndata(X):
        matrix, columns = choose_matrix(X, model.layer, "layer={!r}")
        axes, X = [X.obs_names, columns], matrix
        if not (reset or model.column_names_ is None or columns.tolist() == [*model.column_names_]):
            X, axes[1] = X[:, _positions(columns, model.column_names_)], model.column_names_
    cells = _cells(model, X, reset, axes)
    if not axes:
        return cells, [None, None]
    if reset and not hasattr(model, "feature_names_in_"):
        model._column_labels = list(map(str, axes[1]))  # So that a DataFrame's order is checked.
    return cells, [np.array(list(map(str, axis)), object) for axis in axes]


def _positions(columns: pd.Index, wanted: np.ndarray) -> np.ndarray:
    if not columns.is_unique:
        raise ValueError("X's columns differ from the fit's, and repeated names cannot be matched")
    positions = columns.get_indexer(wanted)
    if len(absent := wanted[positions < 0]):
        raise ValueError(f"X lacks {len(absent):,} of the fit's columns, such as {absent[0]!r}")
    return positions


def _cells(model: Any, X: Any, reset: bool, axes: list[Any] | None) -> Cells:
    if not (sparse.issparse(X) or _is_sparse_frame(X)):
        values = real_matrix(model, X, reset)
        ones, missing, wrong = _classify(values, model.binarize)
        if wrong.any():
            row, column = np.unravel_index(wrong.argmax(), wrong.shape)
            raise _not_binary(axes, values[row, column], int(row), int(column))
        return Cells.from_masks(ones, missing)

    if model.binarize is not None and model.binarize < 0:
        raise ValueError("binarize must not be negative for sparse X: every zero would be a one")
    matrix = sparse.csr_array(validated(model, X, reset, accept_sparse="csr"), copy=True)
    matrix.sum_duplicates()
    ones, missing, wrong = _classify(matrix.data, model.binarize)
    if wrong.any():
        at = wrong.argmax()
        row = np.searchsorted(matrix.indptr, at, side="right") - 1
        raise _not_binary(axes, matrix.data[at], int(row), int(matrix.indices[at]))
    return Cells.from_masks(_where(matrix, ones), _where(matrix, missing))


def _is_sparse_frame(X: Any) -> bool:
    """Whether X is a DataFrame that leaves out its zeros, and not its missing cells."""
    return (
        isinstance(X, pd.DataFrame)
        and X.size > 0
        and all(isinstance(d, pd.SparseDtype) and d.fill_value in (0,) for d in set(X.dtypes))
    )


def _classify(values: np.ndarray, binarize: float | None) -> tuple[np.ndarray, ...]:
    """Which values are ones, which are missing, and which have no meaning."""
    missing = values != values
    if binarize is not None:
        return values > binarize, missing, np.isinf(values)
    ones = values == 1
    return ones, missing, ~(ones | missing | (values == 0))


def _where(matrix: sparse.csr_array, stored: np.ndarray) -> sparse.csr_array:
    if not stored.any():
        return sparse.csr_array(matrix.shape, dtype=bool)
    chosen = sparse.csr_array((stored, matrix.indices, matrix.indptr), matrix.shape, copy=True)
    chosen.eliminate_zeros()
    return chosen


def _not_binary(axes: list[Any] | None, value: Any, row: int, column: int) -> ValueError:
    place = f"row {row}, column {column}"
    if axes:
        place = f"row {axes[0][row]}, column {str(axes[1][column])!r}"
    if np.isinf(value):
        return ValueError(f"X holds {value} at {place}. Use NaN for a missing cell.")
    return ValueError(
        f"X holds {value} at {place}, and a Boolean model takes only 0, 1 and NaN. "
        "Set binarize=t to count the values above t as ones."
    )
