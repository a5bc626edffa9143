"""The default Boolean model."""

from typing import Any, ClassVar

import numpy as np

from robustmf._boolean.base import COUNT, BooleanModel
from robustmf._boolean.cells import Cells
from robustmf._boolean.gibbs import search
from robustmf._boolean.gibbs.posterior import Fit
from robustmf._engine.backends.jobs import job_map
from robustmf._engine.driver import Run
from robustmf._engine.parameters import StrOptions

# A pattern is in doubt if a sweep would redraw this share of its rows, or of its columns.
MOST_DOUBT = 0.1
MOST_RESTARTS, CELLS_FOR_RESTARTS = 4, 1_000_000
SECONDS_PER_LISTED_CELL = 5e-6


class BooleanMF(BooleanModel):
    """Find the overlapping blocks in binary data whose rows and columns are unequally busy.

    The model of `BABF`, fitted by seeded Gibbs sampling with moves that add, drop, split and merge
    patterns. It learns the number of patterns, zero included, and the noise rates. Time and memory
    follow the ones and the missing cells.

    Parameters
    ----------
    n_components : int or "auto"
        The number of patterns. Those that the data does not support are left empty.
    fit_bias : bool
        Whether rows and columns have background rates of their own.
    binarize : float or None
        Values above this count as ones. With None, X may hold only 0, 1 and NaN.
    n_init : int or "auto"
        Independent searches. The best gives the patterns, and `cell_probability` averages them
        all. "auto" runs one, and up to four more if that leaves a pattern in doubt and X has
        fewer than a million ones and missing cells.
    max_draws : int
        The most sweeps to average at the end of a search; sure memberships take fewer.
    max_iter : int
        The most moves that a search tries.
    random_state : int, RandomState or None
    n_jobs : int or None
        Searches run at once; None is one for each core. The result does not depend on it.
    verbose : bool
        Show progress.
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
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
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

    def _fit(self, cells: Cells, rng: np.random.RandomState) -> list[tuple[Fit, Run]]:
        most = min(cells.shape) if self.n_components == "auto" else int(self.n_components)
        settings = search.Settings(most, bool(self.fit_bias), self.max_draws, self.max_iter)
        seconds = SECONDS_PER_LISTED_CELL * cells.n_listed

        def restarts(count: int) -> list[tuple[Fit, Run]]:
            seeds = rng.randint(2**31, size=count)
            shared = cells, settings
            return list(
                job_map(search.restart, seeds, *shared, n_jobs=self.n_jobs, seconds=seconds)
            )

        results = restarts(1 if self.n_init == "auto" else int(self.n_init))
        if self.n_init == "auto" and search.doubt(results[0][0].probability) > MOST_DOUBT:
            results += restarts(min(MOST_RESTARTS, CELLS_FOR_RESTARTS // (cells.n_listed + 1)))
        return sorted(results, key=lambda result: -result[0].evidence)
