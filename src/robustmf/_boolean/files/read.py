"""Choosing the reader for a file of binary data."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import dropwhile, islice, zip_longest
from pathlib import Path

import pyarrow as pa

from robustmf._boolean.files import lists, matrices
from robustmf._boolean.files.baskets import read_baskets
from robustmf._boolean.files.data import BinaryData
from robustmf._boolean.files.h5ad import read_h5ad
from robustmf._boolean.files.pairs import named_pair, read_pairs
from robustmf._files.sheets import arrays
from robustmf._files.sheets.block import check_file, open_sheet, read_block
from robustmf._files.sheets.grid import text_array
from robustmf._files.sheets.options import ReadOptions, listing
from robustmf._files.sheets.text import TextFile
from robustmf._files.sheets.writing import as_text

LAYOUTS = ("wide", "pairs", "baskets")
_SAMPLE_ROWS = 200
_PACKED = re.compile(r"\.(gz|bz2|xz|zip|zst)$")
_FLAG = re.compile(
    "|".join([r"[01]([.,]0*)?(e[-+]?0+)?", *map(re.escape, matrices.WORDS)]), re.IGNORECASE
)
_PADDING = re.compile("NA|nan|None|")
_DENIAL = re.compile(r"0|-\d+|no|false", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?", re.IGNORECASE)


def read_binary(
    path: Path,
    options: ReadOptions | None = None,
    *,
    layout: str | None = None,
    pairs: tuple[str, str] | None = None,
    binarize: float | None = None,
    labels: str | None = None,
) -> BinaryData:
    """Read a file as a 0/1 matrix. What is stored sparsely stays sparse."""
    options = options or ReadOptions()
    if layout not in (None, *LAYOUTS):
        raise ValueError(f"--layout takes wide, pairs or baskets, not {layout!r}")
    check_file(path)
    suffix = _PACKED.sub("", path.name.lower()).rpartition(".")[2]
    if suffix == "h5ad":
        return read_h5ad(path, options, binarize, labels)
    if suffix == "mtx":
        data = matrices.read_matrix_market(path, options, binarize)
    elif (
        f".{suffix}" in arrays.SUFFIXES
        and not (found := arrays.read_array(path, options.sheet))[0].dtype.names
    ):
        matrix = matrices.from_matrix(path, found[0], options, binarize)
        data = BinaryData(matrix, reading={"layout": "matrix", "variable": found[1]})
    else:
        layout = "wide" if f".{suffix}" in arrays.SUFFIXES else "pairs" if pairs else layout
        data = _read_table(path, f".{suffix}", options, layout, pairs, binarize, labels)
    if labels and not data.row_labels:
        raise ValueError(f"--labels names a column of a table or of an h5ad's obs; {path} has none")
    return data


def _read_table(
    path: Path,
    suffix: str,
    options: ReadOptions,
    layout: str | None,
    pairs: tuple[str, str] | None,
    binarize: float | None,
    labels: str | None,
) -> BinaryData:
    sheet, data = open_sheet(path, options), None

    def rows(most: int | None = None) -> Iterable[Sequence[str]]:
        return islice(sheet.rows(), most) if sheet else _parquet_rows(path, most)

    if layout in (None, "baskets"):
        if isinstance(sheet, TextFile):
            reader = lists.read_orange if suffix in lists.ORANGE_SUFFIXES else lists.read_spmf
            data = reader(path, sheet.data)
        if not data and lists.has_lists([row for row in rows(_SAMPLE_ROWS) if any(row)]):
            data = lists.read_lists(path, rows())
    if not data:
        if layout is None:
            layout, pairs = _layout(path, rows(None if sheet else _SAMPLE_ROWS), binarize)
        if layout == "wide":
            block = read_block(path, sheet, options, matrices.WORDS)
            return matrices.from_block(block, options, binarize, labels)
        if layout == "pairs":
            columns = sheet.grid().columns if sheet else _parquet_text(path)
            options = options if sheet else replace(options, header=1)
            data = read_pairs(path, columns, options, pairs, labels, binarize)
        elif sheet:
            data = read_baskets(path, sheet.rows(), options)
        else:
            raise ValueError(f"{path}: baskets in Parquet must be a column of lists")
    if sheet:
        data.reading |= sheet.reading
        data.notes = sheet.notes + data.notes
    return data


def _parquet_text(path: Path, n_rows: int | None = None) -> list[pa.Array]:
    """A Parquet file's columns as a text file would hold them, each under its name."""
    table = arrays.read_parquet(path)[:n_rows]
    return [
        pa.concat_arrays([text_array([name]), as_text(column.combine_chunks())])
        for name, column in zip(table.column_names, table.columns, strict=True)
    ]


