"""Which cells of a row are the faults.

One fault makes the other cells of its row look wrong too. So the worst cell is hidden and the row
is judged again, and the two accounts, with and without that fault, share the probability.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from robustmf._table.model.densities import Cells
from robustmf._table.model.ensemble import Ensemble, Predictions
from robustmf._table.model.tuning import TUNING

# Log-odds. Float64 cannot tell a probability that is nearer to one from one.
_CERTAIN = 30


class Blame(NamedTuple):
    """The last axis is the rows."""

    log_odds: np.ndarray
    # These four are what the row says once its faults are hidden.
    expected: np.ndarray
    deviation: np.ndarray
    level_probability: np.ndarray
    row_distance: np.ndarray
    group: np.ndarray
    # The log of the sum of the odds of every account of the row, the faultless one included.
    log_evidence: np.ndarray


def blame(
    ensemble: Ensemble, cells: Cells, hidden: np.ndarray, predictions: Predictions, depth: int
) -> Blame:
    """Judge the cells, hiding up to `depth` more in each row. `predictions` go with `hidden`."""
    consensus = ensemble.combine(cells, predictions)
    odds = np.divide(consensus.fault, consensus.sound, dtype=float)
    odds *= (ensemble.rates / (1 - ensemble.rates))[:, None]
    shown_odds = np.where(hidden, 0, odds)
    result = Blame(
        np.log(odds),
        *consensus[:3],
        predictions.row_distance,
        predictions.group,
        np.log1p(shown_odds.sum(axis=0)),
    )
    rows = np.flatnonzero(shown_odds.max(axis=0) > TUNING.suspect)
    if not (depth and len(rows)):
        return result

    rivals, suspects, fewer = shown_odds[:, rows], cells.take(rows), hidden[:, rows]
    worst = rivals.argmax(axis=0), np.arange(len(rows))
    fewer[worst] = True
    without = blame(ensemble, suspects, fewer, ensemble.predict(suspects, fewer), depth - 1)
    guilty = np.log(rivals[worst]) + without.log_evidence
    rivals[worst] = 0
    innocent = np.log1p(rivals.sum(axis=0))
    result.log_evidence[rows] = evidence = np.logaddexp(guilty, innocent)
    guilt = np.exp(guilty - evidence)
    probability = rivals * np.exp(-evidence) + guilt * expit(without.log_odds)
    log_odds = logit(probability.clip(1e-30, expit(_CERTAIN)))
    log_odds = np.where(fewer | (probability > expit(_CERTAIN - 1)), without.log_odds, log_odds)
    # Two faults can frame a sound cell, which is cleared once they are hidden too.
    log_odds[worst] = np.minimum(log_odds[worst], guilty - innocent)
    result.log_odds[:, rows] = log_odds
    for whole, part in zip(result[1:-1], without[1:-1], strict=True):
        whole[..., rows[guilt > 0.5]] = part[..., guilt > 0.5]
    return result


def blame_rows(ensemble: Ensemble, cells: Cells) -> tuple[Blame, Predictions]:
    """Judge rows from the start. The predictions are those before any fault is hidden."""
    predictions = ensemble.predict(cells, cells.missing)
    depth = 2 + len(cells.missing) // 4
    return blame(ensemble, cells, cells.missing, predictions, depth), predictions
