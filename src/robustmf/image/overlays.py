"""Text and scratches: which thin marks were drawn over a picture, and how far they reach."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from robustmf.image.smooth import bend_least, local_mean, spread
from robustmf.image.strokes import EXACT, NEAR, SQUARE, Strokes, distance_to, grown, likely_inks

# Log-odds that a mark is drawn, for each measure of it, of its word and of all marks of its ink.
# benchmarks/fit_overlay_weights.py fits these by logistic regression.
INTERCEPT = -2.89
WEIGHTS = {
    "exact": (2.22, 1.32, -0.18),
    "exact and unclipped": (0.09, 0.45, 0.43),
    "contrast": (1.12, 1.15, 1.44),
    "uneven surroundings": (-0.3, -0.18, -2.54),
    "rough surroundings": (0.05, 0.13, 1.28),
    "follows the texture": (-2.2, 0.19, 1.33),
    "look-alikes nearby": (-0.05, 0.17, 0.49),
    "touches a broad area": (-1.06, 0.32, -2.04),
    "sharp": (2.43, 0.49, 2.03),
    "faint edge": (-4.49, -0.1, 1.66),
    "much outline": (35.05, 23.67, 142.26),
    "solid": (0.96, 0.63, 0.76),
    "long": (0.5, -0.07, -0.94),
    "large": (-0.3, -0.08, 0.55),
}
# An ink is real once this many pixels have these log-odds. Its other marks then need far less.
_SURE_PIXELS, _SURE, _LIKELY = 50, 1.5, -1.5


class Overlay(NamedTuple):
    ink: np.ndarray
    mask: np.ndarray


def find_overlays(pixels: np.ndarray) -> list[Overlay]:
    """The text and scratches of each colour in H x W x C pixels from 0 to 1."""
    overlays: list[Overlay] = []
    for ink, tolerance in list(likely_inks(pixels)):
        strokes = Strokes(pixels, ink, tolerance)
        if not strokes.count or strokes.core.sum() < _SURE_PIXELS:
            continue
        evidence = sum(values @ WEIGHTS[name] for name, values in strokes.measures().items())
        log_odds = np.r_[-np.inf, INTERCEPT + evidence][strokes.labels]
        if np.sum(log_odds[strokes.core] > _SURE) >= _SURE_PIXELS:
            overlays.append(Overlay(ink, _extent(pixels, strokes, log_odds > _LIKELY)))
            pixels = spread(pixels, overlays[-1].mask[..., None])
    return overlays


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
    behind = ndimage.grey_closing(distance, width)
    depth = behind - distance
    cover = depth / np.maximum(behind, NEAR)

    nearby = grown(marks, strokes.width)
    exact = (distance <= EXACT) & (depth > 0)
    pure = ndimage.binary_propagation(exact & (marks | nearby & (depth > NEAR)), SQUARE, exact)
    if pure.sum() > np.sum(marks & strokes.core) / 2 and _is_crisp(pure, cover):
        return pure

    core = pure | (marks & strokes.core & (depth > NEAR))
    # Dots and small letters may never reach the ink. They count if the picture's own detail
    # seldom comes as close to it.
    own = np.nan_to_num(local_mean(cover**2, ~grown(marks, 2), 3 * strokes.width))
    faint = (cover > 0.3) & (cover**2 > 16 * own) & (depth > 2 * NEAR)
    seeds = core | (faint & nearby & (cover > 0.45) & (depth > 4 * NEAR))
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
