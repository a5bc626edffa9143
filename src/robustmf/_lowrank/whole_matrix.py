"""What the methods that work on the whole matrix at once share."""

from typing import ClassVar

import numpy as np

from robustmf._engine.backends.tiles import Tiles
from robustmf._engine.mixture import outlier_rate
from robustmf._lowrank.flagged import FlaggedModel
from robustmf._lowrank.flags import Flags
from robustmf._lowrank.pilot import FLAG_REACH


def whole_matrix(tiles: Tiles) -> np.ndarray:
    """The standardised matrix as (features, samples), like the tiles of new rows."""
    return np.ascontiguousarray(tiles.cells(lambda tile: tile.data).T)


class ResidualScoredModel(FlaggedModel):
    """A model that measures its own noise, and so needs only the outlier rate for its flags."""

    _working_copies: ClassVar[int] = 16

    def _set_outliers(self, residual: np.ndarray, noise: np.ndarray) -> None:
        """`residual` is (features, samples); `noise` is a column of standard deviations."""
        far, seen = abs(residual) > FLAG_REACH * noise, residual == residual
        self.outlier_rate_ = outlier_rate(float(far.sum()), float(seen.sum()))
        self._flags = Flags(noise[:, 0] ** 2, self.outlier_rate_)
        self.noise_ = noise[:, 0] * self.scale_
        self.outlier_score_, self.outlier_mask_ = (part.T for part in self._judge(residual))
