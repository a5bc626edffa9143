"""The files that `robustmf table` writes."""

from pathlib import Path
from typing import Any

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


def write_outliers(path: Path, found: Findings) -> None:
    """One line for each odd row and each flagged cell, worst first. Rows count from one."""
    cells, odd_rows = found.cells, np.flatnonzero(found.odd)
    explained, is_level = found.explained(cells), cells["column"] >= len(found.noise)
    noise = found.noise.take(cells["column"], mode="clip")

    def with_levels(name: str, numbers: np.ndarray) -> pa.Array:
        levels = as_labels(text_array(explained[name][is_level].map(str).tolist()))
        return pc.replace_with_mask(as_text(numbers), is_level.to_numpy(), levels)

    def after_rows(for_rows: str, column: pa.Array) -> pa.Array:
        return pa.concat_arrays([text_array([for_rows] * len(odd_rows)), column])

    probability = np.r_[found.judgement.odd_probability[odd_rows], cells["probability"]].round(4)
    witnesses = text_array(["; ".join(names) for names in explained["contradicted_by"]])
    columns = {
        "row": np.r_[odd_rows, cells["row"]] + 1,
        "column": after_rows(WHOLE_ROW, as_labels(text_array(explained["column"].tolist()))),
        "value": after_rows("", with_levels("value", cells["value"].to_numpy())),
        "expected": after_rows(
            "", with_levels("expected", _significant(cells["expected"].to_numpy(), noise))
        ),
        "probability": probability,
        "deviations": after_rows("", as_text(cells["deviations"].to_numpy().round(1))),
        "contradicted_by": after_rows("", as_labels(witnesses)),
    }
    order = np.argsort(-probability, kind="stable")
    write_csv(path, list(columns), [column.take(order) for column in columns.values()])


def write_cleaned(path: Path, table: Table, found: Findings, drop_odd_rows: bool) -> None:
    """The table's header and data, in its own dialect. Unflagged cells keep their exact text."""
    block = table.block
    columns = [
        cells if j in table.columns else as_labels(cells) for j, cells in enumerate(block.cells)
    ]
    for index, column in enumerate(table.modelled):
        if (replaced := found.replaced[index]).any():
            new = replacements(table, found, index, np.flatnonzero(replaced))
            is_number = index < len(table.columns)
            text = _spelled(new, table.spellings[index]) if is_number else as_labels(new)
            columns[column] = pc.replace_with_mask(as_text(columns[column]), replaced, text)
    if drop_odd_rows:
        columns = [column.filter(~found.odd) for column in columns]
    commas = any(spelling.decimal == "," for spelling in table.spellings)
    separator = block.reading.get("separator")
    separator = ";" if separator == ";" or (commas and separator != ",") else ","
    # Excel takes UTF-8 for the local code page unless it is marked.
    marked = block.reading.get("encoding", "utf-8").lower() != "utf-8"
    write_csv(path, block.header, columns, separator, byte_order_mark=marked)


def write_workbook(path: Path, table: Table, found: Findings) -> None:
    """The whole sheet, cleaned, with a colour on each cell that was changed or is in doubt."""
    block = table.block
    assert isinstance(block.sheet, workbook.Worksheet)
    assert block.file_rows is not None and block.file_columns is not None
    file_rows, file_columns = block.file_rows.tolist(), block.file_columns[table.modelled].tolist()
    colours: dict[tuple[int, int], str] = {}
    for cells, colour in (
        (np.broadcast_to(found.odd, found.flagged.shape), workbook.ODD_ROW),
        (found.replaced, workbook.FILLED),
        (found.flagged, workbook.FLAGGED),
    ):
        colours |= {(file_rows[i], file_columns[j]): colour for j, i in np.argwhere(cells).tolist()}
    replaced: dict[tuple[int, int], Any] = {}
    for index, column in enumerate(file_columns):
        rows = np.flatnonzero(found.replaced[index])
        values = replacements(table, found, index, rows).tolist()
        if index >= len(table.columns):
            # A level is stored as the column stores it elsewhere: as text, a number or TRUE.
            stored = block.sheet.stored_by_text(column)
            values = [stored.get(value, value) for value in values]
        replaced |= {(file_rows[row], column): new for row, new in zip(rows, values, strict=True)}
    comments = {}
    for row, index in found.cells[["row", "column"]][:_MAX_COMMENTS].to_numpy().tolist():
        if (place := (file_rows[row], file_columns[index])) in replaced:
            comments[place] = f"Was {block.cells[table.modelled[index]][row].as_py().strip()}"
    block.sheet.write_copy(path, replaced, colours, comments)


def replacements(table: Table, found: Findings, index: int, rows: np.ndarray) -> np.ndarray:
    """Expected levels, or expected numbers to as many decimals as the column's own have."""
    expected = found.judgement.expected[index, rows].astype(float)
    if index >= len(table.columns):
        return found.readings.spelled(index, expected).astype(str)
    sample = table.values[:: 1 + len(table.values) // 2000, index]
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
