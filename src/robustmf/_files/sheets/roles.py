"""Telling measurements from the dates, identifiers, flags and text beside them."""

import itertools
import re
import warnings
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from robustmf._files.sheets.block import Block
from robustmf._files.sheets.grid import text_array
from robustmf._files.sheets.numbers import NEARLY_A_NUMBER, CellReader, Kind
from robustmf._files.sheets.options import tidy
from robustmf._files.sheets.writing import as_text

# Each pattern is matched against a whole name, as lower-case words.
_NUMBERED = (
    "patient|subject|participant|sample|station|site|sensor|customer|user|account|order|invoice"
    "|batch|lot|run|trial|replicate|case|record|store"
)
_KEY = re.compile(
    r"(.* )?(id|uid|uuid|key|code|(zip|post|postal|bar)code|zip|plz|fips|(tele)?phone|sku|ean|isbn)"
    rf"|(.* )?({_NUMBERED}|employee|student|member|product|item|part|serial|phone) ?"
    r"(id|no|nr|num|number)|.*nummer|id .*|index level \d+"
)
_KINDS = (
    "class|label|group|category|type|cluster|status|port|ward|room|department|dept|branch|zone"
    "|district|region|county|state|province|country"
)
_IDENTIFIER = re.compile(f"{_KEY.pattern}|{_NUMBERED}|{_KINDS}")
_ANGLE = re.compile(
    r"(.* )?(direction|dir|wd|wdir|winddir|heading|bearing|azimuth)( deg(rees)?| \d+ ?m)*"
)
_PERSON = re.compile(r"patient|subject|participant|customer|user|(.* )?name")
_SERIAL = re.compile(r"|unnamed \d+|(.* )?(no|nr|num|number|index|idx)|row|obs|n")
_DATE = re.compile(r"(.* )?(?<!to )(date|datum|fecha|timestamp|datetime)|(date|timestamp) .*")
_CALENDAR = re.compile(
    r"((fiscal|calendar) )?(year|yr|jahr|año|année|quarter|month|week|weekday|day|hour|minute)"
)
_CLOCK = re.compile(r"(time|zeit|epoch|elapsed)( .*)?|t (m?s|sec)")

NO_VALUES, TIME = "no values", "a date or time"
# A category has at most this many levels, and a level at least this many rows.
_MOST_LEVELS, _LEAST_ROWS = 30, 5
# Cells, spread evenly down a column, that are enough to see whether its times rise.
_TIMES = 300


def is_text(block: Block, column: int) -> bool:
    """Whether most of a column's filled cells are not numbers."""
    kinds, cells = block.kinds[:, column], block.cells[column]
    texts, numbers = (kinds == Kind.TEXT).sum(), (kinds >= Kind.NUMBER).sum()
    if 0 < numbers < texts and cells.type == pa.large_string():
        texts -= pc.match_substring_regex(cells, NEARLY_A_NUMBER).true_count
    return bool(texts > numbers)


def label_role(block: Block, column: int, first: bool | None = None) -> str | None:
    """Why a column labels the rows instead of measuring them; None if it does not.

    `first` says whether it is the table's first column, if the block is not the whole table.
    """
    first = column == 0 if first is None else first
    values, cells = block.values[:, column], block.cells[column]
    if is_text(block, column):
        return "text or dates"
    if not block.kinds[:, column].any():
        return NO_VALUES
    if block.header is None and block.sheet is None:
        return None
    name = _words(block.header[column]) if block.header else None
    if name == "" and np.isnan(values).mean() > 0.5:
        return "a note in the margin"
    # The first rows are enough to clear most columns.
    whole = all(not (part > np.floor(part)).any() for part in (values[:50], values))
    if name and _IDENTIFIER.fullmatch(name) and whole:
        return "an identifier"
    # 359 is next to 1, which no model here knows.
    if name and _ANGLE.fullmatch(name) and (values < 60).any() and (abs(values - 330) < 30).any():
        return "a compass direction"
    # Beside a column called Night, one called Day holds readings.
    calendar = name and _CALENDAR.fullmatch(name) and (whole or _runs_like_a_clock(values))
    if calendar or (name and _DATE.fullmatch(name)):
        return TIME
    # A small t is time, where a capital is temperature.
    timed = name and (_CLOCK.fullmatch(name) or block.names[column] == "t")
    if timed and _runs_like_a_clock(values):
        return TIME
    if not whole:
        return None
    known = values[np.isfinite(values)]
    if name in ("target", "outcome") and len(np.unique(known)) <= 10:
        return "an identifier"
    steps = np.diff(known[:1000])
    if len(steps) >= (3 if first else 20) and steps[0] and (steps == steps[0]).all():
        return "a counter" if steps[0] == 1 or len(steps) >= 10 else None
    if name is not None and _SERIAL.fullmatch(name) and len(np.unique(known)) == len(values):
        return "an identifier" if first or (steps > 0).all() else None
    if first and len(steps) >= 20 and (steps > 0).all() and known[0] > 1e7:
        return TIME
    if cells.type == pa.large_string() and _is_code(cells[:1000]):
        return "an identifier"
    return None


