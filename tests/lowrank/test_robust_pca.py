import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_sample_image

from robustmf import RobustPCA
from robustmf._engine import regression
from robustmf.datasets import make_low_rank
from robustmf.metrics import relative_error

SHAPES = [(600, 20), (250, 200), (40, 1500)]


def noise_floor(shape, rank, usable):
    """The error of least squares on the usable share of the cells, at a tenth noise."""
    return 0.1 * np.sqrt(rank * sum(shape) / (usable * np.prod(shape)))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("rank", "missing", "seed"), [(1, 0.0, 0), (3, 0.2, 1), (5, 0.0, 2)])
def test_recovers_planted_structure_and_rank(shape, rank, missing, seed):
    X, truth, outliers = make_low_rank(
        *shape, rank, outliers=0.05, missing=missing, random_state=seed
    )
    model = RobustPCA().fit(X)
    assert model.converged_
    assert model.n_components_ == rank
    usable = 0.95 * (1 - missing)
    assert relative_error(model.low_rank_, truth) < 1.6 * noise_floor(shape, rank + 1, usable)
    assert model.outlier_mask_[abs(X - truth) > truth.std()].mean() > 0.97
    assert model.outlier_mask_[~outliers].mean() < 0.002
    assert not model.outlier_mask_[np.isnan(X)].any()


@pytest.mark.parametrize("shape", [(500, 100), (2000, 150), (5000, 12)])
def test_a_feature_that_is_mostly_noise_earns_no_component(shape):
    X, *_ = make_low_rank(*shape, 1, outliers=0, random_state=0)
    assert RobustPCA().fit(X).n_components_ == 1


@pytest.mark.parametrize(("n_features", "rank"), [(4, 3), (6, 4)])
def test_a_given_rank_keeps_the_weakest_component_of_a_narrow_table(n_features, rank):
    rng = np.random.default_rng(1)
    truth = rng.normal(size=(200, rank)) @ rng.normal(size=(rank, n_features))
    model = RobustPCA(rank).fit(truth + 0.05 * rng.normal(size=truth.shape))
    assert model.n_components_ == rank
    assert np.std(model.low_rank_ - truth) < 0.07


def test_data_far_from_low_rank_still_settles():
    picture = load_sample_image("china.jpg")[::3, ::4, 1]
    assert RobustPCA().fit(picture).converged_


def test_the_rank_has_no_cap():
    X, *_ = make_low_rank(260, 200, 60, outliers=0.02, random_state=0)
    assert RobustPCA().fit(X).n_components_ == 60


@pytest.mark.parametrize("shape", SHAPES)
def test_pure_noise_has_no_components_and_no_outliers(shape):
    model = RobustPCA().fit(np.random.default_rng(0).standard_normal(shape))
    assert model.n_components_ == 0
    assert model.outlier_mask_.mean() < 0.001
    assert model.transform(np.ones((2, shape[1]))).shape == (2, 0)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("rank", [0, 2, 6])
def test_a_given_rank_is_kept(shape, rank):
    X, *_ = make_low_rank(*shape, 3, random_state=0)
    assert RobustPCA(rank).fit(X).components_.shape == (rank, shape[1])


@pytest.mark.parametrize("shape", SHAPES)
def test_without_noise_recovery_is_exact(shape):
    X, truth, _ = make_low_rank(*shape, 3, outliers=0.03, noise=0, random_state=0)
    for grid in (None, "matrix"):
        model = RobustPCA(grid=grid).fit(X)
        assert relative_error(model.low_rank_, truth) < 1e-4
        assert max(model.history_["rank"]) < 20


def test_the_field_recovers_a_wide_band():
    X, truth, outliers = make_low_rank(100, 100, 5, band=50, random_state=0)
    model = RobustPCA(grid="matrix").fit(X)
    assert relative_error(model.low_rank_, truth) < 0.06
    assert (model.outlier_mask_ == outliers).mean() > 0.96


