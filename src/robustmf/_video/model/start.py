"""A first background, before any pixel has a label.

The median over time keeps the ghost of whatever stands in one place for half of the frames. Other
summaries of the frames have other ghosts. A ghost has an outline where the true scene runs on
unbroken, and few frames match it closely. Where two summaries differ, those signs choose.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from robustmf._engine.portable import Array, contiguous, like, to_host
from robustmf._video.model.filters import Shape, enlarged, halved, over_time, quantile, smoothed
from robustmf._video.model.probes import (
    EXPOSURE_PRECISION,
    Projection,
    at_probes,
    mixture_of,
    probed,
    project,
)

_FEWEST_FOR_RIVALS = 6
# Uneven light changes by about a tenth.
_UNEVEN_PRECISION = 100.0
# A rival's outline must be this much weaker to win.
_HANDICAP = 0.8


class Start(NamedTuple):
    picture: Array
    fitted: Array  # the picture as each frame lights it
    light: Projection


def first_background(frames: Array) -> Start:
    readings, terms = probed(frames), like(frames, _light_terms(frames.shape[2:]))
    middle = np.nan_to_num(quantile(readings.T, 1 / 2))
    variance = 2 * np.nan_to_num(quantile((readings - middle).T ** 2, 1 / 4)) + 9
    # A change of white balance adds chroma in proportion to brightness.
    tints = np.nan_to_num(quantile(at_probes(frames[:, 0]).T, 1 / 2)) * mixture_of(frames)[1:]
    basis = np.concatenate([middle * at_probes(terms), tints])
    precisions = np.r_[EXPOSURE_PRECISION, np.full(len(basis) - 1, _UNEVEN_PRECISION)]
    light = project(readings, basis, variance, precisions)
    gains = np.maximum(np.tensordot(light.coordinates[: len(terms)], terms, (0, 0)), 0.1)[:, None]
    tints = light.coordinates[len(terms) :].T[:, :, None, None]

    evenly_lit = frames / gains
    evenly_lit[:, 1:] -= tints * evenly_lit[:, :1]
    picture = like(frames, _without_ghosts(evenly_lit))
    fitted = np.multiply(gains, picture, out=evenly_lit)
    fitted[:, 1:] += tints * fitted[:, :1]
    return Start(picture, fitted, light)


@lru_cache(2)
def _light_terms(shape: Shape) -> np.ndarray:
    """A constant, then cosines that are too broad to draw an object."""
    rows, columns = (np.cos(np.outer(range(3), np.linspace(0, np.pi, side))) for side in shape)
    terms = [np.outer(rows[a], columns[b]) for a in range(3) for b in range(3 - a)]
    return np.array(terms, np.float32)


class _Summary(NamedTuple):
    picture: np.ndarray
    edges: np.ndarray  # the steepness at each pixel
    mismatch: np.ndarray  # around each pixel, with the frames that match best there

    @staticmethod
    def of(picture: np.ndarray, small_frames: Array) -> "_Summary":
        down, along = np.gradient(smoothed(picture), axis=(1, 2))
        apart = smoothed(halved(abs(small_frames - like(small_frames, halved(picture[0])))))
        mismatch = enlarged(to_host(over_time(apart, 1 / 8, unseen=0)), picture.shape[1:]) + 1
        return _Summary(picture, np.sqrt(down**2 + along**2).sum(axis=0), mismatch)


def _without_ghosts(frames: Array) -> np.ndarray:
    picture = _gaps_filled(to_host(over_time(frames, 1 / 2)))
    if len(frames) < _FEWEST_FOR_RIVALS:
        return picture
    small, few = halved(frames[:, 0]), max(3, len(frames) // 8 | 1)
    scatter = abs(to_host(at_probes(frames)) - at_probes(picture)).sum(axis=1)
    least_difference = np.fmax(10, 3 * quantile(scatter.ravel(), 1 / 2))
    best = _Summary.of(picture, small)
    for chosen in (_calmest(frames, small, few), frames[:few], frames[-few:]):
        median = to_host(over_time(chosen, 1 / 2))
        rival = _Summary.of(np.where(np.isnan(median), best.picture, median), small)
        wins = _where_better(rival, best, least_difference)
        if wins.any():
            best = _Summary.of(np.where(wins, rival.picture, best.picture), small)
    return best.picture


def _gaps_filled(picture: np.ndarray) -> np.ndarray:
    unseen = np.isnan(picture).any(axis=0)
    if unseen.all() or not unseen.any():
        return np.nan_to_num(picture)
    rows, columns = ndimage.distance_transform_edt(
        unseen, return_distances=False, return_indices=True
    )
    return contiguous(picture[:, rows, columns])


def _calmest(frames: Array, small: Array, few: int) -> Array:
    """At each pixel, the few frames with the least motion around it."""
    change = smoothed(halved(abs(small[1:] - small[:-1])), 2)
    motion = np.concatenate([change[:1], change]) + np.concatenate([change, change[-1:]])
    rows, columns = (
        np.arange(new, like=frames) * old // new
        for new, old in zip(frames.shape[2:], motion.shape[1:], strict=True)
    )
    times = np.argsort(motion, axis=0)[:few].take(rows, axis=1).take(columns, axis=2)
    cells = np.arange(frames[0].size, like=frames).reshape(frames.shape[1:])
    return frames.take(times[:, None] * cells.size + cells)


def _where_better(rival: _Summary, best: _Summary, least_difference: float) -> np.ndarray:
    """Judge each region of difference as a whole, and each part of it: two ghosts may touch."""
    difference = abs(rival.picture - best.picture)
    differs = ~_grown(~_grown(smoothed(difference.sum(axis=0)) > least_difference))
    regions, count = ndimage.label(differs)
    outline = differs & _grown(~differs)

    def fault(summary: _Summary) -> np.ndarray:
        def by_region(values: np.ndarray, where: np.ndarray) -> np.ndarray:
            return np.log1p(np.bincount(regions[where], values[where], count + 1))

        whole = by_region(summary.edges, outline) + 0.4 * by_region(summary.mismatch, differs)
        nearby = enlarged(smoothed(halved(summary.edges * outline), 4), regions.shape)
        part = np.log(nearby + 1) + 0.4 * np.log(summary.mismatch)
        return (whole.astype(np.float32)[regions] + 2 * part) / 3

    # Leaves in one position are no better than leaves in another.
    distinct = smoothed(difference.max(axis=0), 3) > 3 * rival.mismatch
    return _grown(differs & distinct & (fault(rival) - fault(best) < np.log(_HANDICAP)))


def _grown(mask: np.ndarray) -> np.ndarray:
    return smoothed(mask.astype(np.float32), 2) > 0
