"""The two sides of the matrix. Either can be the short one, or the columns of a tile.

A cell's noise variance is its feature's level times its sample's factor.
"""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from robustmf._engine.least_squares import Posterior, Prior
from robustmf._engine.mixture import pooled_noise
from robustmf._engine.portable import Array, to_host
from robustmf._lowrank.robust_pca.tuning import Tuning


class Tally(NamedTuple):
    """Per cell, or summed along an axis: what the noise and the outlier rate are learned from."""

    outliers: Array  # probability
    freedom: Array  # the degrees of freedom that the fit leaves to an inlier
    squares: Array  # of standard scores

    def by_row(self) -> "Tally":
        ones = np.ones_like(self.freedom[0])
        return Tally(*(part @ ones for part in self))

    def by_column(self) -> "Tally":
        ones = np.ones_like(self.freedom, shape=len(self.freedom))
        return Tally(*(ones @ part for part in self))


class Pool(NamedTuple):
    """What the features' levels, and the samples' factors, have in common."""

    mean: float = 1.0
    typical: float = 1.0  # the geometric mean
    fall: float = 1.0  # `typical` over its value a sweep before
    sample_dof: float = Tuning.first_sample_dof  # of the factors' prior: large if samples are alike
    step: float = 1.0  # the share of the next update that is taken
    rate: float | None = None  # of outliers; None on a grid, where a feature may have any share
    too_narrow: bool = False  # whether some feature's noise is
    settled: bool = False  # Until the fit is, a feature's outliers may be a passing misfit.


@dataclass(frozen=True)
class Side:
    """Some samples, or some features. What is defined here does nothing to their noise."""

    factor: Posterior  # intercept first
    noise: Array
    seen: Array  # how many cells of each are observed
    tally: Tally | None = None  # from the latest sweep

    # Whether the intercept is fixed at one.
    pinned: ClassVar[bool]
    # Whether a tile's columns of this kind wait a sweep, until the other side has been revised.
    waits: ClassVar[bool]

    @classmethod
    def prior(cls, variances: np.ndarray) -> Prior:
        """`variances` are those of the features' loadings, one for each component."""
        raise NotImplementedError

    def revised(self, pool: Pool) -> tuple[Self, Array]:
        """Learn the noise from the tally. Also return five sums for `pooled`.

        The last of them is that of the squared changes in the log of the noise.
        """
        raise NotImplementedError

    @staticmethod
    def pooled(pool: Pool, sums: Array) -> Pool:
        raise NotImplementedError

    def with_level(self, level: float) -> Self:
        """Start from this noise variance for every cell."""
        return self

    def prior_scale(self) -> Array:
        """What multiplies each one's prior variance, or None."""
        return None

    def cautious_prior_scale(self) -> Array:
        """The same for the short side, whose rows that fit nowhere are not refitted at the end."""
        return None

    def misfit(self) -> Array:
        """How many times less each one counts for the other side than its noise says."""
        return np.ones_like(self.noise)

    def judging_noise(self) -> Array:
        """The noise by which cells are finally judged."""
        return self.noise

    def outlier_share(self) -> Array:
        assert self.tally is not None
        return self.tally.outliers / np.maximum(self.seen, 1)

    def _towards(self, target: Array, step: float) -> Array:
        noise = target if step == 1 else self.noise * (target / self.noise) ** step
        return noise.astype(np.float32)


