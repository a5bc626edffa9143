"""The background as a low-rank matrix, fitted by EM together with the labels and the noise.

This is RobustPCA's alternation, on its weighted least-squares step. What video adds is the
weights, one for all of a pixel's planes, and a memory of the scene from one fit to the next.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import float32
from scipy import ndimage

from robustmf._engine.least_squares import Equations, Factor, Prior, solve
from robustmf._engine.state import record
from robustmf._video.camera.warps import warped
from robustmf._video.model.filters import Shape, flat, known_or, smoothed
from robustmf._video.model.labeller import Labeller
from robustmf._video.model.light import LIGHT_TERMS, Lighting, at_probes
from robustmf._video.model.noise import Noise, first_noise, revised_noise
from robustmf._video.model.start import Candidate, better_of, differing, likeliest_picture
from robustmf._video.model.steps import Steps
from robustmf._video.tuning import TUNING

# The last picture counts as this much of a frame, which keeps what no frame shows clearly.
_PICTURE_WEIGHT = 0.1
_DIMMEST = 0.1
# A mismatch that loses every contest, and is still finite.
_FORGOTTEN = 1e6


@record("video.background")
class Background(NamedTuple):
    basis: np.ndarray  # (1 + modes, 3, height, width): the picture, then its ways of changing
    noise: Noise
    # How loosely the picture recurs, in grey levels; NaN where the scene has never been seen.
    mismatch: np.ndarray

    def lighting(self) -> Lighting:
        return Lighting(self.basis, self.noise.variance.sum(axis=0))

    def labeller(self, sensitivity: float = 0.5, device: str = "cpu") -> Labeller:
        seen = ~np.isnan(self.mismatch)
        return Labeller.of(self.basis[0], self.noise, seen, device).at(sensitivity)

    def moved(self, warp: np.ndarray, canvas: Shape) -> "Background":
        """On a new canvas, which `warp` takes into the old."""
        picture, variance = (
            warped(p, warp, canvas, np.inf) for p in (self.basis[0], self.noise[0])
        )
        mismatch = warped(self.mismatch[None], warp, canvas, 0)[0]
        return Background(picture[None], self.noise._replace(variance=variance), mismatch)

    def aged(self, frames: int, patience: float = TUNING.patience) -> "Background":
        """With a weaker claim to each place, until a later fit sees it again."""
        growth = math.exp(min(frames / patience, math.log(_FORGOTTEN)))
        return self._replace(mismatch=np.minimum(self.mismatch * growth, _FORGOTTEN))

    def given(self) -> "Background":
        """As the user's own picture: nothing displaces it, and its noise is yet to be learned."""
        noise = self.noise._replace(variance=0 * self.noise.variance)
        return Background(self.basis, noise, 0 * self.mismatch)


def fit_background(
    frames: np.ndarray,
    memory: Background | None,
    rounds: int,
    labeller_of: Callable[[Background], Labeller] = Background.labeller,
) -> Steps[Background]:
    """Fit (frames, 3, height, width) in order of time, in which NaN is missing.

    It takes more than `rounds` while much of the picture is neither clear nor marked, as under a
    change of light that the modes have only begun to learn.
    """
    background = yield from _start(frames, memory)
    frames = np.ascontiguousarray(frames[:: math.ceil(len(frames) / TUNING.window_sample / 1.5)])
    for done in range(1, TUNING.first_rounds + 1 if rounds else 0):
        lighting, labeller = background.lighting(), labeller_of(background)
        coordinates = lighting.project(frames)
        clear, unsure = np.empty_like(frames[:, 0]), 0
        for frame, own, out in zip(frames, coordinates, clear, strict=True):
            yield 3
            log_odds = labeller.log_odds(frame, lighting.render(own[None])[0])
            suspect = log_odds > TUNING.clear_odds
            out[...] = (smoothed(suspect, 2) == 0) & ~np.isnan(frame[0])
            unsure += int(np.count_nonzero(suspect) - np.count_nonzero(log_odds > 0))
        yield len(frames)
        basis = _revised_basis(background, frames, coordinates, clear)
        yield len(frames)
        lighting = background._replace(basis=basis).lighting()
        expected = lighting.render(lighting.project(frames))
        noise = revised_noise(background.noise, frames, expected, clear, len(basis))
        background = Background(basis, noise, background.mismatch)
        if done >= rounds and unsure < TUNING.unsure_share * clear.size:
            break
    return background


