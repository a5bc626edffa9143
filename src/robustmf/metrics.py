"""How close an estimate is to the truth."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class MaskScore(NamedTuple):
    """Counts of cells. Pool frames with `MaskScore.pooled`, which weighs every cell alike.

    With nothing to find and nothing found, precision, recall and F are 1.
    """

    true_positives: int
    false_positives: int
    false_negatives: int

    @classmethod
    def pooled(cls, scores: "list[MaskScore]") -> "MaskScore":
        return cls(*(sum(score[field] for score in scores) for field in range(3)))

    @property
    def precision(self) -> float:
        return self._share(self.false_positives)

    @property
    def recall(self) -> float:
        return self._share(self.false_negatives)

    @property
    def f(self) -> float:
        return self._share((self.false_positives + self.false_negatives) / 2)

    def _share(self, errors: float) -> float:
        return self.true_positives / (self.true_positives + errors) if errors else 1.0


def mask_score(found: ArrayLike, truth: ArrayLike, where: ArrayLike | None = None) -> MaskScore:
    """Compare two masks, non-zero meaning marked, over the cells in `where` (default: all)."""
    found, truth = _pair(found, truth, bool)
    if where is not None:
        found, truth = (mask & np.asarray(where, bool) for mask in (found, truth))
    hits, marked, real = (int(np.count_nonzero(mask)) for mask in (found & truth, found, truth))
    return MaskScore(hits, marked - hits, real - hits)


def f_measure(found: ArrayLike, truth: ArrayLike, where: ArrayLike | None = None) -> float:
    """The harmonic mean of a mask's precision and recall."""
    return mask_score(found, truth, where).f


def relative_error(estimate: ArrayLike, truth: ArrayLike) -> float:
    """The Frobenius norm of the error over that of the truth."""
    estimate, truth = _pair(estimate, truth, float)
    return float(np.linalg.norm(estimate - truth) / np.linalg.norm(truth))


def rmse(estimate: ArrayLike, truth: ArrayLike) -> float:
    """The root of the mean squared error."""
    estimate, truth = _pair(estimate, truth, float)
    return float(np.sqrt(np.mean((estimate - truth) ** 2)))


def psnr(estimate: ArrayLike, truth: ArrayLike, peak: float | None = None) -> float:
    """Peak signal-to-noise ratio in decibels.

    The default `peak` is the largest value of an unsigned truth's type, else the truth's range.
    """
    truth = np.asarray(truth)
    if peak is None:
        unsigned = truth.dtype.kind == "u"
        peak = np.iinfo(truth.dtype).max if unsigned else float(np.ptp(truth.astype(float)))
    error = rmse(estimate, truth)
    return float(20 * np.log10(peak / error)) if error else np.inf


def _pair(estimate: ArrayLike, truth: ArrayLike, dtype: type) -> tuple[np.ndarray, np.ndarray]:
    ours: np.ndarray = np.asarray(estimate, dtype)
    real: np.ndarray = np.asarray(truth, dtype)
    if ours.shape != real.shape:
        raise ValueError(f"the estimate has shape {ours.shape} but the truth has {real.shape}")
    return ours, real
