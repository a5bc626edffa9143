"""What the labeller sees of each pixel: how it departs from the background, and no more.

Each feature is bounded, so that no pixel can outvote a region, and none holds the scene's own
colours, so that what was learned on generated scenes carries over.
"""

from numpy import float32, int32, uint32

from robustmf._engine.jit import scalar
from robustmf._engine.math.elementary import ONE, TWO, ZERO
from robustmf._engine.portable import Array, across, down, kernel
from robustmf._video.model.filters import known
from robustmf._video.model.noise import BAND_WIDTH, BANDS
from robustmf._video.tuning import TUNING

FEATURES = 10
# The two that measure a misfit against the pixel's own noise.
BRIGHTNESS_SCORE, CHROMA_SCORE = 1, 5
_SCORE, _CHANGE = float32(TUNING.typical_score), float32(TUNING.typical_change)
_CHROMA = float32(TUNING.typical_chroma**2)
# Grey levels. Ratios of darker values than this are mostly noise.
_DARK = float32(10)


@scalar
def _bounded(value: float32, typical: float32) -> float32:
    return known(value / (abs(value) + typical))


@scalar
def _dimming(seen: float32, expected: float32) -> float32:
    """The share of the light that is left, if the change is one of light."""
    return min((abs(seen) + _DARK) / (abs(expected) + _DARK), TWO)


@kernel
def measure(
    out: Array, frame: Array, expected: Array, deviation: Array, by_band: Array, scales: Array
) -> None:
    """Fill (features, height + 2, width + 2) inside its border. NaN gives zeros.

    `deviation` is the noise in brightness and in chroma, and `by_band` that by brightness.
    `scales` holds the scene's contrast, its least noise, and what misfits are multiplied by.
    """
    _, height, width = frame.shape
    contrast, quiet, gain = scales[0], scales[1], scales[2]
    trust = ONE / max(gain * gain, ONE)  # At high sensitivity, what can be seen through counts too.
    for i in down(height):
        above, below = max(i - 1, 0), min(i + 1, height - 1)
        seen, model, noise = frame[0, i], expected[0, i], deviation[0, i]
        # Each loop writes few rows, or LLVM gives up on proving that they do not overlap.
        row = out[0, i + 1, 1:]
        for j in across(width):
            band = min(max(known(seen[j]) / float32(BAND_WIDTH), ZERO), float32(BANDS - 1))
            row[j] = by_band[uint32(int32(band))]
        for j in across(width):
            row[j] = _bounded(gain * abs(seen[j] - model[j]), _SCORE * row[j])

        first, second = out[1, i + 1, 1:], out[2, i + 1, 1:]
        for j in across(width):
            change = gain * (seen[j] - model[j])
            first[j] = _bounded(abs(change), _SCORE * noise[j])
            second[j] = _bounded(change, _CHANGE * (abs(model[j]) + _DARK))

        first, second = out[3, i + 1, 1:], out[4, i + 1, 1:]
        for j in across(width):
            change = gain * (seen[j] - model[j])
            first[j] = _bounded(abs(change), contrast)
            second[j] = _bounded(noise[j] + ZERO * change, _SCORE)

        first, second = out[5, i + 1, 1:], out[6, i + 1, 1:]
        red, green, tone = frame[1, i], frame[2, i], deviation[1, i]
        usual_red, usual_green = expected[1, i], expected[2, i]
        for j in across(width):
            light = _dimming(seen[j], model[j])
            color = (red[j] - light * usual_red[j]) ** 2 + (green[j] - light * usual_green[j]) ** 2
            color *= gain * gain
            first[j] = _bounded(color, (_SCORE * tone[j]) ** 2)
            second[j] = _bounded(color, _CHROMA)

        # Shade keeps the background's gradients, an object brings its own, a ghost has fewer.
        first, second = out[7, i + 1, 2:], out[8, i + 1, 2:]
        third = out[9, i + 1, 2:]
        up, down_ = frame[0, above], frame[0, below]
        usual_up, usual_down = expected[0, above], expected[0, below]
        for j in across(width - 2):
            light = _dimming(seen[j + 1], model[j + 1])
            x, y = seen[j + 2] - seen[j], down_[j + 1] - up[j + 1]
            u = light * (model[j + 2] - model[j])
            v = light * (usual_down[j + 1] - usual_up[j + 1])
            new, old, shared = x * x + y * y, u * u + v * v, TWO * (x * u + y * v)
            inverse = ONE / (new + old + (_SCORE * quiet) ** 2)
            first[j] = known(shared * inverse) * trust
            second[j] = known((new - old) * inverse)
            third[j] = _bounded(gain * gain * (new + old - shared), (_SCORE * noise[j + 1]) ** 2)
