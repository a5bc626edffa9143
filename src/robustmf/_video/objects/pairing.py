"""The assignment problem."""

import numpy as np

from robustmf._engine.jit import compiled


def best_pairs(fits: np.ndarray) -> np.ndarray:
    """Each row's own column, so that the fits add up to the most; -1 where none is above 0."""
    choices, contested = _favourites(fits)
    if contested:
        # Importing this takes a tenth of a short run, which may never need it.
        from scipy.optimize import linear_sum_assignment

        rows, columns = linear_sum_assignment(fits, maximize=True)
        choices[:] = -1
        choices[rows] = np.where(fits[rows, columns] > 0, columns, -1)
    return choices


@compiled
def _favourites(fits: np.ndarray) -> tuple[np.ndarray, bool]:
    choices, takers = np.empty(len(fits), np.int64), np.zeros(fits.shape[1], np.int64)
    contested = False
    for row in range(len(fits)):
        choices[row], best = -1, 0.0
        for column in range(fits.shape[1]):
            if fits[row, column] > best:
                choices[row], best = column, fits[row, column]
        if best > 0:
            takers[choices[row]] += 1
            contested |= takers[choices[row]] > 1
    return choices, contested
