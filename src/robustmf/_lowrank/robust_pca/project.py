"""Samples against fixed components, each on its own."""

import math
from dataclasses import replace

import numpy as np

from robustmf._engine.least_squares import Factor
from robustmf._engine.portable import Array, contiguous
from robustmf._engine.regression import Regression
from robustmf._lowrank.cooling import NEW_ROW_DENSITY, schedule
from robustmf._lowrank.robust_pca import labels, start
from robustmf._lowrank.robust_pca.labels import Broadcast
from robustmf._lowrank.robust_pca.sides import Features, Pool, Samples
from robustmf._lowrank.robust_pca.tuning import Tuning


def for_new_rows(features: Factor, noise: Array, rate: float, sample_dof: float) -> Broadcast:
    """What `project` needs for samples that had no part in the fit."""
    rank = len(features.mean) - 1
    prior, share = Samples.prior(np.ones(rank)), labels.own_share(sample_dof, len(noise) - rank)
    rows = Features(features, noise, seen=None)
    return Broadcast.of(rows, prior, labels.mixture(rate), share, NEW_ROW_DENSITY, math.inf)


def project(data: Array, told: Broadcast, sample_dof: float) -> tuple[Array, Array]:
    """The outlier log-odds, and the samples' factor, of a (features, samples) tile."""
    pool, regression = Pool(sample_dof=sample_dof), told.regression
    state = start.first_samples(data, rank=len(told.rows.factor.mean) - 1)
    for noise in schedule(told.rows.noise, Tuning.cooling, Tuning.settling_rounds):
        warm = told._replace(rows=replace(told.rows, noise=noise))
        if regression.preconditioner and noise is not told.rows.noise:
            again = Regression(regression.known, 1 / noise, regression.prior, NEW_ROW_DENSITY)
            warm = warm._replace(regression=again)
        prediction = labels.predict(data, state, warm)
        labels.revise(prediction, labels.outlier_log_odds(prediction, state, warm), state, warm)
        state.columns = state.columns.revised(pool)[0]

    # A sample that fits nowhere is fitted to its cells of ordinary size, if it has any.
    lost = np.flatnonzero(state.columns.misfit() > 1)
    if len(lost):
        state.trust[:, lost] = start.first_trust(contiguous(data[:, lost]))
        state.columns.noise[lost] = Tuning.most_excused
    prediction = labels.predict(data, state, told)
    return labels.outlier_log_odds(prediction, state, told, final=True), prediction.factor.mean
