"""A table that the reader can sort, search and filter."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from markupsafe import Markup

from robustmf._report.templates import part, readable


@dataclass(frozen=True)
class Column:
    """`values` are what is sorted. They are also shown, by `format`, unless `shown` is given.

    None and NaN are empty cells. With `menu`, the reader can keep the rows of one value.
    """

    label: str
    values: Sequence[Any] | np.ndarray
    format: str = ""
    shown: Sequence[Any] | np.ndarray | None = None
    menu: bool = False

    @property
    def numeric(self) -> bool:
        return all(isinstance(value, Real) for value in self.values if value is not None)

    def cells(self) -> list[tuple[Any, Any]]:
        """Each cell's content, and what it is sorted by where that is something else."""
        present = [None if _absent(value) else value for value in self.values]
        if self.shown is not None:
            return list(zip(self.shown, present, strict=True))
        return [
            (self._text(value), value if isinstance(value, Real) else None) for value in present
        ]

    def _text(self, value: Any) -> Any:
        if value is None:
            return ""
        return format(value, self.format) if self.format else readable(value)


def listing(columns: Sequence[Column], *, id: str = "", page: int = 20) -> Markup:
    """The table, showing `page` rows at first. A few thousand rows stay quick."""
    rows = zip(*(column.cells() for column in columns), strict=True)
    return part("listing", columns, rows, id, page)


def _absent(value: Any) -> bool:
    return value is None or (isinstance(value, Real) and math.isnan(value))
