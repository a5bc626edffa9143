"""The default model's work on each cell.

A cell's trust is its weight as a share of an inlier's, and its noise variance is its row's
`row_noise` times its column's `column_noise`.
"""

from numpy import float32

from robustmf._engine.jit import scalar
from robustmf._engine.math.elementary import ONE, ZERO, sigmoid
from robustmf._engine.mixture import evidence, student_weight
from robustmf._engine.portable import Array, across, down, kernel

# Float32 cannot tell a leverage nearer to one than this from one.
_LEAST_FREEDOM = float32(1e-3)
# Taking a cell out of its sample's noise factor leaves at least this share of the factor.
_LEAST_LEFT = float32(0.4)


@scalar
def _freedom(weight: float32, variance: float32) -> float32:
    return max(ONE - weight * variance, _LEAST_FREEDOM)


@kernel
def weigh_trusted(
    weights: Array, weighted: Array, trust: Array, data: Array, by_row: Array, by_column: Array
) -> None:
    """Fill `weights` with trust times the row's and the column's precision, and weigh the data."""
    for i in down(data.shape[0]):
        for j in across(data.shape[1]):
            weight = trust[i, j] * by_row[i] * by_column[j]
            weights[i, j] = weight
            weighted[i, j] = weight * data[i, j] if data[i, j] == data[i, j] else ZERO


@kernel
def leave_out(
    residual: Array,
    variance: Array,
    fitted: Array,
    from_column: Array,
    from_row: Array,
    data: Array,
    weights: Array,
) -> None:
    """Fill in each cell's residual from a fit without it, and the variance of that fit.

    `from_column` and `from_row` are the variances that the two factors give to `fitted`.
    """
    for i in down(data.shape[0]):
        for j in across(data.shape[1]):
            column, row = max(from_column[i, j], ZERO), max(from_row[i, j], ZERO)
            column_free, row_free = _freedom(weights[i, j], column), _freedom(weights[i, j], row)
            inverse = ONE / (column_free * row_free)
            residual[i, j] = (data[i, j] - fitted[i, j]) * inverse
            variance[i, j] = (column * row_free + row * column_free) * inverse


@kernel
def weigh_evidence(
    log_odds: Array,
    residual: Array,
    variance: Array,
    row_noise: Array,
    column_noise: Array,
    trust: Array,
    own_share: float32,
    prior: float32,
    peaks: float32,
    dof: float32,
    breadth: float32,
    dip: float32,
) -> None:
    """Fill in each cell's log-odds of being an outlier; a missing cell keeps the `prior`.

    A trusted cell has made up `own_share` of its sample's noise factor. That is taken out again,
    or an outlier in a short sample would excuse itself.
    """
    for i in down(residual.shape[0]):
        for j in across(residual.shape[1]):
            square = residual[i, j] * residual[i, j]
            spread = row_noise[i] * column_noise[j] + variance[i, j]
            own = own_share * (trust[i, j] * square / spread - ONE)
            spread *= max(ONE - own, _LEAST_LEFT) if own > ZERO else ONE
            ratio = evidence(square, spread, peaks, dof, breadth, dip)
            log_odds[i, j] = prior + (ratio if square == square else ZERO)


@kernel
def find_worst(worst: Array, residual: Array, variance: Array, weights: Array) -> None:
    """Find each column's most misfit trusted cell. Rows of `worst`: misfit, index, pull."""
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
    outliers: Array,
    freedom: Array,
    squares: Array,
    log_odds: Array,
    residual: Array,
    variance: Array,
    row_noise: Array,
    column_noise: Array,
    worst: Array,
    dof: float32,
    step: float32,
) -> None:
    """Move each cell's `trust` by `step` of the way, and fill in its three terms of a `Tally`.

    One bad cell makes the rest of a short column look bad too. So a cell keeps its trust while the
    pull of its column's worst cell could explain its residual.
    """
    indexes, pulls = worst[1], worst[2]
    for i in down(trust.shape[0]):
        for j in across(trust.shape[1]):
            square = residual[i, j] * residual[i, j]
            seen = square == square
            noise, unsure = row_noise[i] * column_noise[j], variance[i, j]
            precision = ONE / (noise + unsure)
            inlier = sigmoid(-log_odds[i, j])
            belief = inlier * student_weight(square * precision, dof)
            # This weight moves the fit by the believed share of what an inlier would.
            revised = belief * noise / (noise + max(ONE - belief, ZERO) * unsure)
            excused = (indexes[j] != float32(i)) & (square < pulls[j] * unsure)
            revised = max(revised, trust[i, j]) if excused else revised
            free = noise * precision
            trust[i, j] = trust[i, j] + step * (revised - trust[i, j]) if seen else ZERO
            outliers[i, j] = ONE - inlier if seen else ZERO
            freedom[i, j] = free * inlier if seen else ZERO
            squares[i, j] = free * belief * square * precision if seen else ZERO


@kernel
def temper(pull: Array, trust: Array, fitted: Array, data: Array, reach: float32) -> None:
    """Fill `pull` with the part of each residual that is within about `reach` of the fit.

    `trust` receives the share of the residual that was kept.
    """
    for i in down(data.shape[0]):
        for j in across(data.shape[1]):
            residual = data[i, j] - fitted[i, j]
            seen = residual == residual
            excess = min(residual * residual / (reach * reach), float32(1e6))
            share = ONE / (ONE + excess * excess)
            trust[i, j] = share if seen else ZERO
            pull[i, j] = share * residual if seen else ZERO
