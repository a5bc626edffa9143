"""How much the background itself varies."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from robustmf._kernels.foreground import BAND_WIDTH, BANDS, TEXTURE, add_up_noise
from robustmf._kernels.portable import Array, like, to_host
from robustmf.video.filters import enlarged, halved, quantile, smoothed
from robustmf.video.tune import P


class Noise(NamedTuple):
    variance: Array
    tolerance: Array
    by_band: Array

    @staticmethod
    def of(variance: Array, by_band: Array) -> "Noise":
        kinds = len(variance)
        scale = like(variance, [1, P["wt"], P["wc"]])[:kinds, None, None]
        floor = like(variance, [P["fy"], P["ft"], P["fc"]])[:kinds, None, None]
        tolerance = scale * variance + floor
        tolerance[TEXTURE, :, 0] = tolerance[TEXTURE, :, -1] = 1e30
        return Noise(variance, tolerance, by_band)


def first_noise(misfits: Array) -> tuple[Noise, Array]:
    shape = misfits.shape[2:]
    squares = misfits.copy()
    squares[:, 0] **= 2
    half = halved(squares)
    typical = np.float32(P["mad"]) * smoothed(np.nan_to_num(quantile(half, 0.5)))
    calm = np.nan_to_num(quantile(smoothed(halved(half)), 1 / 6))
    size = 2 * int(P["open"] * np.sqrt(calm[0].size)) + 1
    spread = like(calm, ndimage.grey_opening(to_host(halved(typical)), (1, size, size)))
    ceiling = enlarged(
        np.maximum(np.float32(P["calm"]) * calm, np.float32(P["capo"]) * spread), shape
    )
    variance = np.minimum(enlarged(typical, shape), ceiling)
    return Noise.of(variance, like(variance, np.zeros(BANDS))), ceiling


def revised_noise(
    noise: Noise, frames: Array, misfits: Array, weights: Array, ceiling: Array, rank: int
) -> Noise:
    count, kinds, *shape = misfits.shape
    sums = np.zeros_like(noise.variance, shape=(kinds + 1, *shape))
    limits = np.float32(P["win"]) * (noise.variance + 4)
    add_up_noise(
        sums[:kinds].reshape(kinds, -1),
        misfits.reshape(count, kinds, -1),
        weights.reshape(count, -1),
        limits.reshape(kinds, -1),
    )
    sums[kinds] = weights.sum(axis=0)
    near, far = smoothed(sums, P["_pool"]), smoothed(halved(sums, 3), 2)
    far += np.float32(1e-3) * far.mean(axis=(1, 2), keepdims=True) + np.float32(1e-9)
    around = enlarged(far[:kinds] / far[kinds], tuple(shape))
    n0 = np.float32(P["n0"])
    variance = (near[:kinds] + n0 * around) / (near[kinds] + n0) + np.float32(P["wide"]) * around
    variance *= 1 + np.float32(P["lev"] * rank) / (near[kinds] + n0)
    if ceiling is not None:
        variance = np.minimum(variance, ceiling)
    some = np.s_[:, 1::4, 1::4]
    clear = weights[some] > 0
    bands = np.clip(frames[:, 0][some][clear] / BAND_WIDTH, 0, BANDS - 1).astype(np.intp)
    squares = np.bincount(bands, misfits[:, 0][some][clear] ** 2, BANDS)
    by_band = squares / (np.bincount(bands, None, BANDS) + P["a0"] * len(bands) + 1)
    return Noise.of(variance, (P["app"] * by_band).astype(np.float32))
