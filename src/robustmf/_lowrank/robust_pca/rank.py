"""Which components the data supports."""

from typing import NamedTuple

import numpy as np

from robustmf._engine.least_squares import Factor, pack, unpack
from robustmf._engine.portable import Array, contiguous, to_host

# The product of a component's signal-to-noise ratios on its two sides is 1 where it emerges from
# the noise's spectrum, and 5 or 6 where it starts to raise the evidence.
_SUPPORT = 5.0
# On a very long matrix any misfit of the noise is significant. A component must also add this
# share of one cell's noise variance to a lane.
_LEAST_EFFECT = 0.5


def noise_edge(variance: float, short: int, long: int) -> float:
    """The squared singular value above which a direction is worth trying as a component."""
    return variance * (long + max(short + 2.3 * (short * long) ** 0.5, _LEAST_EFFECT * long))


class Moments(NamedTuple):
    """Sums over a factor's columns, packed. They add up over tiles."""

    total: Array  # of E[v vᵀ]
    uncertain: Array  # of the covariance alone

    @staticmethod
    def of(factor: Factor, second_moments: Array, leeway: Array = None) -> "Moments":
        shares = np.ones_like(factor.mean[0]) if leeway is None else 1 / leeway
        return Moments(second_moments @ shares, factor.covariance @ shares)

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
    sample_total, feature_total = unpack(samples.total), unpack(features.total)
    root = np.linalg.cholesky(_regular(sample_total / sample_total[0, 0]))
    variances, turn = np.linalg.eigh((root.T @ feature_total @ root)[1:, 1:] / n_features)
    rotation = np.eye(len(root))
    rotation[1:, 1:] = turn[:, ::-1]
    maps = rotation.T @ np.linalg.inv(root), rotation.T @ root.T

    def signal_to_noise(moments: Moments, to_basis: np.ndarray) -> np.ndarray:
        total, uncertain = (((to_basis @ unpack(m)) * to_basis).sum(axis=1)[1:] for m in moments)
        return np.maximum(total / np.maximum(uncertain, 1e-30) - 1, 0)

    ratios = np.array([signal_to_noise(samples, maps[0]), signal_to_noise(features, maps[1])])
    supported = (ratios.prod(axis=0) > _SUPPORT) & (ratios.min(axis=0) > 0.7 * _LEAST_EFFECT)
    kept = np.flatnonzero(supported | (not prune))[:most]
    rows = [0, *(1 + kept)]
    return Basis(maps[0][rows], maps[1][rows], np.maximum(variances[::-1][kept], 1e-9))


def _regular(symmetric: np.ndarray) -> np.ndarray:
    ridge = 1e-6 * symmetric.diagonal() + 1e-20
    ridge[0] = 0  # The intercept must stay exactly one.
    return symmetric + np.diag(ridge)


def transformed(factor: Factor, to_basis: Array) -> Factor:
    covariance = to_basis @ np.tensordot(to_basis, unpack(factor.covariance), 1)
    return Factor(to_basis @ factor.mean, contiguous(pack(covariance)))


def extended(factor: Factor, components: Array) -> Factor:
    """Append components that are taken as certain until the next update."""
    mean = np.concatenate([factor.mean, components])
    covariance = np.zeros_like(mean, shape=(len(mean) * (len(mean) + 1) // 2, mean.shape[1]))
    covariance[: len(factor.covariance)] = factor.covariance
    return Factor(mean, covariance)
