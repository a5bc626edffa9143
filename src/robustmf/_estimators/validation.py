"""What users pass as X, turned into a numeric array or a message that names the place."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import validate_data

from robustmf._memory import require_memory


def real_matrix(model: Any, X: Any, reset: bool) -> np.ndarray:
    """Check X against the model's features, or record them. Missing cells become NaN."""
    if sparse.issparse(X):
        size = math.prod(X.shape) * X.dtype.itemsize
        require_memory(size, "A dense copy of the sparse X", "For 0/1 data use BooleanMF.")
        X = X.toarray()
    elif isinstance(X, np.ma.MaskedArray) and X.dtype.kind in "biuf":
        X = X.astype(float_type(X)).filled(np.nan)
    elif isinstance(X, pd.DataFrame):
        X = _numeric_frame(X)
    else:
        X = X if hasattr(X, "shape") else np.asarray(X)
        if isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "OSU":
            X = _numeric_frame(pd.DataFrame(X)).to_numpy()
    # Integers stay as they are: the tiles convert them a block at a time.
    return validate_data(model, X, reset=reset, dtype="numeric", ensure_all_finite=False)


def float_type(X: Any) -> np.dtype:
    """The type of the results: float32 stays float32."""
    return np.dtype(np.float32 if X.dtype == np.float32 else np.float64)


def _numeric_frame(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if not (isinstance(dtype, np.dtype) and dtype.kind in "biufc"):
            frame.isetitem(position, _numeric_column(frame.iloc[:, position]))
    return frame


def _numeric_column(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "mM":
        raise ValueError(f"column {column.name!r} of X holds dates or times, not numbers")
    try:
        return column.to_numpy(np.float64, na_value=np.nan)
    except ValueError as error:
        column = column.astype(object)
        text = column[column.notna() & pd.to_numeric(column, errors="coerce").isna()]
        raise ValueError(
            f"X holds text, not a number, at row {text.index[0]}, column {column.name!r}: "
            f"{text.iloc[0]!r}"
        ) from error
