"""BRMF and MBRMF as the paper states them, in plain float64."""

from itertools import product

import numpy as np
from scipy import special, stats


def gig_cdf(p, a, b):
    """The distribution function of GIG(p, a, b), by quadrature over log x."""
    x = np.linspace(-120, 120, 2001)
    for _ in range(3):  # Close in on where the mass is.
        log_density = p * x - (a * np.exp(x) + b * np.exp(-x)) / 2
        inside = np.flatnonzero(log_density > log_density.max() - 25)
        x = np.linspace(x[max(inside[0] - 1, 0)], x[min(inside[-1] + 1, len(x) - 1)], 20001)
    log_density = p * x - (a * np.exp(x) + b * np.exp(-x)) / 2
    mass = np.cumsum(np.exp(log_density - log_density.max()))
    return lambda values: np.interp(np.log(values), x, mass / mass[-1])


def draw_factor(rng, rank, count):
    """Columns that share a mean and a precision drawn from the Normal-Wishart hyperprior."""
    columns = rng.standard_normal((rank, rank))
    root = np.linalg.inv(columns)  # The precision columns.T @ columns is Wishart(I, rank).
    mean = root @ rng.standard_normal((rank, 1)) / np.sqrt(2)
    return mean + root @ rng.standard_normal((rank, count))


def draw_variances(rng, shape, p, a, b):
    rate = stats.geninvgauss.rvs(
        p, np.sqrt(a * b), scale=np.sqrt(b / a), size=shape, random_state=rng
    )
    return rng.exponential(2 / rate)


def log_variance_density(log_variance, residual, p, a, b):
    """The density of log τ given a residual, with η integrated out; not normalised."""
    variance = np.exp(log_variance)
    prior = (variance + a) ** (-(p + 1) / 2) * special.kv(p + 1, np.sqrt(b * (variance + a)))
    return prior * stats.norm.pdf(residual, scale=np.sqrt(variance)) * variance


def square_field_means(residuals, alpha, p, a, b):
    """E[log τ] of each cell of a 2 x 2 field, and E|log τ - log τ'| of its first row."""
    x = np.linspace(-16, 10, 521)
    gap = abs(x[:, None] - x)
    link = np.exp(-alpha * gap)
    own = [log_variance_density(x, residual, p, a, b) for residual in residuals.ravel()]

    def integral(cells, top=link):
        first, second, third, fourth = (cell[:, None] for cell in cells)
        return np.trace((first * top) @ (second * link) @ (fourth * link) @ (third * link))

    means = [integral([cell * x ** (k == n) for n, cell in enumerate(own)]) for k in range(4)]
    return np.array([*means, integral(own, link * gap)]) / integral(own)


def metropolis_turn(weights, proposed, chances, colour, alpha):
    """One colour's turn on a lattice of any number of axes. A weight of 0 is a missing cell."""
    result = weights.copy()
    for cell in product(*map(range, weights.shape)):
        if sum(cell) % 2 != colour or weights[cell] == 0:
            continue
        rise = 0.0
        for axis, step in product(range(weights.ndim), (-1, 1)):
            near = (*cell[:axis], cell[axis] + step, *cell[axis + 1 :])
            if 0 <= near[axis] < weights.shape[axis] and weights[near] > 0:
                rise += abs(np.log(proposed[cell] / weights[near]))
                rise -= abs(np.log(weights[cell] / weights[near]))
        if np.log(chances[cell]) <= -alpha * rise:
            result[cell] = proposed[cell]
    return result
