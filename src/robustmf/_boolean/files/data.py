"""What every reader of binary data returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from robustmf._files.sheets.options import find_columns, listing, match_names

BASKETS, CELLS = ("basket", "item"), ("cell", "gene")


@dataclass
class BinaryData:
    """`matrix` is sparse, or dense with NaN for missing. Names are None if the file has none."""

    matrix: Any
    row_names: list[str] | None = None
    column_names: list[str] | None = None
    reading: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # A label that rows share, such as a party or a cell type.
    row_labels: list[str] | None = None
    # What a row and a column are called.
    nouns: tuple[str, str] = ("row", "column")
    # The AnnData that the matrix came from, to take the results.
    annotated: Any = None

    def transposed(self) -> "BinaryData":
        matrix = self.matrix.T.tocsr() if sparse.issparse(self.matrix) else self.matrix.T
        nouns = self.nouns if self.nouns[0] == "row" else self.nouns[::-1]
        names = self.column_names, self.row_names
        return BinaryData(matrix, *names, self.reading, self.notes, nouns=nouns)

    def names(self, axis: int) -> np.ndarray:
        """The names along an axis, or else the positions counted from one."""
        names = (self.row_names, self.column_names)[axis]
        return np.array(names or list(map(str, range(1, self.matrix.shape[axis] + 1))), object)

    def count_ones(self) -> int:
        cells = self.matrix.data if sparse.issparse(self.matrix) else self.matrix
        return int((cells == 1).sum())

    def aligned(self, wanted: Sequence[str] | int) -> "BinaryData":
        """With a saved model's columns, given by name, or by number if it has no names."""
        if isinstance(wanted, int):
            if wanted != self.matrix.shape[1] or self.reading["layout"] in ("pairs", "baskets"):
                raise ValueError(
                    f"the model has {wanted:,} columns and no names to match them by, so it needs "
                    f"a matrix with as many; the file lists {self.matrix.shape[1]:,}"
                )
            return self
        names, matrix = self.names(1).tolist(), self.matrix
        if self.reading["layout"] in ("pairs", "baskets"):
            # An item that nobody took is simply not listed: it gets an empty column.
            columns = [len(names) if j is None else j for j in match_names(wanted, names)]
            if set(columns) == {len(names)}:
                raise ValueError(f"the model knows none of the file's items: {listing(names)}")
            if sparse.issparse(matrix):
                empty = sparse.csr_array((matrix.shape[0], 1), dtype=bool)
                matrix = sparse.hstack([matrix, empty], "csr")
            else:  # In a list of answers, it was not asked.
                matrix = np.pad(matrix, ((0, 0), (0, 1)), constant_values=np.nan)
        else:
            columns = find_columns(wanted, names, "The model")
        unknown = [names[j] for j in sorted(set(range(len(names))) - set(columns))]
        notes = [f"Not in the model, and left out: {listing(unknown)}"] * bool(unknown)
        return replace(
            self, matrix=matrix[:, columns], column_names=list(wanted), notes=self.notes + notes
        )
