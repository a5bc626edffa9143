"""`robustmf boolean` and `robustmf apply` on two planted patterns."""

import json

import numpy as np
import pandas as pd
import pytest
from browser import layout_faults, needs_chromium, opened
from matplotlib.figure import Figure
from scipy import sparse

import robustmf
from robustmf import plot
from robustmf._boolean.files.read import read_binary

ITEMS = ["=cmd()", "<script>alert(1)</script>", *(f"item{number:02d}" for number in range(2, 40))]
ORDERS = [f"o{number}" for number in range(120)]
BLOCKS = [(slice(0, 50), slice(0, 12)), (slice(40, 75), slice(20, 30))]
A = np.random.default_rng(0).random((120, 40)) < 0.08
A[:, 39] = True
for block in BLOCKS:
    A[block] = True
FRAME = pd.DataFrame(A.astype(int), pd.Index(ORDERS, name="order"), ITEMS)
PAIRS = "order,item\n" + "".join(f"{ORDERS[i]},{ITEMS[j]}\n" for i, j in np.argwhere(A))
TRUE_ROWS = [set(ORDERS[rows]) for rows, _ in BLOCKS]


def members(folder, label):
    """Each pattern's names. The item that everybody takes may count as part of any."""
    found = pd.read_csv(folder / f"pattern_{label}s.csv")
    assert list(found) == ["pattern", label, "probability"]
    assert found["probability"].between(0.5, 1).all()
    return [set(names.str.lstrip("'")) - {"item39"} for _, names in found.groupby("pattern")[label]]


@pytest.fixture(scope="module")
def fitted(tmp_path_factory, run):
    folder = tmp_path_factory.mktemp("fitted")
    (folder / "in.csv").write_text(PAIRS)
    run("boolean", folder / "in.csv", "-o", folder, "--save-model")
    return folder


def test_patterns_and_bias(fitted):
    assert members(fitted, "column") == [set(ITEMS[columns]) for _, columns in BLOCKS]
    assert members(fitted, "row") == TRUE_ROWS
    assert pd.read_csv(fitted / "row_bias.csv")["row"].tolist() == ORDERS
    assert pd.read_csv(fitted / "column_bias.csv", index_col="column")["bias"].idxmax() == "item39"
    facts = json.loads((fitted / "summary.json").read_text())
    assert (facts["shape"], facts["ones"]) == ([120, 40], A.sum())
    assert [(p["rows"], p["density"]) for p in facts["patterns"]] == [(50, 1), (35, 1)]


def test_figures_can_be_counted_again(fitted):
    table = pd.read_csv(fitted / "patterns.csv", index_col="pattern")
    for number, (_, columns) in enumerate(BLOCKS, 1):
        found = table.loc[number]
        items = FRAME[[name.lstrip("'") for name in found["leading_columns"].split("; ")]]
        assert set(items) - {"item39"} == set(ITEMS[columns])
        assert found["support"] == items.all(axis=1).sum()
        assert found["by_chance"] == pytest.approx(120 * items.mean().prod(), rel=1e-3)
        assert found["lift"] == pytest.approx(found["support"] / found["by_chance"], rel=1e-3)
        others = items.drop(list(TRUE_ROWS[number - 1]))
        assert found["density_in_other_rows"] == pytest.approx(others.mean(axis=None), rel=1e-3)
        assert min(found["certainty"], found["stability"]) > 0.9


@needs_chromium
@pytest.mark.parametrize("width", [390, 1280])
def test_the_page_speaks_of_baskets_and_keeps_labels_text(fitted, width):
    assert "1,'=cmd()," in (fitted / "pattern_columns.csv").read_text()
    with opened(fitted / "report.html", width) as page:
        assert layout_faults(page) == []
        assert "in 75 of the 120 baskets" in page.inner_text("#found")
        assert "<script>alert(1)" in page.inner_text("#patterns")
        assert "Pattern 2: 35 baskets" in page.inner_text("#patterns")
        assert page.locator("#overview tbody tr").count() == 2


