"""One Gaussian for a whole table with gaps, and the shrinkage that keeps it invertible."""

from typing import NamedTuple

import numpy as np

from robustmf._table.model.tuning import TUNING


class Completed(NamedTuple):
    """A view with its hidden cells filled, and the covariance that the filling leaves out."""

    z: np.ndarray
    unseen: np.ndarray


def diagonal(matrices: np.ndarray) -> np.ndarray:
    """A view that can be written to."""
    return np.einsum("...jj->...j", matrices)


def ridge(covariance: np.ndarray, n_rows: int, floor: np.ndarray) -> np.ndarray:
    """What to add to the diagonal: a share of the variance that the other columns leave each.

    A share of the whole variance would blur the tight relations, which find the most faults.
    """
    share = TUNING.ridge * len(covariance) / n_rows
    noise = diagonal(covariance) + floor
    for _ in range(3):
        precision = np.linalg.inv(covariance + np.diag(share * noise + floor))
        noise = 1 / diagonal(precision) / (1 + share)
    return share * noise + floor


def complete(
    views: np.ndarray, hidden: np.ndarray, start: list[Completed] | None, floors: np.ndarray
) -> list[Completed]:
    """Fill the hidden cells of each view by two steps of EM from `start`."""
    d, n = hidden.shape
    counts = hidden.sum(axis=0)
    # Rows with the same number of gaps are solved together.
    batches = []
    for count in np.unique(counts[counts > 0]):
        rows = np.flatnonzero(counts == count)
        columns = np.nonzero(hidden[:, rows].T)[1].reshape(-1, count)
        batches.append((rows[:, None], columns, columns[:, :, None] * d + columns[:, None]))

    def step(z: np.ndarray, unseen: np.ndarray, floor: np.ndarray) -> Completed:
        if not batches:
            return Completed(z, unseen)
        offset = z - z.mean(axis=1, keepdims=True)
        covariance = offset @ offset.T / n + unseen
        precision = np.linalg.inv(covariance + np.diag(ridge(covariance, n, floor)))
        gradient, total = precision @ offset, np.zeros(d * d)
        for rows, columns, pairs in batches:
            block = precision.take(pairs)
            doubt = np.linalg.inv(block) if block.shape[1] > 1 else 1 / block
            z[columns, rows] -= np.einsum("nab,nb->na", doubt, gradient[columns, rows])
            total += np.bincount(pairs.ravel(), doubt.ravel(), d * d)
        return Completed(z, total.reshape(d, d) / n)

    start = start or [Completed(np.zeros((d, n)), np.zeros((d, d)))] * len(views)
    return [
        step(*step(np.where(hidden, last.z, z), last.unseen, floor), floor)
        for z, last, floor in zip(views, start, floors, strict=True)
    ]
