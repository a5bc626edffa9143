"""The samplers when a grid says that the rows are frames."""

import numpy as np
import pytest
from scipy import ndimage

import robustmf
from robustmf import BRMF, BRPCA, MBRMF
from robustmf.datasets import make_video
from robustmf.metrics import f_measure, rmse

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
every = pytest.mark.parametrize("model", [BRMF, MBRMF, BRPCA])


def fitted(model, frames, **options):
    fit = model(grid=frames.shape[1:], n_chains=1, **options).fit(frames.reshape(len(frames), -1))
    return fit, fit.low_rank_.reshape(frames.shape), fit.outlier_mask_.reshape(frames.shape)


def visit(columns, exposure=0.0):
    """A swaying scene. Someone stands in `columns` for the last quarter of the frames."""
    rng = np.random.default_rng(0)
    scene, sway = ndimage.gaussian_filter(rng.normal(size=(2, 20, 24)), (0, 1, 1))
    background = 150 + 100 * scene + 25 * sway * np.sin(np.arange(48))[:, None, None]
    background[36:] *= 1 + exposure
    mask = np.zeros(background.shape, bool)
    mask[36:, 2:, columns] = True
    return np.rint(np.where(mask, 20, background) + rng.normal(size=mask.shape)), mask, background


@every
@pytest.mark.parametrize(
    ("columns", "exposure"), [(slice(4, 10), 0.0), (slice(4, 18), 0.04)], ids=["far", "near"]
)
def test_someone_who_stands_still_stays_out_of_the_background(model, columns, exposure):
    frames, mask, background = visit(columns, exposure)
    _, low_rank, found = fitted(model, frames)
    assert rmse(low_rank[mask], background[mask]) < 12  # The visitor is 130 levels away.
    assert f_measure(found, mask) > 0.9


def test_spare_components_do_not_find_the_visitor_in_a_long_run():
    frames, mask, background = visit(slice(4, 10))
    fit, low_rank, _ = fitted(BRMF, frames, n_components=6, n_warmup=200, n_draws=20)
    assert (fit.n_components_, fit.n_warmup_, fit.n_draws_) == (6, [200], [20])
    assert rmse(low_rank[mask], background[mask]) < 12


@every
def test_a_change_of_light_is_background_and_channels_share_a_label(model, tmp_path):
    clip = make_video(40, 18, 24, ripple=False, random_state=0)
    light = np.where(np.arange(40) < 28, 1, 0.6)[:, None, None, None]
    frames = clip.frames * light
    fit, low_rank, found = fitted(model, frames)
    seldom_covered = clip.mask.mean(axis=0) < 0.15  # Under half of the frames in either light.
    assert rmse(low_rank[:, seldom_covered], (clip.background * light)[:, seldom_covered]) < 3
    fit.save(tmp_path / "model.npz")
    new = robustmf.load(tmp_path / "model.npz").decompose(frames.reshape(40, -1))
    for mask in (found, new.outlier_mask.reshape(frames.shape)):
        assert (mask == mask[..., :1]).all()
        assert f_measure(mask[..., 0], clip.mask) > 0.85


@every
@pytest.mark.parametrize("shape", [(30, 12, 12), (200, 6, 6)], ids=["wide", "tall"])
def test_gaps_wild_cells_and_each_channels_units_do_not_matter(model, shape):
    clip = make_video(*shape, n_objects=1, ripple=False, random_state=1)
    units = np.array([1e-6, 1.0, 1e6])
    frames = clip.frames * units
    hidden = np.random.default_rng(0).random(frames.shape) < 0.05
    hidden[3], hidden[:, 0, 0] = True, True
    frames[hidden], frames[5, 2, 2, 1] = np.nan, 1e300
    fit, low_rank, found = fitted(model, frames)
    assert np.isfinite(fit.outlier_score_).all()
    assert rmse((low_rank / units)[:, 1:], clip.background[:, 1:]) < 5
    assert found[5, 2, 2, 1]
    assert not found[hidden].any()
    assert found.any(axis=3)[~clip.mask].mean() < 0.03


@every
def test_an_empty_scene_is_not_marked(model):
    frames = make_video(30, 16, 16, n_objects=0, ripple=False, color=False, random_state=0).frames
    assert fitted(model, frames)[2].mean() < 1e-3


@pytest.mark.parametrize("surround", ["black bars", "a dark room"])
def test_a_lamp_is_background_though_much_of_the_picture_stays_dark(surround):
    clip = make_video(40, 20, 24, n_objects=0, ripple=False, color=False, random_state=0)
    frames = clip.background * np.where(np.arange(40) < 28, 0.5, 1)[:, None, None]
    frames[:, :, :10] *= 0.05
    frames += np.random.default_rng(0).normal(size=frames.shape)
    if surround == "black bars":
        frames[:, :, :10] = 0
    assert fitted(BRMF, frames)[2].mean() < 0.01


@every
@pytest.mark.parametrize("texture", [0, 30], ids=["blank", "textured"])
def test_an_animation_without_noise_is_separated_exactly(model, texture):
    scene = np.rint(100 + texture * np.random.default_rng(0).normal(size=(10, 30)))
    mask = np.zeros((26, 10, 30), bool)
    for frame in range(26):
        mask[frame, 1:9, frame : frame + 4] = True
    assert f_measure(fitted(model, np.where(mask, 255, scene))[2], mask) > 0.99
