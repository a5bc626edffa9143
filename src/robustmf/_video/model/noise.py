"""How much the background itself varies: by place, and by what it looks like as it does."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from robustmf._engine.portable import Array, like, to_host
from robustmf._video.model.filters import enlarged, flat, halved, over_time, quantile, smoothed
from robustmf._video.model.foreground import BAND_WIDTH, BANDS, BRIGHTNESS, TEXTURE, add_up_noise

# A misfit's tolerance is its variance times a factor, plus a floor for compression and blur.
_FACTORS, _FLOORS = (1.0, 1.1, 3.0), (9.0, 50.0, 50.0)
# In one round a squared misfit counts for at most this many variances.
_CUTOFF = np.float32(48)
# The variance over a wide area counts as this many frames in a pixel's own.
_POOLED_FRAMES = np.float32(3)


class Noise(NamedTuple):
    variance: Array  # (misfits, height, width)
    tolerance: Array  # what each squared misfit is divided by
    # Added to the tolerance of brightness by how bright the pixel is. Foam, glints and gaps in
    # leaves turn up in new places, but they look as they did elsewhere.
    by_band: Array
    haze: float  # the brightness that no shadow takes away
    headroom: float  # a factor on the variances in the tolerance

    @staticmethod
    def of(variance: Array, by_band: Array, haze: float, headroom: float = 1.0) -> "Noise":
        factors, floors = like(variance, [_FACTORS, _FLOORS])[:, : len(variance), None, None]
        tolerance = headroom * factors * variance + floors
        # The gradient at the ends of a row wraps around to the other side.
        tolerance[TEXTURE, :, 0] = tolerance[TEXTURE, :, -1] = 1e9
        return Noise(variance, tolerance, headroom * by_band, haze, headroom)


def first_noise(frames: Array, misfits: Array, headroom: float) -> Noise:
    """The noise before any pixel has a label, which a slow object must not pass for.

    A pixel's typical misfit is believed as far as it lasts through the calmest frames, as on a
    fountain, or spreads over a wide area, as on a gusty tree.
    """
    shape, brightness = misfits.shape[2:], misfits[:, BRIGHTNESS]
    squares = halved(misfits)
    squares[:, BRIGHTNESS] = halved(brightness**2)
    typical = 2 * smoothed(over_time(squares, 1 / 2, unseen=0))

    lasting = over_time(smoothed(halved(squares)), 1 / 6, unseen=0)
    side = 2 * int(0.12 * np.sqrt(lasting[0].size)) + 1
    widespread = like(frames, ndimage.grey_opening(to_host(halved(typical)), (1, side, side)))
    if len(frames) > 1:
        # Noise changes from one frame to the next. The misfit of a slow or still object does not.
        steps = smoothed(halved(np.square(brightness[1:] - brightness[:-1]), 2))
        lasting *= _share(1.2 * over_time(steps, 1 / 5, unseen=0), lasting[BRIGHTNESS]) ** 3
        widespread *= _share(6 * over_time(steps, 1 / 2, unseen=0), widespread[BRIGHTNESS]) ** 3

    believed = 4 / 3 * np.maximum(lasting, widespread)
    variance = np.minimum(enlarged(typical, shape), enlarged(believed, shape))
    darkest = np.nan_to_num(quantile(to_host(frames[:, 0, ::7, ::7]).ravel(), 0.003))
    return Noise.of(variance, like(frames, np.zeros(BANDS)), 0.8 * float(darkest), headroom)


def _share(part: Array, whole: Array) -> Array:
    return np.minimum(part / (whole + 1e-3), 1)


def revised_noise(noise: Noise, frames: Array, misfits: Array, clear: Array, rank: int) -> Noise:
    """Learn from the pixels that are `clear` (one, and otherwise zero) of objects."""
    kinds, shape = len(noise.variance), clear.shape[1:]
    sums = np.zeros_like(frames, shape=(kinds + 1, *shape))
    add_up_noise(
        flat(sums[:kinds]), flat(misfits), flat(clear), flat(_CUTOFF * (noise.variance + 4))
    )
    sums[kinds] = clear.sum(axis=0)

    near, far = smoothed(sums, 2), smoothed(halved(sums, 3), 2)
    far += 1e-3 * far.mean(axis=(1, 2), keepdims=True) + 1e-9
    around, count = enlarged(far[:kinds] / far[kinds], shape), near[kinds] + _POOLED_FRAMES
    variance = (near[:kinds] + _POOLED_FRAMES * around) / count + around / 4
    # The fit takes rank / count of the noise out of these frames, and adds as much to new ones.
    variance *= 1 + 2 * rank / count
    return Noise.of(variance, _by_band(frames, misfits, clear), noise.haze, noise.headroom)


def _by_band(frames: Array, misfits: Array, clear: Array) -> Array:
    seen, change, weights = (
        np.nan_to_num(part[:, 1::5, 1::5].ravel())
        for part in (frames[:, 0], misfits[:, BRIGHTNESS], clear)
    )
    bands = np.clip(seen / BAND_WIDTH, 0, BANDS - 1).astype(np.intp)
    squares, counts = (np.bincount(bands, w, BANDS) for w in (weights * change**2, weights))
    # A brightness that the background seldom has may be that of a missed object.
    return (1.5 * squares / (counts + 0.03 * counts.sum() + 1)).astype(np.float32)
