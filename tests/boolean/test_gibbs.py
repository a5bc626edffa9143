"""BooleanMF's kernels against dense code, and its sampler against exact enumeration."""

import numpy as np
import pytest
from reference import boolean as reference
from scipy.integrate import quad
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_expit, logit
from scipy.stats import norm

from robustmf._boolean.cells import Cells
from robustmf._boolean.gibbs.bias_kernels import newton_step
from robustmf._boolean.gibbs.sampler import line_sums
from robustmf._boolean.gibbs.sampler_kernels import draw_memberships, tally
from robustmf._boolean.lines import group_lines
from robustmf._boolean.search import candidate_kernels
from robustmf._boolean.search.spectral import list_residuals, times_gram

# Zeros implied and then listed; no pattern and more than 64; products that would overflow.
CASES = [((9, 14), 3, 0.0), ((9, 14), 3, 0.2), ((9, 14), 3, 0.7), ((5, 6), 0, 0.2)]
CASES += [((6, 30), 70, 0.2), ((3, 6000), 2, 0.1)]


def random_problem(shape, n_patterns, missing):
    rng = np.random.default_rng(0)
    A = np.where(rng.random(shape) < missing, np.nan, rng.random(shape) < 0.5)
    factors = [rng.random((n, n_patterns)) < 0.4 for n in shape]
    bias = [rng.uniform(0.001, 0.999, n) for n in shape]
    dropout = np.sort(rng.uniform(0.01, 0.99, n_patterns + 1))
    return A, Cells.from_masks(A == 1, np.isnan(A)), (*factors, *bias, dropout)


def listed_ones(lines):
    """The place of each one in the list, with its row and column."""
    rows = np.repeat(np.arange(len(lines.split)), np.diff(lines.start).astype(int))
    at = np.flatnonzero(np.arange(len(rows)) < lines.split[rows])
    return at, rows[at], lines.other[at]


def test_lines_with_the_same_patterns_share_a_group():
    member = np.random.default_rng(0).random((200, 5)) < 0.3
    groups = group_lines(member)
    assert len(groups.size) == len(np.unique(member, axis=0))
    assert not member[groups.label == 0].any()
    np.testing.assert_array_equal(groups.order, np.argsort(groups.label, kind="stable"))
    np.testing.assert_array_equal(groups.size, np.bincount(groups.label))
    for line, g in zip(member, groups.label, strict=True):
        patterns = groups.patterns[groups.pattern_start[g] : groups.pattern_start[g + 1]]
        np.testing.assert_array_equal(patterns, np.flatnonzero(line))


@pytest.mark.parametrize("min_ones", [0, 2])
@pytest.mark.parametrize("case", CASES)
def test_draws_match_the_dense_conditionals(case, min_ones):
    A, cells, (rows, columns, *rates) = random_problem(*case)
    rng = np.random.default_rng(1)
    prior, uniform = rng.normal(size=case[1]), rng.random(rows.shape, np.float32)
    expected, ratios = reference.gibbs_rows(A, rows, columns, *rates, prior, uniform, min_ones)
    probability = np.empty(rows.shape, np.float32)
    groups = group_lines(rows), group_lines(columns)
    gain, surprise, count, size = draw_memberships(
        cells.rows, *groups, *rates, prior, min_ones, uniform, rows, probability
    )
    np.testing.assert_array_equal(rows, expected)
    np.testing.assert_allclose(probability, expit(ratios + prior), atol=1e-6)
    np.testing.assert_allclose(gain, ratios.sum(axis=0, where=rows), atol=1e-6)
    np.testing.assert_allclose([count, size], [rows.sum(0), probability.sum(0)], atol=1e-5)
    drawn = log_expit(np.where(rows, 1, -1) * (ratios + prior))
    np.testing.assert_allclose(surprise, -drawn.sum(axis=0), atol=1e-6)


