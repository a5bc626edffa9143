"""The frames' side of the factorization, solved on a thousand well-spread pixels."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from robustmf._engine.least_squares import Factor, Prior, equations, solve, weighted
from robustmf._engine.portable import Array, like, to_host
from robustmf._video.model.filters import flat, quantile

PROBES = 1024
# Exposure changes by about a third, and the other coordinates have unit variance.
EXPOSURE_PRECISION = 10.0
# A mode's variance must be this many times the median mode's.
_STANDS_OUT = 10
# The two-dimensional golden ratio, whose multiples cover a square evenly.
_PLASTIC = 1.324717957244746


class Projection(NamedTuple):
    coordinates: Array  # (rank, frames)
    # At least 1: how far even the best-fitting quarter of a frame is beyond the noise. It rises
    # when the whole frame is blurred or lit in a new way, but not for an object.
    doubt: Array


@lru_cache(8)
def _places(height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Each probe's pixel, and its weight on each plane."""
    order = np.arange(min(PROBES, height * width))
    rows, columns = (order / _PLASTIC % 1 * height), (order / _PLASTIC**2 % 1 * width)
    mixture = np.array([np.ones(len(order)), order // 4 % 2 * 2 - 1, order // 8 % 2 * 2 - 1])
    return np.sort(rows.astype(np.intp) * width + columns.astype(np.intp)), mixture.astype(
        np.float32
    )


def at_probes(pictures: Array) -> Array:
    """(..., height, width) to (..., probes)."""
    pixels = np.asarray(_places(*pictures.shape[-2:])[0], like=pictures)
    return flat(pictures).take(pixels, axis=-1)


def mixture_of(frames: Array) -> Array:
    """(planes, probes): each probe reads brightness, and either sign of each chroma."""
    return like(frames, _places(*frames.shape[-2:])[1][: frames.shape[1]])


def probed(frames: Array) -> Array:
    """One reading of each frame at each probe, which a change of colour moves too."""
    return (at_probes(frames) * mixture_of(frames)).sum(axis=1)


def project(readings: Array, basis: Array, variance: Array, precisions: np.ndarray) -> Projection:
    """Each frame's coordinates, by least squares that is reweighted to ignore objects.

    The first coordinate is the frame's exposure: its prior mean is one, and the others' zero.
    """
    known = Factor(basis)
    moments = known.second_moments()
    prior = Prior(np.diag(precisions), np.eye(len(basis))[0])
    fitted, precision = basis[:1], 1 / variance
    for _ in range(4):
        scores = (readings - fitted) ** 2 * precision
        doubt = np.fmax(quantile(scores[:, ::4], 1 / 4) / 0.3, 1)
        weights = precision / (1 + scores / (4 * doubt[:, None])) ** 2
        product = weighted(weights, readings)
        coordinates = solve(equations(known, weights.T, product.T, moments), prior).mean
        fitted = coordinates.T @ basis
    return Projection(coordinates, doubt)


def leading_modes(departures: Array, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The ways in which standardised readings vary together, as variances and (modes, frames).

    Water and leaves have many modes of like size, which predict a new frame no better than noise
    does. Only those that tower over the rest are kept.
    """
    departures = departures - departures.mean(axis=0)
    variances, modes = np.linalg.eigh(to_host(departures @ departures.T) / departures.size)
    kept = np.flatnonzero(variances > max(_STANDS_OUT * np.median(variances), 0.01))[::-1][:most]
    return variances[kept], modes.T[kept] * np.sqrt(len(departures))
