from dataclasses import dataclass, field

import numpy as np
import pytest

from robustmf._video.files.digest import Digest
from robustmf._video.files.thumbnails import Thumbnails
from robustmf._video.files.wording import clock, unexplained


@dataclass
class TenFrames:
    """A chunk whose background holds its frame's position."""

    start: int
    scene: int = 0
    doubt: str | None = None
    moving: bool = False
    fit: dict = field(default_factory=dict)

    def __len__(self):
        return 10

    def background_of(self, index):
        assert 0 <= index < 10
        return np.full((2, 2), self.start + index)


@pytest.mark.parametrize("hint", [None, 10, 1000, 1100])
def test_the_background_is_from_the_longest_scene_whatever_the_hint(hint):
    digest = Digest(hint)
    for start in range(0, 1000, 10):
        digest.add(TenFrames(start, scene=(start >= 100) + (start >= 700)))
    assert digest.scene_starts == [0, 100, 700]
    assert 300 < digest.background()[0, 0] < 550


def test_doubts_join_into_stretches():
    digest = Digest(None)
    for index, why in enumerate([None, "Dark.", "Dark.", "Fog.", None, "Dark."]):
        digest.add(TenFrames(10 * index, doubt=why))
    assert digest.doubts == [(10, 30, "Dark."), (30, 40, "Fog."), (50, 60, "Dark.")]
    doubts = [{"start": first, "end": stop, "why": why} for first, stop, why in digest.doubts]
    assert unexplained({"doubts": doubts}) == [
        "From 0:10.0 to 0:30.0 and 0:50.0 to 1:00.0: Dark.",
        "From 0:30.0 to 0:40.0: Fog.",
    ]
    assert (clock(59.96, 1), clock(3725.4)) == ("1:00.0", "1:02:05")


@pytest.mark.parametrize("shape", [(541, 963), (721, 1280, 3)])
def test_thumbnails_average_boxes(shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    small = Thumbnails(pixels[None])
    (height, width), k = small.size, small.factor
    means = pixels[: k * height, : k * width].reshape(height, k, width, k, -1).mean(axis=(1, 3))
    assert (small.picture(pixels) == np.floor(means + 0.5)).all()
