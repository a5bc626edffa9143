"""Text and scratches: which thin marks were drawn over a picture, and how far they reach."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from robustmf._files.images import resized
from robustmf._image.restore.measures import Texture, measures
from robustmf._image.restore.smooth import bend_least, local_mean, spread
from robustmf._image.restore.strokes import (
    SQUARE,
    Strokes,
    distance_to,
    grown,
    likely_inks,
    without_dips,
)
from robustmf._image.tuning import MARKS

# A network of one hidden layer, from a mark's measures to the log-odds that it was drawn.
# benchmarks/fit_overlay_weights.py fits it.
WEIGHTS = Path(__file__).with_name("overlay_weights.npz")


class Overlay(NamedTuple):
    """The marks of one ink. Unless it is `sure` that they were drawn, they are to be left."""

    ink: np.ndarray
    mask: np.ndarray
    sure: bool = True


def find_overlays(pixels: np.ndarray) -> list[Overlay]:
    """The text and scratches of each colour in H x W x C pixels from 0 to 1."""
    overlays: list[Overlay] = []
    texture = Texture(pixels)
    for ink, tolerance in list(likely_inks(pixels)):
        strokes = Strokes(pixels, ink, tolerance)
        marks, sure = _judge(texture, strokes)
        if not marks.any():
            continue
        if (shrink := min(marks.shape) // MARKS.usual_side) > 1:
            small = resized(pixels, (len(marks) // shrink, marks.shape[1] // shrink))
            coarse, sure_there = _judge(Texture(small), Strokes(small, ink, tolerance))
            if sure_there:
                marks |= strokes.mask & (resized(grown(coarse).view(np.uint8), marks.shape) > 0)
                sure = True
        overlays.append(Overlay(ink, _extent(pixels, strokes, marks), sure))
        if sure:
            pixels = spread(pixels, overlays[-1].mask[..., None])
            texture = Texture(pixels)
    return overlays


def _judge(texture: Texture, strokes: Strokes) -> tuple[np.ndarray, bool]:
    """The pixels of the marks that may have been drawn, and whether some surely were."""
    nothing = np.zeros_like(strokes.mask), False
    if strokes.core.sum() < MARKS.few:
        return nothing
    table = measures(texture, strokes)
    log_odds, sizes = _log_odds(table), np.bincount(strokes.labels[strokes.core] - 1)
    if sizes[log_odds > MARKS.doubtful].sum() < MARKS.few:
        return nothing
    telling = (log_odds > MARKS.sure) & (table["long"] >= np.log(MARKS.shortest))
    telling &= table["flat, over the word"] < MARKS.flat_ground
    marks = np.r_[False, log_odds > MARKS.likely][strokes.labels]
    return marks, bool(sizes[telling].sum() >= MARKS.few)


def _log_odds(table: dict[str, np.ndarray]) -> np.ndarray:
    network = _network()
    inputs = np.stack([table[name] for name in network["measures"]], axis=1, dtype=np.float32)
    hidden = np.maximum(inputs @ network["hidden"] + network["hidden_offset"], 0)
    return hidden @ network["output"] + network["output_offset"]


@cache
def _network() -> dict[str, np.ndarray]:
    with np.load(WEIGHTS) as arrays:
        return dict(arrays)


def overlay_of(pixels: np.ndarray, ink: np.ndarray) -> Overlay:
    """Every thin mark of a colour that is known to be ink."""
    strokes = Strokes(pixels, ink, 2 * MARKS.near)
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
    cover = depth / np.maximum(behind, MARKS.near)

    nearby = grown(marks, strokes.width)
    exact = (distance <= MARKS.exact) & (depth > 0)
    pure = ndimage.binary_propagation(
        exact & (marks | nearby & (depth > MARKS.near)), SQUARE, exact
    )
    if pure.sum() > np.sum(marks & strokes.core) / 3 and _is_crisp(pure, cover):
        return pure

    core = pure | (marks & strokes.core & (distance <= 2 * MARKS.near) & (depth > MARKS.near))
    # Dots and small letters may never reach the ink. They count if the picture's own detail
    # seldom comes as close to it.
    own = np.nan_to_num(local_mean(cover**2, ~grown(marks, 2), 3 * strokes.width))
    faint = (cover > 0.3) & (cover**2 > 16 * own) & (depth > 2 * MARKS.near)
    seeds = core | (faint & nearby & (cover > 0.45) & (depth > 4 * MARKS.near))
    seeds |= marks & strokes.core & (cover**2 > 9 * own)
    suspects = grown(ndimage.binary_propagation(seeds, SQUARE, faint))
    holes = suspects[..., None]
    guess = distance_to(bend_least(spread(pixels, holes), holes), strokes.ink)
    toward_ink = guess - distance
    # Ink only moves a pixel toward itself, so moves the other way show the error of the guess.
    error = local_mean(-toward_ink, suspects & (toward_ink <= 0), strokes.width)
    return core | (suspects & (toward_ink > MARKS.edge_errors * np.nan_to_num(error) + 0.01))


def _is_crisp(pure: np.ndarray, cover: np.ndarray) -> bool:
    """Whether the pixels beside pure ink are covered no more often than those farther out."""
    beside = ndimage.binary_dilation(pure) & ~pure
    farther = grown(pure, 3) & ~grown(pure, 2)
    return farther.any() and np.mean(cover[beside] > 0.25) < np.mean(cover[farther] > 0.25) + 0.08
