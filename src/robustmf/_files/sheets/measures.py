"""Turning chosen columns of a block into a matrix, or saying which cell stands in the way."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from robustmf._files.sheets.block import Block
from robustmf._files.sheets.numbers import IN_DOUBT, SURE, CellReader, Kind, as_code
from robustmf._files.sheets.options import ReadOptions, find_columns

_OTHER = {".": ",", ",": "."}
_MARK_NAMES = {".": "point", ",": "comma"}
_TYPE_ENDS = {255, 2**15 - 1, 2**15, 2**16 - 1, 2**31 - 1, 2**31, 2**32 - 1}
# Climate files mark gaps with 1e20, netCDF with 9.97e36, and GIS programs with -3.4e38.
_FILL_VALUE = 1e20


def settle(block: Block, columns: Sequence[int], options: ReadOptions) -> list[str]:
    """Make `block.values` final in these columns, and return the decimal mark of each."""
    shown = {column: _mark_shown(block, column, options) for column in columns}
    marks = {mark for mark in shown.values() if mark}
    agreed = options.decimal or (marks.pop() if len(marks) == 1 else None)
    own = _codes_by_column(block, columns, options)
    for column in columns:
        words = [*options.missing, *own.get(column, ())]
        values, kinds = block.values[:, column], block.kinds[:, column]
        mark = shown[column] or agreed or _mark_by_default(block, column)
        if mark and not (shown[column] or options.decimal) and _looks_grouped(values, kinds, mark):
            raise _in_doubt(block, column)
        if mark:
            grouped = kinds == IN_DOUBT[_OTHER[mark]]
            values[grouped] = np.round(values[grouped] * 1000)
        # A file of 32-bit floats holds the nearest value to -999.9 that it can.
        narrow = block.cells[column].type == pa.float32()
        codes = (as_code(word, each) for word in words for each in mark or ".,")
        for code in (code for code in codes if code is not None):
            values[(np.abs(values) if np.isinf(code) else values) == _stored(code, narrow)] = np.nan
        _refuse_non_numbers(block, column)
    block.reading["decimal"] = agreed or ("varies by column" if marks else ".")
    block.reading["missing"] = list(options.missing)
    return [shown[column] or agreed or "." for column in columns]


def _codes_by_column(
    block: Block, columns: Sequence[int], options: ReadOptions
) -> dict[int, list[str]]:
    own: dict[int, list[str]] = {}
    for name, number in options.own_codes():
        (column,) = find_columns([name], block.names, "--missing")
        if column not in columns:
            raise ValueError(f"--missing names {name!r}, which is not modelled as numbers")
        own.setdefault(column, []).append(number)
    return own


def _stored(code: float, narrow: bool) -> float:
    return abs(code) if np.isinf(code) else float(np.float32(code)) if narrow else code


def _mark_shown(block: Block, column: int, options: ReadOptions) -> str | None:
    """The decimal mark that the column's own cells prove. They must all agree on it."""
    kinds = block.kinds[:, column]

    def marks() -> list[str]:
        return [mark for mark in ".," if (kinds == SURE[mark]).any()]

    shown = marks()
    if len({*shown, options.decimal} - {None}) > 1:
        # The fast reader gives one kind to many cells; now it matters which cell is which.
        again = CellReader(options.missing).exactly(block.cells[column]).kinds
        kinds[:] = np.where(kinds > Kind.NUMBER, again, kinds)
        shown = marks()
    if len({*shown, options.decimal} - {None}) > 1:
        mark = options.decimal or max(".,", key=lambda mark: (kinds == SURE[mark]).sum())
        row = int((kinds == SURE[_OTHER[mark]]).argmax())
        source = "--decimal asks for" if options.decimal else "the rest of the column has"
        raise ValueError(
            f"{block.describe(row, column)} does not go with the decimal {_MARK_NAMES[mark]} "
            f"that {source}. Correct the cell"
        )
    return shown[0] if shown else None


def _mark_by_default(block: Block, column: int) -> str | None:
    """The mark for a column when no cell of the file settles it. None if it makes no odds."""
    kinds = block.kinds[:, column]
    in_doubt = kinds >= Kind.POINT_OR_GROUP
    if not in_doubt.any():
        return None
    # Where commas or spaces part the cells, the file comes from a program that writes points.
    if block.reading.get("separator") in (",", " ") and not (kinds == Kind.COMMA_OR_GROUP).any():
        return "."
    raise _in_doubt(block, column)


