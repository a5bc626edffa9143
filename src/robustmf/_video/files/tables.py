"""Tables of numbers as CSV."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

_BLOCK = 10_000


def write_numbers(path: Path, table: Mapping[str, ArrayLike]) -> None:
    columns = [np.asarray(column) for column in table.values()]
    columns = [column.round(6) if column.dtype.kind == "f" else column for column in columns]
    line = ",".join(["%r"] * len(columns)) + "\r\n"
    with path.open("w", newline="", encoding="utf-8") as file:
        file.write(",".join(table) + "\r\n")
        for first in range(0, len(columns[0]), _BLOCK):
            block = (column[first : first + _BLOCK].tolist() for column in columns)
            file.writelines(line % row for row in zip(*block, strict=True))
