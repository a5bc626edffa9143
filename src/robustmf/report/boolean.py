"""The report on binary data."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from robustmf import plot
from robustmf.io.binary.data import BinaryData
from robustmf.report.page import Fit, figure_uri, write_page

_MAX_NAMES = 30
_BUSIEST = 8


def describe_patterns(
    data: BinaryData, model: Any, memberships: np.ndarray
) -> list[dict[str, Any]]:
    """Each pattern's size and density in `data`, and its most telling rows and columns."""
    ones = sparse.csr_array(data.matrix == 1)
    unknown = sparse.csr_array(data.matrix != data.matrix)
    overall = ones.sum(axis=0) / np.maximum(ones.shape[0] - unknown.sum(axis=0), 1)
    row_names, column_names = data.names(0), data.names(1)
    patterns = []
    for number, (in_rows, in_columns) in enumerate(
        zip(memberships.T, model.components_, strict=True), 1
    ):
        rows, columns = np.flatnonzero(in_rows), np.flatnonzero(in_columns)
        inside = ones[rows][:, columns]
        seen = len(rows) - unknown[rows][:, columns].sum(axis=0)
        # A column is telling if the pattern's rows have it far more often than the others do.
        lift = inside.sum(axis=0) / np.maximum(seen, 1) - overall[columns]
        patterns.append(
            {
                "pattern": number,
                "rows": len(rows),
                "columns": len(columns),
                "density": inside.sum() / max(seen.sum(), 1),
                "density_overall": overall[columns].mean() if len(columns) else 0.0,
                "leading_columns": _leading(column_names[columns], lift, _MAX_NAMES),
                "leading_rows": _leading(row_names[rows], inside.sum(axis=1), _MAX_NAMES // 2),
            }
        )
    return patterns


def _leading(names: np.ndarray, merit: np.ndarray, count: int) -> list[str]:
    return names[np.argsort(-merit, kind="stable")[:count]].tolist()


def write_boolean_report(
    path: Path,
    title: str,
    data: BinaryData,
    model: Any,
    memberships: np.ndarray,
    patterns: list[dict[str, Any]],
    biases: dict[str, np.ndarray],
    fit: Fit,
) -> None:
    """`biases` has the key "column", and "row" unless the rows are new to the model."""
    draw = partial(plot.pattern_matrix, data.matrix, memberships, model.components_)
    n_rows, n_columns = data.matrix.shape
    write_page(
        path,
        "boolean.html",
        title=title,
        facts={
            "rows": n_rows,
            "columns": n_columns,
            "ones": data.count_ones(),
            "patterns": len(patterns),
        },
        fit=fit,
        notes=data.notes,
        matrix=figure_uri(draw, (9, 5)),
        patterns=patterns,
        biases=[
            {
                "label": label,
                "picture": figure_uri(partial(plot.bias, rates, label), (4.5, 2.4)),
                "busiest": _leading(data.names(label == "column"), rates, _BUSIEST),
            }
            for label, rates in biases.items()
        ],
    )
