"""The values that each column could hold."""

from typing import NamedTuple

import numpy as np

from robustmf._engine.state import record
from robustmf._table.model.warps import rounding_step

# A column's list of values is taken as complete if under this share of its cells are one of a kind.
# That share estimates the chance that the next value is a new one (Good, 1953).
_NEW_VALUES = 0.05
# A void is this many times as wide as the mean step between a column's values.
_VOID = 20
# A column's least or greatest value is a bound if this share of the rows pile up on it.
_PILE = 0.005


@record("table.support")
class Support(NamedTuple):
    # NaN for a column that had no values, of which nothing can be expected.
    low: np.ndarray
    high: np.ndarray
    step: np.ndarray
    # The ends of an empty range between two parts of a column, such as none and a dose; or NaN.
    void: np.ndarray
    # The columns that keep to a list of values, such as a survey's scale, and those lists.
    listed: list[int]
    lists: list[np.ndarray]
    # The ends that no row can pass, such as 0 or a humidity of 100; infinite where there is none.
    bounds: np.ndarray | None = None

    def is_outside(self, values: np.ndarray) -> np.ndarray:
        return (values < self.low) | (values > self.high)

    def nearest(self, expected: np.ndarray, beyond: np.ndarray) -> None:
        """Move each value to the nearest that its column could hold.

        Rows that are `beyond` the fitted ones, as in a growing series, keep only to the bounds.
        """
        # Dividing by a power of ten gives the very number that its digits would be read as.
        scale = np.round(1 / np.where(self.step, self.step, 1))
        rounded = (self.step > 0).ravel()
        bounds = (self.low, self.high) if self.bounds is None else self.bounds
        unconfined = np.clip(expected[:, beyond], *bounds)
        np.clip(expected, self.low, self.high, out=expected)
        expected[:, beyond] = unconfined
        below, above = self.void
        inside = (below < expected) & (expected < above)
        np.copyto(expected, np.where(2 * expected < below + above, below, above), where=inside)
        for column in np.flatnonzero(rounded).tolist():
            expected[column] = np.round(expected[column] * scale[column]) / scale[column] + 0.0
        for column, values in zip(self.listed, self.lists, strict=True):
            own = expected[column]
            nearest = values[np.searchsorted(values[1:] + values[:-1], 2 * own)]
            np.copyto(own, nearest, where=(values[0] <= own) & (own <= values[-1]))


def fit_support(sound: np.ndarray) -> Support:
    """Learn from a table in which the faults are NaN."""
    ordered = np.sort(sound)
    count = np.count_nonzero(~np.isnan(ordered), axis=1, keepdims=True)
    rises = np.pad(ordered[:, 1:] != ordered[:, :-1], ((0, 0), (1, 1)), constant_values=True)
    first = rises[:, :-1] & ~np.isnan(ordered)
    lone = np.count_nonzero(first & rises[:, 1:], axis=1)
    listed = np.flatnonzero(lone < _NEW_VALUES * count.ravel()).tolist()
    ends = np.array([ordered[:, :1], np.take_along_axis(ordered, count - 1, 1)])
    piled = (ordered == ends).sum(axis=2, keepdims=True) >= np.maximum(_PILE * count, 3)
    open_ends = [np.where(ends[0] >= 0, 0, -np.inf), np.full(count.shape, np.inf)]
    return Support(
        ends[0],
        ends[1],
        rounding_step(ordered, count),
        _void(ordered, count),
        listed,
        [ordered[column, first[column]] for column in listed],
        np.where(piled, ends, open_ends),
    )


def _void(ordered: np.ndarray, count: np.ndarray) -> np.ndarray:
    """The widest step among the middle nine tenths of each column, if it is wide enough."""
    places = np.arange(ordered.shape[1])
    middle = (places >= 0.05 * count) & (places < 0.95 * count - 1)
    steps = np.where(middle, np.diff(ordered, append=np.nan), 0)
    widest = steps.argmax(axis=1, keepdims=True)
    ends = np.array(
        [np.take_along_axis(ordered, widest + k * middle.any(1)[:, None], 1) for k in (0, 1)]
    )
    usual = steps.sum(axis=1, keepdims=True) / np.maximum((steps > 0).sum(axis=1, keepdims=True), 1)
    return np.where(ends[1] - ends[0] > _VOID * usual, ends, np.nan)
