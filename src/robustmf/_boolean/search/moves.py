"""Changes to the set of patterns. Each move yields states to try, the most promising first."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from robustmf._boolean.cells import Cells
from robustmf._boolean.gibbs.bias import flattened
from robustmf._boolean.gibbs.sampler import State
from robustmf._boolean.search.candidates import SOLID, Proposer
from robustmf._boolean.tuning import TUNING


class Moves:
    """The moves on one matrix. They draw no random numbers unless `rng` is given."""

    def __init__(self, cells: Cells, rng: np.random.Generator | None = None) -> None:
        self.cells, self.rng = cells, rng
        lengths = cells.count_ones(1 - cells.short_axis)
        self.has_baskets = bool(lengths @ lengths < TUNING.longest_basket * lengths.sum())
        self._tried: set[tuple[object, ...]] = set()

    def add(self, state: State) -> Iterator[State]:
        """Add the blocks that the residuals hold; or those that show once the bias is flatter."""
        proposer = Proposer(self.cells, state)
        profiles = proposer.profiles(self.rng)
        while 2 * proposer.take_along(profiles, TUNING.high_cut) > TUNING.rank:
            profiles = proposer.profiles(self.rng)
        yield from proposer.proposal()
        # In long lines, what the bias leaves of a pattern is enough to find it by.
        if state.model.fit_bias and (self.has_baskets or not proposer.is_ample):
            proposer = Proposer(self.cells, _flattened(state, TUNING.flattening))
            proposer.take_along(profiles[: TUNING.tries], TUNING.low_cut)
            yield from proposer.proposal()

    def add_pairs(self, state: State) -> Iterator[State]:
        """Add narrow blocks, such as three items that are bought together."""
        if self.has_baskets:
            proposer = Proposer(self.cells, state)
            proposer.take_pairs()
            yield from proposer.proposal()

    def release(self, state: State) -> Iterator[State]:
        """Make a pattern of the busy rows and columns, which the bias may have swallowed."""
        if state.model.fit_bias:
            proposer = Proposer(self.cells, _flattened(state, 1.0))
            proposer.take_if_promising([1.0 * (b.rate > b.rate.mean()) for b in state.bias], SOLID)
            yield from proposer.proposal()

    def regrow(self, state: State) -> Iterator[State]:
        """Flatten the bias, so that faint patterns can take the lines that it has absorbed."""
        if state.model.fit_bias and (state.dropout[:-1] > 0.5).any():
            yield _flattened(state, TUNING.flattening)

    def merge(self, state: State) -> Iterator[State]:
        """Join two patterns that have most columns in common, on those columns; or most rows."""
        by_side = np.array([_jaccard(member) for member in state.member])
        likeness = np.triu(by_side.max(axis=0), 1)
        alike = likeness > TUNING.merge_likeness
        pairs = np.argwhere(alike)[np.argsort(-likeness[alike], kind="stable")]
        for pair in self._untried("merge", state, pairs):
            needed = (2, 1) if by_side[:, pair[0], pair[1]].argmax() == 0 else (1, 2)
            joined = [
                member[:, pair].sum(axis=1, keepdims=True) >= count
                for member, count in zip(state.member, needed, strict=True)
            ]
            yield state.without(pair).adding(joined, state.dropout[pair].mean(keepdims=True))

    def drop(self, state: State) -> Iterator[State]:
        """Drop a weak pattern, for the bias and the others to cover."""
        weakest = np.argsort(state.pattern_evidence, kind="stable")
        weak = (state.pattern_evidence < TUNING.drop_evidence * state.pattern_cost)[weakest]
        for one in self._untried("drop", state, weakest[weak, None]):
            yield state.without(one)

    def split(self, state: State) -> Iterator[State]:
        """Replace a patchy pattern with its densest part and with what that part leaves."""
        patchiness = state.size[0] * state.size[1] * state.dropout[:-1] ** 3
        patchiest = np.argsort(-patchiness, kind="stable")[:, None]
        whole = None
        for (k,) in self._untried("split", state, patchiest):
            block, whole = [m[:, k] for m in state.member], whole or Proposer(self.cells, state)
            rest, dropout = Proposer(self.cells, state.without([k])), state.dropout[k]
            unsplit = rest.refine([1.0 * inside for inside in block], dropout)
            denser = max(2 * dropout - 1, SOLID)
            parts = (rest.refine(part, denser) for part in whole.dense_parts(block))
            first = max(parts, key=lambda part: part.merit)
            rest.take(first)
            second = rest.refine([1.0 * inside for inside in block], dropout)
            rest.take(second)
            gain = first.gain + second.gain - unsplit.gain
            cost = first.cost + second.cost - unsplit.cost
            if min(gain / max(cost, 1), second.merit) > TUNING.promising:
                yield from rest.proposal()

    def _untried(self, move: str, state: State, choices: np.ndarray) -> Iterator[list[int]]:
        """Of the first few choices of patterns, those that the move has not met at this size."""
        for patterns in choices[: TUNING.tries].tolist():
            sizes = (np.round(4 * np.log1p(size[patterns])) for size in state.size)
            key = move, *sorted(zip(state.label[patterns], *sizes, strict=True))
            if key not in self._tried:
                self._tried.add(key)
                yield patterns


def lines_in_common(member: np.ndarray) -> np.ndarray:
    counts = member.astype(np.float32)
    return counts.T @ counts


def _flattened(state: State, share: float) -> State:
    return replace(state, bias=[flattened(bias, share) for bias in state.bias])


def _jaccard(member: np.ndarray) -> np.ndarray:
    both = lines_in_common(member)
    size = both.diagonal()
    return both / np.maximum(size[:, None] + size - both, 1)
