"""Which columns are measurements, and which numbers are codes for no reading."""

import numpy as np
import pandas as pd
import pytest

from robustmf._files.sheets.measures import find_codes
from robustmf._files.sheets.options import ReadOptions
from robustmf._table.table import read_table

rng = np.random.default_rng(0)
N = 40
WHOLE = rng.permutation(900)[:N] + 50
REAL = rng.normal(20, 3, N).round(2)


def with_column(saved, name, cells):
    return saved(pd.DataFrame({name: cells, "a": REAL, "b": REAL[::-1]}).to_csv(index=False))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("when", pd.date_range("2024-01-01", periods=N).strftime("%d.%m.%Y")),
        ("when", pd.date_range("2024-01-01", periods=N, freq="h").strftime("%H.%M.%S")),
        ("Date", 45000 + WHOLE),
        ("Year", 2000 + WHOLE % 20),
        ("Time (s)", np.cumsum(REAL)),
        ("stamp", 1_700_000_000 + np.cumsum(WHOLE)),
        ("customerID", WHOLE),
        ("sample_id", [*WHOLE[:-1], "17b"]),
        ("Patient", WHOLE % 7),
        ("No.", WHOLE),
        ("Ward", WHOLE % 7 * 101),
        ("Wind Direction (deg)", WHOLE % 360),
        ("Account Number", WHOLE % 30),
        ("Phone number", WHOLE + 10**9),
        ("CUSTOMERID", WHOLE),
        ("Artikelnummer", WHOLE),
        ("Fiscal Year", 2000 + WHOLE % 20),
        ("Year", 2000 + np.arange(N) / 4),
        ("", WHOLE),
        ("x", np.arange(N) + 1),
        ("x", [f"{value:05d}" for value in WHOLE]),
        ("x", WHOLE + 10**16),
        ("smoker", WHOLE % 2),
        ("sex", WHOLE % 2 + 1),
        ("target", WHOLE % 3),
        ("remarks", [""] * N),
        ("town", ["Bern"] * (N - 1) + ["8001"]),
    ],
)
def test_labels_are_carried_and_said_to_be(saved, name, cells):
    table = read_table(with_column(saved, name, cells))
    assert table.names == ["a", "b"]
    assert repr(name or "column 1") in table.block.notes[0]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("NO", WHOLE % 30),
        ("time", REAL),
        ("T", np.sort(REAL)),
        ("heat index", REAL),
        ("sales to date", WHOLE),
        ("humid", WHOLE),
        ("bearing load", WHOLE),
        ("Day", REAL),
        ("copy number", WHOLE % 30),
        ("weight", np.sort(WHOLE)),
        ("days in hospital", WHOLE % 9),
        ("constant", [7] * N),
    ],
)
def test_measurements_that_look_like_labels_are_modelled(saved, name, cells):
    assert read_table(with_column(saved, name, cells)).names == [name, "a", "b"]


@pytest.mark.parametrize("missing", [[], ["-999"]])
def test_a_dead_sensor_gets_no_invented_values(saved, missing):
    frame = pd.DataFrame({"dead": -999, "a": REAL, "b": np.r_[[-999] * 3, REAL[3:]]})
    table = read_table(saved(frame.to_csv(index=False)), ReadOptions(missing=missing))
    assert table.block.reading["columns_carried"] == {"dead": "no values"}


def test_include_and_ignore(saved):
    path = with_column(saved, "Year", 2000 + WHOLE % 20)
    assert read_table(path, ReadOptions(include=["year"], ignore=["B"])).names == ["Year", "a"]
    with pytest.raises(ValueError, match="--ignore needs the column 'c'"):
        read_table(path, ReadOptions(ignore=["c"]))


@pytest.mark.parametrize("wanted", [["x", "a", "b"], 3])
def test_a_saved_model_never_rewrites_an_ignored_column(saved, wanted):
    with pytest.raises(ValueError, match=r"the model (needs 'a'|has 3 columns)"):
        read_table(with_column(saved, "x", REAL), ReadOptions(ignore=["a"]), wanted)


@pytest.mark.parametrize(
    ("code", "columns"),
    [(-200, [0, 2]), (-127, [3]), (9999, [1]), (-99.9, [1]), (65535, [1]), (-3.4e38, [0])],
)
def test_a_code_for_no_reading_is_found(code, columns):
    values = np.random.default_rng(1).normal(20, 3, (200, 4))
    values[:150, columns] = code
    codes, cells = find_codes(values)
    assert codes == [code]
    assert (cells == (values == code)).all()


def test_real_values_are_not_taken_for_codes():
    rng = np.random.default_rng(2)
    sometimes = rng.random((500, 2)) < 0.3
    for values in (
        np.where(sometimes, 0, rng.normal(100, 3, (500, 2))),
        np.clip(rng.normal(90, 10, (500, 2)).round(), 0, 99),
        np.clip(rng.normal(0, 10, (500, 2)).round(), -10, 10),
        rng.integers(-3, 4, (500, 2)).astype(float),
        rng.choice([2.49, 4.99, 5.99, 7.95, 9.99, 12.99, 99.99], (500, 2)),
        rng.choice([19.0, 29, 39, 49, 79, 999], (500, 2)),
    ):
        assert find_codes(values)[0] == []
