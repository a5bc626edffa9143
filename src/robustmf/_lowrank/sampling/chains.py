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
from robustmf._lowrank.sampling.moments import Arrays, Keep, Probes, moments_only, pool

_ROUGH_SECONDS_A_CELL = 1e-8


class Sampler(Protocol):
    """All that changes is in the returned state and the tiles' states: dicts of arrays."""

    def start(self, tiles: Tiles, stream: Stream) -> Arrays: ...

    def sweep(
        self, tiles: Tiles, state: Arrays, stream: Stream, keep: Keep
    ) -> tuple[Arrays, Record, Array]:
        """Return the new state, figures for the history, and the sum of `keep` over the tiles."""


@dataclass
class Chain:
    index: int
    state: Arrays
    sweeps: int = 0
    history: dict[str, list[float]] = field(default_factory=dict)
    trace: list[np.ndarray] = field(default_factory=list)  # the probes at each draw


class Store(Protocol):
    """Somewhere to keep a chain, with the states of its tiles."""

    def resume(self, index: int, tiles: Tiles) -> Chain | None: ...

    def offer(self, chain: Chain, tiles: Tiles, last: bool) -> None: ...


class Plan(NamedTuple):
    n_warmup: int
    n_draws: int
    n_chains: int
    seed: int
    store: Store | None = None


def sample(sampler: Sampler, tiles: Tiles, plan: Plan) -> list[Chain]:
    """Run the chains, and leave the moments of all their draws in the tiles' states."""
    tiles.sum(clear)
    if not tiles.on_host:  # Tiles that live elsewhere are not copied: chains take turns.
        turns = range(plan.n_chains)
        finished = [run_chain(k, sampler, tiles, plan, k * plan.n_draws) for k in turns]
        tiles.sum(_drop_all_but_moments)
        return finished

    cells = tiles.layout.short * tiles.layout.long
    seconds = 0 if plan.store else _ROUGH_SECONDS_A_CELL * cells * (plan.n_warmup + plan.n_draws)
    # A tiny sweep is mostly Python, and a large one has tiles enough for every thread.
    side_by_side = TILE_CELLS / 2 < cells < 8 * TILE_CELLS * thread_count(tiles.n_jobs)
    n_jobs = tiles.n_jobs if side_by_side else 1
    jobs = job_map(
        _run_apart, range(plan.n_chains), sampler, tiles, plan, n_jobs=n_jobs, seconds=seconds
    )
    chains: list[Chain] = []
    totals: list[Arrays] = [{} for _ in tiles.tiles]
    for chain, parts in jobs:
        for total in totals:
            pool(total, parts.pop(0), len(chains), plan.n_draws)
        chains.append(chain)
    for tile, total in zip(tiles.tiles, totals, strict=True):
        tile.state = total
    return chains


def run_chain(index: int, sampler: Sampler, tiles: Tiles, plan: Plan, kept: int = 0) -> Chain:
    """Run one chain, adding its draws to the `kept` that the tiles already hold."""
    probes = Probes.choose(tiles.layout, plan.seed)
    chain = plan.store.resume(index, tiles) if plan.store else None
    chain = chain or Chain(index, sampler.start(tiles, Stream(plan.seed, index, 0)))
    length = plan.n_warmup + plan.n_draws
    while chain.sweeps < length:
        chain.sweeps += 1
        draw = chain.sweeps - plan.n_warmup
        keep = Keep(kept + draw if draw > 0 else 0, probes)
        stream = Stream(plan.seed, index, chain.sweeps)
        chain.state, record, probed = sampler.sweep(tiles, chain.state, stream, keep)
        for name, value in record.items():
            chain.history.setdefault(name, []).append(float(value))
        if keep.draws:
            chain.trace.append(to_host(probed).astype(np.float32))
        if plan.store:
            plan.store.offer(chain, tiles, last=chain.sweeps == length)
        report(f"Sampling chain {index + 1} of {plan.n_chains}", chain.sweeps, length)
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
