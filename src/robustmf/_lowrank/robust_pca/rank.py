"""Which components the data supports."""

from typing import NamedTuple

import numpy as np

from robustmf._engine.least_squares import Posterior
from robustmf._engine.portable import Array, to_host
from robustmf._lowrank.robust_pca.tuning import Tuning


def noise_edge(variance: float, short: int, long: int) -> float:
    """The squared singular value above which a direction is worth trying as a component."""
    return variance * (long + max(short + 2.3 * (short * long) ** 0.5, Tuning.least_effect * long))


class Moments(NamedTuple):
    """Weighted sums over a factor's columns. They add up over tiles."""

    total: Array  # of E[v vᵀ]
    uncertain: Array  # of the covariance alone

    @staticmethod
    def of(factor: Posterior, scale: Array = None) -> "Moments":
        """Each column's share is divided by its `scale`, if given."""
        shares = np.ones_like(factor.mean[0]) if scale is None else 1 / scale
        uncertain = factor.covariance_sum(shares)
        return Moments(factor.mean * shares @ factor.mean.T + uncertain, uncertain)

    def on_host(self) -> "Moments":
        return Moments(*(to_host(part).astype(float) for part in self))


class Basis(NamedTuple):
    """Maps of the two factors that leave their product alone, but for what is dropped."""

    samples: np.ndarray
    features: np.ndarray
    variances: np.ndarray  # of the features' factor, intercept left out


def principal_basis(
    samples: Moments, features: Moments, n_features: int, most: int, prune: bool
) -> Basis:
    """Centre and whiten the samples' factor and make the features' uncorrelated.

    Alternating updates alone take hundreds of sweeps to settle these free directions.
    """
    root = np.linalg.cholesky(_regular(samples.total / samples.total[0, 0]))
    variances, turn = np.linalg.eigh((root.T @ features.total @ root)[1:, 1:] / n_features)
    rotation = np.eye(len(root))
    rotation[1:, 1:] = turn[:, ::-1]
    maps = rotation.T @ np.linalg.inv(root), rotation.T @ root.T

    def signal_to_noise(moments: Moments, to_basis: np.ndarray) -> np.ndarray:
        total, uncertain = (((to_basis @ m) * to_basis).sum(axis=1)[1:] for m in moments)
        return np.maximum(total / np.maximum(uncertain, 1e-30) - 1, 0)

    ratios = np.array([signal_to_noise(samples, maps[0]), signal_to_noise(features, maps[1])])
    effective = ratios.min(axis=0) > 0.7 * Tuning.least_effect
    supported = effective & (ratios.prod(axis=0) > Tuning.support)
    kept = np.flatnonzero(supported | (not prune))[:most]
    rows = [0, *(1 + kept)]
    return Basis(maps[0][rows], maps[1][rows], np.maximum(variances[::-1][kept], 1e-9))


def _regular(symmetric: np.ndarray) -> np.ndarray:
    ridge = 1e-6 * symmetric.diagonal() + 1e-20
    ridge[0] = 0  # The intercept must stay exactly one.
    return symmetric + np.diag(ridge)
