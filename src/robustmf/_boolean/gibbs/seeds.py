"""Candidates for new patterns, grown from single lines."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse

from robustmf._boolean.cells import Cells, listed_matrix
from robustmf._boolean.gibbs.sampler import PATTERN_COST, State, chance_of_ones
from robustmf._boolean.gibbs.seed_kernels import explain, follow_residuals, weigh_lines

# Deviations at which a batch of power iterations is cut: low for wide patterns, high for small.
# Wide ones are reached from almost any line, so they get fewer tries.
MIXED_CUTS, HIGH_CUTS = (0.0, 0.4, 0.8, 1.6), (1.4, 1.6, 1.8, 2.2)
MIXED_TRIES = 8
POWER_STEPS, POWER_TOLERANCE = 24, 0.07
REFINING_STEPS = 8
LONGEST_BASKET, MOST_PAIRS, PAIRS_TRIED = 24, 1e7, 12


class Candidate(NamedTuple):
    gain: float
    cost: float
    weight: list[np.ndarray]
    dropout: float

    @property
    def evidence(self) -> float:
        return self.gain - self.cost

    @property
    def promising(self) -> bool:
        """Whether it might earn its cost once the bias has made room for it."""
        return self.gain > 0.5 * self.cost


class Seeder:
    """Looks for blocks among the ones that a state, and the candidates taken so far, leave."""

    def __init__(self, cells: Cells, state: State) -> None:
        self.cells = cells
        self.chance = [chance_of_ones(cells, state, axis) for axis in (0, 1)]
        # Half the seeds start solid. The rest start patchy, and in sparse data very much so.
        self.patchy = max(0.4, 1 - 10 * cells.density)

    def propose(self, wanted: int, patience: int, rng: Generator) -> list[Candidate]:
        """About `wanted` candidates that earn their cost, or else the most promising one.

        Gives up after `patience` failures in a row.
        """
        starts = [self.cells.count_ones(axis).cumsum() for axis in (0, 1)]
        taken: list[Candidate] = []
        nearest: list[Candidate] = []
        failures = 0
        while len(taken) < wanted and failures < patience and starts[0][-1]:
            cuts = MIXED_CUTS if failures < MIXED_TRIES else HIGH_CUTS
            batch = sorted((self.grow(starts, cut, rng) for cut in cuts), key=lambda c: -c.evidence)
            failures += len(batch)
            nearest = [max(nearest + batch, key=lambda c: c.gain / c.cost)]
            for candidate in batch:
                if candidate.evidence > 0 and candidate is not batch[0]:
                    candidate = self.refine(candidate.weight, candidate.dropout)
                if candidate.evidence > 0:
                    self.take(candidate)
                    taken.append(candidate)
                    failures = 0
        return taken or [candidate for candidate in nearest if candidate.promising]

    def propose_from_pairs(self) -> list[Candidate]:
        """Promising candidates from the pairs of items that share baskets more than they should.

        Baskets are the lines of the longer side, if they are too short to seed patterns alone.
        """
        axis = int(self.cells.shape[1] > self.cells.shape[0])
        lengths, (n_baskets, n_items) = self.cells.count_ones(axis), sorted(self.cells.shape)[::-1]
        if lengths @ lengths >= LONGEST_BASKET * lengths.sum():
            return []
        inverse = listed_matrix(self.cells.lines[axis], n_items, True, 1 / self.chance[axis])
        ones = inverse.astype(bool).astype(np.float32)
        # Counted by their inverse chances, a pair should meet once for each basket that shows both.
        stride = math.ceil(lengths @ lengths / MOST_PAIRS)
        samples = ones[::stride], inverse[::stride]
        met, weighted = (sparse.triu(m.T @ m, 1, "csr").tocoo() for m in samples)
        seen = self.cells.count_observed(1 - axis)
        lift = np.maximum(weighted.data * (n_baskets * stride) / (seen[met.row] * seen[met.col]), 1)
        deviance = met.data * (np.log(lift) - 1 + 1 / lift)
        taken = []
        for at in np.argsort(-deviance)[: min(PAIRS_TRIED, np.sum(deviance > PATTERN_COST))]:
            pair = np.zeros(n_items)
            pair[[met.row[at], met.col[at]]] = 1
            weight = [(ones @ pair == 2).astype(float), pair]
            candidate = self.refine(weight[::-1] if axis else weight, 0.4)
            if candidate.promising:
                self.take(candidate)
                taken.append(candidate)
        return taken

    def grow(self, starts: list[np.ndarray], cut: float, rng: Generator) -> Candidate:
        """Grow from one line, drawn with the cumulative weights in `starts`."""
        weight = [np.zeros(n) for n in self.cells.shape]
        side, place, strength = rng.random(3)
        axis = int(side < 0.5)
        weight[axis][starts[axis].searchsorted(place * starts[axis][-1], "right")] = 1
        for _ in range(POWER_STEPS):
            lines, chance = self.cells.lines[axis], self.chance[axis]
            moved = follow_residuals(lines, chance, weight[axis], cut, weight[1 - axis])
            axis = 1 - axis
            if moved < POWER_TOLERANCE:
                break
        return self.refine(weight, 0.1 if strength < 0.5 else self.patchy)

    def densest_part(self, block: list[np.ndarray], rng: Generator) -> Candidate:
        """The part of a block where the ones most exceed what the state expects."""
        weight = [inside * rng.random(len(inside)) ** 8 for inside in block]
        for axis in (0, 1) * 3:
            lines, chance = self.cells.lines[axis], self.chance[axis]
            follow_residuals(lines, chance, weight[axis], 0.0, weight[1 - axis])
            weight[1 - axis] *= block[1 - axis]
        return self.refine(weight, 0.1)

    def refine(self, weight: list[np.ndarray], dropout: float) -> Candidate:
        """Fit one pattern by mean field, from these weights, which it overwrites."""
        naming, before = [0.0, 0.0], -np.inf
        for _ in range(REFINING_STEPS):
            for axis in (0, 1):
                lines, chance = self.cells.lines[axis], self.chance[axis]
                gain, naming[axis], dropout = weigh_lines(
                    lines, chance, weight[axis], dropout, weight[1 - axis]
                )
            if min(weight[0].sum(), weight[1].sum()) < 1.5:  # One line is a matter for the bias.
                gain = 0.0
            candidate = Candidate(gain, sum(naming) + PATTERN_COST, weight, dropout)
            if candidate.evidence - before < 0.15 * abs(candidate.evidence):
                break
            before = candidate.evidence
        return candidate

    def take(self, candidate: Candidate) -> None:
        for axis in (0, 1):
            weights = candidate.weight[axis], candidate.weight[1 - axis]
            explain(self.cells.lines[axis], self.chance[axis], *weights, candidate.dropout)
