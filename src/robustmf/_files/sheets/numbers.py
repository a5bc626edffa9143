"""Reading cells as numbers, however they are spelled.

Each cell gets a value and a `Kind`. The kind records what the cell reveals about the decimal mark,
so that a cell such as 18.733 can be settled afterwards by the cells that are not in doubt.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robustmf._files.sheets.grid import flags, raw_bytes, text_array, with_bytes


class Kind:
    """Not an Enum, which NumPy is slow to compare with. From NUMBER on, a cell has a value."""

    BLANK = np.int8(0)
    TEXT = np.int8(1)
    NUMBER = np.int8(2)  # the same whichever the decimal mark is
    POINT = np.int8(3)  # a number only if the decimal mark is a point
    COMMA = np.int8(4)
    POINT_OR_GROUP = np.int8(5)  # 18.733; the value is held as if the point were decimal
    COMMA_OR_GROUP = np.int8(6)


SURE = {".": Kind.POINT, ",": Kind.COMMA}
IN_DOUBT = {".": Kind.POINT_OR_GROUP, ",": Kind.COMMA_OR_GROUP}

_BLANKS = ("", "NA", "N/A", "NaN", "nan", "NULL", "null", "#N/A")
_BLANK = (
    r"(?i)^(|n/?a|n\.a\.|-?nan|nat|null|none|missing|<na>|\\N|[-–—?]+|\.{1,3}|…"
    r"|#n/?[av]|#n/[db]|#[^\s!?]+[!?]|err:\d+)$"
)
CURRENCIES = "$€£¥₹"
_METRIC = "[hkcdmµμn]?(?:mol|Wh|Hz|Pa|[gmlLsVAWJ])[²³]?"
# A unit in letters must follow a space, or 12A would be a number.
_UNIT = (
    f"[{CURRENCIES}%‰]|°[CF]?"
    f"|[ \u00a0](?:mmHg|pp[mb]|m?bar|rpm|dB|lbs?|oz|ft|min|h|{_METRIC})(?:/(?:h|{_METRIC}))?$"
)
_FULL_WIDTH = {0xFF01 + offset: 0x21 + offset for offset in range(94)}
_SPELLINGS = _FULL_WIDTH | str.maketrans("−–‒\u00a0\u202f\u2009’", "---   '")
_INFINITIES = {sign + word: np.inf for sign in ("", *"+-−") for word in ("inf", "infinity", "∞")}
_MAYBE_NUMBER = (
    rf"^([-+−–‒－(\pZ]|{_UNIT})*[\p{{Nd}}.,．，'’\pZ]+([eE][-+−]?\d+)?([-−)\pZ]|{_UNIT})*$"
)
# A reading that is limited, hedged or not detected is no number, but stands among numbers.
NEARLY_A_NUMBER = r"(?i)^\s*([<>≤≥~≈]=?\s*([-+]?[\d.,]+|lo[dq]|dl)|n\.?d\.?|bdl)\s*$"
_SIGNED = re.compile(r"\((?P<bracketed>.*)\)|(?P<trailing>.*)-|(?P<sign>[-+]?) ?(?P<digits>.*)")
_DIGITS = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}(?P<gap>[{other}' ])(\d{{2,3}}(?P=gap))*\d{{3}})"
        rf"([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_CHUNK = 1 << 16
_PROBE = 64


class Numbers(NamedTuple):
    values: np.ndarray
    kinds: np.ndarray


class CellReader:
    """Reads columns. `missing` adds words that mean no value; `words` gives words a value."""

    def __init__(self, missing: Sequence[str] = (), words: dict[str, float] | None = None) -> None:
        self.blanks = text_array([*_BLANKS, *(word for word in missing if as_code(word) is None)])
        self.answers = words or {}
        self.words = _INFINITIES | self.answers
        literal = "|".join(map(re.escape, [*self.blanks.to_pylist(), *self.words]))
        # One quick pass keeps dates and ordinary text away from the slow steps.
        self.sieve = f"{_BLANK}|{_MAYBE_NUMBER}|^({literal})$"

    def __call__(self, column: pa.Array) -> Numbers:
        if not pa.types.is_large_string(column.type):
            return self._typed(column)
        values, kinds = np.empty(len(column)), np.empty(len(column), np.int8)
        for start in range(0, len(column), _CHUNK):
            text, part = column.slice(start, _CHUNK), slice(start, start + _CHUNK)
            values[part], kinds[part] = self._plain(text) or self.exactly(text)
        return Numbers(values, kinds)

    def table(self, columns: list[pa.Array]) -> Numbers:
        """Every column, as matrices in which a column is contiguous."""
        shape = len(columns), len(columns[0]) if columns else 0
        values, kinds = np.empty(shape), np.empty(shape, np.int8)
        # Each call has a fixed cost, so a wide table's short columns are read end to end.
        joinable = len(columns) > 100 and len({column.type for column in columns}) == 1
        step = max(1, _CHUNK // max(1, shape[1])) if joinable else 1
        for start in range(0, len(columns), step):
            part = slice(start, start + step)
            cells = pa.concat_arrays(columns[part]) if step > 1 else columns[start]
            values[part].ravel()[:], kinds[part].ravel()[:] = self(cells)
        return Numbers(values.T, kinds.T)

    def _typed(self, column: pa.Array) -> Numbers:
        kind = column.type
        tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_null)
        if any(test(kind) for test in tests) or (self.answers and pa.types.is_boolean(kind)):
            values = column.cast(pa.float64(), safe=False).to_numpy(False, writable=True)
            return Numbers(values, np.where(np.isnan(values), Kind.BLANK, Kind.NUMBER))
        kinds = np.where(flags(column.is_null()), Kind.BLANK, Kind.TEXT)
        return Numbers(np.full(len(column), np.nan), kinds)

    def _plain(self, text: pa.Array) -> Numbers | None:
        """The fast way, for cells that are all blank or plain numbers with one decimal mark."""
        blank = pc.is_in(text, self.blanks)
        if blank.true_count:
            text = pc.if_else(blank, None, text)
        content = raw_bytes(text)
        marks = [mark for mark in ".," if mark.encode() in content]
        if len(marks) > 1:
            return None
        kind = SURE[marks[0]] if marks else Kind.NUMBER
        if kind == Kind.COMMA:
            text = with_bytes(text, content.replace(b",", b"."))
        # Arrow is slow to fail on many cells, so try a few first.
        probe = text[: 20 * _PROBE].drop_null()[:_PROBE]
        with suppress(pa.ArrowInvalid):
            probe.cast(pa.float64())
            values = text.cast(pa.float64()).to_numpy(zero_copy_only=False)
            if marks and not (_shows_decimal(probe) or _shows_decimal(text)):
                in_doubt = flags(pc.match_substring(text, "."))
                kind = np.where(in_doubt, IN_DOUBT[marks[0]], Kind.NUMBER)  # type: ignore[assignment]
            return Numbers(values, np.where(np.isnan(values), Kind.BLANK, kind))
        return None

    def exactly(self, text: pa.Array) -> Numbers:
        """The general way, which gives each cell its own kind."""
        text = pc.utf8_trim(text.fill_null(""), " \t\n\u00a0\u200b")
        values, kinds = np.full(len(text), np.nan), np.full(len(text), Kind.TEXT)
        special = flags(pc.match_substring_regex(text, self.sieve))
        if special.any():
            distinct = text.filter(special).dictionary_encode()
            found, indices = self._distinct(distinct.dictionary), distinct.indices.to_numpy()
            values[special], kinds[special] = found.values[indices], found.kinds[indices]
        return Numbers(values, kinds)

    def _distinct(self, words: pa.Array) -> Numbers:
        values, kinds = np.full(len(words), np.nan), np.full(len(words), Kind.BLANK)
        filled = ~self.is_blank(words)
        values[filled], kinds[filled] = _read_spellings(words.filter(filled))
        named = pc.index_in(pc.utf8_lower(words), text_array(list(self.words)))
        found = flags(named.is_valid()) & filled
        values[found] = np.array(list(self.words.values()))[named.filter(found).to_numpy()]
        kinds[found] = Kind.NUMBER
        return Numbers(values, kinds)

    def is_blank(self, words: pa.Array) -> np.ndarray:
        """Which of these trimmed words mean that there is no value."""
        return flags(pc.or_(pc.match_substring_regex(words, _BLANK), pc.is_in(words, self.blanks)))


def _shows_decimal(text: pa.Array) -> bool:
    """Whether any of these plain numbers has a point that cannot separate thousands."""
    pattern = r"(^[-+]?0*|\d{4})\.|\.(\d{0,2}|\d{4,})$|\..*[eE]"
    return bool(pc.match_substring_regex(text, pattern).true_count)


def _read_spellings(words: pa.Array) -> Numbers:
    values, kinds = np.full(len(words), np.nan), np.full(len(words), Kind.NUMBER, np.int8)
    for mark in ".,":
        plain = flags(pc.match_substring_regex(words, rf"^[-+]?\d+([{mark}]\d+([eE][-+]?\d+)?)?$"))
        digits = pc.replace_substring(words.filter(plain), ",", ".")
        values[plain] = digits.cast(pa.float64()).to_numpy()
        kinds[plain & flags(pc.match_substring(words, mark))] = SURE[mark]
        in_doubt = pc.match_substring_regex(words, rf"^[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$")
        kinds[flags(in_doubt)] = IN_DOUBT[mark]
    for index, word in zip(
        rest := np.flatnonzero(np.isnan(values)), words.take(rest).to_pylist(), strict=True
    ):
        values[index], kinds[index] = _read_spelling(word)
    return Numbers(values, kinds)


def _read_spelling(word: str) -> tuple[float, np.int8]:
    """One number with thousands separators, a currency or an unusual sign."""
    parts = _SIGNED.fullmatch(re.sub(_UNIT, "", word.translate(_SPELLINGS)).strip())
    assert parts
    digits = (parts["bracketed"] or parts["trailing"] or parts["digits"] or "").strip()
    sign = 1 if parts["sign"] in ("", "+") else -1
    readings = {}
    for mark, other in (".,", ",."):
        if _DIGITS[mark].fullmatch(digits):
            with suppress(ValueError):
                plain = re.sub(f"[{other}' ]", "", digits).replace(",", ".")
                readings[mark] = sign * float(plain)
    if not readings:
        return np.nan, Kind.TEXT
    if len(readings) == 1:
        ((mark, value),) = readings.items()
        return value, SURE[mark]
    for mark in ".,":
        if mark in digits:
            return readings[mark], IN_DOUBT[mark]
    return readings["."], Kind.NUMBER


def as_code(word: str, mark: str = ".") -> float | None:
    """The value of a `--missing` word that is a number, as a cell with this decimal mark has it."""
    value, kind = _read_spelling(" ".join(word.split()))
    if kind == Kind.TEXT:
        return _INFINITIES.get(word.lower())
    return round(value * 1000) if kind >= Kind.POINT_OR_GROUP and kind != IN_DOUBT[mark] else value


def units_of(text: pa.Array) -> list[tuple[str, str]]:
    """Each distinct pair of what stands before and after the digits, such as ("$", "")."""
    content = raw_bytes(text)
    if content.isascii() and not any(sign in content for sign in b"$% "):
        return []
    pattern = rf"(?P<before>(?:{_UNIT})\pZ?)[-−(]?\d|[\d)](?P<after>\pZ?(?:{_UNIT}))"
    found = pa.Table.from_struct_array(pc.extract_regex(text, pattern).drop_null())
    distinct = found.group_by(["before", "after"], use_threads=False).aggregate([])
    return [(unit["before"], unit["after"]) for unit in distinct.to_pylist()]
