"""Units for the features of a stream that were constant or missing in its first rows."""

from typing import NamedTuple

import numpy as np

from robustmf._engine.backends.scaling import Scaling, robust_scaling

# Units come from this many of the latest rows, and are final once as many values have moved.
_ROWS = 50


class Waking(NamedTuple):
    """The features whose units are not final."""

    features: np.ndarray
    latest: np.ndarray  # their last rows, in X's units
    moves: np.ndarray  # how many of each one's values were off its center

    @staticmethod
    def of(scaling: Scaling) -> "Waking":
        center, scale, _ = scaling
        features = np.flatnonzero(scale <= 1e-12 * np.where(center == 0, 1, abs(center)))
        return Waking(features, np.empty((0, len(features))), np.zeros_like(features))

    def measure(self, rows: np.ndarray, scaling: Scaling) -> tuple["Waking", Scaling, np.ndarray]:
        """Take in a few rows. Also return the new units, and the features that they changed."""
        own = rows[:, self.features]
        latest = np.vstack([self.latest, own])[-_ROWS:]
        moves = self.moves + (abs(own - scaling.center[self.features]) > 0).sum(axis=0)
        # Units go back when a spike leaves the latest rows, but outlast a gap.
        active = (moves > 0) & (own == own).any(axis=0)
        parts = np.array(scaling)
        if active.any():
            parts[:, self.features[active]] = robust_scaling(latest[:, active])
        changed = np.flatnonzero((parts != scaling).any(axis=0))
        left = moves < _ROWS
        return Waking(self.features[left], latest[:, left], moves[left]), Scaling(*parts), changed
