"""Whether chains agree, from the traces of a few cells of the low-rank part."""

import math

import numpy as np

# Split R-hat needs two draws in each half of a chain.
LEAST_DRAWS = 4


def drift(traces: np.ndarray) -> float:
    """The median probe's R-hat between the two halves of one chain's (probes, draws) traces."""
    from arviz_stats.base import array_stats

    with np.errstate(invalid="ignore", divide="ignore"):
        r_hat = array_stats.rhat(_halves(traces.astype(np.float64)), method="identity")
    return float(np.median(np.nan_to_num(r_hat, nan=1.0)))


def effective_size(traces: np.ndarray) -> float:
    """The median probe's ESS of the mean, for one chain's (probes, draws) traces."""
    from arviz_stats.base import array_stats

    return float(np.median(array_stats.ess(traces[:, None].astype(np.float64), method="mean")))


def _halves(traces: np.ndarray) -> np.ndarray:
    return traces[:, traces.shape[1] % 2 :].reshape(len(traces), 2, -1)


def diagnose(traces: np.ndarray) -> dict[str, float]:
    """Rank-normalised R-hat, and the ESS of the mean, of (probes, chains, draws) traces."""
    from arviz_stats.base import array_stats

    n_chains, n_draws = traces.shape[1:]
    if n_draws < LEAST_DRAWS * (2 if n_chains == 1 else 1):
        return dict.fromkeys(("r_hat", "r_hat_max", "ess", "ess_min"), math.nan)
    traces = traces.astype(np.float64)
    ess = array_stats.ess(traces, method="mean")
    if n_chains == 1:
        traces = _halves(traces[:, 0])
    with np.errstate(invalid="ignore", divide="ignore"):
        r_hat = np.nan_to_num(array_stats.rhat(traces), nan=1.0)  # NaN: the cell never moved.
    return {
        "r_hat": float(np.median(r_hat)),
        "r_hat_max": float(r_hat.max()),
        "ess": float(np.median(ess)),
        "ess_min": float(ess.min()),
    }
