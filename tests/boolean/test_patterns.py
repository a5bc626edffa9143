"""BooleanMF's patterns are true, and come back."""

import numpy as np
import pytest
from scipy import sparse

from robustmf import BooleanMF
from robustmf.datasets import make_boolean


def blocks(count, shape):
    return np.kron(np.eye(count), np.ones(shape)) > 0


def item_sets(model):
    return sorted(np.flatnonzero(columns).tolist() for columns in model.components_)


def baskets(rng, count=8000, items=60, popularity=None):
    """Items that are bought independently, by shoppers of very unequal appetite."""
    appetite = rng.beta(1.2, 5, count)
    share = np.full(items, popularity or rng.uniform(0.02, 0.5, items))
    return rng.random((count, items)) < np.outer(appetite, share)


@pytest.mark.parametrize("n_components", ["auto", 2])
def test_two_tiny_blocks_are_found(n_components):
    X = blocks(2, (4, 4))
    np.testing.assert_array_equal(BooleanMF(n_components).fit(X).reconstruct(), X)


def test_hundreds_of_patterns_are_found():
    truth = blocks(200, (12, 6))
    model = BooleanMF().fit(truth ^ (np.random.default_rng(0).random(truth.shape) < 0.001))
    assert (model.n_components_, model.converged_) == (200, True)
    assert (model.reconstruct() ^ truth).sum() < 0.002 * truth.sum()


@pytest.mark.parametrize("seed", range(3))
def test_items_that_ignore_the_size_of_the_basket_are_no_pattern(seed):
    rng = np.random.default_rng(seed)
    X = baskets(rng)
    X[:, :2] = rng.random((len(X), 2)) < [0.17, 0.08]
    X[:150, [10, 11]] = True
    model = BooleanMF().fit(X)
    assert item_sets(model) == [[10, 11]]
    assert X[model.memberships_[:, 0]][:, [10, 11]].all()


def test_columns_that_every_row_has_belong_to_the_bias():
    data = make_boolean(300, 120, 2, bias=(0.05, 0.7), random_state=0)
    always = np.random.default_rng(0).random((300, 20)) < 0.97
    X = np.c_[always, data.matrix]
    model = BooleanMF().fit(X)
    assert item_sets(model) == sorted((20 + np.flatnonzero(c)).tolist() for c in data.components)
    assert model.column_floor_[:20].min() > 0.9 > 0.1 > model.column_floor_[20:].max()
    assert model.cell_probability()[:, :20].min() > 0.9
    np.testing.assert_array_equal(model.transform(X) > 0.5, model.memberships_)
    assert BooleanMF(2).fit(X).components_.sum() == data.components.sum()


def test_a_given_number_takes_weaker_patterns():
    X = baskets(np.random.default_rng(1), popularity=0.2)
    for k, count in enumerate([100, 32, 29, 26, 24, 22, 20, 18]):
        X[200 * k : 200 * k + count, [2 * k, 2 * k + 1]] = True
    found, given = item_sets(BooleanMF().fit(X)), BooleanMF(8).fit(X)
    wider = [items for items in item_sets(given) if items]
    assert len(found) < len(wider)
    assert all(items in [[2 * k, 2 * k + 1] for k in range(8)] for items in wider)


@pytest.fixture(scope="module")
def murky():
    """Graded, overlapping structure with no one right set of blocks."""
    rng = np.random.default_rng(2)
    rate = rng.gamma(0.4, 1, (250, 8)) @ rng.gamma(0.4, 0.4, (8, 200))
    return rng.random(rate.shape) < -np.expm1(-rate)


def test_seed_and_order_hardly_matter(murky):
    rows, columns = (np.random.default_rng(3).permutation(n) for n in murky.shape)
    one, other = BooleanMF().fit(murky), BooleanMF(random_state=1).fit(murky[rows][:, columns])
    assert one.n_components_ == other.n_components_ >= 6
    assert one.history_["evidence"] == pytest.approx(other.history_["evidence"])
    mine, theirs = one.components_[:, columns] * 1.0, other.components_ * 1.0
    f = 2 * mine @ theirs.T / (mine.sum(axis=1)[:, None] + theirs.sum(axis=1))
    assert f.max(axis=1).mean() > 0.9


def test_stability_tells_a_clear_pattern_from_a_faint_one():
    chance = np.full((400, 200), 0.1)
    chance[:100, :40], chance[200:260, 100:160] = 0.9, 0.32
    clear, faint = (
        BooleanMF().fit(np.random.default_rng(4).random(chance.shape) < chance).stability_
    )
    assert clear > 0.97 > 0.9 > faint > 0.3


@pytest.mark.parametrize("transposed", [False, True])
def test_a_long_matrix_keeps_the_pattern_that_its_sample_is_too_small_for(transposed):
    X = baskets(np.random.default_rng(5), 160_000, 30)
    X[:, -3:] &= np.random.default_rng(6).random((len(X), 3)) < 0.02
    X[:9000, :4] = X[-12:, -3:] = True
    model = BooleanMF().fit(sparse.csr_array(X.T if transposed else X))
    items = model.memberships_.T if transposed else model.components_
    assert [np.flatnonzero(each).tolist() for each in items] == [[0, 1, 2, 3], [27, 28, 29]]
