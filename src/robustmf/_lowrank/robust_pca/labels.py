"""One tile's work: fit its columns to the trusted cells, then judge every cell again."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from robustmf._engine.least_squares import (
    Factor,
    Posterior,
    Prior,
    SharedFactor,
    doubled,
    quadratic,
)
from robustmf._engine.mixture import Mixture
from robustmf._engine.portable import Array
from robustmf._engine.regression import Regression, slight_leverage
from robustmf._engine.scratch import scratch
from robustmf._lowrank.robust_pca import kernels
from robustmf._lowrank.robust_pca.sides import Side, Tally
from robustmf._lowrank.robust_pca.tuning import Tuning


def mixture(rate: float, in_field: bool = False) -> Mixture:
    """Rare outliers are taken to be gross: a dip at zero leaves the noise's tails to the inliers.

    Common ones have any size, and have widened the standard units themselves. A field multiplies
    weak evidence, so there a density that resembles the noise would take over.
    """
    dip = 0 if in_field else (rate / Tuning.common_rate) ** 3
    dip = min(max(dip, Tuning.deepest_dip), 1)
    return Mixture(rate, Tuning.inlier_dof, 4 - 2.5 * dip, dip)


def own_share(sample_dof: float, free_cells: float) -> float:
    """One cell's share in the noise factor of a sample whose fit leaves so many cells free."""
    return 1 / (sample_dof + max(free_cells, 0))


class Broadcast(NamedTuple):
    """What every tile receives: the short side, and the parameters that all cells share."""

    rows: Side
    regression: Regression  # of a column on the rows' factor
    shared_rows: SharedFactor | None  # stands in for that factor where it has little leverage
    mixture: Mixture
    own_share: float  # of one cell in its sample's noise factor

    @staticmethod
    def of(
        rows: Side, prior: Prior, mixture: Mixture, own_share: float, density: float, columns: float
    ) -> "Broadcast":
        """`prior` is that of the `columns` columns, whose cells have this `density`."""
        rank = len(prior.mean)
        slight = 2 * rank < slight_leverage(rank) * density * columns
        regression = Regression(rows.factor, 1 / rows.noise, prior, density)
        shared = rows.factor.shared() if slight else None
        return Broadcast(rows, regression, shared, mixture, own_share)

    @property
    def separable(self) -> bool:
        """Whether both sides are fitted without a Gram matrix for each row and column."""
        return self.regression.preconditioner is not None and self.shared_rows is not None


@dataclass
class TileState:
    """What a tile keeps between passes."""

    trust: Array  # each cell's weight as a share of an inlier's; 0 where missing
    columns: Side
    log_odds: Array = None  # for the field, and at the end
    residual: Array = None  # while components are sought
    filled: Array = None  # during the head start: the data, with the fit in place of far cells

    def set_mean(self, mean: Array) -> None:
        self.columns = replace(self.columns, factor=Factor(mean))


class Prediction(NamedTuple):
    """Of each cell, from the other cells."""

    factor: Posterior  # of the columns
    weights: Array
    residual: Array
    variance: Array


def weigh(data: Array, trust: Array, row_noise: Array, column_noise: Array) -> tuple[Array, Array]:
    """The cells' weights and the weighted data, as scratch arrays."""
    weights, weighted = scratch("weights", data), scratch("weighted", data)
    kernels.weigh_trusted(weights, weighted, trust, data, 1 / row_noise, 1 / column_noise)
    return weights, weighted


def predict(data: Array, state: TileState, told: Broadcast) -> Prediction:
    """Fit each column's factor, and predict each cell without its own help."""
    columns, rows = state.columns, told.rows
    weights, weighted = weigh(data, state.trust, rows.noise, columns.noise)
    from_column, from_row = scratch("from column", data), scratch("from row", data)
    start, scale = columns.factor.mean, columns.prior_scale()
    factor = told.regression.fit(weights, weighted, start, scale, variance=from_column)
    state.set_mean(factor.mean)
    fitted = np.matmul(rows.factor.mean.T, factor.mean, out=scratch("fitted", data))
    if shared := told.shared_rows:
        np.dot(shared.size[:, None], quadratic(shared.shape, factor.mean)[None], out=from_row)
    elif rows.factor.covariance is None:
        from_row.fill(0)
    else:
        np.dot(doubled(rows.factor.covariance).T, factor.second_moments(), out=from_row)
    residual, variance = scratch("residual", data), scratch("variance", data)
    kernels.leave_out(residual, variance, fitted, from_column, from_row, data, weights)
    return Prediction(factor, weights, residual, variance)


def outlier_log_odds(
    prediction: Prediction, state: TileState, told: Broadcast, final: bool = False
) -> Array:
    """A scratch array, unless the judgement is `final`."""
    _, _, residual, variance = prediction
    noises = (side.judging_noise() if final else side.noise for side in (told.rows, state.columns))
    log_odds = np.empty_like(residual) if final else scratch("log odds", residual)
    terms = np.float32(told.own_share), *told.mixture.terms()
    kernels.weigh_evidence(log_odds, residual, variance, *noises, state.trust, *terms)
    return log_odds


def revise(
    prediction: Prediction, log_odds: Array, state: TileState, told: Broadcast, step: float = 1
) -> Tally:
    """Update the trust in each cell and the columns' tally, and return each cell's."""
    _, weights, residual, variance = prediction
    worst = np.zeros_like(residual, shape=(3, residual.shape[1]))
    kernels.find_worst(worst, residual, variance, weights)
    cells = Tally(*(scratch(name, residual) for name in Tally._fields))
    inputs = log_odds, residual, variance, told.rows.noise, state.columns.noise, worst
    kernels.revise_trust(state.trust, *cells, *inputs, *map(np.float32, (told.mixture.dof, step)))
    state.columns = replace(state.columns, tally=cells.by_column())
    return cells