def _parquet_rows(path: Path, n_rows: int | None) -> Iterable[Sequence[str]]:
    return zip(*(column.to_pylist() for column in _parquet_text(path, n_rows)), strict=True)


def _layout(
    path: Path, lines: Iterable[Sequence[str]], binarize: float | None
) -> tuple[str, tuple[str, str] | None]:
    """Tell the three layouts apart by the first rows, or ask. Pairs may come with their names."""
    stripped = ([cell.strip() for cell in line[:300]] for line in lines)
    rows = list(islice(filter(any, stripped), _SAMPLE_ROWS))
    # Titles, and the header, are among the first few.
    body = rows[min((len(rows) + 1) // 3, 10) :]
    if not body:
        raise ValueError(f"{path} has no rows of data")
    columns = [column for column in zip_longest(*body, fillvalue="") if any(column)]
    names = named_pair(rows)
    if sum(map(_are_flags, columns)) >= 2 and not names:
        return "wide", None
    if len(columns) == 1 and any(re.search(r"[^\d][,;|]", cell) for cell in columns[0]):
        return "baskets", None
    # R and NumPy pad short baskets with their word for nothing.
    body = [kept for row in body if (kept := list(dropwhile(_PADDING.fullmatch, row[::-1]))[::-1])]
    if not body:
        raise ValueError(f"{path} has no rows of data")
    filled = [[cell for cell in row if cell] for row in body]
    usual, n_usual = Counter(map(len, filled)).most_common(1)[0]
    rectangular = n_usual >= 0.8 * len(body)
    if rectangular and usual == 2 and len(rows) > 1 and sum(len(row) > 2 for row in filled) < 2:
        return "pairs", None
    # Another column may say that an item was not taken after all.
    if rectangular and names and not any(_DENIAL.fullmatch(cell) for row in rows for cell in row):
        return "pairs", names

    numbers = sum(bool(_NUMBER.fullmatch(cell)) for row in filled for cell in row)
    numeric = numbers > 0.5 * sum(map(len, filled))
    # A basket seldom has an item twice, where a row of counts has many zeros.
    repeats = sum(len(set(row)) < len(row) for row in filled) > 0.3 * len(body)
    if not rectangular and not (numeric and repeats) and sum(map(_has_gap, body)) < 0.1 * len(body):
        return "baskets", None
    if numeric and (repeats or binarize is not None):
        listed = (
            len(columns) < 10 and len(set(columns[0])) < 0.8 * len(body) and "0" not in columns[0]
        )
        if not listed:
            return "wide", None
    raise ValueError(
        f"{path} is not a table of 0 and 1, and its layout is in doubt; it begins with "
        f"{listing(rows[0], 8)}. Use --pairs ORDER ITEM if two of its columns list orders and "
        "items (--pairs MEMBER,DATE ITEM if an order takes two), --layout baskets if each line is "
        "a basket, or --layout wide --binarize T if it is a table of amounts"
    )


def _are_flags(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells if cell not in ("", "-", "?")]
    n_flags = sum(bool(_FLAG.fullmatch(cell)) for cell in filled)
    return n_flags >= min(2, len(cells)) and n_flags > 0.6 * len(filled)


def _has_gap(row: Sequence[str]) -> bool:
    places = [index for index, cell in enumerate(row) if cell]
    return places[-1] - places[0] >= len(places)
