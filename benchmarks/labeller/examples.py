"""What the network learns from: generated clips as the labeller meets them, with the truth."""

from itertools import cycle

import numpy as np
from scenes import Clip
from studio import EMPTY_FRAMES, FRAMES

from robustmf._video.model.background import Background, fit_background
from robustmf._video.model.busy import taken
from robustmf._video.model.filters import halved
from robustmf._video.model.levels import Levels
from robustmf._video.model.steps import finished

HEIGHT, WIDTH = 96, 128
LONG = 1000  # Frames.


class Truth:
    """Stands in for the labeller until there is one."""

    def __init__(self, masks):
        self.masks = cycle(masks)

    def log_odds(self, frame, expected):
        return 10 * next(self.masks) - 5


def clip(seed, folder):
    """Planes and masks at the working size. One clip in four is filmed at twice that."""
    path = folder / f"{seed}.npz"
    if not path.exists():
        zoom = 1 + (seed % 4 == 0)
        made = Clip(seed, zoom * HEIGHT, zoom * WIDTH)
        planes = np.array([*map(Levels.of(made.frames).planes, made.frames)])
        planes = np.where(made.in_view[:, None, :, ::zoom], planes, np.nan)
        masks = np.uint8(255 * halved(made.masks, zoom - 1).clip(0, 1) + 0.5)
        np.savez(path, planes=np.float16(planes), masks=masks)
    with np.load(path) as arrays:
        return np.float32(arrays["planes"]), np.float32(arrays["masks"]) / 255


def examples(rng, frames, masks, has_labeller):
    """(features + 1, height, width) bytes, with the truth last, for a few of a clip's frames.

    The background is fitted with the network's own labels, so that it learns to recover from them.
    """
    if rng.random() < 0.06:  # Not every camera stands upright.
        turns = rng.integers(1, 4)
        frames, masks = (np.rot90(each, turns, (-2, -1)).copy() for each in (frames, masks))

    def fitted(some, span, rounds, memory=None):
        truth = Truth(masks[some])
        labeller_of = Background.labeller if has_labeller else lambda _: truth
        return finished(fit_background(frames[some], span, memory, rounds, labeller_of))

    def shown(background, times):
        lighting, labeller = background.lighting(), background.labeller()
        for t, coordinates in zip(times, lighting.project(frames[times]), strict=True):
            # Some see more of the quiet pixels, as after a change in what counts as busy.
            keen = labeller._replace(
                alertness=labeller.alertness * np.float32(rng.uniform(0.9, 1.5))
            )
            if part := keen.busy_part(frames[t], lighting.render(coordinates)):
                truth = taken((masks[t] * ~np.isnan(frames[t]),), part.rows, part.columns)[:1]
                layers = np.concatenate([labeller.features(part), truth])[:, 1:-1, 1:-1]
                yield np.int8(np.rint(127 * layers))

    first = EMPTY_FRAMES * (not masks[:EMPTY_FRAMES].any())
    if first and rng.random() < 0.6:  # A later window, whose scene is remembered.
        background = fitted(
            np.s_[first:], rng.choice([30, LONG]), 1, fitted(np.s_[:first], LONG, 1)
        )
        yield from shown(background, rng.permutation(np.arange(first, FRAMES))[:6])
    else:  # Most frames of a long recording stay out of the fit, and none of a short one's.
        stop, start = (FRAMES, first) if rng.random() < 0.5 else (FRAMES - 4, FRAMES - 7)
        # In a sample of a long recording, objects seldom stay put from one frame to the next.
        is_slow = np.minimum(masks[1:], masks[:-1]).sum() > masks.sum() / 2 and masks.mean() < 0.3
        span = LONG if rng.random() < (0.08 if is_slow else 0.65) else rng.uniform(20, 150)
        background = fitted(np.s_[:stop], span, rng.choice(3, p=[0.25, 0.35, 0.4]))
        yield from shown(background, rng.permutation(np.arange(start, FRAMES))[:6])
    if rng.random() < 0.6:  # A live camera that has only just started.
        count = rng.integers(1, 10)
        stop = rng.integers(max(first, count), FRAMES - 3)
        background = fitted(np.s_[stop - count : stop], count, rng.integers(3))
        yield from shown(background, [stop, stop + rng.integers(1, 4)])
