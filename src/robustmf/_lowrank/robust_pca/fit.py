"""The sweeps of the default model over the tiles of a matrix."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from robustmf._engine import separable
from robustmf._engine.backends.tiles import Tiles
from robustmf._engine.driver import Record, Run, iterate
from robustmf._engine.field import ising_pull
from robustmf._engine.least_squares import (
    Equations,
    Factor,
    Posterior,
    doubled,
    quadratic,
    solve_scaled,
)
from robustmf._engine.mixture import USUAL_RATE, outlier_rate
from robustmf._engine.portable import Array, like, to_host
from robustmf._engine.spectral import leading_directions
from robustmf._lowrank.robust_pca import labels, passes, start
from robustmf._lowrank.robust_pca.rank import Moments, noise_edge, principal_basis
from robustmf._lowrank.robust_pca.sides import Features, Pool, Samples, Side
from robustmf._lowrank.robust_pca.tuning import Tuning

Lattice = tuple[int, ...] | None


class Search(NamedTuple):
    """The latest look for new components."""

    rank: int = -1  # before it
    noise: float = math.inf
    sweeps_since: int = 0


@dataclass(frozen=True)
class State:
    short: Side  # The long side is in the tiles.
    to_basis: np.ndarray  # takes the tiles' factor to the components that `short` has now
    variances: np.ndarray  # the prior of the features' factor, one for each component
    pull: Array  # the log-odds that the field adds; None without one
    rate: float = Tuning.first_rate  # of outliers
    pool: Pool = field(default_factory=Pool)
    search: Search = field(default_factory=Search)
    sweeps: int = 0
    change: float = math.inf  # in the latest sweep, in standard deviations of the noise

    @property
    def rank(self) -> int:
        return len(self.variances)


class Result(NamedTuple):
    """A finished fit in standard units. Both factors have the intercept first."""

    samples: Array
    features: Posterior
    noise: Array
    rate: float
    sample_dof: float
    log_odds: Array


class Solver:
    """Grows the rank from the residual's spectrum, and prunes it by each component's support."""

    def __init__(
        self, tiles: Tiles, n_components: int | None, lattice: Lattice, seed: int, tol: float
    ) -> None:
        self.tiles, self.layout = tiles, tiles.layout
        self.lattice, self.seed, self.tol = lattice, seed, tol
        self.automatic = n_components is None
        self.most = self.layout.short - 1 if n_components is None else n_components
        self.short_kind, self.long_kind = self.layout.orient(Samples, Features)
        self.seen = tiles.sum(start.begin, self.long_kind).astype(np.float32)
        self.cells = max(1.0, float(self.seen.sum(dtype=np.float64)))
        self.density = self.cells / (self.layout.short * self.layout.long)

    def run(self, max_iter: int, task: str = "Fitting") -> Run:
        return iterate(self.step, self.init(), max_iter, self.tol, task)

    def init(self) -> State:
        tiles, shape = self.tiles, (self.layout.short, self.layout.long)
        short = start.first_side(self.short_kind, self.seen, tiles.put(tiles.scaling.resolution))
        pull = np.zeros_like(self.seen, shape=shape) if self.lattice else None
        state = State(short, np.eye(1), np.ones(0), pull)
        if (
            self.lattice
            or self.density < Tuning.head_start_density
            or self.density * self.layout.short < Tuning.head_start_cells
        ):
            return state

        values, vectors, level, done = start.head_start(tiles, self.density, self.most, self.seed)
        tiles.sum(passes.set_level, level)
        state = self._extended(replace(state, short=short.with_level(level)), values, vectors)
        search = Search(state.rank, level) if done else Search()
        return replace(state, rate=USUAL_RATE, pool=Pool(level, level), search=search)

    def step(self, state: State) -> tuple[State, Record]:
        search = state.search
        settling = state.change < max(self.tol, Tuning.settling_change)
        due = settling or search.sweeps_since >= Tuning.search_interval or search.rank < 0
        if due and self._may_grow(state):
            state = self._grow(state) if state.rank < self.most else self._revive(state)
        waited = max(state.search.sweeps_since, state.sweeps - 3 * Tuning.patience)
        pool = state.pool._replace(
            step=Tuning.damping ** max(waited - Tuning.patience, 0),
            rate=None if self.lattice else state.rate,
            settled=settling or state.sweeps >= Tuning.patience,
        )
        state = self._sweep(replace(state, pool=pool))
        unfinished = self._may_grow(state) or state.pool.too_narrow
        return state, {
            "change": max(state.change, 2 * self.tol * unfinished),
            "rank": state.rank,
            "noise": math.sqrt(state.pool.typical),
            "outlier_rate": state.rate,
        }

    def feature_noise(self, state: State) -> Array:
        return state.short.noise if self.layout.tall else self.tiles.gather(passes.column_noise)[0]

    def finish(self, state: State) -> Result:
        tiles, short = self.tiles, state.short.factor
        tiles.sum(passes.finish, *self._broadcast(state), state.pool, state.pull)
        if self.layout.tall:
            factors = tiles.deferred(passes.column_mean), short
        else:
            long = tiles.gather(passes.column_mean), tiles.gather(passes.column_covariance)
            factors = short.mean, Factor(*long)
        noise, log_odds = to_host(self.feature_noise(state)), tiles.cells(passes.log_odds)
        return Result(*factors, noise, state.rate, state.pool.sample_dof, log_odds)

    def _broadcast(self, state: State) -> tuple[labels.Broadcast, Array]:
        free = self.density * self.layout.n_features - state.rank
        told = labels.Broadcast.of(
            state.short,
            self.long_kind.prior(state.variances),
            labels.mixture(state.rate, in_field=self.lattice is not None),
            labels.own_share(state.pool.sample_dof, free),
            self.density,
            self.layout.long,
        )
        return told, self.tiles.put(state.to_basis)

    def _sweep(self, state: State) -> State:
        tiles, layout = self.tiles, self.layout
        sums = tiles.sum(passes.sweep, *self._broadcast(state), state.pool, state.pull)
        pool = self.long_kind.pooled(state.pool, sums.noise)
        short, short_sums = replace(state.short, tally=sums.tally).revised(pool)
        pool = short.pooled(pool, short_sums)
        scale = short.cautious_prior_scale()
        factor, squared_move = self._fit_short(short, sums.system, state.variances, scale)

        # A new component needs a sweep on each side before it can be judged.
        judged = state.search.sweeps_since > 0 or state.search.rank == state.rank
        moments = layout.orient(Moments.of(factor, scale).on_host(), sums.moments.on_host())
        basis = principal_basis(*moments, layout.n_features, self.most, self.automatic and judged)
        to_short, to_long = layout.orient(basis.samples, basis.features)

        rate = outlier_rate(float(sums.tally.outliers.sum()), self.cells)
        rate = max(rate, state.rate * Tuning.rate_fall)
        pull = self.lattice and ising_pull(
            tiles.gather(passes.log_odds), rate, self.lattice, Tuning.field_strength
        )
        of_samples, of_features = layout.orient(float(short_sums[-1]), float(sums.noise[-1]))
        noise_change = of_features / layout.n_features
        noise_change += of_samples / layout.n_samples * (state.sweeps < Tuning.patience)
        changes = squared_move / self.cells, noise_change / 4, 25 * (rate - state.rate) ** 2
        return State(
            replace(short, factor=factor.transformed(tiles.put(to_short))),
            to_long,
            basis.variances,
            pull,
            rate,
            pool,
            state.search._replace(sweeps_since=state.search.sweeps_since + 1),
            state.sweeps + 1,
            math.sqrt(max(changes)),
        )

    def _fit_short(
        self, short: Side, system: Equations | passes.Outline, variances: np.ndarray, scale: Array
    ) -> tuple[Posterior, float]:
        """The short side's new factor, and the weighted sum of squares by which the fit moves."""
        tiles, prior, before = self.tiles, short.prior(variances), short.factor.mean

        def weighed(sums: Array) -> Array:
            return (sums / short.noise).astype(np.float32)

        factor: Posterior
        if isinstance(system, Equations):
            system = Equations(*map(weighed, system))
            factor = solve_scaled(system, prior, scale, covariance=True)
            pairs = Factor(_move(before, factor.mean)).second_moments()
            return factor, float((doubled(pairs) * system.gram).sum())

        problem = separable.Problem(
            weighed(system.target),
            weighed(system.trust / self.layout.long),
            short.seen,
            lambda factor: weighed(tiles.sum(passes.row_product, factor)),
            lambda rows: Equations(
                *(part / short.noise[rows] for part in tiles.sum(passes.row_equations, rows))
            ),
        )
        shared = system.shared.on_host()
        factor = separable.Preconditioner.of(*shared, prior, before).solve(problem, before, scale)
        squares = quadratic(tiles.put(shared.total), _move(before, factor.mean))
        return factor, float(squares @ problem.weight)

    def _may_grow(self, state: State) -> bool:
        """Whether there is room, and the last search bore fruit or the noise has since fallen."""
        quieter = state.pool.typical < Tuning.quieter * state.search.noise
        if self.automatic:
            return state.rank < self.most and (quieter or state.rank > state.search.rank)
        return state.rank < self.most or (quieter and self._live_rank(state) < self.most)

    def _live_rank(self, state: State) -> int:
        effects = state.variances * self.layout.short / state.pool.typical
        return int((effects > Tuning.dead_effect).sum())

    def _grow(self, state: State) -> State:
        """Add the residual's strong directions, or all that a given rank has room for."""
        room = self.most - state.rank
        count = min(room, max(12, 2 * state.rank)) if self.automatic else room
        values, vectors, strong = self._candidates(state, count)
        kept = strong if self.automatic else slice(None)
        return self._searched(state, values[kept], vectors[kept])

    def _revive(self, state: State) -> State:
        """Replace dead components, if the residual has a strong direction.

        A given rank starts whole, so the first, wide noise can kill a component that is real.
        """
        live = self._live_rank(state)
        without_dead = _mapped(state, np.eye(live + 1, state.rank + 1), state.variances[:live])
        values, vectors, strong = self._candidates(without_dead, self.most - live)
        if strong.any():
            return self._searched(without_dead, values, vectors)
        return replace(state, search=state.search._replace(noise=state.pool.typical))

    def _candidates(self, state: State, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The residual's leading directions as for `_extended`, and which stand above the noise."""
        tiles, seed = self.tiles, self.seed + state.rank
        squares = float(tiles.sum(passes.keep_residual, *self._broadcast(state)))
        values, vectors = leading_directions(tiles, count, seed, passes.residual)
        short, long = self.layout.short - state.rank, self.layout.long - state.rank
        # Where the noise is at its floor, what is left is rounding error and not structure.
        level = max(squares / (short * long), self.density / 4)
        strong = values > noise_edge(level, short, long)
        if self.short_kind is Features:
            vectors = vectors * np.sqrt(to_host(state.short.noise) / state.pool.mean)
        return values * state.pool.mean / self.density**2, vectors, strong

    def _searched(self, state: State, values: np.ndarray, vectors: np.ndarray) -> State:
        search = Search(state.rank, state.pool.typical)
        return replace(self._extended(state, values, vectors), search=search)

    def _extended(self, state: State, values: np.ndarray, vectors: np.ndarray) -> State:
        """Add the components that have these squared singular values and short-side vectors.

        They are taken as certain until the next update.
        """
        added = np.maximum(values / (self.layout.short * self.layout.long), 1e-9)
        variances = np.r_[state.variances, added]
        grown = _mapped(state, np.eye(len(variances) + 1, state.rank + 1), variances)
        lengths = np.sqrt(self.layout.short / np.diag(state.short.prior(added).precision)[1:])
        grown.short.factor.mean[state.rank + 1 :] = self.tiles.put(vectors * lengths[:, None])
        return grown


def _mapped(state: State, to_components: np.ndarray, variances: np.ndarray) -> State:
    """Drop components from the end of both factors, or add empty ones."""
    factor = state.short.factor.transformed(like(state.short.noise, to_components))
    short, to_basis = replace(state.short, factor=factor), to_components @ state.to_basis
    return replace(state, short=short, to_basis=to_basis, variances=variances)


def _move(before: Array, after: Array) -> Array:
    """How the short side's factor moved, but for what the long side can undo."""
    old, new = to_host(before).astype(float), to_host(after)
    span = np.linalg.qr(old.T)[0]
    return like(after, new - new @ span @ span.T)


def loose_fit(
    tiles: Tiles, seed: int, lattice: Lattice = None, n_components: int | None = None
) -> tuple[Array, Array]:
    """The short side's factor and each feature's noise variance, for other models to start from.

    The long side's factor stays in the tiles, for `passes.column_mean`.
    """
    tol = Tuning.loose_tol_with_grid if lattice else Tuning.loose_tol
    solver = Solver(tiles, n_components, lattice, seed, tol)
    state = solver.run(Tuning.loose_sweeps, "Choosing the rank").state
    tiles.sum(passes.keep_only_factor, tiles.put(state.to_basis))
    return state.short.factor.mean, solver.feature_noise(state)


def quick_fit(
    tiles: Tiles, seed: int, lattice: Lattice = None, n_components: int | None = None
) -> tuple[int, Array]:
    """The rank and each feature's noise variance, for models that need to be told them."""
    short, noise = loose_fit(tiles, seed, lattice, n_components)
    return len(short) - 1, noise
