"""How a frame lights the scene's picture: its side of the low-rank factorization.

A frame's coordinates are a gain that is quadratic over the picture (six terms), a black level,
a saturation, two tints, and then one for each learned mode.
"""

from functools import lru_cache

import numpy as np
from numpy import float32

from robustmf._engine.jit import compiled
from robustmf._video.model.filters import flat, known
from robustmf._video.model.regression import reweighted_step
from robustmf._video.tuning import TUNING

LIGHT_TERMS = 10
_STEPS, _SHARE = 3, TUNING.probe_share
_GAINS = np.r_[0, 2 ** np.linspace(-2, 2, 33)].astype(float32)
# The two-dimensional golden ratio, whose multiples cover a square evenly.
_PLASTIC = 1.324717957244746


def at_probes(pictures: np.ndarray) -> np.ndarray:
    """(..., height, width) to (..., probes): a few hundred well-spread pixels."""
    return flat(pictures).take(_probes(*pictures.shape[-2:]), axis=-1)


@lru_cache(8)
def _probes(height: int, width: int) -> np.ndarray:
    order = np.arange(min(TUNING.probes, height * width))
    rows, columns = order / _PLASTIC % 1 * height, order / _PLASTIC**2 % 1 * width
    return np.sort(rows.astype(np.intp) * width + columns.astype(np.intp))


class Lighting:
    """Finds and renders the background of frames, given (1 + modes, 3, height, width) `basis`."""

    def __init__(self, basis: np.ndarray, variance: np.ndarray) -> None:
        self.basis = basis
        rank = LIGHT_TERMS + len(basis) - 1
        height, width = basis.shape[2:]
        y, x = np.divmod(_probes(height, width), width)
        places = np.array([2 * x / width - 1, 2 * y / height - 1], float32)
        self._design = np.empty((rank, 3, len(x)), float32)
        for unit, out in zip(np.eye(rank, dtype=float32), self._design, strict=True):
            _light(out, unit, at_probes(basis), *places)
        picture = self._design[0]
        self._precision = 1 / (at_probes(variance) + (TUNING.light_slack * picture[0]) ** 2)
        wide, narrow = TUNING.exposure_spread, TUNING.shading_spread
        spreads = [wide, *[narrow] * 5, 255 * narrow, wide, narrow, narrow]
        self._prior = np.r_[spreads, np.ones(len(basis) - 1)] ** -2

    def project(self, frames: np.ndarray) -> np.ndarray:
        """Each frame's coordinates, unmoved by its objects."""
        return _project(at_probes(frames), self._design, self._precision, self._prior)

    def render(self, coordinates: np.ndarray) -> np.ndarray:
        shape = self.basis.shape[1:]
        out = np.empty((len(coordinates), *shape), float32)
        for each, frame in zip(coordinates, flat(out), strict=True):
            _light(frame, each, flat(self.basis), *_places(*shape[1:]))
        return out


@lru_cache(4)
def _places(height: int, width: int) -> np.ndarray:
    y, x = flat(np.indices((height, width)))
    return np.array([2 * x / width - 1, 2 * y / height - 1], float32)


@compiled
def _light(
    out: np.ndarray, coordinates: np.ndarray, basis: np.ndarray, x: np.ndarray, y: np.ndarray
) -> None:
    c, brightness = coordinates, basis[0, 0]
    c0, c1, c2, c3, c4, c5 = c[0], c[1], c[2], c[3], c[4], c[5]
    for plane in range(3):
        own, target = basis[0, plane], out[plane]
        black, gain = (c[6], c0) if plane == 0 else (float32(0), c0 + c[7])
        tint = float32(0) if plane == 0 else c[7 + plane]
        for j in range(len(x)):
            uneven = (c1 + c3 * x[j] + c4 * y[j]) * x[j] + (c2 + c5 * y[j]) * y[j]
            target[j] = (gain + uneven) * own[j] + tint * brightness[j] + black
        for mode in range(1, len(basis)):
            amount, pattern = c[LIGHT_TERMS - 1 + mode], basis[mode, plane]
            for j in range(len(x)):
                target[j] += amount * pattern[j]


@compiled
def _project(
    readings: np.ndarray, design: np.ndarray, precision: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    coordinates = np.zeros((len(readings), len(design)), float32)
    change = np.empty(design.shape[1:], float32)
    for t in range(len(readings)):
        for plane in range(3):
            for j in range(len(precision)):
                change[plane, j] = readings[t, plane, j] - design[0, plane, j]
        estimate = coordinates[t]
        estimate[0] = _likeliest_gain(readings[t], design[0], precision, prior[0]) - 1
        for _ in range(_STEPS):
            reweighted_step(estimate, design, change, precision, prior, _SHARE)
        for k in range(len(design)):
            for plane in range(3):
                for j in range(len(precision)):
                    change[plane, j] -= estimate[k] * design[k, plane, j]
        # The further the light is from the usual, the more of the scene must show that it is.
        needed = _SHARE / 2 + _SHARE * min(1.5 * abs(estimate[0]), 1)
        if _votes(change, change, float32(0), precision) < needed * len(precision):
            estimate[:] = 0
        estimate[0] += 1
    return coordinates


@compiled
def _votes(seen: np.ndarray, picture: np.ndarray, gain: float32, precision: np.ndarray) -> float32:
    """About how many probes match."""
    votes = float32(0)
    for j in range(len(precision)):
        misfit = float32(0)
        for plane in range(3):
            misfit += (seen[plane, j] - gain * picture[plane, j]) ** 2
        votes += known(float32(1) / (float32(1) + precision[j] * misfit))
    return votes


@compiled
def _likeliest_gain(
    seen: np.ndarray, picture: np.ndarray, precision: np.ndarray, prior: float
) -> float:
    """The gain that most probes agree with. In a crowd they are a minority, so search for it."""
    best, most = 1.0, -np.inf
    for gain in _GAINS:
        votes = _votes(seen, picture, gain, precision)
        score = votes / np.sqrt(1 + prior * (gain - 1) ** 2) + 1e-3 * (gain == 1)
        if score > most:
            best, most = gain, score
    return best
