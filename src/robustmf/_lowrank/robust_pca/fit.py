"""The sweeps of the default model over the tiles of a matrix."""

import math
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from robustmf._engine.backends.tiles import Tiles
from robustmf._engine.driver import Record, Run, iterate
from robustmf._engine.field import ising_pull
from robustmf._engine.least_squares import Equations, Factor, Prior, doubled
from robustmf._engine.portable import Array, like, to_host
from robustmf._engine.spectral import leading_directions
from robustmf._lowrank.robust_pca import labels, noise, passes, rank, start
from robustmf._lowrank.robust_pca.project import project

Lattice = tuple[int, ...] | None

_FIELD_STRENGTH = 8.0
# The outlier rate's prior: this rate, seen in this many cells.
_USUAL_RATE, _USUAL_CELLS = 0.03, 500
# The rate comes down from above, or the first, wide noise would hide outliers for good.
_FIRST_RATE, _RATE_FALL = 0.3, 0.6
# Sweeps that a fit waits for doubted samples. Those that fit nowhere never settle.
_PATIENCE = 15
# Far from low rank, labels can flip for ever. Once patience is spent, their steps shrink by this.
_DAMPING = 0.85
# The head start pays off, and is safe, only where a lane has many observed cells.
_HEAD_START_CELLS, _HEAD_START_DENSITY = 100, 0.4
# A component has died if it adds under this share of one cell's noise variance to a lane.
_DEAD_EFFECT = 0.01


class Search(NamedTuple):
    """The latest look for new components."""

    rank: int = -1  # before it
    noise: float = math.inf
    sweeps_since: int = 0


@dataclass(frozen=True)
class State:
    factor: Factor  # of the short side, intercept first
    noise: Array  # of the short side
    variances: np.ndarray  # the prior of the features' factor, one a component
    pull: Array  # the log-odds that the field adds; None without one
    rate: float = _FIRST_RATE  # of outliers
    pool: noise.Pool = field(default_factory=noise.Pool)
    search: Search = field(default_factory=Search)
    sweeps: int = 0
    change: float = math.inf  # in the latest sweep, in standard deviations of the noise

    @property
    def rank(self) -> int:
        return len(self.variances)


class Result(NamedTuple):
    """A finished fit in standard units. Both factors have the intercept first."""

    samples: Array
    features: Factor
    noise: Array
    rate: float
    sample_dof: float
    log_odds: Array


@cache
def sample_prior(rank: int) -> Prior:
    return Prior.independent(np.ones(rank)).with_intercept(pinned=True)


