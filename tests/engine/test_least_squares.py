import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference.engine import posterior

from robustmf._engine.least_squares import (
    Factor,
    Prior,
    doubled,
    equations,
    pack,
    solve,
    unpack,
    weighted,
)


def problem(rank, lanes, decades, seed=0, rows=40):
    rng = np.random.default_rng(seed)
    known = rng.standard_normal((rank, rows))
    weights = 10 ** rng.uniform(-decades / 2, decades / 2, (rows, lanes))
    data = known.T @ rng.standard_normal((rank, lanes)) + rng.standard_normal((rows, lanes)) / 10
    data[rng.random(data.shape) < 0.2] = np.nan
    root = rng.standard_normal((rank, rank))
    prior = Prior(root @ root.T + np.eye(rank), rng.standard_normal(rank))
    return *(a.astype(np.float32) for a in (known, weights, data)), prior


def system(known, weights, data):
    weights = weights.copy()
    return equations(Factor(known), weights, weighted(weights, data))


@pytest.mark.parametrize(("rank", "lanes"), [(1, 1), (2, 7), (5, 64), (12, 101)])
@pytest.mark.parametrize(("decades", "tolerance"), [(1, 1e-4), (8, 2e-2)])
def test_posterior_matches_plain_algebra(rank, lanes, decades, tolerance):
    known, weights, data, prior = problem(rank, lanes, decades)
    mean, covariance = posterior(known, weights, data, *prior)
    found = solve(system(known, weights, data), prior, covariance=True)
    assert_allclose(found.mean, mean, atol=tolerance)
    size = abs(covariance).max(axis=(0, 1))
    assert_allclose(unpack(found.covariance) / size, covariance / size, atol=tolerance)


def test_weights_beyond_float32_still_fit_the_heavy_cell():
    known, weights, data, prior = problem(6, 50, 0)
    weights[0], data[0] = 1e12, 1
    mean = solve(system(known, weights, data), prior).mean
    assert abs(mean).max() < 20
    assert_allclose(known[:, 0] @ mean, 1, atol=1e-3)


def test_noise_is_mapped_to_the_posterior_covariance():
    known, weights, data, prior = problem(4, 1, 2)
    mean, covariance = posterior(known, weights, data, *prior)
    copies = system(known, np.tile(weights, 4), np.tile(data, 4))
    root = solve(copies, prior, noise=np.eye(4, dtype=np.float32)).mean - mean
    assert_allclose(root @ root.T, covariance[..., 0], atol=1e-5)


def test_a_pinned_intercept_stays_at_one():
    known, weights, data, _ = problem(4, 30, 4)
    prior = Prior.independent(np.ones(3)).with_intercept(pinned=True)
    found = solve(system(known, weights, data), prior).mean
    rest, _ = posterior(known[1:], weights, data - known[0][:, None], np.eye(3), np.zeros(3))
    assert_allclose(found, np.vstack([np.ones(30), rest]), atol=1e-4)


def test_packed_products_give_traces():
    rng = np.random.default_rng(0)
    left, right = (rng.standard_normal((3, n)).astype(np.float32) for n in (5, 6))
    pairs = Factor(left).second_moments()
    assert_allclose(pack(unpack(pairs)), pairs)
    traces = doubled(pairs).T @ Factor(right).second_moments()
    assert_allclose(traces, (left.T @ right) ** 2, atol=1e-5)


def test_one_heavy_cell_cannot_blow_up_the_other_directions():
    known, weights, data, prior = problem(27, 400, 0, rows=100)
    weights[0], data[0] = np.geomspace(1e5, 1e10, 400), 1
    mean, _ = posterior(known, weights, data, *prior)
    assert abs(solve(system(known, weights, data), prior).mean).max() < 2 * abs(mean).max()
