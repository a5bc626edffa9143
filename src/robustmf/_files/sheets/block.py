"""The block of data in a table file: named columns, with each cell's text and number."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from robustmf._files.sheets import arrays, workbook
from robustmf._files.sheets.grid import Grid, Sheet, address, flags
from robustmf._files.sheets.header import find_top
from robustmf._files.sheets.limits import check_cells
from robustmf._files.sheets.numbers import CellReader, Kind, as_code
from robustmf._files.sheets.options import ReadOptions, tidy
from robustmf._files.sheets.strays import find_strays
from robustmf._files.sheets.text import TextFile

# Formats of tables that would otherwise be taken for damaged text.
_UNREAD_SUFFIXES = (
    *(".json", ".jsonl", ".xml", ".html", ".pdf", ".feather", ".arrow", ".pkl", ".h5", ".nc"),
    *(".db", ".sqlite", ".dta", ".sav", ".sas7bdat", ".rds", ".rdata", ".numbers"),
)


@dataclass
class Block:
    """Data rows only. `values` is NaN wherever `kinds` says that a cell is not a number."""

    path: Path
    header: list[str] | None
    cells: list[pa.Array]
    values: np.ndarray
    kinds: np.ndarray
    reading: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # Where each row and column is in a text file or worksheet, counted from zero.
    file_rows: np.ndarray | None = None
    file_columns: np.ndarray | None = None
    sheet: Sheet | None = None

    def __post_init__(self) -> None:
        self.names = distinct_names(self.header or [""] * len(self.cells))

    def describe(self, row: int, column: int) -> str:
        """A cell's place and content, for a message."""
        place = f"row {row + 1}"
        if self.file_rows is not None and self.file_columns is not None:
            line = self.file_rows[row]
            place = f"cell {address(line, self.file_columns[column])} (row {line + 1})"
        content = str(self.cells[column][row].as_py())[:60]
        return f"{self.path}: {content!r} in {place}, column {self.names[column]!r},"


def check_file(path: Path) -> None:
    if path.is_dir():
        raise ValueError(f"{path} is a folder; name a file in it")
    if not path.exists():
        raise FileNotFoundError(f"there is no file {path}")
    if not path.stat().st_size:
        raise ValueError(f"{path} is empty")


def open_sheet(path: Path, options: ReadOptions) -> Sheet | None:
    """Open a text file or a workbook. None for the formats whose values are typed."""
    check_file(path)
    suffix = path.suffix.lower()
    if suffix in arrays.SUFFIXES + arrays.PARQUET_SUFFIXES:
        return None
    if suffix in _UNREAD_SUFFIXES:
        raise ValueError(f"{path}: {suffix} files are not read. Save the table as CSV or Parquet")
    return (workbook.Worksheet if suffix in workbook.SUFFIXES else TextFile)(path, options)


def read_block(
    path: Path, sheet: Sheet | None, options: ReadOptions, words: dict[str, float] | None = None
) -> Block:
    """Read what `open_sheet` opened. `words` gives values to words such as "yes"."""
    read = CellReader(options.missing, words)
    block = _from_sheet(path, sheet, options, read) if sheet else _from_typed(path, options, read)
    if not block.values.size:
        raise ValueError(f"{path} has no rows of data")
    return block


def _from_typed(path: Path, options: ReadOptions, read: CellReader) -> Block:
    if path.suffix.lower() in arrays.PARQUET_SUFFIXES:
        table, reading = arrays.read_parquet(path), {}
    else:
        array, name = arrays.read_array(path, options.sheet)
        reading = {"variable": name} if name else {}
        if not array.dtype.names:
            return matrix_block(path, array, reading)
        table = pa.table({name: array[name].tolist() for name in array.dtype.names})
    cells = [_plain_type(column.combine_chunks()) for column in table.columns]
    return Block(path, table.column_names, cells, *read.table(cells), reading)


def matrix_block(path: Path, matrix: Any, reading: dict[str, Any]) -> Block:
    check_cells(path, *matrix.shape)
    matrix = matrix.toarray() if sparse.issparse(matrix) else matrix
    dtype = {"b": np.uint8}.get(matrix.dtype.kind, matrix.dtype.newbyteorder("="))
    matrix = np.asfortranarray(matrix, np.float32 if dtype == np.float16 else dtype)
    values = matrix.astype(float)
    kinds = np.where(np.isnan(values), Kind.BLANK, Kind.NUMBER)
    return Block(path, None, [pa.array(column) for column in matrix.T], values, kinds, reading)


