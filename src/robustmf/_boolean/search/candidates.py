"""Candidates for new patterns, each fitted alone on top of a state."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from robustmf._boolean.cells import Cells
from robustmf._boolean.gibbs.sampler import State, chance_of_ones
from robustmf._boolean.search.candidate_kernels import explain, follow_residuals, weigh_lines
from robustmf._boolean.search.spectral import leading_profiles
from robustmf._boolean.tuning import TUNING

# The dropout that a candidate starts from, unless it is taken to be patchy.
SOLID = 0.1


class Candidate(NamedTuple):
    """`weight` is the chance that each row, and each column, is a member. The rest is in nats."""

    weight: list[np.ndarray]
    dropout: float
    gain: float
    cost: float

    @property
    def merit(self) -> float:
        return self.gain / self.cost


class Proposer:
    """Looks for blocks among the ones that a state, and the candidates taken so far, leave."""

    def __init__(self, cells: Cells, state: State) -> None:
        self.cells, self.state = cells, state
        self.short, self.long = cells.short_axis, 1 - cells.short_axis
        self.chance = [chance_of_ones(cells, state, axis) for axis in (0, 1)]
        # The rows, columns and dropout of each candidate that was taken.
        self.taken: list[tuple[np.ndarray, np.ndarray, float]] = []
        self.best_merit = 0.0
        self.is_ample = cells.n_listed > TUNING.ample_cells

    def proposal(self) -> Iterator[State]:
        """The state with the candidates that were taken, if there are any."""
        if self.taken:
            rows, columns, dropout = map(np.array, zip(*self.taken, strict=True))
            yield self.state.adding([rows.T, columns.T], dropout)

    def take(self, candidate: Candidate) -> None:
        rows, columns = candidate.weight
        explain(self.cells.lines[0], self.chance[0], rows, columns, candidate.dropout)
        explain(self.cells.lines[1], self.chance[1], columns, rows, candidate.dropout)
        self.taken.append((rows > 0.5, columns > 0.5, candidate.dropout))
        self.best_merit = max(self.best_merit, candidate.merit)

    def profiles(self, rng: np.random.Generator | None) -> list[np.ndarray]:
        """Vectors over the shorter side, along which the residuals are large."""
        lines, width = self.cells.lines[self.long], self.cells.shape[self.short]
        return leading_profiles(lines, self.chance[self.long], width, rng)

    def take_along(self, profiles: list[np.ndarray], cut: float) -> int:
        """Take the blocks at either end of each profile that earn their cost, and count them.

        If nothing at all has been taken, the nearest misses are.
        """
        n_before, failures = len(self.taken), 0
        misses: list[Candidate] = []
        for profile in profiles:
            failures += 1
            two_sided = -profile.min() > TUNING.start_cut * profile.max()
            for side in [profile, -profile] if two_sided else [profile]:
                candidate = self._along(side, cut)
                if candidate.merit > max(1, TUNING.batch_merit * self.best_merit):
                    self.take(candidate)
                    failures = 0
                elif candidate.merit > TUNING.promising and not (self.is_ample or self.taken):
                    misses.append(candidate)
            if failures >= TUNING.patience / (1 + self.is_ample):
                break
        if not self.taken:
            for miss in sorted(misses, key=lambda miss: -miss.merit)[: TUNING.long_shots]:
                self.take_if_promising(miss.weight, miss.dropout)
        return len(self.taken) - n_before

    def take_if_promising(self, weight: list[np.ndarray], dropout: float) -> None:
        candidate = self.refine(weight, dropout)
        if candidate.merit > TUNING.promising:
            self.take(candidate)

    def take_pairs(self) -> None:
        """Grow candidates from the pairs of items that share baskets more than they should.

        Baskets are the lines of the longer side, and items those of the shorter.
        """
        items, failures = self.cells.lines[self.short], 0
        for pair in self._surprising_pairs():
            weight = [np.zeros(n) for n in self.cells.shape]
            baskets = (items.other[items.start[j] : items.split[j]] for j in pair)
            weight[self.long][np.intersect1d(next(baskets), next(baskets), True)] = 1
            weight[self.short][pair] = 1
            grown = self.refine([side.copy() for side in weight], 0.4)
            failures = 0 if grown.merit > 1 else failures + 1
            if grown.merit > TUNING.promising:
                self.take(grown)
            elif not self.is_ample:  # Popular items gain little until their bias has been lowered.
                self.take(grown._replace(weight=weight, dropout=SOLID))
            if failures >= TUNING.pair_patience:
                break

    def dense_parts(self, block: list[np.ndarray]) -> Iterator[list[np.ndarray]]:
        """Weights on parts of a block that have more ones than the rest of it.

        They grow from one of its emptier lines, since the fullest may lie in every part.
        """
        ones = (self.cells.ones.T if self.short else self.cells.ones) @ (1.0 * block[self.long])
        inside = np.flatnonzero(block[self.short])
        ranked = inside[np.argsort((ones - self.state.bias[self.short].rate)[inside])]
        for cut in (TUNING.high_cut, TUNING.low_cut):
            yield self._follow(np.eye(1, len(ones), ranked[len(ranked) // 3])[0], cut, block)

    def refine(self, weight: list[np.ndarray], dropout: float) -> Candidate:
        """Fit one pattern by mean field, from these weights, which it overwrites."""
        naming, before = [0.0, 0.0], -np.inf
        for _ in range(TUNING.refining_steps):
            for axis in (0, 1):
                lines, chance = self.cells.lines[axis], self.chance[axis]
                gain, naming[axis], dropout = weigh_lines(
                    lines, chance, weight[axis], dropout, weight[1 - axis]
                )
            cost = max(self.state.model.cost(*naming), 1.0)
            if min(weight[0].sum(), weight[1].sum()) < 1.5:  # One line is a matter for the bias.
                return Candidate(weight, dropout, 0.0, cost)
            if gain - cost - before < TUNING.refining_tolerance * abs(gain - cost):
                break
            before = gain - cost
        return Candidate(weight, dropout, gain, cost)

    def _along(self, profile: np.ndarray, cut: float) -> Candidate:
        """The block of the lines where `profile` is large, or that of its leading line alone.

        A union of patterns gains more than one of them, but less for its cost.
        """
        patchy = max(0.4, 1 - 10 * self.cells.density)
        start = np.clip(profile / (TUNING.start_cut * profile.max()) - 1, 0, 1)
        whole = self.refine(self._follow(start, cut), patchy)
        line = int(np.argmax(profile * (whole.weight[self.short] + 0.1)))
        part = self.refine(self._follow(np.eye(1, len(profile), line)[0], TUNING.high_cut), SOLID)
        return max(whole, part, key=lambda candidate: candidate.merit)

    def _follow(
        self, start: np.ndarray, cut: float, within: list[np.ndarray] | None = None
    ) -> list[np.ndarray]:
        """Truncated power iteration on the residuals, from weights on the shorter side."""
        axis, weight = self.short, [np.zeros(n) for n in self.cells.shape]
        weight[axis] = start
        for _ in range(TUNING.power_steps):
            lines, chance, crossing = self.cells.lines[axis], self.chance[axis], weight[1 - axis]
            moved = follow_residuals(lines, chance, weight[axis], cut, crossing)
            axis = 1 - axis
            if within:
                crossing *= within[axis]
            if moved < TUNING.power_tolerance:
                break
        return weight

    def _surprising_pairs(self) -> np.ndarray:
        """The pairs that meet significantly often, most surprising first."""
        cells, lengths = self.cells, self.cells.count_ones(self.long)
        baskets, n_items = cells.lines[self.long], cells.shape[self.short]
        places = baskets.other.view(np.int32), baskets.start.astype(np.int64)
        inverse = sparse.csr_array((1 / self.chance[self.long], *places), (len(lengths), n_items))
        size = np.where(self.state.model.fit_bias, self.state.bias[self.long].rate, 1.0)
        if (stride := math.ceil(lengths @ lengths / TUNING.most_pairs)) > 1:
            sample = cells.even_sample(self.long, len(lengths) // stride)
            inverse, size = inverse[sample], size[sample]
        # With each one divided by its chance, a pair is expected to meet once in every basket.
        # Baskets then count by their bias, or the few small ones that hold a pair would decide.
        inverse = sparse.diags_array(size) @ inverse
        inverse.eliminate_zeros()
        met, weighted = (sparse.triu(m.T @ m, 1, "csr").tocoo() for m in (inverse.sign(), inverse))
        seen = cells.count_observed(self.short) / len(lengths)
        lift = weighted.data / (size @ size * seen[met.row] * seen[met.col])
        deviance = (lift > TUNING.least_lift) * met.data * (np.log(lift) - 1 + 1 / lift)
        wanted = np.flatnonzero(deviance > 2 * math.log(n_items))
        wanted = wanted[np.argsort(-deviance[wanted], kind="stable")]
        return np.c_[met.row[wanted], met.col[wanted]]