def test_an_h5ad_comes_back_with_the_results(run, tmp_path):
    anndata = pytest.importorskip("anndata")
    kinds = pd.DataFrame({"kind": pd.Categorical(["T"] * 45 + ["B"] * 70 + [None] * 5)}, ORDERS)
    cells = anndata.AnnData(sparse.csr_matrix(A * 3.0), kinds, pd.DataFrame(index=ITEMS))
    cells.raw = cells.copy()
    cells.X = A - A.mean(axis=0)
    cells[:, 5:].copy().write_h5ad(path := tmp_path / "cells.h5ad")
    with pytest.raises(ValueError, match=r"scaled.*--layer raw"):
        read_binary(path, binarize=0)
    options = "--binarize", 0, "--layer", "raw", "--labels", "kind", "--save-model"
    assert "120 cells by 40 genes" in run("boolean", path, "-o", tmp_path, *options)

    back, model = (
        anndata.read_h5ad(tmp_path / "patterns.h5ad"),
        robustmf.load(tmp_path / "model.npz"),
    )
    np.testing.assert_array_equal(back.obsm["X_patterns"], model.membership_probability_)
    np.testing.assert_array_equal(back.varm["patterns"], model.component_probability_.T[5:])
    np.testing.assert_array_equal(back.X, cells.X[:, 5:])
    assert back.uns["patterns"]["rows"].tolist() == [50, 35]
    labels = pd.read_csv(tmp_path / "pattern_labels.csv")
    assert labels.iloc[:2].to_numpy().tolist() == [[1, "T", 45, 0.9, 1], [1, "B", 5, 0.1, 0.0714]]
    run("apply", tmp_path / "model.npz", path, "-o", tmp_path / "again")
    assert members(tmp_path / "again", "row") == TRUE_ROWS


def test_the_page_says_what_to_doubt(run, saved, tmp_path):
    run("boolean", saved(FRAME.to_csv()), "-o", tmp_path, "--patterns", 9)
    assert "9 patterns were asked for" in (tmp_path / "report.html").read_text()
    assert "NaN" not in (tmp_path / "summary.json").read_text()


def test_apply_to_baskets_with_unknown_and_absent_items(run, saved, fitted, tmp_path):
    baskets = [[*ITEMS[20:30], "novelty"], ["item35"], ITEMS[11::-1]]
    path = saved("\n".join(map(",".join, baskets)))
    said = run("apply", fitted / "model.npz", path, "-o", tmp_path)
    rows = pd.read_csv(tmp_path / "pattern_rows.csv")
    assert rows[["pattern", "row"]].to_numpy().tolist() == [[1, 3], [2, 1]]
    assert "left out: 'novelty'" in said


@pytest.mark.parametrize("method", ["BooleanMF", "babf"])
def test_a_saved_model_remembers_how_to_binarize(run, saved, tmp_path, method):
    path = saved((FRAME + 1).T.rename_axis("item").to_csv())
    options = "--binarize", 1, "--transpose", "--method", method, "--patterns", 2, "--save-model"
    run("boolean", path, "-o", tmp_path, *options)
    path = saved((FRAME + 1).iloc[:, ::-1].to_csv())
    run("apply", tmp_path / "model.npz", path, "-o", tmp_path / "again")
    assert members(tmp_path, "row") == members(tmp_path / "again", "row") == TRUE_ROWS


def test_a_shared_label_is_counted_for_each_pattern(run, saved, tmp_path):
    run("boolean", saved(FRAME.assign(shop=["A"] * 45 + ["B"] * 75).to_csv()), "-o", tmp_path)
    patterns = json.loads((tmp_path / "summary.json").read_text())["patterns"]
    assert [pattern["row_labels"] for pattern in patterns] == [{"A": 45, "B": 5}, {"B": 30, "A": 5}]


def test_noise_has_no_patterns(run, tmp_path):
    np.save(tmp_path / "noise.npy", np.random.default_rng(1).random((60, 30)) < 0.2)
    run("boolean", tmp_path / "noise.npy", "-o", tmp_path)
    assert (tmp_path / "pattern_columns.csv").read_text() == "pattern,column,probability\n"
    assert "There is no pattern" in (tmp_path / "report.html").read_text()


def test_the_picture_gathers_a_small_pattern_of_a_vast_matrix():
    rng = np.random.default_rng(0)
    in_rows, in_columns = rng.random((200_000, 1)) < 0.002, rng.random((1, 100_000)) < 0.002
    matrix = sparse.csr_array(in_rows) @ sparse.csr_array(in_columns)
    ax = plot.pattern_matrix(matrix, in_rows, in_columns, ax=Figure().add_subplot())
    inked = ax.images[0].get_array()[..., 0] < 0.5
    rows, columns = inked.any(axis=1).sum(), inked.any(axis=0).sum()
    assert inked[:rows, :columns].all()
    assert 0.4 < inked.mean() < 0.5
