from functools import partial

import numpy as np
import pytest
from reference import comparisons as plain

import robustmf
from robustmf._engine.driver import iterate
from robustmf._lowrank.pursuit import solver as pursuit
from robustmf._lowrank.shrinkage import shrink
from robustmf.datasets import make_low_rank
from robustmf.metrics import relative_error

SHAPES = [(30, 70), (70, 30)]


def planted(shape, **options):
    return make_low_rank(*shape, 2, random_state=0, **options).matrix.astype(np.float32)


def solved(data, loss):
    step = partial(pursuit.advance, data, loss, 1.0)
    run = iterate(step, pursuit.init(data, loss), 3000, 2e-4)
    assert run.converged
    return run


@pytest.mark.parametrize("shape", [*SHAPES, (90, 120), (1, 5), (5, 1)])
@pytest.mark.parametrize("threshold", [0.05, 3.0, 1e3])
def test_shrinking_matches_the_whole_decomposition(shape, threshold):
    matrix, fit = planted(shape, outliers=0) + 2, None
    for _ in range(3):
        fit = shrink(matrix, threshold, fit)
    np.testing.assert_allclose(fit.cells(), plain.shrink(matrix, threshold), atol=1e-4)


def test_a_bound_on_the_rank_raises_the_threshold_to_the_next_value():
    matrix = planted((30, 70))
    values = np.linalg.svd(matrix - matrix.mean(axis=1, keepdims=True), compute_uv=False)
    fit = shrink(matrix, 0.1, most=4)
    assert fit.threshold == pytest.approx(values[4], rel=1e-4)
    np.testing.assert_allclose(fit.values, values[:4] - values[4], atol=1e-3)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("softness", [0.0, 2.0], ids=["PCP", "SPCP"])
def test_the_multiplier_proves_the_answer_optimal(shape, softness):
    data, sparsity = planted(shape, missing=0.1), 70**-0.5
    run = solved(data, pursuit.Loss(sparsity, softness))
    low_rank = run.state.cells.astype(float)
    multiplier = (run.state.target - low_rank) / run.state.step
    residual, slack = data - low_rank, 0.01 * sparsity

    # It is a subgradient of the nuclear norm, and leaves the free means alone...
    assert np.linalg.norm(multiplier, 2) < 1.001
    assert np.vdot(multiplier, low_rank) == pytest.approx(plain.nuclear_norm(low_rank), rel=1e-3)
    assert abs(multiplier.sum(axis=1)).max() < slack
    # ...and it is one of the loss too.
    assert abs(multiplier).max() < sparsity + slack
    assert abs(multiplier[np.isnan(data)]).max() < slack
    smooth = abs(residual) > (-1 if softness else 0.01)
    slope = np.clip(residual / (softness or 1e-9), -sparsity, sparsity)
    assert smooth.mean() > 0.2
    assert abs(multiplier - slope)[smooth].max() < slack
    dual_value = np.nansum(multiplier * data - softness * multiplier**2 / 2)
    assert run.history["objective"][-1] == pytest.approx(dual_value, rel=1e-3)


def test_stable_pursuit_agrees_with_alternating_minimisation():
    data = planted((30, 40), missing=0.1)
    ours = solved(data, pursuit.Loss(0.16, 2.0)).state.cells
    assert relative_error(ours, plain.stable_pursuit(data, 0.16, 2.0, 400)) < 1e-3


@pytest.mark.parametrize("residual", [-7.0, -0.4, 0.0, 0.1, 0.6, 3.0])
def test_eliminating_the_sparse_part_leaves_hubers_loss_or_the_absolute_value(residual):
    sparse, cell = np.linspace(-8, 8, 16001), np.float32([[residual, np.nan]])
    least = np.min((residual - sparse) ** 2 / (2 * 1.5) + 0.4 * abs(sparse))
    assert pursuit.Loss(0.4, 1.5).total(cell, np.zeros_like(cell)) == pytest.approx(least, abs=1e-6)
    assert pursuit.Loss(0.4).total(cell, np.zeros_like(cell)) == pytest.approx(0.4 * abs(residual))


def test_the_kernel_takes_a_relaxed_proximal_step():
    data = planted((7, 37), missing=0.2)
    target, cells = np.random.default_rng(0).standard_normal((2, 7, 37), np.float32)
    dual = 0.5 * (target.astype(float) - cells)
    pull = np.nan_to_num(np.clip((data - cells + dual) * 3 / (3 + 1), -0.4 * 3, 0.4 * 3))
    sums = pursuit.Loss(0.4, 1.0).aim(target, cells, data, step=3.0, rescale=0.5)
    np.testing.assert_allclose(sums, [np.sum(pull**2), np.sum((pull - dual) ** 2)], rtol=1e-5)
    np.testing.assert_allclose(target, cells + dual + 1.6 * (pull - dual), atol=1e-5)


def test_default_tolerance_is_near_the_optimum():
    X = planted((80, 60))
    loose, tight = (robustmf.PCP(tol=tol).fit(X) for tol in (0.01, 1e-4))
    assert loose.history_["objective"][-1] < 1.005 * tight.history_["objective"][-1]
    assert relative_error(loose.low_rank_, tight.low_rank_) < 0.02


def test_pcp_recovers_noiseless_data_exactly():
    X, truth, outliers = make_low_rank(120, 100, 3, noise=0, random_state=1)
    model = robustmf.PCP().fit(X)
    assert model.n_components_ == 3
    assert relative_error(model.low_rank_, truth) < 1e-4
    assert (model.outlier_mask_ != outliers).mean() < 1e-3


@pytest.mark.parametrize("name", ["PCP", "SPCP"])
def test_a_sample_shrunk_by_the_nuclear_norm_is_not_flagged(name):
    X = make_low_rank(600, 10, 3, outliers=0, random_state=0).matrix
    model = getattr(robustmf, name)().fit(X)
    assert (abs(X - model.low_rank_) > 5 * model.noise_).mean() > 0.01
    assert model.outlier_mask_.mean() < 0.001


def test_more_weight_on_the_sparse_part_leaves_more_in_the_low_rank_one():
    X = planted((60, 50))
    ranks = [robustmf.PCP(sparsity=weight).fit(X).n_components_ for weight in (0.04, 0.13, 1.0)]
    assert ranks[0] < ranks[1] < ranks[2] == 50


def test_spcp_takes_the_noise_in_the_units_of_the_data():
    X, truth, _ = make_low_rank(100, 80, 3, random_state=0)
    units, noise = np.geomspace(1e-3, 1e3, 80), 0.1 * truth.std()
    model = robustmf.SPCP(noise=noise * units).fit(X * units)
    assert (
        relative_error(model.low_rank_ / units, robustmf.SPCP(noise=noise).fit(X).low_rank_) < 1e-3
    )
    assert relative_error(model.low_rank_ / units, truth) < 0.08
    assert robustmf.SPCP(noise=100 * noise).fit(X).n_components_ == 0
    with pytest.raises(ValueError, match="one for each feature"):
        robustmf.SPCP(noise=[1.0, 2.0]).fit(X)
