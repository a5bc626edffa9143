"""Finding the header, and the first row of data, among titles and units."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from robustmf._files.sheets.grid import Grid
from robustmf._files.sheets.numbers import NEARLY_A_NUMBER, CellReader, Kind

_TOP_ROWS = 100
DATE_OR_TIME = re.compile(r"\s*\d{1,4}([-/.]\d{1,2}[-/.]\d{1,4}|:\d\d)")


@dataclass
class Top:
    """The row that names the columns, if any does, and the first row of data."""

    header: int | None
    start: int


def find_top(grid: Grid, read: CellReader, header_option: int | None) -> Top:
    """Judge the first rows against a sample of the rest."""
    if (header_option or 0) > len(grid):
        raise ValueError(f"--header {header_option} is past the file's {len(grid)} rows")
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
    for word in read.answers:
        # A lone x or y is a column's name and not an answer.
        if (cell := lowered == word).sum() == 1:
            kinds[cell] = Kind.TEXT
    is_number, is_text = kinds >= Kind.NUMBER, kinds == Kind.TEXT
    if not is_number.any():
        return (
            Top(None, 0)
            if header_option == 0
            else Top((header_option or 1) - 1, header_option or 1)
        )

    with_numbers = np.flatnonzero(is_number.any(1))
    body = with_numbers[len(with_numbers) // 3 :]
    numeric = is_number[body].sum(0) >= np.maximum(is_text[body].sum(0), 1)
    numbers, texts = is_number[:, numeric].sum(1), is_text[:, numeric].sum(1)
    is_data = (numbers > texts) & (2 * numbers > np.median(numbers[body]))
    first = int(is_data.argmax())

    if header_option is not None:
        header = header_option - 1 if header_option else None
    else:
        header = _named_header(words[:first], is_text[:first], numeric, filled[body].sum(0) > 0)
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
    if any(DATE_OR_TIME.match(word) or re.match(NEARLY_A_NUMBER, word) for word in words):
        return True
    # Among units, 1 and a dash both mean that there is none.
    if is_text[numeric].any():
        return (is_number & (words != "1"))[numeric].sum() >= is_text[numeric].sum()
    dashes = np.char.startswith(words[numeric], "-").any()
    return bool(is_number.any() or is_text.any() or ((words != "").any() and not dashes))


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
    years = whole and ordered and _are_years(names).all() and np.abs(steps).max() <= 10
    if years and _are_years(known).mean() < 0.5:
        # The names above a run of years are those of groups.
        return unnamed or (len(names) > 2 and np.ptp(steps) == 0)
    if not unnamed:
        return False

    corner, labels = words[row, 0], words[below, 0]
    if not columns[0] and (labels != "").all():
        numbered = (values[below, 0] % 1 == 0).all() or all(map(DATE_OR_TIME.match, labels))
        titled = numbered and corner and not DATE_OR_TIME.match(corner)
        if (whole or ordered) and (titled or not corner):
            return True
    data_ordered = (data_steps > 0).all(1) | (data_steps < 0).all(1)
    if ordered and len(names) >= 8 and data_ordered.mean() < 0.05:
        return True
    positions = names[0] in (0, 1) and (steps == 1).all() and not (data_steps == 1).all(1).any()
    fractional = (known % 1 != 0).mean() > 0.9
    return bool(
        (positions and len(names) >= 4)
        or (whole and ordered and fractional and len(names) + positions >= 3)
    )


def _are_years(values: np.ndarray) -> np.ndarray:
    return (values >= 1700) & (values <= 2200)
