"""Judging whole rows against the rows that were fitted."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from robustmf._engine.state import record

# An odd row has this many cells at least, and its misfit is over this many deviations.
ODD_CELLS = 3
_ODD_MISFIT = 2.5
_ODD_PRIOR = 1e-3
# An odd row's misfit is taken to be anywhere within a factor of a thousand.
_LOG_RANGE = np.log(1000)


@record("table.usual_misfit")
class UsualMisfit(NamedTuple):
    """On a log scale, a usual row's misfit is normal and an odd row's is uniform."""

    centre: float
    spread: float

    @staticmethod
    def of(misfit: np.ndarray, n_seen: np.ndarray) -> "UsualMisfit":
        logs = _log(misfit[n_seen >= ODD_CELLS])
        # A handful of rows cannot say what is usual; Gaussian noise gives about these figures.
        usual, high = np.percentile(logs, [50, 84]) if len(logs) >= 20 else (-0.4, 0.0)
        return UsualMisfit(float(usual), float(max(high - usual, 0.2)))

    def odd_probability(
        self, misfit: np.ndarray, n_seen: np.ndarray, n_flagged: np.ndarray
    ) -> np.ndarray:
        """Whether each row is odd as a whole: far past the usual misfit, or mostly faults."""
        score = np.maximum(_log(misfit) - self.centre, 0) / self.spread
        odds = np.log(_ODD_PRIOR * self.spread * np.sqrt(2 * np.pi) / _LOG_RANGE) + score**2 / 2
        probability = expit(odds) * ((misfit > _ODD_MISFIT) & (n_seen >= ODD_CELLS))
        return np.where(n_flagged >= majority(n_seen), 1, probability)


@record("table.usual_surprise")
class UsualSurprise(NamedTuple):
    centre: np.ndarray
    spread: np.ndarray

    @staticmethod
    def of(surprises: np.ndarray) -> "UsualSurprise":
        # The lower half sets the scale, since odd rows may fill much of the upper.
        low, middle = np.percentile(surprises, [10, 50], axis=1, keepdims=True)
        return UsualSurprise(middle, np.maximum(middle - low, 1e-3))

    def oddness(self, surprises: np.ndarray, seen_share: np.ndarray) -> np.ndarray:
        """A row is as odd as its worst measure says.

        A tight cluster of odd rows is a group to a fine mixture, and a row that falls between two
        groups is ordinary to a coarse one.
        """
        return ((surprises - self.centre) / self.spread).max(axis=0) * np.sqrt(seen_share)


def majority(n_seen: np.ndarray) -> np.ndarray:
    """The number of a row's cells that must be wrong for the row to be."""
    return np.maximum(n_seen // 2 + 1, ODD_CELLS)


def _log(misfit: np.ndarray) -> np.ndarray:
    return np.log(np.clip(misfit, 1e-2, 1e30), dtype=float)
