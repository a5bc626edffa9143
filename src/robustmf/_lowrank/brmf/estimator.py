"""Bayesian robust matrix factorization (Wang and Yeung, 2013), with and without a Markov field."""

from functools import partial
from numbers import Real
from os import PathLike
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted

from robustmf._engine.backends.tiles import Tile, Tiles
from robustmf._engine.field import lattice_shape
from robustmf._engine.least_squares import Factor
from robustmf._engine.portable import Array
from robustmf._engine.state import fitted
from robustmf._engine.types import Floats
from robustmf._lowrank import cooling, flags
from robustmf._lowrank.brmf.gibbs import GIG, Gibbs
from robustmf._lowrank.brmf.lattice import Lattice
from robustmf._lowrank.brmf.marginal import mean_weight
from robustmf._lowrank.brmf.markov import MarkovGibbs, log_mean_variance
from robustmf._lowrank.brmf.neighbours import add_neighbours
from robustmf._lowrank.robust_pca.fit import quick_fit
from robustmf._lowrank.sampling.base import SampledModel
from robustmf._lowrank.sampling.chains import clear
from robustmf._lowrank.sampling.moments import forget, posterior_mean

# In standard units: well above the least variance that a cell can draw.
_LEAST_NOISE = 1e-5


class BRMF(SampledModel):
    """Gaussian factors under Normal-Wishart hyperpriors, and a noise variance τ for every cell.

    τ ~ Exp(η / 2) and η ~ GIG(p, a, b). The posterior is sampled by Gibbs sweeps.

    Parameters
    ----------
    n_components : "auto" or int
        The rank, not counting the mean.
    p, a, b : float
        The prior of η, in units of the noise, which a quick first fit measures. A smaller `a`
        sharpens the noise's peak and a smaller `b` widens its tails. p = -0.5 is much the fastest.
    n_warmup, n_draws, n_chains : int
        Each chain discards `n_warmup` sweeps and keeps `n_draws`. Only their moments are stored.
    checkpoint : path or None
        A folder where the chains are written every 100 sweeps. A fit that finds them there goes
        on to the result of an unbroken run, with more draws or chains if those were raised.
    random_state, n_jobs, device, verbose
        As in `RobustPCA`.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **SampledModel._parameter_constraints,
        "p": [Interval(Real, None, None, closed="neither")],
        "a": [Interval(Real, 0, None, closed="left")],
        "b": [Interval(Real, 0, None, closed="left")],
    }
    _distributable = True

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        p: float = -0.5,
        a: float = 0.2,
        b: float = 0.1,
        n_warmup: int = 100,
        n_draws: int = 200,
        n_chains: int = 2,
        checkpoint: str | PathLike[str] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        device: str = "cpu",
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.p = p
        self.a = a
        self.b = b
        self.n_warmup = n_warmup
        self.n_draws = n_draws
        self.n_chains = n_chains
        self.checkpoint = checkpoint
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.verbose = verbose

    def _fit(self, tiles: Tiles) -> None:
        seed = self._seed()
        sampler = Gibbs(*self._rank_and_prior(tiles, seed))
        calibrated = self._sample(tiles, sampler, sampler.rank, seed)
        self.outlier_score_ = flags.cell_log_odds(tiles, calibrated, posterior_mean)
        self.outlier_mask_ = self.outlier_score_ > 0

    def _rank_and_prior(
        self, tiles: Tiles, seed: int, shape: tuple[int, ...] | None = None
    ) -> tuple[int, GIG]:
        """The paper takes both as given. The prior is turned from the noise's units to standard."""
        if (self.a == 0 and self.p >= 0) or (self.b == 0 and self.p <= 0):
            raise ValueError(
                f"GIG(p={self.p}, a={self.a}, b={self.b}) is not a distribution: "
                "a = 0 needs p < 0, and b = 0 needs p > 0"
            )
        requested = self._requested_rank()
        found, variances = quick_fit(tiles, seed, shape, requested)
        noise = max(flags.geometric_mean(variances), _LEAST_NOISE)
        prior = GIG(float(self.p), self.a * noise, self.b / noise)
        return found if requested is None else requested, prior

    def _project(self, tile: Tile) -> tuple[Array, Array, Array]:
        features = Factor(self._features())
        noise = self._flags[0][:, None]
        weigh = partial(mean_weight, gig=GIG(self.p, self.a, self.b))
        precisions = np.ones(self.n_components_)
        coordinates, residual = cooling.project(tile.data, features, precisions, noise, weigh)
        return coordinates, *self._judge(residual)


class MBRMF(BRMF):
    """`BRMF` for outliers that come in patches: a Markov field ties the τ of neighbouring cells.

    Parameters
    ----------
    grid : "matrix", (H, W) or (H, W, C)
        Which cells are neighbours: those of X itself, or those of a frame and of the frames before
        and after. New rows are fitted one by one, without the field.
    alpha : float
        Each pair of neighbours costs `alpha` times the gap between the logs of their τ.

    The other parameters are `BRMF`'s.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BRMF._parameter_constraints,
        "grid": [str, "array-like"],
        "alpha": [Interval(Real, 0, None, closed="left")],
    }
    _distributable = False
    _working_copies: ClassVar[int] = 10

    outlier_score_: Floats = fitted(
        "Log-odds from each cell's residual and its neighbours' `cell_variance_`.", per_row=True
    )
    _excess: Array = fitted("The log of `cell_variance_` over the noise's.", per_row=True)

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        grid: Any = "matrix",
        alpha: float = 0.5,
        p: float = -0.5,
        a: float = 0.2,
        b: float = 0.1,
        n_warmup: int = 100,
        n_draws: int = 200,
        n_chains: int = 2,
        checkpoint: str | PathLike[str] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        device: str = "cpu",
        verbose: bool = False,
    ) -> None:
        super().__init__(
            n_components,
            p=p,
            a=a,
            b=b,
            n_warmup=n_warmup,
            n_draws=n_draws,
            n_chains=n_chains,
            checkpoint=checkpoint,
            random_state=random_state,
            n_jobs=n_jobs,
            device=device,
            verbose=verbose,
        )
        self.grid = grid
        self.alpha = alpha

    @property
    def cell_variance_(self) -> Array:
        """The posterior mean of τ, the paper's outlier score; NaN for a missing cell."""
        check_is_fitted(self)
        return (np.exp(self._excess) * self._flags[0] * self.scale_**2).astype(self._dtype)

    def _fit(self, tiles: Tiles) -> None:
        seed, tall = self._seed(), tiles.layout.tall
        shape = lattice_shape(self.grid, tiles.layout)
        assert shape is not None
        rank, gig = self._rank_and_prior(tiles, seed, shape)
        sampler = MarkovGibbs(rank, gig, self.alpha, Lattice.of(shape, tiles))
        calibrated = self._sample(tiles, sampler, rank, seed)
        tiles.sum(forget, "squares")
        self.outlier_score_ = flags.cell_log_odds(tiles, calibrated, posterior_mean)
        tiles.sum(forget, "mean")
        self._excess = tiles.cells(log_mean_variance)
        self._excess -= np.log(calibrated.noise)
        tiles.sum(clear)
        score, excess = (
            cells.T if tall else cells for cells in (self.outlier_score_, self._excess)
        )
        add_neighbours(score, calibrated.rate, excess, shape)
        self.outlier_mask_ = self.outlier_score_ > 0
