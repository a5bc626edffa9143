"""Kinds of row that are too rare to get a Gaussian group, such as a small site among sixty.

Faults fall on any row. So if several flagged cells of a column are alike, and another column picks
out just those rows, they are no faults.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robustmf._engine.state import record
from robustmf._table.model.opinion import Opinion
from robustmf._table.model.tuning import SERIES, TUNING


@record("table.precedent")
class Precedent(NamedTuple):
    """`column` may lie within `allowed` in the rows where `witness` lies within `known_by`."""

    column: int
    allowed: tuple[float, float]
    # A number, or a category by its level.
    witness: int
    known_by: tuple[float, float]


def find_precedents(
    values: np.ndarray, codes: np.ndarray, opinion: Opinion, positions: np.ndarray | None
) -> list[Precedent]:
    """`positions` are the rows' places in a series, where a burst of faults is alike too."""
    columns, sets, allowed = _alike_flags(values, opinion)
    if positions is not None:
        apart = np.ptp(positions[sets], axis=1) > SERIES.longest_burst
        columns, sets, allowed = columns[apart], sets[apart], allowed[apart]
    found: list[Precedent] = []
    for witness, line in enumerate(_with_levels(values, codes)):
        lows, highs, ordered = line[sets].min(axis=1), line[sets].max(axis=1), np.sort(line)
        covered = np.searchsorted(ordered, highs, "right") - np.searchsorted(ordered, lows)
        narrow = (covered <= TUNING.most_kind * len(line)) & (columns != witness) & (lows <= highs)
        for index in np.flatnonzero(narrow).tolist():
            column, low, high = int(columns[index]), float(lows[index]), float(highs[index])
            picked = values[column, _within(line, (low, high))]
            if _within(picked, allowed[index]).mean() > TUNING.kind_purity:
                known_by = 2 * low - high, 2 * high - low
                found.append(Precedent(column, tuple(allowed[index].tolist()), witness, known_by))
    return found


def _alike_flags(values: np.ndarray, opinion: Opinion) -> tuple[np.ndarray, ...]:
    """Sets of a few flagged cells with about one value: their column, rows and range."""
    columns, rows = np.nonzero(opinion.log_odds[: len(values)] > 0)
    order = np.lexsort((values[columns, rows], columns))
    firsts = np.arange(len(order) - TUNING.least_kind + 1)
    members = order[firsts[:, None] + np.arange(TUNING.least_kind)]
    columns, rows = columns[members], rows[members]
    own = values[columns, rows]
    slack = TUNING.kind_slack * abs(own - opinion.expected[columns, rows]).min(axis=1)
    alike = (columns[:, 0] == columns[:, -1]) & (own[:, -1] - own[:, 0] <= slack)
    return columns[alike, 0], rows[alike], np.c_[own[:, 0] - slack, own[:, -1] + slack][alike]


def excuse(
    precedents: Sequence[Precedent], values: np.ndarray, codes: np.ndarray, opinion: Opinion
) -> None:
    """Clear the flagged cells that have a precedent. They are expected as they are."""
    for column, allowed, witness, known_by in precedents:
        rows = np.flatnonzero(opinion.log_odds[column] > 0)
        cells = _with_levels(values[:, rows], codes[:, rows])
        rows = rows[_within(cells[column], allowed) & _within(cells[witness], known_by)]
        opinion.log_odds[column, rows] = TUNING.excused
        opinion.expected[column, rows], opinion.deviation[column, rows] = values[column, rows], 0


def _with_levels(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return np.vstack([values, np.where(codes < 0, np.nan, codes)])


def _within(values: np.ndarray, ends: tuple[float, float] | np.ndarray) -> np.ndarray:
    return (values >= ends[0]) & (values <= ends[1])
