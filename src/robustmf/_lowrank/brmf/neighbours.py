"""MBRMF's outlier log-odds: a cell's residual, with a prior from the τ of its neighbours."""

import math

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from robustmf._engine.backends.scaling import sample_rows
from robustmf._engine.field import neighbour_sum
from robustmf._engine.portable import Array, to_host

_CELLS_TO_LEARN_FROM = 1 << 16


def add_neighbours(log_odds: Array, rate: float, excess: Array, shape: tuple[int, ...]) -> None:
    """Replace the prior `rate` in `log_odds` by a logistic function of the neighbours' `excess`.

    `excess` is the log of a cell's mean τ over its feature's noise, NaN if it is missing. The
    function is learned, so outliers that do not come in patches are left as they were.
    """
    seen = excess == excess
    excess[~seen] = 0
    around = neighbour_sum(excess, shape)
    excess[~seen] = np.nan
    around /= np.maximum(neighbour_sum(seen.view(np.uint8), shape), 1)

    cells = sample_rows(seen.size, _CELLS_TO_LEARN_FROM)
    cells = cells[to_host(seen.ravel()[cells])]
    overall = math.log(rate / (1 - rate))
    own, near = (to_host(part.ravel()[cells]).astype(float) for part in (log_odds, around))
    shift, slope = _learn(own, near, overall)
    around *= slope
    around += shift
    around *= seen
    log_odds += around


def _learn(log_odds: np.ndarray, around: np.ndarray, overall: float) -> tuple[float, float]:
    """The change in the prior log-odds that makes the residuals most likely."""

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        change = line[0] + line[1] * around
        value = np.logaddexp(0, overall + change) - np.logaddexp(0, log_odds + change)
        gap = expit(overall + change) - expit(log_odds + change)
        # A weak ridge keeps the line flat where there are no outliers to learn from.
        return value.sum() + line @ line / 8, np.array([gap.sum(), gap @ around]) + line / 4

    shift, slope = minimize(loss, np.zeros(2), jac=True, method="L-BFGS-B").x
    return float(shift), float(slope)
