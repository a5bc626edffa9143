"""How much the background itself varies: by place, and by what it looks like as it does."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy import float32

from robustmf._engine.jit import compiled
from robustmf._engine.state import record
from robustmf._video.model.filters import (
    enlarged,
    flat,
    halved,
    known,
    known_or,
    opened,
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
    # How much the brightness around each place changes from frame to frame, objects and all, in
    # its calmest tenth of the time. A twig that swings looks like an object, but never leaves.
    unrest: np.ndarray

    @staticmethod
    def migrated(saved: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Format 2 has no unrest."""
        return {"unrest": np.zeros_like(saved["variance"][0])} | saved


def first_noise(residuals: Iterable[np.ndarray], mismatch: np.ndarray) -> Noise:
    """The noise before any pixel has a label: the usual misfit, as far as that is no object's.

    A slow object's misfit is narrow and changes little from one frame to the next. A crowd's is
    far beyond the `mismatch` of the frames that show the ground, and unlike that of leaves in a
    gust, it does not cancel out between neighbours.
    """
    squares, steps, means, before = [], [], [], None
    for residual in residuals:
        squares.append(halved(_squared(residual)))
        means.append(_squared(halved(residual, 3)))
        if before is not None:
            steps.append(halved(_squared(np.subtract(residual, before, out=before))))
        before = residual
    usual = 2 * _usual(squares)
    side = 2 * int(TUNING.wide_area * np.sqrt(usual[0].size) / 2) + 1
    wide, long = opened(usual, (side, side)), opened(usual, (3, 2 * side + 1))
    believed = np.maximum(wide, long)
    unrest = np.zeros_like(usual[0])
    if steps:
        believed = np.maximum(believed, _usual(steps, TUNING.step_share))
        unrest = _usual([smoothed(halved(step[0])) for step in steps], TUNING.clear_share)

    shape = mismatch.shape
    left, whole = _usual(means), _usual([halved(square, 2) for square in squares])
    coherence = left.sum(axis=0) / (whole.sum(axis=0) + _FLOOR)
    cancelling = enlarged(np.clip(2 - 2 * coherence / TUNING.coherence, 0, 1), shape)
    around = enlarged(np.exp(smoothed(halved(np.log(mismatch), 3))), shape)
    cap = known_or(TUNING.restless_cap * around, np.inf) ** 2
    variance = enlarged(np.minimum(usual, believed), shape)
    variance = np.maximum(np.minimum(variance, cap), cancelling * variance)
    variance += _FLOOR + (TUNING.unknown_noise / len(squares)) ** 2
    by_band = np.full(BANDS, np.median(variance[0, ::3, ::3]), float32)
    return Noise(variance, by_band, enlarged(unrest, shape))


def _usual(squares: list[np.ndarray], share: float = 1 / 2) -> np.ndarray:
    return smoothed(known_or(quantile(np.array(squares), share), 0))


def revised_noise(
    noise: Noise, frames: np.ndarray, residuals: Iterable[np.ndarray], clear: np.ndarray, rank: int
) -> Noise:
    """Learn from the pixels that are `clear` (one, and otherwise zero) of objects."""
    limits, sums = TUNING.noise_cutoff**2 * noise.variance, np.zeros_like(noise.variance)
    seen, bands = np.zeros_like(sums[0]), np.zeros((2, BANDS))
    for frame, residual, weights in zip(frames, residuals, clear, strict=True):
        _tally(bands, *map(flat, (sums, seen, frame[0], _squared(residual), weights, limits)))
    sums, count = smoothed(sums, 2), smoothed(clear.sum(axis=0), 2)
    # The fit takes rank / count of the noise out of these frames, and adds as much to new ones.
    sums *= 1 + 2 * rank / (count + rank)
    earlier = TUNING.remembered_frames
    variance = (sums + _FLOOR * count + earlier * noise.variance) / (count + earlier)
    # At the rim of a canvas, few frames may have seen a place.
    variance += (TUNING.unknown_noise / np.maximum(seen, 1)) ** 2 / 2
    # A brightness that the background seldom has may be that of a missed object.
    total, counts = bands
    by_band = total / (counts + counts.sum() / BANDS + 1) + _FLOOR
    return Noise(variance, by_band.astype(float32), noise.unrest)


@compiled
def _squared(residual: np.ndarray) -> np.ndarray:
    """(2, height, width): in brightness and in chroma."""
    _, height, width = residual.shape
    out, planes = np.empty((2, height * width), float32), residual.reshape(3, -1)
    for j in range(height * width):
        out[0, j] = planes[0, j] ** 2
    for j in range(height * width):
        out[1, j] = planes[1, j] ** 2 + planes[2, j] ** 2
    return out.reshape(2, height, width)


@compiled
def _tally(
    bands: np.ndarray,
    sums: np.ndarray,
    seen: np.ndarray,
    brightness: np.ndarray,
    squares: np.ndarray,
    weights: np.ndarray,
    limits: np.ndarray,
) -> None:
    """Add a frame's capped squares by place, and a sample of them, with its count, by band."""
    for kind in range(2):
        for j in range(len(weights)):
            sums[kind, j] += weights[j] * min(known(squares[kind, j]), limits[kind, j])
    for j in range(len(weights)):
        seen[j] += float32(brightness[j] == brightness[j])
    for j in range(0, len(weights), 11):
        band = min(max(int(known(brightness[j]) / BAND_WIDTH), 0), BANDS - 1)
        bands[0, band] += weights[j] * known(squares[0, j])
        bands[1, band] += weights[j]
