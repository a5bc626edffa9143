"""Units for the features of a stream that were constant or missing in its first rows."""

from typing import NamedTuple, Self

import numpy as np

from robustmf._engine.backends.scaling import Scaling, robust_scaling
from robustmf._engine.state import record
from robustmf._lowrank.prmf.tuning import Tuning


@record("prmf.late_features")
class LateFeatures(NamedTuple):
    """The features whose units are not final. They come from the latest rows until enough move."""

    features: np.ndarray
    latest: np.ndarray  # their last rows, in X's units
    moves: np.ndarray  # how many of each one's values were off its center

    @staticmethod
    def of(scaling: Scaling) -> "LateFeatures":
        center, scale, _ = scaling
        features = np.flatnonzero(scale <= 1e-12 * np.where(center == 0, 1, abs(center)))
        return LateFeatures(features, np.empty((0, len(features))), np.zeros_like(features))

    def measure(self, rows: np.ndarray, scaling: Scaling) -> tuple[Self, Scaling, np.ndarray]:
        """Take in a few rows. Also return the new units, and the features that they changed."""
        own = rows[:, self.features]
        latest = np.vstack([self.latest, own])[-Tuning.first_rows :]
        moves = self.moves + (abs(own - scaling.center[self.features]) > 0).sum(axis=0)
        # Units go back when a spike leaves the latest rows, but outlast a gap.
        active = (moves > 0) & (own == own).any(axis=0)
        parts = np.array(scaling)
        if active.any():
            parts[:, self.features[active]] = robust_scaling(latest[:, active])
        changed = np.flatnonzero((parts != scaling).any(axis=0))
        left = moves < Tuning.first_rows
        still = self._replace(
            features=self.features[left], latest=latest[:, left], moves=moves[left]
        )
        return still, Scaling(*parts), changed