def test_a_frame_grid_finds_a_faint_patch_that_cells_alone_do_not():
    rng = np.random.default_rng(0)
    patch = np.zeros((60, 16, 16), bool)
    patch[20:26, 4:12, 4:12] = True
    X = (rng.standard_normal(patch.shape) + 3 * patch * rng.choice([-1, 1], patch.shape)).reshape(
        60, -1
    )
    found = [
        RobustPCA(0, grid=g).fit(X).outlier_mask_.reshape(patch.shape) for g in (None, (16, 16))
    ]
    assert found[1][patch].mean() > 2 * found[0][patch].mean()
    assert found[1][~patch].mean() < 0.002


def test_each_feature_gets_its_own_noise_level():
    rng = np.random.default_rng(0)
    deviations = np.geomspace(0.02, 0.5, 40)
    X, *_ = make_low_rank(2000, 40, 2, outliers=0.03, noise=0, random_state=0)
    model = RobustPCA().fit(X + deviations * rng.standard_normal(X.shape))
    assert_allclose(model.noise_, deviations, rtol=0.2)


@pytest.mark.parametrize("shape", SHAPES)
def test_rows_of_a_sentinel_are_flagged_and_do_not_bend_the_fit(shape):
    X, truth, _ = make_low_rank(*shape, 3, outliers=0.03, random_state=0)
    bad = np.arange(shape[0]) % 13 == 0
    plain = relative_error(RobustPCA().fit(X[~bad]).low_rank_, truth[~bad])
    X[bad] = -200
    model = RobustPCA().fit(X)
    assert model.n_components_ == 3
    assert model.outlier_mask_[bad].all()
    assert abs(model.low_rank_[bad]).max() < abs(truth).max()
    assert relative_error(model.low_rank_[~bad], truth[~bad]) < 1.1 * plain


@pytest.mark.parametrize("shape", SHAPES)
def test_a_large_row_that_follows_the_structure_is_no_outlier(shape):
    X, truth, _ = make_low_rank(*shape, 3, outliers=0, random_state=0)
    X[:5] += 30 * truth[:5]
    model = RobustPCA().fit(X)
    for mask, low_rank in ((model.outlier_mask_, model.low_rank_), model.decompose(X)[::-2]):
        assert mask[:5].mean() < 0.02
        assert relative_error(low_rank[:5], 31 * truth[:5]) < 0.02


def test_in_a_narrow_table_only_the_bad_cell_of_a_row_is_blamed():
    X, truth, _ = make_low_rank(1000, 8, 2, outliers=0, noise=0.05, random_state=0)
    faults = np.zeros(X.shape, bool)
    faults[np.arange(0, 1000, 10), np.arange(100) % 8] = True
    model = RobustPCA().fit(X + 3 * truth.std(axis=0) * faults)
    assert (model.outlier_mask_ != faults).sum() <= 3


@pytest.mark.parametrize("share", [0.1, 0.3, 0.6])
def test_a_flag_column_or_a_mostly_zero_one_is_not_called_outliers(share):
    rng = np.random.default_rng(0)
    X, *_ = make_low_rank(500, 12, 2, outliers=0, random_state=0)
    on = rng.random(500) < share
    mask = RobustPCA().fit(np.c_[X, on, on[::-1] * rng.uniform(1, 3, 500)]).outlier_mask_
    assert mask[:, -2:].mean() < 0.01


@pytest.mark.parametrize("shape", [(9000, 20), (150, 2000)])
def test_threads_do_not_change_a_bit(shape):
    X, *_ = make_low_rank(*shape, 3, random_state=0)
    one, three = (RobustPCA(n_jobs=n).fit(X) for n in (1, 3))
    assert_array_equal(one.low_rank_, three.low_rank_)
    assert_array_equal(one.outlier_score_, three.outlier_score_)


def test_new_rows_are_split_as_well_as_fitted_ones():
    X, truth, _ = make_low_rank(700, 40, 4, missing=0.1, random_state=0)
    model = RobustPCA().fit(X[:500])
    parts = model.decompose(X[500:])
    fitted = relative_error(model.low_rank_, truth[:500])
    assert relative_error(parts.low_rank, truth[500:]) < 1.15 * fitted
    assert (model.decompose(X[:500]).outlier_mask == model.outlier_mask_).mean() > 0.995


