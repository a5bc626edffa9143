"""Binary matrices with planted patterns."""

from typing import NamedTuple

import numpy as np


class PlantedBoolean(NamedTuple):
    """`matrix` is 0/1 with NaN for missing cells; `pattern` is the product of the factors."""

    matrix: np.ndarray
    pattern: np.ndarray
    memberships: np.ndarray
    components: np.ndarray
    row_bias: np.ndarray
    column_bias: np.ndarray


def make_boolean(
    n_rows: int = 100,
    n_columns: int = 100,
    n_patterns: int = 3,
    *,
    density: float = 0.2,
    bias: tuple[float, float] = (0.1, 0.8),
    flip: float = 0.05,
    missing: float = 0.0,
    random_state: int | np.random.Generator | None = None,
) -> PlantedBoolean:
    """Draw overlapping blocks, flip some cells, and add a background of busy rows and columns.

    A row or column joins each pattern with chance `density`, and has a bias drawn uniformly from
    the range `bias`. The background sets a cell with the product of its two biases.

    Examples
    --------
    >>> data = robustmf.datasets.make_boolean(50, 20, 2, random_state=0)
    >>> data.matrix.shape, data.components.shape
    ((50, 20), (2, 20))
    """
    if not all(0 <= chance <= 1 for chance in (density, *bias, flip, missing)):
        raise ValueError("density, bias, flip and missing are chances, from 0 to 1")
    rng = np.random.default_rng(random_state)
    memberships = rng.random((n_rows, n_patterns)) < density
    components = rng.random((n_patterns, n_columns)) < density
    row_bias, column_bias = rng.uniform(*bias, n_rows), rng.uniform(*bias, n_columns)
    pattern = memberships @ components
    zero_chance = np.where(pattern, flip, 1 - flip) * (1 - np.outer(row_bias, column_bias))
    matrix = (rng.random(pattern.shape) >= zero_chance).astype(float)
    matrix[rng.random(pattern.shape) < missing] = np.nan
    return PlantedBoolean(matrix, pattern, memberships, components, row_bias, column_bias)
