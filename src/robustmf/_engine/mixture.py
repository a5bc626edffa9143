"""Inlier or outlier: each cell judged by what the other cells predict for it."""

import math

from numpy import float32

from robustmf._engine.jit import scalar
from robustmf._engine.math.elementary import HALF, ONE, TWO, ZERO, log, sigmoid
from robustmf._engine.portable import Array, across, down, kernel

# Inliers are Student-t: near enough to Gaussian to lose nothing on it, yet forgiving.
DOF = float32(20)
_DENSITY_CONSTANTS = float32(
    math.lgamma(DOF / 2) - math.lgamma((DOF + 1) / 2) + math.log(DOF / math.pi) / 2
)
# Float32 cannot tell a leverage nearer to one than this from one.
_LEAST_FREEDOM = float32(1e-3)
_LEAST_LEFT = float32(0.4)


@scalar
def _freedom(weight: float32, variance: float32) -> float32:
    return max(ONE - weight * variance, _LEAST_FREEDOM)


@kernel
def weigh_trusted(
    weights: Array, weighted: Array, trust: Array, data: Array, by_row: Array, by_lane: Array
) -> None:
    """Fill `weights` with trust times the row's and the lane's precision, and weigh the data."""
    for i in down(data.shape[0]):
        for j in across(data.shape[1]):
            weight = trust[i, j] * by_row[i] * by_lane[j]
            weights[i, j] = weight
            weighted[i, j] = weight * data[i, j] if data[i, j] == data[i, j] else ZERO


@kernel
def leave_out(
    fitted: Array, lane_variance: Array, row_variance: Array, data: Array, weights: Array
) -> None:
    """Take each cell's own influence out of its fit.

    The variances of `fitted` come from the lane's factor and the row's. `fitted` becomes the
    leave-one-out residual, and `lane_variance` the variance of the leave-one-out prediction.
    """
    for i in down(data.shape[0]):
        for j in across(data.shape[1]):
            by_lane, by_row = max(lane_variance[i, j], ZERO), max(row_variance[i, j], ZERO)
            lane_free, row_free = _freedom(weights[i, j], by_lane), _freedom(weights[i, j], by_row)
            inverse = ONE / (lane_free * row_free)
            fitted[i, j] = (data[i, j] - fitted[i, j]) * inverse
            lane_variance[i, j] = (by_lane * row_free + by_row * lane_free) * inverse


@kernel
def weigh_evidence(
    log_odds: Array,
    residual: Array,
    variance: Array,
    row_noise: Array,
    lane_noise: Array,
    trust: Array,
    own_share: float32,
    prior: float32,
    near: float32,
    breadth: float32,
) -> None:
    """Each cell's log-odds of being an outlier; a missing cell keeps the `prior`.

    An outlier's residual r has the density of a Cauchy of squared scale `breadth`, times
    near + (1 - near) 2r² / (breadth + r²).

    A trusted cell has made up `own_share` of its sample's noise factor. That is taken out again,
    or an outlier in a short sample would excuse itself.
    """
    for i in down(residual.shape[0]):
        for j in across(residual.shape[1]):
            square = residual[i, j] * residual[i, j]
            narrow = row_noise[i] * lane_noise[j] + variance[i, j]
            own = own_share * (trust[i, j] * square / narrow - ONE)
            narrow *= max(ONE - own, _LEAST_LEFT) if own > ZERO else ONE
            broad = breadth + float32(4) * narrow
            tail = broad + square
            inlier = (DOF + ONE) * log(ONE + square / (DOF * narrow))
            apart = near + (ONE - near) * TWO * square / tail
            ratio = (
                HALF * (inlier + log(narrow / tail * (broad / tail) * apart * apart))
                + _DENSITY_CONSTANTS
            )
            log_odds[i, j] = prior + (ratio if square == square else ZERO)


@kernel
def find_worst(worst: Array, residual: Array, variance: Array, weights: Array) -> None:
    """Find each lane's most misfit trusted cell. Rows of `worst`: misfit, index, pull."""
    misfits, indexes, pulls = worst[0], worst[1], worst[2]
    for i in range(residual.shape[0]):
        for j in across(residual.shape[1]):
            leverage = weights[i, j] * variance[i, j]
            free = ONE / (ONE + leverage)
            misfit = weights[i, j] * free * residual[i, j] * residual[i, j]
            worse = misfit > misfits[j]
            indexes[j] = float32(i) if worse else indexes[j]
            pulls[j] = misfit * leverage * free if worse else pulls[j]
            misfits[j] = misfit if worse else misfits[j]


@kernel
def revise_trust(
    trust: Array,
    log_odds: Array,
    residual: Array,
    variance: Array,
    row_noise: Array,
    lane_noise: Array,
    worst: Array,
    step: float32,
) -> None:
    """Move each cell's `trust`, its weight as a share of an inlier's, by `step` of the way.

    One bad cell makes the rest of a short lane look bad too. So a cell keeps its trust while the
    pull of its lane's worst cell could explain its residual.

    The inputs are overwritten with terms for the noise and the outlier rate: `log_odds` with the
    outlier probability, `variance` with the cell's say in the noise level, and `residual` with
    that say times its squared standard score.
    """
    indexes, pulls = worst[1], worst[2]
    for i in down(trust.shape[0]):
        for j in across(trust.shape[1]):
            square = residual[i, j] * residual[i, j]
            seen = square == square
            noise, unsure = row_noise[i] * lane_noise[j], variance[i, j]
            precision = ONE / (noise + unsure)
            inlier = sigmoid(-log_odds[i, j])
            belief = inlier * (DOF + ONE) / (DOF + square * precision)
            # This weight moves the fit by the believed share of what an inlier would.
            revised = belief * noise / (noise + max(ONE - belief, ZERO) * unsure)
            excused = (indexes[j] != float32(i)) & (square < pulls[j] * unsure)
            revised = max(revised, trust[i, j]) if excused else revised
            say = noise * precision
            trust[i, j] = trust[i, j] + step * (revised - trust[i, j]) if seen else ZERO
            log_odds[i, j] = ONE - inlier if seen else ZERO
            variance[i, j] = say * inlier if seen else ZERO
            residual[i, j] = say * belief * square * precision if seen else ZERO


@kernel
def temper(fitted: Array, trust: Array, data: Array, reach: float32, gain: float32) -> None:
    """Add to `fitted` the part of its residual that is within about `reach` of it, times `gain`.

    `trust` receives the share of each residual that was kept.
    """
    for i in down(data.shape[0]):
        for j in across(data.shape[1]):
            residual = data[i, j] - fitted[i, j]
            seen = residual == residual
            excess = min(residual * residual / (reach * reach), float32(1e6))
            share = ONE / (ONE + excess * excess)
            trust[i, j] = share if seen else ZERO
            fitted[i, j] += gain * share * residual if seen else ZERO
