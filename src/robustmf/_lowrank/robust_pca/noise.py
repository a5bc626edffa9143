"""A cell's noise variance is its feature's level times its sample's factor."""

import math
from typing import NamedTuple

import numpy as np

from robustmf._engine.portable import Array, to_host
from robustmf._lowrank.robust_pca.labels import Lanes, Odds, Tally

# The typical level counts as this many cells in each feature's estimate.
_POOLED_CELLS = 2.0
LEAST_NOISE = 1e-7
# Float32 normal equations cannot mix features whose noise differs by much more than this.
_LEAST_SHARE_OF_MEAN = 1e-3
# When cells are finally judged, a sample's factor excuses this much and no more.
MOST_EXCUSED = 9.0
# Few samples have coordinates with a mean square above this.
_USUAL_SQUARE = 8.0
# A sample is doubted above this share of outliers; its factor settles at the second share.
_DOUBT_SHARE, _SETTLED_SHARE = 0.4, 0.55
_SAMPLE_DOF_RANGE = 4.0, 60.0


class Pool(NamedTuple):
    """What the features' levels, and the samples' factors, have in common."""

    mean: float = 1.0
    typical: float = 1.0  # the geometric mean
    fall: float = 1.0  # `typical` over its value a sweep before
    sample_dof: float = 12.0  # of the factors' inverse gamma prior: large when samples are alike
    step: float = 1.0  # the share of the next update that is taken

    def odds(self, rate: float, sample_cells: float) -> Odds:
        """`sample_cells` is how many of a sample's cells its own factor leaves free."""
        return Odds(rate, 1 / (self.sample_dof + max(sample_cells, 0)))

    def with_features(self, sums: Array) -> "Pool":
        count, total, logs, _ = to_host(sums).tolist()
        typical = math.exp(logs / count)
        return self._replace(mean=total / count, typical=typical, fall=typical / self.typical)

    def with_samples(self, sums: Array) -> "Pool":
        """Match the scatter of the shrunken factors to what the prior predicts for it."""
        count, logs, squares, learned, _ = to_host(sums).tolist()
        scatter = squares - logs**2 / max(count, 1)
        if scatter < 1e-6:
            return self
        return self._replace(sample_dof=float(np.clip(2 * learned / scatter, *_SAMPLE_DOF_RANGE)))


def _towards(noise: Array, target: Array, step: float) -> Array:
    return (target if step == 1 else noise * (target / noise) ** step).astype(np.float32)


def feature_noise(noise: Array, tally: Tally, pool: Pool, resolution: Array) -> tuple[Array, Array]:
    """MacKay's update: squared residuals over the degrees of freedom that the fit left them.

    Also returns sums for `Pool.with_features`; the last is that of the squared relative changes.
    """
    estimate = (noise * tally.squares + _POOLED_CELLS * pool.typical) / (tally.say + _POOLED_CELLS)
    floor = np.maximum(resolution**2, max(LEAST_NOISE, _LEAST_SHARE_OF_MEAN * pool.mean))
    revised = _towards(noise, np.maximum(estimate, floor), pool.step)
    terms = np.ones_like(revised), revised, np.log(revised), np.log(revised / noise) ** 2
    return revised, np.stack(terms).sum(axis=1, dtype=np.float64)


def leeway(factor: Array) -> Array:
    """A sample may lie as much further out as its noise is wider: together they are Student-t."""
    return np.maximum(factor, 1)


def extent(coordinates: Array) -> Array:
    """The least factor of a far-out sample, which bounds its pull on the components."""
    return (coordinates[1:] ** 2).sum(axis=0) / (_USUAL_SQUARE * max(len(coordinates) - 1, 1))


def misfit(factor: Array, coordinates: Array) -> Array:
    """How many times wider a sample's noise is than its extent can excuse; at least one."""
    return np.maximum(factor / (MOST_EXCUSED * leeway(extent(coordinates))), 1)


def lane_misfit(lanes: Lanes) -> Array:
    """`misfit` of lanes that are samples. Extent excuses none whose cells are largely outliers."""
    if lanes.tally is None:
        return leeway(lanes.noise / MOST_EXCUSED)
    return misfit(lanes.noise, lanes.mean * (lanes.tally.outliers < _DOUBT_SHARE * lanes.seen))


def sample_noise(
    noise: Array, tally: Tally, seen: Array, coordinates: Array, pool: Pool
) -> tuple[Array, Array]:
    """Each sample's factor, and sums for `Pool.with_samples`; the last is of squared changes.

    The factor also grows while most of a sample's cells are called outliers. A sample that was
    fitted badly is then let back in; junk keeps a small weight.
    """
    dof = pool.sample_dof
    # The features' levels have already taken up the fall that all samples share.
    estimate = (dof + noise * tally.squares / pool.fall) / (dof + tally.say)
    share = tally.outliers / np.maximum(seen, 1)
    excess = share - _SETTLED_SHARE
    doubt = np.where(share > _DOUBT_SHARE, noise * np.exp(excess * (6 + 40 * excess * excess)), 0)
    revised = np.maximum(np.maximum(estimate, doubt), extent(coordinates))
    revised = _towards(noise, np.clip(revised, 0.1, 1e8), pool.step)

    ordinary = (revised < MOST_EXCUSED).astype(np.float32)
    logs = ordinary * np.log(revised)
    changes = np.log(np.maximum(revised, MOST_EXCUSED) / np.maximum(noise, MOST_EXCUSED))
    terms = ordinary, logs, logs**2, ordinary * tally.say / (dof + tally.say), changes**2
    return revised, np.stack(terms).sum(axis=1, dtype=np.float64)
