"""VBLR (Babacan and others, 2012): variational Bayes for low-rank plus sparse plus noise.

Each component has one precision for its two factors, and each cell a precision for its sparse
part. That part is integrated out, so a cell of the (features, samples) matrix is Gaussian around
the low-rank part with a variance of its own: its feature's noise, or more.
"""

import math
from typing import NamedTuple

import numpy as np

from robustmf._engine.driver import Record
from robustmf._engine.least_squares import (
    Factor,
    Prior,
    doubled,
    equations,
    solve,
    unpack,
    weighted,
)
from robustmf._lowrank.rough import Rough

# A cell's sparse part is switched on when its squared error is this many times the noise, which
# is worth 2.9 nats. If that were free, the sparse part would take over all of the noise.
RELEASE = 9.0
# The pilot's noise counts as this many cells in each feature's estimate.
PILOT_CELLS = 4.0
# A component stays if the product of its two factors' signal-to-noise ratios is above this. It
# is 1 at the edge of the noise's spectrum, where a component survives but lowers the bound.
_SUPPORT = 5.0
# Components are judged once a sweep moves the fit by less than this share of the noise.
_SETTLED = 0.2


class State(NamedTuple):
    samples: Factor  # intercept first
    features: Factor
    precisions: np.ndarray  # of the components
    noise: np.ndarray  # each feature's variance, as a column
    weights: np.ndarray  # one over each cell's variance


def cell_weights(squares: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The weights that maximise the bound, given each cell's expected squared error."""
    return 1 / np.where(squares > RELEASE * noise, squares, noise)


class Solver:
    def __init__(self, data: np.ndarray, least_noise: np.ndarray, prune: bool) -> None:
        self.data, self.least_noise, self.prune = data, least_noise, prune

    def init(self, rough: Rough, rank: int) -> State:
        samples, features = rough.factors(rank)
        energy = (samples[1:] ** 2).sum(axis=1) + (features[1:] ** 2).sum(axis=1)
        noise = rough.variance()
        weights = cell_weights(np.square(self.data - features.T @ samples), noise)
        precisions = sum(self.data.shape) / np.maximum(energy, 1e-6)
        return State(Factor(samples), Factor(features), precisions, noise, weights)

    def step(self, state: State) -> tuple[State, Record]:
        weights, data = state.weights, weighted(state.weights, self.data)
        prior = Prior.independent(state.precisions)
        system = equations(state.features, weights, data)
        samples = solve(system, prior.with_intercept(pinned=True), covariance=True)
        system = equations(samples, weights.T, data.T)
        features = solve(system, prior.with_intercept(pinned=False), covariance=True)

        cells = features.mean.T @ samples.mean
        moved = cells - state.features.mean.T @ state.samples.mean
        change = math.sqrt(float(np.vdot(moved * weights, moved)) / moved.size)
        signal, doubt = np.stack([_energies(samples), _energies(features)], axis=1)
        precisions = sum(self.data.shape) / (signal + doubt).sum(axis=0)
        kept = (signal / doubt).prod(axis=0) > _SUPPORT
        if self.prune and change < _SETTLED and not kept.all():
            samples, features = (_only(f, np.r_[True, kept]) for f in (samples, features))
            precisions, cells = precisions[kept], features.mean.T @ samples.mean

        squares = np.square(self.data - cells)
        squares += doubled(features.second_moments()).T @ samples.covariance
        squares += doubled(features.covariance).T @ Factor(samples.mean).second_moments()
        noise = self._noise(squares, state.noise)
        record = {
            "change": max(change, float(abs(np.log(noise / state.noise)).mean()) / 2),
            "rank": len(precisions),
            "noise": float(np.median(noise)) ** 0.5,
        }
        return State(samples, features, precisions, noise, cell_weights(squares, noise)), record

    def _noise(self, squares: np.ndarray, noise: np.ndarray) -> np.ndarray:
        plain = squares <= RELEASE * noise
        total = np.where(plain, squares, 0).sum(axis=1, keepdims=True)
        count = plain.sum(axis=1, keepdims=True, dtype=np.float32)
        estimate = (total + PILOT_CELLS * self.least_noise) / (count + PILOT_CELLS)
        return np.maximum(estimate, self.least_noise)


def _energies(factor: Factor) -> np.ndarray:
    """Each component's sum of squared means, and its sum of variances."""
    assert factor.covariance is not None
    variances = np.diag(unpack(factor.covariance.sum(axis=1)))
    return np.array([(factor.mean**2).sum(axis=1), variances], float)[:, 1:]


def _only(factor: Factor, kept: np.ndarray) -> Factor:
    assert factor.covariance is not None
    rows, columns = np.tril_indices(len(kept))
    return Factor(factor.mean[kept], factor.covariance[kept[rows] & kept[columns]])
