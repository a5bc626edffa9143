"""Outlier labels for a video, in which the channels of a pixel share one."""

import numpy as np

from robustmf._engine.backends.scaling import sample_rows
from robustmf._engine.field import ising_pull
from robustmf._engine.portable import Array, to_host
from robustmf._lowrank.flags import Flags


class Tuning:
    # A squared change of colour counts this many times one of brightness, which shadows make too.
    colour_weight = 4.0
    # The inliers' squared scale over the median squared distance. There is one for the clip, since
    # a pixel's own grows with the traffic that crosses it until nothing there is an outlier.
    noise_over_median = 1.5
    # The prior share of pixels that are outliers.
    rate = 0.05
    # The log-odds between all of a pixel's neighbours being outliers and none of them.
    field_strength = 20.0
    # The share of neighbours that leaves the odds alone. Under a half, it fills holes in objects.
    neutral_share = 0.4


_PIXELS_TO_LEARN_FROM = 1 << 16


def distances(residual: Array, channels: int) -> Array:
    """How far each pixel of a (samples, features) residual is out. NaN if no channel was seen."""
    if channels == 1:
        return abs(residual)
    parts = _planes(residual, channels)
    seen = sum((part == part).astype(np.float32) for part in parts)
    seen = np.where(seen > 0, seen, np.float32(np.nan))
    parts = [np.where(part == part, part, 0) for part in parts]
    brightness = sum(parts) / seen
    colour = np.maximum(sum(part * part for part in parts) / seen - brightness**2, 0)
    return np.sqrt(brightness**2 + Tuning.colour_weight * colour)


def calibrate(distance: Array, least_variance: float, n_features: int) -> Flags:
    """The mixture for a clip's `distances`. Inliers are never narrower than the unit."""
    some = to_host(distance.ravel()[sample_rows(distance.size, _PIXELS_TO_LEARN_FROM)])
    some = some[some == some]
    typical = float(np.median(some)) ** 2 if len(some) else 0.0
    noise = max(Tuning.noise_over_median * typical + least_variance, 1.0)
    return Flags(np.full(n_features, noise, np.float32), Tuning.rate)


def log_odds(distance: Array, flags: Flags) -> Array:
    """Of each pixel being an outlier, from its own distance alone. All have the same noise."""
    return flags._replace(noise=np.repeat(flags.noise[:1], len(distance))).log_odds(distance)


def link_neighbours(log_odds: Array, shape: tuple[int, ...]) -> None:
    """Add to (frames, pixels) `log_odds` the opinion of the neighbours in space and time."""
    log_odds += ising_pull(log_odds, Tuning.neutral_share, shape, Tuning.field_strength)


def for_channels(log_odds: Array, residual: Array) -> Array:
    """Give each cell of `residual` its pixel's log-odds. A missing cell is never an outlier."""
    cells = np.repeat(log_odds, residual.shape[1] // log_odds.shape[1], axis=1)
    return np.where(residual == residual, cells, -abs(cells))


def channel_mean(cells: Array, channels: int) -> Array:
    """The mean over each pixel's channels of a (samples, features) array."""
    return sum(_planes(cells, channels)) / channels


def _planes(cells: Array, channels: int) -> list[Array]:
    """One view for each channel, as sums along an axis of three are slow."""
    return [cells[:, channel::channels] for channel in range(channels)]
