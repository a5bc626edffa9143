"""The model of a table with too many columns for full covariances: low rank, on warped columns."""

from typing import Any, NamedTuple

import numpy as np

import robustmf
from robustmf._engine.backends.cluster import current_client, on_cluster
from robustmf._engine.state import record
from robustmf._table.model.opinion import NO_FAULT, Opinion, extremity
from robustmf._table.model.tuning import TUNING
from robustmf._table.model.warps import Warps

# A column with over this share of one value is seen as normal scores, since no power spreads it.
_TIED = 0.2


@record("table.wide")
class WideModel(NamedTuple):
    """Categories play no part."""

    warps: Warps
    low_rank: Any

    def judge(self, values: np.ndarray, codes: np.ndarray) -> Opinion:
        z, scores = _warped(self.warps, values)
        fitted, log_odds, flagged = (part.T for part in self.low_rank.decompose(z.T))
        x = np.where(
            self.warps.point_mass > _TIED,
            self.warps.scores.inverse(fitted)[0],
            self.warps.power.inverse(fitted)[0],
        )
        deviation = np.nan_to_num(z - fitted) / self.low_rank.noise_[:, None]
        # Beside a point mass, noise is nothing like Gaussian: only a wild value is a fault.
        usual = (self.warps.point_mass > TUNING.point_mass) & (abs(scores) < TUNING.wild)
        missing = np.isnan(values)
        trusted = ~(missing | flagged)
        misfit = np.sqrt((deviation**2 * trusted).sum(axis=0) / np.maximum(trusted.sum(axis=0), 1))
        return Opinion(
            np.vstack([x * self.warps.spread + self.warps.centre, np.full(codes.shape, np.nan)]),
            np.vstack([np.where(usual, NO_FAULT, log_odds), np.full(codes.shape, NO_FAULT, "f4")]),
            deviation.astype(np.float32),
            misfit,
            np.array([np.log1p(misfit**2), extremity(scores, missing)], np.float32),
            np.zeros(len(misfit), int),
        )


def fit_wide(warps: Warps, values: np.ndarray, **settings: Any) -> WideModel:
    """`settings` go to RobustPCA, which works on the running Dask cluster if there is one."""
    z = _warped(warps, values)[0].T
    on_workers = current_client() and settings["device"] == "cpu"
    model = robustmf.RobustPCA(**settings).fit(on_cluster(z) if on_workers else z)
    return WideModel(warps, model._without_results())


def _warped(warps: Warps, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrix to factor, and the normal scores."""
    x = warps.standard(values)
    scores = warps.scores(x)[0]
    z = np.where(warps.point_mass > _TIED, scores, warps.power(x)[0])
    return np.where(np.isnan(values), np.nan, z).astype(np.float32), scores
