"""The background as a low-rank matrix, fitted by EM together with the labels and the noise.

This is RobustPCA's alternation, on its weighted least-squares step. What video adds is the
weights, one for all of a pixel's planes, and a memory of the scene from one fit to the next.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy
from numpy import float32

from robustmf._engine.jit import compiled
from robustmf._engine.least_squares import Equations, Factor, Prior, solve
from robustmf._engine.state import record
from robustmf._video.camera.warps import warped
from robustmf._video.model.filters import Shape, flat, known, known_or, smoothed
from robustmf._video.model.labeller import Labeller
from robustmf._video.model.light import LIGHT_TERMS, Lighting, at_probes
from robustmf._video.model.noise import Noise, first_noise, revised_noise
from robustmf._video.model.start import Candidate, better_of, differing, likeliest_picture
from robustmf._video.model.steps import Steps, finished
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
        parts = self.basis[0], self.noise.variance, self.noise.unrest[None]
        picture, variance, (unrest,) = (warped(part, warp, canvas, np.inf) for part in parts)
        mismatch = warped(self.mismatch[None], warp, canvas, 0)[0]
        return Background(picture[None], Noise(variance, self.noise.by_band, unrest), mismatch)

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
    span: float,
    memory: Background | None,
    rounds: int,
    labeller_of: Callable[[Background], Labeller] = Background.labeller,
) -> Steps[Background]:
    """Fit (frames, 3, height, width) in order of time, in which NaN is missing.

    They are a sample of `span` frames. It takes more than `rounds` while their backgrounds keep
    moving, as under a change of light that the modes have only begun to learn.
    """
    background = yield from _start(frames, span, memory)
    frames = _few(frames)
    for done in range(1, TUNING.most_rounds + 1 if rounds else 0):
        lighting, labeller = background.lighting(), labeller_of(background)
        coordinates, clear = lighting.project(frames), np.empty_like(frames[:, 0])
        for frame, own, out in zip(frames, coordinates, clear, strict=True):
            yield 3
            suspect = labeller.log_odds(frame, lighting.render(own)) > TUNING.clear_odds
            out[...] = (smoothed(suspect, 2) == 0) & ~np.isnan(frame[0])
        yield len(frames)
        before = lighting.probed(frames, coordinates)
        basis = _revised_basis(background, frames, coordinates, clear)
        yield len(frames)
        lighting = background._replace(basis=basis).lighting()
        coordinates = lighting.project(frames)
        residuals = lighting.residuals(frames, coordinates)
        noise = revised_noise(background.noise, frames, residuals, clear, len(basis))
        background = Background(basis, noise, background.mismatch)
        moves = (lighting.probed(frames, coordinates) - before)[:, 0] ** 2
        moved = np.mean(moves > TUNING.settled**2 * at_probes(noise.variance[0]))
        if done >= rounds and moved < TUNING.unsure_share:
            break
    return background


def rough_picture(frames: np.ndarray) -> np.ndarray:
    """The scene's brightness, well enough to know other frames of it by."""
    picture = finished(_own_picture(frames, None, thorough=False)).picture
    return _filled(picture, np.isnan(picture).any(axis=0))[:1]


def _own_picture(frames: np.ndarray, memory: Background | None, thorough: bool) -> Steps[Candidate]:
    """What these frames alone say, in the memory's light if there is one."""
    reference = _typical_frame(frames)
    if memory:
        reference = np.where(np.isnan(memory.mismatch), reference, memory.basis[0])
    lighting = _loose_lighting(reference)
    coordinates = lighting.project(frames)
    evenly_lit, residuals = np.empty_like(frames), lighting.residuals(frames, coordinates)
    for out, residual, gain in zip(evenly_lit, residuals, coordinates[:, 0], strict=True):
        residual *= 1 / max(gain, _DIMMEST)
        np.add(residual, reference, out=out)
    yield len(frames)
    return (yield from likeliest_picture(evenly_lit, thorough))


def _loose_lighting(picture: np.ndarray) -> Lighting:
    return Lighting(picture[None], np.full(picture.shape[1:], TUNING.unknown_noise, float32))


