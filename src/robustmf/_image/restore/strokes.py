"""The colours that could be ink, and the thin marks of each.

Pixels are H x W x C float32 from 0 to 1. Distances between colours are in the largest channel.
"""

from collections.abc import Iterator
from functools import reduce

import numpy as np
from scipy import ndimage

from robustmf._image.tuning import MARKS

SQUARE = np.ones((3, 3), bool)


def grown(values: np.ndarray, by: int = 1) -> np.ndarray:
    """The greatest value within `by` pixels of each, which widens a mask.

    Doubling the reach at each step is several times faster than SciPy's dilation.
    """
    values = values.copy()
    for lines in (values, values.T):
        reach = 0
        while step := min(reach + 1, by - reach):
            greater = np.maximum(lines[step:], lines[:-step])
            lines[step:] = greater
            np.maximum(lines[:-step], greater, out=lines[:-step])
            reach += step
    return values


def distance_to(pixels: np.ndarray, other: np.ndarray) -> np.ndarray:
    channels = range(pixels.shape[-1])
    return reduce(np.maximum, (np.abs(pixels[..., c] - other[..., c]) for c in channels))


def without_dips(values: np.ndarray, width: int) -> np.ndarray:
    """Level the dips narrower than `width`, but not a border along the picture's edge."""
    reach = width // 2
    raised = grown(np.pad(values, reach, "edge"), reach)
    return -grown(-raised, reach)[reach:-reach, reach:-reach]


def likely_inks(pixels: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
    """Colours that stand out from their surroundings unusually often, each with a tolerance."""
    channels = pixels.shape[2]
    extremes = [np.ones(channels, np.float32), np.zeros(channels, np.float32)]
    yield from ((ink, MARKS.near) for ink in extremes)

    width = widest_stroke(pixels.shape)
    colours = pixels[distance_to(pixels, ndimage.uniform_filter(pixels, (width, width, 1))) > 0.12]
    colours = colours[np.minimum(*(distance_to(colours, ink) for ink in extremes)) > MARKS.near]
    levels = np.rint(255 * colours).astype(np.int64)
    _, first, counts = np.unique(
        levels @ 256 ** np.arange(channels), return_index=True, return_counts=True
    )
    cells = levels // 16 @ 16 ** np.arange(channels)
    in_cell = np.bincount(cells, minlength=1)
    # Lossless ink is one colour, far commoner than those beside it.
    spikes = np.flatnonzero((counts >= 30) & (counts > 0.25 * in_cell[cells[first]]))
    # So is every colour of a picture that was reduced to a palette.
    spikes = spikes if len(spikes) <= MARKS.most_inks else spikes[:0]
    spikes = first[spikes[np.argsort(-counts[spikes])]]
    yield from ((colours[index], MARKS.exact) for index in spikes)
    # JPEG scatters it over nearby colours, and then only a vivid one can be told from the picture.
    in_cell = np.bincount(cells[np.ptp(colours, axis=1) > 0.5], minlength=1)
    for cell in np.argsort(-in_cell)[:2]:
        if in_cell[cell] >= 100 and cell not in cells[spikes]:
            yield np.median(colours[cells == cell], axis=0), MARKS.near


def widest_stroke(shape: tuple[int, ...]) -> int:
    return max(11, min(shape[:2]) // 30) | 1


class Strokes:
    """The connected marks of `ink` that are narrower than `widest_stroke`, labelled from 1.

    A mark's `core` has about the ink's colour, and its `mask` is at least half covered by it.
    """

    def __init__(self, pixels: np.ndarray, ink: np.ndarray, tolerance: float) -> None:
        self.ink = ink
        self.width = widest_stroke(pixels.shape)
        self.distance = distance_to(pixels, ink)
        # A camera also makes its darkest and its brightest value exactly, by clipping.
        self.clipped = (
            ink.min() > pixels.max() - MARKS.near or ink.max() < pixels.min() + MARKS.near
        )
        # How far from the ink the picture would be without its thin marks.
        self.behind = without_dips(self.distance, self.width)
        self.core = (self.distance <= tolerance) & (self.behind > MARKS.visible)
        if self.clipped:
            # A stroke thinner than a pixel, as in small letters, never quite reaches the ink.
            beside = without_dips(self.distance, 3)
            self.core |= (self.distance < 0.45 * beside) & (beside - self.distance > 0.2)
        covered = self.distance < self.behind / 2
        self.mask = self.core
        for _ in range(4):
            self.mask = self.mask | grown(self.mask) & covered
        self.labels, self.count = ndimage.label(self.mask, SQUARE)
