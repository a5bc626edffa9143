"""The compiled parts of the video model, against plain NumPy and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

from robustmf._video.camera.warps import warped
from robustmf._video.model import filters, network
from robustmf._video.model.features import FEATURES
from robustmf._video.model.levels import Levels, as_channels, shrink_factor
from robustmf._video.model.light import LIGHT_TERMS, Lighting


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def plain_network(features, weights):
    def convolved(inputs, name):
        sums = [
            sum(ndimage.correlate(*pair, mode="constant") for pair in zip(inputs, own, strict=True))
            for own in weights[name]
        ]
        return sums + weights[f"{name}_bias"][:, None, None]

    def u_net(inputs, level):
        channels, height, width = inputs.shape
        even = np.pad(inputs, [(0, 0), (0, height % 2), (0, width % 2)])
        pooled = even.reshape(channels, -1, 2, even.shape[2] // 2, 2).mean(axis=(2, 4))
        coarse = convolved(pooled, f"down{level}").clip(0)
        if f"up{level + 1}" in weights:
            coarse = convolved(u_net(coarse, level + 1), f"up{level + 1}").clip(0)
        own = inputs if level else np.tensordot(weights["mix"], inputs, 1)
        coarse = coarse.repeat(2, axis=1).repeat(2, axis=2)[:, :height, :width]
        return (own + coarse + weights[f"merge{level}"][:, None, None]).clip(0)

    return convolved(u_net(features.astype(float), 0), "out")[0]


@pytest.mark.parametrize("shape", [(4, 4), (5, 37), (70, 91)])
def test_the_network_is_a_plain_u_net(shape):
    features = abs(noise(FEATURES, *shape)) / 3
    found = network.log_odds_of(np.pad(features, [(0, 0), (1, 1), (1, 1)]))
    assert_allclose(found, plain_network(features, network.load_weights()), rtol=1e-3, atol=2e-3)


def test_filters_agree_with_scipy():
    pictures = noise(2, 9, 12)
    assert_allclose(
        filters.smoothed(pictures), ndimage.uniform_filter(pictures, (1, 3, 3)), atol=1e-6
    )
    zoomed = ndimage.zoom(pictures, (1, 3, 2.5), order=1, mode="nearest", grid_mode=True)
    assert_allclose(filters.enlarged(pictures, (27, 30)), zoomed, atol=1e-5)
    pictures[0, 0, 0] = np.nan
    blocks = np.nanmean(pictures[:, :8].reshape(2, 4, 2, 6, 2), axis=(2, 4))
    assert_allclose(filters.halved(pictures), blocks, atol=1e-6)


def test_a_warp_reads_between_pixels_and_nothing_outside():
    planes, warp = (
        noise(2, 20, 30),
        np.array([[1.1, 0.1, -3.03], [-0.1, 0.9, 2.04], [0.002, 0.001, 1]]),
    )
    x, y, scale = np.tensordot(warp, [*np.indices((22, 31))[::-1], np.ones((22, 31))], 1)
    expected = [
        ndimage.map_coordinates(p, [y / scale, x / scale], order=1, cval=np.nan) for p in planes
    ]
    assert_allclose(warped(planes, warp, (22, 31), margin=0), expected, atol=1e-4)


@pytest.mark.parametrize("shape", [(30, 40, 3), (203, 301), (407, 605, 3)])
def test_planes_are_the_means_of_boxes_in_other_colours(shape):
    frame, factor = np.uint8(128 + 30 * noise(*shape).clip(-4, 4)), shrink_factor(*shape[:2])
    height, width = shape[0] // factor, shape[1] // factor
    boxes = frame[: height * factor, : width * factor].reshape(height, factor, width, factor, -1)
    levels = Levels.of([frame])
    found = levels.frame(as_channels(levels.planes(frame), boxes.shape[-1]), np.dtype(float))
    assert_allclose(found, boxes.mean(axis=(1, 3)).squeeze(), atol=1e-3)


@pytest.mark.parametrize("hidden", [0, 0.75])
def test_a_frames_light_is_found_behind_a_crowd(hidden):
    rng = np.random.default_rng(0)
    picture = np.float32([[[120]], [[0]], [[0]]] + 25 * noise(3, 40, 50))
    lighting = Lighting(picture[None], np.ones((40, 50), np.float32))
    coordinates = np.float32(np.eye(1, LIGHT_TERMS) * 0.7 + rng.normal(0, 0.02, LIGHT_TERMS))
    lit = lighting.render(coordinates)
    frame = np.where(rng.random((40, 50)) < hidden, rng.uniform(-60, 255, lit.shape), lit)
    assert abs(lighting.render(lighting.project(np.float32(frame))) - lit).mean() < 1
