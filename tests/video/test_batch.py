from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from browser import layout_faults, needs_chromium, opened
from video_files import encode

from robustmf._video.files.batch import find_videos, named

ODD = "=<b>door & yard #1"


def record(path, visit):
    frames = np.random.default_rng(0).normal(90, 2, (30, 40, 48, 3)).astype(np.uint8)
    for step in range(10 * visit):
        frames[10 + step, 10:22, 3 * step : 3 * step + 10] = 240
    path.parent.mkdir(exist_ok=True)
    return encode(path, frames, "ffv1", "bgr0")


@pytest.fixture(scope="module")
def camera(tmp_path_factory, run):
    """A folder of videos, one of them broken, after a run that wrote its results inside it."""
    folder = tmp_path_factory.mktemp("camera")
    record(folder / f"{ODD}.mkv", True)
    record(folder / "night" / "quiet.mkv", False)
    (folder / "broken.mp4").write_text("not a video")
    (folder / "snapshot.jpg").touch()
    with pytest.raises(ValueError, match="1 of 3 videos failed"):
        run("video", folder, "-o", folder / "out", "--clips")
    return folder


def test_each_video_has_results_and_one_table_says_which_had_activity(camera):
    videos = pd.read_csv(camera / "out/videos.csv")
    assert videos.video.tolist() == [f"./{ODD}.mkv", "broken.mp4", "night/quiet.mkv"]
    np.testing.assert_array_equal(videos.events, [1, np.nan, 0])
    assert "not a video" in videos.error[1]
    for results in videos.results.dropna():
        assert (camera / "out" / results / "mask.mkv").is_file()
    events = pd.read_csv(camera / "out/events.csv")
    assert events[["video", "start", "end"]].values.tolist() == [[f"./{ODD}.mkv", 0.4, 0.8]]


@needs_chromium
def test_the_report_names_the_failure_and_leads_to_each_video(camera):
    with opened(camera / "out/report.html") as page:
        assert page.inner_text("#found") == "1 of 2 videos had activity. Another 1 failed."
        assert "broken.mp4 has no results" in page.inner_text("#doubts")
        assert layout_faults(page) == []
        page.click("#videos a")
        assert page.inner_text("h1") == f"{ODD}.mkv"


def test_a_second_run_does_only_what_is_new_or_asked_differently(tmp_path, run):
    paths = [record(tmp_path / name, True) for name in ("a.mkv", "b.mkv")]
    arguments = "video", tmp_path, "-o", tmp_path / "out", "--clips"
    assert run(*arguments).count("done before") == 0
    record(paths[1], False)
    assert "1 of 2, a.mkv: done before\n2 of 2, b.mkv: 30 frames" in run(*arguments)
    assert pd.read_csv(tmp_path / "out/videos.csv").events.tolist() == [1, 0]
    assert run(*arguments, "--min-area", "500").count("done before") == 0


def test_like_names_get_folders_of_their_own():
    videos = [Path(name) for name in ("x/1/a.mp4", "x/2/a.mp4", "x/2/A.avi", "x/1/../1/a.mp4")]
    assert [str(folder) for *_, folder in named(videos, videos)] == ["1/a", "2/a-mp4", "2/A-avi"]


def test_a_folder_of_frames_stays_one_clip_beside_a_stray_video(tmp_path):
    with pytest.raises(ValueError, match="no videos and no pictures"):
        find_videos(tmp_path)
    for name in ("source.mp4", *(f"{index}.png" for index in range(9))):
        (tmp_path / name).touch()
    with pytest.warns(UserWarning, match="one sequence of pictures, without source.mp4"):
        assert find_videos(tmp_path) == [tmp_path]


def test_a_stack_among_videos_is_not_left_out_in_silence(tmp_path):
    for name in ("a.mp4", "a.jpg", "cells.tif"):
        (tmp_path / name).touch()
    with pytest.warns(UserWarning, match="folder of videos, without cells.tif;"):
        assert find_videos(tmp_path) == [tmp_path / "a.mp4"]
