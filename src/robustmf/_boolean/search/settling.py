"""Sweeping a state until it is worth judging, and dropping the patterns that do not pay."""

import numpy as np

from robustmf._boolean.cells import Cells
from robustmf._boolean.gibbs.sampler import State, step
from robustmf._boolean.search.moves import lines_in_common
from robustmf._boolean.tuning import TUNING


def settle(cells: Cells, state: State, most_patterns: int, rival: float | None = None) -> State:
    """Sweep while the evidence rises fast enough to matter beside the `rival` evidence."""
    state, sweeps = step(cells, state), 0
    while True:
        before, state, sweeps = state.evidence, step(cells, state), sweeps + 1
        rise, weak = state.evidence - before, weak_patterns(state, most_patterns)
        if weak:
            # While the evidence still climbs, a new pattern gets a few sweeps to make up its debt.
            debt = -state.pattern_evidence[weak].max()
            if sweeps > 4 or debt < 0 or rise < max(2 * TUNING.least_rise, debt / 5):
                state = step(cells, state.without(weak))
            continue
        # Behind the rival, it must catch up in four sweeps; ahead, add a fiftieth to its lead.
        lead = 0.0 if rival is None else state.evidence - rival
        if rise < max(least_rise(state), -lead / 4, lead / 50) or sweeps >= TUNING.most_sweeps:
            return state


def least_rise(state: State) -> float:
    return max(TUNING.least_rise, TUNING.least_relative_rise * abs(state.evidence) ** 0.5)


def weak_patterns(state: State, most_patterns: int) -> list[int]:
    """Patterns to drop together. Of two that overlap, one stays, as it then earns more."""
    thin = np.minimum(*state.count) < 2  # One line alone is a matter for the bias.
    evidence = np.where(thin, np.minimum(state.pattern_evidence, -1), state.pattern_evidence)
    surplus = np.count_nonzero(~state.is_background) - most_patterns
    exempt = state.is_background & (evidence >= 0)
    count = max(np.count_nonzero(evidence < 0), surplus)
    weakest = np.lexsort((evidence, exempt))[:count]
    shared = np.multiply(*(lines_in_common(side[:, weakest]) for side in state.member))
    weak: list[int] = []
    for at in range(count):
        if shared[at, weak].sum() <= 0.3 * shared[at, at]:
            weak.append(at)
    return weakest[weak].tolist()
