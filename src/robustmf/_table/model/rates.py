"""How many of a table's far cells are faults, and how many belong to its columns' tails."""

import numpy as np
from scipy.special import expit, logit

from robustmf._table.model.ensemble import Consensus
from robustmf._table.model.tuning import TUNING

# EM alone would take hundreds of steps, so its first ones are lengthened.
_STRIDES = np.linspace(14, 1, 15).tolist()


def fault_rates(faults: np.ndarray, seen: np.ndarray, n_numbers: int) -> np.ndarray:
    """The numbers share a rate, so that no column's heavy tail can pass for a run of faults."""

    def rate(faults: np.ndarray, seen: np.ndarray, most: float) -> np.ndarray:
        # The prior is worth half a fault.
        return np.minimum((faults + 0.5) / (seen + 0.5 / TUNING.first_rate), most)

    shared = rate(faults[:n_numbers].sum(), seen[:n_numbers].sum(), TUNING.most_rate)
    own = rate(faults[n_numbers:], seen[n_numbers:], TUNING.most_category_rate)
    return np.r_[np.full(n_numbers, shared), own]


def fit_tails(
    x: np.ndarray, seen: np.ndarray, sound: np.ndarray, consensus: Consensus, rate: float
) -> tuple[np.ndarray | None, float]:
    """Each number's share of heavy tail, and the fault rate that is left.

    Far cells are taken for faults unless the near ones are peaked, as those of a heavy tail are,
    and the tails explain the whole table much better.
    """
    if not _is_peaked(np.where(seen, abs(x - consensus.expected), np.nan)):
        return None, rate
    tail, fault = consensus.tail, consensus.fault[: len(x)]

    def density(tails: np.ndarray | float, rate: float) -> np.ndarray:
        return (1 - rate) * (sound + tails * (tail - sound)) + rate * fault + 1e-30

    tails, left = np.full((len(sound), 1), 0.3, np.float32), rate
    for stride in _STRIDES:
        inverse = seen / density(tails, left)
        heavy, light = ((each * inverse).sum(axis=1, keepdims=True) for each in (tail, sound))
        lead = heavy / (light * (1 + TUNING.tail_cost) + TUNING.weight_prior)
        tails = expit(logit(tails) + stride * np.log(lead.clip(0.8, 1.25))).clip(1e-4, 0.99)
        faults = left * (fault * inverse).sum(axis=1)
        left = float(fault_rates(faults, seen.sum(axis=1), len(x))[0])
    gain = np.log(density(tails, left) / density(0, rate))[seen].sum()
    return (tails.ravel(), left) if gain > TUNING.tail_gain else (None, rate)


def _is_peaked(distances: np.ndarray) -> bool:
    """By the kurtosis of the cells that are too near to be faults."""
    middle = (~np.isnan(distances)).sum(axis=1, keepdims=True) // 2
    spreads = 1.4826 * np.take_along_axis(np.sort(distances), middle, 1) + 1e-9
    scores = distances / spreads
    squares = np.square(scores[scores < TUNING.body])
    return len(squares) * np.square(squares).sum() > TUNING.peaked * squares.sum() ** 2
