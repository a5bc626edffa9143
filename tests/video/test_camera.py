"""The camera's path, and the outline's verdict, on scenes whose truth is known."""

import numpy as np
import pytest
from scipy import ndimage

from robustmf import BackgroundSubtractor
from robustmf._video.camera.correlation import Correlator
from robustmf._video.camera.path import camera_path
from robustmf._video.camera.warps import displacement, shift
from robustmf._video.model.start import Candidate, better_of

SHAPE = 72, 96


def texture(shape, seed, grain=1.5):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), grain)
    return np.float32(128 + 30 * field / field.std())


def seen_from(places, noise=1):
    """Brightness, with the view's corner at each (x, y)."""
    scene, rng = texture((150, 700), 0), np.random.default_rng(0)
    grid = np.indices(SHAPE)
    views = [
        ndimage.map_coordinates(scene, np.add(grid, [[[y]], [[x]]]), order=1) for x, y in places
    ]
    return np.float32(views + rng.normal(0, noise, (len(places), *SHAPE)))


def errors(frames, places):
    path = camera_path(frames[0], frames.__getitem__, np.zeros(len(frames), bool))
    return displacement(path @ [shift(*(place - places[0])) for place in places], SHAPE)


@pytest.mark.parametrize("move", [(0, 0), (7, -3), (-31, 12), (2, 25)])
def test_phase_correlation_gives_the_shift(move):
    first, second = seen_from(np.array([(50, 40), np.subtract((50, 40), move)]))
    assert tuple(Correlator(first).shifts(second)[0]) == move


def test_a_violent_shake_does_not_drift():
    places = 40 + np.random.default_rng(1).uniform(-16, 16, (200, 2))
    assert errors(seen_from(places, noise=4), places).max() < 0.6


def test_a_pan_that_comes_back_is_followed_all_the_way():
    places = np.c_[100 - 90 * np.cos(np.linspace(0, 2 * np.pi, 70)), np.full(70, 30)]
    frames = seen_from(places)
    frames[1:, :, :45] += texture((69, 72, 45), 1) - 128  # The first key matches only weakly.
    assert errors(frames, places).max() < 180 / 10  # Taken for a hidden view, it would be 180.


@pytest.mark.parametrize("speed", [8, 20])
def test_a_large_followed_object_does_not_capture_the_camera(speed):
    places = np.c_[speed * np.arange(20.0), np.full(20, 30)]
    frames = seen_from(places)
    frames[:, 20:, 55:80] = 2.5 * texture((52, 25), 2, grain=1) - 190
    assert errors(frames, places).max() < places[-1, 0] / 40


def test_a_standing_camera_is_not_moved_by_what_hides_its_view():
    frames, curtain = seen_from(np.full((90, 2), 30)), texture((72, 300), 3)
    for time, edge in enumerate(range(0, 300, 5), 15):
        first = max(edge - 200, 0)
        shown = frames[time, :, first : min(edge, 96)]
        shown[...] = curtain[:, 200 - edge + first :][:, : shown.shape[1]]
    assert camera_path(frames[0], frames.__getitem__, np.zeros(90, bool)) is None


def test_a_fast_pan_raises_no_alarm_in_a_live_camera():
    steps = np.r_[np.zeros(70), np.minimum(2 * np.arange(40), 10), np.zeros(20)]
    frames, subtractor = seen_from(np.c_[steps.cumsum(), np.full(130, 30)]), BackgroundSubtractor()
    assert np.mean([subtractor.apply(frame) > 0 for frame in frames]) < 0.002


def test_someone_who_hides_one_strong_edge_still_has_an_outline():
    room = np.zeros((3, *SHAPE), np.float32)
    room[0] = 70 + (texture(SHAPE, 0) - 128) / 10
    room[0, :, 44:50], room[0, :, 50:] = 150, 30
    occupied = room.copy()
    occupied[0, 10:60, 30:50] = 30
    empty, taken = (Candidate(each, np.ones(SHAPE, np.float32)) for each in (room, occupied))
    taken = taken._replace(mismatch=2 * taken.mismatch)
    for pair in ((empty, taken), (taken, empty)):
        np.testing.assert_array_equal(better_of(*pair).picture, room)
