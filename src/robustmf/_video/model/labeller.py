"""Judging frames by a fitted background."""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32

from robustmf._engine.backends.cuda import to_device
from robustmf._engine.portable import Array, to_host
from robustmf._video.model import network
from robustmf._video.model.busy import busy_lines, put_back, taken
from robustmf._video.model.features import BRIGHTNESS_SCORE, CHROMA_SCORE, FEATURES, measure
from robustmf._video.model.filters import flat, gradient_energy, quantile, smoothed
from robustmf._video.model.noise import Noise
from robustmf._video.model.specks import mark_specks
from robustmf._video.tuning import TUNING

# The log-odds of a pixel that is missing, or in which nothing has changed.
QUIET = float32(-8)


class Part(NamedTuple):
    """A frame's busy rows and columns, closed up."""

    rows: np.ndarray
    columns: np.ndarray
    planes: np.ndarray  # as `features.measure` takes them


class Labeller(NamedTuple):
    """What `features.measure` needs of a scene, and where the network runs."""

    deviation: np.ndarray
    alertness: np.ndarray
    by_band: np.ndarray
    scales: np.ndarray
    prior: np.ndarray  # log-odds, by place
    device: str

    @staticmethod
    def of(picture: np.ndarray, noise: Noise, seen: np.ndarray, device: str) -> "Labeller":
        deviation = np.sqrt(np.r_[noise.variance, noise.unrest[None] + TUNING.least_noise**2])
        quiet = quantile(deviation[0, ::3, ::3].ravel(), 1 / 4)
        contrast = 2 * np.sqrt(gradient_energy(picture[0]).mean()) + quiet
        spread = picture[0].std() + 2 * contrast
        alertness = 1 / np.sqrt(noise.variance + float32(TUNING.least_change * spread) ** 2)
        prior = float32(TUNING.bias) - _restless(deviation[2], spread) * float32(TUNING.unrest_odds)
        # Nothing can be said against a background that was never seen.
        deviation[:, ~seen], alertness[:, ~seen] = 1e4, 0
        scales = np.array([contrast, quiet, picture[0].mean(), spread, 1], float32)
        return Labeller(deviation, alertness, np.sqrt(noise.by_band), scales, prior, device)

    def at(self, sensitivity: float) -> "Labeller":
        gain = TUNING.sensitivity_range ** (2 * sensitivity - 1)
        if gain == 1:
            return self
        # A high sensitivity must stay clear of the noise.
        headroom = float32(max(gain, 1) ** 0.75)
        return self._replace(
            deviation=self.deviation * headroom,
            alertness=self.alertness * (gain / headroom),
            by_band=self.by_band * headroom,
            scales=np.array([*self.scales[:-1], gain], float32),
        )

    def busy_part(self, frame: np.ndarray, expected: np.ndarray) -> Part | None:
        rows, columns = busy_lines(frame, expected, self.alertness)
        if not len(rows):
            return None
        return Part(rows, columns, taken((frame, expected, self.deviation), rows, columns))

    def features(self, part: Part) -> Array:
        arrays = [flat(part.planes), self.by_band, self.scales]
        arrays = list(map(to_device, arrays)) if self.device == "cuda" else arrays
        features = np.empty((FEATURES, *part.planes.shape[1:]), float32, like=arrays[0])
        measure(flat(features), *arrays, features.shape[2])
        return features

    def log_odds(self, frame: np.ndarray, expected: np.ndarray, specks: bool = False) -> np.ndarray:
        """Of foreground, at each pixel."""
        log_odds, gain = np.full(frame.shape[1:], QUIET, float32), self.scales[-1]
        if part := self.busy_part(frame, expected):
            features = self.features(part)
            found = to_host(network.log_odds_of(features))
            if gain < 1:
                found += TUNING.sensitivity_odds * math.log(gain)
            if gain > 1:  # What the network takes for a change of light now counts too.
                beyond = to_host(np.maximum(features[BRIGHTNESS_SCORE], features[CHROMA_SCORE]))
                found += TUNING.keen_odds * math.log(gain) * smoothed(beyond[1:-1, 1:-1]) ** 2
            if specks:
                mark_specks(found, part.planes, gain)
            put_back(log_odds, part.rows, part.columns, found, self.prior, frame[0])
        return log_odds


def _restless(unrest: np.ndarray, spread: float) -> np.ndarray:
    """Near one where the scene is always astir, and far more than elsewhere, unlike in a crowd."""
    usual = math.hypot(
        TUNING.typical_unrest * spread, 2 * quantile(unrest[::3, ::3].ravel(), 1 / 2)
    )
    return 1 - 1 / (1 + np.square(np.square(unrest / float32(usual))))
