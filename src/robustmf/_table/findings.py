"""From a decomposition to what a person wants to know: which cells and rows are wrong."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

# Half the cells of an odd row, and three at least, are this many deviations from expected.
_ODD_DISTANCE = 2.5
_ODD_CELLS = 3
_ODD_PRIOR = 1e-3
# An odd row's distance is taken to be anywhere within a factor of a thousand.
_LOG_RANGE = np.log(1000)


@dataclass
class Findings:
    """Cells are listed worst first. A cell of an odd row is not listed on its own."""

    expected: np.ndarray
    noise: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    probability: np.ndarray
    odd_rows: np.ndarray
    odd_probability: np.ndarray

    def mask(self) -> np.ndarray:
        flagged = np.zeros(self.expected.shape, bool)
        flagged[self.rows, self.columns] = True
        return flagged


def find(
    values: np.ndarray,
    coded: np.ndarray,
    low_rank: np.ndarray,
    log_odds: np.ndarray,
    noise: np.ndarray,
) -> Findings:
    """Judge `values`, whose `coded` cells hold a code for no reading and were hidden from the fit.

    `noise` has a deviation for each column.
    """
    observed = ~np.isnan(values) & ~coded
    mask = (log_odds > 0) & observed
    distance = np.minimum(np.abs(values - low_rank) / np.maximum(noise, 1e-300, dtype=float), 1e30)
    distance = distance.astype(np.float32)

    odd = _row_probability(np.where(observed, distance, 0), observed.sum(axis=1), mask.sum(axis=1))
    odd[2 * coded.sum(axis=1) > np.maximum((observed | coded).sum(axis=1), _ODD_CELLS)] = 1
    rows, columns = np.nonzero((mask | coded) & (odd <= 0.5)[:, None])
    probability = np.where(coded[rows, columns], 1, expit(log_odds[rows, columns].astype(float)))
    order = np.lexsort((-distance[rows, columns], -probability.round(4)))
    odd_rows = np.flatnonzero(odd > 0.5)
    odd_rows = odd_rows[np.argsort(-odd[odd_rows].round(4), kind="stable")]

    # A quantity that is seen often, and never below zero, is not expected there.
    sound = observed & ~mask
    floor = np.where((sound.sum(axis=0) >= 50) & ~(sound & (values < 0)).any(axis=0), 0, -np.inf)
    expected = np.maximum(low_rank, floor)
    cells = rows[order], columns[order], probability[order]
    return Findings(expected, noise, *cells, odd_rows, odd[odd_rows])


def _row_probability(distance: np.ndarray, n_seen: np.ndarray, n_flagged: np.ndarray) -> np.ndarray:
    """Whether a row's typical distance is far past the other rows', which may vary a lot."""
    probability = np.zeros(len(distance))
    judged = n_seen >= _ODD_CELLS
    if not judged.any():
        return probability
    rank = np.maximum(n_seen // 2 + 1, _ODD_CELLS)
    distance.sort(axis=1)
    typical = np.log(np.clip(distance[judged, -rank[judged]], 1e-2, 1e30))
    # A handful of new rows cannot say what is usual; Gaussian noise gives about these figures.
    usual, high = np.percentile(typical, [50, 84]) if len(typical) >= 20 else (-0.4, 0.0)
    spread = max(high - usual, 0.2)
    # On a log scale, a usual row's distance is normal and an odd row's is uniform.
    score = np.maximum(typical - usual, 0) / spread
    odds = np.log(_ODD_PRIOR * spread * np.sqrt(2 * np.pi) / _LOG_RANGE) + score**2 / 2
    probability[judged] = expit(odds) * (typical > np.log(_ODD_DISTANCE))
    probability[n_flagged >= rank] = 1
    return probability
