"""Candidates for new patterns, grown from single lines."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from robustmf._kernels.boolean_seeds import explain, follow_residuals, weigh_lines
from robustmf._solvers.boolean.cells import Cells
from robustmf._solvers.boolean.gibbs import PATTERN_COST, State, chance_of_ones

# Deviations at which a batch of power iterations is cut: low for wide patterns, high for small.
# Wide ones are reached from almost any line, so they get fewer tries.
MIXED_CUTS, HIGH_CUTS = (0.0, 0.4, 0.8, 1.6), (1.4, 1.6, 1.8, 2.2)
MIXED_TRIES = 8
POWER_STEPS, POWER_TOLERANCE = 24, 0.07
REFINING_STEPS = 8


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

    def propose(
        self, wanted: int, patience: int, rng: Generator, within: list[np.ndarray] | None = None
    ) -> list[Candidate]:
        """About `wanted` candidates that earn their cost, or else the most promising one.

        Gives up after `patience` failures in a row. Seeds are lines marked in `within`, if given.
        """
        starts = [
            np.cumsum(self.cells.count_ones(axis) * (within[axis] if within else 1))
            for axis in (0, 1)
        ]
        taken: list[Candidate] = []
        nearest: list[Candidate] = []
        failures = 0
        while len(taken) < wanted and failures < patience and starts[0][-1] and starts[1][-1]:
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
        return self.refine(weight, 0.1 if strength < 0.5 else 0.4)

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
