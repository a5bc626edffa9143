"""The compiled parts of the video model, against plain NumPy and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from robustmf._video.camera.warps import shift, warped
from robustmf._video.model import filters, network
from robustmf._video.model.busy import busy_lines, put_back, taken
from robustmf._video.model.features import FEATURES
from robustmf._video.model.levels import Levels, as_channels, shrink_factor
from robustmf._video.model.light import LIGHT_TERMS, Lighting
from robustmf._video.tuning import TUNING


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def plain_network(features, weights):
    def convolved(inputs, name):
        kernels = np.moveaxis(weights[name], -1, 1).reshape(-1, len(inputs), 3, 3)
        sums = [
            sum(ndimage.correlate(*pair, mode="constant") for pair in zip(inputs, own, strict=True))
            for own in kernels
        ]
        return sums + weights[f"{name}_bias"][:, None, None]

    def doubled(coarse, height, width):
        return coarse.repeat(2, axis=1).repeat(2, axis=2)[:, :height, :width]

    def u_net(inputs, level):
        channels, height, width = inputs.shape
        rows, columns = max(-(-height // 2), 4), max(-(-width // 2), 5)
        even = np.pad(inputs, [(0, 0), (0, 2 * rows - height), (0, 2 * columns - width)])
        pooled = even.reshape(channels, rows, 2, columns, 2).mean(axis=(2, 4))
        own = convolved(pooled, f"down{level}").clip(0)
        if f"down{level + 1}" in weights:
            own = own + doubled(u_net(own, level + 1).clip(0), rows, columns)
        return convolved(own, f"up{level}")

    cells = doubled(u_net(features.astype(float), 1), *features.shape[1:])
    y, x = np.indices(features.shape[1:])
    vivid = TUNING.vivid_odds * (features[2] * features[5]) ** 8
    return cells[y % 2 * 2 + x % 2, y, x] + (cells[4:] * features[:4]).sum(axis=0) + vivid


@pytest.mark.parametrize("shape", [(1, 1), (4, 4), (5, 37), (70, 91)])
def test_the_network_is_a_plain_u_net(shape):
    features = np.tanh(abs(noise(FEATURES, *shape)))
    found = network.log_odds_of(np.pad(features, [(0, 0), (1, 1), (1, 1)]))
    assert_allclose(found, plain_network(features, network.load_weights()), rtol=1e-3, atol=2e-3)


def test_busy_lines_are_those_near_a_change_and_are_put_back_where_they_were():
    expected = noise(3, 60, 83)
    frame = np.float32(expected + 1.4 * (-1.0) ** np.indices(expected.shape).sum(axis=0))
    frame[0, 8:12, 76:80] += 3  # Faint, but all one way.
    frame[2, 41, 22] += 30
    frame[2, 29, 50] += 6  # Enough beside another busy cell, but not alone.
    frame[:, 4, 20] = np.nan
    rows, columns = busy_lines(frame, expected, np.ones((3, 60, 83), "f4"))
    wanted = np.ix_(np.r_[2:18, 34:50], np.r_[14:30, 70:83])
    planes = taken((frame, expected), rows, columns)
    assert_array_equal(planes[:, 1:-1, 1:-1], np.r_[frame, expected][:, *wanted])
    assert np.isnan(planes[3:]).sum() == 3 * (34 * 31 - 32 * 29)
    found, truth = np.zeros((2, 60, 83), np.float32)
    put_back(found, rows, columns, planes[3, 1:-1, 1:-1].copy(), np.ones_like(found), frame[0])
    truth[wanted], truth[4, 20] = expected[0][wanted] + 1, 0
    assert_array_equal(found, truth)


@pytest.mark.parametrize("box", [(1, 1), (3, 7), (5, 5), (11, 31)])
def test_an_opening_is_scipys(box):
    pictures = noise(2, 9, 12)
    assert_array_equal(filters.opened(pictures, box), ndimage.grey_opening(pictures, (1, *box)))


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


@pytest.mark.parametrize("strength", [1, 0.02])
def test_a_warp_reads_between_pixels_and_nothing_outside(strength):
    bend = np.array([[0.1, 0.1, 0], [-0.1, -0.1, 0], [0.002, 0.001, 0]])
    planes, warp = noise(2, 20, 90), shift(-3.0317, 2.0413) + strength * bend
    x, y, scale = np.tensordot(warp, [*np.indices((22, 91))[::-1], np.ones((22, 91))], 1)
    expected = [
        ndimage.map_coordinates(p, [y / scale, x / scale], order=1, cval=np.nan) for p in planes
    ]
    assert_allclose(warped(planes, warp, (22, 91), margin=0), expected, atol=1e-4)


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
    coordinates = np.float32(np.eye(LIGHT_TERMS)[0] * 0.7 + rng.normal(0, 0.02, LIGHT_TERMS))
    lit = lighting.render(coordinates)
    frame = np.where(rng.random((40, 50)) < hidden, rng.uniform(-60, 255, lit.shape), lit)
    assert abs(lighting.render(lighting.project(np.float32([frame]))[0]) - lit).mean() < 1