@pytest.mark.parametrize("case", CASES)
def test_sums_match_the_dense_likelihood_and_its_derivatives(case):
    A, cells, model = random_problem(*case)
    rows, columns, bias, column_bias, dropout = model
    lines = cells.lines[0]
    chance = np.ones(len(lines.other), np.float32)
    arguments = lines, group_lines(rows), group_lines(columns), *model[2:], rows
    sums, zeros, fired = line_sums(*arguments)
    tally(*arguments, sums.copy(), chance)
    below, here, above = (
        reference.row_log_likelihood(A, rows, columns, bias + h, column_bias, dropout)
        for h in (-1e-5, 0, 1e-5)
    )
    np.testing.assert_allclose(sums[0], here, rtol=1e-6)
    np.testing.assert_allclose(sums[1], (above - below) / 2e-5, rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(sums[2], (2 * here - above - below) / 1e-10, rtol=1e-3, atol=1e-3)

    strongest, one = reference.strongest(rows, columns), reference.chance_of_one(*model)
    unexplained = 1 - np.outer(bias, column_bias) / one
    np.testing.assert_allclose(zeros, np.bincount(strongest[A == 0], minlength=len(zeros)))
    np.testing.assert_allclose(
        fired, np.bincount(strongest[A == 1], unexplained[A == 1], len(fired)), rtol=1e-5
    )
    at, i, j = listed_ones(lines)
    np.testing.assert_allclose(chance[at], one[i, j], rtol=1e-6)


@pytest.mark.parametrize("A", [[[1, 1, 0], [1, 0, np.nan]], [[1, np.nan, 0], [1, 1, np.nan]]])
def test_sampler_matches_exact_enumeration(A):
    A, rng = np.array(A), np.random.default_rng(2)
    bias = [np.array([0.3, 0.6]), np.array([0.2, 0.5, 0.7])]
    dropout, prior = np.array([0.1, 0.4, 0.95]), np.array([-0.3, 0.2])
    states, exact = reference.posterior(A, *bias, dropout, prior)
    lines = Cells.from_masks(A == 1, np.isnan(A)).lines
    member, draws = [np.zeros((n, 2), bool) for n in A.shape], []
    for _ in range(6_000):
        for axis, side in enumerate(member):
            uniform, groups = (
                rng.random(side.shape, np.float32),
                [group_lines(member[a]) for a in (axis, 1 - axis)],
            )
            rates = bias[axis], bias[1 - axis], dropout
            draw_memberships(lines[axis], *groups, *rates, prior, 0, uniform, side, uniform.copy())
        draws.append(np.vstack(member))

    def pairs(settings):
        flat = settings.reshape(len(settings), -1)
        return (flat[:, :, None] & flat[:, None, :]).reshape(len(flat), -1)

    batches = pairs(np.array(draws)).reshape(60, 100, -1).mean(axis=1)
    error = batches.std(axis=0, ddof=1) / np.sqrt(len(batches))
    assert np.abs((batches.mean(axis=0) - exact @ pairs(states)) / error).max() < 4.5


def test_bias_steps_reach_the_mode_and_estimate_its_integral():
    ones, zeros, mean, variance = 30, 70, -2.0, 1.5

    def log_joint(theta):
        fit = ones * log_expit(theta) + zeros * log_expit(-theta)
        return fit + norm.logpdf(theta, mean, variance**0.5)

    rate = np.array([0.999])
    for _ in range(20):
        slope, curvature = (
            ones / rate - zeros / (1 - rate),
            ones / rate**2 + zeros / (1 - rate) ** 2,
        )
        sums = np.array([[0], slope, curvature])
        rate, _, _, _, cost = newton_step(rate, mean, variance, sums)
    assert logit(rate[0]) == pytest.approx(minimize_scalar(lambda t: -log_joint(t)).x, abs=0.02)
    likelihood = ones * np.log(rate[0]) + zeros * np.log1p(-rate[0])
    integral, _ = quad(lambda theta: np.exp(log_joint(theta) - likelihood), -5, 5)
    assert -cost == pytest.approx(np.log(integral), abs=0.03)


@pytest.mark.parametrize("missing", [0.1, 0.6])
def test_candidate_kernels_match_dense_code(missing):
    A, cells, model = random_problem((30, 40), 2, missing)
    rng, lines, one = np.random.default_rng(3), cells.lines[0], reference.chance_of_one(*model)
    at, i, j = listed_ones(lines)
    chance = np.ones(len(lines.other), np.float32)
    chance[at] = one[i, j]
    weight, crossing = rng.uniform(-0.5, 1, 30).clip(0), np.zeros(40)

    candidate_kernels.follow_residuals(lines, chance, weight, 0.4, crossing)
    np.testing.assert_allclose(crossing, reference.follow_residuals(A, one, weight, 0.4), atol=1e-5)

    least = candidate_kernels.LEAST_WEIGHT
    belief, *expected = reference.weigh_columns(A, one, weight, 0.5, crossing, least)
    *found, _ = candidate_kernels.weigh_lines(lines, chance, weight, 0.5, crossing)
    np.testing.assert_allclose(crossing, belief, atol=1e-4)
    np.testing.assert_allclose(found, expected, rtol=1e-4)

    candidate_kernels.explain(lines, chance, weight, crossing, 0.5)
    raised = 1 - (1 - one) * (1 - 0.5 * np.outer(weight, crossing))
    np.testing.assert_allclose(chance[at], raised[i, j], rtol=1e-5)


@pytest.mark.parametrize("missing", [0.1, 0.6])
def test_products_with_the_residuals_match_dense_code(missing):
    A, cells, model = random_problem((30, 40), 2, missing)
    rng, one = np.random.default_rng(4), reference.chance_of_one(*model)
    at, i, j = listed_ones(cells.rows)
    chance = np.full(cells.n_listed, np.inf, np.float32)
    chance[at] = one[i, j]
    dense = np.nan_to_num(A / one - 1)
    residuals, *energies = list_residuals(cells.rows, chance, 40)
    for axis in (0, 1):
        np.testing.assert_allclose(energies[axis], (dense**2).sum(axis=1 - axis), rtol=1e-5)
    scale, vectors = rng.random(30), rng.normal(size=(40, 3)).astype(np.float32)
    scaled = scale[:, None] * dense
    found = times_gram(cells.rows, residuals, scale, vectors)
    np.testing.assert_allclose(found, scaled.T @ scaled @ vectors, rtol=1e-4, atol=1e-3)
