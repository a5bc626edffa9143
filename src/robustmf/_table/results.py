"""The files that `robustmf table` writes."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robustmf._files.sheets import workbook
from robustmf._files.sheets.grid import text_array
from robustmf._files.sheets.writing import as_labels, as_text, join, write_csv
from robustmf._table.findings import Findings
from robustmf._table.table import Spelling, Table

WHOLE_ROW = "(whole row)"
_MAX_COMMENTS = 1000


def write_outliers(path: Path, table: Table, found: Findings) -> None:
    """One line for each odd row and each flagged cell, worst first. Rows count from one."""
    cells = found.rows, found.columns
    blank = np.full(len(found.odd_rows), np.nan)
    names = as_labels(text_array([*table.names, WHOLE_ROW]))
    probability = np.r_[found.odd_probability, found.probability].round(4)
    order = np.argsort(-probability, kind="stable")
    expected = _significant(found.expected[cells], found.noise[found.columns])
    columns = [
        np.r_[found.odd_rows, found.rows][order] + 1,
        names.take(np.r_[np.full(len(blank), len(table.names)), found.columns][order]),
        np.r_[blank, table.values[cells]][order],
        np.r_[blank, expected][order],
        probability[order],
    ]
    write_csv(path, ["row", "column", "value", "expected", "probability"], columns)


def to_replace(table: Table, found: Findings) -> np.ndarray:
    return found.mask() | table.coded | np.isnan(table.values)


def write_cleaned(path: Path, table: Table, found: Findings, drop_odd_rows: bool) -> None:
    """The table's header and data, in its own dialect. Unflagged cells keep their exact text."""
    block, replace = table.block, to_replace(table, found)
    position = {column: index for index, column in enumerate(table.columns)}
    columns = []
    for column, cells in enumerate(block.cells):
        if (index := position.get(column)) is None:
            columns.append(as_labels(cells))
        elif replace[:, index].any():
            text = _spelled(
                _replacements(table, found, index, replace[:, index]), table.spellings[index]
            )
            columns.append(pc.replace_with_mask(as_text(cells), replace[:, index], text))
        else:
            columns.append(cells)
    if drop_odd_rows:
        keep = np.delete(np.arange(len(replace)), found.odd_rows)
        columns = [column.take(keep) for column in columns]
    commas = any(spelling.decimal == "," for spelling in table.spellings)
    separator = block.reading.get("separator")
    separator = ";" if separator == ";" or (commas and separator != ",") else ","
    # Excel takes UTF-8 for the local code page unless it is marked.
    marked = block.reading.get("encoding", "utf-8").lower() != "utf-8"
    write_csv(path, block.header, columns, separator, byte_order_mark=marked)


def write_workbook(path: Path, table: Table, found: Findings) -> None:
    """The whole sheet, cleaned, with a colour on each cell that was changed or is in doubt."""
    block, replace = table.block, to_replace(table, found)
    assert isinstance(block.sheet, workbook.Worksheet)
    assert block.file_rows is not None and block.file_columns is not None
    file_rows, file_columns = block.file_rows.tolist(), block.file_columns[table.columns].tolist()
    colours = {
        (file_rows[row], column): workbook.ODD_ROW
        for row in found.odd_rows
        for column in file_columns
    }
    replaced = {}
    for index, column in enumerate(file_columns):
        rows = np.flatnonzero(replace[:, index])
        for row, value in zip(rows, _replacements(table, found, index, rows).tolist(), strict=True):
            missing = np.isnan(table.values[row, index])
            replaced[file_rows[row], column] = value
            colours[file_rows[row], column] = workbook.FILLED if missing else workbook.FLAGGED
    comments = {
        (file_rows[row], file_columns[index]): f"Was {table.values[row, index]:.15g}"
        for row, index in zip(found.rows[:_MAX_COMMENTS], found.columns, strict=False)
    }
    block.sheet.write_copy(path, replaced, colours, comments)


def _replacements(table: Table, found: Findings, index: int, rows: np.ndarray) -> np.ndarray:
    """Expected values, to as many decimals as the column's own numbers have."""
    expected, sample = found.expected[rows, index].astype(float), table.values[:, index]
    sample = sample[:: 1 + len(sample) // 2000]
    sample = sample[np.isfinite(sample)]
    narrow = table.block.cells[table.columns[index]].type == pa.float32()
    rounding = (2e-7 if narrow else 1e-13) * np.abs(sample)
    for decimals in range(7 if len(sample) >= 10 else 0):
        if np.count_nonzero(np.abs(sample.round(decimals) - sample) > rounding) < len(sample) / 20:
            return expected.round(decimals) + 0.0
    return _significant(expected, found.noise[index])


def _spelled(values: np.ndarray, spelling: Spelling) -> pa.Array:
    text = as_text(values)
    if spelling == Spelling():
        return text
    digits = pc.replace_substring(text, ".", spelling.decimal)
    return join([spelling.before, digits, spelling.after], "")


def _significant(values: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Drop the digits that lie far below the noise."""
    decimals = 3 - np.floor(
        np.log10(np.maximum(noise, 1e-7 * np.abs(values) + 1e-300), dtype=float)
    )
    scale = 10 ** np.clip(decimals, 0, 300)
    return np.round(values * scale) / scale + 0.0
