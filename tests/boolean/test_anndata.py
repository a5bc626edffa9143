"""AnnData goes in, and the results go back into it."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from robustmf import BooleanMF
from robustmf.datasets import make_boolean

anndata = pytest.importorskip("anndata")

DATA = make_boolean(200, 60, 2, density=0.3, random_state=0)
COUNTS = DATA.matrix * np.random.default_rng(0).integers(1, 9, DATA.matrix.shape)
PLAIN = BooleanMF().fit(DATA.matrix)


@pytest.fixture
def cells():
    """As scanpy leaves it: every gene in raw, and fewer of them scaled in X."""
    data = anndata.AnnData(
        sparse.csr_matrix(COUNTS),
        pd.DataFrame(index=[f"cell {i}" for i in range(200)]),
        pd.DataFrame(index=[f"gene {j}" for j in range(60)]),
    )
    data.raw = data.copy()
    data = data[:, 10:].copy()
    data.layers["counts"], data.X = data.X.copy(), COUNTS[:, 10:] - COUNTS[:, 10:].mean(axis=0)
    return data


def test_a_scaled_x_is_refused_by_naming_the_counts(cells):
    with pytest.raises(ValueError, match=r"scaled.*layer='counts' or layer='raw'"):
        BooleanMF(binarize=0).fit(cells)
    with pytest.raises(ValueError, match=r"no layer 'count'; use layer='counts'"):
        BooleanMF(binarize=0, layer="count").fit(cells)
    with pytest.raises(ValueError, match=r"row cell \d+, column 'gene \d+'.*binarize"):
        BooleanMF(layer="counts").fit(cells)
    assert BooleanMF(binarize=0, layer="X").fit(cells).n_features_in_ == 50


def test_results_go_back_and_survive_a_file(cells, tmp_path):
    model = BooleanMF(binarize=0, layer="raw").fit(cells)
    np.testing.assert_array_equal(model.components_, PLAIN.components_)
    assert (model.row_names_[0], model.column_names_[0]) == ("cell 0", "gene 0")
    model.annotate(cells)
    cells.write_h5ad(tmp_path / "cells.h5ad")
    back = anndata.read_h5ad(tmp_path / "cells.h5ad")
    np.testing.assert_array_equal(back.obsm["X_patterns"], PLAIN.membership_probability_)
    np.testing.assert_array_equal(back.varm["patterns"], PLAIN.component_probability_.T[10:])
    assert back.uns["patterns"]["rows"].tolist() == PLAIN.memberships_.sum(axis=0).tolist()

    backed = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    np.testing.assert_array_equal(model.transform(backed), PLAIN.transform(DATA.matrix))


def test_new_cells_are_matched_by_gene(cells):
    model = BooleanMF(binarize=0, layer="counts").fit(cells[:150])
    new = cells[150:, ::-1].copy()
    model.annotate(new, "programs")
    np.testing.assert_allclose(new.obsm["X_programs"], model.transform(COUNTS[150:, 10:]), 1e-6)
    np.testing.assert_array_equal(new.varm["programs"][::-1], model.component_probability_.T)
    with pytest.raises(ValueError, match="lacks 1 of the fit's columns, such as 'gene 10'"):
        model.transform(cells[:, 1:])
    with pytest.warns(UserWarning), pytest.raises(ValueError, match="same order"):
        model.transform(new.to_df("counts"))
