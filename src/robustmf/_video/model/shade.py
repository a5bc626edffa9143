"""Cast shadow, where a clip gives evidence of it.

Shade dims the background and leaves its texture; an object of the same colour hides the texture.
So the frames' gradients say which darker colours are shade, and nothing is assumed.
"""

from typing import NamedTuple

import numpy as np

from robustmf._engine.portable import Array, to_host
from robustmf._video.model.foreground import SHADE_CHROMA

_MOST_PIXELS = 16_000
_DEPTHS = np.arange(0.25, 0.85, 0.025)
# A depth is shade if the mean cosine between the gradients passes this, with so many zeros added.
_LEAST_AGREEMENT, _SCEPTICISM = 0.11, 150
_MOST_SHADE = 0.7


class Shade(NamedTuple):
    darkest: float = 1.0  # the least share of the light that a shadow leaves
    tint: tuple[float, float] = (0.0, 0.0)  # the chroma that it adds, per share of light taken


NO_SHADE = Shade()


def learn_shade(frames: Array, background: Array, objects: Array) -> Shade:
    """Find the darkest tone of `objects`, 2 x 2 blocks, that shows the background's texture."""
    _, planes, height, width = frames.shape
    places = to_host(np.flatnonzero(objects))
    places = places[:: len(places) // _MOST_PIXELS + 1]
    t, y, x = np.unravel_index(places, objects.shape)
    y, x = (np.clip(2 * index, 1, size - 2) for index, size in ((y, height), (x, width)))
    offsets = np.r_[1, -1, width, -width, np.arange(planes) * height * width]
    cells = np.asarray((t * planes * height + y) * width + x + offsets[:, None], like=frames)
    seen, expected = (np.nan_to_num(to_host(array.take(cells))) for array in (frames, background))

    light = seen[4] / np.maximum(expected[4], 1)
    slope, shaded_slope = seen[0:4:2] - seen[1:4:2], light * (expected[0:4:2] - expected[1:4:2])
    steep, shaded_steep = np.hypot(*slope), np.hypot(*shaded_slope)
    # The test is blind to direction, so an opaque object's cosines average zero.
    telling = (shaded_steep > 2) & (steep < 2 * shaded_steep) & (light > 0.2) & (light < 0.9)
    cosine = (slope * shaded_slope).sum(axis=0) / (steep * shaded_steep + 1e-6)
    chroma = seen[5:] - light * expected[5:]
    agreeing = telling & (cosine > 0.7) & (np.linalg.norm(chroma, axis=0) < 15)
    if not agreeing.any():
        return NO_SHADE
    tint = np.median(chroma[:, agreeing] / (1 - light[agreeing]), axis=1)
    neutral = np.linalg.norm(chroma - tint[:, None] * (1 - light), axis=0) < np.sqrt(SHADE_CHROMA)
    near = abs(light[telling & neutral] - _DEPTHS[:, None]) < 0.06
    agreement = near @ cosine[telling & neutral] / (near.sum(axis=1) + _SCEPTICISM)
    for depth in _DEPTHS[agreement > _LEAST_AGREEMENT]:
        # If nearly all of the foreground looks like shade, the objects would go with it.
        if (neutral & (light > depth) & (light < 1)).mean() < _MOST_SHADE:
            return Shade(float(depth), tuple(np.resize(tint, 2).tolist()))
    return NO_SHADE
