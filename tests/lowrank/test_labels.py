"""The default model's rules for one tile, against brute force and planted truth."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import engine

from robustmf._engine.least_squares import Factor, Prior
from robustmf._lowrank.flags import DOF, Flags
from robustmf._lowrank.robust_pca import labels
from robustmf._lowrank.robust_pca.sides import Features


def tile(rows, columns, decades, outliers=0.0):
    rng = np.random.default_rng(0)
    known, mean = (rng.standard_normal((3, size), np.float32) for size in (rows, columns))
    by_row = np.float32(0.01 * 10 ** rng.uniform(-decades / 2, decades / 2, rows))
    by_column = np.float32(1 + rng.random(columns))
    data = known.T @ mean + np.float32(rng.normal(0, np.outer(by_row, by_column) ** 0.5))
    wrong = rng.random(data.shape) < outliers
    data += 6 * wrong
    data[rng.random(data.shape) < 0.1] = np.nan
    trust = np.float32(rng.uniform(0.5, 1, data.shape) * ~np.isnan(data))
    short = Features(Factor(known), by_row, None)
    prior, mixture = Prior.independent(np.ones(3)), labels.mixture(0.05)
    told = labels.Broadcast.of(short, prior, mixture, 0, density=1, columns=0)
    return data, labels.TileState(trust, Features(Factor(mean), by_column, None)), told, wrong


@pytest.mark.parametrize("decades", [0, 2])
def test_a_prediction_equals_refitting_without_the_cell(decades):
    data, state, told, _ = tile(12, 37, decades, outliers=0.1)
    weights = state.trust / np.outer(told.rows.noise, state.columns.noise)
    residual, variance = engine.leave_one_out(told.rows.factor.mean, weights, data, np.eye(3))
    prediction = labels.predict(data, state, told)
    assert_allclose(prediction.residual, residual, atol=1e-2)
    assert_allclose(prediction.variance, variance, rtol=1e-2)


def test_the_cheap_variances_of_long_columns_are_close():
    data, state, told, _ = tile(400, 37, 0)
    assert told.regression.slight
    weights = state.trust / np.outer(told.rows.noise, state.columns.noise)
    known = told.rows.factor.mean
    _, covariance = engine.posterior(known, weights, data, np.eye(3), np.zeros(3))
    exact = np.einsum("ai,abj,bi->ij", known, covariance, known)
    assert_allclose(labels.predict(data, state, told).variance, exact, rtol=0.3)


def test_the_tally_settles_on_the_planted_outliers_and_noise():
    data, state, told, wrong = tile(60, 300, 1, outliers=0.03)
    for _ in range(15):
        prediction = labels.predict(data, state, told)
        cells = labels.revise(
            prediction, labels.outlier_log_odds(prediction, state, told), state, told
        )
    seen = ~np.isnan(data)
    assert ((cells.outliers > 0.5) == wrong)[seen].mean() > 0.99
    assert np.median(state.trust[wrong & seen]) < 1e-3
    assert not state.trust[~seen].any()
    assert np.median(state.columns.tally.squares / state.columns.tally.freedom) == pytest.approx(
        1, abs=0.12
    )


def test_the_flags_probabilities_are_calibrated():
    rng = np.random.default_rng(0)
    wrong = rng.random((4, 50_000)) < 0.2
    inliers, outliers = (
        0.3 * rng.standard_t(DOF, wrong.shape),
        2.5 * rng.standard_cauchy(wrong.shape),
    )
    residual = np.float32(np.where(wrong, outliers, inliers))
    chance = Flags(np.full(4, 0.09, np.float32), 0.2).tally(residual)[2]
    for low in (0, 0.25, 0.5, 0.75):
        cells = (low <= chance) & (chance < low + 0.25)
        assert wrong[cells].mean() == pytest.approx(chance[cells].mean(), abs=0.03)
