import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score

import robustmf
from robustmf import BRMF, MBRMF
from robustmf._engine.progress import listening
from robustmf.datasets import make_low_rank
from robustmf.metrics import f_measure, relative_error

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

QUICK = {"n_warmup": 30, "n_draws": 30}
both = pytest.mark.parametrize("model", [BRMF, MBRMF])


@both
@pytest.mark.parametrize("shape", [(120, 50), (50, 120)])
def test_the_structure_and_the_outliers_are_found(model, shape):
    X, truth, outliers = make_low_rank(*shape, 3, missing=0.1, random_state=0)
    X[3, 4] = -1e300
    fit = model(**QUICK).fit(X)
    assert fit.n_components_ == 3
    assert relative_error(fit.low_rank_, truth) < 0.06
    assert relative_error(fit.inverse_transform(fit.coordinates_), fit.low_rank_) < 0.01
    assert f_measure(fit.outlier_mask_, outliers & ~np.isnan(X)) > 0.93
    assert not fit.outlier_mask_[np.isnan(X)].any()
    assert np.median(fit.noise_) == pytest.approx(0.1 * truth.std(), rel=0.15)


@both
def test_new_rows_are_decomposed(model):
    X, truth, outliers = make_low_rank(200, 50, 3, random_state=1)
    parts = model(**QUICK).fit(X[:150]).decompose(X[150:])
    assert relative_error(parts.low_rank, truth[150:]) < 0.05
    assert f_measure(parts.outlier_mask, outliers[150:]) > 0.93


@both
def test_units_do_not_matter(model):
    X, truth, _ = make_low_rank(60, 40, 2, random_state=3)
    units = 10 ** np.random.default_rng(0).uniform(-6, 6, 40)
    plain, scaled = (model(**QUICK).fit(data) for data in (X, (X + 1e4) * units))
    assert relative_error(scaled.low_rank_ / units - 1e4, truth) < 0.06
    assert np.median(scaled.low_rank_std_ / units / plain.low_rank_std_) == pytest.approx(
        1, abs=0.1
    )


@pytest.mark.parametrize("noise", [0.003, 0.1, 0.3])
def test_intervals_cover_held_out_inliers_and_the_truth(noise):
    X, truth, outliers = make_low_rank(120, 80, 4, noise=noise, random_state=4)
    held = np.random.default_rng(0).random(X.shape) < 0.25
    fit = BRMF(n_warmup=60, n_draws=100).fit(np.where(held, np.nan, X))
    for level in (0.5, 0.9):
        lower, upper = fit.predictive_interval(level)
        covered = ((lower < X) & (upper > X))[held & ~outliers]
        assert covered.mean() == pytest.approx(level, abs=0.05)
    assert 0.6 < np.std((fit.low_rank_ - truth) / fit.low_rank_std_) < 1.2


def test_the_field_finds_the_parts_of_a_band_that_look_like_inliers():
    X, truth, band = make_low_rank(100, 100, 5, band=25, random_state=0)
    plain, field = (model(5, n_warmup=50, n_draws=100).fit(X) for model in (BRMF, MBRMF))
    assert roc_auc_score(band.ravel(), plain.outlier_score_.ravel()) < 0.99
    assert roc_auc_score(band.ravel(), field.outlier_score_.ravel()) > 0.999
    assert roc_auc_score(band.ravel(), field.cell_variance_.ravel()) > 0.999
    assert f_measure(field.outlier_mask_, band) > 0.99
    assert relative_error(field.low_rank_, truth) < relative_error(plain.low_rank_, truth) < 0.06


@pytest.mark.parametrize("n_frames", [30, 130])
def test_the_field_follows_an_object_through_frames(n_frames):
    rng = np.random.default_rng(0)
    X = make_low_rank(n_frames, 120, 2, outliers=0, random_state=0).matrix
    mask = np.zeros((n_frames, 10, 12), bool)
    for frame in range(n_frames):
        left = frame * 9 // n_frames
        mask[frame, 3:8, left : left + 4] = frame % 30 < 18
    mask = mask.reshape(X.shape)
    X += mask * rng.normal(0, 3, X.shape)
    plain, field = BRMF(2, **QUICK).fit(X), MBRMF(2, grid=(10, 12), **QUICK).fit(X)
    assert f_measure(field.outlier_mask_, mask) > f_measure(plain.outlier_mask_, mask) + 0.02