def _few(frames: np.ndarray) -> np.ndarray:
    """Labels and noise need fewer frames than the search for a place's one clear moment does."""
    return frames[:: math.ceil(len(frames) / TUNING.window_sample / 1.5)]


def _start(frames: np.ndarray, span: float, memory: Background | None) -> Steps[Background]:
    own = yield from _own_picture(frames, memory, thorough=not memory)
    yield len(frames)
    picture, mismatch = own
    if memory:
        remembered = np.where(np.isnan(memory.mismatch), np.nan, memory.basis[0])
        picture, mismatch = better_of(Candidate(remembered, memory.mismatch), own)
    unseen = np.isnan(picture).any(axis=0)
    picture, mismatch = _filled(picture, unseen), np.where(unseen, np.nan, mismatch)
    yield len(frames)
    lighting = _loose_lighting(known_or(own.picture, picture))
    noise = first_noise(lighting.residuals(_few(frames)), own.mismatch)
    # Over a second or two, a slow walker is as restless as a twig.
    earlier = memory.noise.unrest if memory else 0
    trust = float32(min(span / TUNING.restless_frames, 1) ** 4)
    noise = noise._replace(unrest=trust * noise.unrest + (1 - trust) * earlier)
    if not memory:
        return Background(picture[None], noise, mismatch)
    # Where the scene is hidden or has not been seen before, only one of the two knows its noise.
    hidden = differing(own, Candidate(picture, mismatch))
    learned = np.where(np.isnan(memory.mismatch), 0, memory.noise.variance)
    variance = np.where(hidden & (learned > 0), learned, np.maximum(learned, noise.variance))
    # Someone who stands and stirs is no part of the scene's unrest.
    unrest = np.where(smoothed(hidden, 6) > 0, np.minimum(noise.unrest, earlier), noise.unrest)
    noise = Noise(variance, np.maximum(memory.noise.by_band, noise.by_band), unrest)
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
    nearest = scipy.ndimage.distance_transform_edt(
        unseen, return_distances=False, return_indices=True
    )
    return np.ascontiguousarray(picture[:, nearest[0], nearest[1]])


def _revised_basis(
    background: Background, frames: np.ndarray, coordinates: np.ndarray, clear: np.ndarray
) -> np.ndarray:
    """The picture and its modes, given the frames' light and the pixels that are clear."""
    light = coordinates[:, :LIGHT_TERMS]
    lighting = background._replace(basis=background.basis[:1]).lighting()
    deviation = np.sqrt(at_probes(background.noise.variance[0]))
    # Behind an object the earlier modes stand in, or its hole would pass for noise.
    guesses = np.tensordot(coordinates[:, LIGHT_TERMS:], at_probes(background.basis[1:]), 1)
    readings = (
        np.where(at_probes(clear)[:, None] > 0, lighting.probed(frames, light), guesses) / deviation
    )
    variances, modes = _leading_modes(readings.reshape(len(frames), -1))
    given = Factor(np.vstack([light[:, 0], modes], dtype=float32))
    gram = given.second_moments() @ flat(clear)
    basis = np.zeros((len(given.mean), *frames.shape[1:]), float32)
    amounts = np.ascontiguousarray(given.mean.T)
    for residual, weights, own in zip(
        lighting.residuals(frames, light), clear, amounts, strict=True
    ):
        _add_weighted(flat(basis), flat(residual), flat(weights), own)
    prior = Prior.independent(np.r_[_PICTURE_WEIGHT, 1 / variances])
    for plane in range(3):
        target = flat(basis)[:, plane]
        target[...] = solve(Equations(gram, target), prior).mean
    # The picture takes on the usual light, about which the next frames will vary.
    usual = np.median(light, axis=0)
    if usual[0] < _DIMMEST:
        usual = np.eye(LIGHT_TERMS, dtype=float32)[0]
    basis[0] = lighting.render(usual) + usual[0] * basis[0]
    return basis


@compiled
def _add_weighted(
    sums: np.ndarray, residual: np.ndarray, weights: np.ndarray, amounts: np.ndarray
) -> None:
    for k in range(len(sums)):
        amount = amounts[k]
        for plane in range(3):
            for j in range(len(weights)):
                sums[k, plane, j] += amount * weights[j] * known(residual[plane, j])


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
