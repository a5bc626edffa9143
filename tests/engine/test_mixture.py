import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import engine
from scipy import integrate

from robustmf._engine import mixture
from robustmf._engine.least_squares import Factor, Prior
from robustmf._lowrank.robust_pca import labels

ODDS = labels.Odds(rate=0.1, own_share=0.08)


def tile(rows=12, lanes=37, rank=3, decades=2):
    rng = np.random.default_rng(0)
    known = rng.standard_normal((rank, rows))
    data = known.T @ rng.standard_normal((rank, lanes)) + 0.2 * rng.standard_normal((rows, lanes))
    data += 6 * (rng.random(data.shape) < 0.1)
    data[rng.random(data.shape) < 0.1] = np.nan
    trust = rng.random(data.shape) * ~np.isnan(data)
    by_row, by_lane = (
        0.1 * 10 ** rng.uniform(-decades / 2, decades / 2, rows),
        1 + rng.random(lanes),
    )
    known, data, trust, by_row, by_lane = map(np.float32, (known, data, trust, by_row, by_lane))
    factor = Factor(known, np.zeros((rank * (rank + 1) // 2, rows), np.float32))
    given = labels.brief(factor, by_row, Prior.independent(np.ones(rank)), ODDS, 0, 1)
    return data, labels.Lanes(trust, by_lane, None), given


@pytest.mark.parametrize("decades", [0, 3])
def test_leave_one_out_equals_refitting_without_the_cell(decades):
    data, lanes, given = tile(decades=decades)
    weights = lanes.trust / np.outer(given.noise, lanes.noise)
    residual, variance = engine.leave_one_out(given.factor.mean, weights, data, np.eye(3))
    verdict = labels.refit(data, lanes, given)
    assert_allclose(verdict.weights, weights, rtol=1e-5)
    assert_allclose(verdict.residual, residual, atol=1e-2)
    assert_allclose(verdict.variance, variance, rtol=1e-2)


def test_the_cheap_variances_of_long_lanes_are_close():
    data, lanes, given = tile(rows=400, decades=0)
    assert len(given.lane_uncertainty) == 2
    weights = lanes.trust / np.outer(given.noise, lanes.noise)
    known = given.factor.mean
    _, covariance = engine.posterior(known, weights, data, np.eye(3), np.zeros(3))
    exact = np.einsum("ai,abj,bi->ij", known, covariance, known)
    assert_allclose(labels.refit(data, lanes, given).variance, exact, rtol=0.3)


def test_labels_match_the_plain_rules():
    data, lanes, given = tile()
    verdict = labels.refit(data, lanes, given)
    residual, unsure = verdict.residual.astype(float), verdict.variance.astype(float)
    noise, trust = np.outer(given.noise, lanes.noise), lanes.trust.copy()
    expected = engine.outlier_log_odds(residual, noise + unsure, trust, ODDS.own_share, ODDS.rate)
    log_odds = labels.outlier_log_odds(verdict, given.noise, lanes.noise, ODDS)
    assert_allclose(log_odds, expected, atol=1e-3)

    plain = engine.revised_trust(trust, expected, residual, unsure, noise, verdict.weights)
    tally = labels.revise(lanes, verdict, log_odds, given.noise)
    for found, wanted in zip((lanes.trust, *tally), plain, strict=True):
        assert_allclose(found, wanted, atol=1e-3)


def test_the_outlier_density_is_normalised():
    area, _ = integrate.quad(engine.outlier_density, -np.inf, np.inf, args=(0.3, 0.08))
    assert area == pytest.approx(1)


def test_temper_matches_the_plain_rule():
    data, *_ = tile()
    fitted, trust = np.full_like(data, 0.5), np.empty_like(data)
    wanted = engine.tempered(fitted.astype(float), data, 2.0, 1.3)
    mixture.temper(fitted, trust, data, np.float32(2), np.float32(1.3))
    assert_allclose([fitted, trust], wanted, atol=1e-5)
