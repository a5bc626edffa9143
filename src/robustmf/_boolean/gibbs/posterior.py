"""What a fit ends with: averages over draws, predictions for cells, and memberships of new rows."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from robustmf._boolean.gibbs.bias import Bias, improve
from robustmf._boolean.gibbs.sampler import State, line_sums
from robustmf._boolean.gibbs.sampler_kernels import draw_memberships
from robustmf._boolean.lines import Lines, group_lines

GREEDY_SWEEPS, SAMPLED_SWEEPS = 4, 12


class Fit(NamedTuple):
    """Lists hold the rows' part and then the columns', each lines x patterns."""

    member: list[np.ndarray]
    probability: list[np.ndarray]
    bias: list[np.ndarray]
    # For each pattern, and last for the cells that no pattern covers.
    dropout: np.ndarray
    row_prior: tuple[float, float]
    evidence: float


def summarize(draws: Iterable[State]) -> Fit:
    """Average draws that hold the same patterns, though perhaps in another order."""
    totals: list[np.ndarray] = []
    for count, state in enumerate(draws, 1):  # noqa: B007
        order = np.argsort(state.label)
        parts = [
            *(probability[:, order] for probability in state.probability),
            *(bias.rate for bias in state.bias),
            state.dropout[np.append(order, -1)],
            np.array(state.evidence),
        ]
        totals = [a + b for a, b in zip(totals, parts, strict=True)] if totals else parts
    rows, columns, row_bias, column_bias, dropout, evidence = (total / count for total in totals)
    return Fit(
        [rows > 0.5, columns > 0.5],
        [rows, columns],
        [row_bias, column_bias],
        dropout,
        (state.bias[0].prior_mean, state.bias[0].prior_variance),
        float(evidence),
    )


def cell_probability(
    probability: list[np.ndarray],
    bias: list[np.ndarray],
    dropout: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
) -> np.ndarray:
    """P(cell is 1) at indexes that broadcast together, with the memberships averaged out."""
    shows = (1 - dropout).astype(np.float32)
    fires = np.full(np.broadcast_shapes(rows.shape, columns.shape), shows[-1])
    for k in np.argsort(shows[:-1]):  # Each pattern overrules the weaker ones.
        fires += probability[0][rows, k] * probability[1][columns, k] * (shows[k] - fires)
    return fires + (1 - fires) * bias[0][rows] * bias[1][columns]


def project(
    lines: Lines,
    components: np.ndarray,
    column_bias: np.ndarray,
    dropout: np.ndarray,
    share: np.ndarray,
    row_prior: tuple[float, float] | None,
) -> tuple[np.ndarray, float]:
    """Membership probabilities of new rows, and the rows' summed log-evidence.

    `share` is each pattern's prior. Every row gets the same random numbers, so its result depends
    on no other row.
    """
    order = np.argsort(dropout[:-1], kind="stable")
    dropout, share = dropout[np.append(order, -1)], share[order]
    groups, odds = group_lines(components.T.take(order, 1)), np.log(share / (1 - share))
    n_rows = len(lines.split)
    rate = np.full(n_rows, 1 / (1 + np.exp(-row_prior[0])) if row_prior else 0.0)
    member = np.zeros((n_rows, len(order)), bool)
    probability, total = np.zeros((2, *member.shape), np.float32)
    uniform = np.random.default_rng(0).random((SAMPLED_SWEEPS, 1, len(order)), np.float32)
    evidence = 0.0
    for sweep in range(-GREEDY_SWEEPS, SAMPLED_SWEEPS):
        draws = uniform[sweep] if sweep >= 0 else np.full_like(uniform[0], 0.5)
        _, surprise = draw_memberships(
            lines, groups, rate, column_bias, dropout, odds, draws, member, probability
        )
        sums, *_ = line_sums(lines, groups, rate, column_bias, dropout, member)
        rise = cost = 0.0
        if row_prior:
            (rate, *_), rise, cost = improve(Bias(rate, *row_prior), sums)
        if sweep >= 0:
            total += probability
            prior = member.sum(axis=0) @ odds + n_rows * np.log1p(-share).sum()
            evidence += sums[0].sum() + rise - cost + prior + surprise.sum()
    return total[:, np.argsort(order)] / SAMPLED_SWEEPS, evidence / SAMPLED_SWEEPS
