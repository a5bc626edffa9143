"""What is kept of the draws: running moments of every cell, and the whole trace of a few."""

from typing import NamedTuple

import numpy as np

from robustmf._engine.backends.tiles import Layout, Tile
from robustmf._engine.portable import Array
from robustmf._lowrank.sampling.running import add_to_mean, add_to_moments

PROBES = 32

Arrays = dict[str, Array]


class Probes(NamedTuple):
    """The cells whose draws are all kept, in order along the long axis."""

    rows: np.ndarray
    columns: np.ndarray

    @staticmethod
    def choose(layout: Layout, seed: int) -> "Probes":
        cells = layout.short * layout.long
        chosen = np.random.default_rng(seed).choice(cells, min(PROBES, cells), replace=False)
        columns, rows = np.divmod(np.sort(chosen), layout.short)
        return Probes(rows, columns)

    def read(self, tile: Tile, cells: Array) -> Array:
        """The value of each probe that lies in this tile, and 0 for the rest."""
        values = np.zeros_like(cells, shape=len(self.rows))
        own = slice(*self.columns.searchsorted((tile.start, tile.lanes.stop)))
        if own.stop > own.start:
            values[own] = cells[self.rows[own], self.columns[own] - tile.start]
        return values


class Recorder(NamedTuple):
    """Records one draw in a tile's state: "mean", "squares" about it, and "mean_" + any name."""

    draws: int  # so far, this one included; 0 in the warm-up
    probes: Probes

    def __call__(self, tile: Tile, low_rank: Array, **others: Array) -> Array:
        """Return the tile's share of the probes."""
        if self.draws:
            self._add(tile, low_rank, others)
        return self.probes.read(tile, low_rank)

    def _add(self, tile: Tile, low_rank: Array, others: Arrays) -> None:
        kept, share = tile.state, np.float32(1 / self.draws)
        if self.draws == 1:
            names = ("mean", "squares", *(f"mean_{name}" for name in others))
            kept.update({name: np.zeros_like(low_rank) for name in names})
        add_to_moments(kept["mean"], kept["squares"], low_rank, share)
        for name, cells in others.items():
            add_to_mean(kept[f"mean_{name}"], cells, share)


def moments_only(state: Arrays) -> Arrays:
    return {name: cells for name, cells in state.items() if name.startswith(("mean", "squares"))}


def pool(total: Arrays, part: Arrays, pooled: int, n_draws: int) -> None:
    """Add the moments of `n_draws` to the `total` of `pooled` others (Chan and others, 1979)."""
    if not pooled:
        total.update(part)
        return
    gap, share = part["mean"] - total["mean"], n_draws / (pooled + n_draws)
    total["squares"] += part["squares"] + gap * gap * (pooled * share)
    for name in part.keys() - {"squares"}:
        add_to_mean(total[name], part[name], np.float32(share))


def posterior_mean(tile: Tile) -> Array:
    return tile.state["mean"]


def posterior_residual(tile: Tile) -> Array:
    return tile.data - tile.state["mean"]


def posterior_deviation(tile: Tile, n_draws: int) -> Array:
    return np.sqrt(tile.state["squares"] / max(n_draws - 1, 1))


def forget(tile: Tile, name: str) -> None:
    del tile.state[name]
