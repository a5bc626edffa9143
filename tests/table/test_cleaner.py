"""`TableCleaner` as a Python user meets it: containers, types, labels and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import robustmf
from robustmf import TableCleaner

KINDS = np.array(["finch", "gull", "swan"])
FAULTS = {("r5", "wing"), ("r9", "kind"), ("r20", "eggs")}
GAPS = {("r3", "mass"), ("r7", "kind"), ("r11", "eggs")}


def birds():
    """A sound table of many types, and a copy with faults and gaps."""
    rng = np.random.default_rng(0)
    kind = rng.integers(3, size=300)
    size = 10 + 10 * kind + rng.normal(0, 1, 300)
    sound = pd.DataFrame(
        {
            "ring id": rng.permutation(300) + 7000,
            "kind": pd.Categorical(KINDS[kind]),
            "wing": (2 * size + rng.normal(0, 0.3, 300)).round(1),
            "beak": (size / 4 + rng.normal(0, 0.1, 300)).round(2).astype("f4"),
            "mass": pd.array((size**2 * rng.lognormal(0, 0.03, 300)).round(), "Int64"),
            "eggs": pd.array(8 - 2 * kind + rng.integers(2, size=300), "UInt8"),
            "tagged": rng.random(300) < 0.04,
            "note": [f"seen at {number}" for number in rng.permutation(300)],
            "when": pd.date_range("2024-01-01", periods=300, tz="UTC"),
        },
        index=pd.Index([f"r{number}" for number in range(300)], name="bird"),
    )
    spoilt = sound.copy()
    spoilt.loc["r5", "wing"] *= 10
    spoilt.loc["r9", "kind"] = KINDS[(kind[9] + 1) % 3]
    spoilt.loc["r20", "eggs"] = 40
    for place in GAPS:
        spoilt.loc[place] = None
    return sound, spoilt


SOUND, SPOILT = birds()


def marked(mask):
    return {(mask.index[row], mask.columns[column]) for row, column in np.argwhere(mask)}


@pytest.fixture(scope="module")
def model():
    return TableCleaner().fit(SPOILT)


def test_columns_get_their_roles(model):
    assert model.numbers_ == ["wing", "beak", "mass", "eggs"]
    assert model.categories_ == {"kind": list(KINDS), "tagged": [False, True]}


def test_the_faults_are_flagged_and_nothing_else(model):
    assert marked(model.outlier_mask_) == FAULTS
    assert_frame_equal(model.outlier_mask_, model.outlier_score_ > 0)


def test_cleaning_keeps_types_and_labels_and_every_sound_cell(model):
    before = SPOILT.copy()
    cleaned = model.transform(SPOILT)
    assert_frame_equal(SPOILT, before)
    assert cleaned.dtypes.equals(SPOILT.dtypes)
    assert marked(cleaned.map(str) != SPOILT.map(str)) >= FAULTS | GAPS
    untouched = [row for row in SOUND.index if row not in dict(FAULTS | GAPS)]
    assert_frame_equal(cleaned.loc[untouched], SOUND.loc[untouched])
    assert cleaned["kind"].equals(SOUND["kind"])
    for row, column in (FAULTS | GAPS) - {("r9", "kind"), ("r7", "kind")}:
        assert cleaned.loc[row, column] == pytest.approx(
            float(SOUND.loc[row, column]), rel=0.15, abs=1
        )
        assert cleaned.loc[row, column] == model.expected_.loc[row, column]
    assert cleaned["wing"].equals(cleaned["wing"].round(1))


def test_fitted_rows_get_the_same_verdict_when_they_come_again_in_any_order(model):
    again = model.decompose(SPOILT.iloc[::-1, ::-1].assign(more="x"))
    place = np.s_[SPOILT.index, SPOILT.columns]
    assert_frame_equal(again.outlier_mask.loc[place], model.outlier_mask_)
    assert_allclose(again.outlier_score.loc[place], model.outlier_score_, atol=0.01)
    assert marked(model.decompose(SPOILT.loc[["r5"]]).outlier_mask) == {("r5", "wing")}


def test_explain_says_how_far_out_and_who_says_so(model):
    lines = model.explain(SPOILT).set_index(["row", "column"])
    assert set(lines.index) == FAULTS
    assert lines.loc[("r5", "wing"), "deviations"] > 20
    assert {"beak", "mass"} <= set(lines.loc[("r5", "wing"), "contradicted_by"])
    assert lines.loc[("r9", "kind"), "expected"] == SOUND.loc["r9", "kind"]
    assert model.explain(SOUND).empty


@pytest.mark.parametrize("settings", [{"fill_only": True}, {"threshold": 1}])
def test_gaps_can_be_filled_with_no_other_change(settings):
    cleaned = TableCleaner(**settings).fit_transform(SPOILT)
    assert not cleaned.isna().any(axis=None)
    assert_frame_equal(cleaned.mask(SPOILT.isna()), SPOILT)


def test_ignore_and_include():
    model = TableCleaner(ignore=["wing", "kind"], include=["ring id"]).fit(SPOILT)
    assert model.numbers_ == ["ring id", "beak", "mass", "eggs"]
    assert model.transform(SPOILT)["wing"].equals(SPOILT["wing"])


def test_a_level_is_one_whatever_its_spelling_and_an_unknown_one_is_left_alone(model):
    new = SPOILT.assign(kind=SPOILT["kind"].str.upper())
    new.loc["r0", "kind"] = "emu"
    cleaned = model.transform(new)
    assert cleaned.loc["r0", "kind"] == "emu"
    assert cleaned.loc["r9", "kind"] == SOUND.loc["r9", "kind"].upper()


@pytest.mark.parametrize("lazy", [False, True])
def test_polars(model, lazy):
    pl = pytest.importorskip("polars")
    table = pl.from_pandas(SPOILT).with_columns(pl.col("kind").cast(pl.Enum(list(KINDS))))
    fitted = TableCleaner().fit(table.lazy() if lazy else table)
    cleaned = fitted.transform(table.lazy() if lazy else table)
    assert cleaned.schema == table.schema
    assert cleaned["wing"].to_list() == model.transform(SPOILT)["wing"].tolist()
    assert cleaned["kind"].to_list() == SOUND["kind"].tolist()
    assert fitted.expected_["kind"].to_list() == SOUND["kind"].tolist()
    assert_array_equal(fitted.outlier_mask_.to_numpy(), model.outlier_mask_)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8", "O"])
def test_an_array_comes_back_in_its_type(dtype):
    X = SOUND[["wing", "beak", "mass"]].to_numpy(float) * [10, 100, 1]
    X = X.round().astype(dtype)
    X[5, 0] *= 10
    cleaned = TableCleaner().fit_transform(X)
    assert cleaned.dtype == X.dtype
    assert np.argwhere(cleaned != X).tolist() == [[5, 0]]


@pytest.mark.parametrize("missing_values", ["auto", [-999]])
def test_codes_and_infinity_are_no_readings(missing_values):
    table = SOUND.copy()
    table.iloc[::5, 2], table.iloc[1, 2] = -999, np.inf
    model = TableCleaner(missing_values=missing_values).fit(table)
    assert model.outlier_mask_.sum().sum() == 1 + 60 * (missing_values == "auto")
    assert_allclose(model.transform(table)["wing"], SOUND["wing"], atol=3)


def test_a_saved_model_gives_the_same_results(model, tmp_path):
    model.save(tmp_path / "model.npz")
    loaded = robustmf.load(tmp_path / "model.npz")
    assert set(vars(loaded)) == set(vars(model))
    assert_frame_equal(loaded.expected_, model.expected_)
    assert_frame_equal(loaded.transform(SPOILT), model.transform(SPOILT))
    assert_array_equal(loaded.score_samples(SPOILT), model.score_samples(SPOILT))


def test_in_a_pipeline_it_saves_a_regression_from_a_slipped_point():
    X, y = SPOILT[["wing", "beak", "mass"]], SOUND["wing"]
    assert make_pipeline(TableCleaner(), LinearRegression()).fit(X, y).score(X, y) > 0.999


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (SOUND[["kind", "note"]], {}, "no column of measurements"),
        (SOUND, {"ignore": ["tail"]}, "ignore names 'tail'"),
        (SOUND, {"include": ["when"]}, "'when' holds neither"),
        (SOUND, {"include": ["note"]}, "no value of 'note' recurs"),
        (SOUND, {"threshold": 2}, "threshold"),
        (SOUND, {"missing_values": -9}, "missing_values takes"),
        (SOUND.assign(size=["?", *map(str, np.sin(range(len(SOUND) - 1)))]), {}, r"text, .* '\?'"),
        (SOUND[:0], {}, "empty"),
    ],
)
def test_bad_input_is_named(table, settings, message):
    with pytest.raises(ValueError, match=message):
        TableCleaner(**settings).fit(table)


def test_new_rows_that_do_not_fit_are_named(model):
    with pytest.raises(ValueError, match="lacks the fitted column 'beak'"):
        model.transform(SOUND.drop(columns="beak"))
    with pytest.raises(ValueError, match=r"'wing' was fitted as numbers, and holds 'long'"):
        model.transform(SOUND.assign(wing="long"))


def test_scikit_learns_checks():
    check_estimator(TableCleaner(), on_skip=None)
