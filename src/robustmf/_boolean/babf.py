"""Bias-aware Boolean factorization by message passing, as published."""

from numbers import Real
from typing import Any, ClassVar

import numpy as np

from robustmf._boolean.base import COUNT, BooleanModel, Result
from robustmf._boolean.cells import Cells
from robustmf._boolean.gibbs.posterior import average
from robustmf._boolean.max_sum import solver as max_sum
from robustmf._boolean.search import greedy
from robustmf._engine.backends.jobs import job_map
from robustmf._engine.backends.threads import thread_count
from robustmf._engine.memory import require_memory
from robustmf._engine.parameters import Interval
from robustmf._engine.types import Seed

CHANCE = Interval(Real, 0, 1, closed="neither")
SECONDS_PER_MESSAGE = 5e-7


class BABF(BooleanModel):
    """Bias-aware Boolean factorization: damped max-sum, alternating with an update of the bias.

    It keeps two messages for each observed cell and pattern. The patterns are those of max-sum;
    the bias, noise rates and probabilities come from a final fit of the likelihood to them.

    Parameters
    ----------
    n_components : int or "auto"
        The number of patterns. Max-sum cannot choose it, so "auto" asks `BooleanMF`'s search.
    fit_bias : bool
        False gives the plain message passing of Ravanbakhsh, Póczos and Greiner (2016).
    binarize : float or None
        Values above this count as ones. With None, X may hold only 0, 1 and NaN.
    flip : float
        The chance, as the messages assume it, that noise flips a cell of the pattern matrix.
    row_prior, column_prior : float
        The prior chance that a row, or a column, is in a pattern.
    step : float
        The share of its update that a message takes; 1 is no damping.
    n_sweeps : int
        Sweeps of the messages between updates of the bias.
    n_init : int
        Random starts; the one with the highest likelihood is kept.
    max_iter : int
        The most rounds of sweeps.
    tol : float
        Stop when a round changes at most this share of the reconstruction's observed cells.
    random_state : int, RandomState or None
    n_jobs : int or None
        Starts run at once; None is one for each core. The result does not depend on it.
    verbose : bool
        Show progress.
    layer : str or None
        For AnnData, the layer to use in place of X, or "raw".

    Examples
    --------
    >>> data = robustmf.datasets.make_boolean(100, 80, 2, density=0.3, random_state=0)
    >>> model = robustmf.BABF(n_components=2).fit(data.matrix)
    >>> bool((model.reconstruct() == data.pattern).mean() > 0.99)
    True
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BooleanModel._parameter_constraints,
        "flip": [Interval(Real, 0, 0.5, closed="neither")],
        "row_prior": [CHANCE],
        "column_prior": [CHANCE],
        "step": [Interval(Real, 0, 1, closed="right")],
        "n_sweeps": [COUNT],
        "n_init": [COUNT],
        "tol": [Interval(Real, 0, None, closed="left")],
    }

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        fit_bias: bool = True,
        binarize: float | None = None,
        flip: float = 0.01,
        row_prior: float = 0.5,
        column_prior: float = 0.5,
        step: float = 0.1,
        n_sweeps: int = 50,
        n_init: int = 4,
        max_iter: int = 30,
        tol: float = 1e-3,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
        layer: str | None = None,
    ) -> None:
        self.n_components = n_components
        self.fit_bias = fit_bias
        self.binarize = binarize
        self.flip = flip
        self.row_prior = row_prior
        self.column_prior = column_prior
        self.step = step
        self.n_sweeps = n_sweeps
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.layer = layer

    def _fit(self, cells: Cells, rng: np.random.RandomState) -> Result:
        seeds = rng.randint(2**31, size=self.n_init)
        if self.n_components == "auto":
            self._require_memory(cells, 1)
            counting = greedy.Settings(None, bool(self.fit_bias))
            n_patterns = greedy.search(None, cells, counting).state.n_patterns
        else:
            n_patterns = int(self.n_components)
        self._require_memory(cells, n_patterns)
        settings = max_sum.Settings(
            n_patterns,
            bool(self.fit_bias),
            float(self.flip),
            (self.row_prior, self.column_prior),
            self.step,
            self.n_sweeps,
            self.max_iter,
            self.tol,
        )
        graph = max_sum.build_graph(cells)
        seconds = SECONDS_PER_MESSAGE * n_patterns * len(graph.one)
        shared = cells, graph, settings
        results = job_map(max_sum.restart, seeds, *shared, n_jobs=self.n_jobs, seconds=seconds)
        best = max(results, key=lambda run: run.state.log_likelihood)
        member = [side[:, np.argsort(best.state.label)] for side in best.state.member]
        return Result(best, [average([best.state])], member, np.arange(n_patterns))

    def _require_memory(self, cells: Cells, n_patterns: int) -> None:
        shared, each = max_sum.bytes_needed(cells, n_patterns)
        at_once = min(thread_count(self.n_jobs), self.n_init)
        advice = "Use BooleanMF, whose memory follows the ones alone"
        require_memory(
            shared + at_once * each,
            f"BABF on {cells.shape[0]:,} x {cells.shape[1]:,} cells",
            advice + (", or n_jobs=1." if at_once > 1 else "."),
        )
