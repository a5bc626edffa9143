"""Thin marks of one colour, and measures of whether they were drawn over the picture.

Pixels are H x W x C float32 from 0 to 1. Distances between colours are in the largest channel.
"""

from collections.abc import Iterator
from functools import reduce

import numpy as np
from scipy import ndimage

from robustmf._image.restore.smooth import local_mean

EXACT, NEAR = 0.002, 0.05
_VISIBLE = 0.15
SQUARE = np.ones((3, 3), bool)


def grown(mask: np.ndarray, by: int = 1) -> np.ndarray:
    return ndimage.maximum_filter(mask, 2 * by + 1)


def distance_to(pixels: np.ndarray, other: np.ndarray) -> np.ndarray:
    return reduce(np.maximum, np.moveaxis(np.abs(pixels - other), 2, 0))


def without_dips(values: np.ndarray, width: int) -> np.ndarray:
    """Level the dips narrower than `width`, but not a border along the picture's edge."""
    padded = np.pad(values, width, "edge")
    return ndimage.grey_closing(padded, width)[width:-width, width:-width]


def likely_inks(pixels: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
    """Colours that stand out from their surroundings unusually often, each with a tolerance."""
    channels = pixels.shape[2]
    extremes = [np.ones(channels, np.float32), np.zeros(channels, np.float32)]
    yield from ((ink, NEAR) for ink in extremes)

    width = widest_stroke(pixels.shape)
    colours = pixels[distance_to(pixels, ndimage.uniform_filter(pixels, (width, width, 1))) > 0.12]
    colours = colours[np.abs(colours[:, None] - extremes).max(axis=2).min(axis=1) > NEAR]
    levels = np.rint(255 * colours).astype(np.int64)
    _, first, counts = np.unique(
        levels @ 256 ** np.arange(channels), return_index=True, return_counts=True
    )
    cells = levels // 16 @ 16 ** np.arange(channels)
    in_cell = np.bincount(cells, minlength=1)
    # Lossless ink is one colour, far commoner than those beside it.
    spikes = np.flatnonzero((counts >= 30) & (counts > 0.25 * in_cell[cells[first]]))
    spikes = first[spikes[np.argsort(-counts[spikes])[:12]]]
    yield from ((colours[index], EXACT) for index in spikes)
    # JPEG scatters it over nearby colours, and then only a vivid one can be told from the picture.
    in_cell = np.bincount(cells[np.ptp(colours, axis=1) > 0.5], minlength=1)
    for cell in np.argsort(-in_cell)[:2]:
        if in_cell[cell] >= 100 and cell not in cells[spikes]:
            yield np.median(colours[cells == cell], axis=0), NEAR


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
        self.clipped = ink.min() > pixels.max() - NEAR or ink.max() < pixels.min() + NEAR
        # How far from the ink the picture would be without its thin marks.
        self.behind = without_dips(self.distance, self.width)
        self.core = (self.distance <= tolerance) & (self.behind > _VISIBLE)
        if self.clipped:
            # A stroke thinner than a pixel, as in small letters, never quite reaches the ink.
            beside = without_dips(self.distance, 3)
            self.core |= (self.distance < 0.45 * beside) & (beside - self.distance > 0.2)
        covered = self.distance < self.behind / 2
        self.mask = ndimage.binary_dilation(self.core, SQUARE, 4, covered)
        self.labels, self.count = ndimage.label(self.mask, SQUARE)

    def measures(self) -> dict[str, np.ndarray]:
        """By name, marks x 3: the mean over a mark, over its word, and over all the marks."""
        marks = self.labels[self.core] - 1
        cores = np.bincount(marks)
        areas = np.bincount(self.labels[self.mask] - 1)
        boxes = ndimage.find_objects(self.labels)
        lengths = [max(side.stop - side.start for side in box) for box in boxes]
        sums = {name: np.bincount(marks, np.nan_to_num(cue)) for name, cue in self._cues().items()}
        sums |= {"solid": cores * np.log(cores / areas), "long": cores * np.log(lengths)}

        words = np.zeros(self.count, int)
        words[marks] = ndimage.label(grown(self.mask, self.width // 2))[0][self.core]
        groupings = (np.arange(self.count), words, np.zeros(self.count, int))

        def totals(values: np.ndarray) -> np.ndarray:
            return np.stack([np.bincount(groups, values)[groups] for groups in groupings], axis=1)

        sizes = totals(cores)
        means = {name: totals(values) / sizes for name, values in sums.items()}
        return means | {"large": np.log(np.minimum(sizes, 5000))}

    def _cues(self) -> dict[str, np.ndarray]:
        """Measures at each pixel of the cores."""
        distance, core, width = self.distance, self.core, self.width
        outside = ~grown(self.mask)
        clear = ~grown(~outside)
        everywhere = np.ones_like(core)

        def near(values: np.ndarray, where: np.ndarray, reach: int = width + 4) -> np.ndarray:
            return local_mean(values, where, reach, at=core)

        def orientation(values: np.ndarray, where: np.ndarray) -> np.ndarray:
            down, across = np.gradient(values)
            products = (down**2 + across**2, down**2 - across**2, 2 * down * across)
            return np.stack([near(product, where) for product in products])

        contrast = near(distance, outside)
        variance = np.maximum(near(distance**2, outside) - contrast**2, 0)
        texture = orientation(distance, clear)
        outline = orientation(ndimage.uniform_filter(self.mask.astype(np.float32), 3), everywhere)
        exact = distance[core] <= EXACT
        look_alikes, own = (
            near(cells, everywhere, 2 * width + 1) + 5e-3
            for cells in (outside & (distance < 0.2), core)
        )
        steps = ndimage.morphological_gradient(distance, 3)[core]
        return {
            "exact": exact,
            "exact and unclipped": exact & (not self.clipped),
            "reaches the ink": distance[core] <= NEAR,
            "contrast": np.log(contrast + 0.02),
            "uneven surroundings": np.log(np.sqrt(variance) + 0.005),
            "rough surroundings": np.log(texture[0] + 1e-5) / 2,
            "follows the texture": (texture[1:] * outline[1:]).sum(axis=0)
            / ((texture[0] + 1e-5) * (outline[0] + 1e-6)),
            "look-alikes nearby": np.log(look_alikes / own),
            "touches a broad area": grown((distance <= NEAR) & (self.behind <= _VISIBLE), 5)[core],
            "sharp": np.log(steps / (contrast + 0.02) + 0.05),
            "faint edge": near(distance, self.mask & ~core) / (self.behind[core] + 0.01),
            "much outline": outline[0],
        }
