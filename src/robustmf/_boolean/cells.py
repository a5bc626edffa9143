"""A binary matrix with missing cells, stored by rows and by columns."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from robustmf._boolean.lines import Lines


@dataclass(frozen=True)
class Cells:
    """The ones, and the fewer of the zeros and the missing cells. Axis 0 is rows, 1 is columns."""

    shape: tuple[int, int]
    lines: tuple[Lines, Lines]

    @classmethod
    def from_masks(
        cls, ones: np.ndarray | sparse.csr_array, missing: np.ndarray | sparse.csr_array
    ) -> "Cells":
        """Build from two disjoint Boolean matrices, both dense or both sparse."""
        n_rows, n_columns = ones.shape
        n_missing = int(missing.sum())
        implied = n_missing <= n_rows * n_columns - int(ones.sum()) - n_missing
        others = missing
        if not implied:  # Most cells are stored already, so a byte for each costs less than that.
            filled = ones + missing
            others = ~(filled.toarray() if sparse.issparse(filled) else filled)
        by_rows, by_columns = (
            _list_lines(*pair, implied) for pair in ((ones, others), (ones.T, others.T))
        )
        return cls((n_rows, n_columns), (by_rows, by_columns))

    @property
    def n_listed(self) -> int:
        return len(self.lines[0].other)

    @property
    def density(self) -> float:
        """The share of ones among the observed cells, kept clear of 0 and 1."""
        return float((self.count_ones(0).sum() + 0.5) / (self.count_observed(0).sum() + 1))

    def count_ones(self, axis: int) -> np.ndarray:
        lines = self.lines[axis]
        return (lines.split - lines.start[:-1]).astype(float)

    def count_observed(self, axis: int) -> np.ndarray:
        lines = self.lines[axis]
        others = (lines.start[1:] - lines.split).astype(float)
        return self.shape[1 - axis] - others if lines.implied else self.count_ones(axis) + others

    def ones(self) -> sparse.csr_array:
        return listed_matrix(self.lines[0], self.shape[1], ones=True)

    def others(self) -> sparse.csr_array:
        """The missing cells if zeros are implied, and otherwise the zeros."""
        return listed_matrix(self.lines[0], self.shape[1], ones=False)


def listed_matrix(
    lines: Lines, width: int, ones: bool, values: np.ndarray | None = None
) -> sparse.csr_array:
    """The ones, or the other listed cells, holding True or their entries of `values`."""
    lengths = np.diff(np.c_[lines.start[:-1], lines.split, lines.start[1:]]).astype(np.int64)
    wanted = np.repeat(np.tile([ones, not ones], len(lengths)), lengths.ravel())
    pointers = np.append(0, lengths[:, 0 if ones else 1].cumsum())
    data = np.ones(pointers[-1], bool) if values is None else values[wanted]
    return sparse.csr_array((data, lines.other[wanted], pointers), (len(lengths), width))


def _list_lines(
    ones: np.ndarray | sparse.sparray, others: np.ndarray | sparse.sparray, implied: bool
) -> Lines:
    # Side by side, each line's ones come before its other cells.
    if sparse.issparse(ones):
        both = sparse.hstack([sparse.csr_array(ones), sparse.csr_array(others)], format="csr")
        both.sort_indices()
        start, index = both.indptr, both.indices
    else:
        dense = np.hstack([ones, others])
        start, index = np.r_[0, np.cumsum(dense.sum(axis=1))], np.flatnonzero(dense)
    split = start[:-1] + ones.sum(axis=1)
    index = (index % ones.shape[1]).astype(np.uint32)
    return Lines(start.astype(np.uint64), split.astype(np.uint64), index, float(implied))
