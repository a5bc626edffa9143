from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage

import robustmf
from robustmf import separate_video
from robustmf._video.camera.path import calm_frames, camera_path
from robustmf._video.camera.warps import corners
from robustmf._video.files.writers import lossless_video
from robustmf.datasets import make_video
from robustmf.metrics import f_measure, rmse

HEIGHT, WIDTH = 72, 96


@cache
def clip(n_frames=60, random_state=0, **options):
    return make_video(n_frames, HEIGHT, WIDTH, random_state=random_state, **options)


def recorded(frames):
    return np.clip(np.rint(frames), 0, 255).astype(np.uint8)


def with_box(columns, color=(200, 40, 40), side=18, **options):
    """An empty scene, and a box at one of `columns` in each frame."""
    frames = clip(len(columns), n_objects=0, **options).frames.copy()
    mask = np.zeros(frames.shape[:3], bool)
    for time, column in enumerate(columns):
        mask[time, 30 : 30 + side, max(column, 0) : max(column + side, 0)] = True
    frames[mask] = color
    return frames, mask


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("color", [True, False])
def test_objects_and_background_are_recovered(color, seed):
    frames, mask, background = clip(color=color, random_state=seed)
    found = separate_video(frames)
    assert f_measure(found.mask, mask) > (0.92 if color else 0.85)
    assert rmse(found.background[mask], background[mask]) < 8
    assert (found.background.shape, found.background.dtype) == (frames.shape, frames.dtype)
    assert_array_equal(found.probability > 0.5, found.mask)
    assert not found.aligned.any()
    assert not len(found.cuts)


@pytest.mark.parametrize(
    "options",
    [{}, {"color": False}, {"noise": 15}, {"noise": 0}, {"lighting": 0.5}, {"shake": 2}],
    ids=str,
)
def test_an_empty_scene_gives_an_empty_mask(options):
    assert not separate_video(clip(n_objects=0, **options).frames).mask.any()


@pytest.mark.parametrize(
    "shape", [(1, 20, 30), (2, 20, 30, 3), (9, 4, 4), (9, 5, 200, 3), (40, 33, 47)]
)
@pytest.mark.parametrize("value", [0, 200])
def test_a_blank_clip_of_any_shape_is_all_background(shape, value):
    found = separate_video(np.full(shape, value, np.uint8))
    assert not found.mask.any()
    assert_array_equal(found.background, value)


def test_pure_noise_is_one_still_and_empty_scene():
    found = separate_video(np.random.default_rng(0).normal(size=(80, 48, 64)))
    assert found.mask.mean() < 1e-3
    assert not found.aligned.any()
    assert not len(found.cuts)


@pytest.mark.parametrize("order", [1, -1])
def test_an_object_that_stands_for_most_of_the_clip_leaves_no_ghost(order):
    frames, mask = with_box([10] * 45 + list(range(10, 85, 5)))
    assert f_measure(separate_video(frames[::order]).mask, mask[::order]) > 0.92


def test_an_object_may_cover_half_of_the_picture():
    frames = clip(n_objects=0).frames.copy()
    mask = np.zeros(frames.shape[:3], bool)
    mask[40:50, :, 20:72] = True
    frames[mask] = (30, 30, 50)
    found = separate_video(frames)
    assert f_measure(found.mask, mask) > 0.95
    assert not len(found.cuts)


TIME, ACROSS = np.linspace(0, 1, 60)[:, None, None, None], np.linspace(0, 1, WIDTH)[:, None]
LIGHTS = {
    "dawn": 0.2 + 0.8 * TIME,
    "flash": np.where(abs(TIME - 0.5) < 0.01, 1.3, 1),
    "lamp": np.where(TIME > 0.7, 1 - 0.5 * np.exp(-(((ACROSS - 0.3) / 0.25) ** 2)), 1),
    "white balance": np.where(TIME > 0.6, [1.15, 1, 0.8], 1),
}


@pytest.mark.parametrize("light", LIGHTS)
def test_a_change_of_light_is_not_foreground(light):
    frames, mask, _ = clip()
    assert f_measure(separate_video(recorded(frames * LIGHTS[light])).mask, mask) > 0.88


def test_objects_are_found_through_fog():
    frames, mask, _ = clip()
    assert f_measure(separate_video(recorded(0.25 * frames + 140)).mask, mask) > 0.8


def test_cast_shadow_is_background_but_an_object_of_its_colour_is_not():
    frames, mask = with_box(range(-40, 110, 3), lighting=0)
    shadow = np.roll(mask, 19, axis=2) & ~mask
    shaded = recorded(frames * np.where(shadow, 0.5, 1)[..., None])
    found = separate_video(shaded).mask
    assert found[shadow].mean() < 0.15
    assert found[mask].mean() > 0.9

    opaque = ndimage.uniform_filter(frames, (1, 1, 31, 1)) // 2
    assert separate_video(np.where(shadow[..., None], opaque, frames)).mask[shadow].mean() > 0.8


