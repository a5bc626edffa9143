"""How much each pattern depends on the rows that happened to be collected."""

import numpy as np

from robustmf._boolean.cells import Cells
from robustmf._boolean.gibbs.sampler import State, step
from robustmf._boolean.tuning import TUNING
from robustmf._engine.progress import report


def stability(cells: Cells, state: State, rng: np.random.Generator) -> np.ndarray:
    """In order of label, each pattern's mean Jaccard index with its refits on bootstrap samples.

    The index compares their cells. A refit starts from `state`, and counts as 0 for a pattern that
    no longer earns its cost.
    """
    affordable = TUNING.resample_cells / (cells.n_listed + 1)
    count = int(np.clip(affordable, 1, TUNING.resamples))
    sweeps = int(np.clip(affordable * TUNING.resample_sweeps, 1, TUNING.resample_sweeps))
    total = np.zeros(state.n_patterns)
    for done in range(count if state.n_patterns else 0):
        rows = np.sort(rng.integers(cells.shape[0], size=cells.shape[0]))
        sample, start = cells.take(rows), state.ordered()
        start.member[0] = start.member[0][rows]
        start.bias[0] = start.bias[0]._replace(rate=start.bias[0].rate[rows])
        refit = start
        for _ in range(sweeps):
            refit = step(sample, refit)

        shared = _cells_in_common(start, refit)
        either = _cells_in_common(start, start) + _cells_in_common(refit, refit) - shared
        pays = refit.pattern_evidence[np.argsort(refit.label)] > 0
        total += pays * shared / np.maximum(either, 1)
        report("Measuring stability", done + 1, count)
    return total / count


def _cells_in_common(one: State, other: State) -> np.ndarray:
    mine, theirs = np.argsort(one.label), np.argsort(other.label)
    rows, columns = (
        np.count_nonzero(a.take(mine, 1) & b.take(theirs, 1), axis=0)
        for a, b in zip(one.member, other.member, strict=True)
    )
    return rows * columns
