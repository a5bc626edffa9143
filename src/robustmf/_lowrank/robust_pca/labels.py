"""One tile's work: fit its lanes to the trusted cells, then judge every cell again."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from robustmf._engine import mixture
from robustmf._engine.least_squares import (
    Equations,
    Factor,
    Prior,
    doubled,
    equations,
    pack,
    solve,
    unpack,
)
from robustmf._engine.portable import Array, like, to_host

# Below this leverage, a cell's uncertainty is taken as a row's term times a lane's.
_SLIGHT_LEVERAGE = 0.12


class Odds(NamedTuple):
    rate: float  # of outliers
    own_share: float  # of one cell in its sample's noise factor
    in_field: bool = False

    def shape(self) -> tuple[float, float]:
        """The outlier density's `near` and `breadth`, in standard units.

        Rare outliers are taken to be gross: a dip at zero leaves the tails of the noise to the
        inliers. Common ones have any size, and have widened the standard units themselves.
        """
        # A field multiplies weak evidence, so there a density that resembles noise would take over.
        near = 0.03 if self.in_field else min(max((self.rate / 0.12) ** 3, 0.03), 1)
        return near, 4 - 2.5 * near


class Given(NamedTuple):
    """What every tile is told: the short side, and the parameters that all cells share."""

    factor: Factor
    moments: Array
    noise: Array  # A cell's noise variance is its row's `noise` times its lane's.
    lane_prior: Prior
    odds: Odds
    # Chains of matrices that lead to each cell's variance, from the lanes' covariances and from
    # their second moments.
    lane_uncertainty: tuple[Array, ...]
    row_uncertainty: tuple[Array, ...]


def brief(
    factor: Factor, noise: Array, lane_prior: Prior, odds: Odds, row_cells: float, density: float
) -> Given:
    """Prepare the short side for the tiles; a row has about `row_cells` observed cells.

    The exact variances cost as much as the fit itself, so they are used only where they matter.
    """
    moments = factor.second_moments()
    lane_uncertainty: tuple[Array, ...] = (doubled(moments).T,)
    gram = to_host(moments @ (1 / noise)).astype(float)
    typical = np.linalg.inv(_ridged(unpack(gram) + lane_prior.precision))
    variance = lane_uncertainty[0] @ like(noise, pack(typical))
    leverage = variance / noise
    if 0 < float(leverage.max()) < _SLIGHT_LEVERAGE * density:
        lane_uncertainty = doubled(like(noise, gram[:, None])).T / leverage.sum(), variance[:, None]

    row_uncertainty: tuple[Array, ...] = (doubled(factor.covariance).T,)
    if 2 * len(factor.mean) < _SLIGHT_LEVERAGE * row_cells:
        size = like(noise, pack(np.eye(len(factor.mean)))) @ factor.covariance + 1e-30
        row_uncertainty = (1 / size / len(size))[None] @ row_uncertainty[0], size[:, None]
    return Given(factor, moments, noise, lane_prior, odds, lane_uncertainty, row_uncertainty)


def _ridged(symmetric: np.ndarray) -> np.ndarray:
    return symmetric + 1e-6 * np.diag(np.diag(symmetric))


class Tally(NamedTuple):
    """Per cell, or summed along an axis: what the noise and the outlier rate are learned from."""

    outliers: Array  # probability
    say: Array  # degrees of freedom
    squares: Array  # of standard scores

    def by_row(self) -> "Tally":
        ones = np.ones_like(self.say[0])
        return Tally(*(part @ ones for part in self))

    def by_lane(self) -> "Tally":
        ones = np.ones_like(self.say, shape=len(self.say))
        return Tally(*(ones @ part for part in self))


@dataclass
class Lanes:
    """What a tile keeps between passes."""

    trust: Array  # Each cell's weight as a share of an inlier's; 0 where missing.
    noise: Array
    seen: Array  # how many cells of each lane are observed
    tally: Any = None  # a `Tally` by lane, from the latest sweep
    mean: Array = None  # of the lanes' factor, likewise
    covariance: Array = None  # once the fit is over
    cells: Array = None  # a per-cell array that one pass leaves for the next


def weigh(data: Array, trust: Array, row_noise: Array, lane_noise: Array) -> tuple[Array, Array]:
    """The cells' weights, and the weighted data."""
    weights, weighted = np.empty_like(data), np.empty_like(data)
    mixture.weigh_trusted(weights, weighted, trust, data, 1 / row_noise, 1 / lane_noise)
    return weights, weighted


class Verdict(NamedTuple):
    factor: Factor
    moments: Array
    trust: Array
    weights: Array
    residual: Array  # from the leave-one-out prediction
    variance: Array  # of that prediction


def posterior(system: Equations, prior: Prior, leeway: Array) -> Factor:
    """Solve with each column's prior variance multiplied by its `leeway`, unless that is None."""
    if leeway is None:
        return solve(system, prior, covariance=True)
    mean, covariance = solve(Equations(*(part * leeway for part in system)), prior, covariance=True)
    return Factor(mean, np.multiply(covariance, leeway, out=covariance))


def refit(data: Array, lanes: Lanes, given: Given, leeway: Array = None) -> Verdict:
    """Fit each lane's factor, and predict each cell without its own help."""
    weights, weighted = weigh(data, lanes.trust, given.noise, lanes.noise)
    system = equations(given.factor, weights, weighted, given.moments)
    factor = posterior(system, given.lane_prior, leeway)
    lanes.mean, moments = factor.mean, factor.second_moments()
    residual = np.matmul(given.factor.mean.T, factor.mean, out=weighted)
    variance = _apply(given.lane_uncertainty, factor.covariance)
    mixture.leave_out(residual, variance, _apply(given.row_uncertainty, moments), data, weights)
    return Verdict(factor, moments, lanes.trust, weights, residual, variance)


def _apply(chain: tuple[Array, ...], array: Array) -> Array:
    for matrix in chain:
        array = np.dot(matrix, array)
    return array


def outlier_log_odds(verdict: Verdict, row_noise: Array, lane_noise: Array, odds: Odds) -> Array:
    log_odds = np.empty_like(verdict.residual)
    mixture.weigh_evidence(
        log_odds,
        verdict.residual,
        verdict.variance,
        row_noise,
        lane_noise,
        verdict.trust,
        *map(np.float32, (odds.own_share, math.log(odds.rate / (1 - odds.rate)), *odds.shape())),
    )
    return log_odds


def revise(
    lanes: Lanes, verdict: Verdict, log_odds: Array, row_noise: Array, step: float = 1
) -> Tally:
    """Update the trust in each cell. The verdict's arrays and `log_odds` are used up."""
    residual, variance = verdict.residual, verdict.variance
    worst = np.zeros_like(residual, shape=(3, residual.shape[1]))
    mixture.find_worst(worst, residual, variance, verdict.weights)
    mixture.revise_trust(
        lanes.trust, log_odds, residual, variance, row_noise, lanes.noise, worst, np.float32(step)
    )
    return Tally(log_odds, variance, residual)
