"""Markov chains over the tiles of a matrix, for any sampler."""

import copy
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np

from robustmf._engine.backends.jobs import job_map
from robustmf._engine.backends.threads import thread_count
from robustmf._engine.backends.tiles import TILE_CELLS, Tile, Tiles
from robustmf._engine.driver import Record
from robustmf._engine.math.random import Stream
from robustmf._engine.portable import Array, to_host
from robustmf._engine.progress import report
from robustmf._lowrank.sampling.moments import Arrays, Probes, Recorder, moments_only, pool
from robustmf._lowrank.sampling.stopping import Stopping, Trace

_ROUGH_SECONDS_A_CELL = 1e-8


class Sampler(Protocol):
    """All that changes is in the returned state and the tiles' states: dicts of arrays."""

    def start(self, tiles: Tiles, stream: Stream) -> Arrays: ...

    def sweep(
        self, tiles: Tiles, state: Arrays, stream: Stream, recorder: Recorder
    ) -> tuple[Arrays, Record, Array]:
        """Return the new state, figures for the history, and the sum of the tiles' probes."""


@dataclass
class Chain:
    index: int
    state: Arrays
    history: dict[str, list[float]] = field(default_factory=dict)
    warmup: Trace = field(default_factory=list)
    draws: Trace = field(default_factory=list)

    @property
    def sweeps(self) -> int:
        return len(self.warmup) + len(self.draws)


class Store(Protocol):
    """Somewhere to keep a chain, with the states of its tiles."""

    def resume(self, index: int, tiles: Tiles) -> Chain | None: ...

    def offer(self, chain: Chain, tiles: Tiles, last: bool) -> None: ...


class Plan(NamedTuple):
    stopping: Stopping
    n_chains: int
    seed: int
    store: Store | None = None


def sample(sampler: Sampler, tiles: Tiles, plan: Plan) -> list[Chain]:
    """Run the chains, and leave the moments of all their draws in the tiles' states."""
    tiles.sum(clear)
    chains: list[Chain] = []
    if not tiles.on_host:  # Tiles that live elsewhere are not copied: chains take turns.
        for index in range(plan.n_chains):
            chains.append(run_chain(index, sampler, tiles, plan, count_draws(chains)))
        tiles.sum(_drop_all_but_moments)
        return chains

    cells = tiles.layout.short * tiles.layout.long
    sweeps = plan.stopping.warmup[0] + plan.stopping.draws[0]
    seconds = 0 if plan.store else _ROUGH_SECONDS_A_CELL * cells * sweeps
    # A tiny sweep is mostly Python, and a large one has tiles enough for every thread.
    side_by_side = TILE_CELLS / 2 < cells < 8 * TILE_CELLS * thread_count(tiles.n_jobs)
    n_jobs = tiles.n_jobs if side_by_side else 1
    jobs = job_map(
        _run_apart, range(plan.n_chains), sampler, tiles, plan, n_jobs=n_jobs, seconds=seconds
    )
    totals: list[Arrays] = [{} for _ in tiles.tiles]
    for chain, parts in jobs:
        for total in totals:
            pool(total, parts.pop(0), count_draws(chains), len(chain.draws))
        chains.append(chain)
    for tile, total in zip(tiles.tiles, totals, strict=True):
        tile.state = total
    return chains


def count_draws(chains: list[Chain]) -> int:
    return sum(len(chain.draws) for chain in chains)


def run_chain(index: int, sampler: Sampler, tiles: Tiles, plan: Plan, kept: int = 0) -> Chain:
    """Run one chain, adding its draws to the `kept` that the tiles already hold."""
    probes = Probes.choose(tiles.layout, plan.seed)
    chain = plan.store.resume(index, tiles) if plan.store else None
    chain = chain or Chain(index, sampler.start(tiles, Stream(plan.seed, index, 0)))
    stopping, task = plan.stopping, f"Sampling chain {index + 1} of {plan.n_chains}"
    finished = stopping.has_enough(chain.draws)
    while not finished:
        drawing = bool(chain.draws) or stopping.warmed_up(chain.warmup)
        recorder = Recorder(kept + len(chain.draws) + 1 if drawing else 0, probes)
        stream = Stream(plan.seed, index, chain.sweeps + 1)
        chain.state, record, probed = sampler.sweep(tiles, chain.state, stream, recorder)
        for name, value in record.items():
            chain.history.setdefault(name, []).append(float(value))
        (chain.draws if drawing else chain.warmup).append(to_host(probed).astype(np.float32))
        finished = stopping.has_enough(chain.draws)
        if plan.store:
            plan.store.offer(chain, tiles, last=finished)
        longest = (len(chain.warmup) if drawing else stopping.warmup[-1]) + stopping.draws[-1]
        report(task, chain.sweeps, chain.sweeps if finished else longest)
    chain.state = {}
    return chain


def _run_apart(
    index: int, sampler: Sampler, tiles: Tiles, plan: Plan
) -> tuple[Chain, list[Arrays]]:
    """Run a chain on tiles of its own, which share only the data."""
    own = copy.copy(tiles)
    own.tiles = [replace(tile, state={}) for tile in tiles.tiles]
    chain = run_chain(index, sampler, own, plan)
    return chain, [moments_only(tile.state) for tile in own.tiles]


def clear(tile: Tile) -> None:
    tile.state = {}


def _drop_all_but_moments(tile: Tile) -> None:
    tile.state = moments_only(tile.state)
