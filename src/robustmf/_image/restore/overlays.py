"""Text and scratches: which thin marks were drawn over a picture, and how far they reach."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from robustmf._files.images import resized
from robustmf._image.restore.smooth import bend_least, local_mean, spread
from robustmf._image.restore.strokes import (
    EXACT,
    NEAR,
    SQUARE,
    Strokes,
    distance_to,
    grown,
    likely_inks,
    without_dips,
)

# Log-odds that a mark is drawn, for each measure of it, of its word and of all marks of its ink.
# benchmarks/fit_overlay_weights.py fits these by logistic regression.
INTERCEPT = -4.17
WEIGHTS = {
    "exact": (2.17, -0.23, -1.41),
    "exact and unclipped": (0.87, 0.88, 0.88),
    "reaches the ink": (0.38, 1.0, 2.33),
    "contrast": (1.33, 0.57, 0.32),
    "uneven surroundings": (-0.37, -0.28, -2.39),
    "rough surroundings": (-0.01, 0.8, 0.91),
    "follows the texture": (-1.33, -1.08, -0.3),
    "look-alikes nearby": (-0.13, 0.08, 0.19),
    "touches a broad area": (-0.97, -0.68, -0.9),
    "sharp": (1.97, 0.91, 1.57),
    "faint edge": (-2.03, -0.61, 3.26),
    "much outline": (33.71, 0.16, 120.19),
    "solid": (0.98, 0.55, 0.66),
    "long": (0.52, 0.07, -0.87),
    "large": (-0.27, -0.0, 0.16),
}
# An ink is real if a few pixels surely have it, or a share of the picture does at about even odds.
_SURE, _FEW = 1.5, 35
_EVEN, _SHARE = -0.5, 0.02
_SMALLEST_COPY = 150


class Overlay(NamedTuple):
    ink: np.ndarray
    mask: np.ndarray


def find_overlays(pixels: np.ndarray) -> list[Overlay]:
    """The text and scratches of each colour in H x W x C pixels from 0 to 1."""
    overlays: list[Overlay] = []
    pyramid = _pyramid(pixels)
    for ink, tolerance in list(likely_inks(pixels)):
        strokes = Strokes(pixels, ink, tolerance)
        if strokes.core.sum() < _FEW:
            continue
        marks = _drawn(strokes)
        for small in pyramid:
            coarse = grown(_drawn(Strokes(small, ink, tolerance))).view(np.uint8)
            marks |= strokes.mask & (resized(coarse, pixels.shape[:2]) > 0)
        if marks.any():
            overlays.append(Overlay(ink, _extent(pixels, strokes, marks)))
            pixels = spread(pixels, overlays[-1].mask[..., None])
            pyramid = _pyramid(pixels)
    return overlays


def _pyramid(pixels: np.ndarray) -> list[np.ndarray]:
    """Smaller copies, in which broad strokes are as thin as those that the weights know."""
    size = (len(pixels) // 2, pixels.shape[1] // 2)
    if min(size) < _SMALLEST_COPY:
        return []
    small = resized(pixels, size)
    return [small, *_pyramid(small)]


def _drawn(strokes: Strokes) -> np.ndarray:
    """The marks that were drawn over the picture; none unless their ink is real."""
    nothing = np.zeros_like(strokes.mask)
    if strokes.core.sum() < _FEW:
        return nothing
    evidence = sum(values @ WEIGHTS[name] for name, values in strokes.measures().items())
    log_odds = np.r_[-np.inf, INTERCEPT + evidence][strokes.labels]
    cores = log_odds[strokes.core]
    widespread = len(cores) > _SHARE * log_odds.size and np.median(cores) > _EVEN
    if not widespread and np.sum((log_odds > _SURE) & (strokes.distance <= NEAR)) < _FEW:
        return nothing
    # Marks far less likely than the ink's best are the picture's own.
    return log_odds > np.clip(np.quantile(cores[cores > _EVEN], 0.75) - 2.5, -1.5, 0.5)


def overlay_of(pixels: np.ndarray, ink: np.ndarray) -> Overlay:
    """Every thin mark of a colour that is known to be ink."""
    strokes = Strokes(pixels, ink, 2 * NEAR)
    if not strokes.count:
        return Overlay(ink, np.zeros(pixels.shape[:2], bool))
    return Overlay(ink, _extent(pixels, strokes, strokes.mask))


def _extent(pixels: np.ndarray, strokes: Strokes, marks: np.ndarray) -> np.ndarray:
    """The marks' own pixels, the partly covered ones at their edges, and fainter marks nearby."""
    distance = strokes.distance
    # What is much wider than the usual stroke belongs to the picture, though it touches a mark.
    inset = ndimage.distance_transform_cdt(marks)
    spine = marks & (inset == ndimage.maximum_filter(inset, 3))
    width = min(2 * int(np.quantile(inset[spine], 0.9)) + 3, strokes.width)
    behind = without_dips(distance, width)
    depth = behind - distance
    cover = depth / np.maximum(behind, NEAR)

    nearby = grown(marks, strokes.width)
    exact = (distance <= EXACT) & (depth > 0)
    pure = ndimage.binary_propagation(exact & (marks | nearby & (depth > NEAR)), SQUARE, exact)
    if pure.sum() > np.sum(marks & strokes.core) / 3 and _is_crisp(pure, cover):
        return pure

    core = pure | (marks & strokes.core & (distance <= 2 * NEAR) & (depth > NEAR))
    # Dots and small letters may never reach the ink. They count if the picture's own detail
    # seldom comes as close to it.
    own = np.nan_to_num(local_mean(cover**2, ~grown(marks, 2), 3 * strokes.width))
    faint = (cover > 0.3) & (cover**2 > 16 * own) & (depth > 2 * NEAR)
    seeds = core | (faint & nearby & (cover > 0.45) & (depth > 4 * NEAR))
    seeds |= marks & strokes.core & (cover**2 > 9 * own)
    suspects = grown(ndimage.binary_propagation(seeds, SQUARE, faint))
    holes = suspects[..., None]
    guess = distance_to(bend_least(spread(pixels, holes), holes), strokes.ink)
    toward_ink = guess - distance
    # Ink only moves a pixel toward itself, so moves the other way show the error of the guess.
    error = local_mean(-toward_ink, suspects & (toward_ink <= 0), strokes.width)
    return core | (suspects & (toward_ink > 1.7 * np.nan_to_num(error) + 0.01))


def _is_crisp(pure: np.ndarray, cover: np.ndarray) -> bool:
    """Whether the pixels beside pure ink are covered no more often than those farther out."""
    beside = ndimage.binary_dilation(pure) & ~pure
    farther = grown(pure, 3) & ~grown(pure, 2)
    return farther.any() and np.mean(cover[beside] > 0.25) < np.mean(cover[farther] > 0.25) + 0.08
