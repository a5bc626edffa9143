"""Arrays of random numbers that depend on a key and each entry's place in the whole matrix."""

import numpy as np

from robustmf._engine.math.random import Words, normals, random_words, uniform
from robustmf._engine.portable import Array, across, down, kernel


def standard_normal(template: Array, key: Words, start: int = 0) -> Array:
    """Draws shaped and placed like `template`, whose first lane is lane `start` of the whole."""
    draws = _in_fours(template)
    _fill_normal(draws, key, start)
    return draws.reshape(-1, template.shape[1])[: len(template)]


def standard_uniform(template: Array, key: Words, start: int = 0) -> Array:
    """As `standard_normal`, strictly between 0 and 1."""
    draws = _in_fours(template)
    _fill_uniform(draws, key, start)
    return draws.reshape(-1, template.shape[1])[: len(template)]


def _in_fours(template: Array) -> Array:
    """One block of random bits serves four rows."""
    rows, lanes = template.shape
    return np.empty_like(template, np.float32, order="C", shape=((rows + 3) // 4, 4, lanes))


@kernel
def _fill_normal(draws: Array, key: Words, start: int) -> None:
    for i in down(draws.shape[0]):
        for j in across(draws.shape[2]):
            a, b, c, d = random_words(key, i, start + j, 0)
            draws[i, 0, j], draws[i, 1, j] = normals(a, b)
            draws[i, 2, j], draws[i, 3, j] = normals(c, d)


@kernel
def _fill_uniform(draws: Array, key: Words, start: int) -> None:
    for i in down(draws.shape[0]):
        for j in across(draws.shape[2]):
            a, b, c, d = random_words(key, i, start + j, 0)
            draws[i, 0, j], draws[i, 1, j] = uniform(a), uniform(b)
            draws[i, 2, j], draws[i, 3, j] = uniform(c), uniform(d)
