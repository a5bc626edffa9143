"""Which other cells of its row say that a cell is wrong."""

import numpy as np
from scipy.special import ndtri

_MOST = 3
_LEAST_CORRELATION = 0.3
# Each column with a flag costs a pass over the sample, so a very wide table's last go without.
_MOST_COLUMNS = 500
SAMPLE_ROWS = 500


def find_witnesses(
    sample: np.ndarray,
    trusted: np.ndarray,
    cells: tuple[np.ndarray, np.ndarray],
    values: np.ndarray,
    expected: np.ndarray,
) -> list[list[int]]:
    """For each cell, the closest kin of its column that each point nearer to what was expected.

    `sample` is some cleaned rows, and `trusted` the table's numbers with NaN for the faults; both
    have a column a row. `cells` are columns and rows, with their `values` and `expected` values.
    """
    (columns, rows), d = cells, len(trusted)
    if not len(rows):
        return []
    found, counts = np.zeros((len(rows), _MOST), int), np.zeros(len(rows), int)
    ordered = np.sort(sample)

    def scores(column: int, x: np.ndarray) -> np.ndarray:
        ranks = sum(np.searchsorted(ordered[column], x, side) for side in ("left", "right"))
        return np.where(np.isnan(x), np.nan, ndtri((ranks + 1) / (2 * sample.shape[1] + 2)))

    standard = _standardised(np.array([scores(j, sample[j]) for j in range(d)]))
    for column in list(dict.fromkeys(columns.tolist()))[:_MOST_COLUMNS]:
        own = np.flatnonzero(columns == column)
        if column < d:
            cases = [
                (own, standard[column], scores(column, expected[own]), scores(column, values[own]))
            ]
        else:
            # A category is asked one level at a time: is the row in the expected level or not?
            cases = []
            for level in np.unique(expected[own]):
                inside = _standardised((sample[column] == level)[None].astype(float))[0]
                cases.append((own[expected[own] == level], inside, inside.max(), inside.min()))
        for chosen, target, right, wrong in cases:
            correlation = standard @ target / len(target)
            for other in np.argsort(-abs(correlation))[: 3 * _MOST].tolist():
                if other != column and abs(correlation[other]) >= _LEAST_CORRELATION:
                    says = correlation[other] * scores(other, trusted[other, rows[chosen]])
                    agree = chosen[
                        (abs(says - right) < abs(says - wrong)) & (counts[chosen] < _MOST)
                    ]
                    found[agree, counts[agree]] = other
                    counts[agree] += 1
    return [others[:count] for others, count in zip(found.tolist(), counts.tolist(), strict=True)]


def _standardised(rows: np.ndarray) -> np.ndarray:
    rows = np.nan_to_num(rows)
    return (rows - rows.mean(axis=1, keepdims=True)) / (rows.std(axis=1, keepdims=True) + 1e-9)