class Solver:
    """Grows the rank from the residual's spectrum, and prunes it by each component's support."""

    def __init__(
        self, tiles: Tiles, n_components: int | None, lattice: Lattice, seed: int, tol: float
    ) -> None:
        self.tiles, self.layout = tiles, tiles.layout
        self.lattice, self.seed, self.tol = lattice, seed, tol
        self.automatic = n_components is None
        self.most = min(self.layout[:2]) - 1 if n_components is None else n_components
        self.seen = tiles.sum(start.begin, self.layout.tall)
        self.cells = max(1.0, float(self.seen.sum()))
        self.density = self.cells / math.prod(self.layout[:2])

    def run(self, max_iter: int, task: str = "Fitting") -> Run:
        return iterate(self.step, self.init(), max_iter, self.tol, task)

    def init(self) -> State:
        tiles, (short, long) = self.tiles, (self.layout.short, self.layout.long)
        intercept = tiles.put(np.full((1, short), float(not self.layout.tall)))
        pull = np.zeros_like(intercept, shape=(short, long)) if self.lattice else None
        factor = Factor(intercept, np.zeros_like(intercept))
        state = State(factor, tiles.put(np.ones(short)), np.ones(0), pull)
        dense = self.density >= _HEAD_START_DENSITY
        if self.lattice or not dense or self.density * short < _HEAD_START_CELLS:
            return state

        values, vectors, level, complete = start.head_start(
            tiles, self.density, self.most, self.seed
        )
        state = self._extend(state, values, vectors)
        if self.layout.tall:
            state = replace(state, noise=state.noise * level)
        else:
            tiles.sum(passes.set_noise, level)
        search = Search(state.rank, level) if complete else Search()
        return replace(state, rate=_USUAL_RATE, pool=noise.Pool(level, level), search=search)

    def step(self, state: State) -> tuple[State, Record]:
        settling = state.change < max(self.tol, 0.1) or state.search.sweeps_since >= 8
        if self._may_grow(state) and (settling or state.search.rank < 0):
            state = self._grow(state)
        overdue = max(state.search.sweeps_since - _PATIENCE, state.sweeps - 4 * _PATIENCE, 0)
        state = self._sweep(replace(state, pool=state.pool._replace(step=_DAMPING**overdue)))
        return state, {
            "change": max(state.change, 2 * self.tol * self._may_grow(state)),
            "rank": state.rank,
            "noise": math.sqrt(state.pool.typical),
            "outlier_rate": state.rate,
        }

    def feature_noise(self, state: State) -> Array:
        return state.noise if self.layout.tall else self.tiles.gather(passes.lane_noise)[0]

    def finish(self, state: State) -> Result:
        tiles, tall = self.tiles, self.layout.tall
        tiles.sum(passes.finish, self._given(state), tall, state.pool, state.pull)
        lanes = (tiles.deferred if tall else tiles.gather)(passes.lane_mean)
        return Result(
            lanes if tall else state.factor.mean,
            state.factor if tall else Factor(lanes, tiles.gather(passes.lane_covariance)),
            to_host(self.feature_noise(state)),
            state.rate,
            state.pool.sample_dof,
            tiles.cells(passes.kept_cells),
        )

    def _priors(self, state: State) -> tuple[Prior, Prior]:
        """Of the short side and of the lanes."""
        features = Prior.independent(1 / state.variances).with_intercept(pinned=False)
        return self.layout.orient(sample_prior(state.rank), features)

    def _given(self, state: State) -> labels.Given:
        prior, row_cells = self._priors(state)[1], self.density * self.layout.long
        odds = state.pool.odds(state.rate, self.density * self.layout.n_features - state.rank)
        odds = odds._replace(in_field=self.lattice is not None)
        return labels.brief(state.factor, state.noise, prior, odds, row_cells, self.density)

    def _sweep(self, state: State) -> State:
        tiles, layout = self.tiles, self.layout
        sums = tiles.sum(passes.sweep, self._given(state), layout.tall, state.pool, state.pull)
        row_noise, pool, noise_change = self._update_noise(state, sums)
        system = Equations(*(part / row_noise for part in sums.equations))
        leeway = None if layout.tall else noise.leeway(noise.extent(state.factor.mean))
        factor = labels.posterior(system, self._priors(state)[0], leeway)
        fit_change = math.sqrt(_squared_move(state.factor, factor, system) / self.cells)

        moments = rank.Moments.of(factor, factor.second_moments(), leeway)
        sides = layout.orient(moments.on_host(), sums.lane_moments.on_host())
        # A new component needs a sweep on each side before it can be judged.
        prune = self.automatic and (
            state.search.sweeps_since > 0 or state.search.rank == state.rank
        )
        basis = rank.principal_basis(*sides, layout.n_features, self.most, prune)
        to_basis = tiles.put(layout.orient(basis.samples, basis.features)[0])

        outliers = float(sums.tally.outliers.sum()) + _USUAL_RATE * _USUAL_CELLS
        rate = min(max(outliers / (self.cells + _USUAL_CELLS), state.rate * _RATE_FALL), 0.49)
        pull = None
        if self.lattice:
            pull = ising_pull(tiles.gather(passes.kept_cells), rate, self.lattice, _FIELD_STRENGTH)
        return State(
            rank.transformed(factor, to_basis),
            row_noise,
            basis.variances,
            pull,
            rate,
            pool,
            state.search._replace(sweeps_since=state.search.sweeps_since + 1),
            state.sweeps + 1,
            max(fit_change, noise_change, 5 * abs(rate - state.rate)),
        )

    def _update_noise(self, state: State, sums: passes.Sums) -> tuple[Array, noise.Pool, float]:
        """The short side's noise, the pool, and how far the deviations moved."""
        if self.layout.tall:
            resolution = self.tiles.put(self.tiles.scaling.resolution)
            level, features = noise.feature_noise(state.noise, sums.tally, state.pool, resolution)
            pool, samples = state.pool.with_features(features), sums.lane_noise
        else:
            features = sums.lane_noise
            pool = state.pool.with_features(features)
            level, samples = noise.sample_noise(
                state.noise, sums.tally, self.seen, state.factor.mean, pool
            )
        change = float(features[-1]) / self.layout.n_features
        if state.sweeps < _PATIENCE:
            change += float(samples[-1]) / self.layout.n_samples
        return level, pool.with_samples(samples), math.sqrt(change) / 2

    def _may_grow(self, state: State) -> bool:
        """Whether there is room, and the last search bore fruit or the noise has since fallen."""
        quieter = state.pool.typical < 0.7 * state.search.noise
        if self.automatic:
            return state.rank < self.most and (quieter or state.rank > state.search.rank)
        return state.rank < self.most or (quieter and self._live_rank(state) < self.most)

    def _live_rank(self, state: State) -> int:
        """A given rank starts whole, so the first, wide noise can kill a component that is real."""
        return int((state.variances * self.layout.short > _DEAD_EFFECT * state.pool.typical).sum())

    def _grow(self, before: State) -> State:
        """Add components; or, if a given rank is full, replace the dead if the residual has any."""
        tiles, layout, state = self.tiles, self.layout, before
        if reviving := state.rank >= self.most:
            live = self._live_rank(state)
            factor = rank.transformed(state.factor, tiles.put(np.eye(live + 1, state.rank + 1)))
            state = replace(state, factor=factor, variances=state.variances[:live])
        room = self.most - state.rank
        count = min(room, max(12, 2 * state.rank)) if self.automatic else room
        squares = float(tiles.sum(passes.keep_residual, self._given(state), layout.tall))
        values, vectors = leading_directions(
            tiles, count, self.seed + state.rank, passes.kept_cells
        )
        if self.automatic or reviving:
            short, long = layout.short - state.rank, layout.long - state.rank
            # Where the noise is at its floor, what is left is rounding error and not structure.
            level = max(squares / (short * long), self.density / 4)
            strong = values > rank.noise_edge(level, short, long)
            if self.automatic:
                values, vectors = values[strong], vectors[strong]
            elif not strong.any():
                return replace(before, search=before.search._replace(noise=state.pool.typical))
        if layout.tall:
            vectors = vectors * np.sqrt(to_host(state.noise) / state.pool.mean)
        grown = self._extend(state, values * state.pool.mean / self.density**2, vectors)
        return replace(grown, search=Search(state.rank, state.pool.typical))

    def _extend(self, state: State, values: np.ndarray, vectors: np.ndarray) -> State:
        """Add the components that have these squared singular values and short-side vectors."""
        variances = np.maximum(values / math.prod(self.layout[:2]), 1e-9)
        lengths = np.sqrt(self.layout.short * (variances if self.layout.tall else variances**0))
        factor = rank.extended(state.factor, self.tiles.put(vectors * lengths[:, None]))
        return replace(state, factor=factor, variances=np.r_[state.variances, variances])


