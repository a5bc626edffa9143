"""Objects of one or two working pixels, which are too small for the network to see as regions."""

import numpy as np
from numpy import float32

from robustmf._engine.jit import compiled, scalar
from robustmf._video.tuning import TUNING

_SCORE, _CHANGE = float32(TUNING.speck_score**2), float32(TUNING.speck_change**2)
_REACH, _SURE = 3, float32(TUNING.outline_limit)


@scalar
def _change(frame: np.ndarray, expected: np.ndarray, i: int, j: int) -> float32:
    color = (frame[1, i, j] - expected[1, i, j]) ** 2 + (frame[2, i, j] - expected[2, i, j]) ** 2
    return (frame[0, i, j] - expected[0, i, j]) ** 2 + color


@compiled
def mark_specks(
    log_odds: np.ndarray, frame: np.ndarray, expected: np.ndarray, deviation: np.ndarray
) -> None:
    """Mark each pixel that is far beyond its noise, amid pixels that are within theirs."""
    height, width = log_odds.shape
    excess = np.empty(width, float32)
    for i in range(_REACH, height - _REACH):
        for j in range(width):
            least = max(_SCORE * deviation[0, i, j] ** 2, _CHANGE)
            excess[j] = _change(frame, expected, i, j) / least
        for j in range(_REACH, width - _REACH):
            if excess[j] > 1 and log_odds[i, j] < _SURE:
                around = float32(0)
                for y in range(i - _REACH, i + _REACH + 1, _REACH):
                    for x in range(j - _REACH, j + _REACH + 1, _REACH):
                        around += _change(frame, expected, y, x) if y != i or x != j else 0
                if around < _change(frame, expected, i, j) / 4:
                    log_odds[i, j] = _SURE
