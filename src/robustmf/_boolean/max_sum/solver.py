"""BABF: max-sum message passing, alternating with the paper's update of the bias."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from robustmf._boolean.cells import Cells
from robustmf._boolean.gibbs import sampler as gibbs
from robustmf._boolean.max_sum.kernels import sweep
from robustmf._engine.driver import Record, Run, iterate
from robustmf._engine.progress import report

TASK = "Passing messages"
FINAL_STEPS = 12


class Settings(NamedTuple):
    n_patterns: int
    fit_bias: bool
    flip: float
    priors: tuple[float, float]
    step: float
    n_sweeps: int
    max_iter: int
    tol: float


class Graph(NamedTuple):
    """The cells that pass messages, row by row."""

    start: np.ndarray
    lines: tuple[np.ndarray, np.ndarray]
    one: np.ndarray
    observed: np.ndarray


@dataclass
class Messages:
    to_row: np.ndarray
    to_column: np.ndarray
    belief: list[np.ndarray]
    bias: list[np.ndarray]
    covered: np.ndarray
    rounds: int = 0


def bytes_needed(cells: Cells, n_patterns: int) -> tuple[float, float]:
    """The memory that restarts share, and that each takes."""
    n_cells = cells.shape[0] * cells.shape[1] if cells.implied else cells.n_listed
    return 10.0 * n_cells, (8.0 * n_patterns + 32) * n_cells


def build_graph(cells: Cells) -> Graph:
    """Whole rows are quicker than lists, so missing cells stay in while they are the fewer."""
    n_rows, n_columns = cells.shape
    ones, others = cells.ones, cells.others
    if cells.implied:
        start = np.arange(n_rows + 1) * n_columns
        column = np.tile(np.arange(n_columns, dtype=np.uint32), n_rows)
        one, observed = ones.toarray().ravel(), ~others.toarray().ravel()
    else:
        listed = 2 * ones.astype(np.int8) + others.astype(np.int8)
        start, column = listed.indptr.astype(np.int64), listed.indices.astype(np.uint32)
        one, observed = listed.data == 2, np.ones(listed.nnz, bool)
    row = np.repeat(np.arange(n_rows, dtype=np.uint32), np.diff(start))
    return Graph(start, (row, column), one, observed)


def init(cells: Cells, graph: Graph, settings: Settings, rng: np.random.Generator) -> Messages:
    size = settings.n_patterns * len(graph.one)
    to_row, to_column = np.zeros((2, size), np.float32)
    belief = [
        (logit(prior) + rng.logistic(size=(settings.n_patterns, n))).astype(np.float32)
        for prior, n in zip(settings.priors, cells.shape, strict=True)
    ]
    bias = [
        settings.fit_bias * cells.count_ones(axis) / np.maximum(cells.count_observed(axis), 1)
        for axis in (0, 1)
    ]
    return Messages(to_row, to_column, belief, bias, np.zeros(len(graph.one), bool))


def cell_odds(graph: Graph, bias: list[np.ndarray], flip: float) -> np.ndarray:
    """log p(cell | covered) - log p(cell | not covered); 0 for a missing cell."""
    silent = (
        1 - bias[0].astype(np.float32)[graph.lines[0]] * bias[1].astype(np.float32)[graph.lines[1]]
    )
    if_one = np.log((1 - flip * silent) / (1 - silent + flip * silent))
    return np.where(graph.one, if_one, np.float32(logit(flip)) * graph.observed)


def pass_messages(graph: Graph, state: Messages, odds: np.ndarray, settings: Settings) -> None:
    totals = [
        np.full_like(belief, np.log(prior / (1 - prior)))
        for belief, prior in zip(state.belief, settings.priors, strict=True)
    ]
    arrays = graph.start, graph.lines[1], odds, state.to_row, state.to_column
    sweep(*arrays, tuple(state.belief), tuple(totals), np.float32(settings.step))
    state.belief = totals


def update_bias(graph: Graph, covered: np.ndarray, bias: list[np.ndarray]) -> list[np.ndarray]:
    """Each line's mean over its observed, uncovered cells, weighted by the other side's bias."""
    usable, bias = graph.observed & ~covered, list(bias)
    for axis in (0, 1):
        weight, line = bias[1 - axis][graph.lines[1 - axis]] * usable, graph.lines[axis]
        total = np.bincount(line, weight, len(bias[axis]))
        weight *= graph.one
        bias[axis] = np.bincount(line, weight, len(total)) / np.where(total > 0, total, 1)
    return bias


def step(graph: Graph, state: Messages, settings: Settings) -> tuple[Messages, Record]:
    """A round: sweeps with the bias held, and then the bias with the patterns held."""
    odds = cell_odds(graph, state.bias, settings.flip)
    for _ in range(settings.n_sweeps):
        pass_messages(graph, state, odds, settings)
        report(TASK, state.rounds, settings.max_iter)  # Where Ctrl-C stops a thread.
    covered = np.zeros(len(odds), bool)
    for rows, columns in zip(*(belief > 0 for belief in state.belief), strict=True):
        covered |= rows[graph.lines[0]] & columns[graph.lines[1]]
    changed = np.count_nonzero((covered != state.covered) & graph.observed)
    state.covered, state.rounds = covered, state.rounds + 1
    if settings.fit_bias:
        state.bias = update_bias(graph, covered, state.bias)
    change = changed / max(int(graph.observed.sum()), 1)
    return state, {"change": change, "gain": float(odds.sum(where=covered, dtype=float))}


def restart(seed: int, cells: Cells, graph: Graph, settings: Settings) -> Run:
    """Run from a random start. The paper's bias is inconsistent, so it is refitted at the end."""
    start = init(cells, graph, settings, np.random.default_rng(seed))
    run = iterate(
        lambda state: step(graph, state, settings),
        start,
        settings.max_iter,
        settings.tol,
        TASK,
    )
    member = [belief.T > 0 for belief in run.state.belief]
    state = gibbs.init(cells, gibbs.Model(settings.fit_bias))
    state = state.adding(member, np.full(settings.n_patterns, settings.flip))
    for _ in range(FINAL_STEPS):
        state = gibbs.step(cells, state, gibbs.unchanged)
    return run._replace(state=state)
