"""Objects of one or two working pixels, which are too small for the network to see as regions."""

import numpy as np
from numpy import float32

from robustmf._engine.jit import compiled
from robustmf._video.tuning import TUNING

_SCORE, _CHANGE = float32(TUNING.speck_score**2), float32(TUNING.speck_change**2)
_REACH, _SURE = 3, float32(TUNING.outline_limit)


@compiled
def mark_specks(log_odds: np.ndarray, planes: np.ndarray, gain: float32) -> None:
    """Mark each pixel that is far beyond its noise, amid pixels that are within theirs.

    `planes` are those that the features are measured on, and so have a border.
    """
    height, width = log_odds.shape
    runs, score = planes.reshape(len(planes), -1), _SCORE / (gain * gain)
    changes, least = np.empty(runs.shape[1], float32), np.empty(runs.shape[1], float32)
    for j in range(len(changes)):
        color = (runs[1, j] - runs[4, j]) ** 2 + (runs[2, j] - runs[5, j]) ** 2
        changes[j] = (runs[0, j] - runs[3, j]) ** 2 + color
        least[j] = max(score * runs[6, j] ** 2, _CHANGE)
    for i in range(_REACH, height - _REACH):
        at, step = (i + 1) * (width + 2) + 1, _REACH * (width + 2)
        above, own, below = changes[at - step :], changes[at:], changes[at + step :]
        row, needed = log_odds[i, _REACH:], least[at + _REACH :]
        for j in range(width - 2 * _REACH):
            middle, right = j + _REACH, j + 2 * _REACH
            around = above[j] + above[middle] + above[right] + own[j] + own[right]
            around += below[j] + below[middle] + below[right]
            is_speck = (own[middle] > needed[j]) & (own[middle] > float32(4) * around)
            row[j] = max(row[j], _SURE) if is_speck else row[j]