def _squared_move(before: Factor, after: Factor, system: Equations) -> float:
    """The weighted sum of squares by which the fit moved, but for what the lanes can undo."""
    old, new = to_host(before.mean).astype(float), to_host(after.mean)
    span = np.linalg.qr(old.T)[0]
    move = new - new @ span @ span.T
    pairs = Factor(like(after.mean, move)).second_moments()
    return max(0, float((doubled(pairs) * system.gram).sum()))


def project_new(
    data: Array, features: Factor, levels: Array, rate: float, sample_dof: float
) -> tuple[Array, Array]:
    """`project` for samples that had no part in the fit."""
    rank = len(features.mean) - 1
    pool = noise.Pool(sample_dof=sample_dof)
    odds = pool.odds(rate, len(data) - rank)
    given = labels.brief(
        features, levels, sample_prior(rank), odds, row_cells=math.inf, density=0.5
    )
    return project(data, given, pool)


def quick_fit(
    tiles: Tiles, seed: int, lattice: Lattice = None, n_components: int | None = None
) -> tuple[int, Array]:
    """The rank and each feature's noise variance, for models that need to be told them."""
    solver = Solver(tiles, n_components, lattice, seed, tol=0.02)
    state = solver.run(30, "Choosing the rank").state
    return state.rank, solver.feature_noise(state)
