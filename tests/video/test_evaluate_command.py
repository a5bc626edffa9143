import json

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner
from video_files import encode

from robustmf.cli import app

# Two hits, one false alarm on shadow, two misses, and two marks that do not count.
LABEL = np.uint8([[255, 255, 50, 255], [255, 85, 170, 0]])
MASK = np.uint8([[255, 255, 255, 0], [0, 255, 255, 0]])
SCORE = "precision 0.6667, recall 0.5000, F 0.5714"


def run(*arguments):
    return CliRunner().invoke(app, ["evaluate", *map(str, arguments)], catch_exceptions=False)


def numbered(folder, pattern, pictures):
    folder.mkdir(parents=True)
    for number, pixels in pictures.items():
        Image.fromarray(pixels).save(folder / pattern.format(number))
    return folder


def mask_video(path, *masks):
    return encode(path, masks, "ffv1", "gray", given="gray")


def test_a_sequence_is_scored_inside_its_temporal_region(tmp_path):
    numbered(tmp_path / "road/groundtruth", "gt{:06}.png", {1: ~LABEL, 2: LABEL, 3: LABEL})
    (tmp_path / "road/temporalROI.txt").write_text("2 3")
    masks = numbered(tmp_path / "masks", "cam2_{}.png", {1: MASK, 2: MASK, 3: MASK // 255})
    assert f"{SCORE} over 2 labelled" in run(masks, tmp_path / "road", "-o", tmp_path).stdout
    assert json.loads((tmp_path / "evaluation.json").read_text())["false_negatives"] == 4


def test_results_are_matched_by_their_frame_numbers(tmp_path):
    labels = numbered(tmp_path / "labels", "gt{}.bmp", {703: LABEL, 900: LABEL})
    mask_video(tmp_path / "mask.mkv", ~MASK, MASK)
    (tmp_path / "frames.csv").write_text("frame,time,area\n700,0,3\n703,0.04,5\n")
    with pytest.warns(UserWarning, match="1 labels have no mask"):
        assert SCORE in run(tmp_path, labels).stdout


def test_labels_that_count_from_zero_are_not_scored_one_frame_out(tmp_path):
    labels = numbered(tmp_path / "labels", "{}.png", {0: LABEL, 1: LABEL[::-1]})
    video = mask_video(tmp_path / "other.mkv", MASK, MASK[::-1])
    with pytest.raises(ValueError, match="--offset 1"):
        run(video, labels)
    assert SCORE in run(video, labels, "--offset", 1).stdout


def test_labels_that_do_not_fit_are_named(tmp_path):
    video = mask_video(tmp_path / "other.mkv", MASK)
    with pytest.raises(ValueError, match="no label in"):
        run(video, numbered(tmp_path / "late", "{}.png", {5: LABEL}))
    with pytest.raises(ValueError, match=r"1\.png is 2 x 4 pixels but its mask is 4 x 2"):
        run(video, numbered(tmp_path / "turned", "{}.png", {1: LABEL.T}))
