"""Which cells are neighbours, and a mean-field Ising prior that links their labels."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from robustmf._engine.backends.tiles import Layout
from robustmf._engine.portable import Array


def lattice_shape(grid: Any, layout: Layout) -> tuple[int, ...] | None:
    """The shape in which a (short, long) array has each cell's neighbours next to it."""
    if grid is None:
        return None
    if isinstance(grid, str) and grid == "matrix":
        return layout.short, layout.long
    if np.shape(grid) not in ((2,), (3,)) or np.asarray(grid).dtype.kind not in "iu":
        raise ValueError(f'grid must be None, "matrix", (H, W) or (H, W, C), not {grid!r}')
    frame = tuple(map(int, grid))
    if min(frame) < 1 or math.prod(frame) != layout.n_features:
        raise ValueError(f"grid {frame} does not match the {layout.n_features} features of X")
    short, long = layout.orient((layout.n_samples,), frame)
    return (*short, *long)


def neighbour_sum(values: Array, shape: tuple[int, ...]) -> Array:
    """For each cell, the sum of `values` one step away along every axis of the lattice."""
    lattice = values.reshape(shape)
    total = np.zeros_like(lattice)
    for axis, size in enumerate(shape):
        source, target = np.moveaxis(lattice, axis, 0), np.moveaxis(total, axis, 0)
        # NumPy is slow along a last axis as short as a pixel's channels.
        for first, last in pairwise(range(size)) if size <= 4 else [(0, size - 1)]:
            target[first + 1 : last + 1] += source[first:last]
            target[first:last] += source[first + 1 : last + 1]
    return total.reshape(values.shape)


def ising_pull(
    log_odds: Array, rate: float, shape: tuple[int, ...], strength: float, rounds: int = 4
) -> Array:
    """The log-odds that each cell gains from its neighbours, given each one's own `log_odds`.

    Neighbours that are outliers at the overall `rate` add nothing; all of them being outliers
    adds about `strength`.
    """
    coupling = strength / (2 * max(1, sum(size > 1 for size in shape)))
    pull = np.zeros_like(log_odds)
    for _ in range(rounds):
        pull = neighbour_sum(_excess(log_odds + pull, rate), shape)
        pull *= coupling
    return pull


def _excess(log_odds: Array, rate: float) -> Array:
    """Each cell's probability less the `rate`, written over the log-odds to spare a matrix."""
    excess = np.tanh(np.divide(log_odds, 2, out=log_odds), out=log_odds)
    excess /= 2
    excess += 0.5 - rate
    return excess
