"""How likely a value is if the cell is sound, and if it is a fault. Units are standard."""

import math
from typing import NamedTuple

import numpy as np

from robustmf._table.model.tuning import SCORES, TUNING
from robustmf._table.model.warps import Warps

# Degrees of freedom of a sound cell about its expected value. Fifteen needs only squarings.
DOF = 15
_PEAK = math.exp(math.lgamma((DOF + 1) / 2) - math.lgamma(DOF / 2)) / math.sqrt(DOF * math.pi)


class Cells(NamedTuple):
    """What is known of some rows before any is compared with a group. The last axis is the rows."""

    x: np.ndarray
    # (views, columns, rows)
    z: np.ndarray
    slope: np.ndarray
    # The density of the value in its own column, whatever the rest of the row.
    marginal: np.ndarray
    # What a tenth of the value and ten times the value are, and how much each reading counts.
    slips: np.ndarray
    slip_weights: np.ndarray
    # Each category's level, numbered across all categories; a missing one holds its first.
    levels: np.ndarray
    # For the numbers, and then for the categories.
    missing: np.ndarray
    fold: np.ndarray

    def take(self, rows: np.ndarray) -> "Cells":
        return Cells(*(part.take(rows, axis=-1) for part in self))


def measure(
    warps: Warps, values: np.ndarray, codes: np.ndarray, categories: np.ndarray
) -> tuple[Cells, np.ndarray]:
    """The rows in order of their folds, and that order. `codes` count levels from zero."""
    fold = _folds(values)
    order = np.argsort(fold, kind="stable")
    values, codes = values.take(order, axis=1), codes.take(order, axis=1)
    x = warps.standard(values)
    z, slope = warps(x)
    slips = np.array([warps.standard(values * factor) for factor in (0.1, 10)], np.float32)
    # Nine in ten of the numbers that are ten times too large end in a zero.
    ending = np.where(warps.step > 0, 0.1 + 0.9 * warps.is_round(values) / warps.round_share, 1)
    up, nonzero = TUNING.slip_up_share, values != 0
    cells = Cells(
        x.astype(np.float32),
        z,
        slope,
        student(z[SCORES], np.float32(0.8)) * slope[SCORES],
        slips,
        np.array([0.1 * up * ending * nonzero, 10 * (1 - up) * nonzero], np.float32),
        np.searchsorted(categories, np.arange(len(codes)))[:, None] + np.maximum(codes, 0),
        np.vstack([np.isnan(values), codes < 0]),
        fold[order],
    )
    return cells, order


def _folds(values: np.ndarray) -> np.ndarray:
    """Each row's fold, from a hash of its numbers.

    So a fitted row is never judged by groups that saw it or a copy of it, however it comes back.
    """
    # Numbers that passed through float32 keep their folds.
    bits = np.where(np.isnan(values), 0, values.clip(-1e38, 1e38) + 0.0).astype(np.float32)
    words = bits.view(np.uint32).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (words ^ (words >> 29)).sum(axis=0) * np.uint64(0xBF58476D1CE4E5B9)
    return ((mixed >> 33) % TUNING.folds).astype(np.intp)


def student(residual: np.ndarray, variance: np.ndarray | np.float32) -> np.ndarray:
    """The density of Student's t with `DOF` degrees of freedom and this squared scale."""
    base = 1 / (1 + residual * residual / (DOF * variance))
    # The floor keeps the eighth power clear of subnormal numbers, which are slow.
    np.maximum(base, 1e-4, out=base)
    return np.square(np.square(np.square(base))) * (_PEAK / np.sqrt(variance))


def tail_density(residual: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Student's t with three degrees of freedom, as daily returns have."""
    scale = np.float32(3 * TUNING.tail_width) * variance
    return np.float32(2 / math.pi) / np.sqrt(scale) / np.square(1 + np.square(residual) / scale)


def fault_density(cells: Cells, expected: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """A fault is another row's value, a shift or a slipped decimal point, each as likely."""
    size = abs(cells.x - expected) + 1e-6
    # About half of a column is too near the true value to be a fault; the rest is twice as likely.
    fourth = np.square(np.square(np.minimum(size / TUNING.least_fault, 100)))
    swap = 2 * cells.marginal * (0.05 + fourth / (1 + fourth))
    shift = student(np.log(size / TUNING.shift), np.float32(TUNING.shift_range**2)) / (2 * size)
    stray = 1 / (np.pi * TUNING.shift * (1 + np.square(cells.x / TUNING.shift)))
    slip = (cells.slip_weights * student(cells.slips - expected, variance)).sum(axis=0)
    return (swap + shift + TUNING.stray_share * (stray - shift) + slip) / 3
