"""AnnData in and out. Nothing here imports anndata, which is optional."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

if TYPE_CHECKING:
    from anndata import AnnData


def is_anndata(X: object) -> bool:
    return "anndata" in sys.modules and isinstance(X, sys.modules["anndata"].AnnData)


def choose_matrix(data: "AnnData", layer: str | None, option: str) -> tuple[Any, pd.Index]:
    """The matrix that `layer` names, in memory, and the names of its columns.

    `option` is how the user names a layer, with {} for its name.
    """
    others = [name for name in data.layers if name] + ["raw"] * (data.raw is not None)
    advice = " or ".join(option.format(name) for name in others)
    if layer not in (None, "X", *others):
        raise ValueError(f"the data has no layer {layer!r}; use {advice or option.format('X')}")
    holder = data.raw if layer == "raw" and layer not in data.layers else data
    matrix = data.layers[layer] if layer and layer in data.layers else holder.X
    if matrix is None:
        raise ValueError("the data has no X" + f"; use {advice}" * bool(advice))
    if data.isbacked and not isinstance(matrix, np.ndarray) and not sparse.issparse(matrix):
        matrix = matrix[:]
    if layer is None and ((matrix.data if sparse.issparse(matrix) else matrix) < 0).any():
        remedy = f"Use {advice} for the counts" if advice else "It has no counts in raw or a layer"
        raise ValueError(
            f"X has negative values, so it has been scaled and no longer says what was detected. "
            f"{remedy}; {option.format('X')} takes X as it is."
        )
    return matrix, holder.var_names


def write_results(
    data: "AnnData",
    key: str,
    row_probability: np.ndarray,
    column_probability: np.ndarray,
    column_names: Sequence[str] | np.ndarray,
    table: pd.DataFrame,
) -> None:
    """Put each side's probabilities, lines x patterns, into `obsm` and `varm`.

    `raw` may have columns that `var` lacks, or the reverse. Those that were not fitted get NaN.
    """
    by_column = pd.DataFrame(column_probability, pd.Index(list(column_names)))
    if list(column_names) != list(data.var_names):
        by_column = by_column[~by_column.index.duplicated()].reindex(data.var_names)
    data.obsm[f"X_{key}"] = np.asarray(row_probability, np.float32)
    data.varm[key] = by_column.to_numpy(np.float32)
    # An h5ad file takes neither lists in cells nor, with older readers, pandas' own text type.
    leading = [", ".join(map(str, names)) for names in table["leading_columns"]]
    data.uns[key] = table.assign(leading_columns=pd.Series(leading, table.index, object))
