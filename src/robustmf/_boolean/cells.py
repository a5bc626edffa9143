"""A binary matrix with missing cells, stored by rows and by columns."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from robustmf._boolean.lines import Lines


@dataclass(frozen=True)
class Cells:
    """The ones, and the fewer of the zeros and the missing cells. Axis 0 is rows, 1 is columns."""

    ones: sparse.csr_array
    # The missing cells if zeros are implied, and otherwise the zeros.
    others: sparse.csr_array
    implied: bool

    @classmethod
    def from_masks(
        cls, ones: np.ndarray | sparse.csr_array, missing: np.ndarray | sparse.csr_array
    ) -> "Cells":
        """Build from two disjoint Boolean matrices, both dense or both sparse."""
        n_missing = int(missing.sum())
        implied = n_missing <= ones.shape[0] * ones.shape[1] - int(ones.sum()) - n_missing
        others = missing
        if not implied:  # Most cells are stored already, so a byte for each costs less than that.
            filled = ones + missing
            others = ~(filled.toarray() if sparse.issparse(filled) else filled)
        return cls(_compressed(ones), _compressed(others), implied)

    @property
    def shape(self) -> tuple[int, int]:
        return self.ones.shape

    @property
    def short_axis(self) -> int:
        """The side with fewer lines."""
        return int(self.shape[1] <= self.shape[0])

    @cached_property
    def rows(self) -> Lines:
        return _list_lines(self.ones, self.others, self.implied)

    @cached_property
    def lines(self) -> tuple[Lines, Lines]:
        return self.rows, _list_lines(self.ones.T.tocsr(), self.others.T.tocsr(), self.implied)

    @property
    def n_listed(self) -> int:
        return self.ones.nnz + self.others.nnz

    @cached_property
    def density(self) -> float:
        """The share of ones among the observed cells, kept clear of 0 and 1."""
        return float((self.ones.nnz + 0.5) / (self.count_observed(0).sum() + 1))

    def count_ones(self, axis: int) -> np.ndarray:
        lines = self.lines[axis]
        return (lines.split - lines.start[:-1]).astype(float)

    def count_observed(self, axis: int) -> np.ndarray:
        lines = self.lines[axis]
        others = (lines.start[1:] - lines.split).astype(float)
        return self.shape[1 - axis] - others if self.implied else self.count_ones(axis) + others

    def distinct_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """One row of each kind, and each row's kind. Kinds are told apart by a 64-bit hash."""
        codes = np.random.default_rng(0).integers(2**64, size=(2, self.shape[1]), dtype=np.uint64)
        hashes = self.ones @ codes[0] + self.others @ codes[1]
        return np.unique(hashes, return_index=True, return_inverse=True)[1:]

    def checksum(self) -> int:
        return zlib.crc32(self.rows.other.data, zlib.crc32(self.rows.split.data))

    def take(self, index: np.ndarray, axis: int = 0) -> "Cells":
        """These rows or columns, which may repeat."""
        parts = (part[:, index] if axis else part[index] for part in (self.ones, self.others))
        return Cells(next(parts), next(parts), self.implied)

    def even_sample(self, axis: int, count: int) -> np.ndarray:
        """The positions of `count` lines of every kind, chosen by content and not by order."""
        ones = self.ones.T if axis else self.ones
        content = ones @ np.sqrt(self.count_ones(1 - axis) + 0.5).round(6)
        ranked = np.argsort(content.round(6), kind="stable")
        return np.sort(ranked[((np.arange(count) + 0.5) * len(ranked) / count).astype(int)])


def _compressed(mask: np.ndarray | sparse.csr_array) -> sparse.csr_array:
    if sparse.issparse(mask):
        return mask
    # SciPy's own conversion goes through coordinates, and takes several times as long.
    columns = (np.flatnonzero(mask) % mask.shape[1]).astype(np.int32)
    pointers = np.append(0, np.count_nonzero(mask, axis=1).cumsum())
    pointers = pointers.astype(sparse.get_index_dtype(maxval=len(columns)))
    return sparse.csr_array((np.ones(len(columns), bool), columns, pointers), mask.shape)


def _list_lines(ones: sparse.csr_array, others: sparse.csr_array, implied: bool) -> Lines:
    start, split = ones.indptr + others.indptr.astype(np.int64), ones.indptr[1:].astype(np.int64)
    other = ones.indices
    if others.nnz:  # Side by side, each line's ones come before its other cells.
        other = sparse.hstack([ones, others], format="csr").indices % ones.shape[1]
    other = np.require(other, np.int32, ["C", "W"]).view(np.uint32)
    split += others.indptr[:-1]
    return Lines(start.astype(np.uint64), split.astype(np.uint64), other, float(implied))
