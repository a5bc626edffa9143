"""Choosing the reader for a file of binary data."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice, zip_longest
from pathlib import Path

import pyarrow as pa

from robustmf.io.binary import lists, matrices
from robustmf.io.binary.data import BinaryData
from robustmf.io.tables import arrays
from robustmf.io.tables.block import check_file, open_sheet, read_block
from robustmf.io.tables.grid import Sheet, text_array
from robustmf.io.tables.options import ReadOptions
from robustmf.io.tables.writing import as_text

LAYOUTS = ("wide", "pairs", "baskets")
_SAMPLE_ROWS = 200
_FLAG = re.compile("|".join([r"[01]([.,]0*)?(e[-+]?0+)?", *matrices.WORDS]), re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?", re.IGNORECASE)


def read_binary(
    path: Path,
    options: ReadOptions | None = None,
    *,
    layout: str | None = None,
    pairs: tuple[str, str] | None = None,
    binarize: float | None = None,
) -> BinaryData:
    """Read a file as a 0/1 matrix. What is stored sparsely stays sparse."""
    options = options or ReadOptions()
    if layout not in (None, *LAYOUTS):
        raise ValueError(f"--layout takes wide, pairs or baskets, not {layout!r}")
    check_file(path)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix == ".mtx":
        return matrices.read_matrix_market(path, options, binarize)
    if suffix == ".h5ad":
        return matrices.read_h5ad(path, options, binarize)
    if suffix in arrays.SUFFIXES:
        array, name = arrays.read_array(path, options.sheet)
        if not array.dtype.names:
            matrix = matrices.from_matrix(path, array, options, binarize)
            return BinaryData(matrix, reading={"layout": "matrix", "variable": name})
        layout = "wide"

    sheet: Sheet | None = open_sheet(path, options)
    layout = "pairs" if pairs else layout
    if sheet is None and layout != "wide":
        table = arrays.read_parquet(path)
        if layout == "pairs" or (layout is None and _is_two_lists(table)):
            columns = [
                pa.concat_arrays([text_array([name]), as_text(column.combine_chunks())])
                for name, column in zip(table.column_names, table.columns, strict=True)
            ]
            return lists.from_pairs(path, columns, ReadOptions(options.missing, header=1), pairs)
    if sheet is None or (layout := layout or _layout(path, sheet.rows(), binarize)) == "wide":
        block = read_block(path, sheet, options, matrices.WORDS)
        return matrices.from_block(block, options, binarize)
    if layout == "pairs":
        data = lists.from_pairs(path, sheet.grid().columns, options, pairs)
    else:
        data = lists.from_baskets(path, sheet.rows(), options)
    data.reading |= sheet.reading
    data.notes = sheet.notes + data.notes
    return data


def _is_two_lists(table: pa.Table) -> bool:
    return table.num_columns == 2 and not all(
        _are_flags(as_text(column[:_SAMPLE_ROWS].combine_chunks()).to_pylist())
        for column in table.columns
    )


def _are_flags(cells: Iterable[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return len(filled) > 1 and sum(bool(_FLAG.fullmatch(cell)) for cell in filled) > 0.6 * len(
        filled
    )


def _layout(path: Path, lines: Iterable[list[str]], binarize: float | None) -> str:
    """Tell the three layouts apart by the first rows, or ask."""
    stripped = ([cell.strip() for cell in line[:300]] for line in lines)
    rows = list(islice(filter(any, stripped), _SAMPLE_ROWS))
    if len(rows) < 2:
        raise ValueError(f"{path} has fewer than two rows of data")
    # Titles, and the header, are among the first few.
    body = rows[min(len(rows) // 3, 10) :] if len(rows) > 2 else rows[1:]
    columns = [column for column in zip_longest(*body, fillvalue="") if any(column)]
    counts = Counter(sum(map(bool, row)) for row in body)
    usual, n_usual = counts.most_common(1)[0]
    rectangular = n_usual >= 0.8 * len(body)
    n_flags = sum(map(_are_flags, columns))
    if n_flags >= 2 or (n_flags and len(body) < 3):
        return "wide"
    if usual == 2 and rectangular and counts[2] + counts[1] >= len(body) - 1:
        return "pairs"

    # A basket has no gaps, and no item twice.
    filled = [[cell for cell in row if cell] for row in body]
    repeats = sum(len(set(row)) < len(row) for row in filled) > 0.3 * len(body)
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for row in filled for cell in row)
    numeric = numbers > 0.5 * sum(map(len, filled))
    keyed = len(set(columns[0])) < 0.8 * len(body) and len(columns) < 10 and not repeats
    if not rectangular:
        gaps = any(
            "" in row[row.index(cells[0]) :][: len(cells)]
            for row, cells in zip(body, filled, strict=True)
        )
        if not (gaps or (numeric and repeats)):
            return "baskets"
    if numeric and not keyed and (repeats or binarize is not None):
        return "wide"
    raise ValueError(
        f"{path} is not a table of 0 and 1, and its layout is in doubt. Use --pairs ORDER ITEM if "
        "two of its columns list orders and items, --layout baskets if each line is a basket, or "
        "--layout wide --binarize T if it is a table of amounts"
    )
