"""What BooleanMF and BABF both promise."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import robustmf
from robustmf import BABF, BooleanMF
from robustmf.datasets import make_boolean

DATA = make_boolean(300, 90, 3, density=0.3, missing=0.1, random_state=0)
A, NEW = DATA.matrix[:150], DATA.matrix[150:]
HIDDEN, FULL = np.isnan(A), np.nan_to_num(A)
NAMES = [f"item {j}" for j in range(90)]


@pytest.fixture(scope="module", params=[BooleanMF, BABF])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def model(kind):
    return kind().fit(A)


def planted_order(model):
    """For each fitted pattern, the planted one that it matches."""
    return (model.components_[:, None] == DATA.components).sum(axis=2).argmax(axis=1)


def assert_same_fit(one, other):
    np.testing.assert_array_equal(one.reconstruct(), other.reconstruct())
    np.testing.assert_array_equal(one.cell_probability(), other.cell_probability())


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_contract(kind):
    check_estimator(kind(binarize=0.5, n_init=1))


def test_containers_give_the_same_fit(kind):
    expected = kind(3, n_init=1).fit(FULL)
    stored_zeros = sparse.coo_array((FULL.ravel(), np.indices(FULL.shape).reshape(2, -1)))
    for X in (
        FULL.astype(bool),
        np.asfortranarray(FULL, np.uint8),
        FULL.tolist(),
        sparse.csc_matrix(FULL),
        sparse.csr_array(FULL.astype(bool)),
        stored_zeros,
        pd.DataFrame(FULL).astype(pd.SparseDtype(bool, False)),
    ):
        assert_same_fit(kind(3, n_init=1).fit(X), expected)
    assert_same_fit(kind(3, n_init=1, binarize=1).fit(FULL + 1), expected)
    assert_same_fit(kind(3, n_init=1, binarize=0).fit(sparse.csr_array(FULL * 255)), expected)


@pytest.mark.parametrize("share", [0.1, 0.7])
def test_a_hidden_value_never_influences_the_fit(kind, share):
    hidden = np.random.default_rng(1).random(A.shape) < share
    gaps = np.where(hidden, np.nan, FULL)
    expected = kind(3, n_init=1).fit(gaps)
    masked = [np.ma.masked_array(np.where(hidden, value, FULL), hidden) for value in (0, 1, 255)]
    frames = [pd.DataFrame(gaps).astype(dtype) for dtype in ("boolean", pd.SparseDtype(float))]
    for X in (*masked, *frames, sparse.csr_array(gaps)):
        assert_same_fit(kind(3, n_init=1).fit(X), expected)
    # Nor do hidden cells count as zeros, which would thin the background.
    assert expected.cell_probability().mean() == pytest.approx(np.nanmean(gaps), abs=0.02)


def test_input_is_left_as_it_was(kind):
    X = sparse.csr_array(([1.0, np.nan, 0.0, 1.0], [2, 0, 1, 0], [0, 3, 4]), (2, 3))
    kind().fit(X)
    np.testing.assert_array_equal(X.data, [1, np.nan, 0, 1])
    np.testing.assert_array_equal(X.indices, [2, 0, 1, 0])


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, sparse.coo_matrix])
@pytest.mark.parametrize("value", [2, 255, -1, 0.5])
def test_other_values_are_refused_by_place(kind, container, value):
    X = FULL.copy()
    X[4, 7] = value
    with pytest.raises(ValueError, match=rf"{value}.* at row 4, column 7.*binarize"):
        kind().fit(container(X))


def test_other_bad_input_is_named(kind):
    with pytest.raises(ValueError, match=r"row ann, column 'milk'.*binarize"):
        kind().fit(pd.DataFrame({"tea": [1, 0], "milk": [0, 3]}, ["bo", "ann"]))
    with pytest.raises(ValueError, match="inf at row 0, column 1"):
        kind(binarize=0.5).fit([[0, np.inf], [1, 0]])
    with pytest.raises(ValueError, match="must not be negative"):
        kind(binarize=-1).fit(sparse.eye_array(3))
    with pytest.raises(ValueError, match="n_components=4"):
        kind(4).fit(np.eye(3))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_components", ["auto", 1])
@pytest.mark.parametrize("shape", [(1, 1), (1, 30), (30, 1), (30, 20)])
@pytest.mark.parametrize("value", [0, 1, np.nan])
def test_featureless_input_gets_a_sensible_fit(kind, n_components, shape, value):
    X = np.full(shape, value)
    model = kind(n_components, n_init=1).fit(X)
    assert np.abs(model.cell_probability() - np.nan_to_num(value, nan=0.5)).max() < 0.45
    assert np.isfinite(model.score(X))
    assert np.isfinite(model.transform(X)).all()
    assert len(model.pattern_table()) == model.n_components_


def test_any_number_of_threads_gives_the_same_fit(kind):
    assert_same_fit(*(kind(n_init=3, n_jobs=n).fit(A) for n in (1, 3)))


def test_probabilities_of_hidden_cells_are_near_the_truth(model):
    background = np.outer(DATA.row_bias, DATA.column_bias)
    truth = 1 - (1 - background) * np.where(DATA.pattern, 0.05, 0.95)
    assert np.abs(model.cell_probability() - truth[:150])[HIDDEN].mean() < 0.05


@pytest.mark.parametrize("method", ["cell_probability", "reconstruct"])
def test_cells_are_chosen_as_numpy_chooses_them(model, method):
    choose, rows, columns = getattr(model, method), np.array([3, -1, 7]), np.array([0, 5, 5])
    whole = choose()
    np.testing.assert_array_equal(choose(rows, columns), whole[rows, columns])
    np.testing.assert_array_equal(choose(*np.ix_(rows, columns)), whole[np.ix_(rows, columns)])
    np.testing.assert_array_equal(choose(rows), whole[rows])
    np.testing.assert_array_equal(choose(columns=columns), whole[:, columns])
    np.testing.assert_array_equal(choose(slice(2, 9), 4), whole[2:9, 4])
    assert choose(3, 4) == whole[3, 4]


def test_new_rows_are_placed_one_by_one(model):
    probability = model.transform(NEW)
    assert ((probability > 0.5) == DATA.memberships[150:, planted_order(model)]).mean() > 0.99
    np.testing.assert_allclose(model.transform(NEW[[9, 2]]), probability[[9, 2]], atol=1e-6)
    unseen = model.transform(np.full((1, 90), np.nan))[0]
    np.testing.assert_allclose(unseen, model.memberships_.mean(axis=0), atol=0.02)


def test_score_is_the_log_likelihood_of_a_row():
    """On four columns, the likelihoods of all sixteen rows sum to one."""
    model = BooleanMF().fit(A)
    columns = np.flatnonzero(model.components_[0])[:4]
    rows = np.full((16, 90), np.nan)
    rows[:, columns] = np.arange(16)[:, None] >> np.arange(4) & 1
    assert sum(np.exp(model.score(row[None])) for row in rows) == pytest.approx(1, abs=0.1)


def test_pattern_table_counts_each_block(kind):
    model = kind().fit(pd.DataFrame(A, columns=NAMES))
    table = model.pattern_table(n_columns=4)
    assert (table["rows"] * table["columns"]).is_monotonic_decreasing
    for k, row in table.iterrows():
        block = np.ix_(model.memberships_[:, k], model.components_[k])
        assert (row["rows"], row["columns"]) == A[block].shape
        assert row["density"] == pytest.approx(np.nanmean(A[block]))
        expected = np.outer(model.row_bias_, model.column_bias_)[block].mean()
        assert row["background"] == pytest.approx(expected, abs=0.02)
        assert len(set(row["leading_columns"]) & set(np.array(NAMES)[model.components_[k]])) == 4


def test_a_given_number_of_patterns_is_kept():
    assert BooleanMF(2).fit(A).components_.any(axis=1).tolist() == [True, True]
    assert BooleanMF(4).fit(A).components_.any(axis=1).tolist() == [True, True, True, False]


def test_support_and_lift_are_what_an_analyst_counts(kind):
    data = make_boolean(400, 20, 2, density=0.3, missing=0.05, random_state=1)
    held, model = data.matrix == 1, kind(2).fit(data.matrix)
    for k, row in model.pattern_table().iterrows():
        items = held[:, model.components_[k]]
        assert row["support"] == items.all(axis=1).sum() > 0
        assert row["by_chance"] == pytest.approx(400 * items.mean(axis=0).prod())
        assert row["lift"] == pytest.approx(row["support"] / row["by_chance"])
        members = model.membership_probability_[model.memberships_[:, k], k]
        assert row["certainty"] == pytest.approx(members.mean())


def test_repeated_rows_are_placed_like_single_ones(model):
    rows = np.random.default_rng(2).integers(20, size=100)
    np.testing.assert_array_equal(model.transform(NEW[rows]), model.transform(NEW[:20])[rows])
    zeros, unknown, ones = model.transform(np.repeat([[0], [np.nan], [1]], 90, axis=1))
    assert (zeros < unknown).all()
    assert (unknown < ones).all()


def test_stopping_early_warns(kind):
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        model = kind(3, max_iter=1).fit(A)
    assert (model.n_iter_, model.converged_) == (1, False)


def test_a_saved_model_gives_the_same_results(kind, tmp_path):
    frame = pd.DataFrame(A, columns=NAMES).rename(index="row {}".format)
    model = kind(n_init=2).fit(frame)
    model.save(tmp_path / "model.npz")
    loaded = robustmf.load(tmp_path / "model.npz")
    assert_same_fit(loaded, model)
    np.testing.assert_array_equal(loaded.transform(frame), model.transform(frame))
    pd.testing.assert_frame_equal(loaded.pattern_table(), model.pattern_table())
    assert loaded.row_names_.tolist() == frame.index.tolist()


def test_pipelines_and_grid_search(kind):
    frame = pd.DataFrame(A, index=np.arange(150) + 1000, columns=NAMES)
    placed = kind(3).set_output(transform="pandas").fit_transform(frame)
    assert placed.index.equals(frame.index)
    assert placed.columns.tolist() == [f"{kind.__name__.lower()}{k}" for k in range(3)]
    label = DATA.memberships[:, 0]
    pipeline = make_pipeline(kind(), LogisticRegression()).fit(A, label[:150])
    assert pipeline.score(NEW, label[150:]) > 0.97
    search = GridSearchCV(kind(), {"n_components": [0, 1, 3]}, cv=2).fit(A)
    assert search.best_params_ == {"n_components": 3}


def test_generator_follows_the_model():
    data = make_boolean(400, 300, 2, flip=0.1, missing=0.25, random_state=0)
    np.testing.assert_array_equal(data.pattern, data.memberships @ data.components)
    silent = 1 - np.outer(data.row_bias, data.column_bias)
    for cells, dropout in ((data.pattern, 0.1), (~data.pattern, 0.9)):
        expected = 1 - dropout * silent[cells].mean()
        assert np.nanmean(data.matrix[cells]) == pytest.approx(expected, abs=0.015)
    assert np.isnan(data.matrix).mean() == pytest.approx(0.25, abs=0.01)


def test_polars_columns_keep_their_names():
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame(np.kron(np.eye(2), np.ones((8, 3))), list("abcdef"), orient="row")
    assert BooleanMF().fit(frame).column_names_.tolist() == list("abcdef")
