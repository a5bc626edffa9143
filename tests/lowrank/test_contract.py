"""What every real-valued model promises about arrays, labels and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import robustmf
from robustmf.datasets import make_low_rank
from robustmf.metrics import relative_error

NAMES = ["RobustPCA", "PRMF", "BRMF", "MBRMF", "PCP", "SPCP", "DECOLOR", "BRPCA", "VBLR"]
X, TRUTH, _ = make_low_rank(80, 40, 2, outliers=0.04, random_state=0)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(params=NAMES)
def model(request):
    model = getattr(robustmf, request.param)()
    if "n_draws" in model.get_params():
        model.set_params(n_warmup=40, n_draws=20, n_chains=1)
    return model


def test_scikit_learn_checks(model):
    results = check_estimator(model, on_fail=None, on_skip=None)
    assert [r["check_name"] for r in results if r["status"] == "failed"] == []


def test_containers_do_not_matter_and_input_is_untouched(model, tmp_path):
    pixels = np.clip(X * 20 + 128, 0, 255).astype(np.uint8)
    wanted = model.fit(pixels.astype(float)).low_rank_
    read_only = pixels.astype(float)
    read_only.flags.writeable = False
    np.save(tmp_path / "x.npy", pixels)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    containers = pd.DataFrame(pixels, dtype="Int64"), sparse.csr_array(pixels), pixels.tolist()
    for data in (pixels, read_only, np.asfortranarray(pixels), mapped, *containers):
        assert_allclose(model.fit(data).low_rank_, wanted, atol=1e-3)
    single = model.fit(pixels.astype(np.float32)).low_rank_
    assert single.dtype == np.float32
    assert_allclose(single, wanted, atol=1e-3)


def test_units_offsets_and_a_wild_cell_do_not_matter(model):
    plain = relative_error(model.fit(X).low_rank_, TRUTH)
    assert plain < 0.1
    units = np.geomspace(1e-9, 1e9, X.shape[1])
    found = model.fit((X + 1e6) * units).low_rank_ / units - 1e6
    assert relative_error(found, TRUTH) < 1.15 * plain
    wild = X.copy()
    wild[3, 4] = -1e300
    assert relative_error(model.fit(wild).low_rank_, TRUTH) < 1.15 * plain
    assert model.outlier_mask_[3, 4]


def test_gaps_are_ignored_and_filled(model):
    hidden = np.random.default_rng(0).random(X.shape) < 0.1
    hidden[0], hidden[:, 0] = True, True
    wanted = model.fit(np.where(hidden, np.nan, X)).low_rank_
    assert np.isfinite(wanted).all()
    assert relative_error(wanted[1:, 1:], TRUTH[1:, 1:]) < 0.12
    assert not model.outlier_mask_[hidden].any()
    assert_array_equal(model.fit(np.ma.masked_array(X + 99 * hidden, hidden)).low_rank_, wanted)


@pytest.mark.parametrize(
    "data",
    [np.zeros((9, 5)), np.full((9, 5), 7.0), X[:1], np.c_[TRUTH, np.full(80, -3.0)]],
    ids=["zeros", "constant", "one row", "exact with a constant column"],
)
def test_degenerate_input_is_reproduced(model, data):
    model.fit(data)
    assert_allclose(model.low_rank_, data, atol=0.1)
    assert np.isfinite(model.outlier_score_).all()
    assert model.outlier_mask_.mean() < 0.01


def test_clean_noise_is_hardly_flagged(model):
    clean, *_ = make_low_rank(150, 60, 3, outliers=0, random_state=0)
    assert model.fit(clean).outlier_mask_.mean() < 0.003


def spoiled(value):
    data = X.astype(type(value) if isinstance(value, float) else object)
    data[5, 7] = value
    return data


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (spoiled(np.inf), "infinity at row 5, column 7"),
        (spoiled(-np.inf).T, "infinity at row 7, column 5"),
        (spoiled("n/a"), "text, not a number, at row 5, column 7: 'n/a'"),
        (pd.DataFrame({"day": pd.date_range("2020", periods=3), "x": 1}), "'day' .* dates"),
        (pd.DataFrame({"day": pd.date_range("2020", periods=3).date}), "'day' .* dates"),
        (np.arange(6).reshape(3, 2).astype("M8[D]"), "column 0 .* dates"),
        (np.empty((0, 4)), "0 sample"),
        (np.ones(4), "Expected 2D"),
    ],
)
def test_bad_input_is_named(model, data, message):
    with pytest.raises(ValueError, match=message):
        model.fit(data)


def test_a_feature_that_the_fit_never_saw_is_ignored_in_new_rows(model):
    gappy = X.copy()
    gappy[:, 3] = np.nan
    model.fit(gappy[:60])
    for found, wanted in zip(model.decompose(X[60:]), model.decompose(gappy[60:]), strict=True):
        assert_array_equal(found, wanted)
    assert model.score(X[60:]) == model.score(gappy[60:])


def test_a_change_in_a_column_of_zeros_is_an_outlier():
    model = robustmf.RobustPCA().fit(np.c_[X, np.zeros(80)])
    assert model.decompose(np.c_[X[:2], [0, 1]]).outlier_mask[:, -1].tolist() == [False, True]


@pytest.mark.parametrize(
    ("name", "dtype"), [("RobustPCA", int), ("BooleanMF", int), ("BooleanMF", "Sparse[int]")]
)
def test_numbered_columns_in_another_order_are_refused(name, dtype, tmp_path):
    frame = pd.DataFrame((X > 0).astype(int), columns=range(100, 140)).astype(dtype)
    getattr(robustmf, name)().fit(frame).save(tmp_path / "model.npz")
    model, backwards = robustmf.load(tmp_path / "model.npz"), frame.iloc[:, ::-1]
    assert_array_equal(model.transform(frame), model.transform(frame.to_numpy()))
    with pytest.raises(ValueError, match="column 139 where the fit had column 100"):
        model.transform(backwards)
    assert len(model.fit(frame.to_numpy()).transform(backwards)) == 80


def test_misplaced_arguments_are_named(tmp_path):
    model = robustmf.RobustPCA().fit(X)
    with pytest.raises(ValueError, match="40 columns, and the model has 2 components"):
        model.inverse_transform(X)
    with pytest.raises(IsADirectoryError, match="is a folder; name a file"):
        model.save(tmp_path)


def test_a_rank_above_the_shape_is_refused():
    with pytest.raises(ValueError, match="n_components=41 is above"):
        robustmf.RobustPCA(41).fit(X)


def test_labels_are_kept_and_decompose_changes_nothing(model):
    frame = pd.DataFrame(X, [f"r{i}" for i in range(80)], [f"c{j}" for j in range(40)])
    before = model.set_output(transform="pandas").fit(frame).low_rank_
    for part in model.decompose(frame[:7]):
        assert part.index.equals(frame.index[:7])
        assert part.columns.equals(frame.columns)
    assert list(model.transform(frame).columns) == list(model.get_feature_names_out())
    assert_array_equal(model.low_rank_, before)


def test_a_grid_search_prefers_enough_components():
    search = GridSearchCV(robustmf.RobustPCA(), {"n_components": [0, 1, 2]}, cv=2).fit(X)
    assert search.best_params_ == {"n_components": 2}


def test_a_pipeline_regresses_through_outliers():
    pipeline = make_pipeline(robustmf.RobustPCA(), LinearRegression())
    assert pipeline.fit(X[:50], TRUTH[:50, 0]).score(X[50:], TRUTH[50:, 0]) > 0.99
