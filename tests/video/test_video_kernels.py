import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import video as reference

from robustmf._video.camera.warps import warped
from robustmf._video.model import labels
from robustmf._video.model.filters import enlarged, flat, halved, over_time, quantile, smoothed
from robustmf._video.model.foreground import BANDS, add_up_noise
from robustmf._video.model.levels import Levels
from robustmf._video.model.noise import Noise
from robustmf._video.model.shade import Shade

SHAPES = [(4, 4), (13, 37), (20, 70)]


def uniform(shape, low=0, high=255, seed=0):
    return np.random.default_rng(seed).uniform(low, high, shape).astype(np.float32)


@pytest.mark.parametrize("shape", SHAPES)
def test_filters_match_their_plain_twins(shape):
    pictures = uniform((3, *shape))
    assert_allclose(halved(pictures), reference.halve(pictures), rtol=1e-5)
    assert_allclose(smoothed(pictures), reference.smooth(pictures), rtol=1e-5)
    for size in [(2 * shape[0], 2 * shape[1]), (45, 101)]:
        assert_allclose(enlarged(pictures, size), reference.enlarge(pictures, size), atol=1e-2)


def test_colours_split_and_join_again():
    frames, levels = uniform((2, 9, 41, 3)).astype(np.uint8), Levels(black=7.0, gain=1.5)
    planes = levels.planes(frames)
    assert_allclose(planes, reference.split_colors(frames, *levels), atol=1e-3)
    assert_array_equal(levels.frames(planes, frames.dtype), frames)


@pytest.mark.filterwarnings("ignore:All-NaN")
@pytest.mark.parametrize("gaps", [0, 0.5])
def test_quantiles_match_numpy_for_any_number_of_frames(gaps):
    for count in range(1, 48):
        frames = uniform((count, 2, 5, 19), seed=count)
        frames[uniform(frames.shape, 0, 1, seed=99) < gaps] = np.nan
        for share in (0, 1 / 5, 1 / 2, 1):
            expected = np.nanquantile(frames, share, axis=0, method="nearest")
            assert_array_equal(over_time(frames, share), expected)
            assert_array_equal(quantile(np.moveaxis(frames, 0, -1), share), expected)


def test_warps_match_scipy_and_mark_what_lies_outside():
    frames = uniform((3, 2, 30, 40))
    warps = np.eye(3) + uniform((3, 3, 3), -1, 1) * [[0.1, 0.1, 6], [0.1, 0.1, 6], [1e-3, 1e-3, 0]]
    expected = [
        [reference.warp(p, w, (35, 45), 1) for p in f] for f, w in zip(frames, warps, strict=True)
    ]
    assert 0.05 < np.isnan(expected).mean() < 0.6
    assert_allclose(warped(frames, warps, (35, 45), margin=1), expected, atol=1e-2)


@pytest.mark.parametrize("planes", [1, 3])
def test_misfits_evidence_and_field_match_their_plain_twins(planes):
    shape = (3, planes, 21, 38)
    background = uniform(shape, 20, 250) * np.float32([1, 0.1, 0.1])[:planes, None, None]
    frames = background * uniform((3, 1, 21, 38), 0.3, 1.3, seed=1) + uniform(shape, -5, 5, seed=2)
    frames[1, :, 7, 9] = np.nan
    shade = Shade(darkest=0.5, tint=(-4.0, 1.0))

    misfits = labels.misfits_of(frames, background, shade)
    inside = np.s_[..., 1:-1, 1:-1]
    expected = reference.misfits(frames, background, shade.tint)
    assert_allclose(misfits[inside], expected[inside], rtol=1e-3, atol=1e-3)

    noise = Noise.of(uniform(misfits.shape[1:], 0, 900), uniform(BANDS, 0, 50), haze=12.0)
    strictness = np.float32([1, 2, 0.5])
    evidence = labels.evidence_of(frames, misfits, noise, strictness, shade)
    expected = reference.evidence(
        frames, misfits, noise.tolerance, noise.by_band, 4 * strictness, 12, 0.5
    )
    assert_allclose(evidence, expected, atol=1e-3)
    assert_allclose(labels.log_odds_of(evidence), reference.log_odds(expected), atol=1e-3)

    weights, limits = uniform(evidence.shape, 0, 1), uniform(noise.variance.shape, 0, 2000)
    sums = np.zeros_like(limits)
    add_up_noise(flat(sums), flat(misfits), flat(weights), flat(limits))
    assert_allclose(sums, reference.noise_sums(misfits, weights, limits), rtol=1e-4)


def test_an_object_at_one_edge_gives_no_evidence_at_the_other():
    background = np.full((1, 1, 20, 30), 100, np.float32)
    frames = background.copy()
    frames[..., -4:] = 250
    noise = Noise.of(np.ones((2, 20, 30), np.float32), np.zeros(BANDS, np.float32), haze=0.0)
    misfits = labels.misfits_of(frames, background)
    assert (labels.evidence_of(frames, misfits, noise, np.ones(1, np.float32))[..., 0] < -9).all()
