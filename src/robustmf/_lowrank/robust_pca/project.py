"""Samples against fixed components, each on its own."""

import math

import numpy as np

from robustmf._engine.portable import Array, contiguous
from robustmf._lowrank.robust_pca import labels, noise, start
from robustmf._lowrank.robust_pca.labels import Given, Lanes

# Rounds once the noise is down to the model's. A fixed count keeps samples independent.
_ROUNDS = 5
_COOLING = 0.15


def project(data: Array, given: Given, pool: noise.Pool) -> tuple[Array, Array]:
    """The outlier log-odds, and the samples' factor, of a (features, samples) tile."""
    pool = noise.Pool(sample_dof=pool.sample_dof)
    lanes = start.first_lanes(data, tall=True)
    # Noise that starts as wide as the data lets the largest outliers go first, as in a fit.
    cooling = max(0, int(math.log(float(given.noise.min()), _COOLING)))
    for done in range(cooling + _ROUNDS):
        warm = given._replace(noise=np.maximum(given.noise, _COOLING ** (done + 1)))
        verdict = labels.refit(data, lanes, warm, noise.leeway(lanes.noise))
        log_odds = labels.outlier_log_odds(verdict, warm.noise, lanes.noise, given.odds)
        lanes.tally = labels.revise(lanes, verdict, log_odds, warm.noise).by_lane()
        lanes.noise = noise.sample_noise(lanes.noise, lanes.tally, lanes.seen, lanes.mean, pool)[0]

    # A sample that fits nowhere is fitted to its cells of ordinary size, if it has any.
    lost = np.flatnonzero(noise.lane_misfit(lanes) > 1)
    if len(lost):
        lanes.trust[:, lost] = start.first_trust(contiguous(data[:, lost]))
        lanes.noise[lost] = noise.MOST_EXCUSED
    return judge(data, lanes, given), lanes.mean


def judge(data: Array, lanes: Lanes, given: Given) -> Array:
    """Fit the samples a last time, and return their cells' log-odds."""
    verdict = labels.refit(data, lanes, given, noise.leeway(lanes.noise))
    excused = np.minimum(lanes.noise, noise.MOST_EXCUSED)
    return labels.outlier_log_odds(verdict, given.noise, excused, given.odds)
