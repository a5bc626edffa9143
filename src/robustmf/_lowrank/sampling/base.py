"""What the models that are fitted by sampling share: chains, their moments and diagnostics."""

import warnings
from itertools import zip_longest
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from scipy.special import stdtrit
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from robustmf._engine.backends.tiles import Tiles
from robustmf._engine.field import lattice_shape
from robustmf._engine.parameters import Interval, StrOptions
from robustmf._engine.portable import Array
from robustmf._engine.state import fitted
from robustmf._engine.types import Floats, Grid
from robustmf._lowrank import flags
from robustmf._lowrank.flagged import FlaggedModel
from robustmf._lowrank.principal import principal_factors
from robustmf._lowrank.sampling import video
from robustmf._lowrank.sampling.chains import Chain, Plan, Sampler, count_draws, sample
from robustmf._lowrank.sampling.checkpoints import Checkpoints, data_digest
from robustmf._lowrank.sampling.diagnostics import diagnose
from robustmf._lowrank.sampling.moments import posterior_deviation, posterior_mean
from robustmf._lowrank.sampling.stopping import FOR_MATRICES, FOR_VIDEO, Stopping

# Parameters that a run may change when it resumes.
_FREE = {"n_draws", "n_chains", "n_jobs", "verbose", "checkpoint", "random_state"}


class SampledModel(FlaggedModel):
    """A model whose `_fit` calls `_sample`, and then scores the outliers."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **FlaggedModel._parameter_constraints,
        "n_warmup": [StrOptions({"auto"}), Interval(Integral, 0, None, closed="left")],
        "n_draws": [StrOptions({"auto"}), Interval(Integral, 1, None, closed="left")],
        "n_chains": [Interval(Integral, 1, None, closed="left")],
        "grid": [str, "array-like", None],
        "checkpoint": [str, PathLike, None],
    }
    _working_copies: ClassVar[int] = 8

    diagnostics_: dict[str, float] = fitted(
        "Median and worst R-hat and effective sample size, over 32 cells of the structure."
    )
    n_warmup_: list[int] = fitted("The sweeps that each chain discarded.")
    n_draws_: list[int] = fitted("The sweeps that each chain kept.")
    _channels: int = fitted("How many features in a row share a label: those of one pixel.")
    _posterior_mean: Array = fitted("`low_rank_` in standard units.", per_row=True)
    _posterior_deviation: Array = fitted("`low_rank_std_` in standard units.", per_row=True)

    grid: Grid
    n_warmup: int | str
    n_draws: int | str
    n_chains: int
    checkpoint: str | PathLike[str] | None

    @property
    def low_rank_(self) -> Floats:
        """The posterior mean of the structure, in X's units. Built on each access.

        It is a mean of products, so `coordinates_ @ components_ + mean_` only comes close to it.
        """
        check_is_fitted(self)
        return (self._posterior_mean * self.scale_ + self.center_).astype(self._dtype)

    @property
    def low_rank_std_(self) -> Floats:
        """The posterior standard deviation of each cell of the structure."""
        check_is_fitted(self)
        return (self._posterior_deviation * self.scale_).astype(self._dtype)

    def predictive_interval(self, level: float = 0.9) -> tuple[Floats, Floats]:
        """Lower and upper bounds on what each cell of X, seen or not, would read as an inlier."""
        check_is_fitted(self)
        if not 0 < level < 1:
            raise ValueError(f"level must be between 0 and 1, such as 0.9, not {level!r}")
        spread = np.sqrt(self._posterior_deviation**2 + self._flags.noise) * self.scale_
        reach = (stdtrit(flags.DOF, (1 + level) / 2) * spread).astype(self._dtype)
        middle = self.low_rank_
        return middle - reach, middle + reach

    def _prepare_video(self, tiles: Tiles, seed: int) -> video.Video | None:
        """If the grid says that the rows are frames, put the tiles in a video's units."""
        self._channels = 1
        lattice_shape(self.grid, tiles.layout)  # Refuses a bad grid.
        if self.grid is None or isinstance(self.grid, str):
            return None
        clip = video.prepare(tiles, tuple(map(int, self.grid)), self._requested_rank(), seed)
        self.center_, self.scale_, self._resolution = tiles.scaling
        self._channels = clip.shape[-1]
        return clip

    def _sample(
        self, tiles: Tiles, sampler: Sampler, rank: int, seed: int, clip: video.Video | None
    ) -> list[Chain]:
        """Run the chains and record the structure. The tiles keep the pooled moments."""
        stopping = (FOR_VIDEO if clip else FOR_MATRICES).fixed(self.n_warmup, self.n_draws)
        store = self._store(tiles, seed, stopping.draws[-1])
        chains = sample(sampler, tiles, Plan(stopping, self.n_chains, seed, store))
        self._set_chains(chains, stopping)
        self._set_factors(*principal_factors(tiles, rank, seed, posterior_mean))
        self._posterior_mean = tiles.cells(posterior_mean)
        self._posterior_deviation = tiles.cells(posterior_deviation, count_draws(chains))
        return chains

    def _store(self, tiles: Tiles, seed: int, most_draws: int) -> Checkpoints | None:
        if self.checkpoint is None:
            return None
        if not tiles.on_host:
            raise ValueError("checkpoint needs X in this process's memory, and device='cpu'")
        if self.random_state is None:
            raise ValueError("checkpoint needs a fixed random_state, such as 0, to resume from")
        settings = {name: value for name, value in self.get_params().items() if name not in _FREE}
        settings |= {"model": type(self).__name__, "X": data_digest(tiles), "random_state": seed}
        texts = {name: str(value) for name, value in settings.items()}
        return Checkpoints(Path(self.checkpoint), texts, most_draws)

    def _set_chains(self, chains: list[Chain], stopping: Stopping) -> None:
        self.history_ = {}
        for name in chains[0].history:  # The mean over the chains that were still running.
            sweeps = zip_longest(*(chain.history[name] for chain in chains), fillvalue=np.nan)
            self.history_[name] = np.nanmean(list(sweeps), axis=1).tolist()
        self.n_warmup_ = [len(chain.warmup) for chain in chains]
        self.n_draws_ = [len(chain.draws) for chain in chains]
        self.n_iter_ = max(chain.sweeps for chain in chains)
        traces = np.array([chain.draws[-min(self.n_draws_) :] for chain in chains])
        self.diagnostics_ = diagnose(traces.transpose(2, 0, 1))
        typical, worst = self.diagnostics_["r_hat"], self.diagnostics_["r_hat_max"]
        self.converged_ = typical <= stopping.r_hat and worst <= stopping.worst_r_hat
        if not self.converged_:
            cause = f"disagree (R-hat {typical:.2f}, at worst {worst:.2f})"
            cause = "are too short to compare" if np.isnan(typical) else cause
            advice = (
                f"raise n_warmup and n_draws from {max(self.n_warmup_)} and {max(self.n_draws_)}"
            )
            message = f"{type(self).__name__}'s chains {cause}; {advice}"
            warnings.warn(message, ConvergenceWarning, stacklevel=7)

    @classmethod
    def _from_format_1(cls, attributes: dict[str, Any]) -> dict[str, Any]:
        chains = attributes["n_chains"]
        lengths = {f"{name}_": [attributes[name]] * chains for name in ("n_warmup", "n_draws")}
        return {"grid": None, "_channels": 1} | lengths | super()._from_format_1(attributes)
