"""The Normal-Wishart hyperprior on the mean and the precision of a factor's columns."""

from typing import NamedTuple

import numpy as np

from robustmf._engine.least_squares import Prior
from robustmf._engine.portable import Array, contiguous

# β0. The mean's prior is centred on 0; the Wishart's scale is I, and its ν0 is the rank.
MEAN_STRENGTH = 2.0


class Scatter(NamedTuple):
    """Sums over a factor's columns, intercept left out. They add up over tiles."""

    total: Array
    outer: Array

    @staticmethod
    def of(factor: Array) -> "Scatter":
        columns = contiguous(factor[1:].T)
        return Scatter(factor[1:].sum(axis=1), factor[1:] @ columns)


def draw_prior(total: np.ndarray, outer: np.ndarray, count: int, rng: np.random.Generator) -> Prior:
    """Draw the mean and the precision given the `Scatter` of `count` columns."""
    rank, strength = len(total), MEAN_STRENGTH + count
    # Rounding in float32 sums can leave the scatter with a negative direction.
    spreads, axes = np.linalg.eigh(outer - np.outer(total, total) / strength)
    # Bartlett's decomposition, upper triangular: the precision is root @ root.T.
    triangle = np.triu(rng.standard_normal((rank, rank)), 1)
    np.fill_diagonal(triangle, np.sqrt(rng.chisquare(count + 1 + np.arange(rank))))
    root = axes / np.sqrt(1 + np.maximum(spreads, 0)) @ axes.T @ triangle
    deviation = np.linalg.solve(root.T, rng.standard_normal(rank)) / np.sqrt(strength)
    return Prior(root @ root.T, total / strength + deviation)
