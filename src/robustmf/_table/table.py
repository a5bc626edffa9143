"""A table of measurements: the matrix to model, and all that is needed to write it back."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from robustmf._files.sheets.block import Block, open_sheet, read_block
from robustmf._files.sheets.grid import flags, text_array
from robustmf._files.sheets.measures import find_codes, settle
from robustmf._files.sheets.numbers import CURRENCIES, units_of
from robustmf._files.sheets.options import ReadOptions, find_columns, listing
from robustmf._files.sheets.roles import (
    NO_VALUES,
    is_category,
    is_flag,
    is_text,
    label_role,
    runs_in_time,
)
from robustmf._files.sheets.writing import as_text


class Spelling(NamedTuple):
    """How a column writes its numbers."""

    decimal: str = "."
    before: str = ""
    after: str = ""


@dataclass
class Table:
    """`values` holds the block's `columns`, NaN where missing. `coded` marks the cells that look
    like a code for a missing value which the user did not name. `categories` are further columns.
    """

    block: Block
    columns: list[int]
    values: np.ndarray
    coded: np.ndarray
    spellings: list[Spelling]
    categories: list[int]

    @property
    def modelled(self) -> list[int]:
        return self.columns + self.categories

    @property
    def row_numbers(self) -> np.ndarray:
        """As a spreadsheet would show the file, or from one if it would not."""
        rows = self.block.file_rows
        return 1 + (np.arange(len(self.values)) if rows is None else rows)

    @property
    def names(self) -> list[str]:
        return [self.block.names[column] for column in self.columns]

    def observed(self) -> np.ndarray:
        """The matrix to fit."""
        return np.where(self.coded, np.nan, self.values) if self.coded.any() else self.values

    def frame(self) -> pd.DataFrame:
        """The same with the categories beside it. It has labels if it needs or came with any."""
        frame = pd.DataFrame(self.observed(), copy=False)
        gaps = text_array(["", *self.block.reading["missing"]])
        for position, column in enumerate(self.categories, len(self.columns)):
            words = pc.utf8_trim_whitespace(as_text(self.block.cells[column]))
            words = pc.if_else(pc.is_in(words, gaps), None, words)
            frame[position] = words.dictionary_encode().to_pandas()
        if self.block.header or self.categories:
            frame.columns = [self.block.names[column] for column in self.modelled]
        return frame

    def is_series(self) -> bool:
        """Whether a column that is not modelled holds times in order. If so, a note says it."""
        for column in sorted(set(range(len(self.block.cells))) - set(self.modelled)):
            if runs_in_time(self.block, column):
                self.block.notes.append(
                    f"{self.block.names[column]!r} is in order, so the rows are taken as a series "
                    "(--no-ordered turns this off)."
                )
                return True
        return False

    def labels(self, rows: np.ndarray) -> list[str]:
        """What the first two columns that are not modelled say about these rows."""
        others = sorted(set(range(len(self.block.cells))) - set(self.modelled))[:2]
        parts = [as_text(self.block.cells[column].take(rows)).to_pylist() for column in others]
        return [" ".join(part[index] for part in parts).strip() for index in range(len(rows))]


def read_table(
    path: Path,
    options: ReadOptions | None = None,
    wanted: Sequence[str] | int | None = None,
    categories: Sequence[str] | None = (),
) -> Table:
    """Read a table file, and pick out its measurements.

    For a saved model, `wanted` gives the names of its columns, or their number if it has no names.
    `categories` names the categories, and None finds them.
    """
    options = options or ReadOptions()
    block = read_block(path, open_sheet(path, options), options)
    everything = range(len(block.names))
    kinds = find_columns(categories or (), block.names, "The model")
    if isinstance(wanted, Sequence):
        columns = find_columns(wanted, block.names, "The model")
        ignored = find_columns(options.ignore, block.names, "--ignore")
        if needed := [block.names[column] for column in ignored if column in columns + kinds]:
            raise ValueError(f"the model needs {listing(needed)}, so --ignore cannot leave it out")
        carried = dict.fromkeys(sorted(set(everything) - {*columns, *kinds}), "not in the model")
    else:
        all_wanted = wanted == len(everything) and not options.ignore
        carried = {} if all_wanted else _carried(block, options)
        if categories is None:
            kinds = _categories(block, carried, options)
        columns = [column for column in everything if column not in carried and column not in kinds]
    marks = dict(zip(columns, settle(block, columns, options), strict=True))
    values = block.values.T[columns].T
    are_named = len(options.missing) > len(options.own_codes())
    codes, coded = ([], np.zeros(values.shape, bool)) if are_named else find_codes(values)
    if wanted is None:
        # Nothing could be expected of a column that holds only a code for no reading.
        alive = ~(coded | np.isnan(values)).all(axis=0)
        if not alive.all():
            carried |= dict.fromkeys(compress(columns, ~alive), NO_VALUES)
            columns, values, coded = (
                list(compress(columns, alive)),
                values[:, alive],
                coded[:, alive],
            )
        if len(columns) < 2:
            raise ValueError(_too_few(block, columns, carried))
    elif isinstance(wanted, int) and wanted != len(columns):
        raise ValueError(
            f"the model has {wanted} columns, with no names to match them by, and {path} has "
            f"{len(columns)} columns of measurements"
        )
    spellings = [_spelling(block, column, marks[column]) for column in columns]
    table = Table(block, columns, values, coded, spellings, kinds)
    _record(table, {column: why for column, why in carried.items() if column not in kinds}, codes)
    return table


def _record(table: Table, carried: dict[int, str], codes: list[float]) -> None:
    """Put what was decided in the summary, and in notes for the user."""
    block = table.block
    block.reading["suspected_missing_codes"] = codes
    block.reading["columns_carried"] = {block.names[j]: why for j, why in carried.items()}
    for why in dict.fromkeys(carried.values()):
        names = [block.names[column] for column in carried if carried[column] == why]
        block.notes.append(f"Carried through, not modelled ({why}): {listing(names)}")
    if table.categories:
        names = [block.names[column] for column in table.categories]
        block.notes.append(f"Taken as categories: {listing(names)}")
    for code in codes:
        block.notes.append(
            f"{code:g} looks like a code for a missing reading, so its cells are flagged and kept "
            f"out of the fit. --missing {code:g} treats them as empty."
        )
    if n_empty := (table.coded | np.isnan(table.values)).all(axis=1).sum():
        block.notes.append(f"Rows with no reading at all get typical values: {n_empty:,}.")


def _carried(block: Block, options: ReadOptions) -> dict[int, str]:
    ignored = set(find_columns(options.ignore, block.names, "--ignore"))
    included = set(find_columns(options.include, block.names, "--include"))
    carried = {}
    for column in range(len(block.names)):
        if column in ignored:
            carried[column] = "--ignore"
        elif column not in included:
            why = label_role(block, column) or (is_flag(block, column) and "yes or no")
            if why:
                carried[column] = why
    return carried


def _categories(block: Block, carried: dict[int, str], options: ReadOptions) -> list[int]:
    """The labels that sort the rows into kinds, and any text that --include names."""
    included = find_columns(options.include, block.names, "--include")
    found = [j for j, why in carried.items() if why != "--ignore" and is_category(block, j)]
    return sorted(found + [j for j in included if j not in carried and is_text(block, j)])


def _too_few(block: Block, columns: list[int], carried: dict[int, str]) -> str:
    found = f"only one, {block.names[columns[0]]!r}" if columns else "none"
    advice = "--include models a column anyway"
    if list(carried.values()).count("yes or no") > 1:
        advice = "For a table of 0 and 1, use `robustmf boolean`"
    elif len(block.names) == 1 and "separator" in block.reading:
        advice = "If the rows have several cells, name what parts them with --separator"
    reasons = "; ".join(f"{block.names[j][:40]!r}: {carried[j]}" for j in list(carried)[:8])
    return (
        f"{block.path}: cells are judged by the rest of their row, which takes two or more columns "
        f"of measurements, and the file has {found}{reasons and f' ({reasons})'}. {advice}"
    )


def _spelling(block: Block, column: int, decimal: str) -> Spelling:
    cells = block.cells[column]
    units = units_of(cells) if cells.type == pa.large_string() else []
    if not units:
        return Spelling(decimal)
    # 45% among 0.45s, or euros among dollars, are not the same kind of number. A bare 0 is.
    sign = "".join(units[0]).strip()
    values = block.values[:, column]
    bare = ~flags(pc.match_substring_regex(cells, rf"(^|[^\pL/]){re.escape(sign)}([^\pL/]|$)"))
    bare &= np.isfinite(values) & (values != 0)
    mixed = len({"".join(unit).strip() for unit in units}) > 1
    if bare.any() and (mixed or sign not in CURRENCIES):
        raise ValueError(
            f"{block.describe(int(bare.argmax()), column)} is not in {sign} as other cells of the "
            "column are. Write the whole column in one unit"
        )
    return Spelling(decimal, *units[0])
