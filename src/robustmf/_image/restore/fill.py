"""Fill holes from groups of similar patches, which are of low rank where a picture is not.

A patch with holes is the mean of its group plus a combination of the group's members. The
weighted low-rank step finds that combination from the patch's sound cells.
"""

from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from robustmf._engine.backends.threads import single_threaded_blas, thread_count, thread_map
from robustmf._engine.least_squares import Equations, Prior, pack, solve
from robustmf._engine.progress import report
from robustmf._image.restore.patches import paste_patches, patch_distances
from robustmf._image.restore.smooth import bend_least, spread
from robustmf._image.tuning import FILL

_TILE, _MARGIN = 256, FILL.reach + FILL.side + 1
_BATCH = 256


def fill(pixels: np.ndarray, holes: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
    """Fill the `holes` among H x W x C float32 pixels that span about 0 to 1."""
    holes = np.broadcast_to(holes, pixels.shape)
    filled = spread(pixels, holes)
    border = ((_MARGIN, _MARGIN), (_MARGIN, _MARGIN), (0, 0))
    guess, padded_holes = np.pad(filled, border, "symmetric"), np.pad(holes, border, "symmetric")

    def fill_tile(corner: tuple[int, int]) -> None:
        outer = tuple(slice(first, first + _TILE + 2 * _MARGIN) for first in corner)
        tile = bend_least(guess[outer], padded_holes[outer])
        for phase in range(FILL.passes):
            tile = _refine(tile, padded_holes[outer], phase)
        filled[_inner(corner)] = tile[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]

    corners = product(range(0, len(pixels), _TILE), range(0, pixels.shape[1], _TILE))
    tiles = [corner for corner in corners if holes[_inner(corner)].any()]
    at_once = 2 * thread_count(n_jobs)
    with single_threaded_blas():
        for first in range(0, len(tiles), at_once):
            thread_map(fill_tile, tiles[first : first + at_once], n_jobs)
            report("Filling", min(first + at_once, len(tiles)), len(tiles))
    return filled


def _inner(corner: tuple[int, int]) -> tuple[slice, ...]:
    return tuple(slice(first, first + _TILE) for first in corner)


def _refine(pixels: np.ndarray, holes: np.ndarray, phase: int) -> np.ndarray:
    """Replace the holes by the mean of what the patches over them predict."""
    damaged = holes.any(axis=2)
    grid = slice(FILL.reach + phase % FILL.stride, -FILL.reach, FILL.stride)
    wanted = sliding_window_view(damaged, (FILL.side, FILL.side))[grid, grid].any(axis=(2, 3))
    corners = np.ascontiguousarray(np.argwhere(wanted) * FILL.stride + grid.start)
    grey = pixels.mean(axis=2)
    trust = (1 - (1 - FILL.trust_in_guess) * holes.mean(axis=2)).astype(np.float32)
    patches, sound = (
        sliding_window_view(cells, (FILL.side, FILL.side, pixels.shape[2]))[:, :, 0]
        for cells in (pixels, ~holes)
    )
    sums, totals = np.zeros_like(pixels), np.zeros_like(grey)
    for first in range(0, len(corners), _BATCH):
        batch = corners[first : first + _BATCH]
        own = patches[tuple(batch.T)]
        predictions, weights = _predict(
            own.reshape(len(batch), -1),
            sound[tuple(batch.T)].reshape(len(batch), -1).astype(np.float32),
            patches[_similar(grey, trust, batch)].reshape(len(batch), FILL.group, -1),
        )
        paste_patches(sums, totals, predictions.reshape(own.shape), weights, batch)
    reached = totals[..., None] > 0
    return np.divide(sums, totals[..., None], out=pixels.copy(), where=holes & reached)


def _similar(grey: np.ndarray, trust: np.ndarray, corners: np.ndarray) -> tuple[np.ndarray, ...]:
    """The rows and the columns of the patches most like each patch, itself aside."""
    shifts = 2 * FILL.reach + 1
    distances = np.zeros((len(corners), shifts, shifts), np.float32)
    patch_distances(distances, grey, trust, corners, FILL.side)
    distances[:, FILL.reach, FILL.reach] = np.inf
    nearest = np.argpartition(distances.reshape(len(corners), -1), FILL.group, axis=1)[
        :, : FILL.group
    ]
    down, across = np.divmod(nearest, shifts)
    return corners[:, :1] + down - FILL.reach, corners[:, 1:] + across - FILL.reach


def _predict(own: np.ndarray, sound: np.ndarray, group: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each patch from its group, and how far to trust it. Arrays are patches [x group] x cells."""
    centre = group.mean(axis=1)
    factor, target = group - centre[:, None], own - centre
    seen = factor * sound[:, None]
    gram = seen @ factor.transpose(0, 2, 1)
    variance = FILL.noise * FILL.group + FILL.misfit * np.einsum("pii->p", gram) / FILL.group
    system = Equations(
        np.ascontiguousarray(pack(gram.T) / variance),
        np.ascontiguousarray((seen @ target[..., None])[..., 0].T / variance),
    )
    coordinates = solve(system, Prior.independent(np.ones(FILL.group))).mean
    fit = (np.ascontiguousarray(coordinates.T)[:, None] @ factor)[:, 0]
    error = np.sum(sound * (fit - target) ** 2, axis=1) / np.maximum(sound.sum(axis=1), 1)
    return centre + fit, (sound.mean(axis=1) ** 2 + 1e-3) / np.sqrt(error + 6e-5)
