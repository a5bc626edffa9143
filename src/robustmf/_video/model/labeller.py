"""Judging frames by a fitted background."""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32

from robustmf._engine.backends.cuda import to_device
from robustmf._engine.jit import compiled
from robustmf._engine.portable import Array, to_host
from robustmf._video.model import network
from robustmf._video.model.features import BRIGHTNESS_SCORE, CHROMA_SCORE, FEATURES, measure
from robustmf._video.model.filters import gradient_energy, known, quantile, smoothed
from robustmf._video.model.noise import Noise
from robustmf._video.model.regression import robust_scale
from robustmf._video.model.specks import mark_specks
from robustmf._video.tuning import TUNING

# The log-odds of a pixel that is missing, or in which nothing has changed.
QUIET = float32(-8)
_CELL, _STEP, _MOST_EXCESS = 4, 7, TUNING.most_excess


class Labeller(NamedTuple):
    """What `features.measure` needs of a scene, and where the network runs."""

    deviation: np.ndarray
    by_band: np.ndarray
    scales: np.ndarray
    device: str

    @staticmethod
    def of(picture: np.ndarray, noise: Noise, seen: np.ndarray, device: str) -> "Labeller":
        deviation = np.sqrt(noise.variance)
        quiet = quantile(deviation[0, ::3, ::3].ravel(), 1 / 4)
        contrast = 2 * np.sqrt(gradient_energy(picture[0]).mean()) + quiet
        # Nothing can be said against a background that was never seen.
        deviation[:, ~seen] = 1e4
        scales = np.array([contrast, quiet, 1], float32)
        return Labeller(deviation, np.sqrt(noise.by_band), scales, device)

    def at(self, sensitivity: float) -> "Labeller":
        gain = TUNING.sensitivity_range ** (2 * sensitivity - 1)
        scales = np.array([*self.scales[:2], gain], float32)
        return self._replace(scales=scales, by_band=self.by_band * float32(_headroom(gain)))

    def features(self, frame: np.ndarray, expected: np.ndarray, deviation: np.ndarray) -> Array:
        arrays = [frame, expected, deviation, self.by_band, self.scales]
        arrays = list(map(to_device, arrays)) if self.device == "cuda" else arrays
        _, height, width = frame.shape
        features = np.zeros((FEATURES, height + 2, width + 2), float32, like=arrays[0])
        measure(features, *arrays)
        return features

    def log_odds(self, frame: np.ndarray, expected: np.ndarray, specks: bool = False) -> np.ndarray:
        """Of foreground, at each pixel. The network skips the rows and columns that are quiet."""
        excess, gain = _excess(frame[0], expected[0], self.deviation[0]), self.scales[2]
        excess *= _headroom(gain)
        least = float32(TUNING.least_score * (excess / gain) ** 2)
        rows, columns = _busy_lines(frame, expected, self.deviation, least, TUNING.margin)
        log_odds = np.full(frame.shape[1:], QUIET, float32)
        if len(rows):
            seen, usual, noise = (
                _taken(p, rows, columns) for p in (frame, expected, self.deviation)
            )
            noise *= excess
            features = self.features(seen, usual, noise)
            found = to_host(network.log_odds_of(features))
            # This clears the thin rims that the network leaves around sharp shadows.
            found = (found + smoothed(found)) / 2
            found += TUNING.bias + TUNING.sensitivity_odds * math.log(min(gain, 1))
            if gain > 1:  # What the network takes for a change of light now counts too.
                beyond = to_host(np.maximum(features[BRIGHTNESS_SCORE], features[CHROMA_SCORE]))
                found += TUNING.keen_odds * math.log(gain) * smoothed(beyond[1:-1, 1:-1]) ** 2
            if specks:
                mark_specks(found, seen, usual, noise / gain)
            _put(log_odds, rows, columns, found, frame[0])
        return log_odds


