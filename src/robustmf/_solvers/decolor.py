"""DECOLOR (Zhou, Yang and Yu, 2013): soft-impute on the inliers, a graph cut for the outliers.

The energy of a low-rank L and an outlier set S, over a (features, samples) matrix, is

    Σ over the inliers of r² / 2  +  α ‖L‖*  +  β |S|  +  γ (links that leave S).
"""

import math
from typing import NamedTuple

import numpy as np

from robustmf._solvers.driver import Record
from robustmf._solvers.graph_cut import best_labels, neighbours_vote
from robustmf._solvers.pilot import FLAG_REACH
from robustmf._solvers.shrinkage import ROUGH_REACH, LowRank, shrink

_MOST_IMPUTATIONS = 10
_MAD_TO_DEVIATION = 1.4826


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


class Solver:
    """`noise` is the least deviation that the inliers can have; `rank` bounds that of L."""

    def __init__(self, data: np.ndarray, rank: int, noise: float, tol: float, adapt: bool) -> None:
        self.data, self.rank, self.noise, self.tol, self.adapt = data, rank, noise, tol, adapt
        self.missing = np.isnan(data)

    def init(self, spread: np.ndarray, links: Links) -> State:
        """`spread` is each feature's robust deviation."""
        standard = self.data / spread
        clipped = np.clip(standard, -ROUGH_REACH, ROUGH_REACH) * spread
        fit = shrink(np.nan_to_num(clipped), self.noise, most=self.rank)
        cost = max(float(np.median(spread)) ** 2, (links.reach() * self.noise) ** 2)
        return State(fit, fit.cells(), abs(standard) > ROUGH_REACH, cost, links)

    def step(self, state: State) -> tuple[State, Record]:
        # α is the least that holds the rank to its bound: where the paper's search for it ends.
        fit, cells = self.impute(state, self.noise, self.rank)
        residual, links = self.data - cells, state.links
        inliers = abs(residual[~(state.outliers | self.missing)])
        noise = max(
            self.noise, _MAD_TO_DEVIATION * float(np.median(inliers)) if inliers.size else 0
        )
        cost = min(state.cost, max(state.cost / 2, (links.reach() * noise) ** 2 / 2))
        residual *= links.reach() / math.sqrt(2 * cost)
        outliers = links.outliers(residual)
        # Links among many scattered outliers drag in all of the inliers between them.
        while self.adapt and _mostly(abs(residual) < links.reach(), among=outliers & ~self.missing):
            links = links._replace(strength=links.strength / 2)
            outliers = links.outliers(residual)
        record = {
            "change": max(_root_mean_square(cells - state.cells) / noise, 1 - cost / state.cost),
            "noise": noise,
            "outlier_rate": np.count_nonzero(outliers & ~self.missing) / outliers.size,
        }
        return State(fit, cells, outliers, cost, links), record

    def impute(self, state: State, weight: float, most: int | None) -> tuple[LowRank, np.ndarray]:
        """Lower the energy over L, with α = `weight`, or more if the rank would pass `most`."""
        fit, cells = state.fit, state.cells
        ignored = state.outliers | self.missing
        for _ in range(_MOST_IMPUTATIONS):
            fit = shrink(np.where(ignored, cells, self.data), weight, fit, most)
            before, cells = cells, fit.cells()
            if _root_mean_square(cells - before) < self.tol * math.sqrt(state.cost):
                break
        return fit, cells


def _mostly(cells: np.ndarray, among: np.ndarray) -> bool:
    return 2 * np.count_nonzero(cells & among) > np.count_nonzero(among)


def _root_mean_square(matrix: np.ndarray) -> float:
    return float(np.linalg.norm(matrix)) / math.sqrt(matrix.size)