@dataclass(frozen=True)
class Features(Side):
    floor: Array = None  # the least noise variance of each
    widening: Array = False  # whether each one's floor is on the rise

    pinned, waits = False, False

    @classmethod
    def prior(cls, variances: np.ndarray) -> Prior:
        return Prior.independent(1 / variances).with_intercept(cls.pinned)

    def revised(self, pool: Pool) -> tuple[Self, Array]:
        """MacKay's update: squared residuals over the degrees of freedom that the fit left them."""
        assert self.tally is not None
        narrow = self._too_narrow(pool.rate)
        widening = narrow & (self.widening | pool.settled)
        floor = np.where(widening, Tuning.widening * self.noise, self.floor)
        least = np.maximum(floor, max(Tuning.least_noise, Tuning.least_share_of_mean * pool.mean))
        squares = self.noise * self.tally.squares
        target = pooled_noise(squares, self.tally.freedom, pool.typical, Tuning.pooled_cells, least)
        noise = np.maximum(self._towards(target, pool.step), floor)
        terms = np.ones_like(noise), noise, np.log(noise), narrow, np.log(noise / self.noise) ** 2
        sums = np.stack(terms).sum(axis=1, dtype=np.float64)
        return replace(self, noise=noise, floor=floor, widening=widening), sums

    @staticmethod
    def pooled(pool: Pool, sums: Array) -> Pool:
        count, total, logs, narrow, _ = to_host(sums).tolist()
        typical = math.exp(logs / count)
        fall = typical / pool.typical
        return pool._replace(mean=total / count, typical=typical, fall=fall, too_narrow=narrow > 0)

    def with_level(self, level: float) -> Self:
        return replace(self, noise=np.full_like(self.noise, level))

    def _too_narrow(self, rate: float | None) -> Array:
        """Most of a feature cannot be outliers: whatever they have in common is its noise."""
        share = self.outlier_share()
        if rate is None:
            return np.zeros_like(share, bool)
        crowded = share > min(max(Tuning.crowded_share, rate + Tuning.crowded_margin), 0.5)
        uncleared = (share > 2 * rate + Tuning.cleared_margin) & (self.noise < Tuning.widest)
        return crowded | (self.widening & uncleared)


@dataclass(frozen=True)
class Samples(Side):
    pinned, waits = True, True

    @classmethod
    def prior(cls, variances: np.ndarray) -> Prior:
        return Prior.independent(np.ones_like(variances)).with_intercept(cls.pinned)

    def revised(self, pool: Pool) -> tuple[Self, Array]:
        """The factor also grows while most of a sample's cells are called outliers.

        A sample that was fitted badly is then let back in; junk keeps a small weight.
        """
        assert self.tally is not None
        dof, freedom, share = pool.sample_dof, self.tally.freedom, self.outlier_share()
        # The features' levels have already taken up the fall that all samples share.
        estimate = (dof + self.noise * self.tally.squares / pool.fall) / (dof + freedom)
        excess = share - Tuning.settled_share
        grown = self.noise * np.exp(excess * (6 + 40 * excess * excess))
        target = np.maximum(estimate, np.where(share > Tuning.doubted_share, grown, 0))
        noise = self._towards(np.clip(np.maximum(target, self._extent()), 0.1, 1e8), pool.step)

        most = Tuning.most_excused
        ordinary = (noise < most).astype(np.float32)
        logs = ordinary * np.log(noise)
        changes = np.log(np.maximum(noise, most) / np.maximum(self.noise, most))
        terms = ordinary, logs, logs**2, ordinary * freedom / (dof + freedom), changes**2
        return replace(self, noise=noise), np.stack(terms).sum(axis=1, dtype=np.float64)

    @staticmethod
    def pooled(pool: Pool, sums: Array) -> Pool:
        """Match the scatter of the shrunken factors to what the prior predicts for it."""
        count, logs, squares, learned, _ = to_host(sums).tolist()
        scatter = squares - logs**2 / max(count, 1)
        if scatter < 1e-6:
            return pool
        dof = np.clip(2 * learned / scatter, *Tuning.sample_dof_range)
        return pool._replace(sample_dof=float(dof))

    def prior_scale(self) -> Array:
        """A sample may lie as much further out as its noise is wider, so it is Student-t."""
        return np.maximum(self.noise, 1)

    def cautious_prior_scale(self) -> Array:
        return np.maximum(self._extent(), 1)

    def misfit(self) -> Array:
        """Lying far out excuses a wide noise, unless the sample's cells are largely outliers."""
        sound = self.tally is not None and self.outlier_share() < Tuning.doubted_share
        excused = Tuning.most_excused * np.maximum(self._extent() * sound, 1)
        return np.maximum(self.noise / excused, 1)

    def judging_noise(self) -> Array:
        return np.minimum(self.noise, Tuning.most_excused)

    def _extent(self) -> Array:
        """The least noise factor of a far-out sample, which bounds its pull on the components."""
        coordinates = self.factor.mean[1:]
        return (coordinates**2).sum(axis=0) / (Tuning.usual_square * max(len(coordinates), 1))
