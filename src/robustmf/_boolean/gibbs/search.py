"""BooleanMF: try each move, let the sampler settle, and keep what raises the evidence."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from robustmf._boolean.cells import Cells
from robustmf._boolean.gibbs import moves
from robustmf._boolean.gibbs import sampler as gibbs
from robustmf._boolean.gibbs.posterior import Fit, summarize
from robustmf._boolean.gibbs.sampler import State
from robustmf._engine.driver import Record, Run, iterate
from robustmf._engine.progress import report

MOVES = (
    moves.add,
    moves.add_hidden,
    moves.add_pairs,
    moves.release,
    moves.merge,
    moves.drop,
    moves.split,
    moves.add_hidden,
)
MOST_SWEEPS = 30
CELLS_FOR_DRAWS = 1e7


class Settings(NamedTuple):
    most_patterns: int
    fit_bias: bool
    max_draws: int = 1
    max_iter: int = 500


class Search(NamedTuple):
    best: State
    move: int
    # Moves tried since the last real gain.
    failures: int


def restart(seed: int, cells: Cells, settings: Settings) -> tuple[Fit, Run]:
    """Search from the background alone until no move helps, and then average some draws."""
    rng = np.random.default_rng(seed)
    *_, background = _draws(cells, gibbs.init(cells, settings.fit_bias), 3, rng, "Fitting the bias")
    run = iterate(
        lambda search: step(cells, search, settings.most_patterns, rng),
        Search(background, 0, 0),
        settings.max_iter,
        0,
        "Finding patterns",
    )
    best = run.state.best
    # The surer the memberships, the fewer draws it takes to average them.
    wanted = 1000 * doubt(best.probability)
    affordable = max(CELLS_FOR_DRAWS / (cells.n_listed + 1), 8)
    n_draws = min(max(int(min(wanted, affordable)), 4), settings.max_draws)
    fit = summarize(_draws(cells, best, n_draws, rng, "Averaging draws"))
    return fit, run._replace(state=None)


def doubt(probability: list[np.ndarray]) -> float:
    """About the largest share of a pattern's rows, or of its columns, that a sweep would redraw."""
    shares = [(p * (1 - p)).sum(axis=0) / np.maximum(p.sum(axis=0), 1) for p in probability]
    return float(np.max(shares, initial=0))


def step(
    cells: Cells, search: Search, most_patterns: int, rng: np.random.Generator
) -> tuple[Search, Record]:
    """Try one move. It is tried again if it gains, and otherwise the next takes its turn."""
    best, move, failures = search
    trial, gained = MOVES[move](cells, best, rng), False
    if trial:
        trial = settle(cells, trial, most_patterns, best.evidence, rng)
        gain = trial.evidence - best.evidence
        gained = gain > (0 if trial.n_patterns > best.n_patterns else 3 * _noise(best))
        best = trial if gain > 0 else best
    move, failures = (move, 0) if gained else ((move + 1) % len(MOVES), failures + 1)
    record = {"evidence": best.evidence, "n_patterns": best.n_patterns}
    return Search(best, move, failures), {**record, "change": len(MOVES) - failures}


def settle(
    cells: Cells, state: State, most_patterns: int, rival: float, rng: np.random.Generator
) -> State:
    """Sweep, dropping the patterns that do not earn their cost, while the evidence rises enough.

    Enough is more than noise, and fast enough to matter beside the `rival` evidence.
    """
    state, sweeps = gibbs.step(cells, state, rng), 0
    while True:
        before, state, sweeps = state.evidence, gibbs.step(cells, state, rng), sweeps + 1
        rise, weak = state.evidence - before, _weak_patterns(state, most_patterns)
        if weak:
            shortfall = -state.pattern_evidence[weak].max()
            if sweeps > 4 or shortfall < 0 or rise < max(10, shortfall / 5):
                state = gibbs.step(cells, state.without(weak), rng)
            continue
        needed = max((rival - state.evidence) / 4, (state.evidence - rival) / 50)
        if rise < max(_noise(state), needed) or sweeps >= MOST_SWEEPS:
            return state


def _noise(state: State) -> float:
    """About how much the evidence wanders between sweeps."""
    return max(5.0, 0.05 * abs(state.evidence) ** 0.5)


def _weak_patterns(state: State, most_patterns: int) -> list[int]:
    """Patterns to drop together. Of two that overlap, one stays, as it then earns more."""
    # One line alone is a matter for the bias.
    thin = np.minimum(*(member.sum(axis=0) for member in state.member)) < 2
    evidence = np.where(thin, np.minimum(state.pattern_evidence, -1), state.pattern_evidence)
    count = max(np.count_nonzero(evidence < 0), state.n_patterns - most_patterns)
    weak: list[int] = []
    if count:
        shared = np.multiply(*map(moves.lines_in_common, state.member))
        for k in np.argsort(evidence)[:count]:
            if shared[k, weak].sum() <= 0.3 * shared[k, k]:
                weak.append(int(k))
    return weak


def _draws(
    cells: Cells, state: State, count: int, rng: np.random.Generator, task: str
) -> Iterator[State]:
    for done in range(1, count + 1):
        state = gibbs.step(cells, state, rng)
        report(task, done, count)
        yield state
