"""Excel and OpenDocument workbooks."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import python_calamine as calamine

from robustmf._files.sheets.grid import Grid, text_array
from robustmf._files.sheets.limits import check_archive, check_cells, readable
from robustmf._files.sheets.options import ReadOptions, listing, match_names

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
FLAGGED, FILLED, ODD_ROW = "#F8B4A6", "#CFE2F6", "#FCE8A8"
_DATE_FORMATS = {
    datetime: "yyyy-mm-dd hh:mm:ss",
    date: "yyyy-mm-dd",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}


class Worksheet:
    """One sheet of a workbook: the one that was asked for, or the first that is not a cover."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        with readable(path, "a workbook", calamine.CalamineError, BadZipFile), _within_limit(path):
            check_archive(path, overhead=4)
            with calamine.CalamineWorkbook.from_path(path) as book:
                sheet, others = _choose(book, options.sheet, path)
                last_row, last_column = sheet.end or (0, 0)
                check_cells(path, last_row + 1, last_column + 1, bytes_per_cell=200)
                self.cells = sheet.to_python(skip_empty_area=False)
        self.name = sheet.name
        self.reading: dict[str, Any] = {"sheet": sheet.name}
        self.notes = [f"Read sheet {sheet.name!r}; --sheet picks {listing(others)}."] * bool(others)

    def rows(self) -> Iterator[list[str]]:
        return (list(map(_as_text, row)) for row in self.cells)

    def grid(self) -> Grid:
        columns, stored = [], []
        for cells in zip(*self.cells, strict=True):
            is_number = np.array([type(cell) in (int, float) for cell in cells])
            columns.append(text_array(list(map(_as_text, cells))))
            stored.append(is_number)
        return Grid(columns, np.array(stored).T)

    def stored_by_text(self, column: int) -> dict[str, Any]:
        """What a column's cells hold, by the text that they were read as."""
        return {_as_text(row[column]): row[column] for row in self.cells}

    def write_copy(
        self,
        path: Path,
        replaced: dict[tuple[int, int], float],
        colours: dict[tuple[int, int], str],
        comments: dict[tuple[int, int], str],
    ) -> None:
        """Write the sheet's values to a new workbook with some cells replaced and coloured."""
        import xlsxwriter

        with xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": path.parent}) as book:
            sheet = book.add_worksheet(re.sub(r"[][:*?/\\']", " ", self.name)[:31])
            sheet.set_column(0, len(self.cells[0]) - 1, 18)
            styles = {
                (kind, colour): book.add_format(_style(kind, colour))
                for kind in (None, *_DATE_FORMATS)
                for colour in (None, FLAGGED, FILLED, ODD_ROW)
            }
            # Each type has its own method, so that text is never taken for a formula or a link.
            writers = {str: sheet.write_string, bool: sheet.write_boolean}
            writers |= dict.fromkeys(_DATE_FORMATS, sheet.write_datetime)
            for row, cells in enumerate(self.cells):
                for column, cell in enumerate(cells):
                    place = row, column
                    value = replaced.get(place, cell)
                    kind = type(value)
                    style = styles[kind if kind in _DATE_FORMATS else None, colours.get(place)]
                    if value != "":
                        writers.get(kind, sheet.write_number)(row, column, value, style)
                    if place in comments:
                        sheet.write_comment(row, column, comments[place])


@contextmanager
def _within_limit(path: Path) -> Iterator[None]:
    """Calamine tells of its own limit with the same kind of error as of damage."""
    try:
        yield
    except calamine.CalamineError as error:
        if sizes := re.search(r"(\d+) cells requested, max (\d+)", str(error)):
            cells, limit = map(int, sizes.groups())
            raise ValueError(
                f"{path} has a sheet that spans {cells:,} cells, and the limit is {limit:,}. "
                "Clear any stray cell far from the data, or save the sheet as CSV."
            ) from error
        raise


def _style(kind: Any, colour: str | None) -> dict[str, str]:
    settings = {"num_format": _DATE_FORMATS.get(kind), "bg_color": colour}
    return {name: value for name, value in settings.items() if value}


def _choose(book: Any, name: str | None, path: Path) -> tuple[Any, list[str]]:
    """A sheet, and the names of the others that hold anything."""
    if name is not None:
        if (index := match_names([name], book.sheet_names)[0]) is None:
            raise ValueError(f"{path} has no sheet {name!r}, only {listing(book.sheet_names)}")
        return book.get_sheet_by_index(index, load_merged_cells=False), []
    sheets = [
        book.get_sheet_by_name(about.name, load_merged_cells=False)
        for about in book.sheets_metadata
        if about.typ == calamine.SheetTypeEnum.WorkSheet
        and about.visible == calamine.SheetVisibleEnum.Visible
    ]
    sheets = [sheet for sheet in sheets if sheet.height]
    if not sheets:
        raise ValueError(f"{path} is empty")
    largest = max(sheet.height * sheet.width for sheet in sheets)
    chosen = next(sheet for sheet in sheets if 2 * sheet.height * sheet.width >= largest)
    return chosen, [sheet.name for sheet in sheets if sheet is not chosen]


def _as_text(cell: Any) -> str:
    if type(cell) is float:
        return repr(cell).removesuffix(".0")
    return str(cell).upper() if type(cell) is bool else str(cell)
