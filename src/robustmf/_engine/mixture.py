"""Inlier or outlier: Student-t noise against a broad density with Cauchy tails."""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32

from robustmf._engine.jit import scalar
from robustmf._engine.math.elementary import HALF, ONE, TWO, log
from robustmf._engine.portable import Array

# The outlier rate's prior: this rate, seen in this many cells. Without it a small table's rate can
# sink to nothing.
USUAL_RATE, _USUAL_CELLS = 0.03, 500


class Mixture(NamedTuple):
    """An outlier's residual r is Cauchy times `dip` + (1 - `dip`) 2r² / (`breadth` + r²)."""

    rate: float  # of outliers
    dof: float  # of the inliers
    breadth: float  # the Cauchy's squared scale, in standard units
    dip: float = 1.0  # the outliers' density at zero, as a share of the Cauchy's

    def terms(self) -> tuple[float32, ...]:
        """The prior log-odds, and then the last four arguments of `evidence`."""
        dof = self.dof
        peaks = math.lgamma(dof / 2) - math.lgamma((dof + 1) / 2) + math.log(dof / math.pi) / 2
        prior = math.log(self.rate / (1 - self.rate))
        return tuple(map(float32, (prior, peaks, dof, self.breadth, self.dip)))


@scalar
def evidence(
    square: float32, variance: float32, peaks: float32, dof: float32, breadth: float32, dip: float32
) -> float32:
    """The log of the outliers' density over the inliers', at a squared residual."""
    broad = breadth + float32(4) * variance
    tail = broad + square
    inlier = (dof + ONE) * log(ONE + square / (dof * variance))
    dipped = dip + (ONE - dip) * TWO * square / tail
    return HALF * (inlier + log(variance / tail * (broad / tail) * dipped * dipped)) + peaks


@scalar
def student_weight(score: float32, dof: float32) -> float32:
    """An inlier's weight as a share of a Gaussian's, at a squared standard score."""
    return (dof + ONE) / (dof + score)


def outlier_rate(outliers: float, cells: float) -> float:
    return min((outliers + USUAL_RATE * _USUAL_CELLS) / (cells + _USUAL_CELLS), 0.49)


def pooled_noise(squares: Array, dof: Array, usual: Array, cells: float, least: Array) -> Array:
    """Each feature's variance from its sum of squares, with `usual` counted as so many `cells`."""
    return np.maximum((squares + cells * usual) / (dof + cells), least).astype(np.float32)
