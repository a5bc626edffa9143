"""DECOLOR (Zhou, Yang and Yu, 2013): soft-impute on the inliers, a graph cut for the outliers.

The energy of a low-rank L and an outlier set S, over a (features, samples) matrix, is

    Σ over the inliers of r² / 2  +  α ‖L‖*  +  β |S|  +  γ (links that leave S).
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from robustmf._engine.backends.scaling import MAD_TO_DEVIATION, sample_rows
from robustmf._engine.driver import Record
from robustmf._lowrank.decolor.graph_cut import best_labels, neighbours_vote
from robustmf._lowrank.pilot import FLAG_REACH
from robustmf._lowrank.rough import Rough
from robustmf._lowrank.shrinkage import LowRank, shrink


class Tuning:
    # The most steps of soft-impute between two graph cuts.
    imputations = 10
    # α reaches its least value when the root of β is down to this many deviations of the noise.
    lead = 6.0
    # That least α, over the largest singular value that the noise alone would have.
    margin = 1.1


class Links(NamedTuple):
    """Which cells are neighbours, and γ / β."""

    shape: tuple[int, ...]
    axes: tuple[int, ...]
    strength: float

    def reach(self) -> float:
        """Where β stops, in deviations of the noise. The paper's 3 counts on neighbours' help."""
        return 3.0 if self.axes else FLAG_REACH

    def outliers(self, standard: np.ndarray) -> np.ndarray:
        """The S of least energy, for residuals in units of the noise that β stands for."""
        gain = self._gain(standard).reshape(self.shape) / (self.strength or 1.0)
        return best_labels(gain, self.axes).reshape(standard.shape)

    def log_odds(self, standard: np.ndarray, outliers: np.ndarray) -> np.ndarray:
        """The energy that each cell saves by being in S, with the other cells' labels held."""
        votes = neighbours_vote(outliers.reshape(self.shape), self.axes).reshape(standard.shape)
        saving = self._gain(standard) + np.float32(self.strength) * votes
        saving[np.isnan(standard)] = -1
        return saving * (self.reach() ** 2 / 2)

    def _gain(self, standard: np.ndarray) -> np.ndarray:
        """What a cell alone saves by being in S, in units of β. A missing cell does not care."""
        gain = np.square(standard / self.reach())
        gain -= 1
        gain[np.isnan(gain)] = 0
        return gain


class State(NamedTuple):
    fit: LowRank
    cells: np.ndarray  # of `fit`
    outliers: np.ndarray
    cost: float  # β
    links: Links


@dataclass
class Solver:
    data: np.ndarray
    rank: int  # the most that L may have
    weight: float  # the least α
    noise: float  # the least deviation that the inliers can have
    tol: float
    adapt: bool  # whether γ may fall

    @cached_property
    def missing(self) -> np.ndarray:
        return np.isnan(self.data)

    def init(self, rough: Rough, links: Links) -> State:
        """β starts at half the variance of standardised data, unless the noise needs more."""
        cost, cells = max(1.0, (links.reach() * self.noise) ** 2) / 2, rough.fit.cells()
        far = abs(self.data - cells) > max(FLAG_REACH * rough.deviation, math.sqrt(2 * cost))
        return State(rough.fit, cells, far, cost, links)

    def step(self, state: State) -> tuple[State, Record]:
        fit, cells = self.impute(state)
        residual, links = self.data - cells, state.links
        noise = max(self.noise, _robust_deviation(np.where(state.outliers, np.nan, residual)))
        # β waits for the row or column that is slowest to settle, which it would else shut out.
        moved = cells - state.cells
        reach = max(links.reach() * noise, float(abs(moved).max()))
        cost = min(state.cost, max(state.cost / 2, reach**2 / 2))
        standard = residual * (links.reach() / math.sqrt(2 * cost))
        outliers = links.outliers(standard)
        # Links among many scattered outliers drag in all of the inliers between them.
        while self.adapt and _mostly(abs(standard) < links.reach(), among=outliers & ~self.missing):
            links = links._replace(strength=links.strength / 2)
            outliers = links.outliers(standard)
        record = {
            "change": max(_root_mean_square(moved) / noise, 1 - cost / state.cost),
            "noise": noise,
            "outlier_rate": np.count_nonzero(outliers & ~self.missing) / outliers.size,
        }
        return State(fit, cells, outliers, cost, links), record

    def impute(self, state: State) -> tuple[LowRank, np.ndarray]:
        """Lower the energy over L. α is the least that holds the rank to its bound."""
        fit, cells = state.fit, state.cells
        ignored = state.outliers | self.missing
        # While β is high, so is α, or spare components would take in the outliers that β lets by.
        weight = self.weight * max(1, math.sqrt(state.cost) / (Tuning.lead * self.noise))
        for _ in range(Tuning.imputations):
            fit = shrink(np.where(ignored, cells, self.data), weight, fit, self.rank)
            before, cells = cells, fit.cells()
            if _root_mean_square(cells - before) < self.tol * math.sqrt(state.cost):
                break
        return fit, cells


def _robust_deviation(residual: np.ndarray) -> float:
    """From the median size of a sample of the cells that are not NaN; 0 if there are none."""
    sizes = abs(residual[np.ix_(*map(sample_rows, residual.shape))])
    sizes = sizes[sizes == sizes]
    return MAD_TO_DEVIATION * float(np.median(sizes)) if sizes.size else 0.0


def _mostly(cells: np.ndarray, among: np.ndarray) -> bool:
    return bool(2 * np.count_nonzero(cells & among) > np.count_nonzero(among))


def _root_mean_square(matrix: np.ndarray) -> float:
    return float(np.linalg.norm(matrix)) / math.sqrt(matrix.size)
