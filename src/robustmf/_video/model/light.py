"""How a frame lights the scene's picture: its side of the low-rank factorization.

A frame's coordinates are a gain that is quadratic over the picture (six terms), a black level,
a saturation, two tints, and then one for each learned mode.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy import float32

from robustmf._engine.jit import compiled
from robustmf._video.model.filters import flat, known
from robustmf._video.model.regression import reweighted_step
from robustmf._video.tuning import TUNING

LIGHT_TERMS = 10
_STEPS, _SHARE = 2, TUNING.probe_share
# Pixels that are lit at a time, so that they stay in the first cache.
_RUN = 1024
_GAINS = np.r_[0, 2 ** np.linspace(-2, 2, 33)].astype(float32)
# The two-dimensional golden ratio, whose multiples cover a square evenly.
_PLASTIC = 1.324717957244746


def at_probes(pictures: np.ndarray) -> np.ndarray:
    """(..., height, width) to (..., probes): a few hundred well-spread pixels."""
    probes = _probes(*pictures.shape[-2:])
    if pictures.flags.c_contiguous:
        return flat(pictures).take(probes, axis=-1)
    return np.ascontiguousarray(flat(pictures)[..., probes])  # `take` would copy them all first.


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
        self._design, probed = np.empty((rank, 3, len(x)), float32), at_probes(basis)
        for unit, out in zip(np.eye(rank, dtype=float32), self._design, strict=True):
            _light(out, unit, probed, places)
        picture = self._design[0]
        self._precision = 1 / (at_probes(variance) + (TUNING.light_slack * picture[0]) ** 2)
        wide, narrow = TUNING.exposure_spread, TUNING.shading_spread
        spreads = [wide, *[narrow] * 5, 255 * narrow, wide, narrow, narrow]
        self._prior = np.r_[spreads, np.ones(len(basis) - 1)] ** -2

    def project(self, frames: np.ndarray) -> np.ndarray:
        """Each frame's coordinates, unmoved by its objects."""
        return _project(at_probes(frames), self._design, self._precision, self._prior)

    def probed(self, frames: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
        """The frames' residuals at the probes."""
        return at_probes(frames) - np.tensordot(coordinates, self._design, 1)

    def render(self, coordinates: np.ndarray) -> np.ndarray:
        """One frame's background."""
        out = np.empty(self.basis.shape[1:], float32)
        _light(out.reshape(3, -1), coordinates, flat(self.basis), _places(*out.shape[1:]))
        return out

    def residuals(
        self, frames: np.ndarray, coordinates: np.ndarray | None = None
    ) -> Iterator[np.ndarray]:
        """Each frame less its background. One at a time, they stay in the cache."""
        coordinates = self.project(frames) if coordinates is None else coordinates
        for frame, own in zip(frames, coordinates, strict=True):
            expected = self.render(own)
            yield np.subtract(frame, expected, out=expected)


@lru_cache(4)
def _places(height: int, width: int) -> np.ndarray:
    y, x = flat(np.indices((height, width)))
    return np.array([2 * x / width - 1, 2 * y / height - 1], float32)


@compiled
def _light(out: np.ndarray, c: np.ndarray, basis: np.ndarray, places: np.ndarray) -> None:
    c0, c1, c2, c3, c4, c5 = c[0], c[1], c[2], c[3], c[4], c[5]
    gains = np.empty(_RUN, float32)
    for at in range(0, out.shape[1], _RUN):
        x, y, brightness = places[0, at : at + _RUN], places[1, at:], basis[0, 0, at:]
        for j in range(len(x)):
            gains[j] = c0 + (c1 + c3 * x[j] + c4 * y[j]) * x[j] + (c2 + c5 * y[j]) * y[j]
        for plane in range(3):
            own, target, zero = basis[0, plane, at:], out[plane, at:], float32(0)
            black, saturation, tint = (zero, c[7], c[7 + plane]) if plane else (c[6], zero, zero)
            for j in range(len(x)):
                target[j] = (gains[j] + saturation) * own[j] + tint * brightness[j] + black
            for mode in range(1, len(basis)):
                amount, pattern = c[LIGHT_TERMS - 1 + mode], basis[mode, plane, at:]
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
    if _votes(seen, picture, float32(1), precision) > 2 / 3 * len(precision):
        return 1.0
    best, most = 1.0, -np.inf
    for gain in _GAINS:
        votes = _votes(seen, picture, gain, precision)
        score = votes / np.sqrt(1 + prior * (gain - 1) ** 2) + 1e-3 * (gain == 1)
        if score > most:
            best, most = gain, score
    return best
