"""Robust standardisation of each feature, which makes every model blind to units."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from robustmf._engine.portable import Array, to_host

# Enough rows to place a median; the models refine the mean and the noise themselves.
SAMPLE_ROWS = 512
_FEW_VALUES = 64
SUMMARY_CELLS, _CACHED_CELLS = 1 << 20, 1 << 16
MAD_TO_DEVIATION = 1.4826
# Standardised values stop here, so that their squares and weights stay inside float32.
LARGEST = 1e6
# The scale that marks a feature with no observed cell. It is under that of a column of zeros.
_UNSEEN_SCALE = 1e-13


class Scaling(NamedTuple):
    center: Array
    scale: Array
    # The least noise that a feature of few distinct values can have, in units of `scale`.
    resolution: Array

    def standardize(self, block: Array) -> Array:
        """A block of samples x features in standard units, as float32."""
        standard = block - np.asarray(self.center, like=block)
        standard /= np.asarray(self.scale, like=block)
        return np.clip(standard, -LARGEST, LARGEST, out=standard).astype(np.float32)

    def for_new_rows(self) -> "Scaling":
        """Makes a feature missing if it was never observed: nothing is known to judge it by."""
        unseen = (self.center == 0) & (self.scale == _UNSEEN_SCALE)
        return self._replace(scale=np.where(unseen, np.nan, self.scale))


def sample_rows(n_samples: int, count: int = SAMPLE_ROWS) -> np.ndarray:
    """Rows spread by the golden ratio, which no period in the data can line up with."""
    if n_samples <= count:
        return np.arange(n_samples)
    return np.unique((np.arange(count) * (5**0.5 - 1) / 2 % 1 * n_samples).astype(int))


def summarize_sample(X: Array) -> np.ndarray:
    rows = sample_rows(len(X))
    width = (_CACHED_CELLS if isinstance(X, np.ndarray) else SUMMARY_CELLS) // len(rows)
    blocks = (X[:, a : a + width][rows] for a in range(0, X.shape[1], width))
    return np.concatenate([to_host(summarize(block)) for block in blocks], axis=1)


def summarize_columns(X: Array, columns: np.ndarray) -> np.ndarray:
    width = max(1, SUMMARY_CELLS // len(X))
    blocks = (X[:, columns[a : a + width]] for a in range(0, len(columns), width))
    return np.concatenate([to_host(summarize(block)) for block in blocks], axis=1)


def robust_scaling(
    X: Array,
    of_sample: Callable[[Array], np.ndarray] = summarize_sample,
    of_columns: Callable[[Array, np.ndarray], np.ndarray] = summarize_columns,
) -> Scaling:
    """Median and median absolute deviation of each column, on the host; NaN is missing."""
    summary = of_sample(X)
    # A column that is mostly missing or constant may show its spread only in other rows.
    unsure = np.flatnonzero(summary[3] < _FEW_VALUES)
    if len(X) > SAMPLE_ROWS and len(unsure):
        summary[:, unsure] = of_columns(X, unsure)
    return Scaling(*summary[:3])


def summarize(block: Array) -> Array:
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
    scale = MAD_TO_DEVIATION * typical * np.where(tied, np.sqrt(share), 1)
    scale = np.where(moved > 0, scale, np.where(center == 0, 1e-12, 1e-12 * abs(center)))
    scale = np.where(seen > 0, scale, _UNSEEN_SCALE)

    gaps = np.diff(values, axis=1, append=np.inf)
    step = np.where(gaps > 0, gaps, np.inf).min(axis=1)
    resolution = np.where(tied, 0.7, np.minimum(step / 12**0.5 / scale, 0.7))
    return np.stack([center, scale, resolution, moved])


def _median(ordered: Array, start: Array, stop: Array) -> Array:
    """The median of `ordered[i, start[i]:stop[i]]` for each sorted row."""
    rows = np.arange(len(ordered), like=ordered)
    low, high = (np.clip((start + stop - k) // 2, 0, ordered.shape[1] - 1) for k in (1, 0))
    return ordered[rows, low] / 2 + ordered[rows, high] / 2
