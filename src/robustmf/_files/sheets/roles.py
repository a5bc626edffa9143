"""Telling measurements from the dates, identifiers, flags and text beside them."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robustmf._files.sheets.block import Block
from robustmf._files.sheets.numbers import NEARLY_A_NUMBER, Kind

# Each pattern is matched against a whole name, as lower-case words.
_NUMBERED = (
    "patient|subject|participant|sample|station|site|sensor|customer|user|account|order|invoice"
    "|batch|lot|run|trial|replicate|case|record|store"
)
_IDENTIFIER = re.compile(
    r"(.* )?(id|uid|uuid|key|code|(zip|post|postal|bar)code|zip|plz|fips|(tele)?phone|sku|ean|isbn)"
    rf"|(.* )?({_NUMBERED}|employee|student|member|product|item|part|serial|phone) ?"
    r"(id|no|nr|num|number)|.*nummer|id .*|index level \d+"
    rf"|{_NUMBERED}|class|label|group|category|type|cluster"
)
_SERIAL = re.compile(r"|unnamed \d+|(.* )?(no|nr|num|number|index|idx)|row|obs|n")
_DATE = re.compile(r"(.* )?(?<!to )(date|datum|fecha|timestamp|datetime)|(date|timestamp) .*")
_CALENDAR = re.compile(
    r"((fiscal|calendar) )?(year|yr|jahr|año|année|quarter|month|week|weekday|day|hour|minute)"
)
_CLOCK = re.compile(r"(time|zeit|epoch|elapsed)( .*)?|t (m?s|sec)")


def is_text(block: Block, column: int) -> bool:
    """Whether most of a column's filled cells are not numbers."""
    kinds, cells = block.kinds[:, column], block.cells[column]
    texts, numbers = (kinds == Kind.TEXT).sum(), (kinds >= Kind.NUMBER).sum()
    if 0 < numbers < texts and cells.type == pa.large_string():
        texts -= pc.match_substring_regex(cells, NEARLY_A_NUMBER).true_count
    return bool(texts > numbers)


def label_role(block: Block, column: int) -> str | None:
    """Why a column labels the rows instead of measuring them; None if it does not."""
    values, cells = block.values[:, column], block.cells[column]
    if is_text(block, column):
        return "text or dates"
    if not block.kinds[:, column].any():
        return "no values"
    if block.header is None and block.sheet is None:
        return None
    name = _words(block.header[column]) if block.header else None
    if name == "" and np.isnan(values).mean() > 0.5:
        return "a note in the margin"
    # The first rows are enough to clear most columns.
    whole = all(not (part > np.floor(part)).any() for part in (values[:50], values))
    if name and _IDENTIFIER.fullmatch(name) and whole:
        return "an identifier"
    # Beside a column called Night, one called Day holds readings.
    calendar = name and _CALENDAR.fullmatch(name) and (whole or _runs_like_a_clock(values))
    if calendar or (name and _DATE.fullmatch(name)):
        return "a date or time"
    # A small t is time, where a capital is temperature.
    timed = name and (_CLOCK.fullmatch(name) or block.names[column] == "t")
    if timed and _runs_like_a_clock(values):
        return "a date or time"
    if not whole:
        return None
    known = values[np.isfinite(values)]
    if name in ("target", "outcome") and len(np.unique(known)) <= 10:
        return "an identifier"
    steps = np.diff(known[:1000])
    if len(steps) >= (3 if column == 0 else 20) and steps[0] and (steps == steps[0]).all():
        return "a counter" if steps[0] == 1 or len(steps) >= 10 else None
    if name is not None and _SERIAL.fullmatch(name) and len(np.unique(known)) == len(values):
        return "an identifier" if column == 0 or (steps > 0).all() else None
    if column == 0 and len(steps) >= 20 and (steps > 0).all() and known[0] > 1e7:
        return "a date or time"
    if cells.type == pa.large_string() and _is_code(cells[:1000]):
        return "an identifier"
    return None


def is_flag(block: Block, column: int) -> bool:
    """Whether a column is a yes or no, coded 0/1, 1/2 or -1/1. Its rarer value is no fault."""
    values = block.values[:, column]
    if len(values) < 10 or np.any(np.abs(values[:50]) > 2):
        return False
    return set(np.unique(values[~np.isnan(values)])) in ({0, 1}, {1, 2}, {-1, 1})


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced)).lower()


def _runs_like_a_clock(values: np.ndarray) -> bool:
    """Whether values rise nearly always, allowing for a fresh start with each run or day."""
    steps = np.diff(values[np.isfinite(values)])
    return len(steps) > 0 and bool((steps > 0).any() and (steps < 0).sum() <= 0.1 * len(steps))


def _is_code(cells: pa.Array) -> bool:
    """Whether digits are written as no quantity is: 00417, or fifteen of them in every row."""
    padded = pc.match_substring_regex(cells, r"^0\d{3,}$").true_count
    return bool(padded) or pc.match_substring_regex(cells, r"^\d{15,}$").true_count == len(cells)
