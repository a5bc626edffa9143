"""The rank and the noise level, for methods whose papers take them as given."""

from typing import Any, NamedTuple

import numpy as np

from robustmf._backends.tiles import Tiles
from robustmf._solvers.robust_pca.fit import quick_fit

# Gaussian noise passes this many deviations in under one cell of 100,000.
FLAG_REACH = 4.5


class Pilot(NamedTuple):
    rank: int
    noise: np.ndarray  # each feature's standard deviation, as a column

    @property
    def typical(self) -> float:
        return float(np.median(self.noise))

    def generous_rank(self, shape: tuple[int, ...]) -> int:
        """Where a method that can only drop components starts."""
        return min(self.rank + 2 + self.rank // 5, min(shape) - 1)


def pilot_fit(tiles: Tiles, seed: int, lattice: Any = None) -> Pilot:
    """What a loose fit of the default model finds."""
    rank, variances = quick_fit(tiles, seed, lattice)
    return Pilot(rank, np.sqrt(variances)[:, None])
