"""One side's bias: Newton steps on its logits, under a normal prior that is learned with them."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from robustmf._kernels.boolean_bias import newton_step
from robustmf._solvers.boolean.cells import Cells


class Bias(NamedTuple):
    rate: np.ndarray
    prior_mean: float
    prior_variance: float


def initial_bias(cells: Cells) -> tuple[Bias, Bias]:
    """Share the density of each line out between the two sides, as if there were no pattern."""
    overall = (cells.count_ones(0).sum() + 0.5) / (cells.count_observed(0).sum() + 1)
    rows, columns = (
        (cells.count_ones(axis) + 2) / (cells.count_observed(axis) + 2 / overall) / overall**0.5
        for axis in (0, 1)
    )
    balance = (np.quantile(columns, 0.95) / np.quantile(rows, 0.95)) ** 0.5
    return _with_prior(rows * balance), _with_prior(columns / balance)


def _with_prior(rate: np.ndarray) -> Bias:
    rate = np.clip(rate, 1e-5, 0.95)
    return Bias(rate, float(logit(rate).mean()), float(logit(rate).var()) + 0.1)


def flattened(bias: Bias) -> Bias:
    return _with_prior(np.full_like(bias.rate, bias.rate.mean()))._replace(prior_variance=0.5)


def improve(bias: Bias, sums: np.ndarray) -> tuple[Bias, float]:
    """Take one step from `tally`'s sums. Also returns what the bias adds to the log-evidence."""
    rate, mean, variance, evidence = newton_step(*bias, sums)
    return Bias(rate, mean, variance), evidence
