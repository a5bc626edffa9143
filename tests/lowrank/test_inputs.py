"""What the comparison methods promise beyond the contract that all models share."""

import tracemalloc
from functools import cache

import numpy as np
import pytest

import robustmf
from robustmf.datasets import make_low_rank
from robustmf.metrics import f_measure, relative_error

X, TRUTH, OUTLIERS = make_low_rank(120, 80, 3, outliers=0.05, random_state=0)
X.flags.writeable = False
ERRORS = {"PCP": 0.08, "SPCP": 0.07, "DECOLOR": 0.06, "VBLR": 0.035, "BRPCA": 0.035}

pytestmark = [
    pytest.mark.filterwarnings("error::RuntimeWarning"),
    pytest.mark.filterwarnings("ignore:BRPCA's chains"),
]


@pytest.fixture(params=ERRORS)
def name(request):
    return request.param


# PCP and SPCP choose their own rank, and shrink large rows that have few cells.
not_convex = pytest.mark.parametrize("name", ["DECOLOR", "VBLR", "BRPCA"])


def quick(name, **options):
    sweeps = {"n_warmup": 20, "n_draws": 15, "n_chains": 1} if name == "BRPCA" else {}
    return getattr(robustmf, name)(**sweeps | options)


@cache
def fitted(name):
    return quick(name).fit(X)


def test_structure_and_outliers_are_found(name):
    model = fitted(name)
    assert relative_error(model.low_rank_, TRUTH) < ERRORS[name]
    assert f_measure(model.outlier_mask_, OUTLIERS) > 0.88
    assert (model.outlier_mask_ == (model.outlier_score_ > 0)).all()


def test_new_rows_are_split_like_the_old(name):
    model = quick(name).fit(X[:90])
    assert relative_error(model.decompose(X[:90]).low_rank, model.low_rank_) < 0.02
    low_rank, _, mask = model.decompose(X[90:])
    assert relative_error(low_rank, TRUTH[90:]) < 1.3 * ERRORS[name]
    assert f_measure(mask, OUTLIERS[90:]) > 0.85


def test_a_wild_cell_and_a_constant_column_change_nothing(name):
    spoiled = np.c_[X, np.full(len(X), 7.0)]
    spoiled[3, 4] = -1e300
    model = quick(name).fit(spoiled)
    for low_rank, mask in ((model.low_rank_, model.outlier_mask_), model.decompose(spoiled)[::2]):
        assert relative_error(low_rank[:, :-1], TRUTH) < ERRORS[name]
        np.testing.assert_allclose(low_rank[:, -1], 7)
        assert mask[3, 4]
        assert not mask[:, -1].any()


@pytest.mark.parametrize(
    "exact",
    [np.zeros((9, 7)), X[:1], np.ones((1, 1)), np.full((4, 3), np.nan), TRUTH],
    ids=["zeros", "one row", "one cell", "all missing", "exact low rank"],
)
def test_data_without_noise_comes_back(name, exact):
    model = quick(name).fit(exact)
    for low_rank, mask in ((model.low_rank_, model.outlier_mask_), model.decompose(exact)[::2]):
        np.testing.assert_allclose(low_rank, np.nan_to_num(exact), atol=0.01)
        assert not mask.any()


@pytest.mark.parametrize(
    ("shape", "rank", "noise"),
    [((200, 60), 4, 0.1), ((30, 400), 1, 0.1), ((400, 12), 3, 0.01), ((80, 80), 2, 3.0)],
)
def test_clean_data_flags_almost_nothing(name, shape, rank, noise):
    clean = make_low_rank(*shape, rank, outliers=0, noise=noise, random_state=1).matrix
    model = quick(name).fit(clean)
    assert model.outlier_mask_.mean() <= 0.001
    assert model.decompose(clean).outlier_mask.mean() <= 0.001


def test_components_far_weaker_than_the_outliers_are_found(name):
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(150, 4)) * [1, 1, 0.1, 0.01] @ rng.normal(size=(4, 100))
    noisy = rng.normal(truth, 0.001) + rng.normal(0, 4, truth.shape) * (
        rng.random(truth.shape) < 0.05
    )
    assert relative_error(quick(name).fit(noisy).low_rank_, truth) < 0.002


@pytest.mark.parametrize(("shape", "missing"), [((400, 20), 0.0), ((150, 120), 0.5)])
@not_convex
def test_no_row_is_left_behind_when_the_noise_is_faint(name, shape, missing):
    options = {"outliers": 0.05, "noise": 0.001, "missing": missing, "random_state": 1}
    noisy, truth, _ = make_low_rank(*shape, 3, **options)
    assert abs(quick(name).fit(noisy).low_rank_ - truth).max() < 0.1


def test_a_sample_far_along_a_component_is_no_outlier(name):
    far = np.r_[X, 5 * TRUTH[:1] + np.random.default_rng(0).normal(0, 0.1 * TRUTH.std(), 80)]
    assert quick(name).fit(far).outlier_mask_[-1].mean() < 0.05
    assert fitted(name).decompose(far[-1:]).outlier_mask.mean() < 0.05


@not_convex
def test_a_given_rank_is_kept_or_refused(name):
    for rank in (0, 2, 6, 10):
        model = quick(name, n_components=rank).fit(X[:40, :10])
        assert model.transform(X[:5, :10]).shape == (5, rank)
        assert np.isfinite(model.low_rank_).all()
    with pytest.raises(ValueError, match="n_components=11"):
        quick(name, n_components=11).fit(X[:40, :10])


def test_threads_do_not_change_the_result(name):
    wide = make_low_rank(12, 2500, 2, random_state=0).matrix
    one, two = (quick(name, n_jobs=n_jobs).fit(wide) for n_jobs in (1, 2))
    np.testing.assert_array_equal(one.outlier_score_, two.outlier_score_)


def test_a_saved_model_splits_rows_as_before(name, tmp_path):
    fitted(name).save(tmp_path / "model.npz")
    loaded = robustmf.load(tmp_path / "model.npz")
    np.testing.assert_equal(loaded.decompose(X[:9]), fitted(name).decompose(X[:9]))


@pytest.mark.parametrize(
    ("parameters", "wanted"),
    [
        ({"n_components": 1.5}, r"'auto' or an int in \[0, inf\), not 1.5"),
        ({"forgetting": 0}, r"a number in \(0, 1\], not 0"),
        ({"tol": np.nan}, "a number"),
        ({"penalty": np.inf}, "a number"),
        ({"n_jobs": "all"}, "an int or None"),
        ({"device": "gpu"}, "'cpu' or 'cuda'"),
    ],
)
def test_a_wrong_parameter_is_named_with_what_it_may_be(parameters, wanted):
    with pytest.raises(ValueError, match=f"'{next(iter(parameters))}' parameter of PRMF.*{wanted}"):
        robustmf.PRMF(**parameters).fit(np.eye(3))


@pytest.mark.parametrize("grid", [None, "matrix"])
def test_the_memory_check_counts_what_a_fit_uses(grid):
    X = robustmf.datasets.make_low_rank(40, 30_000, 2, random_state=0).matrix.astype(np.float32)
    model = robustmf.RobustPCA(grid=grid, n_jobs=1, tol=1).fit(X)
    tracemalloc.start()
    model.fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0.6 < peak / (model._copies_needed() * X.nbytes) < 1
