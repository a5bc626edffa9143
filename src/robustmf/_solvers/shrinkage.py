"""Singular value thresholding, the proximal step of the nuclear norm.

A matrix here is (features, samples). Each feature's mean is taken out first and is not shrunk.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

# Directions followed beyond the kept ones, so that a component is seen before it matters.
SPARE = 6
# A float32 Gram matrix is accurate for singular values down to this share of the largest.
_SINGLE_PRECISION = 1e-2
_LEAST_VALUE = 1e-3
# A rough fit cuts standardised values here, and is good to about this variance.
ROUGH_REACH, ROUGH_NOISE = 3.0, 0.1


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

    def factors(self, rank: int) -> tuple[np.ndarray, np.ndarray]:
        """The samples' and the features' factor, of equal norms, with the intercept first.

        Components of zero are added to make up `rank`.
        """
        root = np.sqrt(self.values)[:, None]
        samples = np.pad(self.coordinates / root, ((1, 0), (0, 0)), constant_values=1)
        features = np.vstack([self.mean.T, self.loadings * root])
        padding = (0, rank - len(root)), (0, 0)
        return np.pad(samples, padding), np.pad(features, padding)


def shrink(
    matrix: np.ndarray, threshold: float, previous: LowRank | None = None, most: int | None = None
) -> LowRank:
    """Minimise ½‖matrix - L - mean‖² + threshold ‖L‖*.

    The threshold is raised if more than `most` components would pass it. While the rank is low,
    one power step from the `previous` answer stands in for the whole decomposition. That never
    does worse than `previous`, and is exact once the iterations around it have settled.
    """
    mean = matrix.mean(axis=1, keepdims=True)
    centred = matrix - mean
    turned = len(centred) > centred.shape[1]
    wide = centred.T if turned else centred
    if previous is None:
        count = SPARE + (SPARE if most is None else most)
        start = np.random.default_rng(0).standard_normal((count, len(wide)), np.float32)
    else:
        start = previous.directions
    limit = len(wide) if most is None else most

    values = None
    if 4 * len(start) <= len(wide):
        values, directions = _after_power_step(wide, start)
    if values is None or (values[-1] > threshold and len(values) <= limit):
        largest = np.inf if previous is None else previous.values[:1].sum()
        single = threshold > _SINGLE_PRECISION * largest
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


def rough_fit(data: np.ndarray, rank: int) -> LowRank:
    """A start for other methods: the leading components of standardised data with its peaks cut."""
    clipped = np.clip(data, -ROUGH_REACH, ROUGH_REACH)
    fit = shrink(np.nan_to_num(clipped), _LEAST_VALUE, most=rank)
    for _ in range(3):
        fit = shrink(np.where(np.isnan(data), fit.cells(), clipped), _LEAST_VALUE, fit, rank)
    return fit
