"""`robustmf table` on categories, populations and series, and the page that tells of them."""

import json
import resource
import signal
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from browser import layout_faults, needs_chromium, opened
from scipy.signal import lfilter

import robustmf
from robustmf._table.table import read_table

SENSORS = [f"s{number}" for number in range(6)]


def sites():
    """A fifth of the rows come from a second site. One has the wrong site, and one has none."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(300, 2)) @ rng.normal(size=(2, 6)) + rng.normal(20, 0.2, (300, 6))
    second = np.arange(300) % 5 == 0
    values[second, :2] += 10
    frame = pd.DataFrame(values.round(2), columns=SENSORS).assign(site=np.where(second, "B", "A"))
    frame.loc[[1, 10], "site"] = "B", None
    frame.loc[48, "s3"] += 8
    frame.loc[49, "s4"] = round(frame.loc[49, "s4"] * 10, 1)
    frame.loc[60, "s5"] = np.nan
    return frame.round(2)


def log():
    """Hourly readings, of which s2 is offset in rows 301 to 400."""
    rng = np.random.default_rng(0)
    slow = lfilter([0.5], [1, -0.9], rng.normal(size=(600, 2)), axis=0)
    angles = np.linspace(0, np.pi, 6, endpoint=False)
    values = slow @ [np.cos(angles), np.sin(angles)] + rng.normal(20, 0.1, (600, 6))
    values[300:400, 2] += 3
    frame = pd.DataFrame(values.round(2), columns=SENSORS)
    return frame.assign(time=pd.date_range("2024-03-01", periods=600, freq="h"))


SITES, LOG = sites(), log()
FLAGS = {(2, "site"), (49, "s3"), (50, "s4")}


def flagged(folder):
    outliers = pd.read_csv(folder / "outliers.csv")
    return set(zip(outliers["row"], outliers["column"], strict=True))


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


@pytest.fixture(scope="module")
def fitted(tmp_path_factory, run):
    folder = tmp_path_factory.mktemp("sites")
    SITES.to_csv(folder / "in.csv", index=False)
    run("table", folder / "in.csv", "-o", folder, "--save-model")
    return folder


def test_a_second_site_stays_and_is_named_and_a_wrong_site_is_mended(fitted):
    assert flagged(fitted) == FLAGS
    assert "2,site,B,A," in (fitted / "outliers.csv").read_text()
    sites = pd.read_csv(fitted / "cleaned.csv")["site"]
    assert (sites == np.where(np.arange(300) % 5, "A", "B")).all()
    groups = summary(fitted)["groups"]
    assert [group["rows"] for group in groups] == [240, 60]
    assert groups[1]["description"].startswith("site is B; s")


def test_python_gives_what_the_command_does(fitted):
    cleaned = pd.read_csv(fitted / "cleaned.csv")
    pd.testing.assert_frame_equal(robustmf.TableCleaner().fit_transform(SITES), cleaned)
    pd.testing.assert_frame_equal(robustmf.load(fitted / "model.npz").transform(SITES), cleaned)


def test_apply_takes_a_model_from_python_and_can_only_fill(run, fitted, tmp_path):
    model = robustmf.TableCleaner().fit(SITES.assign(id=range(300)).iloc[:, ::-1])
    model.save(tmp_path / "sites.npz")
    run("apply", tmp_path / "sites.npz", fitted / "in.csv", "-o", tmp_path, "--fill-only")
    assert flagged(tmp_path) == FLAGS
    cleaned = pd.read_csv(tmp_path / "cleaned.csv")
    assert not cleaned.isna().any(axis=None)
    assert cleaned.mask(SITES.isna()).fillna(0).equals(SITES.fillna(0))


@pytest.mark.parametrize("method", ["TableCleaner", "RobustPCA"])
def test_a_threshold_of_one_flags_nothing(run, fitted, tmp_path, method):
    run("table", fitted / "in.csv", "-o", tmp_path, "--threshold", 1, "--method", method)
    assert summary(tmp_path)["flagged_cells"] == 0


def test_a_rank_alone_means_robust_pca(run, fitted, tmp_path):
    run("table", fitted / "in.csv", "-o", tmp_path, "--rank", 3)
    assert (summary(tmp_path)["method"], summary(tmp_path)["n_components"]) == ("RobustPCA", 3)


def test_a_flag_in_a_workbook_stays_a_number(run, tmp_path):
    SITES.assign(site=SITES["site"].map({"A": 0, "B": 1})).to_excel(
        tmp_path / "in.xlsx", index=False
    )
    run("table", tmp_path / "in.xlsx", "-o", tmp_path)
    sheet = openpyxl.load_workbook(tmp_path / "cleaned.xlsx").active
    assert (sheet["G3"].value, sheet["G3"].comment.text, sheet["G12"].value) == (0, "Was 1", 1)


def test_codes_are_counted_once(run, saved, tmp_path):
    frame = SITES.copy()
    frame.loc[100:119, SENSORS] = -200
    said = run("table", saved(frame.to_csv(index=False)), "-o", tmp_path)
    assert "Cells flagged: 123, of which 120 " in said
    assert summary(tmp_path)["flagged_cells"] == len(flagged(tmp_path)) == 123
    assert "123 of 2,098 cells are flagged, 120 for" in (tmp_path / "report.html").read_text()


def test_a_log_is_a_series_and_its_offset_is_one_stretch(run, saved, tmp_path):
    path = saved(LOG.to_csv(index=False))
    assert "'s2' is offset from row 302 to row 401" in run("table", path, "-o", tmp_path)
    stretch = {"column": "s2", "first_row": 301, "last_row": 400, "kind": "offset"}
    assert summary(tmp_path)["stretches"] == [stretch]
    assert flagged(tmp_path) == {(row, "s2") for row in range(301, 401)}
    run("table", path, "-o", tmp_path, "--no-ordered")
    assert not summary(tmp_path)["ordered"]


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d %H:%M", "%d/%m/%Y", "%m/%d/%Y %I:%M %p", "%d %b %Y %H:%M", "%s"]
)
def test_times_are_in_order_however_they_are_written_and_not_once_shuffled(saved, spelling):
    times = pd.date_range("2024", periods=len(LOG), freq="7h").to_pydatetime()
    frame = LOG.assign(time=[time.strftime(spelling) for time in times])
    assert read_table(saved(frame.to_csv(index=False))).is_series()
    assert read_table(saved(frame[::-1].to_csv(index=False))).is_series()
    assert not read_table(
        saved(frame.sample(frac=1, random_state=0).to_csv(index=False))
    ).is_series()


def test_a_small_run_loads_no_compiler_and_a_full_disk_is_one_line(tmp_path):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    SITES.to_excel(tmp_path / "in.xlsx", index=False)
    code = (
        "import sys; sys.modules.update(numba=None, matplotlib=None); "
        "from robustmf.cli import main; main()"
    )
    command = [
        sys.executable,
        "-B",
        "-c",
        code,
        "table",
        tmp_path / "in.xlsx",
        "-qo",
        tmp_path / "out",
    ]
    result = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit_files)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert "File too large" in line
    assert not list(tmp_path.glob("out/*"))


@needs_chromium
def test_the_page_opens_with_the_findings_and_its_list_can_be_filtered(fitted):
    with opened(fitted / "report.html") as page:
        assert "3 of 2,098 cells do not go with their row. The worst is E51" in page.inner_text(
            "#found"
        )
        assert "site is B" in page.inner_text("#groups")
        lines = page.locator("#cell-list tbody tr")
        assert lines.count() == 3
        page.select_option("#cell-list select >> nth=0", "s3")
        assert lines.all_inner_texts()[0].split()[:2] == ["D50", "s3"]
        assert lines.count() == 1
        assert layout_faults(page) == []
