"""The default Boolean model."""

from typing import Any, ClassVar

import numpy as np

from robustmf._boolean.base import COUNT, BooleanModel, Result
from robustmf._boolean.cells import Cells
from robustmf._boolean.gibbs.posterior import Posterior, average, draws
from robustmf._boolean.search import greedy
from robustmf._boolean.tuning import TUNING
from robustmf._engine.backends.jobs import job_map
from robustmf._engine.driver import Run
from robustmf._engine.parameters import StrOptions
from robustmf._engine.types import Seed

SECONDS_PER_LISTED_CELL = 5e-6


class BooleanMF(BooleanModel):
    """Find the overlapping blocks in binary data whose rows and columns are unequally busy.

    The model of `BABF`, fitted by a search that adds, drops, splits and merges patterns. It learns
    their number, zero included, and the noise rates. The search starts from the data, so another
    seed, or another order of the rows or columns, gives nearly the same patterns. Time and memory
    follow the ones and the missing cells.

    Parameters
    ----------
    n_components : int or "auto"
        The number of patterns. Weaker ones than "auto" would keep are used to reach it; if the
        data has none, the last stay empty.
    fit_bias : bool
        Whether rows and columns have background rates of their own.
    binarize : float or None
        Values above this count as ones. With None, X may hold only 0, 1 and NaN.
    n_init : int or "auto"
        Searches; "auto" is one. Those after the first start at random. The best gives the
        patterns, and `cell_probability` averages them all.
    max_draws : int
        The most Gibbs draws to average at the end of a search; sure memberships take fewer.
    max_iter : int
        The most moves that a search tries.
    random_state : int, RandomState or None
        Seeds those draws, the resamples behind `stability_`, and any further searches.
    n_jobs : int or None
        Searches run at once; None is one for each core. The result does not depend on it.
    verbose : bool
        Show progress.
    layer : str or None
        For AnnData, the layer to use in place of X, or "raw".

    Examples
    --------
    >>> data = robustmf.datasets.make_boolean(200, 80, 3, density=0.3, random_state=0)
    >>> model = robustmf.BooleanMF().fit(data.matrix)
    >>> model.n_components_
    3
    >>> bool((model.pattern_table()["stability"] > 0.9).all())
    True
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BooleanModel._parameter_constraints,
        "n_init": [StrOptions({"auto"}), COUNT],
        "max_draws": [COUNT],
    }

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        fit_bias: bool = True,
        binarize: float | None = None,
        n_init: int | str = "auto",
        max_draws: int = 48,
        max_iter: int = 500,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
        layer: str | None = None,
    ) -> None:
        self.n_components = n_components
        self.fit_bias = fit_bias
        self.binarize = binarize
        self.n_init = n_init
        self.max_draws = max_draws
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.layer = layer

    def _fit(self, cells: Cells, rng: np.random.RandomState) -> Result:
        wanted = None if self.n_components == "auto" else int(self.n_components)
        settings = greedy.Settings(wanted, bool(self.fit_bias), self.max_iter)
        n_init = 1 if self.n_init == "auto" else int(self.n_init)
        seeds = list(enumerate(rng.randint(2**31, size=n_init)))
        shared = cells, settings, self.max_draws
        seconds = SECONDS_PER_LISTED_CELL * cells.n_listed
        fits = job_map(_search_and_draw, seeds, *shared, n_jobs=self.n_jobs, seconds=seconds)
        ranked = sorted(fits, key=lambda fit: -fit[0].state.evidence)
        best, posterior = ranked[0]
        order = np.argsort(best.state.label)
        member = [
            np.where(abs(probability - 0.5) < TUNING.toss_up, found[:, order], probability > 0.5)
            for probability, found in zip(posterior.probability, best.state.member, strict=True)
        ]
        whole = np.minimum(*(side.sum(axis=0) for side in member)) >= 2
        shown = whole & ~best.state.is_background[order]
        return Result(best, [posterior for _, posterior in ranked], member, np.flatnonzero(shown))


def _search_and_draw(
    numbered_seed: tuple[int, int], cells: Cells, settings: greedy.Settings, max_draws: int
) -> tuple[Run, Posterior]:
    """Search number 0 starts from the data alone, and the others at random."""
    number, seed = numbered_seed
    run = greedy.search(seed if number else None, cells, settings)
    return run, average(draws(cells, run.state, max_draws, np.random.default_rng(seed)))
