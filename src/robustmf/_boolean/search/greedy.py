"""BooleanMF's search: try each move, let the sweeps settle, and keep what raises the evidence."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from robustmf._boolean.cells import Cells
from robustmf._boolean.gibbs import sampler as gibbs
from robustmf._boolean.gibbs.sampler import State
from robustmf._boolean.search.moves import Moves
from robustmf._boolean.search.settling import least_rise, settle
from robustmf._boolean.tuning import TUNING
from robustmf._engine.driver import Run
from robustmf._engine.progress import report

Move = Callable[[Moves, State], Iterator[State]]
MOVES = (
    Moves.add,
    Moves.add_pairs,
    Moves.release,
    Moves.regrow,
    Moves.merge,
    Moves.drop,
    Moves.split,
)


class Settings(NamedTuple):
    # None leaves the number to the evidence.
    n_patterns: int | None
    fit_bias: bool
    max_iter: int = 500


def search(seed: int | None, cells: Cells, settings: Settings) -> Run:
    """Search from the background alone until no move helps. The run's state is the best found.

    With no seed, the result depends on the data alone, and not on the order of its lines.
    """
    rng = None if seed is None else np.random.default_rng(seed)
    long_axis, (n_short, n_long) = 1 - cells.short_axis, sorted(cells.shape)
    n_sampled = max(TUNING.sample_lines, TUNING.sample_lines_each * n_short)
    sample = cells
    if n_long > 2 * n_sampled:
        sample = cells.take(cells.even_sample(long_axis, n_sampled), long_axis)
    climb, moves, wanted = _Climb(settings.max_iter), Moves(sample, rng), settings.n_patterns

    state = _background(sample, settings.fit_bias)
    if wanted == 0:
        state = climb(moves, [Moves.drop], settle(sample, state, 0), 0)
    else:  # A given number is overshot at first, as the patterns that come first are often unions.
        state = climb(moves, MOVES, state, n_short if wanted is None else 2 * wanted + 2)
    most = n_short if wanted is None else wanted
    if _count(state) > most:
        state = climb(moves, MOVES, settle(sample, state, most), most)
    if sample is not cells:
        moves = Moves(cells, rng)
        state = settle(cells, _extended(cells, state, long_axis), most)
        state = climb(moves, [Moves.add_pairs if moves.has_baskets else Moves.add], state, most)
    if wanted is not None and _count(state) < wanted:
        lenient = replace(state, model=state.model._replace(lenient=True))
        state = climb(moves, MOVES, settle(cells, lenient, most), most)
    return Run(state, climb.history, len(climb.history["evidence"]), climb.converged)


class _Climb:
    """Hill climbing, in stages that share one limit on the moves and one history."""

    def __init__(self, max_iter: int) -> None:
        self.max_iter, self.converged = max_iter, True
        self.history: dict[str, list[float]] = {"evidence": [], "n_patterns": [], "change": []}

    def __call__(self, moves: Moves, cycle: Sequence[Move], best: State, most: int) -> State:
        """Repeat each move while it makes progress, until all have failed in a row."""
        start, turn, failures = best.evidence, 0, 0
        while failures < len(cycle):
            done = len(self.history["evidence"])
            if done == self.max_iter:
                self.converged = False
                break
            before = best
            for trial in cycle[turn](moves, before):
                settled = settle(moves.cells, trial, most, before.evidence)
                if settled.evidence > before.evidence:
                    best = settled
                    break
            gain = best.evidence - before.evidence
            needed = 3 * least_rise(best) if best.n_patterns == before.n_patterns else 0.0
            if gain > max(
                needed, TUNING.least_progress * (best.evidence - start) / max(best.n_patterns, 10)
            ):
                failures = 0
            else:
                turn, failures = (turn + 1) % len(cycle), failures + 1
            record = best.evidence, _count(best), len(cycle) - failures
            for values, value in zip(self.history.values(), record, strict=True):
                values.append(float(value))
            report("Finding patterns", done + 1, self.max_iter)
        return best


def _background(cells: Cells, fit_bias: bool) -> State:
    penalty = min(TUNING.penalty, math.prod(cells.shape) / TUNING.cells_per_nat)
    state = gibbs.init(cells, gibbs.Model(fit_bias, TUNING.min_ones, penalty))
    for _ in range(3):
        state = gibbs.step(cells, state)
    return state


def _count(state: State) -> int:
    return int(np.count_nonzero(~state.is_background))


def _extended(cells: Cells, state: State, axis: int) -> State:
    """A sample's patterns on all the lines of `axis`, which start typical and in no pattern."""
    n_lines, bias = cells.shape[axis], state.bias[axis]
    state = state.ordered()
    state.size[axis] = state.size[axis] * n_lines / len(bias.rate)
    state.member[axis] = np.zeros((n_lines, state.n_patterns), bool)
    typical = expit(bias.prior_mean) * state.model.fit_bias
    state.bias[axis] = bias._replace(rate=np.full(n_lines, typical))
    return gibbs.step(cells, state, axes=(axis, axis))
