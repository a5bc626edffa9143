"""The cells of a text file or a worksheet, before anything is known about them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pyarrow as pa


@dataclass
class Grid:
    """Columns of text, row for row as a spreadsheet shows them. Null is where a row ends short."""

    columns: list[pa.Array]
    # True where a workbook holds a real number, whose point is a decimal point for certain.
    stored_as_number: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0


class Sheet(Protocol):
    """A text file or a worksheet. `reading` and `notes` record what was decided on opening it."""

    reading: dict[str, Any]
    notes: list[str]

    def rows(self) -> Iterator[list[str]]:
        """Each row's cells; rows may differ in length."""

    def grid(self) -> Grid:
        """All the cells, by column."""


def text_array(cells: Any) -> pa.Array:
    return pa.array(cells, pa.large_string())


def flags(array: pa.Array) -> np.ndarray:
    """An Arrow Boolean array as NumPy's; null is False."""
    return array.fill_null(False).to_numpy(zero_copy_only=False)


def raw_bytes(text: pa.Array) -> bytes:
    """The cells end to end. Searching these is ten times as fast as searching cell by cell."""
    first, last = _offsets(text)[[0, -1]]
    return text.buffers()[2][first:last].to_pybytes() if last > first else b""


def with_bytes(text: pa.Array, content: bytes) -> pa.Array:
    """The same cells, cut from an edited copy of `raw_bytes(text)` that has the same length."""
    offsets = _offsets(text)
    buffers = [text.is_valid().buffers()[1], *map(pa.py_buffer, (offsets - offsets[0], content))]
    return pa.Array.from_buffers(text.type, len(text), buffers)


def _offsets(text: pa.Array) -> np.ndarray:
    return np.frombuffer(text.buffers()[1], np.int64)[text.offset :][: len(text) + 1]


def address(row: int, column: int) -> str:
    """A cell's name in a spreadsheet, from positions that start at zero: (2, 1) is B3."""
    letters, number = "", column + 1
    while number:
        number, letter = divmod(number - 1, 26)
        letters = chr(ord("A") + letter) + letters
    return f"{letters}{row + 1}"
