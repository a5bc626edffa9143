"""The tables that `robustmf boolean` writes. Patterns count from one."""

from pathlib import Path

import numpy as np
import pandas as pd

from robustmf._boolean.files.data import BinaryData
from robustmf._boolean.files.h5ad import write_h5ad
from robustmf._boolean.findings import Findings
from robustmf._files.sheets.grid import text_array
from robustmf._files.sheets.writing import as_labels, write_csv


def write_tables(folder: Path, findings: Findings, biases: dict[str, np.ndarray]) -> None:
    """`biases` has the key "column", and "row" unless the rows are new to the model."""
    data, model = findings.data, findings.model
    _write_patterns(folder, findings.table)
    _write_members(folder, data, "row", findings.memberships.T, findings.probability.T)
    _write_members(folder, data, "column", model.components_, model.component_probability_)
    for side, rates in biases.items():
        columns = [as_labels(data.names(side == "column")), rates.astype(np.float32)]
        write_csv(folder / f"{side}_bias.csv", [side, "bias"], columns)
    if data.row_labels:
        _write_labels(folder, findings)
    if data.annotated is not None:
        probabilities = findings.probability, model.component_probability_.T
        write_h5ad(folder / "patterns.h5ad", data, *probabilities, findings.table)


def _write_patterns(folder: Path, table: pd.DataFrame) -> None:
    figures = table.drop(columns="leading_columns").reset_index()
    columns = [
        np.array([float(f"{value:.4g}") for value in column]) if column.dtype == float else column
        for _, column in figures.items()
    ]
    leading = as_labels(text_array(["; ".join(names) for names in table["leading_columns"]]))
    write_csv(folder / "patterns.csv", [*figures, "leading_columns"], [*columns, leading])


def _write_labels(folder: Path, findings: Findings) -> None:
    counts, totals = findings.label_counts.to_numpy(), findings.label_totals
    pattern, label = np.nonzero(counts)
    order = np.lexsort((-counts[pattern, label], pattern))
    pattern, label = pattern[order], label[order]
    rows = counts[pattern, label]
    wholes = findings.table["rows"].to_numpy()[pattern], totals.to_numpy()[label]
    names = as_labels(text_array(totals.index.tolist())).take(label)
    write_csv(
        folder / "pattern_labels.csv",
        ["pattern", "label", "rows", "share_of_pattern", "share_of_label"],
        [pattern + 1, names, rows, *((rows / whole).round(4) for whole in wholes)],
    )


def _write_members(
    folder: Path, data: BinaryData, side: str, member: np.ndarray, probability: np.ndarray
) -> None:
    """Each pattern's members, surest first. `side` is "row" or "column"."""
    patterns, members = np.nonzero(member)
    chance = probability[patterns, members].astype(float).round(4)
    order = np.lexsort((-chance, patterns))
    names = as_labels(data.names(side == "column")).take(members[order])
    columns = [patterns[order] + 1, names, chance[order]]
    write_csv(folder / f"pattern_{side}s.csv", ["pattern", side, "probability"], columns)
