"""New samples against fixed features, by reweighted least squares under a falling noise."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from robustmf._engine.least_squares import Factor, Prior, weighted
from robustmf._engine.portable import Array
from robustmf._engine.regression import Regression
from robustmf._engine.scratch import scratch

# Nothing is known of new rows' gaps, so the short cuts must be sound with this share observed.
NEW_ROW_DENSITY = 0.5


class Tuning:
    # Rounds under a convex loss, whose answer does not depend on the start.
    convex_rounds = 3
    # The noise variance then falls by this factor a round, and holds for so many rounds.
    cooling, settling_rounds = 0.4, 7


def schedule(noise: Array, factor: float, settling_rounds: int) -> Iterator[Array]:
    """Variances that fall by `factor` from the data's own to `noise`, and then stay there.

    The largest outliers go first. The number of rounds depends on the model alone, which keeps
    the samples independent.
    """
    rounds = max(0, math.floor(math.log(float(noise.min()), factor)))
    yield from (np.maximum(noise, factor ** (done + 1)) for done in range(rounds))
    yield from [noise] * settling_rounds


def project(
    data: Array,
    features: Factor,
    precisions: np.ndarray,
    noise: Array,
    weigh: Callable[[Array, Array], Array],
) -> tuple[Array, Array]:
    """The coordinates and residuals of a standardised (features, samples) tile.

    `features` has the intercept first, and `noise` is a column of variances. `weigh(residual,
    variance)` gives the model's weight for each cell.
    """
    prior = Prior.independent(precisions).with_intercept(pinned=True)
    regression = Regression(features, 1 / noise[:, 0], prior, NEW_ROW_DENSITY)
    samples = np.zeros_like(data, shape=(len(features.mean), data.shape[1]))
    samples[0] = 1

    def refit(weights: Array, start: Array) -> tuple[Array, Array]:
        mean = regression.fit(weights, weighted(weights, data), start, covariance=False).mean
        return mean, data - np.matmul(features.mean.T, mean, out=scratch("fitted", data))

    residual = data
    for _ in range(Tuning.convex_rounds):
        samples, residual = refit(1 / (np.maximum(abs(residual), 1) * noise), samples)
    for variance in schedule(noise, Tuning.cooling, Tuning.settling_rounds):
        samples, residual = refit(weigh(residual, variance), samples)
    return samples[1:], residual