@pytest.mark.parametrize("motion", [{"shake": 2}, {"pan": 0.2}, {"pan": -1.5, "shake": 1}], ids=str)
def test_masks_of_a_moving_camera_are_in_each_frames_own_coordinates(motion):
    frames, mask, background = clip(**motion)
    found = separate_video(frames)
    assert found.aligned.all()
    assert f_measure(found.mask, mask) > 0.85
    assert np.median(abs(found.background - background.astype(float))) < 4


def test_a_turning_and_zooming_camera_is_followed_to_within_a_pixel():
    rng = np.random.default_rng(0)
    scene = ndimage.gaussian_filter(rng.uniform(-600, 850, (260, 400)), 2).astype(np.float32)
    into_scene, frames = [], []
    for time in range(40):
        cos, sin = (1 + 0.002 * time) * np.array([np.cos(time / 400), np.sin(time / 400)])
        into_scene.append([[cos, -sin, 40 + 3 * time], [sin, cos, 40 + rng.normal()], [0, 0, 1]])
        by_row_first = np.array(into_scene[-1])[np.ix_([1, 0, 2], [1, 0, 2])]
        frames.append(ndimage.affine_transform(scene, by_row_first, output_shape=(120, 160)))
    found = camera_path(frames[0], frames.__getitem__, calm_frames(frames))
    truth = np.linalg.inv(into_scene) @ into_scene[0]
    assert_allclose(*(corners(np.linalg.inv(w), (120, 160)) for w in (found, truth)), atol=1)


def test_water_that_flows_one_way_is_not_a_moving_camera():
    rng = np.random.default_rng(0)
    water = ndimage.gaussian_filter(
        rng.normal(size=(40, HEIGHT, WIDTH)), (3, 1.5, 1.5), mode="wrap"
    )
    frames = [np.roll(picture, 2 * time, axis=1) for time, picture in enumerate(water)]
    assert not separate_video(recorded(120 + 300 * np.array(frames))).aligned.any()


FORMS = {
    "float": lambda frames: frames / 255,
    "tiny float32": lambda frames: frames * np.float32(1e-9),
    "huge": lambda frames: frames * 1e200,
    "16 bits": lambda frames: frames.astype(np.uint16) * 257,
    "big-endian": lambda frames: frames.astype(">u2"),
    "Fortran order": np.asfortranarray,
    "one channel": lambda frames: frames[..., None],
    "list": list,
}


@pytest.mark.parametrize("form", FORMS)
def test_the_type_and_units_do_not_matter(form):
    frames = clip(color=False).frames
    expected = separate_video(frames).mask
    assert (separate_video(FORMS[form](frames)).mask != expected).mean() < 1e-4


@pytest.mark.filterwarnings("error")
def test_a_hot_pixel_and_a_wild_value_spoil_nothing():
    frames, mask, _ = clip(color=False)
    frames = frames.astype(np.float32)
    frames[:, 5, 5], frames[7, 40, 40] = 1e9, -3e38
    assert f_measure(separate_video(frames).mask, mask) > 0.85


def test_alpha_is_ignored_and_the_input_is_left_alone():
    frames = np.pad(clip().frames, [(0, 0)] * 3 + [(0, 1)], constant_values=255)
    frames.flags.writeable = False
    assert_array_equal(separate_video(frames).mask, separate_video(clip().frames).mask)


@pytest.mark.parametrize("offset", [7000, -500, 1e12])
def test_a_narrow_band_of_values_far_from_zero_is_enough(offset):
    frames, mask, background = clip(color=False)
    found = separate_video(2 * frames.astype(int) + offset)
    assert f_measure(found.mask, mask) > 0.85
    assert rmse(found.background, 2.0 * background + offset) < 16


@pytest.mark.parametrize("masked", [False, True])
def test_missing_pixels_are_filled_and_never_foreground(masked):
    frames, mask, background = clip(color=False)
    missing = np.zeros(frames.shape, bool)
    missing[:, :12, :12] = missing[20] = True
    given = np.ma.array(frames, mask=missing) if masked else np.where(missing, np.nan, frames)
    found = separate_video(given)
    assert not found.mask[20].any()
    assert f_measure(found.mask, mask & ~missing) > 0.85
    assert rmse(found.background[20], background[20]) < 15


