"""When a chain's warm-up ends, and when it has draws enough."""

import math
from typing import NamedTuple

import numpy as np

from robustmf._lowrank.sampling.diagnostics import drift, effective_size

Trace = list[np.ndarray]  # the probes at each sweep


class Stopping(NamedTuple):
    """Each chain is judged on its own trace, so that chains can run and resume apart.

    The ranges hold the lengths, in sweeps, at which a phase may end.
    """

    warmup: range
    draws: range
    ess: float  # the median probe's effective sample size that ends a chain
    drift: float = 1.1  # the median probe's R-hat, half against half, that ends a warm-up
    r_hat: float = 1.1  # the chains agree if the median probe's is under this
    worst_r_hat: float = 1.5  # and every probe's is under this

    def fixed(self, n_warmup: int | str, n_draws: int | str) -> "Stopping":
        """Obey each length that is a number."""
        warmup, draws = (
            usual if isinstance(length, str) else range(length, length + 1)
            for usual, length in ((self.warmup, n_warmup), (self.draws, n_draws))
        )
        return self._replace(warmup=warmup, draws=draws)

    def warmed_up(self, trace: Trace) -> bool:
        """Whether the later half of the warm-up has stopped drifting."""
        done = len(trace)
        return done >= self.warmup[-1] or (
            done in self.warmup and drift(np.transpose(trace[done // 2 :])) <= self.drift
        )

    def has_enough(self, trace: Trace) -> bool:
        done = len(trace)
        return done >= self.draws[-1] or (
            done in self.draws and effective_size(np.transpose(trace)) >= self.ess
        )


# A matrix's intervals need many draws, and a row that starts far off needs a long warm-up.
FOR_MATRICES = Stopping(warmup=range(60, 401, 20), draws=range(60, 601, 30), ess=25)
# A background is wanted only to within the noise, and a few draws give that; so few leave
# R-hat near 1.1 at best. Some pixel always has two looks, such as leaf and sky, between which
# the chains cannot agree.
FOR_VIDEO = Stopping(
    warmup=range(8, 49, 4), draws=range(12, 61, 4), ess=12, r_hat=1.2, worst_r_hat=math.inf
)
