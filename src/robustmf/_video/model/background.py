"""The background as a low-rank matrix, fitted by EM together with the labels and the noise.

This is RobustPCA's alternation, on its weighted least-squares step. What video adds is the
weights: one label for all of a pixel's planes, and a margin of no weight around each object.
"""

from typing import Any, NamedTuple

import numpy as np

from robustmf._engine.least_squares import Equations, Factor, Prior, solve
from robustmf._engine.portable import Array, like
from robustmf._video.model import labels
from robustmf._video.model.filters import Shape, enlarged, flat, smoothed
from robustmf._video.model.noise import Noise, first_noise, revised_noise
from robustmf._video.model.probes import (
    EXPOSURE_PRECISION,
    Projection,
    at_probes,
    leading_modes,
    probed,
    project,
)
from robustmf._video.model.shade import Shade, learn_shade
from robustmf._video.model.start import first_background

MOST_MODES = 5
MOST_ROUNDS = 5
# The fit has converged when a round changes no more than this share of the foreground.
TOLERANCE = 0.05
# The last picture counts as this much of a frame, which keeps what no frame shows clearly.
_PICTURE_WEIGHT = 0.1


class Background(NamedTuple):
    basis: Array  # (rank, planes, height, width): the scene's picture, then its modes of change
    noise: Noise
    shade: Shade
    history: list[float]  # the share of the foreground that each round changed

    @property
    def shape(self) -> Shape:
        return self.basis.shape[2:]

    def project(self, frames: Array) -> Projection:
        return _project(probed(frames), self.basis, self.noise)

    def log_odds(self, frames: Array, projection: Projection, strictness: float) -> Array:
        """Of foreground, at each pixel of the frames."""
        misfits = labels.misfits_of(
            frames, rendered(projection.coordinates, self.basis), self.shade
        )
        evidence = labels.evidence_of(
            frames, misfits, self.noise, strictness * projection.doubt, self.shade
        )
        return labels.log_odds_of(evidence)

    def summary(self) -> dict[str, Any]:
        return {
            "rank": len(self.basis),
            "iterations": len(self.history),
            "converged": self.history[-1] <= TOLERANCE,
            "history": self.history,
        }


def rendered(coordinates: Array, basis: Array, out: Array = None) -> Array:
    """The frames that (rank, frames) coordinates stand for."""
    if out is None:
        out = np.empty_like(basis, shape=(coordinates.shape[1], *basis.shape[1:]))
    if len(basis) == 1:  # BLAS is slow at an outer product.
        return np.multiply(coordinates.reshape(-1, 1, 1, 1), basis, out=out)
    np.matmul(coordinates.T, basis.reshape(len(basis), -1), out=out.reshape(len(out), -1))
    return out


def fit_background(frames: Array, strictness: float = 1.0) -> Background:
    """Fit (frames, planes, height, width) grey levels, in which NaN is missing."""
    picture, fitted, (coordinates, doubt) = first_background(frames)
    # What a strict threshold misses must not become noise, nor what a lenient one is meant to find.
    strictness = min(strictness, 1.0)
    misfits, readings = labels.misfits_of(frames, fitted), probed(frames)
    seen = ~np.isnan(misfits[:, 0])
    values = frames if seen.all() else np.nan_to_num(frames)
    # A lower threshold lowers the floors in full, but stays well above the noise.
    noise = first_noise(frames, misfits, headroom=strictness**-0.75)
    evidence = labels.evidence_of(frames, misfits, noise, strictness * doubt)
    objects, history = labels.objects_in(evidence), list[float]()

    while not history or (len(history) < MOST_ROUNDS and history[-1] > TOLERANCE):
        clear = seen & (
            enlarged(smoothed(labels.opaque(objects, frames, fitted), 3), picture.shape[1:]) < 0.02
        )
        exposure = coordinates[:1]
        filled = np.where(at_probes(clear), readings, probed(fitted))
        departures = (filled - exposure.T * probed(picture[None])) / np.sqrt(_variance(noise))
        variances, modes = leading_modes(departures, min(MOST_MODES, len(frames) // 4))

        known = Factor(np.concatenate([exposure, like(frames, modes)]))
        trusted = (clear & (evidence < 0)).astype(np.float32)
        weighted_values = np.multiply(values, trusted[:, None], out=fitted)
        basis = _pixel_factor(known, variances, trusted, weighted_values, picture)
        picture = basis[0]
        coordinates, doubt = _project(readings, basis, noise)

        labels.misfits_of(frames, rendered(coordinates, basis, out=fitted), out=misfits)
        noise = revised_noise(noise, frames, misfits, clear.astype(np.float32), len(basis))
        evidence = labels.evidence_of(frames, misfits, noise, strictness * doubt)
        objects, before = labels.objects_in(evidence), objects
        # A hundredth of the picture is added, so that an empty scene converges too.
        history.append(float((objects != before).mean() / (objects.mean() + 0.01)))
    return Background(basis, noise, learn_shade(frames, fitted, smoothed(objects) > 0.9), history)


def _variance(noise: Noise) -> Array:
    return at_probes(noise.tolerance[0])


def _project(readings: Array, basis: Array, noise: Noise) -> Projection:
    precisions = np.r_[EXPOSURE_PRECISION, np.ones(len(basis) - 1)]
    return project(readings, probed(basis), _variance(noise), precisions)


def _pixel_factor(
    known: Factor, variances: np.ndarray, weights: Array, weighted_frames: Array, picture: Array
) -> Array:
    """The basis, given the frames' factor. A pixel's planes share their weights and Gram matrix."""
    gram = known.second_moments() @ flat(weights)
    basis = np.tensordot(known.mean, weighted_frames, 1)
    basis[0] += _PICTURE_WEIGHT * picture
    prior = Prior.independent(np.r_[_PICTURE_WEIGHT, 1 / variances])
    for plane in range(len(picture)):
        target = flat(basis)[:, plane]
        target[...] = solve(Equations(gram, target), prior).mean
    return basis
