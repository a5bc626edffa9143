"""The video kernels in plain float64. Frames are (frames, planes, height, width)."""

import numpy as np
from scipy import ndimage


def split_colors(frames, black, gain):
    red, green, blue = np.moveaxis(frames.astype(float), -1, 0)
    planes = [(red + green + blue) / 3 - black, (red - blue) / 2, green / 2 - (red + blue) / 4]
    return gain * np.stack(planes, axis=1)


def halve(pictures):
    count, height, width = pictures.shape
    even = pictures[:, : height // 2 * 2, : width // 2 * 2].astype(float)
    return even.reshape(count, height // 2, 2, width // 2, 2).mean(axis=(2, 4))


def smooth(pictures):
    return ndimage.uniform_filter(pictures.astype(float), (1, 3, 3), mode="nearest")


def enlarge(pictures, shape):
    zoom = (1, *np.divide(shape, pictures.shape[1:]))
    return ndimage.zoom(pictures.astype(float), zoom, order=1, mode="nearest", grid_mode=True)


def warp(picture, matrix, shape, margin):
    rows, columns = np.indices(shape)
    x, y, depth = np.tensordot(matrix, [columns, rows, np.ones(shape)], 1)
    places = np.array([y, x]) / depth
    nearest = np.clip(places, 0, np.reshape(picture.shape, (2, 1, 1)) - 1)
    values = ndimage.map_coordinates(picture.astype(float), nearest, order=1)
    return np.where((abs(places - nearest) <= margin).all(axis=0), values, np.nan)


def misfits(frames, background, tint):
    """The texture at a picture's edges is not defined."""
    frames, background = frames.astype(float), background.astype(float)
    change = frames[:, 0] - background[:, 0]
    down, along = np.gradient(change, axis=(1, 2))
    kinds = [change, np.nan_to_num(down**2 + along**2)]
    if frames.shape[1] == 3:
        light = np.clip((frames[:, :1] + 5) / (abs(background[:, :1]) + 5), 0.3, 1.3)
        expected = light * background[:, 1:] + (1 - light) * np.reshape(tint, (2, 1, 1))
        kinds.append(np.nan_to_num(((frames[:, 1:] - expected) ** 2).sum(axis=1)))
    return np.stack(kinds, axis=1)


def evidence(frames, misfits, tolerance, by_band, thresholds, haze, darkest_shade):
    seen, misfits = frames[:, 0].astype(float), misfits.astype(float)
    change, threshold = misfits[:, 0], thresholds[:, None, None]
    expected = seen - change
    band = by_band[np.clip(np.nan_to_num(seen) // 8, 0, len(by_band) - 1).astype(int)]
    relit = np.where(change < 0, 0.09, 0.07) * (expected - haze)
    score = change**2 / (tolerance[0] + band + relit**2)
    score += misfits[:, 1] / (tolerance[1] + 0.03 * change**2)
    shaded = (seen < expected) & (seen > darkest_shade * expected)
    if misfits.shape[1] == 3:
        score += misfits[:, 2] / (tolerance[2] + 0.01 * change**2)
        shaded &= misfits[:, 2] < 25
    ratio = np.nan_to_num(score / threshold, nan=0.8)
    ratio = np.where(shaded, np.minimum(ratio, 0.8), ratio)
    return (ratio - 1) / (ratio / 3 + 1 / 10)


def log_odds(evidence):
    blocks = halve(evidence)
    odds = smooth(blocks)
    for _ in range(3):
        support = smooth(smooth(np.tanh(odds / 2)))
        odds = blocks + 5 * support
    return smooth(evidence) / 2 + enlarge(blocks / 2 + 2.7 * support, evidence.shape[1:])


def noise_sums(misfits, weights, limits):
    squares = misfits.astype(float)
    squares[:, 0] = np.nan_to_num(squares[:, 0] ** 2)
    return (weights[:, None] * np.minimum(squares, limits)).sum(axis=0)
