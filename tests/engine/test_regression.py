import numpy as np
from numpy.testing import assert_allclose
from reference.engine import posterior

from robustmf._engine.least_squares import Factor, Prior, SharedFactor, cell_variance, weighted
from robustmf._engine.regression import Regression

ROWS, COLUMNS, RANK = 400, 40, 25
PRIOR = Prior.independent(np.ones(RANK))


def smooth_problem():
    """Cosines, which a long gap leaves all but unobserved in some combinations."""
    rng = np.random.default_rng(0)
    known = np.cos(np.outer(np.arange(RANK), np.linspace(0, np.pi, ROWS)))
    precision = 10 ** rng.uniform(1.8, 2.2, ROWS)
    weights = np.outer(precision, rng.uniform(0.1, 10, COLUMNS)) * rng.uniform(
        0.5, 1, (ROWS, COLUMNS)
    )
    data = (
        known.T @ rng.normal(size=(RANK, COLUMNS)) + rng.normal(size=weights.shape) / weights**0.5
    )
    data[rng.random(data.shape) < 0.1] = np.nan
    data[100:220, 0] = data[10:, 1] = data[:, 2] = np.nan
    weights[:, 3] *= 10 ** rng.uniform(-3, 1, ROWS)
    return (array.astype(np.float32) for array in (known, precision, weights, data))


def test_the_iterative_fit_is_the_exact_one_whatever_the_gaps_and_weights():
    known, precision, weights, data = smooth_problem()
    mean, covariance = posterior(known, weights, data, *PRIOR)
    regression = Regression(Factor(known), precision, PRIOR, density=0.9)
    start, variance = np.zeros_like(mean, np.float32), np.empty_like(data)
    found = regression.fit(weights, weighted(weights, data), start, variance=variance)
    assert isinstance(found, SharedFactor)
    for error, own in zip((found.mean - mean).T, covariance.T, strict=True):
        assert error @ np.linalg.solve(own, error) < 0.5  # Sampling error alone would be `RANK`.

    exact = np.einsum("ai,abj,bi->ij", known, covariance, known)
    assert np.median(abs(np.log(variance / exact))[:, 4:]) < 0.1
    assert_allclose(variance[:, 1], exact[:, 1], rtol=0.1)


def test_a_row_of_great_leverage_calls_for_the_exact_method():
    known, precision, *_ = smooth_problem()
    known[:, 7] *= 30
    assert Regression(Factor(known), precision, PRIOR, density=1).preconditioner is None


def test_a_shared_factor_acts_as_its_packed_form():
    rng = np.random.default_rng(0)

    def draw(*shape):
        return rng.random(shape, np.float32)

    shared = [SharedFactor(draw(3, n), np.cov(draw(3, 9), dtype="f4"), draw(n)) for n in (5, 6)]
    packed = [Factor(factor.mean, factor.covariance) for factor in shared]
    weights, matrix = draw(5), draw(2, 3)
    for ask in (
        lambda factor: factor.covariance_sum(weights),
        lambda factor: factor.traces(matrix.T @ matrix),
        lambda factor: factor.transformed(matrix).second_moments(),
        lambda factor: factor.shared().covariance,
    ):
        assert_allclose(ask(shared[0]), ask(packed[0]), rtol=1e-4, atol=1e-6)
    assert_allclose(cell_variance(*shared), cell_variance(*packed), rtol=0.25)
