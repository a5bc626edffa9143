"""AnnData's h5ad files, in and out."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from robustmf._boolean.annotated import choose_matrix, write_results
from robustmf._boolean.files.data import CELLS, BinaryData
from robustmf._boolean.files.matrices import from_matrix
from robustmf._engine.extras import require
from robustmf._files.sheets.block import distinct_names
from robustmf._files.sheets.limits import check_bytes, readable
from robustmf._files.sheets.options import ReadOptions, find_columns


def read_h5ad(
    path: Path, options: ReadOptions, threshold: float | None, labels: str | None
) -> BinaryData:
    """Read X, or the layer that `options.sheet` names. `labels` is a column of `obs`."""
    h5py, anndata = require("h5py", "formats"), require("anndata", "formats")
    sizes: list[int] = []
    with readable(path, "an h5ad file"), h5py.File(path) as file:
        file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
    check_bytes(path, sum(sizes), overhead=3)
    with readable(path, "an h5ad file", KeyError, TypeError, ValueError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of old layouts and repeated names, which do no harm here.
        annotated = anndata.read_h5ad(path)
    matrix, columns = choose_matrix(annotated, options.sheet, "--layer {}")
    data = BinaryData(
        from_matrix(path, matrix, options, threshold),
        list(map(str, annotated.obs_names)),
        distinct_names(list(map(str, columns))),
        {"layout": "matrix", "variable": options.sheet or "X"},
        nouns=CELLS,
        annotated=annotated,
    )
    if labels:
        (column,) = find_columns([labels], list(map(str, annotated.obs.columns)), "--labels")
        known = annotated.obs.iloc[:, column]
        data.row_labels = known.astype(str).where(known.notna(), "").tolist()
    return data


def write_h5ad(
    path: Path, data: BinaryData, rows: np.ndarray, columns: np.ndarray, table: pd.DataFrame
) -> None:
    """The input with the probabilities of the memberships, each lines x patterns, and the table."""
    annotated, anndata = data.annotated, require("anndata", "formats")
    own_names = distinct_names(list(map(str, annotated.var_names)))
    by_name = pd.DataFrame(columns, data.names(1)).reindex(own_names)
    write_results(annotated, "patterns", rows, by_name.to_numpy(), annotated.var_names, table)
    with anndata.settings.override(allow_write_nullable_strings=True):
        annotated.write_h5ad(path, compression="gzip", compression_opts=1)