def test_files_and_folders_give_what_their_frames_give(tmp_path):
    frames = clip().frames
    with lossless_video(tmp_path / "clip.mkv", 20) as write:
        for index, frame in enumerate(frames):
            write(frame, index / 20)
    (tmp_path / "pictures").mkdir()
    for index, frame in enumerate(frames):
        Image.fromarray(frame).save(tmp_path / "pictures" / f"f{index}.png")

    expected = separate_video(frames[10:50]).mask
    assert_array_equal(separate_video(frames, start=10, end=50).mask, expected)
    assert_array_equal(separate_video(tmp_path / "pictures", start=10, end=50).mask, expected)
    found = separate_video(str(tmp_path / "clip.mkv"), start=0.5, end=2.5)
    assert_array_equal(found.mask, expected)
    assert_allclose(found.times, np.arange(10, 50) / 20)


def test_large_frames_are_modelled_small_and_returned_whole():
    frames, mask, _ = make_video(50, 183, 231, random_state=1)
    found = separate_video(frames, roi=(0, 0, 101, 183))
    assert found.background.shape == frames.shape
    assert f_measure(found.mask[..., :101], mask[..., :101]) > 0.92
    assert not found.mask[..., 101:].any()
    assert_array_equal(found.probability > 0.5, found.mask)


def test_a_region_limits_the_mask_and_changes_nothing_inside():
    frames, region = clip().frames, np.tri(HEIGHT, WIDTH, dtype=bool)
    assert_array_equal(
        separate_video(frames, roi=region).mask, separate_video(frames).mask & region
    )


def test_sensitivity_decides_about_a_faint_object():
    frames, mask = with_box(range(-10, 90, 2), lighting=0)
    faint = recorded(0.8 * clip(50, n_objects=0, lighting=0).frames + 0.2 * frames)
    low, high = (separate_video(faint, sensitivity=s).mask for s in (0.1, 0.8))
    assert low[mask].mean() < 0.1
    assert f_measure(high, mask) > 0.85
    assert separate_video(clip(n_objects=0).frames, sensitivity=1).mask.mean() < 0.01


@pytest.mark.parametrize("method", ["pcp", "DECOLOR"])
def test_a_named_method_gives_that_models_own_result(method):
    frames = make_video(20, 16, 20, random_state=0).frames
    model = getattr(robustmf, method.upper())()
    model.set_params(**{"grid": frames.shape[1:]} if "grid" in model.get_params() else {})
    model.fit(frames.reshape(20, -1).astype(np.float32))
    found = separate_video(frames, method=method)
    assert_array_equal(found.mask, model.outlier_mask_.reshape(frames.shape).any(axis=3))
    assert_array_equal(found.background, recorded(model.low_rank_).reshape(frames.shape))


@pytest.mark.parametrize(
    ("frames", "options", "cause"),
    [
        (np.zeros((9, 9)), {}, "time x height x width"),
        (np.zeros((9, 9, 9, 2)), {}, "channels"),
        (np.zeros((9, 9, 3)), {}, "too small"),
        (np.full((9, 9, 9), np.inf), {}, "frame 0 holds infinity"),
        (np.zeros((9, 9, 9)), {"sensitivity": 2}, "sensitivity"),
        (np.zeros((9, 9, 9)), {"method": "MOG2"}, "one of RobustPCA"),
        (np.zeros((9, 9, 9)), {"method": "PCP", "sensitivity": 0.9}, "own threshold"),
        (np.zeros((9, 9, 9)), {"device": "tpu"}, "device"),
        (np.zeros((9, 9, 9)), {"roi": (5, 5, 9, 2)}, "inside the 9 x 9"),
        (np.zeros((9, 9, 9)), {"roi": np.zeros((9, 9))}, "empty"),
        (np.zeros((9, 9, 9)), {"start": 20}, "no frames"),
    ],
)
def test_bad_input_is_refused_with_its_cause(frames, options, cause):
    with pytest.raises(ValueError, match=cause):
        separate_video(frames, **options)


@pytest.mark.parametrize("form", ["nan", "masked", "list of masked"])
def test_missing_pixels_stay_out_of_frames_that_are_shrunk(form):
    frames, truth = (part[::2].repeat(3, axis=1).repeat(3, axis=2) for part in clip()[:2])
    missing = np.random.default_rng(0).random(truth.shape) < 0.3
    missing = np.broadcast_to(missing[..., None], frames.shape)
    masked = np.ma.array(np.where(missing, 255, frames), mask=missing)
    given = {"nan": np.where(missing, np.nan, frames), "masked": masked}.get(form, list(masked))
    found, whole = separate_video(given), separate_video(frames)
    assert f_measure(found.mask, truth) > f_measure(whole.mask, truth) - 0.03
    assert rmse(found.background, whole.background) < 3


def test_frames_that_make_no_array_are_named():
    frames = clip()[0]
    with pytest.raises(ValueError, match="separate_stream"):
        separate_video(iter(frames))
    with pytest.raises(ValueError, match=r"frame 1 has shape \(71, 96, 3\)"):
        separate_video([frames[0], frames[1, 1:]])
