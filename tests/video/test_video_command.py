import json
from fractions import Fraction

import av
import numpy as np
import pandas as pd
import pytest
import tifffile
from moving_masks import clock_face
from PIL import Image
from typer.testing import CliRunner
from video_files import decode, encode

from robustmf import find_objects
from robustmf._files.outputs import staged
from robustmf._video.files import export, reel
from robustmf.cli import app
from robustmf.metrics import f_measure, rmse

ALWAYS = {"background.png", "events.csv", "frames.csv", "mask.mkv", "report.html", "summary.json"}
ALWAYS |= {"objects.csv", "tracks.csv"}


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def visits(height=61, width=81, count=90):
    """A square crosses a textured scene during frames 10 to 24, and again during 60 to 79."""
    rng = np.random.default_rng(0)
    scene = rng.uniform(60, 130, (height, width, 3))
    frames = scene + rng.normal(0, 2, (count, height, width, 3))
    truth, side = np.zeros((count, height, width), bool), height // 4
    for index in [*range(10, 25), *range(60, count - 10)]:
        top, left = side * (1 + (index > 50)), (index % 50 - 10) * (width // 27)
        truth[index, top : top + side, left : left + side] = True
    frames[truth] = 250, 220, 20
    return frames.round().astype(np.uint8), truth, scene


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    frames, truth, scene = visits()
    path = tmp_path_factory.mktemp("clip") / "odd.mkv"
    return encode(path, frames, "ffv1", "bgr0"), frames, truth, scene


@pytest.fixture(scope="module")
def results(clip):
    folder = clip[0].parent / "out"
    run(
        "video",
        clip[0],
        "-o",
        folder,
        "--background-video",
        "--foreground",
        "--png-masks",
        "--remove-objects",
    )
    return folder


def test_the_mask_and_the_background_are_right(clip, results):
    _, _, truth, scene = clip
    masks, times = decode(results / "mask.mkv")
    assert set(np.unique(masks)) == {0, 255}
    assert f_measure(masks, truth) > 0.9
    assert times == pytest.approx(np.arange(90) / 25)
    assert rmse(Image.open(results / "background.png"), scene) < 2
    summary = json.loads((results / "summary.json").read_text())
    assert [summary[key] for key in ("frames", "width", "height", "end")] == [90, 81, 61, 3.6]
    assert summary["foreground_share"] == pytest.approx(masks.mean() / 255)
    areas = pd.read_csv(results / "frames.csv").area
    np.testing.assert_array_equal(areas, (masks > 0).sum(axis=(1, 2)))


def test_events_are_the_two_visits(results):
    events = pd.read_csv(results / "events.csv")
    np.testing.assert_allclose(events[["start", "end"]], [[0.4, 1], [2.4, 3.2]], atol=0.05)
    boxes = [[0, 15, 57, 15], [0, 30, 72, 15]]
    np.testing.assert_allclose(events[["x", "y", "width", "height"]], boxes, atol=3)
    np.testing.assert_allclose(events.peak_area, 225, rtol=0.2)


def test_objects_and_tracks_are_the_two_visits_as_python_gives_them(results):
    objects = pd.read_csv(results / "objects.csv")
    pd.testing.assert_frame_equal(objects, find_objects(*decode(results / "mask.mkv")))
    tracks = pd.read_csv(results / "tracks.csv")
    expected = {
        "track": [1, 2],
        "start": [0.4, 2.4],
        "end": [0.96, 3.16],
        "first_x": [7, 7],
        "last_x": [49, 64],
        "last_y": [22, 37],
        "distance": [42, 57],
        "speed": [75, 75],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(tracks[name], values, rtol=0.06, err_msg=name)


@pytest.mark.parametrize("room", [None, 20_000])
def test_the_preview_has_three_panels(clip, results, tmp_path, monkeypatch, room):
    path, frames, truth, scene = clip
    if room:  # After three pictures, the rest wait in a video.
        monkeypatch.setattr(reel, "_RAW_BYTES", room)
        run("video", path, "-o", results := tmp_path)
        assert {file.name for file in results.glob("[!.]*")} == ALWAYS | {"preview.mp4"}
    preview, _ = decode(results / "preview.mp4", "rgb24")
    assert preview.shape == (90, 62, 246, 3)
    shown, background, marked = (p[:61, :81] for p in np.split(preview[20].astype(float), 3, 1))
    assert rmse(shown.mean(axis=2), frames[20].mean(axis=2)) < 12
    assert rmse(background.mean(axis=2), scene.mean(axis=2)) < 12
    assert f_measure(marked[..., 0] - marked[..., 2] > 100, truth[20]) > 0.85
    brightness = decode(results / "preview.mp4")[0][:, :, 164:]
    assert brightness[20, 30, 30:45].min() > 200 > brightness[40].max()  # The box's lower edge.


def test_the_optional_outputs_agree_with_the_mask(clip, results):
    _, frames, _, scene = clip
    masks = decode(results / "mask.mkv")[0]
    pictures = [Image.open(results / f"masks/bin{number:06}.png") for number in range(1, 91)]
    np.testing.assert_array_equal(pictures, masks)
    cut_out = decode(results / "foreground.mkv", "rgba")[0]
    np.testing.assert_array_equal(cut_out[..., 3], masks)
    np.testing.assert_array_equal(cut_out[..., :3], frames * (masks > 0)[..., None])
    assert rmse(decode(results / "background.mkv", "rgb24")[0][20], scene) < 3
    removed = decode(results / "removed.mp4", "rgb24")[0][20, :61, :81]
    assert rmse(removed.mean(axis=2), scene.mean(axis=2)) < 12


@pytest.mark.parametrize("as_picture", [False, True])
def test_a_span_and_a_region(clip, tmp_path, as_picture):
    path, _, truth, _ = clip
    watched = np.zeros((61, 81), bool)
    watched[:, 30:] = True
    Image.fromarray(watched).save(tmp_path / "roi.png")
    roi = tmp_path / "roi.png" if as_picture else "30,0,51,61"
    options = ("--roi", roi, "--start", "0:02", "--end", "3.4", "--no-preview", "--quiet")
    assert run("video", path, "-o", tmp_path / "out", *options).output == ""
    assert {file.name for file in (tmp_path / "out").glob("[!.]*")} == ALWAYS
    masks, times = decode(tmp_path / "out/mask.mkv")
    assert (times[0], len(times)) == (2, 35)
    assert not masks[:, ~watched].any()
    assert f_measure(masks, truth[50:85] & watched) > 0.9
    assert pd.read_csv(tmp_path / "out/frames.csv").frame.tolist() == list(range(51, 86))


def test_variable_times_reach_every_output(clip, tmp_path):
    times = np.cumsum(np.random.default_rng(0).integers(10, 90, 30)) / 1000
    times -= times[0]
    path = encode(tmp_path / "phone.mkv", clip[1][:30], "ffv1", "bgr0", times=times)
    run("video", path, "-o", tmp_path)
    for name in ("mask.mkv", "preview.mp4"):
        assert decode(tmp_path / name)[1] == pytest.approx(times)
    assert pd.read_csv(tmp_path / "events.csv").start[0] == pytest.approx(times[10])


def test_videos_for_viewing_keep_the_shape_of_wide_pixels(clip, tmp_path):
    def widen(file, stream):
        stream.codec_context.sample_aspect_ratio = Fraction(16, 11)

    path = encode(tmp_path / "recorder.mp4", clip[1][:30, :60, :80], prepare=widen)
    run("video", path, "-o", tmp_path, "--remove-objects", "--clips")
    for name in ("preview.mp4", "removed.mp4", "clips/event0001.mp4"):
        with av.open(str(tmp_path / name)) as file:
            assert file.streams.video[0].sample_aspect_ratio == Fraction(16, 11)


def test_a_thermal_stack_keeps_its_depth_and_shows_its_contrast(clip, tmp_path):
    _, frames, truth, scene = clip
    tifffile.imwrite(tmp_path / "thermal.tif", 7000 + frames[:40, ..., 0].astype(np.uint16))
    run("video", tmp_path / "thermal.tif", "-o", tmp_path, "--fps", "10")
    masks, times = decode(tmp_path / "mask.mkv")
    assert f_measure(masks, truth[:40]) > 0.9
    assert times[-1] == pytest.approx(3.9)
    assert rmse(Image.open(tmp_path / "background.png"), 7000 + scene[..., 0]) < 2
    assert np.ptp(decode(tmp_path / "preview.mp4")[0][20, :, :81]) > 150


def test_a_lab_stack_has_its_own_times_and_channels(clip, tmp_path):
    channels = np.moveaxis(clip[1][:40, ..., :2], -1, 1).astype(np.uint16)
    channels[:, 0] = channels[:10, 0].repeat(4, axis=0)  # The first shows no visit.
    metadata = {"axes": "TCYX", "finterval": 0.5}
    tifffile.imwrite(tmp_path / "lab.tif", channels, imagej=True, metadata=metadata)
    for options, spans in (([], [[5, 12.5]]), (["--channel", "1"], [])):
        run("video", tmp_path / "lab.tif", "-o", tmp_path, "--no-preview", *options)
        assert pd.read_csv(tmp_path / "events.csv")[["start", "end"]].values.tolist() == spans


@pytest.mark.parametrize("known", ["0-0.3", "empty.png"])
def test_a_known_background_shows_what_is_there_all_the_time(clip, tmp_path, monkeypatch, known):
    monkeypatch.chdir(tmp_path)
    frames = clip[1][25:60].copy()
    Image.fromarray(frames[0]).save("empty.png")
    frames[10:, 20:40, 30:50] = 250
    path = encode(tmp_path / "stays.mkv", frames, "ffv1", "bgr0")
    run("video", path, "-o", "out", "--start", "0.4", "--background", known, "--no-preview")
    assert f_measure(decode("out/mask.mkv")[0], frames[10:, ..., 0] == 250) > 0.9
    report = (tmp_path / "out/report.html").read_text()
    assert "lasts the whole 0:01" in report
    assert "1 track lasts from the first frame to the last" in report


def test_a_hidden_view_is_named_in_the_output_the_summary_and_the_report(clip, tmp_path):
    frames = clip[1][25:60].copy()
    frames[15:17, :, 3:] = np.random.default_rng(0).integers(200, 256, (2, 61, 78, 3))
    path = encode(tmp_path / "hidden.mkv", frames, "ffv1", "bgr0")
    assert "warning: From 0:00.6 to 0:00.7" in run("video", path, "-o", tmp_path, "-q").stderr
    (doubt,) = json.loads((tmp_path / "summary.json").read_text())["doubts"]
    assert (doubt["start"], doubt["end"]) == (0.6, 0.68)
    assert doubt["why"] in (tmp_path / "report.html").read_text()


def test_a_burnt_in_clock_makes_no_event_and_no_track(tmp_path):
    frames = visits(120, 160)[0]
    for index, frame in enumerate(frames):
        frame[2:14, 90:150] = 255 * clock_face(3595 + index // 5, (12, 60), 10)[..., None]
    path = encode(tmp_path / "camera.mp4", frames, rate=5, options={"crf": "18"})
    # By default it is not even marked.
    keen = run("video", path, "-o", tmp_path, "--no-preview", "--sensitivity", "0.7")
    assert "such as a clock" in keen.output
    events = pd.read_csv(tmp_path / "events.csv")
    np.testing.assert_allclose(events[["start", "end"]], [[2, 5], [12, 16]], atol=0.21)
    assert events.y.min() > 20
    assert len(pd.read_csv(tmp_path / "tracks.csv")) == 2


def test_only_clips_of_the_events_that_the_options_leave(clip, tmp_path):
    options = ("--clips", "--padding", "0", "--no-mask", "--no-preview", "--min-duration", "0.7")
    run("video", clip[0], "-o", tmp_path, *options)
    assert {file.name for file in tmp_path.glob("[!.]*")} == ALWAYS - {"mask.mkv"} | {"clips"}
    (only,) = (tmp_path / "clips").iterdir()
    np.testing.assert_array_equal(decode(only, "rgb24")[0][-20:], clip[1][60:80])


def test_large_frames_give_full_size_masks_and_a_sharp_background(tmp_path):
    frames, truth, scene = visits(330, 440, 30)
    run("video", encode(tmp_path / "a.avi", frames, "rawvideo", "bgr24"), "-o", tmp_path)
    assert f_measure(decode(tmp_path / "mask.mkv")[0], truth) > 0.9
    assert rmse(Image.open(tmp_path / "background.png"), scene) < 4  # Enlarging alone gives 17.


def test_a_truncated_file_warns_once_and_keeps_what_it_has(clip, tmp_path):
    (tmp_path / "cut.mkv").write_bytes(clip[0].read_bytes()[: clip[0].stat().st_size // 2])
    with pytest.warns(UserWarning, match="cut short") as warned:
        run("video", tmp_path / "cut.mkv", "-o", tmp_path, "--foreground")
    assert sum("cut short" in str(warning.message) for warning in warned) == 1
    assert 40 <= len(decode(tmp_path / "mask.mkv")[0]) <= 45
    assert "cut short" in (tmp_path / "report.html").read_text()


def test_outputs_of_a_longer_run_go(clip, tmp_path):
    run("video", clip[0], "-o", tmp_path, "--png-masks", "--end", "0.2")
    run("video", clip[0], "-o", tmp_path, "--png-masks", "--end", "0.1", "--no-preview")
    assert len(list(tmp_path.glob("masks/*"))) == 3
    assert not (tmp_path / "preview.mp4").exists()


def test_the_input_is_never_overwritten(clip, tmp_path):
    content = clip[0].read_bytes()
    (tmp_path / "mask.mkv").write_bytes(content)
    with pytest.raises(ValueError, match="overwrite the input"):
        run("video", tmp_path / "mask.mkv", "-o", tmp_path, "--end", "1")
    assert [file.name for file in tmp_path.iterdir()] == ["mask.mkv"]
    assert (tmp_path / "mask.mkv").read_bytes() == content


def test_an_interrupted_run_leaves_earlier_results_alone(clip, tmp_path, monkeypatch):
    def interrupt(task, done, total):
        if done:
            raise KeyboardInterrupt

    monkeypatch.setattr(export, "report", interrupt)
    with staged(tmp_path) as stage:
        (stage / "mask.mkv").write_text("earlier")
    assert run("video", clip[0], "-o", tmp_path).exit_code != 0
    assert {file.name for file in tmp_path.iterdir()} == {"mask.mkv", ".robustmf.json"}
    assert (tmp_path / "mask.mkv").read_text() == "earlier"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--roi", "1,2,3"], "neither X,Y,WIDTH,HEIGHT"),
        (["--start", "noon"], "not a time"),
        (["--start", "1:00"], "no frames from 60 s"),
        (["--sensitivity", "2"], "sensitivity"),
        (["--method", "magic"], "magic"),
        (["--fps", "10"], "its own times"),
        (["--background", "gone.png"], "neither a picture file nor START-END"),
        (["--background", "9-10"], "no frames from 9 s"),
        (["--channel", "1"], "for TIFF stacks"),
        (["--merge-gap", "-1"], "merge_gap must be 0 or more"),
    ],
)
def test_bad_options_name_the_cause_and_write_nothing(clip, tmp_path, options, cause):
    with pytest.raises(ValueError, match=cause):
        run("video", clip[0], "-o", tmp_path, *options)
    assert list(tmp_path.iterdir()) == []


def test_demo_needs_no_arguments_and_prints_its_score(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert float(run("demo").stdout.split()[-1]) > 0.9
    assert {file.name for file in (tmp_path / "robustmf-demo").iterdir()} > ALWAYS
