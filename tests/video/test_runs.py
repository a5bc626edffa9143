import numpy as np
import pytest
from scipy import ndimage

from robustmf._video.runs import Runs, labelled, painted


@pytest.mark.parametrize("shape", [(1, 1), (9, 7), (16, 16), (31, 45), (64, 256), (50, 700)])
@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.999, 1])
def test_runs_hold_the_mask_and_shrink_it_without_losing_a_pixel(shape, share):
    mask = np.random.default_rng(0).random(shape) < share
    runs = Runs.of(mask)
    assert runs.area == mask.sum()
    np.testing.assert_array_equal(painted([runs, Runs.of(~mask)]), [mask, ~mask])
    np.testing.assert_array_equal(labelled(mask)[0], ndimage.label(mask, np.ones((3, 3)))[0])
    for factor in (1, 2, 5):
        height, width = (side // factor for side in shape)
        boxes = mask[: height * factor, : width * factor].reshape(height, factor, width, factor)
        np.testing.assert_array_equal(runs.mask(factor), boxes.any(axis=(1, 3)))
