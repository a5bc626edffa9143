"""Finding the header and the data among titles, units, totals and notes."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robustmf.io.tables.grid import Grid, flags
from robustmf.io.tables.numbers import CellReader, Kind

_TOP_ROWS = 100
_DATE_OR_TIME = re.compile(r"\s*\d{1,4}([-/.]\d{1,2}[-/.]\d{1,4}|:\d\d)")
TOTAL = r"(grand |sub-? ?)?(totals?|totaa?le?|sum|summe|suma|gesamt|insgesamt|итого|合计|合計|합계)"
_STATISTIC = (
    r"average|avg|mean|median|min|max|minimum|maximum|count|sd|st(d|\.)? ?(dev)?|standard deviation"
    r"|mittelwert|durchschnitt|moyenne|promedio"
)


@dataclass
class Top:
    """The row that names the columns, if any does, and the first row of data."""

    header: int | None
    start: int


def find_top(grid: Grid, read: CellReader, header_option: int | None) -> Top:
    """Judge the first rows against a sample of the rest."""
    spread = np.linspace(0, len(grid) - 1, _TOP_ROWS).astype(int)
    top = np.arange(min(len(grid), _TOP_ROWS + (header_option or 0)))
    rows = np.union1d(top, spread)
    # The first columns of a very wide table are enough to go by.
    cells = pa.concat_arrays([column.take(rows) for column in grid.columns[:200]])
    values, kinds = (part.reshape(-1, len(rows)).T for part in read.exactly(cells))
    words = np.char.strip(np.array([(cell or "")[:40] for cell in cells.to_pylist()]))
    words = words.reshape(-1, len(rows)).T
    filled = words != ""
    used = filled.any(0)
    values, kinds, words, filled = (part[:, used] for part in (values, kinds, words, filled))
    lowered = np.char.lower(words)
    for word in read.words:
        # A lone x or y is a column's name and not an answer.
        if (cell := lowered == word).sum() == 1:
            kinds[cell] = Kind.TEXT
    is_number, is_text = kinds >= Kind.NUMBER, kinds == Kind.TEXT
    if not is_number.any():
        return Top(header := (header_option or 1) - 1, header + 1)

    with_numbers = np.flatnonzero(is_number.any(1))
    body = with_numbers[len(with_numbers) // 3 :]
    numeric = is_number[body].sum(0) >= np.maximum(is_text[body].sum(0), 1)
    numbers, texts = is_number[:, numeric].sum(1), is_text[:, numeric].sum(1)
    is_data = (numbers > texts) & (2 * numbers > np.median(numbers[body]))
    first = int(is_data.argmax())

    if header_option is not None:
        if header_option > len(grid):
            raise ValueError(f"--header {header_option} is past the file's {len(grid)} rows")
        header = header_option - 1 if header_option else None
    else:
        header = _named_header(words[:first], is_text[:first], numeric, filled[body].any(0))
        below = first + 1 + np.flatnonzero(is_data[first + 1 :])
        if len(below) and _numbers_are_names(values, words, first, below, header is None):
            header = first

    start = 0 if header is None else header + 1
    while start < len(rows) and not _begins_data(
        words[start], kinds[start], numeric, header is not None
    ):
        start += 1
    start = int(rows[start - 1]) + 1 if start else 0
    return Top(None if header is None else int(rows[header]), start)


def _begins_data(words: np.ndarray, kinds: np.ndarray, numeric: np.ndarray, named: bool) -> bool:
    """Whether a row is data, and not a title, a row of units or a rule."""
    is_number, is_text = kinds >= Kind.NUMBER, kinds == Kind.TEXT
    if not named:
        return is_number.sum() > 1 or ((words != "").any() and not is_text.any())
    if any(map(_DATE_OR_TIME.match, words)):
        return True
    # Among units, 1 and a dash both mean that there is none.
    if is_text[numeric].any():
        return (is_number & (words != "1"))[numeric].sum() >= is_text[numeric].sum()
    return (words != "").any() and (
        is_number.any() or not np.char.startswith(words[numeric], "-").any()
    )


def _named_header(
    words: np.ndarray, is_text: np.ndarray, numeric: np.ndarray, used: np.ndarray
) -> int | None:
    """Of the rows above the data, the one with the most distinct names over the `used` columns.

    Group names and units repeat or leave gaps. On a tie the names come before their units, but
    after anything that an empty row sets apart.
    """
    filled = words != ""
    section = np.cumsum(~filled.any(1))
    covers = 2 * filled[:, numeric].sum(1) + (filled.sum(1) > 1) > numeric.sum()

    def merit(row: int) -> tuple[int, int]:
        # The first column, which holds the rows' own names, often has none itself.
        return len(set(words[row, used][1:]) - {""}), section[row]

    return max(np.flatnonzero(covers & is_text.any(1)).tolist(), key=merit, default=None)


def _numbers_are_names(
    values: np.ndarray, words: np.ndarray, row: int, below: np.ndarray, unnamed: bool
) -> bool:
    """Whether the first row of numbers is a header of years, wavelengths or positions."""
    columns = np.isfinite(values[row]) & np.isfinite(values[below]).any(0)
    names, data = values[row, columns], values[below][:, columns]
    if len(names) < 2 or len(np.unique(names)) < len(names):
        return False
    known = data[np.isfinite(data)]
    steps, data_steps = np.diff(names), np.diff(data)
    whole = (names % 1 == 0).all()
    ordered = (steps > 0).all() or (steps < 0).all()
    if whole and ordered and _are_years(names).all() and _are_years(known).mean() < 0.5:
        # Under a full header, only a row of years that has no label of its own is a second one.
        return unnamed or len(names) > 2
    if not unnamed:
        return False

    corner, labels = words[row, 0], words[below, 0]
    if not columns[0] and (labels != "").all():
        numbered = np.isfinite(values[below, 0]).all() or all(map(_DATE_OR_TIME.match, labels))
        if (not corner and whole) or (numbered and corner and not _DATE_OR_TIME.match(corner)):
            return True
    data_ordered = (data_steps > 0).all(1) | (data_steps < 0).all(1)
    if ordered and len(names) >= 8 and data_ordered.mean() < 0.05:
        return True
    positions = names[0] in (0, 1) and (steps == 1).all() and not (data_steps == 1).all(1).any()
    fractional = (known % 1 != 0).mean() > 0.9
    return bool(
        (positions and len(names) >= 4) or (whole and fractional and len(names) + positions >= 3)
    )


def _are_years(values: np.ndarray) -> np.ndarray:
    return (values >= 1700) & (values <= 2200)


def find_strays(
    cells: list[pa.Array], values: np.ndarray, kinds: np.ndarray, header: list[str] | None
) -> dict[int, str]:
    """Rows under the header that are not data, and what each is. Empty rows are among them."""
    is_number, is_text = kinds >= Kind.NUMBER, kinds == Kind.TEXT
    numeric = is_number.sum(0) > is_text.sum(0)
    has_numbers = is_number.any(1)
    strays = _summaries(cells, values, numeric, is_text.any(0), has_numbers)
    data_rows = np.flatnonzero(has_numbers)
    last = data_rows[-1] if len(data_rows) else len(values)
    labels_in_data = is_text[data_rows[:1000]].any(0)

    suspects = np.flatnonzero(~has_numbers)
    if header and (named := [j for j in np.flatnonzero(numeric) if header[j]]):
        repeats = flags(pc.equal(cells[named[0]], header[named[0]]))
        suspects = np.union1d(suspects, np.flatnonzero(repeats))
    suspect_cells = zip(*(column.take(suspects).to_pylist() for column in cells), strict=True)
    for row, written in zip(suspects.tolist(), suspect_cells, strict=True):
        words = [(cell or "").strip() for cell in written]
        filled = [word for word in words if word]
        if not filled:
            strays[row] = "empty"
        elif words == header:
            strays[row] = "a repeat of the header"
        elif has_numbers[row] or not is_text[row].any() or _DATE_OR_TIME.match(filled[0]):
            continue
        elif (
            len(filled) == 1
            and (None in written or row > last or not labels_in_data[is_text[row].argmax()])
        ) or (row > last and len(filled) == 2 and filled[0].endswith(":")):
            strays[row] = "a note"
    return strays


def _summaries(
    cells: list[pa.Array],
    values: np.ndarray,
    numeric: np.ndarray,
    has_text: np.ndarray,
    has_numbers: np.ndarray,
) -> dict[int, str]:
    """Rows of totals and statistics. A firm may be called Total and a person Max, so add up."""
    labels: dict[int, str] = {}
    pattern = rf"(?i)^\s*({TOTAL}|{_STATISTIC})(\P{{L}}|$)|\s{TOTAL}:?\s*$"
    for column in np.flatnonzero(has_text)[:3]:
        for row in np.flatnonzero(flags(pc.match_substring_regex(cells[column], pattern))):
            labels[int(row)] = cells[column][row].as_py().strip()
    rows = np.flatnonzero(has_numbers)
    is_plain = has_numbers.copy()
    is_plain[list(labels)] = False
    plain = np.flatnonzero(is_plain)
    if len(plain) < 2:
        return {}
    columns = np.flatnonzero(numeric)[:50]

    def matches(row: int, part: np.ndarray, *statistics: str) -> bool:
        return _is_summary(values[row, columns], values, part, columns, statistics)

    found: dict[int, str] = {}
    if rows[-1] == plain[-1] and len(plain) > 3 and matches(rows[-1], plain[:-1], "sum"):
        found[int(rows[-1])] = "a total"
    previous = 0
    for row in sorted(labels):
        since = plain[np.searchsorted(plain, previous) : np.searchsorted(plain, row)]
        previous = row
        at_edge = not plain[0] < row < plain[-1]
        closing = row > plain[-1] and sum(other > plain[-1] for other in labels) > 1
        unmistakable = re.fullmatch(rf"(?i)({TOTAL}|average|mean):?", labels[row])
        if has_numbers[row] and (
            (len(since) > 1 and matches(row, since, "sum", "mean"))
            or (at_edge and matches(row, plain, "sum", "mean", "median", "min", "max", "std"))
            or (row > plain[-1] and unmistakable)
            or (closing and re.fullmatch(rf"(?i)({_STATISTIC})\W*", labels[row]))
        ):
            found[row] = "a total or statistic"
    return found


def _is_summary(
    stated: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    statistics: tuple[str, ...],
) -> bool:
    """Whether most of the stated numbers are, to rounding, one statistic of those rows."""
    given = np.isfinite(stated) & (stated != 0)
    for name in statistics:
        misses = 0
        for value, column in zip(stated[given], columns[given], strict=True):
            part = values[rows, column]
            part = part[np.isfinite(part)]
            misses += not (len(part) and np.isclose(getattr(np, name)(part), value, 2e-3, 0))
            if 3 * misses > given.sum():
                break
        else:
            return bool(given.any())
    return False
