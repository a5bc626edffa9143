"""The rank and the noise level, for methods whose papers take them as given."""

from typing import Any, NamedTuple

import numpy as np

from robustmf._engine.backends.tiles import Tiles
from robustmf._lowrank.robust_pca.fit import quick_fit

# Gaussian noise passes this many deviations in under one cell of 100,000.
FLAG_REACH = 4.5


class Pilot(NamedTuple):
    rank: int
    noise: np.ndarray  # each feature's standard deviation, as a column

    @property
    def typical(self) -> float:
        return float(np.median(self.noise))

    @property
    def unit(self) -> np.ndarray:
        """What to divide each feature by, so that all have the typical noise."""
        return self.noise / self.typical

    def generous_rank(self, shape: tuple[int, ...]) -> int:
        """Where a method that can only drop components starts."""
        return min(self.rank + 2 + self.rank // 5, min(shape) - 1)


def noise_peak(data: np.ndarray) -> float:
    """The largest singular value of unit noise on the cells of `data` that are not NaN."""
    observed = max(int(np.count_nonzero(data == data)), 1) / data.size
    return float(np.sqrt(observed * np.array(data.shape)).sum())


def pilot_fit(tiles: Tiles, seed: int, lattice: Any = None) -> Pilot:
    """What a loose fit of the default model finds."""
    rank, variances = quick_fit(tiles, seed, lattice)
    return Pilot(rank, np.sqrt(variances)[:, None])
