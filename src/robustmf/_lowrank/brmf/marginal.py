"""BRMF's noise with τ and η integrated out, which is what new rows are fitted under."""

from functools import cache

import numpy as np
from scipy.special import softmax

from robustmf._engine.portable import Array, like
from robustmf._lowrank.brmf.gibbs import GIG

# The table runs over log(1 + squared standard score), in steps of 1 / _FINENESS.
_FINENESS, _LONGEST = 32, 48


def mean_weight(residual: Array, noise: Array, gig: GIG) -> Array:
    """E[1 / τ] given a residual; `gig` is in units of the `noise` variance.

    One deviation is added in quadrature. It stands for the fit's own uncertainty, and rounds off
    the cusp at which a mode, unlike a posterior mean, would stick to single cells.
    """
    place = np.log1p(np.fmax(residual * residual / noise, 0)) * _FINENESS + 0.5
    index = np.minimum(place, _FINENESS * _LONGEST).astype(np.int32)
    return like(residual, _table(gig))[index] / noise


@cache
def _table(gig: GIG) -> np.ndarray:
    """Given η, a residual is Laplace with rate √η, and E[1 / τ] is √η / |r|."""
    size = np.exp(np.arange(_FINENESS * _LONGEST + 1) / (2 * _FINENESS))
    log_rate = np.linspace(-30, 15, 901)
    rate = np.exp(log_rate)
    log_prior = 2 * gig.p * log_rate - (gig.a * rate**2 + gig.b / rate**2) / 2
    posterior = softmax(log_prior + log_rate - np.outer(size, rate), axis=1)
    return posterior @ rate / size
