import numpy as np
import pytest

from robustmf.datasets import add_noise, make_low_rank


def test_a_planted_matrix_is_what_was_asked_for():
    X, truth, outliers = make_low_rank(300, 200, 4, outliers=0.2, missing=0.3, random_state=0)
    assert np.linalg.matrix_rank(truth) == 4
    assert np.isnan(X).mean() == pytest.approx(0.3, abs=0.01)
    assert outliers[~np.isnan(X)].mean() == pytest.approx(0.2, abs=0.01)
    assert not outliers[np.isnan(X)].any()
    assert np.nanstd((X - truth)[~outliers]) == pytest.approx(0.1 * truth.std(), rel=0.02)
    assert X[outliers].std() == pytest.approx(abs(truth).max() / 3**0.5, rel=0.02)


def test_a_band_starts_on_the_diagonal():
    outliers = make_low_rank(3, 4, 1, band=3).outlier_mask
    assert outliers.tolist() == [[1, 1, 1, 0], [0, 1, 1, 1], [0, 0, 1, 1]]


@pytest.mark.parametrize(("kind", "power"), [("gaussian", 0), ("poisson", 0.5), ("speckle", 1)])
@pytest.mark.parametrize("light", [0.25, 0.6])
def test_noise_grows_with_the_brightness_as_its_kind_does(kind, power, light):
    grey = np.full((200, 200), light * 65535).astype(np.uint16)
    noisy = add_noise(grey, kind, 0.05, random_state=0) / 65535
    assert noisy.mean() == pytest.approx(light, abs=0.002)
    assert noisy.std() == pytest.approx(0.05 * light**power, rel=0.02)


def test_salt_and_pepper_leaves_the_rest_alone():
    noisy = add_noise(np.full((200, 200), 90, np.uint8), "salt-and-pepper", 0.2, random_state=0)
    values, counts = np.unique(noisy, return_counts=True)
    assert values.tolist() == [0, 90, 255]
    np.testing.assert_allclose(counts / noisy.size, [0.1, 0.8, 0.1], atol=0.01)


def test_bad_settings_are_named():
    with pytest.raises(ValueError, match="missing is a share"):
        make_low_rank(missing=30)
    with pytest.raises(ValueError, match="kind must be one of"):
        add_noise(np.zeros((2, 2), np.uint8), "pink")
    with pytest.raises(ValueError, match="unsigned"):
        add_noise(np.zeros((2, 2)), "gaussian")
