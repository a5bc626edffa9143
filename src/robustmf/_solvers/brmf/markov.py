"""MBRMF: BRMF's conditional proposes each τ, and the change in the field's penalty judges it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from robustmf._backends.tiles import Tile, Tiles
from robustmf._kernels.markov import accept
from robustmf._kernels.noise import standard_uniform
from robustmf._kernels.portable import Array, contiguous
from robustmf._math.random import Stream
from robustmf._solvers.alternating import product
from robustmf._solvers.brmf.gibbs import (
    ACCEPTANCE,
    Gibbs,
    Given,
    Sums,
    Watched,
    draw_lanes,
    draw_weights,
    watch,
)
from robustmf._solvers.moments import Arrays


class Lattice(NamedTuple):
    """The neighbours and the checkerboard colours of a (short, long) array's cells."""

    steps: Array  # to the neighbour in each direction, in the flattened array
    row_links: Array  # (directions, short): 0 where that step would leave the lattice
    lane_links: Array  # (directions, long)
    row_colours: Array
    lane_colours: Array
    margin: int  # The flattened array has this much room at each end for the steps along lanes.

    @staticmethod
    def of(shape: tuple[int, ...], tiles: Tiles) -> "Lattice":
        """`shape` is from `lattice_shape`: the short side's axes, then the long side's."""
        short, long = tiles.layout.short, tiles.layout.long
        steps, links, colours = [], ([], []), [np.zeros(short), np.zeros(long)]
        for axis, size in enumerate(shape):
            stride = math.prod(shape[axis + 1 :])
            side = int(stride < long)
            place = np.arange(len(colours[side])) // (stride if side else stride // long) % size
            colours[side] += place
            for sign, edge in ((-1, 0), (1, size - 1)) if size > 1 else ():
                steps.append(sign * stride)
                links[side].append(place != edge)
                links[1 - side].append(np.ones(len(colours[1 - side])))
        return Lattice(
            np.asarray(steps, np.int64, like=tiles.put(np.zeros(0))),
            tiles.put(np.reshape(links[0], (-1, short))),
            tiles.put(np.reshape(links[1], (-1, long))),
            *(tiles.put(colour % 2) for colour in colours),
            margin=max([1, *(step for step in steps if step < long)]),
        )

    def window(self, field: Array, tile: Tile) -> Array:
        """The tile's cells within the flat field, as a view."""
        return field[self.margin : -self.margin].reshape(len(tile.data), -1)[:, tile.lanes]


@dataclass(frozen=True)
class MarkovGibbs(Gibbs):
    """The state's "field" holds the log of every cell's weight, NaN where it is missing."""

    alpha: float
    lattice: Lattice

    def _start_cells(self, tiles: Tiles) -> Arrays:
        size = tiles.layout.short * tiles.layout.long + 2 * self.lattice.margin
        field = np.zeros_like(self.lattice.row_colours, shape=size)
        tiles.sum(self._start_tile, field)
        return {"field": field}

    def _start_tile(self, tile: Tile, field: Array) -> None:
        self.lattice.window(field, tile)[...] = tile.data * 0

    def _sweep_tiles(self, tiles: Tiles, state: Arrays, given: Given) -> tuple[Sums, Watched]:
        # Cells of one colour do not touch, so tiles can share the field within a pass.
        watched = tiles.sum(self._propose, state["field"], given)
        return tiles.sum(self._finish, state["field"], given), watched

    def _propose(self, tile: Tile, field: Array, given: Given) -> Watched:
        """Propose for every cell, since proposals ignore the neighbours; judge the first colour."""
        fitted, weights = product(tile, given.short), np.exp(self.lattice.window(field, tile))
        watched = watch(tile, fitted, given.keep(tile, fitted, variance=1 / weights))
        draw_weights(weights, tile, fitted, self.gig, given.stream)
        with np.errstate(divide="ignore"):
            tile.state["proposed"] = np.log(weights, out=weights)
        self.judge(tile, field, tile.state["proposed"], 0, given.stream)
        return watched

    def _finish(self, tile: Tile, field: Array, given: Given) -> Sums:
        proposed = tile.state.pop("proposed")
        self.judge(tile, field, proposed, 1, given.stream)
        return draw_lanes(tile, np.exp(self.lattice.window(field, tile), out=proposed), given)

    def judge(self, tile: Tile, field: Array, proposed: Array, colour: int, stream: Stream) -> None:
        lattice = self.lattice
        accept(
            standard_uniform(proposed, stream.key(ACCEPTANCE), tile.start),
            proposed,
            field,
            lattice.margin + tile.start,
            len(lattice.lane_colours),
            lattice.steps,
            lattice.row_links,
            contiguous(lattice.lane_links[:, tile.lanes]),
            abs(lattice.row_colours - colour),
            lattice.lane_colours[tile.lanes],
            np.float32(self.alpha),
        )


def mean_variance(tile: Tile) -> Array:
    return tile.state["mean_variance"]
