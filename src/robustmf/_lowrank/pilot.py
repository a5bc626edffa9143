"""A loose fit of the default model: the rank, the noise and the start for the other methods."""

from typing import Any, NamedTuple

import numpy as np

from robustmf._engine.backends.tiles import Tiles
from robustmf._lowrank.robust_pca.fit import loose_fit
from robustmf._lowrank.robust_pca.passes import column_mean

# Gaussian noise passes this many deviations in under one cell of 100,000.
FLAG_REACH = 4.5


class Pilot(NamedTuple):
    samples: np.ndarray  # a factor, intercept first
    features: np.ndarray
    noise: np.ndarray  # each feature's standard deviation, as a column

    @property
    def rank(self) -> int:
        return len(self.samples) - 1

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
    short, variances = loose_fit(tiles, seed, lattice)
    samples, features = tiles.layout.orient(short, tiles.gather(column_mean))
    return Pilot(samples, features, np.sqrt(variances)[:, None])
