"""Rows among the data that are not data: totals, notes and repeats of the header."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robustmf._files.sheets.grid import flags
from robustmf._files.sheets.header import DATE_OR_TIME
from robustmf._files.sheets.numbers import Kind

TOTAL = r"(grand |sub-? ?)?(totals?|totaa?le?|sum|summe|suma|gesamt|insgesamt|итого|合计|合計|합계)"
_STATISTIC = (
    r"average|avg|mean|median|min|max|minimum|maximum|count|sd|st(d|\.)? ?(dev)?|standard deviation"
    r"|mittelwert|durchschnitt|moyenne|promedio"
)


def find_strays(
    cells: list[pa.Array], values: np.ndarray, kinds: np.ndarray, header: list[str] | None
) -> dict[int, str]:
    """Each such row, and what it is. Empty rows are among them."""
    is_number, is_text = kinds >= Kind.NUMBER, kinds == Kind.TEXT
    numeric = is_number.sum(axis=0) > is_text.sum(axis=0)
    has_numbers = np.asarray(is_number.any(axis=1))
    if not has_numbers.any():
        return {}
    strays = _summaries(cells, values, numeric, np.flatnonzero(is_text.any(axis=0)), has_numbers)
    data_rows = np.flatnonzero(has_numbers)
    is_label = is_text[data_rows[:1000]].sum(axis=0) > 0

    suspect = ~has_numbers
    suspect[-10:] = True
    if header and (named := [j for j in np.flatnonzero(numeric) if header[j]]):
        suspect |= flags(pc.equal(cells[named[0]], header[named[0]]))
    lines = zip(*(column.filter(suspect).to_pylist() for column in cells), strict=True)
    for row, written in zip(np.flatnonzero(suspect).tolist(), lines, strict=True):
        words = [(cell or "").strip() for cell in written]
        filled = [word for word in words if word]
        lone_text = len(filled) == 1 and is_text[row].any() and not DATE_OR_TIME.match(filled[0])
        if not filled:
            strays[row] = "empty"
        elif words == header:
            strays[row] = "a repeat of the header"
        elif len(filled) == 2 and filled[0].endswith(":"):
            strays[row] = "a note"
        elif lone_text:
            # A lone label where the labels stand is a row whose readings are all missing.
            in_place = None not in written and row < data_rows[-1] and is_label[is_text[row]].all()
            if not in_place:
                strays[row] = "a note"
    return strays


def _summaries(
    cells: list[pa.Array],
    values: np.ndarray,
    numeric: np.ndarray,
    text_columns: np.ndarray,
    has_numbers: np.ndarray,
) -> dict[int, str]:
    """Rows of totals and statistics. A firm may be called Total and a person Max, so add up."""
    labels: dict[int, str] = {}
    pattern = rf"(?i)^\s*({TOTAL}|{_STATISTIC})(\P{{L}}|$)|\s{TOTAL}:?\s*$"
    for column in text_columns[:3]:
        for row in np.flatnonzero(flags(pc.match_substring_regex(cells[column], pattern))).tolist():
            labels[row] = cells[column][row].as_py().strip()
    rows = np.flatnonzero(has_numbers)
    is_plain = has_numbers.copy()
    is_plain[list(labels)] = False
    plain = np.flatnonzero(is_plain)
    if len(plain) < 2:
        return {}
    columns = np.flatnonzero(numeric)[:50]

    def matches(row: int, part: np.ndarray, *statistics: str) -> bool:
        return any(_is_summary(values, row, part, columns, name) for name in statistics)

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
        # Where readings hardly vary, every row is close to their mean, so the label must fit.
        extreme = re.match("(?i)min|max", labels[row])
        overall = [extreme[0].lower()] if extreme else ["sum", "mean", "median", "std"]
        if has_numbers[row] and (
            (len(since) > 1 and not extreme and matches(row, since, "sum", "mean"))
            or (at_edge and matches(row, plain, *overall))
            or (row > plain[-1] and unmistakable)
            or (closing and re.fullmatch(rf"(?i)({_STATISTIC})\W*", labels[row]))
        ):
            found[row] = "a total or statistic"
    return found


def _is_summary(
    values: np.ndarray, row: int, others: np.ndarray, columns: np.ndarray, statistic: str
) -> bool:
    """Whether two thirds of a row's numbers are, to rounding, this statistic of the others."""
    given = columns[np.isfinite(values[row, columns])]
    hits = misses = 0
    for column in given:
        stated, part = values[row, column], values[others, column]
        part = part[np.isfinite(part)]
        if np.isclose(getattr(np, statistic)(part) if len(part) else 0, stated, 2e-3, 0):
            # Zeros that add up to zero prove nothing.
            hits += stated != 0
        elif 3 * (misses := misses + 1) > len(given):
            return False
    return hits >= max(1, 2 * misses)
