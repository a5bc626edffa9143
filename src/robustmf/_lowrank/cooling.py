"""New samples against fixed features, for models whose loss is not convex."""

import math
from collections.abc import Callable

import numpy as np

from robustmf._engine.least_squares import Factor, Prior, equations, solve, weighted

_CONVEX_ROUNDS = 3
_COOLING = 0.4
_SETTLING_ROUNDS = 6


def project(
    data: np.ndarray,
    features: Factor,
    precisions: np.ndarray,
    noise: np.ndarray,
    weigh: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """The coordinates and residuals of a standardised (features, samples) tile.

    `features` has the intercept first. `weigh(residual, variance)` gives the model's weight for
    each cell. The variance cools from the data's own to `noise`, so that the largest outliers go
    first. The number of rounds depends on the model alone, which keeps the samples independent.
    """
    prior = Prior.independent(precisions).with_intercept(pinned=True)
    moments = features.second_moments()

    def refit(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        system = equations(features, weights, weighted(weights, data), moments)
        samples = solve(system, prior).mean
        return samples[1:], data - features.mean.T @ samples

    residual = data
    for _ in range(_CONVEX_ROUNDS):
        coordinates, residual = refit(1 / (np.maximum(abs(residual), 1) * noise))
    cooling = max(0, math.ceil(math.log(float(noise.min()), _COOLING)))
    for round_ in range(cooling + _SETTLING_ROUNDS):
        coordinates, residual = refit(weigh(residual, np.maximum(noise, _COOLING ** (round_ + 1))))
    return coordinates, residual
