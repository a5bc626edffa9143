"""The model behind `TableCleaner`, against plain algebra and tables whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal
from sklearn.metrics import roc_auc_score

from robustmf import TableCleaner, load
from robustmf._table.model import whole
from robustmf._table.model.conditional import condition
from robustmf._table.model.groups import Groups
from robustmf._table.model.warps import fit_warps

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def related(rng, n_rows=500, n_columns=8, noise=0.2):
    structure = rng.normal(size=(n_rows, 2)) @ rng.normal(size=(2, n_columns))
    return structure + rng.normal(20, noise, (n_rows, n_columns))


def awkward(rng, n=600):
    """Sound columns of every shape, all driven by two hidden quantities."""
    a, b = rng.normal(size=(2, n))
    noisy = [value + rng.normal(0, 0.15, n) for value in (a, a, a, b, b, b, a, b)]
    return np.c_[
        np.exp(1.5 * noisy[0]).round(3),
        noisy[1] ** 2,
        np.clip(noisy[2] * 1.5 + 3, 1, 5).round(),
        rng.poisson(np.exp(noisy[3])),
        np.where(noisy[4] > 0, 100 + 30 * noisy[4], 0).round(1),
        (100 / (1 + np.exp(-3 * noisy[5]))).round(1),
        noisy[6],
        noisy[7],
        (rng.random(n) < 0.06) * rng.exponential(5, n).round(1),
        rng.random(n) < 0.02,
    ]


def test_conditioning_agrees_with_solving_each_row():
    rng = np.random.default_rng(0)
    roots = rng.normal(size=(2, 3, 6, 9))
    covariances, means = roots @ roots.swapaxes(2, 3), rng.normal(size=(2, 3, 6))
    heights = -np.linalg.slogdet(covariances)[1] / 2
    parts = (part.astype("f4") for part in (means, np.linalg.inv(covariances), heights))
    z, fold = rng.normal(0, 3, (6, 30)), np.repeat([0, 1], 15)
    hidden = rng.random(z.shape) < np.linspace(0, 1, 30)
    given = condition(Groups(None, None, *parts, None), np.array([z] * 3, "f4"), hidden, fold)
    for k, j, i in np.ndindex(3, 6, 30):
        C, r = covariances[fold[i], k], z[:, i] - means[fold[i], k]
        rest = ~hidden[:, i] & (np.arange(6) != j)
        weights, solved = np.linalg.solve(C[rest][:, rest], np.c_[C[rest, j], r[rest]]).T
        truth = r[j] - weights @ r[rest], C[j, j] - weights @ C[rest, j], solved @ r[rest]
        assert_allclose([part[k, j, i] for part in given[:3]], truth, rtol=1e-3, atol=1e-3)
        shown = C[~hidden[:, i]][:, ~hidden[:, i]]
        assert given.log_height[k, i] == pytest.approx(-np.linalg.slogdet(shown)[1] / 2, abs=1e-3)


def test_every_view_rises_and_can_be_undone():
    values = awkward(np.random.default_rng(0)).T
    x = np.tile(np.linspace(-30, 30, 601), (len(values), 1))
    for view in fit_warps(values).views:
        z, slope = view(x)
        assert (np.diff(z) > 0).all()
        assert (slope > 0).all()
        assert_allclose(view.inverse(z)[0], x, atol=1e-4)
        assert_allclose(view.inverse(z)[1], slope, rtol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_sound_columns_of_every_shape_are_left_alone(seed):
    X = awkward(np.random.default_rng(seed))
    assert (TableCleaner().fit_transform(X) != X).sum() <= 2


def test_gaps_get_values_that_their_columns_could_hold():
    rng = np.random.default_rng(0)
    X = awkward(rng)
    hidden = rng.random(X.shape) < 0.1
    filled = TableCleaner().fit_transform(np.where(hidden, np.nan, X))
    assert (X.min(axis=0) <= filled).all()
    assert (filled <= X.max(axis=0)).all()
    for column in (2, 3, 9):
        assert set(filled[:, column]) <= set(X[:, column])
    assert not ((filled[:, 4] > 0) & (filled[:, 4] < 100)).any()
    # No straight line predicts a square.
    curve = X[hidden[:, 1], 1]
    assert abs(filled[hidden[:, 1], 1] - curve).mean() < 0.5 * abs(curve - np.median(curve)).mean()


@pytest.mark.parametrize("share", [0.05, 0.3])
def test_a_second_site_is_structure_and_a_fault_within_it_is_not(share):
    X = related(np.random.default_rng(1))
    site = np.arange(500) < 500 * share
    X[site, :2] += 10
    X[3, 5] += 6
    model = TableCleaner().fit(X)
    assert np.argwhere(model.outlier_mask_).tolist() == [[3, 5]]
    assert_array_equal(model.groups_, site)
    assert not model.odd_rows_.any()


def test_one_cloud_is_one_group():
    assert not TableCleaner().fit(related(np.random.default_rng(2))).groups_.any()


def test_probabilities_are_never_more_than_is_earned():
    rng = np.random.default_rng(0)
    X = related(rng, 4000, 6, noise=0.7)
    faults = rng.random(X.shape) < 0.03
    X += faults * rng.choice([-1, 1], X.shape) * rng.uniform(2, 5, X.shape) * X.std(axis=0)
    probability = 1 / (1 + np.exp(-TableCleaner().fit(X).outlier_score_))
    for low, high in ((0.05, 0.5), (0.5, 0.95), (0.95, 1)):
        chosen = (low < probability) & (probability <= high)
        # Gaussian noise has lighter tails than real columns, for which the model allows.
        assert -0.05 < faults[chosen].mean() - probability[chosen].mean() < 0.3
    assert faults[probability > 0.99].mean() > 0.98


def test_a_fault_that_either_of_two_cells_explains_is_shared_between_them():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (600, 1)) + rng.normal(0, 0.02, (600, 2))
    X[0] = 0.7, -0.7
    probability = 1 / (1 + np.exp(-TableCleaner().fit(X).outlier_score_[0]))
    assert probability.sum() == pytest.approx(1, abs=0.1)
    # Neither is sure. So far out, a tenth more noise in one column is five times the odds.
    assert probability.max() < 0.9


def test_odd_rows_score_lowest_and_keep_their_values():
    rng = np.random.default_rng(0)
    X = related(rng, n_columns=12)
    X[:5] = rng.normal(20, 3, (5, 12))
    model = TableCleaner().fit(X)
    assert roc_auc_score(np.arange(500) >= 5, model.score_samples(X)) == 1
    assert np.flatnonzero(model.predict(X) == -1).tolist() == [0, 1, 2, 3, 4]
    assert np.flatnonzero(model.odd_rows_).tolist() == [0, 1, 2, 3, 4]
    assert_array_equal(model.transform(X), X)


def test_units_do_not_matter():
    X = related(np.random.default_rng(0))
    X[7, 2] += 5
    for scale in (1e-30, 1e30):
        assert np.argwhere(TableCleaner().fit(X * scale).outlier_mask_).tolist() == [[7, 2]]


@pytest.mark.parametrize("seed", range(12))
def test_any_small_table_is_filled_and_hardly_changed(seed):
    rng = np.random.default_rng(seed)
    X = awkward(rng, rng.choice([1, 2, 3, 9, 25]))[:, rng.integers(10, size=rng.integers(1, 14))]
    X[rng.random(X.shape) < rng.choice([0, 0.3, 0.8])] = np.nan
    cleaned = TableCleaner(ordered=bool(seed % 2)).fit_transform(X)
    assert_array_equal(np.isnan(cleaned).any(axis=0), np.isnan(X).all(axis=0))
    assert (cleaned != X)[~np.isnan(X)].sum() <= (len(X) >= 10)


def test_a_long_table_is_fitted_on_a_sample_and_judged_alike_on_any_threads(monkeypatch):
    for name, value in (("sample_rows", 500), ("most_work", 1000)):
        monkeypatch.setattr(whole, "TUNING", replace(whole.TUNING, **{name: value}))
    monkeypatch.setattr(whole, "_BLOCK", 5000)
    X = related(np.random.default_rng(0), 3000)
    X[::100, 3] += 6
    one, two = (TableCleaner(n_jobs=n_jobs).fit(X) for n_jobs in (1, 2))
    assert_array_equal(one.outlier_score_, two.outlier_score_)
    assert np.argwhere(one.outlier_mask_).tolist() == [[row, 3] for row in range(0, 3000, 100)]


def test_a_wide_table_of_skewed_columns():
    rng = np.random.default_rng(0)
    truth = np.exp(related(rng, 80, 300, noise=0.05) / 2 - 10)
    X = truth.copy()
    X[5, 7] *= 10
    X[9, 11] = np.nan
    model = TableCleaner().fit(X)
    assert model.outlier_mask_[5, 7]
    assert model.outlier_mask_.sum() < 20
    assert_allclose(model.transform(X)[[5, 9], [7, 11]], truth[[5, 9], [7, 11]], rtol=0.15)


def series(seed, n=1000):
    """Six sensors that follow two slow quantities, each with a slow wander of its own."""
    rng = np.random.default_rng(seed)
    slow = signal.lfilter([0.3], [1, -0.95], rng.normal(size=(n, 8)), axis=0)
    angles = np.linspace(0, np.pi, 6, endpoint=False)
    return (20 + slow[:, :2] @ [np.cos(angles), np.sin(angles)] + 0.15 * slow[:, 2:]).round(3)


def test_neighbours_fill_a_series_better():
    X = series(0)
    hidden = np.random.default_rng(0).random(X.shape) < 0.1
    plain, ordered = (
        abs(TableCleaner(ordered=ordered).fit_transform(np.where(hidden, np.nan, X)) - X).sum()
        for ordered in (False, True)
    )
    assert ordered < 0.5 * plain


@pytest.mark.parametrize("kind", ["offset", "stuck", "drift"])
def test_a_failing_sensor_is_one_stretch_and_is_mended(kind):
    truth = series(1)
    X, span = truth.copy(), np.s_[700:950, 2]
    X[span] = {
        "offset": X[span] + 2,
        "stuck": X[699, 2],
        "drift": X[span] + np.linspace(0, 3, 250),
    }[kind]
    model = TableCleaner(ordered=True).fit(X)
    ((column, start, stop, found),) = model.stretches_
    assert (column, found) == (2, kind)
    assert 698 <= start <= (770 if kind == "drift" else 702)
    assert abs(stop - 950) <= 2
    assert model.outlier_mask_.sum() == stop - start
    assert abs(model.transform(X) - truth)[start:stop, 2].mean() < 0.25


def test_a_change_in_several_sensors_at_once_is_real():
    X = series(2)
    X[400:600, [0, 3]] += 3
    X[800:850] = X[800]
    assert TableCleaner(ordered=True).fit(X).stretches_ == []


def test_a_flow_of_zero_while_the_power_is_off_is_not_stuck():
    X = series(3)
    for off in (np.s_[200:240], np.s_[600:690]):
        X[off, 0] = 0
        X[off, 1] = np.random.default_rng(0).normal(5, 0.1, off.stop - off.start)
    assert TableCleaner(ordered=True).fit(X[:500]).decompose(X[500:]).outlier_mask.sum() < 5


def test_a_series_that_outgrows_the_fitted_rows_is_filled_where_it_now_is():
    X = series(4)
    X[:, 0] = np.cumsum(X[:, 1]).round()
    X[:, 2] = np.minimum(X[:, 2], 20.5)
    new = X[500:].copy()
    new[-9, 0] = new[::3, 2] = np.nan
    filled = TableCleaner(ordered=True).fit(X[:500]).transform(new)
    assert abs(filled[-9, 0] - X[-9, 0]) < 100 < X[-9, 0] - X[499, 0]
    assert filled[:, 2].max() == 20.5


def many_sites(seed):
    """Readings from sixty sites, some of which have only a few rows, and each row's site."""
    rng, shares = np.random.default_rng(seed), 1 / np.arange(1, 61)
    site = rng.choice(60, 1500, p=shares / shares.sum())
    levels = rng.normal([50, 10, 200, 20], [5, 5, 20, 3], (60, 4))
    return (levels[site] + rng.normal(0, [0.01, 0.01, 1, 1], (1500, 4))).round(2), site


