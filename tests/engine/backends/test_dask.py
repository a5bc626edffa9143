"""Fits on a real cluster of two worker processes."""

import os
import signal
import sys
from collections import Counter

import cloudpickle
import dask.array
import numpy as np
import pytest
import zarr
from distributed import get_task_stream, wait
from engine.backends.workloads import fit, high_rank_matrix, matrix
from typer.testing import CliRunner

import robustmf
from robustmf._engine.backends import cluster_tiles
from robustmf._engine.backends.cluster import on_cluster
from robustmf._engine.backends.cluster_tiles import ClusterTiles, evened_out
from robustmf._engine.backends.scaling import robust_scaling
from robustmf._engine.progress import listening
from robustmf.cli import app

# The workers cannot import this module.
cloudpickle.register_pickle_by_value(sys.modules[__name__])

WIDE, TALL = (40, 7000), (7000, 40)


@pytest.fixture(autouse=True)
def several_blocks_a_worker(monkeypatch):
    monkeypatch.setattr(cluster_tiles, "LARGEST_BLOCK_CELLS", 100_000)


def assert_same_fit(found, expected):
    for name in ("low_rank_", "outlier_score_", "outlier_mask_", "coordinates_"):
        assert isinstance(getattr(found, name), dask.array.Array)
        result, wanted = getattr(found, name).compute(), getattr(expected, name)
        assert result.dtype == wanted.dtype == getattr(found, name).dtype
        np.testing.assert_allclose(result, wanted, rtol=1e-3, atol=1e-3, err_msg=name)
    assert isinstance(found.components_, np.ndarray)


@pytest.mark.parametrize(
    ("case", "shape", "chunks"),
    [
        ("RobustPCA", WIDE, (15, -1)),
        ("RobustPCA", TALL, (1100, -1)),
        ("PRMF", WIDE, (-1, 1100)),
        ("PRMF", TALL, (-1, 15)),
        ("BRMF", WIDE, (-1, 1100)),
        ("BRMF", TALL, (1100, 15)),
    ],
)
def test_a_fit_on_the_cluster_is_the_local_one(client, case, shape, chunks, monkeypatch, tmp_path):
    X = matrix(shape)
    expected = fit(case, X)
    received, gather = [], client.gather

    def counting_gather(*arguments, **keywords):
        results = gather(*arguments, **keywords)
        received.append(dask.sizeof.sizeof(results))
        return results

    with monkeypatch.context() as patch:
        patch.setattr(client, "gather", counting_gather)
        found = fit(case, dask.array.from_array(X, chunks))
        found.save(tmp_path / "model.npz")
    # Of a wide matrix the features' parameters come back, and of a tall one nothing long.
    assert 0 < max(received) < 4 * (X.size / 4 if shape == WIDE else len(X))
    assert_same_fit(found, expected)

    loaded = robustmf.load(tmp_path / "model.npz")
    assert not hasattr(loaded, "outlier_score_")
    np.testing.assert_allclose(loaded.transform(X[:3]), expected.transform(X[:3]), atol=1e-3)


def count_passes(tile, weight):
    tile.state = tile.state or {"passes": np.zeros(1)}
    tile.state["passes"] += 1
    return weight * tile.state["passes"]


def passes_so_far(tile):
    return np.full((1, tile.data.shape[1]), tile.state["passes"])


def test_a_pass_leaves_the_state_before_it_intact(client):
    tiles = ClusterTiles(dask.array.from_array(matrix(WIDE)), client)
    assert tiles.sum(count_passes, 1) == 5
    earlier = tiles.deferred(passes_so_far)
    assert tiles.sum(count_passes, 10) == 100
    assert (earlier.compute() == 1).all()
    assert (tiles.gather(passes_so_far) == 2).all()


def test_no_worker_holds_all_that_is_gathered(client):
    tiles = ClusterTiles(dask.array.from_array(matrix(WIDE)), client)
    with get_task_stream(client) as stream:
        whole = tiles.gather(lambda tile: tile.data)
    assert whole.shape == WIDE
    assert whole.nbytes / 4 < max(task["nbytes"] for task in stream.data) < whole.nbytes / 2


def test_blocks_are_shared_evenly_and_stay_where_they_are():
    assert evened_out(["a", "a", "b", "b"], ["a", "b"]) == ["a", "a", "b", "b"]
    assert evened_out(["a", "a", "a", None], ["a", "b"]) == ["a", "a", "b", "b"]
    assert evened_out(["gone", "b"], ["a", "b"]) == ["a", "b"]
    assert evened_out(["c"], ["a", "b", "c"]) == ["c"]
    assert Counter(evened_out(["b"] * 6, ["a", "b", "a"])) == {"a": 4, "b": 2}


