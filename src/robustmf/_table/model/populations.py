"""Kinds of row that a person would tell apart: runs of groups with empty space between them."""

import numpy as np

from robustmf._table.model.groups import Groups
from robustmf._table.model.tuning import SCORES, TUNING


def find_populations(groups: Groups, n_rows: int) -> tuple[int, np.ndarray]:
    """The mixture that shows the most populations, and the population of each of its groups."""
    found = {
        index: _populations(groups.of([index]), n_rows)
        # Normal scores close up the empty space.
        for index in np.flatnonzero(groups.mixture_views != SCORES).tolist()
    }
    best = max(found, key=lambda index: found[index].max(), default=0)
    return best, found.get(best, np.zeros(groups.edges[1], int))


def _populations(groups: Groups, n_rows: int) -> np.ndarray:
    """Populations are numbered from the largest."""
    means, precisions = groups.means[0].astype(float), groups.precisions[0].astype(float)
    shares = np.exp(groups.log_heights[0] - np.linalg.slogdet(precisions)[1] / 2)
    sizes, covariances = shares * n_rows, np.linalg.inv(precisions)
    gaps = (means[:, None] - means)[..., None]
    squares = (gaps * np.linalg.solve((covariances[:, None] + covariances) / 2, gaps)).sum((2, 3))
    # The means of small groups differ by chance, and more so for having been chosen to.
    squares -= 4 * means.shape[1] * (1 / sizes[:, None] + 1 / sizes)
    near = (squares < TUNING.apart**2) & (np.minimum.outer(sizes, sizes) >= TUNING.least_group)
    reach = np.linalg.matrix_power(near | np.eye(len(near), dtype=bool), len(near))
    labels = reach.argmax(axis=1)
    totals = np.bincount(labels, sizes)
    large = totals[labels] >= min(max(TUNING.least_population * n_rows, 10), totals.max())
    # What is too small to name goes with the nearest group that is not.
    labels = np.where(large, labels, labels[np.where(large, squares, np.inf).argmin(axis=1)])
    return np.argsort(np.argsort(-np.bincount(labels, sizes), kind="stable"))[labels]
