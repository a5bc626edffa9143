"""`robustmf table` and `robustmf apply` on a table with faults in known places."""

import csv
import json
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

import robustmf
from robustmf.cli.table import METHODS

NAMES = [f"s{number}" for number in range(12)]
FAULTS = {(10, "s3"): 25, (50, "s0"): -20, (120, "s7"): 15}
ODD_ROW, GAP = 80, (30, "s5")
HOSTILE = ['=HYPERLINK("x","y")', "<script>alert(1)</script>", "+A1", "@SUM(A1)", "-1+1"]


def sensors():
    rng = np.random.default_rng(0)
    truth = 50 + rng.normal(0, 3, (200, 2)) @ rng.normal(size=(2, 12))
    truth = pd.DataFrame(truth, range(1, 201), NAMES)
    frame = (truth + rng.normal(0, 0.2, truth.shape)).round(2)
    for place, shift in FAULTS.items():
        frame.loc[place] = round(frame.loc[place] + shift, 2)
    frame.loc[ODD_ROW] = rng.normal(50, 15, 12).round(2)
    frame.loc[GAP] = np.nan
    frame.insert(0, "id", [f"{number:04d}" for number in frame.index])
    return frame, truth


FRAME, TRUTH = sensors()
EXPECTED = {*FAULTS, (ODD_ROW, "(whole row)")}


def flagged(folder):
    outliers = pd.read_csv(folder / "outliers.csv")
    return set(zip(outliers["row"], outliers["column"], strict=True))


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def cells(path, **dialect):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return np.array(list(csv.reader(file, **dialect)))


@pytest.fixture(scope="module")
def fitted(tmp_path_factory, run):
    folder = tmp_path_factory.mktemp("fitted")
    FRAME.to_csv(folder / "in.csv", index=False, float_format="%.2f")
    run("table", folder / "in.csv", "-o", folder, "--save-model")
    return folder


@pytest.fixture
def table(run, saved, tmp_path):
    """Run the command on some text, and return the folder of results."""

    def on(text, *options):
        run("table", saved(text), "-o", tmp_path / "out", *options)
        return tmp_path / "out"

    return on


def test_outliers(fitted):
    outliers = pd.read_csv(fitted / "outliers.csv")
    assert list(outliers) == [
        "row",
        "column",
        "value",
        "expected",
        "probability",
        "deviations",
        "contradicted_by",
    ]
    assert flagged(fitted) == EXPECTED
    assert outliers["probability"].is_monotonic_decreasing
    assert outliers["probability"].between(0.9, 1).all()
    assert len(outliers.dropna()) == len(FAULTS)
    for row, column, value, expected, _, deviations, others in outliers.dropna().to_numpy():
        assert deviations / FAULTS[row, column] > 1
        assert set(others.split("; ")) <= set(NAMES) - {column}
        assert value == FRAME.loc[row, column]
        assert expected == pytest.approx(TRUTH.loc[row, column], abs=0.5)


def test_cleaning_changes_the_flagged_and_missing_cells_and_no_other_character(fitted):
    before, after = cells(fitted / "in.csv"), cells(fitted / "cleaned.csv")
    changed = {
        (row, before[0, column]): after[row, column] for row, column in np.argwhere(before != after)
    }
    assert set(changed) == {*FAULTS, GAP}
    for place, text in changed.items():
        assert float(text) == pytest.approx(TRUTH.loc[place], abs=0.5)
        assert float(text) == round(float(text), 2)


def test_summary(fitted):
    facts = summary(fitted)
    assert (facts["shape"], facts["columns"], facts["odd_rows"]) == ([200, 12], NAMES, [ODD_ROW])
    assert facts["reading"]["columns_carried"] == {"id": "an identifier"}
    assert (facts["reading"]["separator"], facts["reading"]["header_row"]) == (",", 1)


