import numpy as np
import pytest
from sklearn.datasets import load_sample_image

from robustmf._image.stack import separate_images
from robustmf.metrics import f_measure, psnr, relative_error

pytestmark = pytest.mark.filterwarnings("error")
TEMPLE = load_sample_image("china.jpg")


def visited(clean, rng):
    """Noise, and in each picture a block of its own colour."""
    pictures = clean + rng.normal(0, 1.5, clean.shape)
    truth, side = np.zeros(clean.shape[:3], bool), clean.shape[1] // 4
    for index, place in enumerate(rng.permutation(len(clean)) % 12):
        top, left = side * (place // 4) + side // 2, side * (place % 4)
        truth[index, top : top + side, left : left + side] = True
        pictures[index, truth[index]] = rng.uniform(0, 255, clean.shape[3:])
    return pictures, truth


@pytest.mark.parametrize(("count", "step"), [(3, 6), (8, 6), (4, 1)])
def test_passers_by_go_while_exposure_and_white_balance_stay(count, step):
    rng = np.random.default_rng(0)
    clean = TEMPLE[::step, ::step] * rng.uniform(0.6, 0.95, (count, 1, 1, 3))
    pictures, truth = visited(clean, rng)
    result = separate_images(pictures.clip(0, 255).round().astype(np.uint8))
    assert result.converged_
    assert result.shared.dtype == result.common.dtype == np.uint8
    assert f_measure(result.mask, truth) > 0.93
    assert psnr(result.shared, clean, 255) > 38
    assert psnr(result.common, clean.mean(axis=0), 255) > 40


def test_changing_light_is_shared_in_any_units():
    rng = np.random.default_rng(0)
    rows, columns = np.indices((48, 72)) / 72 - 0.4
    lights = rng.uniform([0.5, -0.5, -0.5], [0.8, 0.5, 0.5], (24, 3))
    clean = TEMPLE[::9, ::9, 1] * np.tensordot(lights, [1 + 0 * rows, rows, columns], 1)
    pictures, truth = visited(clean, rng)
    for scale in (1, 1e-6):
        result = separate_images(pictures * scale)
        assert relative_error(result.shared / scale, clean) < 0.02
        assert f_measure(result.mask, truth) > 0.9


@pytest.mark.parametrize("picture", [TEMPLE[::9, ::9], np.zeros((5, 5), np.uint16)])
def test_identical_pictures_have_nothing_of_their_own(picture):
    result = separate_images(np.stack([picture] * 12))
    assert not result.mask.any()
    np.testing.assert_array_equal(result.common, picture)


def test_bad_input_names_the_cause():
    with pytest.raises(ValueError, match="at least 3 pictures"):
        separate_images(np.ones((2, 8, 8)))
    with pytest.raises(ValueError, match="from 1 to 3"):
        separate_images(np.ones((4, 8, 8)), 4)
    with pytest.raises(ValueError, match="NaN"):
        separate_images(np.full((4, 8, 8), np.nan))
    with pytest.raises(ValueError, match="masked cells"):
        separate_images(np.ma.masked_less(np.arange(256).reshape(4, 8, 8), 9))
    with pytest.raises(ValueError, match="not bool"):
        separate_images(np.ones((4, 8, 8), bool))
    with pytest.raises(ValueError, match="channels last"):
        separate_images(np.ones((4, 3, 8, 8)))
