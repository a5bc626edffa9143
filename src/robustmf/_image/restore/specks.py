"""Single cells that have nothing to do with their neighbours. Pixels are H x W x C, 0 to 1."""

import numpy as np
from scipy import ndimage, special

from robustmf._image.restore.smooth import spread

# A lens blurs, so a real detail does not jump this far from the cells on all four sides of it.
_JUMP = 0.25
_WINDOW = 5


def find_specks(pixels: np.ndarray) -> np.ndarray:
    """Salt and pepper, and impulses of any value; nothing unless they are widespread."""
    planes = np.moveaxis(pixels, 2, 0)
    stuck = np.dstack([_stuck(plane) | _stuck(plane.max() - plane) for plane in planes])
    planes = np.moveaxis(spread(pixels, stuck), 2, 0)
    return stuck | np.dstack([_impulses(plane) for plane in planes])


def _stuck(plane: np.ndarray) -> np.ndarray:
    """The cells at the plane's lowest value that noise put there."""
    above = plane - plane.min()
    lowest = above == 0
    lone = ndimage.minimum_filter(above, footprint=[[0, 1, 0], [1, 0, 1], [0, 1, 0]]) > _JUMP
    # Noise ignores the picture, so where a cell's neighbours are far off it has its usual rate.
    certain = lowest & lone
    if not _widespread(certain, lone, 1e-4):
        return np.zeros_like(lowest)
    rate = certain.sum() / lone.sum()
    others = _WINDOW**2 - 1
    around = ndimage.uniform_filter(lowest.astype(np.float32), _WINDOW) * _WINDOW**2
    company = np.rint(around).astype(int) - lowest
    # Cells with more company than noise would give them are the picture's own shadows.
    counts = np.arange(others + 1)
    chance = special.comb(others, counts) * rate**counts * (1 - rate) ** (others - counts)
    found = np.bincount(company[lowest], minlength=others + 1)
    noise = rate * plane.size * chance + 0.5 > found / 4
    return lowest & (noise & (counts < others * (1 + rate) / 2))[company]


def _impulses(plane: np.ndarray) -> np.ndarray:
    ring = np.ones((3, 3), bool)
    ring[1, 1] = False
    low, high = (f(plane, footprint=ring) for f in (ndimage.minimum_filter, ndimage.maximum_filter))
    beyond = np.maximum(plane - high, low - plane)
    if not _widespread(beyond > _JUMP / 2 + 2 * (high - low), high - low < _JUMP, 3e-4):
        return np.zeros(plane.shape, bool)
    error = np.abs(plane - ndimage.median_filter(plane, 3))
    return error > 0.06 + 4 * ndimage.median_filter(error, _WINDOW)


def _widespread(found: np.ndarray, possible: np.ndarray, share: float) -> bool:
    """Whether they are many, and in most parts where they could show, as glints are not."""
    height, width = found.shape
    parts = (4 * np.arange(height)[:, None] // height * 4 + 4 * np.arange(width) // width).astype(
        "u1"
    )
    showing = np.bincount(parts[possible], minlength=16) > found.size / 64
    hit = np.bincount(parts[found], minlength=16) > 0
    return found.sum() > max(share * possible.sum(), 9) and hit.sum() >= max(0.6 * showing.sum(), 4)
