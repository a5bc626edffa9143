"""The memberships of rows that the model was not fitted to."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from robustmf._boolean.cells import Cells
from robustmf._boolean.gibbs.bias import Bias, improve
from robustmf._boolean.gibbs.sampler import line_sums
from robustmf._boolean.gibbs.sampler_kernels import draw_memberships
from robustmf._boolean.lines import Groups, group_lines
from robustmf._boolean.tuning import TUNING


class RowModel(NamedTuple):
    """The distribution of a row. Patterns come strongest first."""

    columns: Groups
    column_bias: np.ndarray
    dropout: np.ndarray
    # The prior probability of each membership.
    share: np.ndarray
    # The mean and variance of the logit of a row's bias, if rows have one.
    bias_prior: tuple[float, float] | None
    min_ones: int


def place_rows(cells: Cells, model: RowModel) -> tuple[np.ndarray, float]:
    """Membership probabilities of the rows, and their summed log-evidence.

    Every row gets the same random numbers, so its result depends on no other row.
    """
    n_rows, n_patterns = cells.shape[0], len(model.share)
    rate = np.full(n_rows, expit(model.bias_prior[0]) if model.bias_prior else 0.0)
    member = np.zeros((n_rows, n_patterns), bool)
    likeliest = np.full((1, n_patterns), 0.5, np.float32)
    for _ in range(TUNING.greedy_sweeps):
        probability, _ = _sweep(cells, model, likeliest, member, rate)

    uniform = np.random.default_rng(0).random((TUNING.sampled_sweeps, 1, n_patterns), np.float32)
    sure = (np.minimum(probability, 1 - probability) < TUNING.sure).all(axis=1)
    evidence = 0.0
    for chosen, thresholds in ((sure, [likeliest]), (~sure, uniform)):
        if len(rows := np.flatnonzero(chosen)):
            part, start = cells.take(rows), (member[rows], rate[rows])
            probability[rows] = 0
            for threshold in thresholds:
                drawn, nats = _sweep(part, model, threshold, *start)
                probability[rows] += drawn / len(thresholds)
                evidence += nats / len(thresholds)
    return probability.clip(0, 1), evidence


def _sweep(
    cells: Cells, model: RowModel, thresholds: np.ndarray, member: np.ndarray, rate: np.ndarray
) -> tuple[np.ndarray, float]:
    """Update `member` and `rate` in place. Returns the probabilities and the log-evidence."""
    rates, odds = (rate, model.column_bias, model.dropout), logit(model.share)
    probability = np.empty(member.shape, np.float32)
    _, surprise, count, _ = draw_memberships(
        *(cells.rows, group_lines(member), model.columns, *rates),
        *(odds, model.min_ones, thresholds, member, probability),
    )
    sums, *_ = line_sums(cells.rows, group_lines(member), model.columns, *rates, member)
    evidence = sums[0].sum() + count @ odds + len(rate) * np.log1p(-model.share).sum()
    if model.bias_prior:
        bias, rise, cost = improve(Bias(rate, *model.bias_prior), sums)
        rate[:], evidence = bias.rate, evidence + rise - cost
    return probability, float(evidence + surprise.sum())
