"""What each Gaussian group expects of each cell, given the cells of its row that are shown.

With precision P and a row's offset r from the mean, cell j lies (P r)ⱼ / Pⱼⱼ from what the others
predict, with variance 1 / Pⱼⱼ. Hidden cells are taken out of P by the sweep operator (Goodnight,
1979), one cell of every row at a time.
"""

from typing import NamedTuple

import numpy as np

from robustmf._table.model.groups import Groups

# A pivot below this is float32's rounding error.
_LEAST_PIVOT = 1e-4


class Conditional(NamedTuple):
    """The first three are (groups, columns, rows), and the others (groups, rows)."""

    residual: np.ndarray
    variance: np.ndarray
    # Squared Mahalanobis distances: of the shown cells but this one, and of them all.
    rest_distance: np.ndarray
    distance: np.ndarray
    # The log of the group's share, times the root of the determinant of the shown cells' precision.
    log_height: np.ndarray


def condition(groups: Groups, z: np.ndarray, hidden: np.ndarray, fold: np.ndarray) -> Conditional:
    """`z` holds the rows in each group's view, in order of `fold`."""
    offset, gradient, diagonal = np.empty((3, *z.shape), z.dtype)
    shown = (~hidden).astype(np.float32)
    columns, rows = np.nonzero(hidden)
    hidden_offset = z[:, columns, rows] - groups.means[fold[rows], :, columns].T
    edges = np.searchsorted(fold, np.arange(len(groups.means) + 1))
    for index in np.flatnonzero(np.diff(edges)):
        part = np.s_[..., edges[index] : edges[index + 1]]
        np.subtract(z[part], groups.means[index, ..., None], out=offset[part])
        offset[part] *= shown[part]
        np.matmul(groups.precisions[index], offset[part], out=gradient[part])
        diagonal[part] = np.diagonal(groups.precisions[index], axis1=1, axis2=2)[..., None]
    distance = np.einsum("kjn,kjn->kn", offset, gradient)
    log_height = groups.log_heights.T.take(fold, axis=1)

    counts = hidden.sum(axis=0)
    gappy = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    if len(gappy):
        wholes = gradient, diagonal, distance, log_height
        parts = [whole.take(gappy, axis=-1) for whole in wholes]
        _sweep(groups.precisions, fold[gappy], hidden[:, gappy], *parts)
        for whole, swept in zip(wholes, parts, strict=True):
            whole[..., gappy] = swept

    variance = 1 / np.maximum(diagonal, _LEAST_PIVOT)
    residual = gradient * variance
    rest_distance = np.maximum(distance[:, None] - residual * gradient * shown, 0)
    # The sweep leaves minus the variance and minus the expected offset in a hidden cell's place.
    variance[:, columns, rows] = -diagonal[:, columns, rows]
    residual[:, columns, rows] = hidden_offset + gradient[:, columns, rows]
    return Conditional(residual, variance, rest_distance, np.maximum(distance, 0), log_height)


def _sweep(
    precisions: np.ndarray,
    fold: np.ndarray,
    hidden: np.ndarray,
    gradient: np.ndarray,
    diagonal: np.ndarray,
    distance: np.ndarray,
    log_height: np.ndarray,
) -> None:
    """Sweep each row's hidden cells out of the last four. Rows with the most must come first."""
    counts = hidden.sum(axis=0)
    places = np.argsort(~hidden, axis=0, kind="stable")
    directions: list[np.ndarray] = []
    for step in range(counts[0]):
        n = np.count_nonzero(counts > step)
        cell = np.s_[:, places[step, :n], np.arange(n)]
        column = precisions[fold[:n], :, places[step, :n]].transpose(1, 2, 0)
        for place, direction in zip(places, directions, strict=False):
            _eliminate(column, np.s_[:, place[:n], cell[2]], direction[..., :n])
        pivot = np.maximum(column[cell], _LEAST_PIVOT)
        column[cell] = -1
        directions.append(column / pivot[:, None])
        distance[:, :n] -= _eliminate(gradient[..., :n], cell, directions[-1]) ** 2 / pivot
        diagonal[cell] = 0
        diagonal[..., :n] -= directions[-1] * column
        log_height[:, :n] -= np.log(pivot) / 2


def _eliminate(vectors: np.ndarray, cell: tuple, direction: np.ndarray) -> np.ndarray:
    """Apply one sweep to `vectors`, and return what they held at the swept cell."""
    entry = vectors[cell]
    vectors[cell] = 0
    vectors -= direction * entry[:, None]
    return entry