def _looks_grouped(values: np.ndarray, kinds: np.ndarray, mark: str) -> bool:
    """Whether a column that is to be read with this mark runs 955, 987, 1.046, against it."""
    in_doubt = kinds == IN_DOUBT[mark]
    if not in_doubt.any():
        return False
    whole = np.unique(np.abs(values[kinds == Kind.NUMBER]))
    return len(whole) >= 3 and 20 * np.median(np.abs(values[in_doubt])) < np.median(whole) < 1000


def _in_doubt(block: Block, column: int) -> ValueError:
    row = int((block.kinds[:, column] >= Kind.POINT_OR_GROUP).argmax())
    value = block.values[row, column]
    return ValueError(
        f"{block.describe(row, column)} could be {value:g} or {value * 1000:.0f}, and the rest of "
        "the file does not settle it. Name the decimal mark: --decimal . or --decimal ,"
    )


def _refuse_non_numbers(block: Block, column: int) -> None:
    bad = (block.kinds[:, column] == Kind.TEXT) | np.isinf(block.values[:, column])
    if bad.any():
        row = int(bad.argmax())
        more = f" (nor are {bad.sum() - 1:,} more in the column)" if bad.sum() > 1 else ""
        word = str(block.cells[column][row].as_py()).strip()[:60]
        raise ValueError(
            f"{block.describe(row, column)} is not a finite number{more}. Correct it, read it as "
            f"empty with --missing {word!r}, or leave the column out with "
            f"--ignore {block.names[column]!r}"
        )


def find_codes(matrix: np.ndarray) -> tuple[list[float], np.ndarray]:
    """Numbers such as -200 or 9999 that stand for "no reading", and the cells that hold them.

    A code is the very least or greatest value of a column, repeats, and lies far from every other
    value. Nines and the ends of a number type need only one such column. Any other negative whole
    number needs two, or one whose other values are all positive.
    """
    suspects: dict[float, list[tuple[int, int]]] = {}
    for sign, extremes in ((1, np.fmin.reduce(matrix)), (-1, np.fmax.reduce(matrix))):
        for column, extreme in enumerate(extremes.tolist()):
            usual = _is_usual_code(extreme) and not _is_a_price(matrix[:, column], extreme)
            if usual or (sign > 0 > extreme and extreme.is_integer()):
                suspects.setdefault(extreme, []).append((column, sign))
    codes, cells = [], np.zeros(matrix.shape, bool, order="F")
    for code, places in suspects.items():
        repeats = {column: (matrix[:, column] == code).sum() >= 3 for column, _ in places}
        alone = any(not ((matrix[:, j] > code) & (matrix[:, j] <= 0)).any() for j, _ in places)
        needed = 1 if _is_usual_code(code) or alone else 2
        if sum(repeats.values()) < needed:
            continue
        columns = [j for j, sign in places if is_isolated(sign * matrix[:, j], sign * code)]
        if sum(repeats[column] for column in columns) >= needed:
            codes.append(code)
            dead = np.flatnonzero(((matrix == code) | np.isnan(matrix)).all(axis=0))
            for column in [*columns, *dead]:
                cells[:, column] |= matrix[:, column] == code
    return codes, cells


def _is_usual_code(value: float) -> bool:
    """Nines, or what a device or a file format writes when it has nothing to write."""
    nines = re.fullmatch(r"-?99+(\.9+)?", f"{value:.7g}")
    return bool(nines) or abs(value) in _TYPE_ENDS or abs(value) >= _FILL_VALUE


def _is_a_price(values: np.ndarray, nines: float) -> bool:
    """Whether most of the other values end in 9 too, as 4.99 and 149 do."""
    others = np.unique(values[:5000][values[:5000] < nines])
    endings = [f"{value:.7g}".endswith(("9", ".95")) for value in others]
    return 2 * sum(endings) > len(endings)


def is_isolated(values: np.ndarray, least: float) -> bool:
    """Whether the values above `least` keep well clear of it."""
    others = values[values > least]
    if len(others) < 5:
        return False
    gap = others.min() - least
    lower, upper = np.percentile(others[:: 1 + len(others) // 5000], [25, 75])
    if gap <= (upper - lower) / 2:
        return False
    lowest = np.unique(others)[:10]
    return len(lowest) >= 5 and bool(gap > 10 * np.median(np.diff(lowest)))