def test_a_wrong_grid_is_named():
    with pytest.raises(ValueError, match=r"grid \(3, 5\) does not match the 12 features"):
        RobustPCA(grid=(3, 5)).fit(np.ones((4, 12)))


@pytest.mark.parametrize(
    ("shape", "grid"), [((200, 200), "matrix"), ((30, 900), (30, 30)), ((1000, 8), "matrix")]
)
def test_a_field_does_not_take_over_pure_noise(shape, grid):
    rng = np.random.default_rng(0)
    assert RobustPCA(grid=grid).fit(rng.normal(size=shape)).outlier_mask_.mean() < 0.001
    for either in (grid, None):
        assert RobustPCA(grid=either).fit(rng.laplace(size=shape)).outlier_mask_.mean() < 0.04


@pytest.mark.parametrize("seed", range(4))
def test_the_noise_of_a_faint_feature_of_a_tall_matrix_is_no_component(seed):
    rng = np.random.default_rng(seed)
    loadings = rng.normal(size=(3, 100)) * np.r_[0.07, 0.15, 0.25, np.ones(97)]
    model = RobustPCA().fit(rng.normal(rng.normal(size=(8000, 3)) @ loadings, 0.1))
    assert model.n_components_ == 3
    assert_allclose(model.noise_, 0.1, rtol=0.15)


@pytest.mark.parametrize("shape", [(400, 300), (300, 400)])
def test_a_high_rank_is_fitted_as_well_as_by_exact_sweeps(shape, monkeypatch):
    X, truth, outliers = make_low_rank(*shape, 24, outliers=0.05, missing=0.05, random_state=0)
    X[:12, 45:] = X[90:, :12] = X[12] = np.nan
    model = RobustPCA().fit(X)
    parts = model.decompose(X)
    monkeypatch.setattr(regression, "ITERATIVE_RANK", 100)
    exact = RobustPCA().fit(X)
    assert model.n_components_ == 24
    assert not np.array_equal(model.low_rank_, exact.low_rank_)
    for low_rank, mask in ((model.low_rank_, model.outlier_mask_), parts[::2]):
        for part in (np.s_[13:, 12:], np.s_[:12], np.s_[13:, :12]):
            errors = [
                relative_error(cells[part], truth[part]) for cells in (low_rank, exact.low_rank_)
            ]
            assert errors[0] < 1.1 * errors[1]
        assert (mask != exact.outlier_mask_).mean() < 0.002
        assert mask[~outliers].mean() < 0.002


@pytest.mark.parametrize("shape", [(600, 8), (60, 200)])
@pytest.mark.parametrize("zeros", [0.3, 0.4, 0.48])
def test_the_values_beside_a_point_mass_are_not_outliers(shape, zeros):
    rng = np.random.default_rng(0)
    X = make_low_rank(*shape, 2, outliers=0, random_state=0).matrix
    X[:, 0] = rng.gamma(3, 40, len(X)) * (rng.permutation(len(X)) >= zeros * len(X))
    model = RobustPCA().fit(X)
    assert model.converged_
    assert model.outlier_mask_[:, 0].mean() < 0.15


def test_a_third_of_a_column_may_be_outliers():
    X, *_ = make_low_rank(600, 12, 2, outliers=0, random_state=0)
    X[::3, 0] = -999
    assert_array_equal(RobustPCA().fit(X).outlier_mask_[:, 0], X[:, 0] == -999)


@pytest.mark.parametrize(
    ("shape", "outliers"), [((300, 40), 0.35), ((60, 400), 0.35), ((300, 40), 0.42)]
)
def test_outliers_that_are_dense_in_every_column_stay_outliers(shape, outliers):
    X, truth, mask = make_low_rank(*shape, 2, outliers=outliers, random_state=1)
    model = RobustPCA().fit(X)
    assert relative_error(model.low_rank_, truth) < 0.15
    assert (model.outlier_mask_ == mask).mean() > 0.95