def _plain_type(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_string(column.type) or pa.types.is_string_view(column.type):
        return column.cast(pa.large_string())
    return column


def _from_sheet(path: Path, sheet: Sheet, options: ReadOptions, read: CellReader) -> Block:
    grid = sheet.grid()
    top = find_top(grid, read, options.header)
    written = None if top.header is None else [cell[top.header].as_py() for cell in grid.columns]
    header = written and [(name or "").strip() for name in written]
    cells = [column[top.start :] for column in grid.columns]
    values, kinds = read.table(cells)
    if grid.stored_as_number is not None:
        stored = grid.stored_as_number[top.start :]
        # Real numbers say nothing of the decimal mark in the numbers that were typed as text.
        for column in np.flatnonzero((~stored & (kinds > Kind.NUMBER)).any(axis=0)):
            kinds[:, column] = read.exactly(cells[column]).kinds
        kinds[stored & (kinds > Kind.NUMBER)] = Kind.NUMBER

    aside = {
        row: "above the data" if top.header is None or row < top.header else "under the header"
        for row in range(top.start)
        if row != top.header
    }
    aside |= {
        top.start + row: why for row, why in find_strays(cells, values, kinds, header).items()
    }
    rows = np.arange(top.start, len(grid))
    if len(aside) > top.start - (top.header is not None):
        keep = ~np.isin(rows, list(aside))
        rows, cells = rows[keep], [column.filter(keep) for column in cells]
        values, kinds = (part.T.compress(keep, axis=1).T for part in (values, kinds))

    used = kinds.any(axis=0)
    if written and header:
        header = _line_up(path, written, header, cells, kinds, rows)
        used |= np.array(header) != ""
    _refuse_short_rows(path, cells, kinds, rows)
    columns = np.flatnonzero(used)
    if not used.all():
        values, kinds = values.T[columns].T, kinds.T[columns].T
    entries = _with_text(grid, aside)
    notes = notes_on(entries)
    if top.header is None:
        notes.insert(0, "No header was found, so the first row is data (--header ROW names one).")
    header_row = None if top.header is None else top.header + 1
    if header and options.header is None and any(as_code(name) is not None for name in header):
        notes.insert(0, f"Row {header_row} was read as the header, numbers and all (see --header).")
    return Block(
        path,
        header and [header[column] for column in columns],
        [cells[column] for column in columns],
        values,
        kinds,
        sheet.reading | {"header_row": header_row, "rows_set_aside": entries},
        sheet.notes + notes,
        rows,
        columns,
        sheet,
    )


def _line_up(
    path: Path,
    written: Sequence[str | None],
    header: list[str],
    cells: list[pa.Array],
    kinds: np.ndarray,
    rows: np.ndarray,
) -> list[str]:
    """Deal with cells past the end of the header: R's row names, or a stray separator."""
    n_names = len(written) - written.count(None)
    longer = kinds[:, n_names:].any(axis=1)
    if not longer.any():
        return header
    every_row_one_longer = not cells[n_names].null_count and not kinds[:, n_names + 1 :].any()
    if every_row_one_longer and pc.count_distinct(cells[0]).as_py() == len(rows):
        return ["", *header[:-1]]
    raise ValueError(
        f"{path}: row {rows[longer.argmax()] + 1} has more cells than the header's {n_names}. "
        "Put quotes around text that holds the separator, or name the separator with --separator"
    )


def _refuse_short_rows(path: Path, cells: list[pa.Array], kinds: np.ndarray, rows: Any) -> None:
    """A row that stops before its last number may have lost any of its cells."""
    for index in reversed(range(len(cells))):
        if (kinds[:, index] >= Kind.NUMBER).sum() > (kinds[:, index] == Kind.TEXT).sum():
            if cells[index].null_count:
                raise ValueError(
                    f"{path}: row {rows[flags(cells[index].is_null()).argmax()] + 1} has fewer "
                    f"than the {index + 1} cells of the other rows. The file may be cut short; "
                    "otherwise add the separators for the row's empty cells"
                )
            return


def _with_text(grid: Grid, aside: dict[int, str]) -> list[dict[str, Any]]:
    rows = sorted(row for row, why in aside.items() if why != "empty")
    parts = [column.take(pa.array(rows, pa.int64())).to_pylist() for column in grid.columns[:50]]
    cells = zip(*parts, strict=True)
    return set_aside((row, aside[row], line) for row, line in zip(rows, cells, strict=True))


def set_aside(rows: Iterable[tuple[int, str, Sequence[str | None]]]) -> list[dict[str, Any]]:
    """The summary's record of rows that are not data, from each one's place, reason and cells."""
    return [
        {"row": row + 1, "why": why, "text": text[:100]}
        for row, why, cells in rows
        if (text := " | ".join(cell.strip() for cell in cells if cell and cell.strip()))
    ]


def notes_on(entries: list[dict[str, Any]]) -> list[str]:
    notes = [f"Set aside row {e['row']} ({e['why']}): {e['text']!r}" for e in entries[:10]]
    if len(entries) > 10:
        notes.append(f"Set aside {len(entries) - 10:,} more rows; summary.json lists them.")
    return notes


def distinct_names(header: Sequence[str]) -> list[str]:
    seen: Counter[str] = Counter()
    names = []
    for position, written in enumerate(header, 1):
        name = base = tidy(written) or f"column {position}"
        while name in seen:
            seen[base] += 1
            name = f"{base} ({seen[base]})"
        seen[name] += 1
        names.append(name)
    return names
