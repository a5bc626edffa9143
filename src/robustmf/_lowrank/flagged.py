"""Models with no outlier labels of their own, whose flags come from their residuals."""

import numpy as np

from robustmf._engine.portable import Array, to_host
from robustmf._lowrank.base import LowRankModel
from robustmf._lowrank.flags import DOF, Flags


class FlaggedModel(LowRankModel):
    """`_flags` holds the two fields of a `Flags`, as a plain tuple that can be saved."""

    def _set_flags(self, flags: Flags) -> None:
        self._flags = to_host(flags.noise), flags.rate
        self.noise_ = np.sqrt(self._flags[0] * DOF / (DOF - 2)) * self.scale_
        self.outlier_rate_ = flags.rate

    def _judge(self, residual: Array) -> tuple[Array, Array]:
        """Outlier scores and mask for (features, samples) residuals."""
        log_odds = Flags(*self._flags).log_odds(residual)
        return log_odds, log_odds > 0
