"""Kinds of row that are too rare to get a Gaussian group, such as a small site among sixty.

Faults fall on any row. So if several flagged cells of a column are alike, and another column picks
out just those rows, they are no faults.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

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
    cells, size = _with_levels(values, codes), TUNING.least_kind
    ordered, most = np.sort(cells), TUNING.most_kind * values.shape[1]
    found: list[Precedent] = []
    for column, own in enumerate(values):
        flagged = np.flatnonzero(opinion.log_odds[column] > 0)
        if len(flagged) < size:
            continue
        # Each set is a few flagged rows that are neighbours by their value.
        sets = sliding_window_view(flagged[np.argsort(own[flagged])], size)
        slack = TUNING.kind_slack * abs(own - opinion.expected[column])[sets].min(axis=1)
        alike = np.ptp(own[sets], axis=1) <= slack
        if positions is not None:
            alike &= np.ptp(positions[sets], axis=1) > SERIES.longest_burst
        sets, slack = sets[alike], slack[alike]
        allowed = np.c_[own[sets[:, 0]] - slack, own[sets[:, -1]] + slack]
        lows, highs = cells[:, sets].min(axis=2), cells[:, sets].max(axis=2)
        # A set with a gap counts as covering the whole column.
        covered = np.array(
            [
                np.searchsorted(line, high, "right") - np.searchsorted(line, np.fmax(low, -np.inf))
                for line, low, high in zip(ordered, lows, highs, strict=True)
            ]
        )
        covered[column] = values.shape[1]
        for index in np.flatnonzero(covered.min(axis=0) <= most).tolist():
            witness = int(covered[:, index].argmin())
            low, high = float(lows[witness, index]), float(highs[witness, index])
            picked = own[_within(cells[witness], (low, high))]
            if _within(picked, allowed[index]).mean() > TUNING.kind_purity:
                known_by = 2 * low - high, 2 * high - low
                found.append(Precedent(column, tuple(allowed[index].tolist()), witness, known_by))
    return found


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
