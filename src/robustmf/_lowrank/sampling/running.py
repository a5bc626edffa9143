"""Running moments (Welford, 1962). `share` is one over the count, the new values included."""

from numpy import float32

from robustmf._engine.math.elementary import ONE, ZERO
from robustmf._engine.portable import Array, across, down, kernel


@kernel
def add_to_moments(mean: Array, squares: Array, values: Array, share: float32) -> None:
    for i in down(mean.shape[0]):
        for j in across(mean.shape[1]):
            gap = values[i, j] - mean[i, j]
            mean[i, j] += share * gap
            squares[i, j] += gap * (gap - share * gap)


@kernel
def add_to_mean(mean: Array, values: Array, share: float32) -> None:
    for i in down(mean.shape[0]):
        for j in across(mean.shape[1]):
            mean[i, j] += share * (values[i, j] - mean[i, j])


@kernel
def add_reciprocal_to_mean(mean: Array, values: Array, share: float32) -> None:
    """A zero, which marks a missing cell, is passed over."""
    for i in down(mean.shape[0]):
        for j in across(mean.shape[1]):
            mean[i, j] += share * (ONE / values[i, j] - mean[i, j]) if values[i, j] else ZERO
