import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from robustmf import BackgroundSubtractor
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


@pytest.mark.parametrize("options", [{}, {"color": False}, {"shake": 1.5}], ids=str)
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
    subtractor.apply(np.zeros((8, 8)))
    with pytest.raises(ValueError, match="but the first was"):
        subtractor.apply(np.zeros((8, 9)))
