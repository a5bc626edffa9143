"""A robust start for the methods that find only a local optimum."""

from typing import NamedTuple

import numpy as np

from robustmf._engine.backends.scaling import sample_rows
from robustmf._lowrank.pilot import Pilot
from robustmf._lowrank.shrinkage import LowRank, shrink

# Residuals are cut at this many deviations: the data's at first, and then their own.
_FIRST_REACH, _REACH = 3.0, 1.3
_MOST_ROUNDS = 60
_MAD_TO_DEVIATION = 1.4826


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
    """Refit the leading components to residuals that are cut ever shorter, while that helps.

    `data` is (features, samples), in standard units. Components far weaker than the outliers
    come to light as the cut closes in.
    """
    fit, cells = None, np.zeros_like(data)
    reach, deviation, moved = _FIRST_REACH / pilot.unit, np.inf, np.inf
    for _ in range(_MOST_ROUNDS):
        residual = data / pilot.unit
        residual -= cells
        before, deviation = deviation, max(robust_deviation(residual), pilot.typical)
        if deviation > 0.97 * before and reach.max() < 3 * deviation:
            break
        # A row or column that is still on its way must not be left behind.
        reach = np.minimum(reach, max(_REACH * deviation, moved))
        np.clip(residual, -reach, reach, out=residual)
        residual[np.isnan(residual)] = 0
        residual += cells
        fit = shrink(residual, pilot.typical / 1000, fit, rank)
        residual, cells = cells, fit.cells()
        residual -= cells
        moved = float(np.abs(residual, out=residual).max())
    assert fit is not None
    return Rough(fit, pilot.unit, deviation)


def robust_deviation(residual: np.ndarray) -> float:
    """From the median size of a sample of the cells that are not NaN; 0 if there are none."""
    sizes = abs(residual[np.ix_(*map(sample_rows, residual.shape))])
    sizes = sizes[sizes == sizes]
    return _MAD_TO_DEVIATION * float(np.median(sizes)) if sizes.size else 0.0
