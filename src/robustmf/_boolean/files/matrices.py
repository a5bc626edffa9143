"""Binary data that is stored as a matrix: wide tables and Matrix Market."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
from scipy import sparse

from robustmf._boolean.files.data import CELLS, BinaryData
from robustmf._engine.memory import require_memory
from robustmf._files.sheets.block import Block, distinct_names
from robustmf._files.sheets.limits import check_cells, readable, unpacked
from robustmf._files.sheets.measures import settle
from robustmf._files.sheets.numbers import Kind, as_code
from robustmf._files.sheets.options import ReadOptions, find_columns, listing
from robustmf._files.sheets.roles import is_text, label_role
from robustmf._files.sheets.text import TextFile
from robustmf._files.sheets.writing import as_text

YES = (
    *("true", "yes", "y", "x", "✓", "✔", "yea", "wahr", "ja", "vrai", "oui", "verdadero", "sí"),
    *("t", "+", "checked", "selected", "present", "positive", "pos"),
)
NO = (
    *("false", "no", "n", "nay", "falsch", "nein", "faux", "non", "falso"),
    *("f", "unchecked", "not selected", "absent", "negative", "neg"),
)
WORDS = dict.fromkeys(YES, 1.0) | dict.fromkeys(NO, 0.0)


def from_block(
    block: Block, options: ReadOptions, threshold: float | None, label_name: str | None
) -> BinaryData:
    """A wide table. Columns that are not numbers name and label the rows."""
    chosen = find_columns([label_name] if label_name else [], block.names, "--labels")
    ignored = chosen + find_columns(options.ignore, block.names, "--ignore")
    included = find_columns(options.include, block.names, "--include")
    is_flag = ((block.values == 0) | (block.values == 1) | np.isnan(block.values)).all(axis=0)
    # Elsewhere an empty column is no use. In a table of ticks, it is an item that nobody took.
    ticks = bool(block.sheet) and not options.missing and not (block.values[:, is_flag] == 0).any()

    def is_label(column: int) -> bool:
        if not is_flag[column]:
            return label_role(block, column) is not None
        # Among other letters, F is a sex or a grade.
        words = (block.kinds[:, column] == Kind.TEXT).mean() > 0.05
        if words and len(np.unique(block.values[:, column])) == 2:
            return True
        return is_text(block, column) or not (ticks or block.kinds[:, column].any())

    labels = [
        column
        for column in range(len(block.names))
        if column in ignored or (column not in included and is_label(column))
    ]
    columns = sorted(set(range(len(block.names))) - set(labels))
    if not columns:
        raise ValueError(f"{block.path} has no columns of 0 and 1, only {listing(block.names)}")
    settle(block, columns, options)
    values = block.values.T[columns].T
    if ticks and np.isnan(values).any() and not (values == 0).any():
        values = np.nan_to_num(values)
        block.notes.append("No cell says 0 or no, so the empty cells are read as 0.")
    matrix = ones_of(values, threshold, lambda i, j: block.describe(i, columns[j]))

    if labels:
        names = [block.names[column] for column in labels]
        block.notes.append(f"Not modelled: {listing(names)}")
        block.reading["columns_carried"] = names
    texts = [[cell.strip() for cell in as_text(block.cells[j]).to_pylist()] for j in labels]
    row_names = next((text for text in texts if len(set(text)) == len(text)), None)
    groups = next((text for text in texts if 1 < len(set(text)) <= len(text) / 5), None)
    groups = texts[labels.index(chosen[0])] if chosen else groups
    column_names = block.header and [block.names[column] for column in columns]
    reading = block.reading | {"layout": "wide"}
    return BinaryData(matrix, row_names, column_names, reading, block.notes, groups)


def from_matrix(path: Path, matrix: Any, options: ReadOptions, threshold: float | None) -> Any:
    """The ones of a dense or sparse matrix of numbers."""
    codes = [code for word in options.missing if (code := as_code(word)) is not None]

    def without_codes(cells: np.ndarray) -> np.ndarray:
        return np.where(np.isin(cells, codes), np.nan, cells) if codes else cells

    def describe(row: int, column: int) -> str:
        return f"{path}: {matrix[row, column]:g} in row {row + 1}, column {column + 1},"

    if not sparse.issparse(matrix):
        return ones_of(without_codes(matrix), threshold, describe)
    if 0 in codes or (threshold is not None and threshold < 0):
        raise ValueError(f"{path} is sparse, so its zeros can be neither missing nor ones")
    _check_sparse(path, matrix.shape, matrix.nnz)
    matrix = sparse.csr_array(matrix)
    matrix.sum_duplicates()

    def describe_stored(_: int, index: int) -> str:
        return describe(
            int(np.searchsorted(matrix.indptr, index, "right")) - 1, matrix.indices[index]
        )

    stored = ones_of(without_codes(matrix.data)[None], threshold, describe_stored)[0]
    ones = sparse.csr_array((stored, matrix.indices, matrix.indptr), matrix.shape)
    ones.eliminate_zeros()
    return ones


def ones_of(
    values: np.ndarray, threshold: float | None, describe: Callable[[int, int], str]
) -> np.ndarray:
    """Bool where nothing is missing; otherwise 0, 1 and NaN."""
    missing = np.isnan(values)
    if threshold is None and (other := (values != 0) & (values != 1) & ~missing).any():
        row, column = divmod(int(other.argmax()), values.shape[1])
        raise ValueError(
            f"{describe(row, column)} is neither 0 nor 1. --binarize T turns the values above T "
            "into ones (0 suits counts), --missing names a code for no value, and --ignore leaves "
            "a column out"
        )
    ones = values > (threshold or 0)
    return np.where(missing, np.float32(np.nan), ones) if missing.any() else ones


def _check_sparse(path: Path, shape: tuple[int, ...], n_stored: int) -> None:
    what = f"Reading {path} ({shape[0]:,} by {shape[1]:,}, with {n_stored:,} cells stored)"
    require_memory(32 * n_stored + 200 * sum(shape), what, "Keep fewer rows or columns.")


def read_matrix_market(path: Path, options: ReadOptions, threshold: float | None) -> BinaryData:
    """Names come from the features and barcodes files that 10x Genomics puts beside it."""
    errors = (ValueError, OverflowError)
    with unpacked(path) as plain:
        with readable(path, "a Matrix Market file", *errors):
            n_rows, n_columns, n_stored, storage, field, _ = scipy.io.mminfo(plain)
        if field == "complex":
            raise ValueError(f"{path} holds complex numbers")
        if storage == "array":
            check_cells(path, n_rows, n_columns)
        _check_sparse(path, (n_rows, n_columns), n_stored)
        with readable(path, "a Matrix Market file", *errors):
            matrix = scipy.io.mmread(plain, spmatrix=False)
    if field == "pattern":
        matrix = matrix.astype(bool)
    data = BinaryData(from_matrix(path, matrix, options, threshold), reading={"layout": "matrix"})
    data.row_names = _names_beside(path, ("features", "genes"), n_rows, data.notes)
    data.column_names = _names_beside(path, ("barcodes",), n_columns, data.notes)
    if data.row_names and data.column_names:
        data.nouns = CELLS[::-1]
    return data


def _names_beside(
    path: Path, stems: tuple[str, ...], count: int, notes: list[str]
) -> list[str] | None:
    prefix, named_matrix, _ = path.name.rpartition("matrix.")
    for name in (f"{prefix}{stem}.tsv{packed}" for stem in stems for packed in ("", ".gz")):
        if named_matrix and path.with_name(name).is_file():
            rows = TextFile(path.with_name(name), ReadOptions(separator="\t")).rows()
            # A gene's symbol follows its accession number.
            names = [row[:2][-1] for row in rows if row]
            if len(names) == count:
                notes.append(f"Took {count:,} names from {name}.")
                return distinct_names(names)
    return None
