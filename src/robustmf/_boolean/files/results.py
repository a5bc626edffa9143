"""The files that `robustmf boolean` writes. `label` is "row" or "column"."""

from pathlib import Path

import numpy as np

from robustmf._boolean.files.data import BinaryData
from robustmf._files.sheets.writing import as_labels, write_csv


def write_members(
    folder: Path, data: BinaryData, label: str, member: np.ndarray, probability: np.ndarray
) -> None:
    """Each pattern's rows or columns, surest first. Patterns count from one."""
    patterns, members = np.nonzero(member)
    chance = probability[patterns, members].astype(float).round(4)
    order = np.lexsort((-chance, patterns))
    names = as_labels(data.names(label == "column")).take(members[order])
    columns = [patterns[order] + 1, names, chance[order]]
    write_csv(folder / f"pattern_{label}s.csv", ["pattern", label, "probability"], columns)


def write_bias(folder: Path, data: BinaryData, label: str, rates: np.ndarray) -> None:
    columns = [as_labels(data.names(label == "column")), rates.astype(np.float32)]
    write_csv(folder / f"{label}_bias.csv", [label, "bias"], columns)
