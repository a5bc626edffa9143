"""BABF's messages, sweep and bias update."""

from itertools import product

import numpy as np
import pytest
from reference import boolean as reference
from scipy.optimize import minimize_scalar
from scipy.special import logit

from robustmf._boolean.cells import Cells
from robustmf._boolean.max_sum import solver as max_sum
from robustmf._boolean.max_sum.kernels import sweep
from robustmf._boolean.max_sum.messages import and_to_input, and_to_output, or_to_input


def graph_of(A):
    cells = Cells.from_masks(A == 1, np.isnan(A))
    return cells, max_sum.build_graph(cells)


def random_matrix(rng, shape, missing):
    return np.where(rng.random(shape) < missing, np.nan, rng.random(shape) < 0.5)


def test_messages_of_the_and_factor_are_max_marginals():
    for x, y, w in np.random.default_rng(0).normal(0, 2, (200, 3)):
        expected = [
            reference.factor_message(reference.and_factor, (x, y, w), to) for to in range(3)
        ]
        found = [and_to_input(w, y), and_to_input(w, x), and_to_output(x, y)]
        assert found == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("n_patterns", [1, 2, 4])
def test_messages_of_the_or_factor_are_max_marginals(n_patterns):
    for odds, *incoming in np.random.default_rng(1).normal(0, 2, (200, n_patterns + 1)):
        others = np.array(incoming[1:])
        found = or_to_input(odds, others.clip(0).sum(), others.max(initial=-np.inf))
        expected = reference.factor_message(reference.or_factor(odds), incoming, 0)
        assert found == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("n_patterns", "missing"), [(1, 0), (3, 0), (3, 0.4)])
@pytest.mark.parametrize("tied", [False, True])
def test_every_message_of_a_sweep_matches_brute_force(n_patterns, missing, tied):
    rng, shape = np.random.default_rng(2), (3, 19)

    def draw(*size):
        values = rng.normal(0, 2, size)
        return (values.round() if tied else values).astype(np.float32)

    seen = rng.random(shape) >= missing
    odds = np.where(seen, draw(*shape), np.nan)
    messages = draw(2, *shape, n_patterns) * seen[..., None]
    beliefs = [draw(n_patterns, n) for n in shape]
    expected = reference.max_sum_sweep(odds, *messages, *beliefs, 0.3)

    def packed(message):
        return np.concatenate(
            [row[kept].T.ravel() for row, kept in zip(message, seen, strict=True)]
        )

    found, totals = [packed(m) for m in messages], [np.zeros_like(b) for b in beliefs]
    start, column = np.r_[0, seen.sum(axis=1).cumsum()], seen.nonzero()[1].astype(np.uint32)
    sweep(start, column, odds[seen], *found, tuple(beliefs), tuple(totals), np.float32(0.3))
    for axis in (0, 1):
        np.testing.assert_allclose(found[axis], packed(expected[axis]), atol=1e-5)
        np.testing.assert_allclose(totals[axis].T, expected[axis].sum(axis=1 - axis), atol=1e-4)


def test_beliefs_on_a_tree_are_the_exact_max_marginals():
    A = np.array([[1, 0, 1, np.nan], [np.nan, np.nan, 1, 1]])
    rng, priors, bias = np.random.default_rng(3), (0.4, 0.3), [np.full(2, 0.3), np.full(4, 0.6)]
    cells, graph = graph_of(A)
    settings = max_sum.Settings(1, True, 0.1, priors, 0.5, 1, 1, 0)
    state, odds = max_sum.init(cells, graph, settings, rng), max_sum.cell_odds(graph, bias, 0.1)
    for _ in range(100):
        max_sum.pass_messages(graph, state, odds, settings)

    best = np.full((6, 2), -np.inf)
    for values in product((0, 1), repeat=6):
        rows, columns = np.split(np.array(values, bool)[:, None], [2])
        joint = reference.row_log_likelihood(A, rows, columns, *bias, np.array([0.1, 0.9])).sum()
        joint += rows.sum() * logit(priors[0]) + columns.sum() * logit(priors[1])
        best[range(6), values] = np.maximum(best[range(6), values], joint)
    np.testing.assert_allclose(np.hstack(state.belief)[0], best[:, 1] - best[:, 0], atol=1e-4)


@pytest.mark.parametrize("missing", [0.1, 0.6])
def test_bias_update_minimises_the_papers_loss_over_observed_uncovered_cells(missing):
    rng = np.random.default_rng(4)
    A, covered = random_matrix(rng, (30, 40), missing), rng.random((30, 40)) < 0.2
    _, graph = graph_of(A)
    before = [rng.random(30), rng.random(40)]
    rows, columns = max_sum.update_bias(graph, covered[graph.lines], before)
    usable = np.where(covered, np.nan, A)
    for found, line, weight in ((rows[0], usable[0], before[1]), (columns[0], usable[:, 0], rows)):
        best = minimize_scalar(lambda b, a=line, w=weight: np.nansum(w * (a - b) ** 2))
        assert found == pytest.approx(best.x, abs=1e-6)
