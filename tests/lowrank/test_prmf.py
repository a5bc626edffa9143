import pickle

import numpy as np
import pandas as pd
import pytest
from reference.prmf import em_step, objective

import robustmf
from robustmf import PRMF
from robustmf._engine.backends.tiles import Tiles
from robustmf._lowrank.prmf import batch
from robustmf.datasets import make_low_rank
from robustmf.metrics import f_measure, relative_error


def test_a_step_and_its_objective_are_the_papers():
    tiles = Tiles(make_low_rank(40, 12, 2, missing=0.1, random_state=0).matrix, 1, width=16)
    Y = tiles.gather(lambda tile: tile.data).astype(float)
    state = batch.start(tiles, 2, seed=0)
    given = Y, state.short.astype(float), tiles.gather(lambda t: t.state).astype(float)
    U, V = em_step(*given, 0.7, state.floor)
    run = batch.fit(tiles, state, penalty=0.7, max_iter=1, tol=0)
    np.testing.assert_allclose(tiles.gather(batch.product, run.state.short), U.T @ V, atol=1e-4)
    assert run.history["objective"][-1] == pytest.approx(
        objective(*given, 0.7, state.floor), rel=1e-5
    )


@pytest.mark.parametrize("seed", range(6))
def test_the_objective_never_rises(seed):
    rng = np.random.default_rng(seed)
    shape, rank = rng.integers(8, 80, 2), int(rng.integers(1, 5))
    X = make_low_rank(*shape, rank, missing=0.2 * rng.random(), random_state=seed).matrix
    model = PRMF(rank + seed % 2, penalty=2.0**seed / 4, tol=1e-7, max_iter=5000)
    values = np.array(model.fit(X).history_["objective"])
    assert len(values) > 15
    assert (np.diff(values) <= 1e-6 * values[1:]).all()


@pytest.mark.parametrize("shape", [(150, 60), (60, 150)])
def test_the_structure_and_the_outliers_are_found(shape):
    X, truth, outliers = make_low_rank(*shape, 3, missing=0.1, random_state=1)
    X[3, 4] = -1e12
    fit = PRMF().fit(X)
    assert fit.converged_
    assert fit.n_components_ == 3
    assert relative_error(fit.low_rank_, truth) < 0.06
    assert f_measure(fit.outlier_mask_, outliers & ~np.isnan(X)) > 0.93
    assert relative_error(fit.transform(X), fit.coordinates_) < 0.02


def test_spare_components_do_not_fit_the_outliers():
    X, truth, _ = make_low_rank(150, 120, 4, random_state=0)
    assert relative_error(PRMF(8).fit(X).low_rank_, truth) < 0.06


def test_noise_free_structure_is_recovered_exactly():
    X, truth, _ = make_low_rank(100, 60, 3, noise=0, random_state=2)
    assert relative_error(PRMF().fit(X).low_rank_, truth) < 1e-3


@pytest.mark.parametrize("shape", [(300, 50), (1000, 8)])
def test_clean_data_is_hardly_flagged(shape):
    X = make_low_rank(*shape, 2, outliers=0, random_state=3).matrix
    assert PRMF().fit(X).outlier_mask_.mean() <= 0.001


def stream(model, X, size):
    """The low-rank part and the mask of each batch, as the model saw them at the time."""
    parts = []
    for start in range(0, len(X), size):
        model.partial_fit(X[start : start + size])
        parts.append((model.low_rank_, model.outlier_mask_))
    return [np.vstack(part) for part in zip(*parts, strict=True)]


@pytest.mark.parametrize(("size", "forgetting"), [(1, 0.98), (30, 0.98), (100, 1.0)])
def test_a_stream_is_fitted_in_batches_of_any_size(size, forgetting):
    X, truth, outliers = make_low_rank(200, 60, 3, missing=0.05, random_state=4)
    model = PRMF(forgetting=forgetting)
    low_rank, mask = stream(model, X, size)
    assert (model.n_samples_seen_, model.n_components_) == (200, 3)
    assert relative_error(low_rank[100:], truth[100:]) < 0.06
    assert f_measure(mask[100:], (outliers & ~np.isnan(X))[100:]) > 0.93


def test_a_stream_follows_a_drifting_subspace_in_fixed_memory():
    first, second = (
        make_low_rank(3000, 50, 2, outliers=0, random_state=s).low_rank for s in (5, 6)
    )
    rng = np.random.default_rng(0)
    turn = np.linspace(0, np.pi / 2, 3000)[:, None, None]
    axes = np.cos(turn) * first[:2] + np.sin(turn) * second[:2]
    truth = np.einsum("ik,ikj->ij", rng.normal(size=(3000, 2)), axes)
    X = truth + rng.normal(0, 0.1, truth.shape) + 10 * (rng.random(truth.shape) < 0.05)
    model = PRMF(2).fit(X[:100])
    assert relative_error(model.decompose(X[-100:]).low_rank, truth[-100:]) > 0.5
    size = len(pickle.dumps(model.partial_fit(X[100:200])))
    assert relative_error(stream(model, X[200:], 100)[0][-100:], truth[-100:]) < 0.08
    assert len(pickle.dumps(model)) == pytest.approx(size, abs=100)


