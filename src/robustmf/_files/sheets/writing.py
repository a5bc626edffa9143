"""Writing CSV quickly, with every label kept as text."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from robustmf._files.sheets.grid import raw_bytes, text_array

_CELLS_AT_ONCE = 1 << 21


def as_text(column: Any) -> pa.Array:
    """Any column as text. A missing value is an empty cell."""
    if not isinstance(column, pa.Array):
        column = pa.array(column, from_pandas=True)
    if pa.types.is_timestamp(column.type):
        with suppress(pa.ArrowInvalid):
            column = column.cast(pa.timestamp("s", column.type.tz))
    if pa.types.is_duration(column.type):  # Arrow would write a bare count of nanoseconds.
        column = pa.array(column.to_pandas().astype("string"), pa.large_string())
    try:
        text = column if column.type == pa.large_string() else column.cast(pa.large_string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        text = text_array([None if cell is None else str(cell) for cell in column.to_pylist()])
    return text.fill_null("") if text.null_count else text


def as_labels(column: Any) -> pa.Array:
    """A column as text, with an apostrophe before what a spreadsheet would run as a formula."""
    text = as_text(column)
    formula = pc.match_substring_regex(text, r"^\s*[=@+\-]")
    if not formula.true_count:
        return text
    harmless = pc.match_substring_regex(text, r"^\s*([-+][\d.,]+([eE][-+]?\d+)?%?|-+)\s*$")
    return pc.if_else(pc.and_not(formula, harmless), join(["'", text], ""), text)


def write_csv(
    path: Path,
    header: Sequence[str] | None,
    columns: Sequence[Any],
    separator: str = ",",
    byte_order_mark: bool = False,
) -> None:
    """Write columns as UTF-8. Pass those that hold a user's text through `as_labels` first."""
    step = max(1000, _CELLS_AT_ONCE // len(columns))
    with path.open("wb") as file:
        file.write("\ufeff".encode() * byte_order_mark)
        if header:
            names = _quoted(as_labels(text_array(header)), separator).to_pylist()
            file.write((separator.join(names) + "\n").encode())
        for start in range(0, len(columns[0]), step):
            parts = [
                _quoted(as_text(column[start : start + step]), separator) for column in columns
            ]
            parts[-1] = join([parts[-1], "\n"], "")
            file.write(raw_bytes(join(parts, separator)))


def join(parts: Sequence[Any], separator: str) -> pa.Array:
    pieces = [*parts, separator]
    pieces = [pa.scalar(p, pa.large_string()) if isinstance(p, str) else p for p in pieces]
    return pc.binary_join_element_wise(*pieces)


def _quoted(text: pa.Array, separator: str) -> pa.Array:
    special, content = separator + '"\n\r', raw_bytes(text)
    if not any(character.encode() in content for character in special):
        return text
    quoted = join(['"', pc.replace_substring(text, '"', '""'), '"'], "")
    return pc.if_else(pc.match_substring_regex(text, f"[{special}]"), quoted, text)
