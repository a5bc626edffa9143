"""New rows against a fitted model, each on its own."""

import math

import numpy as np

from robustmf._kernels.portable import Array
from robustmf._solvers.least_squares import Factor
from robustmf._solvers.robust_pca import labels, noise, start
from robustmf._solvers.robust_pca.fit import sample_prior

# Rounds once the noise is down to the model's. A fixed count keeps rows independent.
_ROUNDS = 5
_COOLING = 0.15


def project(
    data: Array, features: Factor, levels: Array, rate: float, sample_dof: float
) -> tuple[Array, Array]:
    """The samples' factor, and the outlier log-odds, of a (features, samples) tile."""
    prior = sample_prior(len(features.mean) - 1)
    pool = noise.Pool(sample_dof=sample_dof)
    odds = pool.odds(rate, len(data) - len(prior.mean) + 1)
    given = labels.brief(features, levels, prior, odds, row_cells=0, density=0.5)
    # A sample that is large all over starts out doubted, in place of being all outliers.
    seen = np.maximum((data == data).sum(axis=0, dtype=np.float32), 1)
    size = np.maximum(np.exp(np.nansum(np.log1p(data * data), axis=0) / seen) / 3, 1)
    lanes = start.first_lanes(data / np.sqrt(size))
    lanes.noise = size
    # Noise that starts as wide as the data lets the largest outliers go first, as in a fit.
    cooling = max(0, int(math.log(float(levels.min()), _COOLING)))
    for done in range(cooling + _ROUNDS):
        warm = given._replace(noise=np.maximum(levels, _COOLING ** (done + 1)))
        verdict = labels.refit(data, lanes, warm, noise.leeway(lanes.noise))
        log_odds = labels.outlier_log_odds(verdict, warm.noise, lanes.noise, odds)
        tally = labels.revise(lanes, verdict, log_odds, warm.noise).by_lane()
        lanes.noise = noise.sample_noise(lanes.noise, tally, lanes.seen, pool)[0]
    verdict = labels.refit(data, lanes, given)
    excused = np.minimum(lanes.noise, noise.MOST_EXCUSED)
    return verdict.factor.mean, labels.outlier_log_odds(verdict, levels, excused, odds)
