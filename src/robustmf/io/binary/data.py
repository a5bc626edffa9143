"""What every reader of binary data returns."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse


@dataclass
class BinaryData:
    """`matrix` is sparse, or dense with NaN for missing. Names are None if the file has none."""

    matrix: Any
    row_names: list[str] | None = None
    column_names: list[str] | None = None
    reading: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def transposed(self) -> "BinaryData":
        matrix = self.matrix.T.tocsr() if sparse.issparse(self.matrix) else self.matrix.T
        return replace(
            self, matrix=matrix, row_names=self.column_names, column_names=self.row_names
        )

    def names(self, axis: int) -> np.ndarray:
        """The names along an axis, or else the positions counted from one."""
        names = (self.row_names, self.column_names)[axis]
        return np.array(names or list(map(str, range(1, self.matrix.shape[axis] + 1))), object)

    def count_ones(self) -> int:
        cells = self.matrix.data if sparse.issparse(self.matrix) else self.matrix
        return int((cells == 1).sum())
