"""Single cells that have nothing to do with their neighbours. Pixels are H x W x C, 0 to 1."""

from functools import reduce
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage, special

from robustmf._image.restore.smooth import spread
from robustmf._image.tuning import SPECKS

_BLOCKS = 8  # along each side of the picture


class _Specks(NamedTuple):
    """Cells that stand alone, and whether it is `sure` that they are not the picture's own."""

    cells: np.ndarray
    sure: bool = False


def find_specks(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Salt and pepper, and impulses of any value; then the specks that may be the picture's own.

    Noise is told from stars, glints and dithering by how it falls: anywhere, at one rate.
    """
    found = [(_stuck(plane), _stuck(plane.max() - plane)) for plane in np.moveaxis(pixels, 2, 0)]
    stuck = np.dstack([dark.cells | light.cells for dark, light in found])
    impulses = [_impulses(plane) for plane in np.moveaxis(spread(pixels, stuck), 2, 0)]
    suspects = stuck | np.dstack([each.cells for each in impulses])
    # A channel that is too dark, too bright or too busy to tell has the noise of the others.
    noise = stuck & any(each.sure for each in chain(*found))
    noise = suspects if any(each.sure for each in impulses) else noise
    if noise.any() and _is_all_grain(pixels, noise):
        noise = np.zeros_like(noise)
    return noise, suspects & ~noise


def _is_all_grain(pixels: np.ndarray, specks: np.ndarray) -> bool:
    """Whether the other cells jump about too, so that the specks are only a texture's extremes."""
    sound = ~(specks[1:] | specks[:-1])
    return bool(np.mean(np.abs(np.diff(pixels, axis=0))[sound] > SPECKS.jump) > SPECKS.grain)


def _stuck(plane: np.ndarray) -> _Specks:
    """The cells at the plane's lowest value that noise put there."""
    above = plane - plane.min()
    lowest = above == 0
    beside = _extreme(np.minimum, above, [(0, 1), (1, 0), (1, 2), (2, 1)])
    # Noise ignores the picture, so where a cell's neighbours are far off it has its usual rate.
    lone = beside > SPECKS.jump
    if not _widespread(lowest & lone, lone, SPECKS.least_stuck):
        return _Specks(np.zeros_like(lowest))
    # It has that rate on calm ground too, whereas a star or a glint lights its neighbours.
    roughness = _variance_around(above)
    calm = lone & (roughness <= np.median(roughness[lone]) + 1e-5)
    rate, certain = np.mean(lowest[calm]), lowest & calm
    dithered = np.mean(lowest[lone]) > SPECKS.dither and _two_tone(plane)
    if dithered or rate < np.mean(lowest[lone]) / 4:
        return _Specks(np.zeros_like(lowest))
    # Clipping leaves some dips that stop short of the lowest value; stuck cells all reach it.
    short = calm & ~lowest & (beside - above > SPECKS.jump)
    sure = short.sum() < certain.sum() / 2 and _even(certain, calm)
    # Nor does noise spare the ground on which it hardly shows.
    faint = (beside > SPECKS.faint) & ~lone
    sure = sure and lowest[faint].sum() + 3 > rate * faint.sum() / 4

    others = SPECKS.window**2 - 1
    around = ndimage.uniform_filter(lowest.astype(np.float32), SPECKS.window) * SPECKS.window**2
    company = np.rint(around).astype(int) - lowest
    # Cells with more company than noise would give them are the picture's own shadows.
    counts = np.arange(others + 1)
    chance = special.comb(others, counts) * rate**counts * (1 - rate) ** (others - counts)
    found = np.bincount(company[lowest], minlength=others + 1)
    noise = rate * plane.size * chance + 0.5 > found / 4
    return _Specks(lowest & (noise & (counts < others * (1 + rate) / 2))[company], sure)


def _impulses(plane: np.ndarray) -> _Specks:
    """The cells that are far from their neighbours, if many are."""
    ring = [place for place in np.ndindex(3, 3) if place != (1, 1)]
    low, high = _extreme(np.minimum, plane, ring), _extreme(np.maximum, plane, ring)
    margin = SPECKS.jump / 2 + 2 * (high - low)
    up, down = plane > high + margin, plane < low - margin
    if not _widespread(up | down, high - low < SPECKS.jump, SPECKS.least_impulses):
        return _Specks(np.zeros(plane.shape, bool))
    both_ways = min(up.sum(), down.sum()) > SPECKS.rarer_way * np.sum(up | down)
    room = np.maximum(1 - high - margin, 0) + np.maximum(low - margin, 0)
    error = np.abs(plane - ndimage.median_filter(plane, 3))
    found = error > 0.06 + 4 * ndimage.median_filter(error, SPECKS.window)
    return _Specks(found, both_ways and not _two_tone(plane) and _even(up | down, room))


def _two_tone(plane: np.ndarray) -> bool:
    """Whether nearly every cell is about black or white, as in line art and halftones."""
    return bool(np.mean((plane > 0.1) & (plane < 0.9)) < 0.02)


def _extreme(pick: np.ufunc, plane: np.ndarray, places: list[tuple[int, ...]]) -> np.ndarray:
    """The least or the greatest of each cell's neighbours at these places of a 3 x 3 square."""
    shifted = sliding_window_view(np.pad(plane, 1, "symmetric"), plane.shape)
    return reduce(pick, (shifted[place] for place in places))


def _variance_around(plane: np.ndarray) -> np.ndarray:
    """The variance in each cell's window, without the cell itself."""
    count = SPECKS.window**2
    mean, square = (
        (count * ndimage.uniform_filter(values, SPECKS.window) - values) / (count - 1)
        for values in (plane, plane**2)
    )
    return square - mean**2


def _even(found: np.ndarray, chance: np.ndarray) -> bool:
    """Whether rows, columns and blocks have their share, given each cell's `chance` to show one."""
    down, across = (np.unique(np.arange(_BLOCKS) * length // _BLOCKS) for length in found.shape)

    def totals(cells: np.ndarray) -> list[np.ndarray]:
        bands = np.add.reduceat(cells, down, 0, float)
        return [cells.sum(axis=1), bands.sum(axis=0), np.add.reduceat(bands, across, 1).ravel()]

    count = found.sum()
    for seen, exposure in zip(totals(found), totals(chance), strict=True):
        expected = count * exposure / exposure.sum()
        # Pearson's statistic, less what chance gives, over the count is the squared spread.
        pearson = np.sum((seen - expected) ** 2 / np.maximum(expected, count / len(seen) / 4))
        if pearson - len(seen) - 4 * np.sqrt(2 * len(seen)) > SPECKS.unevenness * count:
            return False
    return True


def _widespread(found: np.ndarray, possible: np.ndarray, share: float) -> bool:
    """Whether they are many, and in most parts where they could show, as glints are not."""
    down, across = (4 * np.arange(length) // length for length in found.shape)
    parts = np.add.outer(4 * down, across, dtype=np.uint8, casting="unsafe")
    showing = np.bincount(parts[possible], minlength=16) > found.size / 64
    hit = np.bincount(parts[found], minlength=16) > 0
    return found.sum() > max(share * possible.sum(), 9) and hit.sum() >= max(0.6 * showing.sum(), 4)
