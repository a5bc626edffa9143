"""A cell's noise variance is its feature's level times its sample's factor."""

import math
from typing import NamedTuple

import numpy as np

from robustmf._kernels.portable import Array, to_host
from robustmf._solvers.robust_pca.labels import Odds, Tally

# The typical level counts as this many cells in each feature's estimate.
_POOLED_CELLS = 2.0
LEAST_NOISE = 1e-7
# Float32 normal equations cannot mix features whose noise differs by much more than this.
_LEAST_SHARE_OF_MEAN = 1e-3
# When cells are finally judged, a sample's factor excuses this much and no more.
MOST_EXCUSED = 9.0
_SAMPLE_DOF_RANGE = 4.0, 60.0


class Pool(NamedTuple):
    """What the features' levels, and the samples' factors, have in common."""

    mean: float = 1.0
    typical: float = 1.0  # the geometric mean
    fall: float = 1.0  # `typical` over its value a sweep before
    sample_dof: float = 12.0  # of the factors' inverse gamma prior: large when samples are alike

    def odds(self, rate: float, sample_cells: float) -> Odds:
        """`sample_cells` is how many of a sample's cells its own factor leaves free."""
        return Odds(rate, 1 / (self.sample_dof + max(sample_cells, 0)))

    def with_features(self, sums: Array) -> "Pool":
        count, total, logs, _ = to_host(sums).tolist()
        typical = math.exp(logs / count)
        return Pool(total / count, typical, typical / self.typical, self.sample_dof)

    def with_samples(self, sums: Array) -> "Pool":
        """Match the scatter of the shrunken factors to what the prior predicts for it."""
        count, logs, squares, learned = to_host(sums).tolist()
        scatter = squares - logs**2 / max(count, 1)
        if scatter < 1e-6:
            return self
        return self._replace(sample_dof=float(np.clip(2 * learned / scatter, *_SAMPLE_DOF_RANGE)))


def feature_noise(noise: Array, tally: Tally, pool: Pool, resolution: Array) -> tuple[Array, Array]:
    """MacKay's update: squared residuals over the degrees of freedom that the fit left them.

    Also returns sums for `Pool.with_features`; the last is that of the squared relative changes.
    """
    estimate = (noise * tally.squares + _POOLED_CELLS * pool.typical) / (tally.say + _POOLED_CELLS)
    floor = np.maximum(resolution**2, max(LEAST_NOISE, _LEAST_SHARE_OF_MEAN * pool.mean))
    revised = np.maximum(estimate, floor).astype(np.float32)
    terms = np.ones_like(revised), revised, np.log(revised), np.log(revised / noise) ** 2
    return revised, np.stack(terms).sum(axis=1, dtype=np.float64)


def leeway(sample_noise: Array) -> Array:
    """A doubted sample may lie as much further out as its noise is wider."""
    return np.maximum(sample_noise / MOST_EXCUSED, 1)


def sample_noise(noise: Array, tally: Tally, seen: Array, pool: Pool) -> tuple[Array, Array]:
    """Each sample's factor, and sums for `Pool.with_samples`.

    The factor also grows while most of a sample's cells are called outliers. A sample that is
    merely far from the others is then let back in and fitted; junk keeps a small weight.
    """
    dof = pool.sample_dof
    # The features' levels have already taken up the fall that all samples share.
    estimate = (dof + noise * tally.squares / pool.fall) / (dof + tally.say)
    share = tally.outliers / np.maximum(seen, 1)
    doubt = np.where(share > 0.4, noise * np.exp(6 * (share - 0.55)), 0)
    revised = np.clip(np.maximum(estimate, doubt), 0.1, 1e8)
    revised = revised.astype(np.float32)

    ordinary = (revised < MOST_EXCUSED).astype(np.float32)
    logs = ordinary * np.log(revised)
    terms = ordinary, logs, logs**2, ordinary * tally.say / (dof + tally.say)
    return revised, np.stack(terms).sum(axis=1, dtype=np.float64)
