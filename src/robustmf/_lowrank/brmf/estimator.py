"""Bayesian robust matrix factorization (Wang and Yeung, 2013), with and without a Markov field."""

from dataclasses import replace
from functools import partial
from numbers import Real
from os import PathLike
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from robustmf._engine.backends.tiles import Tile, Tiles
from robustmf._engine.field import lattice_shape
from robustmf._engine.least_squares import Factor
from robustmf._engine.parameters import Interval
from robustmf._engine.portable import Array, like, to_host
from robustmf._engine.state import fitted
from robustmf._engine.types import Floats, Grid, Seed
from robustmf._lowrank import cooling, flags
from robustmf._lowrank.brmf.gibbs import GIG, Gibbs
from robustmf._lowrank.brmf.lattice import Lattice
from robustmf._lowrank.brmf.marginal import mean_weight
from robustmf._lowrank.brmf.markov import MarkovGibbs, log_mean_variance
from robustmf._lowrank.brmf.neighbours import add_neighbours
from robustmf._lowrank.robust_pca.fit import quick_fit
from robustmf._lowrank.sampling import pixels
from robustmf._lowrank.sampling.base import SampledModel
from robustmf._lowrank.sampling.chains import clear
from robustmf._lowrank.sampling.moments import forget, posterior_mean, posterior_residual
from robustmf._lowrank.sampling.video import Video


class Tuning:
    # The least noise variance, in standard units. An exact fit too needs one for its prior.
    least_noise = 1e-5
    # The least τ, over the noise variance. The prior puts one cell in 3,000 under it, and a heavier
    # cell can drown the rest of its row or column in float32 normal equations.
    least_variance = 1e-3
    # The noise variance that a video's prior assumes, over the measured one. The authors' is wide
    # too. A narrow one makes the fit of an object worth so much that spare components find it.
    video_noise = 20.0
    # Less with the field, which holds the τ at about three times the level that lone cells take.
    video_noise_in_field = 7.0


