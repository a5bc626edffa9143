import numpy as np
import pytest
from reference import comparisons as plain

import robustmf
from robustmf._engine.driver import iterate
from robustmf._engine.least_squares import unpack
from robustmf._lowrank.pilot import Pilot
from robustmf._lowrank.rough import rough_fit
from robustmf._lowrank.vblr import solver as vblr
from robustmf.datasets import make_low_rank


def crude_pilot(data, noise):
    """Three components of the clipped data."""
    left, values, right = np.linalg.svd(np.nan_to_num(np.clip(data, -2, 2)), full_matrices=False)
    samples = np.pad(right[:3], ((1, 0), (0, 0)), constant_values=1)
    return Pilot(samples, np.pad((left * values).T[:3], ((1, 0), (0, 0))), noise)


def whole_bound(data, state, least_noise):
    """With the priors on the noise and on the number of cells that have a sparse part."""
    factors = [(f.mean.astype(float), unpack(f.covariance).astype(float)) for f in state[:2]]
    variances, noise = 1 / state.weights.astype(float), state.noise.astype(float)
    released = np.sum((variances > 2 * noise) & ~np.isnan(data))
    return (
        plain.variational_bound(data.astype(float), *factors, state.precisions, variances)
        - released * (vblr.Tuning.release - 1 - np.log(vblr.Tuning.release)) / 2
        - vblr.Tuning.pilot_cells * np.sum(np.log(noise) + least_noise / noise) / 2
    )


@pytest.mark.parametrize("shape", [(25, 60), (60, 25)])
def test_each_sweep_raises_the_bound(shape):
    data = make_low_rank(*shape, 3, missing=0.15, random_state=0).matrix.astype(np.float32)
    least_noise = np.full((shape[0], 1), 0.01, np.float32)
    solver = vblr.Solver(data, least_noise, prune=False)
    pilot = crude_pilot(data, 5 * least_noise**0.5)
    state, bounds = solver.init(rough_fit(data, 5, pilot), 5), []
    for _ in range(25):
        state = solver.step(state)[0]
        bounds.append(whole_bound(data, state, least_noise))
    assert np.diff(bounds).min() > -1e-3
    assert bounds[-1] > bounds[0] + 100


def test_a_cells_variance_is_the_best_one_after_the_charge_for_a_sparse_part():
    noise, variances = 0.3, 0.3 + np.r_[0, np.geomspace(1e-3, 1e3, 20000)]
    charge = (variances > noise) * (vblr.Tuning.release - 1 - np.log(vblr.Tuning.release))
    for square in (0.01, 1.0, 2.6, 2.8, 50.0):
        best = variances[np.argmin(np.log(variances) + square / variances + charge)]
        assert 1 / vblr.cell_weights(np.array(square), noise) == pytest.approx(best, rel=1e-3)


def test_spare_components_are_pruned():
    data = make_low_rank(80, 100, 3, random_state=0).matrix.astype(np.float32) / 2
    pilot = crude_pilot(data, np.full((80, 1), 0.08, np.float32))
    solver = vblr.Solver(data, pilot.noise**2, prune=True)
    run = iterate(solver.step, solver.init(rough_fit(data, 10, pilot), 10), 100, 0.003)
    assert len(run.state.precisions) == 3


@pytest.mark.parametrize("rank", [1, 4, 20])
def test_the_rank_and_the_noise_are_learned(rank):
    X, truth, _ = make_low_rank(160, 120, rank, outliers=0.05, random_state=rank)
    model = robustmf.VBLR().fit(X)
    assert model.n_components_ == rank
    assert np.median(model.noise_) == pytest.approx(0.1 * truth.std(), rel=0.07)
