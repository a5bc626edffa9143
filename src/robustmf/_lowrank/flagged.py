"""Models with no outlier labels of their own, whose flags come from their residuals."""

from typing import Any

import numpy as np

from robustmf._engine.portable import Array, to_host
from robustmf._engine.state import fitted
from robustmf._lowrank.base import LowRankModel
from robustmf._lowrank.flags import DOF, Flags


class FlaggedModel(LowRankModel):
    """A model that calibrates `Flags` on its residuals once it is fitted."""

    outlier_rate_: float = fitted("The share of cells that the model expects to be outliers.")
    _flags: Flags = fitted("The mixture that turns a residual into log-odds.")

    def _set_flags(self, flags: Flags) -> None:
        self._flags = Flags(to_host(flags.noise), flags.rate)
        self.noise_ = np.sqrt(self._flags.noise * DOF / (DOF - 2)) * self.scale_
        self.outlier_rate_ = flags.rate

    def _judge(self, residual: Array) -> tuple[Array, Array]:
        """Outlier scores and mask for (features, samples) residuals."""
        log_odds = self._flags.log_odds(residual)
        return log_odds, log_odds > 0

    @classmethod
    def _from_format_1(cls, attributes: dict[str, Any]) -> dict[str, Any]:
        return attributes | {"_flags": Flags(*attributes["_flags"])}
