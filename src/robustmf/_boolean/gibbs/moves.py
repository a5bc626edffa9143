"""Changes to the set of patterns. Each returns a state to try, or None if it has none to offer."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from robustmf._boolean.cells import Cells
from robustmf._boolean.gibbs.bias import flattened
from robustmf._boolean.gibbs.sampler import State
from robustmf._boolean.gibbs.seeds import Candidate, Seeder

SPLITS_TRIED = 4


def add(cells: Cells, state: State, rng: Generator) -> State | None:
    """Add the blocks that the residuals hold."""
    wanted = max(4, 2 * state.n_patterns)
    return _adding(state, Seeder(cells, state).propose(wanted, _patience(cells), rng), rng)


def add_hidden(cells: Cells, state: State, rng: Generator) -> State | None:
    """Add blocks that stand out once the bias, which has absorbed part of them, is flatter."""
    seeder = Seeder(cells, _flattened(state, rng.uniform(0.3, 0.6)) if state.fit_bias else state)
    return _adding(state, seeder.propose(3, max(8, _patience(cells) // 2), rng), rng)


def add_pairs(cells: Cells, state: State, rng: Generator) -> State | None:
    """Add narrow blocks, such as three items that are bought together."""
    return _adding(state, Seeder(cells, state).propose_from_pairs(), rng)


def release(cells: Cells, state: State, rng: Generator) -> State | None:
    """Make a pattern of the busy rows and columns, which the bias may have swallowed."""
    if not state.fit_bias:
        return None
    busy = [(bias.rate > bias.rate.mean()).astype(float) for bias in state.bias]
    flat = _flattened(state, 1.0)
    candidate = Seeder(cells, flat).refine(busy, 0.05)
    return _adding(flat, [candidate] if candidate.promising else [], rng)


def drop(cells: Cells, state: State, rng: Generator) -> State | None:
    """Drop the weakest pattern, for the bias and the others to cover."""
    return state.without([int(state.pattern_evidence.argmin())]) if state.n_patterns else None


def merge(cells: Cells, state: State, rng: Generator) -> State | None:
    """Join two patterns that are much alike in their rows or in their columns."""
    alike = np.triu(np.maximum(*map(_jaccard, state.member)), 1)
    if not (alike > 0.4).any():
        return None
    chosen = np.argmax(alike * rng.uniform(0.8, 1, alike.shape))
    pair = list(divmod(int(chosen), state.n_patterns))
    joined = [member[:, pair].max(axis=1, keepdims=True) for member in state.member]
    return state.without(pair).adding(joined, state.dropout[pair].mean(keepdims=True))


def split(cells: Cells, state: State, rng: Generator) -> State | None:
    """Replace a patchy pattern with its densest part and with what that part leaves."""
    if not state.n_patterns:
        return None
    rows, columns = (member.sum(axis=0) + 1 for member in state.member)
    patchiness = rows * columns * state.dropout[:-1] ** 3 * rng.exponential(size=state.n_patterns)
    seeder = Seeder(cells, state)
    blocks = {k: [m[:, k] for m in state.member] for k in np.argsort(-patchiness)[:SPLITS_TRIED]}
    parts = {k: seeder.densest_part(block, rng) for k, block in blocks.items()}
    k = max(parts, key=lambda k: parts[k].gain / parts[k].cost)
    if parts[k].gain < 0.2 * parts[k].cost:
        return None
    rest = state.without([int(k)])
    seeder = Seeder(cells, rest)
    first = seeder.refine(parts[k].weight, parts[k].dropout)
    seeder.take(first)
    second = seeder.refine([inside.astype(float) for inside in blocks[k]], state.dropout[k])
    return _adding(rest, [first, second], rng)


def lines_in_common(member: np.ndarray) -> np.ndarray:
    counts = member.astype(np.float32)
    return counts.T @ counts


def _patience(cells: Cells) -> int:
    """A small pattern is found from one of its own lines, and a larger matrix has more others."""
    return int(np.clip((2 * min(cells.shape)) ** 0.5 - 10, 4, 48))


def _flattened(state: State, share: float) -> State:
    return replace(state, bias=[flattened(bias, share) for bias in state.bias])


def _jaccard(member: np.ndarray) -> np.ndarray:
    both = lines_in_common(member)
    size = both.diagonal()
    return both / np.maximum(size[:, None] + size - both, 1)


def _adding(state: State, candidates: list[Candidate], rng: Generator) -> State | None:
    if not candidates:
        return None
    weights = [np.stack([c.weight[axis] for c in candidates], axis=1) for axis in (0, 1)]
    member = [weight > rng.random(weight.shape) for weight in weights]
    return state.adding(member, np.array([c.dropout for c in candidates]))
