"""Robust standardisation of each feature, which makes every model blind to units."""

from typing import NamedTuple

import numpy as np

from robustmf._kernels.portable import Array

# Enough rows to place a median; the models refine the mean and the noise themselves.
SAMPLE_ROWS = 512
_FEW_VALUES = 64
_BLOCK_CELLS = 1 << 20
_MAD_TO_DEVIATION = 1.4826
# Standardised values stop here, so that their squares and weights stay inside float32.
LARGEST = 1e6


class Scaling(NamedTuple):
    center: Array
    scale: Array
    # The least noise that a feature of few distinct values can have, in units of `scale`.
    resolution: Array

    def standardize(self, block: Array) -> Array:
        """A block of samples x features in standard units, as float32."""
        standard = block - self.center
        standard /= self.scale
        return np.clip(standard, -LARGEST, LARGEST, out=standard).astype(np.float32)


def sample_rows(n_samples: int) -> np.ndarray:
    """Rows spread by the golden ratio, which no period in the data can line up with."""
    if n_samples <= SAMPLE_ROWS:
        return np.arange(n_samples)
    return np.unique((np.arange(SAMPLE_ROWS) * (5**0.5 - 1) / 2 % 1 * n_samples).astype(int))


def robust_scaling(X: Array) -> Scaling:
    """Median and median absolute deviation of each column; NaN is missing."""
    rows = sample_rows(len(X))
    width = _BLOCK_CELLS // len(rows)
    blocks = [_summarize(X[:, a : a + width][rows]) for a in range(0, X.shape[1], width)]
    summary = np.concatenate(blocks, axis=1)
    if len(rows) < len(X):
        # A column that is mostly missing or constant may show its spread only in other rows.
        unsure = np.flatnonzero(summary[3] < _FEW_VALUES)
        width = max(1, _BLOCK_CELLS // len(X))
        for a in range(0, len(unsure), width):
            summary[:, unsure[a : a + width]] = _summarize(X[:, unsure[a : a + width]])
    return Scaling(*summary[:3])


def _summarize(block: Array) -> Array:
    """Rows: center, scale, resolution, and the count of values that are off the center."""
    values = block.T.astype(np.float64, order="C")
    values[np.isinf(values)] = np.nan  # Reported, with its place, when the tiles are cut.
    values.sort(axis=1)
    seen = (values == values).sum(axis=1)
    center = np.nan_to_num(_median(values, 0, seen))
    deviations = abs(values - center[:, None])
    deviations.sort(axis=1)
    moved = (deviations > 0).sum(axis=1)

    # Where a value repeats in over half the rows the usual deviation is zero. The others' typical
    # distance, shrunk by their rarity, stands in: a common second value is then no outlier.
    share = moved / np.maximum(seen, 1)
    tied = share <= 0.5
    typical = _median(deviations, np.where(tied, seen - moved, 0), seen)
    scale = _MAD_TO_DEVIATION * typical * np.where(tied, np.sqrt(share), 1)
    scale = np.where(moved > 0, scale, np.where(center == 0, 1e-12, 1e-12 * abs(center)))

    gaps = np.diff(values, axis=1, append=np.inf)
    step = np.where(gaps > 0, gaps, np.inf).min(axis=1)
    resolution = np.where(tied, 0.7, np.minimum(step / 12**0.5 / scale, 0.7))
    return np.stack([center, scale, resolution, moved])


def _median(ordered: Array, start: Array, stop: Array) -> Array:
    """The median of `ordered[i, start[i]:stop[i]]` for each sorted row."""
    rows = np.arange(len(ordered), like=ordered)
    low, high = (np.clip((start + stop - k) // 2, 0, ordered.shape[1] - 1) for k in (1, 0))
    return ordered[rows, low] / 2 + ordered[rows, high] / 2
