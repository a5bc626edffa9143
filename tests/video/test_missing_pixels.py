import numpy as np
import pytest
from numpy.testing import assert_allclose

from robustmf._files.images import resized
from robustmf._video.device_frames import shrunk
from robustmf._video.files.plate import sharp_background

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("shrink", [resized, lambda frame, size: shrunk(frame[None], size)[0]])
def test_shrinking_averages_the_pixels_that_are_there(shrink):
    frame = np.array([[1, np.nan, np.nan, np.nan, 1, 2], [3, 8, np.nan, np.nan, 3, 4]], np.float32)
    assert_allclose(shrink(frame, (1, 3)), [[4, np.nan, 2.5]])


def test_the_sharp_background_has_no_gaps_and_keeps_its_detail():
    rng = np.random.default_rng(0)
    scene = rng.uniform(0, 1, (40, 60)).astype(np.float32)
    full = np.stack([scene] * 3)
    full[0] = full[1, :20] = full[:, 30, 30] = np.nan
    small = [resized(frame, (20, 30)) for frame in full]
    plate = sharp_background(resized(scene, (20, 30)), small, list(full))
    assert np.isfinite(plate).all()
    assert np.isclose(plate, scene, atol=1e-5).mean() > 0.9