def _start(frames: np.ndarray, memory: Background | None) -> Steps[Background]:
    reference = _typical_frame(frames)
    if memory:
        reference = np.where(np.isnan(memory.mismatch), reference, memory.basis[0])
    loose = np.full(reference.shape[1:], TUNING.typical_chroma, float32)
    lighting = Lighting(reference[None], loose)
    coordinates = lighting.project(frames)
    evenly_lit = lighting.render(coordinates)
    np.subtract(frames, evenly_lit, out=evenly_lit)
    evenly_lit /= np.maximum(coordinates[:, :1, None, None], _DIMMEST)
    evenly_lit += reference
    yield len(frames)
    own = yield from likeliest_picture(evenly_lit, thorough=not memory)
    yield len(frames)
    picture, mismatch = own
    if memory:
        remembered = np.where(np.isnan(memory.mismatch), np.nan, memory.basis[0])
        picture, mismatch = better_of(Candidate(remembered, memory.mismatch), own)
    unseen = np.isnan(picture).any(axis=0)
    picture, mismatch = _filled(picture, unseen), np.where(unseen, np.nan, mismatch)
    yield len(frames)
    lighting = Lighting(known_or(own.picture, picture)[None], loose)
    few = frames[:: math.ceil(len(frames) / TUNING.window_sample / 1.5)]
    noise = first_noise(few, lighting.render(lighting.project(few)), own.mismatch)
    if not memory:
        return Background(picture[None], noise, mismatch)
    # Where the scene is hidden or has not been seen before, only one of the two knows its noise.
    hidden = differing(own, Candidate(picture, mismatch))
    learned = np.where(np.isnan(memory.mismatch), 0, memory.noise.variance)
    variance = np.where(hidden & (learned > 0), learned, np.maximum(learned, noise.variance))
    noise = Noise(variance, np.maximum(memory.noise.by_band, noise.by_band))
    return Background(np.r_[picture[None], memory.basis[1:]], noise, mismatch)


def _typical_frame(frames: np.ndarray) -> np.ndarray:
    """The frame that has most in common with the others, with its gaps filled from them."""
    readings = at_probes(frames[:, 0])
    agreement = np.nansum(1 / (abs(readings[:, None] - readings) + TUNING.distinct), axis=(1, 2))
    order = np.argsort(-agreement)
    typical = frames[order[0]].copy()
    for other in order[1:]:
        if not (gaps := np.isnan(typical)).any():
            break
        np.copyto(typical, frames[other], where=gaps)
    return np.nan_to_num(typical)


def _filled(picture: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    if unseen.all() or not unseen.any():
        return np.nan_to_num(picture)
    nearest = ndimage.distance_transform_edt(unseen, return_distances=False, return_indices=True)
    return np.ascontiguousarray(picture[:, nearest[0], nearest[1]])


def _revised_basis(
    background: Background, frames: np.ndarray, coordinates: np.ndarray, clear: np.ndarray
) -> np.ndarray:
    """The picture and its modes, given the frames' light and the pixels that are clear."""
    light = coordinates[:, :LIGHT_TERMS]
    lighting = background._replace(basis=background.basis[:1]).lighting()
    departures = lighting.render(light)
    np.subtract(frames, departures, out=departures)
    np.copyto(departures, 0, where=(clear == 0)[:, None])

    deviation = np.sqrt(at_probes(background.noise.variance[0]))
    # Behind an object the earlier modes stand in, or its hole would pass for noise.
    guesses = np.tensordot(coordinates[:, LIGHT_TERMS:], at_probes(background.basis[1:]), 1)
    readings = np.where(at_probes(clear)[:, None] > 0, at_probes(departures), guesses) / deviation
    variances, modes = _leading_modes(readings.reshape(len(frames), -1))
    known = Factor(np.vstack([light[:, 0], modes], dtype=float32))
    gram = known.second_moments() @ flat(clear)
    basis = np.tensordot(known.mean, departures, 1)
    prior = Prior.independent(np.r_[_PICTURE_WEIGHT, 1 / variances])
    for plane in range(3):
        target = flat(basis)[:, plane]
        target[...] = solve(Equations(gram, target), prior).mean
    # The picture takes on the usual light, about which the next frames will vary.
    usual = np.median(light, axis=0, keepdims=True)
    if usual[0, 0] < _DIMMEST:
        usual = np.eye(1, LIGHT_TERMS, dtype=float32)
    basis[0] = lighting.render(usual)[0] + usual[0, 0] * basis[0]
    return basis


def _leading_modes(departures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ways in which standardised readings vary together, as variances and (modes, frames).

    Water and leaves have many modes of like size, which predict a new frame no better than noise
    does. Only those that tower over the rest are kept.
    """
    departures = departures - departures.mean(axis=0)
    variances, modes = np.linalg.eigh(departures @ departures.T / departures.size)
    least = max(TUNING.mode_margin * np.median(variances), TUNING.least_mode)
    kept = np.flatnonzero(variances > least)[::-1][: min(TUNING.most_modes, len(departures) // 4)]
    return variances[kept], modes.T[kept] * np.sqrt(len(departures))
