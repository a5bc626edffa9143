"""The pilot's fit at another rank: a start for the methods that find only a local optimum."""

from typing import NamedTuple

import numpy as np

from robustmf._lowrank.pilot import Pilot
from robustmf._lowrank.shrinkage import LowRank, shrink

# Residuals are cut at this many deviations of the noise.
_REACH = 2.0


class Rough(NamedTuple):
    """A fit to data in units of `unit`, and the deviation that it leaves in those units."""

    fit: LowRank
    unit: np.ndarray
    deviation: float

    def variance(self) -> np.ndarray:
        """Of each feature's residuals, in standard units."""
        return (self.deviation * self.unit) ** 2

    def factors(self, rank: int) -> tuple[np.ndarray, np.ndarray]:
        """The samples' and the features' factor in standard units, with the intercept first.

        Components of zero are added to make up `rank`.
        """
        root = np.sqrt(self.fit.values)[:, None]
        samples = np.pad(self.fit.coordinates / root, ((1, 0), (0, 0)), constant_values=1)
        features = np.vstack([self.fit.mean.T, self.fit.loadings * root]) * self.unit.T
        padding = (0, rank - len(root)), (0, 0)
        return np.pad(samples, padding), np.pad(features, padding)


def rough_fit(data: np.ndarray, rank: int, pilot: Pilot) -> Rough:
    """The leading components of the pilot's fit plus its residuals, cut short.

    `data` is (features, samples), in standard units.
    """
    features, reach = pilot.features / pilot.unit.T, _REACH * pilot.typical
    cells = features.T @ pilot.samples
    residual = np.clip(data / pilot.unit - cells, -reach, reach)
    cells += np.where(residual == residual, residual, 0)
    short = (pilot.samples if len(data) > data.shape[1] else features)[1 : rank + 1]
    fit = shrink(cells, pilot.typical / 1000, most=rank, guess=short)
    return Rough(fit, pilot.unit, pilot.typical)
