"""Values that look like faults and are not, and zeros that look like values and are not."""

import numpy as np
import pandas as pd
import pytest

import robustmf
from robustmf import TableCleaner


@pytest.mark.parametrize("seed", range(3))
def test_daily_returns_keep_their_extremes(seed):
    rng = np.random.default_rng(seed)
    market = rng.standard_t(4, (1500, 1)) * rng.uniform(0.5, 1.5, 10)
    returns = (0.01 * (market + rng.standard_t(3.5, (1500, 10)))).round(5)
    assert TableCleaner().fit(returns).outlier_mask_.mean() < 0.001


def test_heavy_tails_hide_no_gross_fault():
    rng = np.random.default_rng(0)
    X = (
        rng.normal(size=(800, 2)) @ rng.normal(size=(2, 8))
        + 20
        + 0.05 * rng.standard_t(3, (800, 8))
    )
    faults = np.arange(40) * 20, np.arange(40) % 8
    X[faults] += 3 * X.std(axis=0)[faults[1]]
    mask = TableCleaner().fit(X).outlier_mask_
    assert mask[faults].mean() > 0.9
    assert mask.sum() < 44


def patients():
    """A tenth have no blood pressure, written as 0. Many truly have no children."""
    rng = np.random.default_rng(0)
    values = 70 + 6 * rng.normal(size=(400, 1)) + rng.normal(0, 2, (400, 4))
    truth = pd.DataFrame(values.round(1), columns=["pulse", "blood pressure", "mass", "waist"])
    truth["children"] = rng.poisson(1.5, 400)
    frame = truth.copy()
    frame.loc[::10, "blood pressure"] = 0
    frame.loc[1::8, "mass"] = -999
    return frame, truth


def assert_only_the_codes_are_filled(cleaned):
    frame, truth = patients()
    assert abs(cleaned - truth)[["blood pressure", "mass"]].max(axis=None) < 9
    assert (cleaned["children"] == frame["children"]).all()


def test_a_code_may_be_named_for_one_column(tmp_path):
    frame, _ = patients()
    TableCleaner(missing_values={"blood pressure": 0}).fit(frame).save(tmp_path / "model.npz")
    assert_only_the_codes_are_filled(robustmf.load(tmp_path / "model.npz").transform(frame))
    assert frame.equals(patients()[0])
    for missing, cause in (({"height": [0]}, "names 'height'"), ({"mass": None}, "takes numbers")):
        with pytest.raises(ValueError, match=f"missing_values {cause}"):
            TableCleaner(missing_values=missing).fit(frame)


def test_the_command_points_out_a_pile_of_zeros_and_takes_its_own_advice(tmp_path, run):
    patients()[0].to_csv(path := tmp_path / "patients.csv", index=False)
    said = run("table", path, "-o", tmp_path / "a")
    assert "40 zeros" in said
    assert "--missing 'blood pressure=0'" in said
    assert "'children' has" not in said
    assert "40 zeros" in (tmp_path / "a" / "report.html").read_text()

    said = run("table", path, "-o", tmp_path / "b", "--missing", "blood pressure=0")
    assert "zeros" not in said
    assert_only_the_codes_are_filled(pd.read_csv(tmp_path / "b" / "cleaned.csv"))
    with pytest.raises(ValueError, match="'mass', which is not modelled as numbers"):
        run("table", path, "-o", tmp_path / "c", "--ignore", "mass", "--missing", "mass=0")


def test_an_arrays_column_is_named_by_its_position(tmp_path):
    frame, _ = patients()
    TableCleaner(missing_values={1: [0]}).fit(frame.to_numpy()).save(tmp_path / "model.npz")
    model = robustmf.load(tmp_path / "model.npz")
    assert model.missing_values == {1: [0]}
    cleaned = pd.DataFrame(model.transform(frame.to_numpy()), columns=frame.columns)
    assert_only_the_codes_are_filled(cleaned)
