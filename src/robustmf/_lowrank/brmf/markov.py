"""MBRMF: BRMF's conditional proposes each τ, and the change in the field's penalty decides."""

from dataclasses import dataclass

import numpy as np

from robustmf._engine.backends.tiles import Tile, Tiles
from robustmf._engine.least_squares import weighted
from robustmf._engine.portable import Array
from robustmf._lowrank.brmf import gibbs
from robustmf._lowrank.brmf.gibbs import Monitor, Shared, Sums
from robustmf._lowrank.brmf.lattice import Lattice
from robustmf._lowrank.sampling.moments import Arrays
from robustmf._lowrank.sampling.running import add_reciprocal_to_mean

# Most proposals are refused, so τ's mean loses little by skipping to every fourth draw.
_THINNING = 4


@dataclass(frozen=True, kw_only=True)
class MarkovGibbs(gibbs.Gibbs):
    """The state's "field" holds all tiles' weights; a tile's own copy is where it proposes."""

    alpha: float
    lattice: Lattice

    def _start_cells(self, tiles: Tiles, short: Array) -> Arrays:
        field = self.lattice.empty_field()
        tiles.sum(self._start_tile, short, field)
        return {"field": field}

    def _start_tile(self, tile: Tile, short: Array, field: Array) -> None:
        gibbs.start_weights(tile, short, self.start_variance)
        self.lattice.window(field, tile)[...] = tile.state["weights"]

    def _sweep_tiles(self, tiles: Tiles, state: Arrays, shared: Shared) -> tuple[Sums, Monitor]:
        # Cells of one colour do not touch, so tiles can share the field within a pass.
        monitored = tiles.sum(self._propose, state["field"], shared)
        return tiles.sum(self._finish, state["field"], shared), monitored

    def _propose(self, tile: Tile, field: Array, shared: Shared) -> Monitor:
        """Propose for every cell, as proposals ignore the neighbours; decide the first colour."""
        fitted, weights = gibbs.product(tile, shared.short), tile.state["weights"]
        monitored = gibbs.monitor(tile, fitted, shared.recorder(tile, fitted))
        if shared.recorder.draws % _THINNING == 1:
            _keep_variance(tile, weights, shared.recorder.draws // _THINNING + 1)
        gibbs.draw_weights(weights, tile, fitted, self.gig, self.least_variance, shared.stream)
        self.lattice.accept(field, tile, weights, 0, self.alpha, shared.stream.key(gibbs.BLACK))
        return monitored

    def _finish(self, tile: Tile, field: Array, shared: Shared) -> Sums:
        weights = tile.state["weights"]
        self.lattice.accept(field, tile, weights, 1, self.alpha, shared.stream.key(gibbs.WHITE))
        return gibbs.draw_long(tile, weights, weighted(weights, tile.data), shared)


def _keep_variance(tile: Tile, weights: Array, count: int) -> None:
    if count == 1:
        tile.state["mean_variance"] = np.zeros_like(weights)
    add_reciprocal_to_mean(tile.state["mean_variance"], weights, np.float32(1 / count))


def log_mean_variance(tile: Tile) -> Array:
    return np.log(np.where(tile.data == tile.data, tile.state["mean_variance"], np.nan))
