"""PRMF on a stream: each feature's normal equations are running sums that forget."""

from typing import NamedTuple

import numpy as np

from robustmf._engine.least_squares import (
    Equations,
    Factor,
    Prior,
    equations,
    pack,
    solve,
    weighted,
)
from robustmf._engine.state import record
from robustmf._lowrank import flags


def block_rows(span: float) -> int:
    """Rows that are fitted together before the features move: about one memory's `span`."""
    return 16 * int(min(max(span / 16, 1), 64))


@record("prmf.memory")
class Memory(NamedTuple):
    """Sums over the rows so far, one column a feature."""

    gram: np.ndarray
    target: np.ndarray
    tally: np.ndarray  # see `Flags.tally`

    @staticmethod
    def of_fit(features: np.ndarray, calibrated: flags.Flags, rows: float) -> "Memory":
        """What so many rows would have left on average, given coordinates of unit variance."""
        noise, rate = calibrated
        weight = rows * (1 - rate) / np.sqrt(noise)
        tally = rows * np.stack([(1 - rate) * noise, *np.outer([1 - rate, rate], noise**0)])
        return Memory(np.outer(pack(np.eye(len(features))), weight), features * weight, tally)

    def without(self, features: np.ndarray, rate: float) -> "Memory":
        """Forget these features: each is left with one row's worth of standard noise."""
        blank = Memory.of_fit(np.zeros((len(self.target), 1)), flags.Flags(np.ones(1), rate), 1)
        memory = Memory(*(part.copy() for part in self))
        for part, column in zip(memory, blank, strict=True):
            part[:, features] = column
        return memory

    def features(self) -> np.ndarray:
        """Solve for the loadings, whose prior has the variance of the standardised data."""
        prior = Prior.independent(np.ones(len(self.target) - 1))
        return solve(Equations(self.gram, self.target), prior.with_intercept(pinned=False)).mean

    def absorb(
        self,
        data: np.ndarray,
        coordinates: np.ndarray,
        residual: np.ndarray,
        calibrated: flags.Flags,
        forgetting: float,
    ) -> "Memory":
        """Add a (features, rows) block. A feature forgets only when it is observed."""
        noise, seen = calibrated.noise[:, None], data == data
        count = seen.sum(axis=1)
        recency = (forgetting ** (count[:, None] - seen.cumsum(axis=1))).astype(np.float32)
        # A weight is never revised, so a residual that is small by chance must not get a large one.
        weights = recency / np.maximum(abs(residual), np.sqrt(noise))
        samples = Factor(np.vstack([np.ones_like(data[:1]), coordinates]))
        system = equations(samples, weights.T, weighted(weights, data).T)
        tally = (calibrated.tally(residual) * recency).sum(axis=2)
        parts = zip(self, (*system, tally), strict=True)
        return Memory(*(old * forgetting**count + new for old, new in parts))
