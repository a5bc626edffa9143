import numpy as np
import pytest
from reference.brmf import gig_cdf, log_variance_density
from scipy import stats

from robustmf._engine.backends.tiles import Tile
from robustmf._engine.math.random import Stream
from robustmf._engine.math.variates import gig, gig_half
from robustmf._lowrank.brmf.gibbs import GIG, draw_weights
from robustmf._lowrank.brmf.hyperprior import Scatter, draw_prior
from robustmf._lowrank.brmf.marginal import mean_weight

LEVEL = 1e-4


@pytest.fixture(scope="module")
def draw_gig():
    import numba

    key = Stream(1, 0, 0).key(0)
    return numba.njit(lambda p, a, b: [gig(p, a, b, key, 0, lane) for lane in range(20_000)])


@pytest.mark.parametrize("p", [-300.0, -2.5, -0.5, -1e-3, 0.0, 0.05, 0.5, 1.0, 40.0])
@pytest.mark.parametrize(
    ("a", "b"), [(1.0, 1.0), (1e-12, 1e-9), (1e9, 1e5), (1e-8, 1e8), (0.3, 0.1)]
)
def test_gig_has_its_distribution(draw_gig, p, a, b):
    assert stats.kstest(draw_gig(p, a, b), gig_cdf(p, a, b)).pvalue > LEVEL


def test_gig_has_its_gamma_and_inverse_gamma_limits(draw_gig):
    assert stats.kstest(draw_gig(0.3, 4.0, 0.0), stats.gamma(0.3, scale=0.5).cdf).pvalue > LEVEL
    assert stats.kstest(draw_gig(-2.0, 0.0, 6.0), stats.invgamma(2, scale=3).cdf).pvalue > LEVEL


@pytest.mark.parametrize("root", [0.0, 1e-12, 1e-4, 1.0, 1e3, 1e7])
def test_the_inverse_gaussian_draw_keeps_its_precision_in_float32(root):
    rng = np.random.default_rng(0)
    inputs = np.float32([rng.chisquare(1, 10_000), rng.random(10_000)])
    draws = [np.divide(*gig_half(np.float32(root), *pair)) for pair in inputs.T]
    assert stats.kstest(np.float64(draws), gig_cdf(0.5, 1, root**2)).pvalue > LEVEL


def settled_weights(data, prior, sweeps):
    weights = np.ones_like(data)
    for sweep in range(sweeps):
        draw_weights(
            weights, Tile(0, data, None), np.zeros_like(data), prior, 1e-7, Stream(3, 0, sweep)
        )
    return weights


@pytest.mark.parametrize(
    ("prior", "residual"),
    [
        (GIG(-0.5, 1e-4, 1.0), 0.1),
        (GIG(-0.5, 1e-4, 1.0), 1e4),
        (GIG(-0.5, 2.0, 0.01), 0.0),
        (GIG(-0.5, 2e-3, 10.0), -3.0),
        (GIG(1.5, 1.0, 2.0), 0.7),
        (GIG(-3.0, 0.01, 5.0), 20.0),
    ],
)
def test_cell_draws_settle_on_the_posterior_of_the_variance(prior, residual):
    # Three rows: the last has no partner to share its random bits with.
    weights = settled_weights(np.full((3, 3000), residual, np.float32), prior, sweeps=60)
    x = np.linspace(-30, 13, 20_001)
    mass = np.cumsum(log_variance_density(x, residual, *prior))
    for row in weights:
        assert stats.kstest(-np.log(row), lambda v: np.interp(v, x, mass / mass[-1])).pvalue > LEVEL
    assert abs(np.corrcoef(np.log(weights))[np.triu_indices(3, 1)]).max() < 0.08


@pytest.mark.parametrize("p", [-0.5, 2.0])
def test_missing_and_wild_cells_get_finite_weights(p):
    data = np.tile(np.float32([[np.nan], [0], [1e-30], [2e6]]), 500)
    prior, fitted = GIG(p, 2e-6, 1e4), np.zeros_like(data)
    weights = settled_weights(data, prior, 20)
    weighted = draw_weights(weights, Tile(0, data, None), fitted, prior, 1e-3, Stream(0, 0, 0))
    assert (weights[0] == 0).all()
    assert ((weights[1:] > 0) & (weights[1:] <= 1e3)).all()
    np.testing.assert_array_equal(weighted, weights * np.nan_to_num(data))


@pytest.mark.parametrize("prior", [GIG(-0.5, 0.2, 0.1), GIG(2.0, 1.0, 3.0)])
def test_the_mean_weight_for_new_rows_is_the_posterior_mean(prior):
    residuals, noise = np.float32([0, 0.5, -4, 100]), np.float32(4)
    x = np.linspace(-20, 12, 4001)
    for residual, weight in zip(residuals, mean_weight(residuals, noise, prior), strict=True):
        density = log_variance_density(x, np.sqrt(residual**2 / noise + 1), *prior)
        assert weight * noise == pytest.approx(density @ np.exp(-x) / density.sum(), rel=0.02)


def test_hyperparameters_have_the_normal_wishart_posterior():
    rng = np.random.default_rng(0)
    columns = rng.standard_normal((3, 4)) * [[1], [3], [0.3]] + 2
    rank, count = columns.shape
    scatter = Scatter.of(np.vstack([np.ones(count), columns]))
    precisions, means = map(
        np.array, zip(*(draw_prior(*scatter, count, rng) for _ in range(4000)), strict=True)
    )

    average = columns.mean(axis=1)
    shrunk = 2 * count / (2 + count) * np.outer(average, average)
    scale = np.linalg.inv(np.eye(rank) + count * np.cov(columns, bias=True) + shrunk)
    for direction in (*np.eye(rank), np.ones(rank)):
        quadratic = precisions @ direction @ direction / (direction @ scale @ direction)
        assert stats.kstest(quadratic, stats.chi2(rank + count).cdf).pvalue > LEVEL
    gaps = means - average * count / (2 + count)
    distances = (2 + count) * np.einsum("ni,nij,nj->n", gaps, precisions, gaps)
    assert stats.kstest(distances, stats.chi2(rank).cdf).pvalue > LEVEL
