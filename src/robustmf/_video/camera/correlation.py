"""Shifts of any size between two pictures, by phase correlation (Kuglin and Hines, 1975)."""

from functools import lru_cache

import numpy as np
from numpy import float32

from robustmf._video.model.filters import known_or, smoothed
from robustmf._video.tuning import TUNING

# One for a followed object, and one for the scene.
_PEAKS = 2
_AROUND = np.arange(-1, 2)


class Correlator:
    """Each layer of a scene makes a peak of its own, by its area more than by its contrast."""

    def __init__(self, picture: np.ndarray) -> None:
        self._spectrum = _spectrum(picture).conj()

    def shifts(self, other: np.ndarray) -> np.ndarray:
        """The likeliest (x, y) by which this picture has moved in the other, to a pixel."""
        cross = _spectrum(other) * self._spectrum
        power = abs(cross)
        surface = np.fft.irfft2(cross / (power + power.mean() + 1e-9), other.shape)
        size, peaks = np.array(other.shape), []
        for _ in range(_PEAKS):
            row, column = divmod(surface.argmax(), size[1])
            surface[(row + _AROUND[:, None]) % size[0], (column + _AROUND) % size[1]] = -np.inf
            peaks.append((row, column))
        return ((np.array(peaks) + size // 2) % size - size // 2)[:, ::-1]


def _spectrum(picture: np.ndarray) -> np.ndarray:
    texture = known_or(picture - smoothed(picture), 0)
    # Evening out the contrast keeps a sharp object from drowning a soft scene.
    texture /= smoothed(abs(texture), 2) + TUNING.least_noise
    return np.fft.rfft2(texture * _window(*picture.shape))


@lru_cache(4)
def _window(height: int, width: int) -> np.ndarray:
    return np.sqrt(np.outer(np.hanning(height), np.hanning(width))).astype(float32)
