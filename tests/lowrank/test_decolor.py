import numpy as np
import pytest
from reference import comparisons as plain
from scipy import ndimage

import robustmf
from robustmf._lowrank.decolor.graph_cut import best_labels
from robustmf._lowrank.decolor.solver import Links, Solver, State
from robustmf._lowrank.shrinkage import shrink
from robustmf.datasets import make_low_rank, make_video
from robustmf.metrics import f_measure, relative_error


@pytest.mark.parametrize(
    ("shape", "axes"),
    [((3, 4), (0, 1)), ((2, 3, 2), (0, 1, 2)), ((11, 1), (0, 1)), ((4, 3), (0,)), ((2, 2), ())],
)
def test_the_cut_is_the_best_of_all_labellings(shape, axes):
    rng = np.random.default_rng(0)
    for spread in [0.3, 1, 2, 30] * 4:
        gain = rng.normal(0, spread, shape)
        value = plain.label_value(best_labels(gain, axes).ravel(), gain, axes)
        assert value == pytest.approx(plain.best_value_by_trial(gain, axes), abs=1e-5)


@pytest.mark.parametrize("shape", [(70, 90), (12, 15, 20), (6, 7, 3, 9)])
@pytest.mark.parametrize("size", [0.2, 2.0])
def test_the_cut_matches_scipys_flow_on_large_lattices(shape, size):
    rng, axes = np.random.default_rng(1), range(len(shape))
    field = ndimage.gaussian_filter(rng.normal(size=shape), 3)
    gain = np.rint(64 * size * ((field - field.mean()) / field.std() + rng.normal(size=shape))) / 64
    value = plain.label_value(best_labels(gain, axes).ravel(), gain, axes)
    assert value == plain.best_value_by_flow(gain, axes, 64)


@pytest.mark.parametrize("size", [30, 70], ids=["whole decomposition", "power steps"])
def test_each_half_step_lowers_the_energy(size):
    planted = make_low_rank(size, size, 2, band=size // 4, missing=0.1, random_state=0)
    data, links = planted.matrix.astype(np.float32), Links((size, size), (0, 1), 0.7)
    alpha, beta = 6.0, 0.2
    solver = Solver(data, size, alpha, noise=0.1, tol=0.1, adapt=False)
    fit = shrink(np.nan_to_num(data), alpha)
    state, energies = State(fit, fit.cells(), np.zeros(data.shape, bool), beta, links), []
    for half in range(12):
        if half % 2:
            standard = (data - state.cells) * (links.reach() / np.sqrt(2 * beta))
            state = state._replace(outliers=links.outliers(standard))
        else:
            fit, cells = solver.impute(state)
            state = state._replace(fit=fit, cells=cells)
        energies.append(
            plain.decolor_energy(data, state.cells, state.outliers, alpha, beta, 0.7 * beta)
        )
    assert np.diff(energies).max() < 1e-6 * energies[0]
    assert energies[-1] < 0.9 * energies[0]


def test_without_neighbours_the_loss_is_a_capped_square():
    links, residual = Links((1, 161), (), 0.0), np.linspace(-8, 8, 161)[None] + 0.01
    beta = links.reach() ** 2 / 2
    loss = np.where(links.outliers(residual), beta, residual**2 / 2)
    np.testing.assert_allclose(loss, np.minimum(residual**2 / 2, beta))


def test_the_score_is_the_energy_saved_by_one_cells_label():
    data, links = np.random.default_rng(0).normal(0, 4, (4, 5)), Links((4, 5), (0, 1), 0.6)
    outliers = links.outliers(data)
    score = links.log_odds(data, outliers)
    assert ((score > 0) == outliers).all()
    for cell in np.ndindex(data.shape):
        energies = []
        for label in (False, True):
            labels = outliers.copy()
            labels[cell] = label
            energies.append(plain.decolor_energy(data, 0 * data, labels, 0, 4.5, 0.6 * 4.5))
        assert score[cell] == pytest.approx(energies[0] - energies[1], abs=1e-4)


def test_neighbours_complete_a_band():
    X, truth, band = make_low_rank(100, 100, 5, band=40, random_state=0)
    linked, alone = (robustmf.DECOLOR(grid=grid).fit(X) for grid in ("matrix", None))
    assert f_measure(linked.outlier_mask_, band) > 0.99 > f_measure(alone.outlier_mask_, band)
    assert relative_error(linked.low_rank_, truth) < 0.15
    assert linked.smoothness_ == 1


def test_many_scattered_outliers_do_not_swallow_the_matrix():
    X, truth, _ = make_low_rank(120, 100, 3, outliers=0.3, random_state=0)
    model = robustmf.DECOLOR().fit(X)
    assert model.smoothness_ < 1
    assert relative_error(model.low_rank_, truth) < 0.1


@pytest.mark.parametrize("color", [False, True])
def test_frames_are_linked_in_space(color):
    clip = make_video(40, 24, 32, color=color, ripple=False, random_state=0)
    X = clip.frames.reshape(40, -1)
    model = robustmf.DECOLOR(grid=clip.frames.shape[1:]).fit(X)
    for mask in (model.outlier_mask_, model.decompose(X).outlier_mask):
        assert f_measure(mask.reshape(*clip.mask.shape, -1).any(axis=-1), clip.mask) > 0.85


def test_a_grid_that_does_not_fit_is_refused():
    with pytest.raises(ValueError, match="does not match"):
        robustmf.DECOLOR(grid=(3, 4)).fit(np.ones((5, 10)))
