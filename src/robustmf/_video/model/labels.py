"""From misfits to labels: each pixel's own evidence, then a mean-field Ising prior.

The field links blocks of 2 x 2 pixels within a frame. It does not link frames: the fit sees frames
that are far apart, and an object may move by its own width between two.
"""

import numpy as np

from robustmf._engine.portable import Array, like
from robustmf._video.model import foreground
from robustmf._video.model.filters import enlarged, flat, halved, smoothed
from robustmf._video.model.noise import Noise
from robustmf._video.model.shade import NO_SHADE, Shade

# The sum of squared standard scores at which a pixel alone is as likely object as background.
THRESHOLD = np.float32(4)
# The log-odds that unanimous neighbours give a block, and a pixel.
BLOCK_COUPLING, PIXEL_COUPLING = np.float32(5), np.float32(2.7)
# The fit's field is looser: there a speck of false foreground costs less than a missed limb.
FIT_COUPLING = np.float32(4)
FIELD_ROUNDS = 3
_LARGE_PICTURE = 50_000
# Past this share of a frame, foreground is tested for this correlation with the background.
_WIDE, _SAME_TEXTURE = 0.08, 0.9


def misfits_of(
    frames: Array, background: Array, shade: Shade = NO_SHADE, out: Array = None
) -> Array:
    """(frames, 2 or 3, height, width): in brightness, in texture and in any chroma."""
    count, planes, height, width = frames.shape
    if out is None:
        out = np.empty_like(frames, shape=(count, min(planes + 1, 3), height, width))
    foreground.measure_misfits(
        flat(out), flat(frames), flat(background), like(out, shade.tint), width
    )
    return out


def evidence_of(
    frames: Array, misfits: Array, noise: Noise, strictness: Array, shade: Shade = NO_SHADE
) -> Array:
    """Each pixel's own log-odds of foreground. `strictness` scales each frame's threshold."""
    evidence = np.empty_like(frames, shape=(len(frames), *frames.shape[2:]))
    foreground.weigh_misfits(
        flat(evidence),
        flat(misfits),
        flat(frames),
        flat(noise.tolerance),
        noise.by_band,
        THRESHOLD * strictness,
        np.float32(noise.haze),
        np.float32(shade.darkest),
    )
    return evidence


def log_odds_of(evidence: Array) -> Array:
    """Of foreground: half a pixel's own evidence, half its block's, and the field's pull."""
    blocks, support = _field(evidence, BLOCK_COUPLING)
    support *= 2 * PIXEL_COUPLING
    support += blocks
    log_odds = smoothed(evidence)
    log_odds += enlarged(support, evidence.shape[1:])
    log_odds *= np.float32(0.5)
    return log_odds


def objects_in(evidence: Array) -> Array:
    """One for each block of foreground and zero for the others."""
    blocks, support = _field(evidence, FIT_COUPLING)
    return (blocks > -PIXEL_COUPLING * support).astype(np.float32)


def opaque(objects: Array, frames: Array, background: Array) -> Array:
    """Leave out the wide objects that show the background's texture: they are a change of light."""
    wide = np.flatnonzero(objects.mean(axis=(1, 2)) > _WIDE)
    if not len(wide):
        return objects
    seen, expected = (
        np.nan_to_num(blocks - smoothed(blocks)) * objects[wide]
        for blocks in (halved(frames[wide, 0]), halved(background[wide, 0]))
    )
    shared, first, second = (
        smoothed(halved(product), 2) for product in (seen * expected, seen**2, expected**2)
    )
    correlation = enlarged(shared / np.sqrt(first * second + 0.01), objects.shape[1:])
    objects = objects.copy()
    objects[wide] *= correlation < _SAME_TEXTURE
    return objects


def _field(evidence: Array, coupling: np.float32) -> tuple[Array, Array]:
    """Each block's evidence, and the mean vote, from -1 to 1, of the blocks around it."""
    reach = 2 + (evidence[0].size > _LARGE_PICTURE)
    blocks = halved(evidence)
    votes, first = np.empty_like(blocks), smoothed(blocks).ravel()
    foreground.cast_votes(votes.ravel(), first, first, np.float32(0))
    for _ in range(FIELD_ROUNDS - 1):
        support = smoothed(votes, reach)
        foreground.cast_votes(votes.ravel(), blocks.ravel(), support.ravel(), coupling)
    return blocks, smoothed(votes, reach)
