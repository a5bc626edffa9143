"""How far each pixel of a frame is from the background, and what that says about its label.

Frames are (frames, planes, pixels), row after row. A pixel has up to three misfits: the signed
difference in brightness, the squared difference in its gradient, and that in chroma.
"""

from numpy import float32, uint32

from robustmf._jit import scalar
from robustmf._kernels.portable import Array, across, down, kernel
from robustmf._math.elementary import HALF, ONE, TWO, ZERO, sigmoid

BRIGHTNESS, TEXTURE, CHROMA = range(3)
# Noise is also learned by brightness, in this many bands of this many grey levels.
BANDS, BAND_WIDTH = 40, 8


@scalar
def _square(x: float32) -> float32:
    return x * x


@scalar
def _known(x: float32) -> float32:
    return x if x == x else ZERO


@kernel
def measure_misfits(misfits: Array, frames: Array, background: Array, width: int) -> None:
    """Fill `misfits`. A missing pixel's brightness misfit is NaN and its others are zero."""
    count, planes, size = frames.shape
    for t in down(count):
        seen, expected = frames[t, 0], background[t, 0]
        brightness, texture = misfits[t, BRIGHTNESS], misfits[t, TEXTURE]
        for j in across(size):
            brightness[j] = seen[j] - expected[j]
        for j in across(width):
            texture[j] = texture[size - 1 - j] = ZERO
        row, two_rows = uint32(width), uint32(2 * width)
        left, right = uint32(width - 1), uint32(width + 1)
        for j in across(size - 2 * width):
            sideways = seen[j + right] - seen[j + left] - expected[j + right] + expected[j + left]
            downward = seen[j + two_rows] - seen[j] - expected[j + two_rows] + expected[j]
            texture[j + row] = _known(_square(HALF * sideways) + _square(HALF * downward))
        if planes == 3:
            for j in across(size):
                # Shade dims chroma as much as brightness.
                light = (seen[j] + float32(5)) / (abs(expected[j]) + float32(5))
                light = min(max(light, float32(0.3)), float32(1.3))
                first = frames[t, 1, j] - light * background[t, 1, j]
                second = frames[t, 2, j] - light * background[t, 2, j]
                misfits[t, CHROMA, j] = _known(_square(first) + _square(second))


@kernel
def weigh_misfits(
    evidence: Array,
    misfits: Array,
    frames: Array,
    tolerance: Array,
    band_variance: Array,
    thresholds: Array,
    k: Array,
) -> None:
    """Each pixel's bounded log-odds of being foreground, from its own misfits alone."""
    chroma = misfits.shape[1] - 1
    in_color = ONE if chroma == CHROMA else ZERO
    dark, light, kt, kc, hi, asym = k[0], k[1], k[2], k[3], k[4], k[5]
    for t in down(evidence.shape[0]):
        threshold = thresholds[t]
        for j in across(evidence.shape[1]):
            band = min(max(_known(frames[t, 0, j]) / float32(BAND_WIDTH), ZERO), float32(BANDS - 1))
            evidence[t, j] = band_variance[uint32(band)]
        for j in across(evidence.shape[1]):
            change = misfits[t, BRIGHTNESS, j]
            square = _square(change)
            shading = (dark if change < ZERO else light) * (frames[t, 0, j] - change)
            score = square / (tolerance[BRIGHTNESS, j] + evidence[t, j] + _square(shading))
            score += misfits[t, TEXTURE, j] / (tolerance[TEXTURE, j] + kt * square)
            score += in_color * misfits[t, chroma, j] / (tolerance[chroma, j] + kc * square)
            score = score if score == score else HALF * threshold
            evidence[t, j] = hi * (score - threshold) / (score + asym * threshold)


@kernel
def cast_votes(votes: Array, evidence: Array, support: Array, coupling: float32) -> None:
    """Each label's expected sign, given its evidence and its neighbours' mean vote."""
    for j in across(len(votes)):
        votes[j] = TWO * sigmoid(evidence[j] + coupling * support[j]) - ONE


@kernel
def add_up_noise(sums: Array, misfits: Array, weights: Array, limits: Array) -> None:
    """Add each pixel's weighted squared misfits, cut off at `limits`, to `sums`."""
    for kind in down(sums.shape[0]):
        for t in range(misfits.shape[0]):
            for j in across(sums.shape[1]):
                misfit = misfits[t, kind, j]
                square = _known(_square(misfit)) if kind == BRIGHTNESS else misfit
                sums[kind, j] += weights[t, j] * min(square, limits[kind, j])
