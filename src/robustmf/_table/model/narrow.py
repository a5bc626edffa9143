"""The model of a table that has rows enough for full covariances."""

from typing import NamedTuple

import numpy as np

from robustmf._engine.state import record
from robustmf._table.model.blame import blame_rows
from robustmf._table.model.densities import measure
from robustmf._table.model.ensemble import Ensemble
from robustmf._table.model.fit import fit_ensemble
from robustmf._table.model.opinion import Opinion, extremity
from robustmf._table.model.populations import find_populations
from robustmf._table.model.tuning import SCORES
from robustmf._table.model.warps import Warps


@record("table.narrow")
class NarrowModel(NamedTuple):
    ensemble: Ensemble
    # The mixture whose groups tell the populations apart, and the population of each group.
    telling: int
    populations: np.ndarray

    def judge(self, values: np.ndarray, codes: np.ndarray) -> Opinion:
        warps, categories = self.ensemble.warps, self.ensemble.categories
        cells, order = measure(warps, values, codes, categories)
        blame, predictions = blame_rows(self.ensemble, cells)
        missing = cells.missing[: len(values)]
        levels = [blame.level_probability[categories == c].argmax(0) for c in range(len(codes))]
        per_cell = -predictions.row_density / np.maximum((~missing).sum(axis=0), 1)
        opinion = Opinion(
            np.vstack([blame.expected * warps.spread + warps.centre, *levels]),
            blame.log_odds.astype(np.float32),
            blame.deviation,
            np.sqrt(blame.row_distance.min(axis=0)),
            np.vstack([per_cell, extremity(cells.z[SCORES], missing)], dtype=np.float32),
            self.populations[blame.group[self.telling]],
        )
        back = np.argsort(order)
        return Opinion(*(part.take(back, axis=-1) for part in opinion))


def fit_narrow(
    warps: Warps,
    values: np.ndarray,
    codes: np.ndarray,
    n_levels: list[int],
    rng: np.random.Generator,
    most_groups: int,
) -> NarrowModel:
    ensemble = fit_ensemble(warps, values, codes, n_levels, rng, most_groups)
    return NarrowModel(ensemble, *find_populations(ensemble.groups, values.shape[1]))
