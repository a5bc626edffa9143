"""Each cell's neighbours and checkerboard colour, in a flattened (short, long) array."""

import math
from typing import NamedTuple

import numpy as np

from robustmf._engine.backends.tiles import Tile, Tiles
from robustmf._engine.math.random import Words
from robustmf._engine.math.random_arrays import standard_uniform
from robustmf._engine.portable import Array
from robustmf._lowrank.brmf.metropolis import COLOUR_BIT, accept_weights


class Lattice(NamedTuple):
    steps: tuple[int, ...]  # to the neighbour in each direction
    row_marks: tuple[Array, Array]  # see `accept_weights`; one for the turn of each colour
    column_marks: Array

    @staticmethod
    def of(shape: tuple[int, ...], tiles: Tiles) -> "Lattice":
        """`shape` is from `lattice_shape`: the short side's axes, then the long side's."""
        long = tiles.layout.long
        rows, columns = np.zeros(tiles.layout.short, np.int32), np.zeros(long, np.int32)
        steps: list[int] = []
        for axis, size in enumerate(shape):
            stride = math.prod(shape[axis + 1 :])
            marks, own_stride = (columns, stride) if stride < long else (rows, stride // long)
            place = np.arange(len(marks)) // own_stride % size
            marks ^= place % 2 * COLOUR_BIT
            for sign, edge in ((-1, 0), (1, size - 1)):
                marks |= (place != edge) << len(steps)
                steps.append(sign * stride if size > 1 else 0)
        placed = tiles.put(np.zeros(0))
        black, white, columns = (
            np.asarray(m, like=placed) for m in (rows, rows ^ COLOUR_BIT, columns)
        )
        return Lattice(tuple(steps), (black, white), columns)

    @property
    def margin(self) -> int:
        """Room at each end of the field, so that a step off the edge reads nothing outside it."""
        return max(self.steps)

    def empty_field(self) -> Array:
        size = len(self.row_marks[0]) * len(self.column_marks) + 2 * self.margin
        return np.zeros_like(self.column_marks, np.float32, shape=size)

    def window(self, field: Array, tile: Tile) -> Array:
        """The tile's cells within the field, as a view."""
        cells = field[self.margin : len(field) - self.margin]
        return cells.reshape(len(tile.data), -1)[:, tile.lanes]

    def accept(
        self, field: Array, tile: Tile, proposed: Array, colour: int, alpha: float, key: Words
    ) -> None:
        """Accept or refuse the weights proposed for the tile's cells of one colour."""
        thresholds = standard_uniform(proposed[::2], key, tile.start)
        if alpha == 0.5:  # The default; a square takes a third of a power's time.
            thresholds *= thresholds
        else:
            thresholds **= 1 / alpha if alpha else math.inf
        place = self.margin + tile.start, len(self.column_marks), self.steps
        accept_weights(
            proposed,
            thresholds,
            field,
            *place,
            self.row_marks[colour],
            self.column_marks[tile.lanes],
        )
