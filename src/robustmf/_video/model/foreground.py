"""How far each pixel of a frame is from the background, and what that says about its label.

Frames are (frames, planes, pixels), row after row, in grey levels. A pixel has up to three
misfits: the signed difference in brightness, and the squared ones in its gradient and chroma.
"""

from numpy import float32, int32, uint32, uint64

from robustmf._engine.jit import scalar
from robustmf._engine.math.elementary import HALF, ONE, TWO, ZERO, sigmoid
from robustmf._engine.portable import Array, across, down, kernel

BRIGHTNESS, TEXTURE, CHROMA = range(3)
# Noise is also learned by brightness, in this many bands of this many grey levels.
BANDS, BAND_WIDTH = 40, 8
# Soft shadow and reflected light dim and brighten the scene by about these shares.
DIMMING, BRIGHTENING = float32(0.09), float32(0.07)
# These shares of a squared change in brightness leak into the gradient and chroma around it.
TEXTURE_LEAK, CHROMA_LEAK = float32(0.03), float32(0.01)
# Evidence lies between these, so that no pixel can outvote a region.
LEAST_EVIDENCE, MOST_EVIDENCE = float32(-10), float32(3)
# The squared chroma misfit up to which a pixel can be cast shadow.
SHADE_CHROMA = float32(25)
# As a share of the threshold, the score of a pixel that cannot tell: its neighbours decide.
UNDECIDED = float32(0.8)


@scalar
def _square(x: float32) -> float32:
    return x * x


@scalar
def _known(x: float32) -> float32:
    return x if x == x else ZERO


@kernel
def measure_misfits(
    misfits: Array, frames: Array, background: Array, tint: Array, width: int
) -> None:
    """Fill `misfits`. A missing pixel's brightness misfit is NaN and its others are zero."""
    count, planes, size = frames.shape
    # Unsigned offsets spare the check for negative indexes, which would stop vectorisation.
    left, centre, right, below = (
        uint64(width - 1),
        uint64(width),
        uint64(width + 1),
        uint64(2 * width),
    )
    for t in down(count):
        seen, expected = frames[t, 0], background[t, 0]
        brightness, texture = misfits[t, BRIGHTNESS], misfits[t, TEXTURE]
        for j in across(size):
            brightness[j] = seen[j] - expected[j]
        for j in across(width):
            texture[j] = texture[size - 1 - j] = ZERO
        for j in across(size - 2 * width):
            up = uint64(j)
            sideways = (
                seen[up + right] - seen[up + left] - expected[up + right] + expected[up + left]
            )
            downward = seen[up + below] - seen[up] - expected[up + below] + expected[up]
            texture[up + centre] = _known(_square(HALF * sideways) + _square(HALF * downward))
        if planes == 3:
            first_tint, second_tint = tint[0], tint[1]
            for j in across(size):
                # Shade dims chroma as much as brightness, and adds a tint of its own.
                light = (seen[j] + float32(5)) / (abs(expected[j]) + float32(5))
                light = min(max(light, float32(0.3)), float32(1.3))
                first = frames[t, 1, j] - light * background[t, 1, j] - (ONE - light) * first_tint
                second = frames[t, 2, j] - light * background[t, 2, j] - (ONE - light) * second_tint
                misfits[t, CHROMA, j] = _known(_square(first) + _square(second))


@kernel
def weigh_misfits(
    evidence: Array,
    misfits: Array,
    frames: Array,
    tolerance: Array,
    band_variance: Array,
    thresholds: Array,
    haze: float32,
    darkest_shade: float32,
) -> None:
    """Each pixel's bounded log-odds of being foreground, from its own misfits alone."""
    chroma = misfits.shape[1] - 1
    in_color = ONE if chroma == CHROMA else ZERO
    for t in down(evidence.shape[0]):
        threshold = thresholds[t]
        for j in across(evidence.shape[1]):
            band = min(max(_known(frames[t, 0, j]) / float32(BAND_WIDTH), ZERO), float32(BANDS - 1))
            evidence[t, j] = band_variance[uint32(int32(band))]
        for j in across(evidence.shape[1]):
            seen, change = frames[t, 0, j], misfits[t, BRIGHTNESS, j]
            square, color = _square(change), in_color * misfits[t, chroma, j]
            relit = (DIMMING if change < ZERO else BRIGHTENING) * (seen - change - haze)
            first = tolerance[BRIGHTNESS, j] + evidence[t, j] + _square(relit)
            second = tolerance[TEXTURE, j] + TEXTURE_LEAK * square
            third = tolerance[chroma, j] + CHROMA_LEAK * square
            # The three standard scores share one division.
            score = (
                square * second + misfits[t, TEXTURE, j] * first
            ) * third + color * first * second
            score /= first * second * third
            shaded = (
                (change < ZERO) & (seen > darkest_shade * (seen - change)) & (color < SHADE_CHROMA)
            )
            score = min(score, UNDECIDED * threshold) if shaded else score
            score = score if score == score else UNDECIDED * threshold
            evidence[t, j] = (score - threshold) / (
                score / MOST_EVIDENCE - threshold / LEAST_EVIDENCE
            )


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
