"""The Gibbs sampler for a given number of patterns, and the evidence for what it holds."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import betaln

from robustmf._boolean.cells import Cells
from robustmf._boolean.gibbs.bias import Bias, improve, initial_bias
from robustmf._boolean.gibbs.sampler_kernels import add_silence, draw_memberships, tally
from robustmf._boolean.lines import Groups, Lines, group_lines

# What a pattern must earn, in nats, beyond the cost of naming its rows and columns. Under the
# model, chance alone earns t nats with probability below exp(-t).
PATTERN_COST = 8.0
# As a share of the uncovered cells' dropout: a pattern only ever adds ones.
MOST_DROPOUT = 0.999
NO_CHANCE = np.zeros(0, np.float32)


@dataclass
class State:
    """Lists hold the rows' part and then the columns'."""

    member: list[np.ndarray]
    bias: list[Bias]
    # For each pattern, and last for the cells that no pattern covers.
    dropout: np.ndarray
    fit_bias: bool
    # Tells the patterns apart as their order changes.
    label: np.ndarray
    # These describe the latest sweep.
    probability: list[np.ndarray] = field(default_factory=list)
    pattern_evidence: np.ndarray = field(default_factory=lambda: np.zeros(0))
    log_likelihood: float = -np.inf
    evidence: float = -np.inf

    @property
    def n_patterns(self) -> int:
        return len(self.label)

    def ordered(self) -> "State":
        """A copy with the strongest pattern first, as the kernels need."""
        return self._holding(self.member, self.dropout[:-1], self.label)

    def without(self, patterns: list[int]) -> "State":
        kept = np.delete(np.arange(self.n_patterns), patterns)
        member = [member[:, kept] for member in self.member]
        return self._holding(member, self.dropout[kept], self.label[kept])

    def adding(self, member: list[np.ndarray], dropout: np.ndarray) -> "State":
        member = [np.hstack(pair) for pair in zip(self.member, member, strict=True)]
        dropout = np.append(self.dropout[:-1], dropout)
        return self._holding(member, dropout, np.arange(len(dropout)))

    def _holding(self, member: list[np.ndarray], dropout: np.ndarray, label: np.ndarray) -> "State":
        order = dropout.argsort(kind="stable")
        dropout = np.concatenate([dropout[order], self.dropout[-1:]])
        dropout[:-1] = np.minimum(dropout[:-1], MOST_DROPOUT * dropout[-1])
        member = [side.take(order, 1) for side in member]
        return State(member, list(self.bias), dropout, self.fit_bias, label[order])


def init(cells: Cells, fit_bias: bool) -> State:
    """The background alone."""
    bias = list(initial_bias(cells))
    if not fit_bias:
        bias = [Bias(np.zeros(n), 0.0, 1.0) for n in cells.shape]
    # Stray ones start rare: if they took the background's place, the bias would take a pattern's.
    flip = cells.density * (1e-4 if fit_bias else 1)
    member = [np.zeros((n, 0), bool) for n in cells.shape]
    return State(member, bias, np.array([1 - flip]), fit_bias, np.arange(0))


def step(cells: Cells, state: State, rng: np.random.Generator | None) -> State:
    """One sweep over rows and then columns. Without `rng` the memberships stay as they are."""
    state = state.ordered()
    naming, rise, bias_cost = np.zeros(state.n_patterns), 0.0, [0.0, 0.0]
    for axis in (0, 1):
        lines, groups = cells.lines[axis], group_lines(state.member[1 - axis])
        rates = state.bias[axis].rate, state.bias[1 - axis].rate
        member = state.member[axis]
        probability = np.empty(member.shape, np.float32)
        if rng:
            uniform = rng.random(member.shape, np.float32)
        else:
            uniform = np.where(member, np.float32(-1), np.float32(2))
        gain, surprise = draw_memberships(
            lines, groups, *rates, state.dropout, prior_odds(member), uniform, member, probability
        )
        size = member.sum(axis=0)
        naming -= betaln(size + 1, len(member) - size + 1) + surprise
        state.probability.append(probability)
        sums, zeros, fired = line_sums(lines, groups, *rates, state.dropout, member)
        if state.fit_bias:
            state.bias[axis], rise, bias_cost[axis] = improve(state.bias[axis], sums)
    cost = naming + PATTERN_COST
    state.pattern_evidence = gain - cost
    state.log_likelihood = float(sums[0].sum()) + rise
    state.evidence = float(state.log_likelihood - sum(bias_cost) - cost.sum())
    state.dropout = (zeros + 0.5) / (zeros + fired + 1)
    return state


def prior_odds(member: np.ndarray) -> np.ndarray:
    size = member.sum(axis=0)
    return np.log((size + 0.5) / (len(member) - size + 0.5))


def line_sums(
    lines: Lines,
    groups: Groups,
    bias: np.ndarray,
    other_bias: np.ndarray,
    dropout: np.ndarray,
    member: np.ndarray,
    chance: np.ndarray = NO_CHANCE,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each line's log-likelihood, slope and curvature, and then the counts from `tally`."""
    sums = np.zeros((3, len(member)))
    if lines.implied:
        add_silence(bias, np.sort(other_bias), sums)
    return sums, *tally(lines, groups, bias, other_bias, dropout, member, sums, chance)


def chance_of_ones(cells: Cells, state: State, axis: int) -> np.ndarray:
    """The probability that the state gives each listed one."""
    state = state.ordered()
    lines, groups = cells.lines[axis], group_lines(state.member[1 - axis])
    chance = np.ones(len(lines.other), np.float32)
    rates = state.bias[axis].rate, state.bias[1 - axis].rate
    line_sums(lines, groups, *rates, state.dropout, state.member[axis], chance)
    return chance
