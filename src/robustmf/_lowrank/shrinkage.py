"""Singular value thresholding, the proximal step of the nuclear norm.

A matrix here is (features, samples). Each feature's mean is taken out first and is not shrunk.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

# Directions followed beyond the kept ones, so that a component is seen before it matters.
SPARE = 6
_SINGLE_ROUNDING = 1e-7


class LowRank(NamedTuple):
    """`loadings.T @ coordinates + mean`; the loadings are orthonormal."""

    mean: np.ndarray  # (features, 1)
    loadings: np.ndarray
    coordinates: np.ndarray
    values: np.ndarray  # singular values, largest first
    threshold: float
    directions: np.ndarray  # of the shorter side, spare ones included: the next step's start

    def cells(self) -> np.ndarray:
        cells = self.loadings.T @ self.coordinates
        cells += self.mean
        return cells


def shrink(
    matrix: np.ndarray,
    threshold: float,
    previous: LowRank | None = None,
    most: int | None = None,
    accuracy: float = 1e-3,
    guess: np.ndarray | None = None,
) -> LowRank:
    """Minimise ½‖matrix - L - mean‖² + threshold ‖L‖*.

    The threshold is raised if more than `most` components would pass it. While the rank is low,
    one power step from the `previous` answer stands in for the whole decomposition. That never
    does worse than `previous`, and is exact once the iterations around it have settled. Rounding
    may move the answer by `accuracy` times the threshold. With no `previous` answer, `guess` may
    hold some directions of the shorter side, one a row.
    """
    mean = matrix.mean(axis=1, keepdims=True)
    centred = matrix - mean
    turned = len(centred) > centred.shape[1]
    wide = centred.T if turned else centred
    limit = len(wide) if most is None else most
    if previous is None:
        start = np.empty((0, len(wide))) if guess is None else guess
        count = SPARE + (SPARE if most is None else most)
    else:
        start, count = previous.directions, len(previous.directions)
    while 4 * count <= len(wide):
        fresh = np.random.default_rng(count).normal(size=(count - len(start), len(wide)))
        values, directions = _after_power_step(wide, np.vstack([start, fresh], dtype=np.float32))
        if values[-1] <= threshold or count > limit:
            break
        start, count = directions, 3 * count
    else:
        largest = np.inf if previous is None else previous.values[:1].sum()
        single = _SINGLE_ROUNDING * largest**2 < accuracy * threshold**2
        values, directions = _left_singular(wide, np.float32 if single else np.float64)
    threshold = max(threshold, float(values[limit : limit + 1].sum()))
    rank = np.count_nonzero(values > threshold)

    short, whole = directions[:rank], values[:rank, None]
    long = short @ wide / whole
    loadings, coordinates = (long, short) if turned else (short, long)
    kept = whole - threshold
    return LowRank(
        mean, loadings, coordinates * kept, kept[:, 0], threshold, directions[: rank + SPARE]
    )


def _after_power_step(wide: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    basis = np.linalg.qr(wide @ (start @ wide).T)[0].T
    values, rotation = _left_singular(basis @ wide, np.float64)
    return values, rotation @ basis


def _left_singular(wide: np.ndarray, precision: type) -> tuple[np.ndarray, np.ndarray]:
    """Singular values, largest first, and left vectors, one a row, from the Gram matrix."""
    wide = wide.astype(precision, copy=False)
    squares, vectors = linalg.eigh(wide @ wide.T, driver="evd", check_finite=False)
    values = np.sqrt(np.maximum(squares[::-1], 0))
    return values.astype(np.float32), vectors.T[::-1].astype(np.float32, order="C")
