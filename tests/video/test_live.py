import pickle
from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import robustmf
from robustmf import BackgroundSubtractor
from robustmf._video.model import background as fitting
from robustmf.datasets import make_video
from robustmf.metrics import f_measure, rmse


def film(n_frames=80, **options):
    return make_video(n_frames, 72, 96, **{"random_state": 0} | options)


def masks(subtractor, frames, **options):
    return np.array([subtractor.apply(frame, **options) for frame in frames])


def with_parked_box(frames):
    frames = frames.copy()
    frames[:, 20:40, 30:50] = (200, 40, 40)
    return frames


@pytest.mark.parametrize(
    "options",
    [{}, {"color": False}, *({"shake": 1.5, "random_state": s} for s in (0, 4))],
    ids=str,
)
def test_objects_are_found_from_past_frames_alone(options):
    frames, mask, background = film(**options)
    subtractor = BackgroundSubtractor()
    found = masks(subtractor, frames)
    assert found.dtype == np.uint8
    assert set(np.unique(found)) == {0, 255}
    assert f_measure(found[40:] > 0, mask[40:]) > 0.85
    assert rmse(subtractor.getBackgroundImage(), background[-1]) < 8


def test_a_learning_rate_of_zero_leaves_no_trace():
    frames = film(n_objects=0).frames
    plain, interrupted = BackgroundSubtractor(history=30), BackgroundSubtractor(history=30)
    masks(plain, frames[:40]), masks(interrupted, frames[:40])
    frozen = masks(interrupted, with_parked_box(frames), learningRate=0)
    assert frozen[:, 22:38, 32:48].all()
    later = film().frames[40:]
    assert_array_equal(masks(interrupted, later), masks(plain, later))
    assert_array_equal(interrupted.getBackgroundImage(), plain.getBackgroundImage())


@pytest.mark.parametrize(("rate", "absorbed"), [(-1, False), (0.05, True), (1, True)])
def test_the_learning_rate_sets_how_soon_what_stays_is_background(rate, absorbed):
    frames, subtractor = film(n_objects=0).frames, BackgroundSubtractor()
    masks(subtractor, frames[:50])
    last = masks(subtractor, with_parked_box(frames[50:]), learningRate=rate)[-1]
    assert last.any() != absorbed


def test_a_cut_is_forgotten_within_a_few_frames():
    frames, subtractor = film(n_objects=0).frames, BackgroundSubtractor()
    masks(subtractor, frames[:60])
    assert masks(subtractor, frames[60:, ::-1])[4:].mean() < 0.01 * 255


def test_a_pickled_subtractor_carries_on_and_can_fill_a_given_mask():
    frames, subtractor = film(30).frames, BackgroundSubtractor()
    masks(subtractor, frames[:-1])
    out = np.empty((72, 96), np.uint8)
    pickle.loads(pickle.dumps(subtractor)).apply(frames[-1], out)
    assert out.any()
    assert_array_equal(out, subtractor.apply(frames[-1]))


def test_misuse_is_refused_with_its_cause():
    with pytest.raises(ValueError, match="history"):
        BackgroundSubtractor(history=0)
    subtractor = BackgroundSubtractor()
    with pytest.raises(ValueError, match="until a frame"):
        subtractor.getBackgroundImage()
    with pytest.raises(ValueError, match="learningRate"):
        subtractor.apply(np.zeros((8, 8)), learningRate=2)
    with pytest.raises(ValueError, match="numbers"):
        subtractor.apply(None)
    for setter, value in (("VarThreshold", 0), ("ShadowValue", 256), ("ShadowThreshold", 2)):
        with pytest.raises(ValueError, match=f"not {value}"):
            getattr(subtractor, f"set{setter}")(value)