def _headroom(gain: float) -> float:
    """A factor on the noise, of which a high sensitivity must stay clear."""
    return max(gain, 1) ** 0.75


@compiled
def _excess(seen: np.ndarray, expected: np.ndarray, deviation: np.ndarray) -> float32:
    """How far even the best third of a frame is beyond the noise, as a factor on that.

    It rises when the whole frame is blurred or the wind gets up, but not for an object.
    """
    scores = np.empty((len(seen) // _STEP + 1) * (seen.shape[1] // _STEP + 1), float32)
    count = 0
    for i in range(len(seen) % _STEP // 2, len(seen), _STEP):
        for j in range(seen.shape[1] % _STEP // 2, seen.shape[1], _STEP):
            # A third of a normal variable's squares are under a fifth, and the scale starts at one.
            scores[count] = 5 * ((seen[i, j] - expected[i, j]) / deviation[i, j]) ** 2
            count += 1
    return float32(min(math.sqrt(robust_scale(scores[:count], float32(1 / 3))), _MOST_EXCESS))


@compiled
def _busy_lines(
    frame: np.ndarray, expected: np.ndarray, deviation: np.ndarray, least: float32, margin: int
) -> tuple[np.ndarray, np.ndarray]:
    _, height, width = frame.shape
    rows, columns = np.zeros(height, np.bool_), np.zeros(width, np.bool_)
    scores = np.zeros(width + _CELL, float32)
    for top in range(0, height, _CELL):
        for j in range(width):
            scores[j] = 0
        for i in range(top, min(top + _CELL, height)):
            for j in range(width):
                color = (frame[1, i, j] - expected[1, i, j]) ** 2
                color += (frame[2, i, j] - expected[2, i, j]) ** 2
                brightness = (frame[0, i, j] - expected[0, i, j]) ** 2
                first, second = deviation[0, i, j] ** 2, deviation[1, i, j] ** 2
                scores[j] += known((brightness * second + color * first) / (first * second))
        for left in range(0, width, _CELL):
            total = float32(0)
            for j in range(_CELL):
                total += scores[left + j]
            if total > least * _CELL**2:
                for i in range(max(top - margin, 0), min(top + _CELL + margin, height)):
                    rows[i] = True
                for j in range(max(left - margin, 0), min(left + _CELL + margin, width)):
                    columns[j] = True
    return _runs(rows), _runs(columns)


@compiled
def _runs(chosen: np.ndarray) -> np.ndarray:
    """For each run of chosen lines: its first line, its first among the chosen, and its length."""
    runs, count, total = np.zeros((len(chosen), 3), np.uint64), 0, 0
    for index in range(len(chosen)):
        if chosen[index]:
            if not (index and chosen[index - 1]):
                runs[count, 0], runs[count, 1] = index, total
                count += 1
            runs[count - 1, 2] += 1
            total += 1
    return runs[:count]


@compiled
def _taken(planes: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    height, width = int(rows[-1, 1] + rows[-1, 2]), int(columns[-1, 1] + columns[-1, 2])
    out = np.empty((len(planes), height, width), float32)
    for plane in range(len(planes)):
        for top, new_top, count in rows:
            for i in range(count):
                for run in range(len(columns)):
                    left, new_left = columns[run, 0], columns[run, 1]
                    for j in range(columns[run, 2]):
                        out[plane, new_top + i, new_left + j] = planes[plane, top + i, left + j]
    return out


@compiled
def _put(
    out: np.ndarray, rows: np.ndarray, columns: np.ndarray, values: np.ndarray, seen: np.ndarray
) -> None:
    for top, new_top, count in rows:
        for i in range(count):
            for run in range(len(columns)):
                left, new_left = columns[run, 0], columns[run, 1]
                for j in range(columns[run, 2]):
                    value = values[new_top + i, new_left + j]
                    out[top + i, left + j] = QUIET if np.isnan(seen[top + i, left + j]) else value
