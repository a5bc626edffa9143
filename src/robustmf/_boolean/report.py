"""The report on binary data."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from robustmf import plot
from robustmf._boolean.files.data import BinaryData
from robustmf._report.page import Fit, figure_uri, write_page

_MAX_NAMES = 30
_BUSIEST = 8


def describe_patterns(
    data: BinaryData, model: Any, memberships: np.ndarray
) -> list[dict[str, Any]]:
    """Each pattern's size and density in `data`, and its most telling rows and columns."""
    ones = sparse.csr_array(data.matrix == 1)
    unknown = sparse.csr_array(data.matrix != data.matrix)
    all_ones, all_seen = ones.sum(axis=0), ones.shape[0] - unknown.sum(axis=0)
    row_names, column_names = data.names(0), data.names(1)
    patterns = []
    for index, in_columns in enumerate(model.components_):
        rows, columns = np.flatnonzero(memberships[:, index]), np.flatnonzero(in_columns)
        block = ones[rows][:, columns]
        inside, seen = block.sum(axis=0), len(rows) - unknown[rows][:, columns].sum(axis=0)
        outside, seen_outside = all_ones[columns] - inside, all_seen[columns] - seen
        # A column is telling if the pattern's rows have it far more often than the others do.
        lift = inside / np.maximum(seen, 1) - outside / np.maximum(seen_outside, 1)
        groups = Counter(data.row_groups[row] for row in rows) if data.row_groups else Counter()
        patterns.append(
            {
                "pattern": index + 1,
                "rows": len(rows),
                "columns": len(columns),
                "density": inside.sum() / max(seen.sum(), 1),
                "density_in_other_rows": outside.sum() / max(seen_outside.sum(), 1),
                "leading_columns": _leading(column_names[columns], lift, _MAX_NAMES),
                "leading_rows": _leading(row_names[rows], block.sum(axis=1), _MAX_NAMES // 2),
                "row_labels": dict(groups.most_common(5)),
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
        "_boolean/report.html",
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