@pytest.mark.parametrize(("p", "a", "b"), [(-2.0, 0.0, 1.0), (0.5, 1.0, 0.0), (0.0, 0.1, 0.1)])
def test_any_gig_prior_fits(p, a, b):
    X, truth, _ = make_low_rank(60, 40, 2, outliers=0.05, random_state=5)
    fit = BRMF(p=p, a=a, b=b, **QUICK).fit(X)
    assert relative_error(fit.low_rank_, truth) < 0.07
    assert relative_error(fit.decompose(X).low_rank, truth) < 0.07


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (BRMF(b=0), "b = 0 needs p > 0"),
        (MBRMF(grid=(3, 3)), "does not match"),
        (MBRMF(grid=None), "grid"),
    ],
)
def test_bad_parameters_are_named(model, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(np.eye(4))


@both
def test_threads_do_not_change_the_result(model):
    X = make_low_rank(40, 3400, 2, random_state=6).matrix
    one, three = (model(2, n_warmup=3, n_draws=4, n_jobs=n_jobs).fit(X) for n_jobs in (1, 4))
    np.testing.assert_array_equal(one.low_rank_std_, three.low_rank_std_)
    np.testing.assert_array_equal(one.outlier_score_, three.outlier_score_)


@both
def test_a_saved_model_gives_the_same_results(model, tmp_path):
    X = make_low_rank(30, 20, 2, random_state=7).matrix.astype(np.float32)
    fit = model(**QUICK).fit(X)
    fit.save(tmp_path / "model.npz")
    loaded = robustmf.load(tmp_path / "model.npz")
    assert loaded.low_rank_.dtype == loaded.low_rank_std_.dtype == np.float32
    np.testing.assert_array_equal(loaded.predictive_interval(), fit.predictive_interval())
    np.testing.assert_array_equal(loaded.transform(X), fit.transform(X))


def test_agreeing_chains_pass_and_unsettled_ones_warn():
    X = make_low_rank(60, 40, 2, noise=0.01, random_state=8).matrix
    settled = BRMF().fit(X)
    assert settled.converged_
    assert settled.diagnostics_["ess"] > 20
    for n_chains in (1, 2):
        with pytest.warns(ConvergenceWarning, match="chains disagree"):
            assert not BRMF(n_warmup=0, n_draws=12, n_chains=n_chains).fit(X).converged_
    with pytest.warns(ConvergenceWarning, match="too short"):
        BRMF(n_draws=2).fit(X)


def interrupt_at(chain, sweep):
    def listener(task, done, total):
        if task.startswith(f"Sampling chain {chain}") and done == sweep:
            raise KeyboardInterrupt

    return listening(listener)


@both
def test_an_interrupted_run_resumes_to_the_same_result(model, tmp_path):
    X = make_low_rank(30, 20, 2, missing=0.1, random_state=9).matrix
    settings = {"n_warmup": 50, "n_draws": 70}
    whole, resumed = model(**settings).fit(X), model(**settings, checkpoint=tmp_path / "run")
    with interrupt_at(chain=2, sweep=110), pytest.raises(KeyboardInterrupt):
        resumed.fit(X)
    swept = []
    with listening(lambda task, done, total: swept.append(task.startswith("Sampling"))):
        resumed.fit(X)
    assert sum(swept) == 20
    for name in ("low_rank_", "low_rank_std_", "outlier_score_", "diagnostics_", "history_"):
        np.testing.assert_equal(getattr(resumed, name), getattr(whole, name))


def test_a_run_of_automatic_length_resumes_to_the_same_result(tmp_path):
    X = make_low_rank(30, 20, 2, random_state=9).matrix
    whole, resumed = BRMF(n_chains=1).fit(X), BRMF(n_chains=1, checkpoint=tmp_path)
    with interrupt_at(chain=1, sweep=105), pytest.raises(KeyboardInterrupt):
        resumed.fit(X)
    for _ in ("from the middle", "from the end"):
        np.testing.assert_array_equal(resumed.fit(X).low_rank_std_, whole.low_rank_std_)


def test_a_finished_run_can_be_lengthened(tmp_path):
    X = make_low_rank(30, 20, 2, random_state=9).matrix
    BRMF(n_warmup=5, n_draws=6, n_chains=1, checkpoint=tmp_path).fit(X)
    longer, whole = (
        BRMF(n_warmup=5, n_draws=9, checkpoint=path).fit(X) for path in (tmp_path, None)
    )
    np.testing.assert_array_equal(longer.low_rank_std_, whole.low_rank_std_)


def test_a_checkpoint_of_another_run_is_refused_and_kept(tmp_path):
    X = make_low_rank(30, 20, 2, random_state=9).matrix
    settings = {"n_warmup": 5, "n_draws": 6, "checkpoint": tmp_path}
    BRMF(**settings).fit(X)
    path = tmp_path / "chain-1.npz"
    saved = path.read_bytes()
    for data, change, cause in (
        (X[::-1], {}, "differs in X"),
        (X, {"b": 1.0}, "differs in b"),
        (X, {"n_draws": 4}, "can only grow"),
        (X, {"random_state": 1}, "differs in random_state"),
        (X, {"random_state": None}, "fixed random_state"),
    ):
        with pytest.raises(ValueError, match=cause):
            BRMF(**settings | change).fit(data)
    assert path.read_bytes() == saved
    path.write_bytes(saved[:-100])
    with pytest.raises(ValueError, match="damaged"):
        BRMF(**settings).fit(X)
