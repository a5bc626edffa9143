"""A Markov prior on the cells' switches: each tends to agree with its neighbours."""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from robustmf._engine.backends.tiles import Layout, Tile, Tiles
from robustmf._engine.field import neighbour_sum

# The prior chance that a switch differs from all of its neighbours, which is the authors' value.
CHANCE_ALONE = 0.01


class MarkovPrior(NamedTuple):
    """An Ising model. A missing cell has no switch and no links."""

    shape: tuple[int, ...]  # from `lattice_shape`
    coupling: float  # the log-odds that one neighbour adds if it is on, and takes if it is off
    black: np.ndarray  # a checkerboard, (short, long): no two cells of a colour are neighbours

    @staticmethod
    def of(shape: tuple[int, ...], layout: Layout) -> "MarkovPrior":
        neighbours = 2 * max(sum(size > 1 for size in shape), 1)
        coupling = math.log((1 - CHANCE_ALONE) / CHANCE_ALONE) / neighbours
        black = reduce(np.logical_xor.outer, [np.arange(size) % 2 == 1 for size in shape])
        return MarkovPrior(shape, coupling, black.reshape(layout.short, layout.long))

    def pull(self, tiles: Tiles) -> np.ndarray:
        """Each switch's prior log-odds, given the others."""
        return neighbour_sum(tiles.gather(_spins), self.shape) * np.float32(self.coupling)


def _spins(tile: Tile) -> np.ndarray:
    return (2 * tile.state["switches"].view(np.int8) - 1) * (tile.data == tile.data)
