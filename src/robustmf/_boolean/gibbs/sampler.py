"""Sweeps over the memberships of a given set of patterns, and the evidence for those patterns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaln

from robustmf._boolean.cells import Cells
from robustmf._boolean.gibbs.bias import Bias, improve, initial_bias
from robustmf._boolean.gibbs.sampler_kernels import add_background, draw_memberships, tally
from robustmf._boolean.lines import Groups, Lines, group_lines
from robustmf._boolean.tuning import TUNING

# As a share of the uncovered cells' dropout: a pattern only ever adds ones.
MOST_DROPOUT = 0.999
NO_CHANCE = np.zeros(0, np.float32)

# Given one side's memberships, the probability that each must exceed to be on after the sweep.
Thresholds = Callable[[np.ndarray], np.ndarray]


def likeliest(member: np.ndarray) -> np.ndarray:
    """Iterated conditional modes: each membership takes its likelier value."""
    return np.full((1, member.shape[1]), 0.5, np.float32)


def unchanged(member: np.ndarray) -> np.ndarray:
    return np.where(member, np.float32(-1), np.float32(2))


def drawn(rng: np.random.Generator) -> Thresholds:
    """Gibbs sampling."""
    return lambda member: rng.random(member.shape, np.float32)


class Model(NamedTuple):
    fit_bias: bool
    # A line can be in a pattern only if this many of its cells there are ones, or missing.
    min_ones: int = 0
    # Nats that a pattern must earn beyond the cost of naming its rows and columns.
    penalty: float = 0.0
    # Whether weaker patterns will do, to make up a given number.
    lenient: bool = False

    def cost(self, rows: Any, columns: Any) -> Any:
        """What a pattern must gain, given the nats that name its rows and its columns."""
        rebate = TUNING.rebate * np.maximum(rows * columns, 0) ** 0.5
        naming = rows + columns - np.minimum(rebate, TUNING.most_rebate)
        if self.lenient:
            naming = np.minimum(
                naming, TUNING.lenient_price * (rows + columns) + TUNING.lenient_fee
            )
        return naming + self.penalty


@dataclass
class State:
    """Lists hold the rows' part and then the columns'."""

    model: Model
    member: list[np.ndarray]
    # The expected number of members, which sets the prior of a membership.
    size: list[np.ndarray]
    bias: list[Bias]
    # For each pattern, and last for the cells that no pattern covers.
    dropout: np.ndarray
    # Tells the patterns apart as their order changes.
    label: np.ndarray
    # These describe the latest sweep.
    probability: list[np.ndarray] = field(default_factory=list)
    count: list[np.ndarray] = field(default_factory=list)
    pattern_evidence: np.ndarray = field(default_factory=lambda: np.zeros(0))
    pattern_cost: np.ndarray = field(default_factory=lambda: np.zeros(0))
    log_likelihood: float = -np.inf
    evidence: float = -np.inf

    @property
    def n_patterns(self) -> int:
        return len(self.label)

    @property
    def is_background(self) -> np.ndarray:
        """Which patterns hold so many of the rows that they only say what a column is like."""
        return self.model.fit_bias & (self.size[0] > TUNING.most_rows * len(self.member[0]))

    def ordered(self) -> "State":
        """A copy with the strongest pattern first, as the kernels need."""
        return self.without([])

    def without(self, patterns: list[int]) -> "State":
        kept = np.delete(np.arange(self.n_patterns), patterns)
        kept = kept[self.dropout[kept].argsort(kind="stable")]
        same = np.array_equal(kept, np.arange(self.n_patterns))
        dropout = np.minimum(self.dropout[kept], MOST_DROPOUT * self.dropout[-1])
        return State(
            self.model,
            [side.copy() if same else side.take(kept, 1) for side in self.member],
            [side[kept] for side in self.size],
            list(self.bias),
            np.append(dropout, self.dropout[-1]),
            self.label[kept],
        )

    def adding(self, member: list[np.ndarray], dropout: np.ndarray) -> "State":
        labels = self.label.max(initial=-1) + 1 + np.arange(len(dropout))
        return State(
            self.model,
            [np.hstack(pair) for pair in zip(self.member, member, strict=True)],
            [np.append(old, new.sum(axis=0)) for old, new in zip(self.size, member, strict=True)],
            self.bias,
            np.concatenate([self.dropout[:-1], dropout, self.dropout[-1:]]),
            np.append(self.label, labels),
        ).ordered()


def init(cells: Cells, model: Model) -> State:
    """The background alone."""
    bias = list(initial_bias(cells))
    if not model.fit_bias:
        bias = [Bias(np.zeros(n), 0.0, 1.0) for n in cells.shape]
    # Stray ones start rare: if they took the background's place, the bias would take a pattern's.
    flip = cells.density * (1e-4 if model.fit_bias else 1)
    member = [np.zeros((n, 0), bool) for n in cells.shape]
    return State(model, member, [np.zeros(0)] * 2, bias, np.array([1 - flip]), np.arange(0))


def step(
    cells: Cells, state: State, thresholds: Thresholds = likeliest, axes: tuple[int, int] = (0, 1)
) -> State:
    """One sweep over the rows and then the columns, or over other `axes`."""
    state = state.ordered()
    model, groups = state.model, [group_lines(side) for side in state.member]
    naming, rise, bias_cost = np.zeros((2, state.n_patterns)), 0.0, 0.0
    for axis in axes:
        lines, member, size = cells.lines[axis], state.member[axis], state.size[axis]
        rates = state.bias[axis].rate, state.bias[1 - axis].rate, state.dropout
        odds = np.log((size + 0.5) / (len(member) - size + 0.5))
        probability = np.empty(member.shape, np.float32)
        gain, surprise, count, state.size[axis] = draw_memberships(
            *(lines, groups[axis], groups[1 - axis], *rates),
            *(odds, model.min_ones, thresholds(member), member, probability),
        )
        log_prior = betaln(size + 1, len(member) - size + 1) + (count - size) * odds
        naming[axis] = -log_prior - surprise
        state.probability.append(probability)
        state.count.append(count)
        groups[axis] = group_lines(member)
        sums, zeros, fired = line_sums(lines, groups[axis], groups[1 - axis], *rates, member)
        if model.fit_bias:
            state.bias[axis], rise, cost = improve(state.bias[axis], sums)
            bias_cost += cost
    state.pattern_cost = model.cost(*naming)
    state.pattern_evidence = gain - state.pattern_cost
    state.log_likelihood = float(sums[0].sum()) + rise
    state.evidence = float(state.log_likelihood - bias_cost - state.pattern_cost.sum())
    state.dropout = (zeros + 0.5) / (zeros + fired + 1)
    return state


def line_sums(
    lines: Lines,
    own: Groups,
    crossing: Groups,
    bias: np.ndarray,
    other_bias: np.ndarray,
    dropout: np.ndarray,
    member: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each line's log-likelihood, slope and curvature, and then the counts from `tally`."""
    sums = np.zeros((3, len(member)))
    if lines.implied:
        add_background(bias, np.sort(other_bias), sums)
    return sums, *tally(lines, own, crossing, bias, other_bias, dropout, member, sums, NO_CHANCE)


def chance_of_ones(cells: Cells, state: State, axis: int) -> np.ndarray:
    """The probability that the state gives each listed one. Other listed cells get infinity."""
    state = state.ordered()
    lines, groups = cells.lines[axis], group_lines(state.member[1 - axis])
    chance = np.full(len(lines.other), np.inf, np.float32)
    rates = state.bias[axis].rate, state.bias[1 - axis].rate, state.dropout
    tally(
        lines,
        group_lines(state.member[axis]),
        groups,
        *rates,
        state.member[axis],
        np.zeros((3, cells.shape[axis])),
        chance,
    )
    return chance