def test_a_european_export_gives_the_same_outliers_and_keeps_its_dialect(table, fitted):
    text = FRAME.to_csv(index=False, sep=";", decimal=",", float_format="%.2f")
    out = table(f"Messwerte\n\n{text}Summe{';1' * 12}\n")
    assert (out / "outliers.csv").read_text() == (fitted / "outliers.csv").read_text()
    pointed = np.char.replace(cells(out / "cleaned.csv", delimiter=";"), ",", ".")
    assert (pointed == cells(fitted / "cleaned.csv")).all()
    assert "." not in (out / "cleaned.csv").read_text()


def test_replacements_keep_the_columns_unit(table):
    out = table(FRAME.assign(s3=FRAME["s3"].map("${:.2f}".format)).to_csv(index=False))
    text = cells(out / "cleaned.csv")[10, 4]
    assert float(text[1:]) == pytest.approx(TRUTH.loc[10, "s3"], abs=0.5)
    assert text[0] == "$"


@pytest.mark.parametrize("named", [True, False])
def test_rows_of_a_sentinel_do_not_bend_the_fit(table, named):
    frame = FRAME.copy()
    frame.loc[150:190, NAMES] = -200
    frame.loc[5, "s1"] = -200
    out = table(frame.to_csv(index=False), *(["--missing", "-200"] * named))
    coded = {(5, "s1"), *((row, name) for row in range(150, 191) for name in NAMES)}
    assert flagged(out) == (EXPECTED if named else EXPECTED | coded)
    cleaned = pd.read_csv(out / "cleaned.csv")
    # The best that the rest of the row can say, to one who knows the true relations.
    others = [name for name in NAMES if name != "s1"]
    weights = np.linalg.lstsq(TRUTH[others] - 50, TRUTH["s1"] - 50, rcond=1e-9)[0]
    best = 50 + (FRAME.loc[5, others] - 50) @ weights
    assert cleaned.loc[4, "s1"] == pytest.approx(best, abs=0.25)
    assert cleaned[NAMES].min().min() > 0


def test_odd_rows_can_be_dropped(table):
    out = table(FRAME.to_csv(index=False), "--drop-odd-rows")
    assert set(range(1, 201)) - set(pd.read_csv(out / "cleaned.csv")["id"]) == {ODD_ROW}


def hostile_frame():
    frame = FRAME.rename(columns={"s3": "=1+1", "s0": "<script>$x^$</script>"})
    frame.loc[10:14, "id"] = HOSTILE
    frame.loc[50, "id"] = HOSTILE[1]
    return frame.rename(columns={"id": "name"}).replace({"name": {r"^0": "n"}}, regex=True)


def test_labels_stay_text_in_csv_and_html(run, saved, tmp_path):
    run("table", saved(hostile_frame().to_csv(index=False)), "-o", out := tmp_path / "out")
    cleaned = cells(out / "cleaned.csv")
    assert cleaned[10:15, 0].tolist() == [("" if t[0] == "<" else "'") + t for t in HOSTILE]
    assert cleaned[0, 4] == "'=1+1"
    assert (10, "'=1+1") in flagged(out)
    page = (out / "report.html").read_text()
    assert "<script>alert" not in page
    assert "<script>$" not in page
    assert "&lt;script&gt;alert(1)" in page


def test_a_workbook_comes_back_coloured_with_its_text_and_dates(run, tmp_path):
    frame = hostile_frame().assign(when=datetime(2024, 5, 1, 12, 30))
    options = {"options": {"strings_to_formulas": False}}
    with pd.ExcelWriter(tmp_path / "in.xlsx", "xlsxwriter", engine_kwargs=options) as book:
        frame.to_excel(book, index=False, startrow=2)
    run("table", tmp_path / "in.xlsx", "-o", tmp_path)
    sheet = openpyxl.load_workbook(tmp_path / "cleaned.xlsx").active
    coloured = {cell.coordinate for row in sheet for cell in row if cell.fill.fill_type}
    assert coloured == {"E13", "B53", "I123", "G33", *(f"{letter}83" for letter in "BCDEFGHIJKLM")}
    assert sheet["E13"].value == pytest.approx(TRUTH.loc[10, "s3"], abs=0.5)
    assert sheet["E13"].comment.text == f"Was {FRAME.loc[10, 's3']}"
    assert (sheet["A13"].value, sheet["A13"].data_type) == (HOSTILE[0], "s")
    assert (sheet["B4"].value, sheet["N4"].value) == (FRAME.loc[1, "s0"], frame["when"][1])


