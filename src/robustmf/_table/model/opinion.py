"""What a model of the cells says about some rows."""

from typing import NamedTuple

import numpy as np

# The log-odds of a cell that is not judged.
NO_FAULT = -30.0


class Opinion(NamedTuple):
    """The last axis is the rows. Columns are the numbers and then the categories."""

    # In the table's units; for a category, the number of its level.
    expected: np.ndarray
    log_odds: np.ndarray
    # How many standard deviations each number is from what was expected.
    deviation: np.ndarray
    # The root mean square of a row's deviations, once its faults are left out.
    misfit: np.ndarray
    # Several measures of how unusual each row is, each on a scale of its own.
    surprises: np.ndarray
    population: np.ndarray


def extremity(scores: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """A surprise that needs no model: how far out in their own columns a row's numbers are."""
    squares = np.where(missing, 0, np.square(scores.clip(-6, 6)))
    return np.log1p(squares.sum(axis=0, dtype=float) / np.maximum((~missing).sum(axis=0), 1))
