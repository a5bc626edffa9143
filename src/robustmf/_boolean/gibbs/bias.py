"""One side's bias: Newton steps on its logits, under a normal prior that is learned with them."""

from typing import NamedTuple

import numpy as np
from scipy.special import logit

from robustmf._boolean.cells import Cells
from robustmf._boolean.gibbs.bias_kernels import newton_step


class Bias(NamedTuple):
    rate: np.ndarray
    prior_mean: float
    prior_variance: float


def initial_bias(cells: Cells) -> tuple[Bias, Bias]:
    """Share the density of each line out between the two sides, as if there were no pattern."""
    overall = cells.density
    rows, columns = (
        (cells.count_ones(axis) + 2) / (cells.count_observed(axis) + 2 / overall) / overall**0.5
        for axis in (0, 1)
    )
    balance = (np.quantile(columns, 0.95) / np.quantile(rows, 0.95)) ** 0.5
    return _with_prior(rows * balance), _with_prior(columns / balance)


def _with_prior(rate: np.ndarray) -> Bias:
    rate = np.clip(rate, 1e-6, 0.95)
    logits = logit(rate)
    return Bias(rate, float(logits.mean()), max(float(logits.var()), 0.5))


def flattened(bias: Bias, share: float) -> Bias:
    """Move every rate this share of the way to their mean."""
    return _with_prior(bias.rate + share * (bias.rate.mean() - bias.rate))


def improve(bias: Bias, sums: np.ndarray) -> tuple[Bias, float, float]:
    """Take one step from `tally`'s sums. Also returns the rise and the cost, as the kernel does."""
    rate, mean, variance, rise, cost = newton_step(*bias, sums)
    return Bias(rate, mean, variance), rise, cost