def test_small_sites_keep_their_values_in_new_rows_and_in_a_saved_model(tmp_path):
    X, site = many_sites(0)
    model = TableCleaner().fit(X)
    assert model._model.precedents
    assert model.outlier_mask_.sum() <= 3
    model.save(tmp_path / "model.npz")
    again = X + np.random.default_rng(1).normal(0, 0.003, X.shape)
    # A common site's row with a rare site's value is still a fault.
    column, (least, most), *_ = model._model.precedents[0]
    again[row := np.argmax(site == 0), column] = (least + most) / 2
    flags = load(tmp_path / "model.npz").decompose(again).outlier_mask
    assert flags[row, column]
    assert flags.sum() <= 5


@pytest.mark.parametrize(("rows", "ordered"), [(np.s_[::90], False), (np.s_[300:306], True)])
def test_a_value_that_a_failing_sensor_repeats_is_no_precedent(rows, ordered):
    X = np.c_[series(5), np.cumsum(series(6)[:, 0])]
    X[rows, 2] = 85
    assert TableCleaner(ordered=ordered).fit(X).outlier_mask_[rows, 2].all()


@pytest.mark.parametrize("length", [2, 5, 12])
def test_a_burst_of_faults_in_a_series_does_not_vouch_for_itself(length):
    truth = series(5)
    X, burst = truth.copy(), np.s_[300 : 300 + length, 2]
    X[burst] += 4
    model = TableCleaner(ordered=True).fit(X)
    assert model.outlier_mask_[burst].all()
    assert model.outlier_mask_.sum() == length
    assert abs(model.transform(X) - truth).max() < 0.6


def test_a_curved_relation_is_no_offset_during_a_spell_of_extremes():
    X = series(7)[:, :3]
    X[500:580, 0] += 3 * np.hanning(80) ** 0.3
    X[:, 2] = X[:, 0] + X[:, 1] + 0.2 * (X[:, 0] - 20) ** 2 - 40
    assert TableCleaner(ordered=True).fit(X).stretches_ == []


def test_a_large_table_drops_mixtures_but_keeps_its_kinds_of_row():
    rng = np.random.default_rng(0)
    X = related(rng, 6000, 18)
    second = np.arange(6000) % 10 == 0
    X[second, :2] += 10
    faults = rng.random(X.shape) < 0.04
    X += faults * rng.choice([-4, 4], X.shape) * X.std(axis=0)
    model = TableCleaner().fit(X)
    assert len(model._model.cells.model.ensemble.groups.mixtures) < 5
    assert (model.groups_ == second).mean() > 0.99
    assert (model.outlier_mask_ == faults).mean() > 0.997