class BRMF(SampledModel):
    """Gaussian factors under Normal-Wishart hyperpriors, and a noise variance τ for every cell.

    τ ~ Exp(η / 2) and η ~ GIG(p, a, b). The posterior is sampled by Gibbs sweeps.

    Parameters
    ----------
    n_components : "auto" or int
        The rank, not counting the mean. For a video, "auto" is at most 8.
    grid : None, (H, W) or (H, W, C)
        The shape of a frame, if the rows are a video. The rank, the prior and the start then keep
        objects out of the background, and a pixel's channels share one label. BRMF links no
        cells, so "matrix" is the same as None.
    p, a, b : float
        The prior of η, in units of the noise, which a quick first fit measures. A smaller `a`
        sharpens the noise's peak and a smaller `b` widens its tails. p = -0.5 is much the fastest.
    n_warmup, n_draws : "auto" or int
        The sweeps that each chain discards and keeps. With "auto" the warm-up lasts until the
        chain stops drifting, and the draws until their effective number is enough.
    n_chains : int
        How many chains. Only the moments of their draws are stored.
    checkpoint : path or None
        A folder where the chains are written every 100 sweeps. A fit that finds them there goes
        on to the result of an unbroken run, with more draws or chains if those were raised.
    random_state, n_jobs, device, verbose
        As in `RobustPCA`.

    Examples
    --------
    >>> X, truth, outliers = robustmf.datasets.make_low_rank(60, 40, 2, random_state=0)
    >>> model = robustmf.BRMF().fit(X)
    >>> lower, upper = model.predictive_interval(0.9)
    >>> bool(((lower < X) & (X < upper))[~outliers].mean() > 0.85)
    True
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
        grid: Grid = None,
        p: float = -0.5,
        a: float = 0.2,
        b: float = 0.1,
        n_warmup: int | str = "auto",
        n_draws: int | str = "auto",
        n_chains: int = 2,
        checkpoint: str | PathLike[str] | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        device: str = "cpu",
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.grid = grid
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
        clip = self._prepare_video(tiles, seed)
        sampler = self._sampler(tiles, seed, clip)
        self._sample(tiles, sampler, sampler.rank, seed, clip)
        tiles.sum(forget, "squares")
        self._score_outliers(tiles, clip)
        self.outlier_mask_ = self.outlier_score_ > 0

    def _sampler(self, tiles: Tiles, seed: int, clip: Video | None) -> Gibbs:
        """The paper takes the rank and the prior as given. Here a first fit measures them."""
        if (self.a == 0 and self.p >= 0) or (self.b == 0 and self.p <= 0):
            raise ValueError(
                f"GIG(p={self.p}, a={self.a}, b={self.b}) is not a distribution: "
                "a = 0 needs p < 0, and b = 0 needs p > 0"
            )
        rank = self._requested_rank()
        if clip is None:
            found, variances = quick_fit(tiles, seed, lattice_shape(self.grid, tiles.layout), rank)
            noise = max(flags.geometric_mean(variances), Tuning.least_noise)
            return self._gibbs(found if rank is None else rank, noise)

        def for_video(tiles: Tiles, rank: int) -> Gibbs:
            sampler = self._gibbs(rank, Tuning.video_noise)
            return replace(sampler, start_view=clip.without_objects(tiles.layout))

        if rank is None:
            rank = clip.rank_without_objects(for_video, seed)
        return for_video(tiles, rank)

    def _gibbs(self, rank: int, noise: float) -> Gibbs:
        """The sampler whose prior is in units of this `noise` variance."""
        prior = GIG(float(self.p), self.a * noise, self.b / noise)
        return Gibbs(rank, prior, Tuning.least_variance * noise)

    def _score_outliers(self, tiles: Tiles, clip: Video | None) -> None:
        if clip is None:
            calibrated = flags.calibrate(tiles, self.n_components_, posterior_mean)
            self._set_flags(calibrated)
            self.outlier_score_ = flags.cell_log_odds(tiles, calibrated, posterior_mean)
            return
        residual = to_host(tiles.cells(posterior_residual))
        distance = pixels.distances(residual, self._channels)
        self._set_flags(pixels.calibrate(distance, clip.least_variance, residual.shape[1]))
        self.noise_ = self.scale_
        self.outlier_score_ = pixels.for_channels(self._pixel_odds(distance, clip), residual)

    def _pixel_odds(self, distance: Array, clip: Video) -> Array:
        return pixels.log_odds(distance, self._flags)

    def _judge(self, residual: Array) -> tuple[Array, Array]:
        if self._channels == 1:
            return super()._judge(residual)
        distance = pixels.distances(residual.T, self._channels)
        log_odds = pixels.for_channels(pixels.log_odds(distance, self._flags), residual.T).T
        return log_odds, log_odds > 0

    def _project(self, tile: Tile) -> tuple[Array, Array, Array]:
        features = Factor(self._features())
        noise = self._flags.noise[:, None]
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
        and after. A frame's shape also brings `BRMF`'s settings for a video. New rows are fitted
        one by one, without the field.
    alpha : float
        Each pair of neighbours costs `alpha` times the gap between the logs of their τ.

    The other parameters are `BRMF`'s.

    Examples
    --------
    >>> clip = robustmf.datasets.make_video(40, 24, 32, random_state=0)
    >>> model = robustmf.MBRMF(grid=(24, 32, 3)).fit(clip.frames.reshape(40, -1))
    >>> found = model.outlier_mask_.reshape(clip.frames.shape)[..., 0]
    >>> bool((found == clip.mask).mean() > 0.97)
    True
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BRMF._parameter_constraints,
        "grid": [str, "array-like"],
        "alpha": [Interval(Real, 0, None, closed="left")],
    }
    _distributable = False
    _working_copies: ClassVar[int] = 10

    outlier_score_: Floats = fitted(
        "Log-odds from each cell's residual and from its neighbours.", per_row=True
    )
    _excess: Array = fitted("The log of `cell_variance_` over the noise's.", per_row=True)

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        grid: Grid = "matrix",
        alpha: float = 0.5,
        p: float = -0.5,
        a: float = 0.2,
        b: float = 0.1,
        n_warmup: int | str = "auto",
        n_draws: int | str = "auto",
        n_chains: int = 2,
        checkpoint: str | PathLike[str] | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        device: str = "cpu",
        verbose: bool = False,
    ) -> None:
        super().__init__(
            n_components,
            grid=grid,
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
        self.alpha = alpha

    @property
    def cell_variance_(self) -> Floats:
        """The posterior mean of τ, the paper's outlier score; NaN for a missing cell."""
        check_is_fitted(self)
        return (np.exp(self._excess) * self._flags.noise * self.scale_**2).astype(self._dtype)

    def _sampler(self, tiles: Tiles, seed: int, clip: Video | None) -> Gibbs:
        shape = lattice_shape(self.grid, tiles.layout)
        assert shape is not None
        plain = super()._sampler(tiles, seed, clip)
        if clip:
            noise = Tuning.video_noise_in_field
            narrower = self._gibbs(plain.rank, noise)
            plain = replace(narrower, start_view=plain.start_view, start_variance=noise)
        return MarkovGibbs(**vars(plain), alpha=self.alpha, lattice=Lattice.of(shape, tiles))

    def _score_outliers(self, tiles: Tiles, clip: Video | None) -> None:
        super()._score_outliers(tiles, clip)
        tiles.sum(forget, "mean")
        self._excess = tiles.cells(log_mean_variance)
        self._excess -= np.log(like(self._excess, self._flags.noise))
        tiles.sum(clear)
        if clip is None:
            score, excess = (
                cells.T if tiles.layout.tall else cells
                for cells in (self.outlier_score_, self._excess)
            )
            add_neighbours(score, self._flags.rate, excess, score.shape)

    def _pixel_odds(self, distance: Array, clip: Video) -> Array:
        log_odds = super()._pixel_odds(distance, clip)
        pixels.link_neighbours(log_odds, clip.shape[:3])
        return log_odds
