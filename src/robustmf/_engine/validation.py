"""What users pass as X, turned into a numeric array or a message that names the place."""

import math
import sys
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import validate_data

from robustmf._engine.backends.cluster import is_lazy
from robustmf._engine.backends.cuda import is_on_device, to_device
from robustmf._engine.memory import require_memory

_DATES = "date", "datetime", "time", "timedelta", "period"


def real_matrix(model: Any, X: Any, reset: bool) -> Any:
    """Check X against the model's features, or record them. Missing cells become NaN.

    For the models that can work on them, a Dask array stays lazy and one on the GPU stays there.
    """
    device = getattr(model, "device", None)
    X = without_polars(X)
    if is_lazy(X) and device == "cuda":
        raise ValueError("a Dask array is worked on by the workers' CPUs; use device='cpu'")
    if is_lazy(X) and hasattr(model, "_distributable"):
        return _checked_by_shape(model, _dask_array(X), reset)
    if is_on_device(X) and device == "cuda":
        return _checked_by_shape(model, to_device(X), reset)
    require_local(model, X)
    if sparse.issparse(X):
        size = math.prod(X.shape) * X.dtype.itemsize
        require_memory(size, "A dense copy of the sparse X", "For 0/1 data use BooleanMF.")
        X = X.toarray()
    elif isinstance(X, np.ma.MaskedArray) and X.dtype.kind in "biuf":
        X = np.ma.filled(X.astype(float_type(X)), np.nan)
    elif isinstance(X, pd.DataFrame):
        X = _numeric_frame(X)
    else:
        X = X if hasattr(X, "shape") else np.asarray(X)
        if isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "OSUmM":
            X = _numeric_frame(pd.DataFrame(X)).to_numpy()
    # Integers stay as they are: the tiles convert them a block at a time.
    return validated(model, X, reset)


def without_polars(X: Any) -> Any:
    """A Polars frame, lazy or not, as a pandas one; anything else as it is."""
    return X.lazy().collect().to_pandas() if is_polars(X) else X


def is_polars(X: Any) -> bool:
    polars = sys.modules.get("polars")
    return polars is not None and isinstance(X, polars.DataFrame | polars.LazyFrame)


def validated(model: Any, X: Any, reset: bool, **options: Any) -> Any:
    """Scikit-learn's checks, which compare column labels only if they are text, for any labels."""
    checked = validate_data(model, X, reset=reset, ensure_all_finite=False, **options)
    unchecked = isinstance(X, pd.DataFrame) and not hasattr(model, "feature_names_in_")
    labels = list(map(str, X.columns)) if unchecked else None
    if reset:
        model._column_labels = labels
    elif labels and (fitted := getattr(model, "_column_labels", None)):
        known = set(fitted)
        for label, wanted in zip(labels, fitted, strict=True):
            if label != wanted and label in known:
                raise ValueError(
                    f"X has column {label} where the fit had column {wanted}. Put the columns in "
                    "the same order, or pass X.to_numpy() to match them by position."
                )
    return checked


def require_local(model: Any, X: Any, method: str | None = None) -> None:
    """Refuse an X that would have to be collected from a cluster, a GPU or too large a file."""
    name = type(model).__name__ + (f".{method}" if method else "")
    if is_lazy(X):
        raise ValueError(
            f"{name} cannot work across a cluster, and will not collect a Dask array unasked. "
            "Pass X.compute() if it fits in memory; RobustPCA, PRMF and BRMF `fit` it as it is."
        )
    if is_on_device(X):
        if hasattr(model, "device") and not method:
            raise ValueError("X is on the GPU: set device='cuda', or copy X to the host")
        raise ValueError(f"X is on the GPU and {name} runs on the CPU only: copy X to the host")
    if hasattr(X, "chunks") and hasattr(X, "dtype"):
        size = math.prod(X.shape) * X.dtype.itemsize
        require_memory(size, "Reading X", "Start a Dask client and pass robustmf.on_cluster(X).")


def float_type(X: Any) -> np.dtype:
    """The type of the results: float32 stays float32."""
    return np.dtype(np.float32 if X.dtype == np.float32 else np.float64)


def _dask_array(X: Any) -> Any:
    import dask.array

    if hasattr(X, "to_dask_array"):
        raise ValueError("X is a Dask DataFrame; pass X.to_dask_array(lengths=True)")
    X = dask.array.asanyarray(X)
    if math.isnan(X.size):
        X = X.copy().compute_chunk_sizes()
    if isinstance(X._meta, np.ma.MaskedArray):
        X = dask.array.ma.filled(X.astype(float_type(X)), np.nan)
    elif not isinstance(X._meta, np.ndarray):
        raise ValueError(f"X's chunks must be NumPy arrays, not {type(X._meta).__name__}")
    return X


def _checked_by_shape(model: Any, X: Any, reset: bool) -> Any:
    """The usual checks, made on a stand-in for X that holds no data."""
    if X.dtype.kind not in "biufc":
        raise ValueError(f"X holds {X.dtype}, not numbers")
    stand_in = np.broadcast_to(np.zeros((), X.dtype), X.shape)
    validated(model, stand_in, reset)
    return X


def _numeric_frame(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if not (isinstance(dtype, np.dtype) and dtype.kind in "biufc"):
            frame.isetitem(position, _numeric_column(frame.iloc[:, position]))
    return frame


def _numeric_column(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "mM" or pd.api.types.infer_dtype(column) in _DATES:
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
