"""How much the background itself varies: by place, and by what it looks like as it does."""

from typing import NamedTuple

import numpy as np
from numpy import float32
from scipy import ndimage

from robustmf._engine.jit import compiled
from robustmf._engine.state import record
from robustmf._video.model.filters import (
    enlarged,
    flat,
    halved,
    known,
    known_or,
    quantile,
    smoothed,
)
from robustmf._video.tuning import TUNING

# Noise is also learned by brightness, in this many bands of this many grey levels.
BANDS, BAND_WIDTH = 40, 8
_FLOOR = float32(TUNING.least_noise**2)


@record("video.noise")
class Noise(NamedTuple):
    variance: np.ndarray  # (2, height, width): of brightness, and of chroma
    # Of brightness, by how bright the pixel is. Foam, glints and gaps in leaves turn up in new
    # places, but they look as they did elsewhere.
    by_band: np.ndarray


def first_noise(frames: np.ndarray, expected: np.ndarray, mismatch: np.ndarray) -> Noise:
    """The noise before any pixel has a label: the usual misfit, as far as that is no object's.

    A slow object's misfit is narrow and changes little from one frame to the next. A crowd's is
    far beyond the `mismatch` of the frames that show the ground, and unlike that of leaves in a
    gust, it does not cancel out between neighbours.
    """
    residuals = frames - expected
    squares = halved(_squared(residuals))
    usual = 2 * _usual(squares)
    side = 2 * int(TUNING.wide_area * np.sqrt(usual[0].size) / 2) + 1
    wide, long = (ndimage.grey_opening(usual, (1, *size)) for size in ((side, side), (3, 2 * side)))
    believed = np.maximum(wide, long)
    if len(frames) > 1:
        steps = halved(_squared(residuals[1:] - residuals[:-1]))
        believed = np.maximum(believed, _usual(steps, TUNING.step_share))

    shape = frames.shape[2:]
    left, whole = _usual(_squared(halved(residuals, 3))), _usual(halved(squares, 2))
    coherence = left.sum(axis=0) / (whole.sum(axis=0) + _FLOOR)
    cancelling = enlarged(np.clip(2 - 2 * coherence / TUNING.coherence, 0, 1), shape)
    variance = enlarged(np.minimum(usual, believed), shape)
    around = np.exp(enlarged(smoothed(halved(np.log(mismatch), 3)), shape))
    cap = known_or(TUNING.restless_cap * around, np.inf) ** 2
    variance = np.maximum(np.minimum(variance, cap), cancelling * variance)
    variance += _FLOOR + (TUNING.unknown_noise / len(frames)) ** 2
    return Noise(variance, np.full(BANDS, np.median(variance[0, ::3, ::3]), float32))


def _usual(squares: np.ndarray, share: float = 1 / 2) -> np.ndarray:
    return smoothed(known_or(quantile(squares, share), 0))


def revised_noise(
    noise: Noise, frames: np.ndarray, expected: np.ndarray, clear: np.ndarray, rank: int
) -> Noise:
    """Learn from the pixels that are `clear` (one, and otherwise zero) of objects."""
    squares = _squared(frames - expected)
    limits = TUNING.noise_cutoff**2 * noise.variance
    sums = smoothed(_capped_sums(flat(squares), flat(clear), flat(limits)).reshape(limits.shape), 2)
    count = smoothed(clear.sum(axis=0), 2)
    # The fit takes rank / count of the noise out of these frames, and adds as much to new ones.
    sums *= 1 + 2 * rank / (count + rank)
    earlier = TUNING.remembered_frames
    variance = (sums + _FLOOR * count + earlier * noise.variance) / (count + earlier)

    # At the rim of a canvas, few frames may have seen a place.
    variance += (
        TUNING.unknown_noise
        / np.maximum((frames[:, 0] == frames[:, 0]).sum(axis=0, dtype=float32), 1)
    ) ** 2 / 2

    seen, square, weights = (
        np.nan_to_num(part[:, 1::3, 1::3].ravel()) for part in (frames[:, 0], squares[:, 0], clear)
    )
    bands = np.clip(seen / BAND_WIDTH, 0, BANDS - 1).astype(np.intp)
    total, counts = (np.bincount(bands, w, BANDS) for w in (weights * square, weights))
    # A brightness that the background seldom has may be that of a missed object.
    by_band = total / (counts + counts.sum() / BANDS + 1) + _FLOOR
    return Noise(variance, by_band.astype(float32))


@compiled
def _squared(residuals: np.ndarray) -> np.ndarray:
    """(frames, 2, height, width): in brightness and in chroma."""
    count, _, height, width = residuals.shape
    out, planes = np.empty((count, 2, height * width), float32), residuals.reshape(count, 3, -1)
    for t in range(count):
        for j in range(height * width):
            out[t, 0, j] = planes[t, 0, j] ** 2
        for j in range(height * width):
            out[t, 1, j] = planes[t, 1, j] ** 2 + planes[t, 2, j] ** 2
    return out.reshape(count, 2, height, width)


@compiled
def _capped_sums(squares: np.ndarray, weights: np.ndarray, limits: np.ndarray) -> np.ndarray:
    sums = np.zeros(limits.shape, float32)
    for t in range(len(squares)):
        for kind in range(2):
            for j in range(limits.shape[1]):
                sums[kind, j] += weights[t, j] * min(known(squares[t, kind, j]), limits[kind, j])
    return sums
