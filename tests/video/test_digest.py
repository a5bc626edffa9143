import numpy as np
import pytest

from robustmf._files.images import resized
from robustmf._video.files.digest import Sample
from robustmf._video.files.plate import sharp_background


@pytest.mark.parametrize("hint", [None, 10, 1000, 1100])
def test_a_sample_keeps_the_best_of_equal_stretches_whatever_the_hint(hint):
    scores = np.random.default_rng(0).random(1000)
    sample = Sample(8, hint)
    for position, score in enumerate(scores):
        sample.offer(position, lambda position=position: position, score)
    stretch = {None: 128, 10: 128, 1000: 125, 1100: 138}[hint]
    starts = range(0, 1000, stretch)
    assert sample.items == [start + scores[start : start + stretch].argmax() for start in starts]


def test_detail_comes_from_frames_that_show_the_background():
    scene = np.random.default_rng(0).integers(50, 150, (80, 120, 3), np.uint8)
    full = [scene + 1, scene + 2]
    full[0][8:40, 8:40] = full[1][8:40, 70:100] = 255
    for frame in full:
        frame[60:, 40:80] = 255
    background = resized(scene, (20, 30))
    plate = sharp_background(background, [resized(frame, (20, 30)) for frame in full], full)
    np.testing.assert_allclose(plate[:44], scene[:44].astype(int), atol=1)
    np.testing.assert_array_equal(plate[60:, 40:80], resized(background, (80, 120))[60:, 40:80])
