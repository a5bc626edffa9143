import importlib
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage, special, stats

from robustmf._engine import jit as _jit
from robustmf._engine.backends import products
from robustmf._engine.backends.scaling import robust_scaling
from robustmf._engine.backends.threads import thread_map
from robustmf._engine.backends.tiles import Layout, Tiles
from robustmf._engine.driver import iterate
from robustmf._engine.field import lattice_shape, neighbour_sum
from robustmf._engine.math import elementary
from robustmf._engine.spectral import leading_directions
from robustmf._lowrank.sampling.running import add_reciprocal_to_mean


@pytest.mark.parametrize(
    ("ours", "exact", "points"),
    [
        (elementary.log, np.log, np.geomspace(1e-37, 1e37, 999)),
        (elementary.exp, np.exp, np.linspace(-79, 79, 999)),
        (elementary.sigmoid, special.expit, np.linspace(-29, 200, 999)),
    ],
)
def test_polynomials_match_the_library_functions(ours, exact, points):
    points = points.astype(np.float32)
    assert_allclose([ours(x) for x in points], exact(points.astype(float)), rtol=1e-5, atol=1e-7)


def test_scaling_is_median_and_deviation_of_the_observed_cells():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((201, 9)) * 10.0 ** np.arange(9)
    X[rng.random(X.shape) < 0.3] = np.nan
    center, scale, _ = robust_scaling(X)
    assert_allclose(center, np.nanmedian(X, axis=0))
    assert_allclose(scale, stats.median_abs_deviation(X, scale="normal", nan_policy="omit"), 1e-4)


def test_scaling_finds_a_column_that_the_sampled_rows_miss():
    X = np.full((50_000, 2), np.nan)
    X[1:6, 0], X[:, 1] = [10, 20, 30, 40, 50], 7
    center, scale, _ = robust_scaling(X)
    assert_allclose([center[0], scale[0]], [30, 14.826])


@pytest.mark.parametrize("shape", [(300, 1000), (3000, 12)])
def test_leading_directions_match_an_svd(shape):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((shape[0], 3)) @ rng.standard_normal((3, shape[1]))
    tiles = Tiles(X + 0.1 * rng.standard_normal(shape), n_jobs=2)
    left, singular, _ = np.linalg.svd(tiles.gather(lambda tile: tile.data), full_matrices=False)
    values, vectors = leading_directions(tiles, 8, 0, lambda tile: tile.data)
    assert_allclose(values[:3], singular[:3] ** 2, rtol=1e-3)
    assert_allclose(abs(vectors[:3] @ left[:, :3]), np.eye(3), atol=1e-2)


@pytest.mark.parametrize("tall", [False, True])
def test_neighbours_are_in_space_and_time_whichever_way_the_tiles_lie(tall):
    clip = np.random.default_rng(0).random((7, 4, 5))
    cross = ndimage.generate_binary_structure(3, 1).astype(float)
    wanted = (ndimage.convolve(clip, cross, mode="constant") - clip).reshape(7, 20)
    X = clip.reshape(7, 20)
    found = neighbour_sum(X.T.copy() if tall else X, lattice_shape((4, 5), Layout(7, 20, tall)))
    assert_allclose(found.T if tall else found, wanted)


def test_the_driver_stops_on_tolerance_or_says_that_it_did_not():
    def halve(x):
        return x / 2, {"change": x / 2}

    assert iterate(halve, 1.0, 10, 0.2) == (0.125, {"change": [0.5, 0.25, 0.125]}, 3, True)
    assert not iterate(halve, 1.0, 2, 0.2).converged


@pytest.mark.parametrize(
    ("inner", "use"),
    [
        (
            "from robustmf._engine.jit import scalar\n@scalar\ndef value():\n    return {}",
            "value()",
        ),
        ("value = {}", "value"),
    ],
)
def test_the_compile_cache_notices_an_edit_to_what_is_imported(inner, use, tmp_path, monkeypatch):
    import robustmf

    monkeypatch.setattr(robustmf, "__path__", [*robustmf.__path__, str(tmp_path)])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "outer.py").write_text(
        "from robustmf._engine.jit import compiled\nfrom robustmf.inner import value\n"
        f"@compiled\ndef answer():\n    return {use}\n"
    )
    for number in (1, 2):
        (tmp_path / "inner.py").write_text(inner.format(number))
        importlib.invalidate_caches()
        for cached in (_jit._source, _jit._imports, _jit._source_digest):
            cached.cache_clear()
        assert importlib.import_module("robustmf.outer").answer() == number
        del sys.modules["robustmf.outer"], sys.modules["robustmf.inner"]


@pytest.mark.parametrize("shape", [(200, 1280), (203, 1301), (20, 5000), (1500, 100), (3, 5)])
@pytest.mark.parametrize("thin_rows", [1, 11, 66])
def test_stacked_products_equal_whole_ones(shape, thin_rows, monkeypatch):
    monkeypatch.setattr(products, "_has_uncopied_products", lambda: True)
    rng = np.random.default_rng(0)
    tile = rng.random(shape, np.float32)
    for cells in (tile, tile.T):
        thin = rng.random((thin_rows, len(cells)), np.float32)
        assert_allclose(products.times(thin, cells), thin.astype(float) @ cells, rtol=1e-5)


def test_running_mean_of_reciprocals():
    draws = np.random.default_rng(0).uniform(0.1, 9, (7, 3, 40)).astype(np.float32)
    draws[:, 0, 0] = 0
    mean = np.zeros_like(draws[0])
    for count, draw in enumerate(draws, 1):
        add_reciprocal_to_mean(mean, draw, np.float32(1 / count))
    assert mean[0, 0] == 0
    assert_allclose(mean[1:], (1 / draws[:, 1:].astype(float)).mean(axis=0), rtol=1e-5)


def test_thread_pools_nest_without_deadlock():
    def inner(number):
        return sum(thread_map(abs, [number] * 4, n_jobs=2))

    assert thread_map(inner, range(6), n_jobs=2) == [0, 4, 8, 12, 16, 20]