def test_a_stream_keeps_a_feature_that_goes_missing_and_learns_one_that_wakes():
    X, truth, outliers = make_low_rank(1500, 30, 2, outliers=0.02, random_state=7)
    X[:100, 0], X[100:, 1] = 0, np.nan
    low_rank, mask = stream(PRMF(2), X, 100)
    assert relative_error(low_rank[-100:, :2], truth[-100:, :2]) < 0.15
    assert f_measure(mask[-1000:, 0], outliers[-1000:, 0]) > 0.7


@pytest.mark.parametrize("size", [7, 600])
@pytest.mark.parametrize(
    ("asleep", "offset", "first"), [(np.nan, 1e5, 1e5), (0, 1e5, 1e5), (0, 0, -9999999)]
)
def test_a_waking_feature_gets_units_despite_an_offset_or_a_wild_start(size, asleep, offset, first):
    X, truth, outliers = make_low_rank(700, 30, 2, outliers=0.05, random_state=7)
    X[:, 0] += offset
    X[:130, 0], X[130, 0] = asleep, first
    low_rank, mask = stream(PRMF(2).fit(X[:100]), X[100:], size)
    assert relative_error(low_rank[-200:, 0] - offset, truth[-200:, 0]) < 0.08
    assert f_measure(mask[-300:, 0], outliers[-300:, 0]) > 0.8


def test_one_spike_leaves_a_constant_feature_constant():
    X = make_low_rank(400, 30, 2, random_state=7).matrix
    X[:, 0], X[130, 0] = 3, -9999999
    low_rank, mask = stream(PRMF(2).fit(X[:100]), X[100:], 10)
    np.testing.assert_allclose(low_rank[-100:, 0], 3, atol=1e-3)
    assert np.flatnonzero(mask[:, 0]).tolist() == [30]


@pytest.mark.filterwarnings("ignore:PRMF did not converge")
def test_a_stream_may_start_with_fewer_rows_than_components():
    X, truth, _ = make_low_rank(100, 60, 3, random_state=4)
    model = PRMF(3)
    stream(model, X[:4], 1)
    low_rank, _ = stream(model, X[4:], 48)
    assert model.n_components == model.n_components_ == 3
    assert relative_error(low_rank[-48:], truth[-48:]) < 0.07
    with pytest.raises(ValueError, match="n_components=61 is above"):
        PRMF(61).partial_fit(X[:1])


def test_a_bad_batch_among_the_first_rows_changes_nothing():
    X = make_low_rank(30, 20, 2, random_state=8).matrix
    model = PRMF().partial_fit(X[:20])
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="infinity"):
        model.partial_fit(np.where(X[-1, -1] == X, np.inf, X)[20:])
    assert pickle.dumps(model) == before


def test_a_stream_saved_while_a_feature_wakes_goes_on_the_same(tmp_path):
    X = make_low_rank(200, 20, 2, random_state=8).matrix
    X[:90, 0] = np.nan
    model = PRMF(2).fit(X[:80]).partial_fit(X[80:110])
    model.save(tmp_path / "model.npz")
    loaded = robustmf.load(tmp_path / "model.npz").partial_fit(X[110:])
    np.testing.assert_array_equal(loaded.low_rank_, model.partial_fit(X[110:]).low_rank_)


def test_a_stream_survives_saving_and_a_bad_batch(tmp_path):
    X = pd.DataFrame(make_low_rank(160, 20, 2, random_state=8).matrix).add_prefix("c")
    model = PRMF()
    stream(model, X[:120], 20)
    model.save(tmp_path / "model.npz")
    with pytest.raises(ValueError, match="infinity at row 39"):
        model.partial_fit(X[120:].mask(X[120:] == X.iloc[-1], np.inf))
    with pytest.raises(ValueError, match="feature names"):
        model.partial_fit(X[120:].add_suffix("x"))
    loaded = robustmf.load(tmp_path / "model.npz").partial_fit(X[120:])
    np.testing.assert_array_equal(loaded.components_, model.partial_fit(X[120:]).components_)


def test_a_stream_refuses_numbered_columns_in_another_order():
    frame = pd.DataFrame(make_low_rank(90, 12, 2, random_state=0).matrix)
    model = PRMF().partial_fit(frame[:60])
    with pytest.raises(ValueError, match="X has column 11 where the fit had column 0"):
        model.partial_fit(frame.iloc[60:, ::-1])