def test_an_array_that_lies_on_one_worker_is_spread_over_all(client):
    workers = sorted(client.nthreads())
    X = client.persist(dask.array.from_array(matrix(WIDE), (-1, 1632)) + 0, workers=workers[:1])
    wait(X)
    tiles = ClusterTiles(X, client)
    tiles.sum(count_passes, 1)
    assert {home for homes in client.who_has(tiles.passed).values() for home in homes} == {*workers}


@pytest.mark.parametrize("most_rows", [10_000, 600])
def test_scaling_finds_the_spread_of_rare_values(client, most_rows, monkeypatch):
    monkeypatch.setattr(cluster_tiles, "MOST_ROWS_SUMMARIZED", most_rows)
    X = matrix((7000, 4))
    X[:, 1], X[:, 2], X[:, 3] = 0, np.nan, 5
    X[4321, 1] = 1000
    found = ClusterTiles(dask.array.from_array(X, (1000, 3)), client).scaling
    np.testing.assert_allclose(found, robust_scaling(X), rtol=0 if most_rows > len(X) else 3)
    assert found.scale[1] > 10


def test_zarr_and_memory_maps_are_read_by_the_workers(client, tmp_path):
    X = matrix(TALL).astype(np.float32)
    expected = fit("RobustPCA", X)
    stored = zarr.create_array(tmp_path / "X.zarr", data=X, chunks=(1000, 25))
    np.save(tmp_path / "X.npy", np.pad(X.T, ((3, 0), (5, 0))))
    view = np.load(tmp_path / "X.npy", mmap_mode="r")[3:, 5:].T
    for source in (stored, view):
        lazy = on_cluster(source)
        assert len(cloudpickle.dumps(lazy)) < X.nbytes / 50
        assert_same_fit(fit("RobustPCA", lazy), expected)


def test_masks_integers_and_unknown_chunk_sizes(client):
    X = np.nan_to_num(10 * matrix((300, 20))).astype(np.int16)
    hidden = np.ma.masked_greater(X, 30)
    assert_same_fit(fit("RobustPCA", on_cluster(hidden)), fit("RobustPCA", hidden))
    lazy = dask.array.from_array(X, (70, -1))
    assert_same_fit(fit("RobustPCA", lazy[lazy[:, 0] > 0]), fit("RobustPCA", X[X[:, 0] > 0]))


def test_a_matrix_of_rank_zero(client):
    X = np.random.default_rng(0).normal(size=(300, 20))
    found = robustmf.RobustPCA(0).fit(on_cluster(X))
    assert_same_fit(found, robustmf.RobustPCA(0).fit(X))


def test_infinity_is_placed_in_the_whole_matrix(client):
    X = matrix(WIDE)
    X[3, 6500] = np.inf
    with pytest.raises(ValueError, match="infinity at row 3, column 6500"):
        fit("RobustPCA", dask.array.from_array(X, (-1, 1000)))


@pytest.mark.parametrize(
    ("method", "work"), [("RobustPCA", "robustmf-pass"), ("TableCleaner", "judge")]
)
def test_the_table_command_fits_on_a_scheduler(cluster, tmp_path, method, work):
    np.save(tmp_path / "X.npy", matrix((300, 12)))
    with cluster.get_client() as client, get_task_stream(client) as stream:
        for name, options in (("here", []), ("there", ["--scheduler", cluster.scheduler_address])):
            arguments = ["table", str(tmp_path / "X.npy"), "-o", str(tmp_path / name), *options]
            arguments += ["--method", method]
            assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    assert any(work in str(task["key"]) for task in stream.data)
    here, there = ((tmp_path / name / "outliers.csv").read_text() for name in ("here", "there"))
    assert here == there
    assert here.count("\n") > 50


def test_a_killed_worker_does_not_change_the_answer(client):
    X = matrix(WIDE)
    expected = fit("BRMF", X).low_rank_
    victims = [min(client.run(os.getpid).values())]

    def kill_midway(task, done, total):
        if task.startswith("Sampling") and done == 5 and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    with listening(kill_midway):
        found = fit("BRMF", dask.array.from_array(X, (-1, 1000))).low_rank_.compute()
    assert not victims
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_a_high_rank_gives_the_local_results(client):
    X = high_rank_matrix()
    expected, found = (robustmf.RobustPCA().fit(A) for A in (X, dask.array.from_array(X)))
    np.testing.assert_allclose(found.low_rank_.compute(), expected.low_rank_, atol=0.05)
