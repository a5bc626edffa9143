"""Scenes that a median of each window gets wrong, built with a known answer."""

from functools import cache
from itertools import chain

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from robustmf import separate_stream, separate_video
from robustmf._video import windows
from robustmf._video.tuning import TUNING
from robustmf.datasets import make_video
from robustmf.metrics import f_measure, rmse


@cache
def room(height=48, width=64, seed=0):
    """A picture with edges, grain and colour."""
    rng = np.random.default_rng(seed)
    patches = ndimage.gaussian_filter(rng.normal(size=(height, width, 3)), (4, 4, 0.6))
    grain = ndimage.gaussian_filter(rng.normal(size=(height, width, 1)), (1, 1, 0))
    return np.float32(125 + 35 * np.tanh(3 * patches / patches.std()) + 40 * grain)


def empty(count, *shape):
    frames = np.repeat(room(*shape)[None], count, axis=0)
    return frames, np.zeros(frames.shape[:3], bool)


def filmed(frames, noise=2):
    grain = np.random.default_rng(0).standard_normal(frames.shape, np.float32)
    return np.clip(frames + noise * grain + 0.5, 0, 255).astype(np.uint8)


def with_stayer(count, present):
    frames, truth = empty(count)
    truth[present, 10:40, 22:38] = True
    frames[truth] = (190, 40, 50)
    return frames, truth


def streamed(frames, **options):
    return np.concatenate([chunk.mask for chunk in separate_stream(iter(frames), **options)])


@pytest.mark.parametrize("present", [np.s_[90:], np.s_[:810], np.s_[:400], np.s_[50:850]], ids=str)
def test_a_place_that_is_clear_for_a_tenth_of_a_file_is_known(present):
    frames, truth = with_stayer(900, present)
    found = separate_video(filmed(frames))
    assert f_measure(found.mask, truth) > 0.97
    assert rmse(found.background[450], room()) < 3


def test_a_stream_remembers_the_empty_room_as_the_light_changes():
    frames, truth = with_stayer(1300, np.s_[60:])
    frames *= np.linspace(1, 0.6, 1300, dtype=np.float32)[:, None, None, None]
    assert f_measure(streamed(filmed(frames))[-200:], truth[-200:]) > 0.97


def test_someone_who_stands_for_ten_minutes_stays_foreground():
    frames, truth = with_stayer(75, np.s_[:])
    frames[:, 10:40, 22:38] += np.random.default_rng(0).normal(0, 12, (75, 6, 1, 1)).repeat(5, 1)
    stream = chain(filmed(empty(100)[0]), *[filmed(frames)] * 200)
    *_, last = separate_stream(stream)
    assert last.start > 15_000
    assert f_measure(last.mask, truth[: len(last)]) > 0.95


def test_what_leaves_a_stream_leaves_no_ghost():
    frames, _ = with_stayer(700, np.s_[:400])
    assert not streamed(filmed(frames))[400:].any()


def test_what_never_moves_is_background_unless_the_empty_scene_is_given(tmp_path):
    frames, truth = with_stayer(330, np.s_[10:])
    frames, picture = filmed(frames), filmed(0.9 * room())
    Image.fromarray(picture).save(tmp_path / "room.png")
    assert not separate_video(frames, start=10).mask.any()
    for background in (picture, tmp_path / "room.png", (0, 10), picture / 255):
        found = separate_video(frames, start=10, background=background)
        assert f_measure(found.mask, truth[10:]) > 0.97
    assert f_measure(streamed(frames[10:], background=picture), truth[10:]) > 0.97


@pytest.mark.parametrize(
    ("background", "cause"),
    [(np.zeros((9, 9)), "9 x 9 pixels"), ((50, 60), "no frames")],
)
def test_a_background_that_cannot_be_used_is_refused(background, cause):
    with pytest.raises(ValueError, match=cause):
        separate_video(filmed(empty(10)[0]), background=background)


def test_a_background_of_another_scene_is_doubted():
    assert separate_video(filmed(empty(10)[0]), background=filmed(room(seed=1))).doubts


@pytest.mark.parametrize(("people", "cover"), [(30, 0.5), (85, 0.85)])
def test_a_crowd_is_foreground(people, cover):
    rng, (frames, truth) = np.random.default_rng(1), empty(200)
    for _ in range(people):
        start, velocity = rng.uniform(0, 80, 2), rng.choice([-1, 1], 2) * rng.uniform(0.3, 1.5, 2)
        color = rng.uniform(0, 255, 3)
        for time in range(200):
            y, x = ((start + time * velocity) % (62, 72)).astype(int)
            box = np.s_[time, max(y - 14, 0) : y, max(x - 8, 0) : x]
            frames[box], truth[box] = color, True
    assert truth.mean() > cover
    found = separate_video(filmed(frames)).mask
    assert f_measure(found, truth) > 0.93
    assert found[~truth].mean() < 0.7  # Marking everything would score well too.


def test_small_things_in_large_frames_have_true_outlines():
    frames, truth = empty(14, 720, 1000)
    for time, y in np.ndindex(14, 3):
        truth[time, 101 + 233 * y :, 50 + 37 * time :][:5, :5] = True
    frames[truth] = (20, 20, 200)
    found = separate_video(filmed(frames))
    assert f_measure(found.mask, truth) > 0.95
    assert rmse(found.background[5], room(720, 1000)) < 3


