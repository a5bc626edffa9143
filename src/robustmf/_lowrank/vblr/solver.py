"""VBLR (Babacan and others, 2012): variational Bayes for low-rank plus sparse plus noise.

Each component has one precision for its two factors, and each cell a precision for its sparse
part. That part is integrated out, so a cell of the (features, samples) matrix is Gaussian around
the low-rank part with a variance of its own: its feature's noise, or more.
"""

import math
from typing import NamedTuple

import numpy as np

from robustmf._engine.driver import Record
from robustmf._engine.least_squares import Factor, Posterior, Prior, cell_variance, weighted
from robustmf._engine.mixture import pooled_noise
from robustmf._engine.regression import Regression
from robustmf._lowrank.rough import Rough


class Tuning:
    # A cell's sparse part is switched on when its squared error is this many times the noise, which
    # is worth 2.9 nats. If that were free, the sparse part would take over all of the noise.
    release = 9.0
    # The pilot's noise counts as this many cells in each feature's estimate.
    pilot_cells = 4.0
    # A component stays if the product of its two factors' signal-to-noise ratios is above this. It
    # is 1 at the edge of the noise's spectrum, where a component survives but lowers the bound.
    support = 5.0
    # Components are judged once a sweep moves the fit by less than this many noise deviations.
    settled = 0.2


class State(NamedTuple):
    samples: Posterior  # intercept first
    features: Posterior
    precisions: np.ndarray  # of the components
    noise: np.ndarray  # each feature's variance, as a column
    weights: np.ndarray  # one over each cell's variance


def cell_weights(squares: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The weights that maximise the bound, given each cell's expected squared error."""
    return 1 / np.where(squares > Tuning.release * noise, squares, noise)


class Solver:
    def __init__(self, data: np.ndarray, least_noise: np.ndarray, prune: bool) -> None:
        self.data, self.least_noise, self.prune = data, least_noise, prune
        self.density = np.count_nonzero(data == data) / data.size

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
        priors = prior.with_intercept(pinned=True), prior.with_intercept(pinned=False)
        regression = Regression(state.features, 1 / state.noise[:, 0], priors[0], self.density)
        samples = regression.fit(weights, data, state.samples.mean)
        regression = Regression(samples, np.ones_like(data[0]), priors[1], self.density)
        features = regression.fit(weights.T, data.T, state.features.mean)

        cells = features.mean.T @ samples.mean
        moved = cells - state.features.mean.T @ state.samples.mean
        change = math.sqrt(float(np.vdot(moved * weights, moved)) / moved.size)
        signal, doubt = np.stack([_energies(samples), _energies(features)], axis=1)
        precisions = sum(self.data.shape) / (signal + doubt).sum(axis=0)
        kept = (signal / doubt).prod(axis=0) > Tuning.support
        if self.prune and change < Tuning.settled and not kept.all():
            only = np.eye(len(kept) + 1, dtype=np.float32)[np.r_[True, kept]]
            samples, features = samples.transformed(only), features.transformed(only)
            precisions, cells = precisions[kept], features.mean.T @ samples.mean

        squares = np.square(self.data - cells)
        squares += cell_variance(features, samples)
        noise = self._noise(squares, state.noise)
        record = {
            "change": max(change, float(abs(np.log(noise / state.noise)).mean()) / 2),
            "rank": len(precisions),
            "noise": float(np.median(noise)) ** 0.5,
        }
        return State(samples, features, precisions, noise, cell_weights(squares, noise)), record

    def _noise(self, squares: np.ndarray, noise: np.ndarray) -> np.ndarray:
        plain = squares <= Tuning.release * noise
        total = np.where(plain, squares, 0).sum(axis=1, keepdims=True)
        count = plain.sum(axis=1, keepdims=True, dtype=np.float32)
        return pooled_noise(total, count, self.least_noise, Tuning.pilot_cells, self.least_noise)


def _energies(factor: Posterior) -> np.ndarray:
    """Each component's sum of squared means, and its sum of variances."""
    variances = np.diag(factor.covariance_sum(np.ones_like(factor.mean[0])))
    return np.array([(factor.mean**2).sum(axis=1), variances], float)[:, 1:]
