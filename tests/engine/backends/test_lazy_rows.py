"""Dask arrays without a cluster: new rows stay lazy, and fits say what they need."""

import pickle

import dask.array
import numpy as np
import pytest
from engine.backends.workloads import fit, matrix

import robustmf


def unreadable(shape):
    def fail(block):
        raise AssertionError("the array was read")

    return dask.array.ones(shape, chunks=10).map_blocks(fail, meta=np.empty((0, 0)))


@pytest.mark.parametrize("chunks", [(33, -1), (-1, 7)])
def test_new_rows_give_lazy_results_equal_to_the_eager_ones(chunks):
    X = matrix((120, 20))
    model, lazy = fit("RobustPCA", X), dask.array.from_array(X, chunks)
    found = [*model.decompose(lazy), model.transform(lazy)]
    for part, expected in zip(found, [*model.decompose(X), model.transform(X)], strict=True):
        assert (part.shape, part.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(part.compute(), expected, rtol=1e-6)
    assert model.score(lazy) == pytest.approx(model.score(X))


@pytest.mark.parametrize("case", ["RobustPCA", "PRMF", "BRMF"])
def test_a_lazy_result_reads_nothing_and_carries_no_fitted_rows(case):
    X = matrix((3000, 20))
    model = fit(case, X)
    assert model.decompose(unreadable((50, 20))).low_rank.shape == (50, 20)
    assert len(pickle.dumps(model.transform(dask.array.ones((50, 20))))) < 4 * len(X)
    with pytest.raises(ValueError, match="has 30 features"):
        model.transform(unreadable((50, 30)))


@pytest.mark.parametrize(
    "name", ["MBRMF", "PCP", "SPCP", "DECOLOR", "BRPCA", "VBLR", "BooleanMF", "BABF"]
)
def test_a_model_that_cannot_be_distributed_says_so(name):
    with pytest.raises(ValueError, match=f"{name} cannot work across a cluster"):
        getattr(robustmf, name)().fit(unreadable((30, 20)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "no Dask client is running"),
        ({"grid": "matrix"}, "grid links cells"),
        ({"device": "cuda"}, "use device='cpu'"),
        ({"n_components": 21}, "above the largest rank"),
    ],
)
def test_options_that_cannot_be_distributed_say_so(options, message):
    with pytest.raises(ValueError, match=message):
        robustmf.RobustPCA(**options).fit(unreadable((30, 20)))


def test_a_stored_array_too_large_to_read_points_to_the_cluster():
    import zarr

    stored = zarr.create_array({}, shape=(10**7, 10**6), dtype="f4", chunks=(1000, 1000))
    with pytest.raises(MemoryError, match=r"40,000\.0 GB.*on_cluster"):
        robustmf.RobustPCA().fit(stored)
