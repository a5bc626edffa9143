"""What the labeller sees of each pixel: how it departs from the background, and how it looks.

Each feature is bounded, so that no pixel can outvote a region, and none holds the scene's own
hues, so that what was learned on generated scenes carries over.
"""

from numpy import float32, int32, uint32

from robustmf._engine.jit import scalar
from robustmf._engine.math.elementary import ONE, TWO, ZERO
from robustmf._engine.portable import Array, across, down, kernel
from robustmf._video.model.filters import known
from robustmf._video.model.noise import BAND_WIDTH, BANDS
from robustmf._video.tuning import TUNING

FEATURES = 13
# The two that measure a misfit against the pixel's own noise.
BRIGHTNESS_SCORE, CHROMA_SCORE = 0, 2
_SCORE, _CHROMA = float32(TUNING.typical_score), float32(TUNING.typical_tint)
# Grey levels. Ratios of darker values than the first are mostly noise, and hues under the second.
_DARK, _DIM = float32(10), float32(40)
# Pixels that are measured at a time, so that they stay in the first cache.
_RUN = 512


@scalar
def _bounded(value: float32, typical: float32) -> float32:
    return known(value / (abs(value) + typical))


@scalar
def _dimming(seen: float32, expected: float32) -> float32:
    """The share of the light that is left, if the change is one of light."""
    share = (abs(seen) + _DARK) / (abs(expected) + _DARK)
    return TWO if share > TWO else share  # `min` would lose a NaN on CUDA.


@kernel
def measure(out: Array, planes: Array, by_band: Array, scales: Array, width: int) -> None:
    """Fill (features, pixels) from pictures of that width. NaN, as on their border, gives zeros.

    `planes` are the frame's three, the background's three, and the deviations of brightness, chroma
    and unrest. `scales` holds the scene's contrast, least noise, mean and spread, and what misfits
    are multiplied by.
    """
    contrast, quiet, mean, spread, gain = scales[0], scales[1], scales[2], scales[3], scales[4]
    trust = ONE / max(gain * gain, ONE)  # At high sensitivity, what can be seen through counts too.
    length = out.shape[1] - 2 * width
    for run in down((length + _RUN - 1) // _RUN):
        at, count = run * _RUN + width, min(_RUN, length - run * _RUN)
        seen, model, noise, unrest = planes[0, at:], planes[3, at:], planes[6, at:], planes[8, at:]
        # Each loop writes few rows, or LLVM gives up on proving that they do not overlap.
        first, second, third = out[0, at:], out[1, at:], out[12, at:]
        for j in across(count):
            change = gain * (seen[j] - model[j])
            first[j] = _bounded(abs(change), _SCORE * noise[j])
            second[j] = _bounded(change, contrast)
            third[j] = _bounded(abs(change), _SCORE * unrest[j])

        first, second = out[2, at:], out[5, at:]
        red, green, tone = planes[1, at:], planes[2, at:], planes[7, at:]
        usual_red, usual_green = planes[4, at:], planes[5, at:]
        for j in across(count):
            light = _dimming(seen[j], model[j])
            color = (red[j] - light * usual_red[j]) ** 2 + (green[j] - light * usual_green[j]) ** 2
            color *= gain * gain
            first[j] = _bounded(color, (_SCORE * tone[j]) ** 2)
            second[j] = _bounded(color, (_CHROMA * (abs(seen[j]) + _DIM)) ** 2)

        row = out[4, at:]
        for j in across(count):
            row[j] = min(max(known(seen[j]) / float32(BAND_WIDTH), ZERO), float32(BANDS - 1))
        for j in across(count):
            row[j] = by_band[uint32(int32(row[j]))]
        for j in across(count):
            row[j] = _bounded(gain * abs(seen[j] - model[j]), _SCORE * row[j])

        first, second, third = out[3, at:], out[6, at:], out[7, at:]
        for j in across(count):
            change = gain * (seen[j] - model[j])
            first[j] = _bounded(change, min(abs(seen[j]), abs(model[j])) + _DARK)
            second[j] = _bounded(noise[j] + ZERO * change, _SCORE)
            third[j] = _bounded(seen[j] - mean, spread)

        # Shade keeps the background's gradients, an object brings its own, a ghost has fewer.
        first, second, third, fourth = out[8, at:], out[9, at:], out[10, at:], out[11, at:]
        left, up, below = planes[0, at - 1 :], planes[0, at - width :], planes[0, at + width :]
        usual_left, usual_up = planes[3, at - 1 :], planes[3, at - width :]
        usual_below = planes[3, at + width :]
        for j in across(count):
            light = _dimming(seen[j], model[j])
            x, y = left[j + 2] - left[j], below[j] - up[j]
            u = light * (usual_left[j + 2] - usual_left[j])
            v = light * (usual_below[j] - usual_up[j])
            new, old, shared = x * x + y * y, u * u + v * v, TWO * (x * u + y * v)
            inverse = ONE / (new + old + (_SCORE * quiet) ** 2)
            first[j] = known(shared * inverse) * trust
            second[j] = known((new - old) * inverse)
            third[j] = _bounded(gain * gain * (new + old - shared), (_SCORE * noise[j]) ** 2)
            fourth[j] = _bounded(new + ZERO * seen[j], (TWO * contrast) ** 2)
    for feature in down(len(out)):
        top, bottom = out[feature], out[feature, length + width :]
        for j in across(width):
            top[j] = bottom[j] = ZERO