def test_the_input_is_never_overwritten(run, saved, tmp_path):
    path = saved(text := FRAME.to_csv(index=False), "cleaned.csv")
    with pytest.raises(ValueError, match="overwrite the input"):
        run("table", path, "-o", tmp_path)
    assert path.read_text() == text
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("method", METHODS[1:])
def test_every_method_finds_the_faults_and_can_be_applied(table, run, tmp_path, method):
    out = table(FRAME.to_csv(index=False), "--method", method.lower(), "--save-model")
    run("apply", out / "model.npz", tmp_path / "table.csv", "-o", again := tmp_path / "again")
    for folder in (out, again):
        assert summary(folder)["method"] == method
        # The convex methods may spread a fault along its row.
        found = flagged(folder)
        assert all(found & {(row, name), (row, "(whole row)")} for row, name in FAULTS)
        assert len(found) < 30


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--method", "svd"], "--method takes TableCleaner, RobustPCA"),
        (["--method", "PCP", "--rank", "2"], "finds its own rank"),
        (["--decimal", "comma"], "--decimal takes"),
    ],
)
def test_bad_options(table, options, message):
    with pytest.raises(ValueError, match=message):
        table(FRAME.to_csv(index=False), *options)


def test_apply_matches_columns_by_name(run, saved, fitted, tmp_path):
    new = FRAME.iloc[:, ::-1].rename(columns=str.upper).assign(extra=["oops", *range(199)])
    run("apply", fitted / "model.npz", saved(new.to_csv(index=False)), "-o", tmp_path)
    assert flagged(tmp_path) == {(row, name.upper()) for row, name in FAULTS} | EXPECTED - {*FAULTS}
    assert cells(tmp_path / "cleaned.csv")[0].tolist() == list(new)


def test_apply_to_one_row(run, saved, fitted, tmp_path):
    run("apply", fitted / "model.npz", saved(FRAME.loc[[10]].to_csv(index=False)), "-o", tmp_path)
    assert flagged(tmp_path) == {(1, "s3")}


def test_apply_names_a_column_that_is_absent(run, saved, fitted, tmp_path):
    path = saved(FRAME.drop(columns="s4").to_csv(index=False))
    with pytest.raises(ValueError, match="The model needs the column 's4'"):
        run("apply", fitted / "model.npz", path, "-o", tmp_path)


def test_a_model_without_names_is_applied_by_position(run, tmp_path):
    X = FRAME[NAMES].to_numpy()
    robustmf.RobustPCA().fit(X).save(model := tmp_path / "model.npz")
    np.save(path := tmp_path / "new.npy", X)
    run("apply", model, path, "-o", tmp_path)
    assert (10, "column 4") in flagged(tmp_path)
    np.save(path, X[:, 1:])
    with pytest.raises(ValueError, match=r"model has 12 columns.*has 11"):
        run("apply", model, path, "-o", tmp_path)


def test_an_array_is_fitted_and_applied_by_position(run, tmp_path):
    np.save(path := tmp_path / "X.npy", FRAME[NAMES].to_numpy())
    run("table", path, "-o", tmp_path, "--save-model")
    run("apply", tmp_path / "model.npz", path, "-o", again := tmp_path / "again")
    assert (10, "column 4") in flagged(tmp_path)
    assert flagged(again) == flagged(tmp_path)


def test_a_model_from_the_command_works_in_python(fitted):
    mask = robustmf.load(fitted / "model.npz").decompose(FRAME[NAMES]).outlier_mask
    assert all(mask.loc[place] for place in FAULTS)