def test_the_blocks_that_a_codec_leaves_in_the_dark_are_no_objects():
    blocks = np.random.default_rng(0).random((30, 6, 8)) < 0.05
    frames = np.uint8(2 + blocks.repeat(8, axis=1).repeat(8, axis=2))
    assert not separate_video(frames).mask.any()


def test_a_screen_that_flickers_is_background():
    frames, truth = empty(300)
    rows = np.arange(18)[:, None, None] + np.random.default_rng(0).integers(18, size=(300, 1, 1, 1))
    frames[:, 4:22, 36:58] *= np.where(rows % 18 < 7, 1.4, 0.4)
    for time in range(300):
        truth[time, 28:44, time % 50 :][:, :10] = True
    frames[truth] = (190, 40, 50)
    assert f_measure(separate_video(filmed(frames)).mask, truth) > 0.95


def test_thresholds_follow_the_noise():
    frames, truth, _ = make_video(40, 72, 96, color=False, noise=0, ripple=False, random_state=0)
    faint = filmed(0.08 * frames + 170, noise=0.5)
    assert f_measure(separate_video(faint).mask, truth) > 0.75


MOVES = {
    "slow creep": (0.01, 0, 0),
    "creep": (0.1, 0, 0),
    "pan": (2, 0, 0),
    "zoom in": (0, -0.005, 0),
    "zoom out": (0, 0.005, 0),
    "roll": (0, 0, 0.003),
}


@pytest.mark.parametrize("move", MOVES)
def test_the_camera_may_creep_pan_zoom_and_roll(move):
    speed, zoom, roll = MOVES[move]
    frames, truth = empty(100, 72, 96)
    for time, frame in enumerate(frames):
        cos, sin = np.exp(zoom * time) * np.array([np.cos(roll * time), np.sin(roll * time)])
        turn = np.array([[cos, -sin], [sin, cos]])
        offset = (80, 100 + speed * time) - turn @ (36, 48)
        for plane, scene in zip(frame.T, room(160, 400).T, strict=True):
            plane.T[...] = ndimage.affine_transform(scene.T, turn, offset, (72, 96), order=1)
        truth[time, 5 + time // 2 :, 80 - time * 3 // 4 :][:14, :10] = True
    frames[truth] = (200, 30, 30)
    found = separate_video(filmed(frames))
    assert f_measure(found.mask, truth) > 0.93
    assert not found.doubts


SHAKES = {
    "a hum": 2 * np.sin(2 * np.pi * np.arange(100) / 5),
    "a late hum": 2 * np.sin(2 * np.pi * np.arange(100) / 5) * (np.arange(100) > 60),
    **{f"a knock at {t}": 4.0 * (abs(np.arange(100) - t) <= 1) for t in range(50, 55)},
}


@pytest.mark.parametrize("shake", SHAKES)
def test_no_shake_falls_between_the_frames_that_are_located(shake):
    frames = [ndimage.shift(room(72, 110), (0, x, 0), order=1)[:, 7:103] for x in SHAKES[shake]]
    assert separate_video(filmed(np.array(frames))).mask.mean(axis=(1, 2)).max() < 0.01


@pytest.mark.parametrize("night", ["grey", "half grey", "infrared"])
def test_night_mode_is_a_new_scene(night):
    frames, truth = empty(120)
    grey = room().mean(axis=2, keepdims=True)
    frames[:, :, : 32 * (night == "half grey")] = grey[:, : 32 * (night == "half grey")]
    frames[50:] = room(seed=1) if night == "infrared" else 0.6 * grey
    for time in range(120):
        truth[time, 20:34, time % 50 :][:, :10] = True
    frames[truth] = 245
    found = separate_video(filmed(frames))
    assert found.cuts.tolist() == [50]
    assert f_measure(found.mask, truth) > 0.95


def test_stretches_that_are_not_explained_are_named():
    frames, rng = empty(90)[0], np.random.default_rng(0)
    frames[40:50] = [room(seed=seed) for seed in range(1, 11)]
    doubted = {
        t for start, stop, _ in separate_video(filmed(frames)).doubts for t in range(start, stop)
    }
    assert len(doubted) >= 8
    assert doubted <= set(range(40, 50))
    churn = np.array([room(seed=seed) for seed in rng.permutation(30)])
    assert separate_video(filmed(churn)).doubts[0].why.startswith("No steady background")
    assert "too short" in separate_video(filmed(frames[:2])).doubts[0].why


@pytest.mark.parametrize("speed", [0, 0.12, 1])
def test_short_windows_share_a_fit_only_while_the_view_stays(monkeypatch, speed):
    monkeypatch.setattr(windows, "TUNING", TUNING._replace(window=(450, 1)))
    frames, truth = empty(200, 72, 96)
    for time, frame in enumerate(frames):
        frame[...] = ndimage.shift(
            room(72, 400)[:, int(speed * time) :][:, :98], (0, -(speed * time % 1), 0), order=1
        )[:, :96]
        truth[time, time % 60 :, 78 if time % 120 < 60 else 10 :][:12, :12] = True
    frames[truth] = (200, 30, 30)
    assert f_measure(streamed(filmed(frames)), truth) > 0.9


def test_a_known_background_may_be_in_other_units_than_large_frames():
    frames, truth = empty(8, 200, 260)
    truth[:, 50:120, 60:110] = True
    frames[truth] = (190, 40, 50)
    found = separate_video(filmed(frames) * np.uint16(257), background=filmed(room(200, 260)))
    assert f_measure(found.mask, truth) > 0.97
    assert rmse(found.background[3] / 257, room(200, 260)) < 8