def is_flag(block: Block, column: int) -> bool:
    """Whether a column is a yes or no, coded 0/1, 1/2 or -1/1. Its rarer value is no fault."""
    values = block.values[:, column]
    if len(values) < 10 or np.any(np.abs(values[:50]) > 2):
        return False
    return set(np.unique(values[~np.isnan(values)])) in ({0, 1}, {1, 2}, {-1, 1})


def is_category(block: Block, column: int) -> bool:
    """Whether a column of words or flags sorts nearly all the rows into a few kinds."""
    if not (is_text(block, column) or is_flag(block, column)):
        return False
    name, cells = _words(block.names[column]), block.cells[column]
    labels = _KEY, _PERSON, _DATE, _CALENDAR, _CLOCK
    if pa.types.is_temporal(cells.type) or pa.types.is_nested(cells.type):
        return False
    if any(pattern.fullmatch(name) for pattern in labels):
        return False
    distinct, counts = pc.value_counts(cells.drop_null()).flatten()
    if len(distinct) > 10 * _MOST_LEVELS:
        return False
    keys = [level_key(value) for value in distinct.to_pylist()]
    common = {keys[index] for index in common_levels(keys, counts.to_pylist())}
    covered = sum(n for key, n in zip(keys, counts.to_pylist(), strict=True) if key in common)
    return len(common) >= 2 and covered >= 0.8 * len(cells)


def level_key(value: object) -> str:
    """A level without its spelling: "Male " and "male" are one, as are 1.0 and 1."""
    return tidy(str(value)).casefold().removesuffix(".0")


def common_levels(distinct: Iterable[object], counts: Iterable[int]) -> list[int]:
    """The place among `distinct` of one spelling of each level that has rows enough to be learnt.

    Words such as "none" and "NA" may be a level or a gap, so they are left out, and left alone.
    """
    totals: Counter[str] = Counter()
    places = {}
    for count, place, value in sorted(zip(counts, itertools.count(), distinct, strict=False)):
        totals[level_key(value)] += count
        places[level_key(value)] = place
    keys = sorted(totals)
    keys = list(itertools.compress(keys, ~CellReader().is_blank(text_array(keys))))
    commonest = sorted(keys, key=lambda key: -totals[key])[:_MOST_LEVELS]
    return [places[key] for key in sorted(commonest) if totals[key] >= _LEAST_ROWS]


def runs_in_time(block: Block, column: int) -> bool:
    """Whether a column holds times that rise or fall, so that the rows are a series."""
    rows = np.arange(0, len(block.values), 1 + len(block.values) // _TIMES)
    if label_role(block, column) == TIME:
        return _is_in_order(block.values[rows, column])
    words = as_text(block.cells[column].take(rows))
    if not is_text(block, column) or not pc.match_substring_regex(words, r"\d").true_count:
        return False
    with warnings.catch_warnings(action="ignore"):
        readings = (
            pd.to_datetime(words.to_pandas(), "coerce", day_first, utc=True, format="mixed")
            for day_first in (False, True)
        )
        return any(_is_in_order(each.dropna().astype("int64").to_numpy()) for each in readings)


def _steps(values: np.ndarray) -> tuple[int, int, int]:
    """How many steps go the rarer way and the commoner way, and how many there are, ties too."""
    steps = np.diff(values[np.isfinite(values)])
    against, along = sorted([(steps > 0).sum(), (steps < 0).sum()])
    return against, along, len(steps)


def _is_in_order(times: np.ndarray) -> bool:
    """A date may stand for a day's readings, and a time of day may start again."""
    against, along, count = _steps(times)
    return bool(along >= max(20, count / 5) and against <= 0.05 * along)


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced)).lower()


def _runs_like_a_clock(values: np.ndarray) -> bool:
    """Whether values go one way nearly always, allowing for a fresh start with each run or day."""
    against, along, count = _steps(values)
    return bool(along and against <= 0.1 * count)


def _is_code(cells: pa.Array) -> bool:
    """Whether digits are written as no quantity is: 00417, or fifteen of them in every row."""
    padded = pc.match_substring_regex(cells, r"^0\d{3,}$").true_count
    return bool(padded) or pc.match_substring_regex(cells, r"^\d{15,}$").true_count == len(cells)
