"""What the models that are fitted by sampling share: chains, their moments and diagnostics."""

import warnings
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from scipy.special import stdtrit
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted

from robustmf._engine.backends.tiles import Tiles
from robustmf._engine.portable import Array
from robustmf._engine.state import fitted
from robustmf._lowrank import flags
from robustmf._lowrank.flagged import FlaggedModel
from robustmf._lowrank.principal import principal_factors
from robustmf._lowrank.sampling.chains import Chain, Plan, Sampler, sample
from robustmf._lowrank.sampling.checkpoints import Checkpoints, data_digest
from robustmf._lowrank.sampling.diagnostics import diagnose
from robustmf._lowrank.sampling.moments import posterior_deviation, posterior_mean

# The chains disagree if the typical probe's R-hat is above the first, or any probe's the second.
R_HAT_LIMIT, WORST_R_HAT_LIMIT = 1.1, 1.5
# Parameters that a run may change when it resumes.
_FREE = {"n_draws", "n_chains", "n_jobs", "verbose", "checkpoint", "random_state"}


class SampledModel(FlaggedModel):
    """A model whose `_fit` calls `_sample`, and then scores the outliers."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **FlaggedModel._parameter_constraints,
        "n_warmup": [Interval(Integral, 0, None, closed="left")],
        "n_draws": [Interval(Integral, 1, None, closed="left")],
        "n_chains": [Interval(Integral, 1, None, closed="left")],
        "checkpoint": [str, PathLike, None],
    }
    _working_copies: ClassVar[int] = 8

    diagnostics_: dict[str, float] = fitted(
        "Median and worst R-hat and effective sample size, over 32 cells of the structure."
    )
    _posterior_mean: Array = fitted("`low_rank_` in standard units.", per_row=True)
    _posterior_deviation: Array = fitted("`low_rank_std_` in standard units.", per_row=True)

    n_warmup: int
    n_draws: int
    n_chains: int
    checkpoint: str | PathLike[str] | None

    @property
    def low_rank_(self) -> Array:
        """The posterior mean of the structure, in X's units. Built on each access.

        It is a mean of products, so `coordinates_ @ components_ + mean_` only comes close to it.
        """
        check_is_fitted(self)
        return (self._posterior_mean * self.scale_ + self.center_).astype(self._dtype)

    @property
    def low_rank_std_(self) -> Array:
        """The posterior standard deviation of each cell of the structure."""
        check_is_fitted(self)
        return (self._posterior_deviation * self.scale_).astype(self._dtype)

    def predictive_interval(self, level: float = 0.9) -> tuple[Array, Array]:
        """Lower and upper bounds on what each cell of X, seen or not, would read as an inlier."""
        check_is_fitted(self)
        if not 0 < level < 1:
            raise ValueError(f"level must be between 0 and 1, such as 0.9, not {level!r}")
        spread = np.sqrt(self._posterior_deviation**2 + self._flags[0]) * self.scale_
        reach = (stdtrit(flags.DOF, (1 + level) / 2) * spread).astype(self._dtype)
        middle = self.low_rank_
        return middle - reach, middle + reach

    def _sample(self, tiles: Tiles, sampler: Sampler, rank: int, seed: int) -> flags.Flags:
        """Run the chains and record all but the outliers. The tiles keep the pooled moments."""
        plan = Plan(self.n_warmup, self.n_draws, self.n_chains, seed, self._store(tiles, seed))
        self._set_chains(sample(sampler, tiles, plan))
        self._set_factors(*principal_factors(tiles, rank, seed, posterior_mean))
        calibrated = flags.calibrate(tiles, rank, posterior_mean)
        self._set_flags(calibrated)
        self._posterior_mean = tiles.cells(posterior_mean)
        self._posterior_deviation = tiles.cells(posterior_deviation, self.n_chains * self.n_draws)
        return calibrated

    def _store(self, tiles: Tiles, seed: int) -> Checkpoints | None:
        if self.checkpoint is None:
            return None
        if not tiles.on_host:
            raise ValueError("checkpoint needs X in this process's memory, and device='cpu'")
        if self.random_state is None:
            raise ValueError("checkpoint needs a fixed random_state, such as 0, to resume from")
        settings = {name: value for name, value in self.get_params().items() if name not in _FREE}
        settings |= {"model": type(self).__name__, "X": data_digest(tiles), "random_state": seed}
        texts = {name: str(value) for name, value in settings.items()}
        return Checkpoints(Path(self.checkpoint), texts, self.n_warmup + self.n_draws)

    def _set_chains(self, chains: list[Chain]) -> None:
        self.history_ = {
            name: np.mean([chain.history[name] for chain in chains], axis=0).tolist()
            for name in chains[0].history
        }
        self.n_iter_ = self.n_warmup + self.n_draws
        self.diagnostics_ = diagnose(np.array([chain.trace for chain in chains]).transpose(2, 0, 1))
        typical, worst = self.diagnostics_["r_hat"], self.diagnostics_["r_hat_max"]
        self.converged_ = typical <= R_HAT_LIMIT and worst <= WORST_R_HAT_LIMIT
        if not self.converged_:
            cause = f"disagree (R-hat {typical:.2f}, at worst {worst:.2f})"
            cause = "are too short to compare" if np.isnan(typical) else cause
            message = f"{type(self).__name__}'s chains {cause}; raise n_warmup and n_draws"
            warnings.warn(message, ConvergenceWarning, stacklevel=7)