def test_a_new_size_or_a_night_mode_starts_the_model_again():
    frames, mask, _ = film()
    subtractor = BackgroundSubtractor()
    masks(subtractor, frames[:40])
    night = np.repeat(0.6 * frames.mean(axis=3, keepdims=True), 3, axis=3).astype(np.uint8)
    assert (masks(subtractor, night[40:])[6:] > 0)[~mask[46:]].mean() < 0.03
    smaller = masks(subtractor, frames[:, :60, :80])
    assert f_measure(smaller[40:] > 0, mask[40:, :60, :80]) > 0.85
    subtractor.clear()
    assert not subtractor.apply(frames[0]).any()


def test_someone_who_stirs_stays_foreground_for_longer_than_the_history():
    frames = np.tile(film(40, n_objects=0).frames, (7, 1, 1, 1))
    stripes = np.random.default_rng(0).uniform(0, 60, (180, 5, 1, 1)).repeat(4, axis=1)
    frames[100:, 20:40, 30:50] = stripes + np.array([150, 20, 20])
    assert masks(BackgroundSubtractor(history=100), frames)[-1, 22:38, 32:48].mean() > 0.95 * 255


@pytest.mark.parametrize("options", [{}, {"shake": 1.5}], ids=str)
def test_a_saved_subtractor_carries_on_from_any_frame(options, tmp_path):
    frames, subtractor, copy = film(50, **options).frames, BackgroundSubtractor(200, 0.6), None
    for frame in frames:  # Most frames find a fit under way.
        subtractor.save(tmp_path / "live.npz")
        copy = robustmf.load(tmp_path / "live.npz")
        assert_array_equal(copy.apply(frame), subtractor.apply(frame))
    assert_array_equal(copy.getBackgroundImage(), subtractor.getBackgroundImage())
    assert (copy.getHistory(), copy.sensitivity) == (200, 0.6)


def test_shadows_have_their_own_value_on_request():
    frames = film(61, n_objects=0).frames
    last = with_parked_box(frames)[-1]
    last[32:50, 52:80] = 0.65 * last[32:50, 52:80]
    found = {}
    for wanted in (False, True):
        subtractor = BackgroundSubtractor(detectShadows=wanted)
        masks(subtractor, frames[:-1])
        found[wanted] = subtractor.apply(last)
    assert (found[True][34:48, 56:78] == 127).mean() > 0.9
    assert_array_equal(found[False], np.where(found[True] == 255, 255, 0))
    assert found[False][22:38, 32:48].all()


def test_the_threshold_is_on_the_scale_of_mog2():
    subtractor = BackgroundSubtractor()
    assert subtractor.getVarThreshold() == 16
    subtractor.setVarThreshold(64)
    assert subtractor.sensitivity < 0.5
    assert subtractor.getVarThreshold() == pytest.approx(64)


def test_a_camera_that_was_nudged_sees_its_whole_new_view():
    wide = make_video(150, 72, 104, n_objects=0, random_state=0).frames
    subtractor = BackgroundSubtractor(history=100)
    masks(subtractor, np.r_[wide[:40, :, :96], wide[40:-1, :, 4:100]])
    last = wide[-1, :, 4:100].copy()
    last[20:40, 84:] = (200, 40, 40)
    assert subtractor.apply(last)[22:38, 86:94].all()


@pytest.mark.parametrize("value", [0, np.nan])
def test_dropped_frames_do_not_cost_the_model_its_memory(value):
    frames = film(120, n_objects=0).frames / np.float32(255)
    frames[30:, 20:40, 30:50] = (0.8, 0.15, 0.15)
    frames[31:-1:2] = value
    assert masks(BackgroundSubtractor(), frames)[-2, 22:38, 32:48].all()


def test_an_interrupted_call_leaves_the_subtractor_usable(monkeypatch):
    frames, mask, _ = film()
    subtractor = BackgroundSubtractor()
    masks(subtractor, frames[:10])
    with monkeypatch.context() as patch:
        patch.setattr(fitting, "revised_noise", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            masks(subtractor, frames[10:40])
    assert f_measure(masks(subtractor, frames[20:])[-30:] > 0, mask[-30:]) > 0.85
