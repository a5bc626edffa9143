"""Leading singular vectors of a matrix that is only ever seen tile by tile."""

from collections.abc import Callable
from typing import Any

import numpy as np

from robustmf._engine.backends.products import times
from robustmf._engine.backends.tiles import Tile, Tiles
from robustmf._engine.portable import Array, contiguous, to_host

View = Callable[..., Array]


def leading_directions(
    tiles: Tiles, count: int, seed: int, view: View, *shared: Any, passes: int = 3
) -> tuple[np.ndarray, np.ndarray]:
    """Squared singular values, largest first, and short-side vectors (one a row) of a matrix.

    The matrix's tiles are `view(tile, *shared)`. The method is subspace iteration.
    """
    short = tiles.layout.short
    if short <= passes * count:  # The whole covariance in one pass is cheaper, and exact.
        image, passes = np.eye(short), 1
    else:
        image = np.random.default_rng(seed).standard_normal((short, count))
    for _ in range(passes):
        basis = np.linalg.qr(image)[0]
        image = to_host(tiles.sum(_times_covariance, tiles.put(basis), view, shared))
    values, vectors = eigenpairs(basis, image)
    return values[:count], vectors[:count]


def eigenpairs(basis: np.ndarray, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Leading eigenvalues and vectors (one a row) of a covariance that maps `basis` to `image`.

    This Nyström approximation gets a further half step of subspace iteration out of the image.
    """
    values, rotation = np.linalg.eigh(basis.T @ image)
    root = image @ rotation / np.sqrt(np.maximum(values, 1e-6 * values[-1] + 1e-30))
    vectors, singular, _ = np.linalg.svd(root, full_matrices=False)
    return singular**2, vectors.T


def _times_covariance(tile: Tile, basis: Array, view: View, shared: tuple[Any, ...]) -> Array:
    return covariance_times(view(tile, *shared), basis)


def covariance_times(block: Array, basis: Array) -> Array:
    """`block @ block.T @ basis`."""
    return times(times(contiguous(basis.T), block), block.T).T
