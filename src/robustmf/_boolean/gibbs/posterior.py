"""What a fit ends with: averages over draws, and predictions for cells."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from robustmf._boolean.cells import Cells
from robustmf._boolean.gibbs.sampler import State, drawn, step
from robustmf._boolean.tuning import TUNING
from robustmf._engine.progress import report
from robustmf._engine.state import record


@record("boolean.posterior")
class Posterior(NamedTuple):
    """Lists hold the rows' part and then the columns'."""

    # Lines x patterns.
    probability: list[np.ndarray]
    bias: list[np.ndarray]
    # For each pattern, and last for the cells that no pattern covers.
    dropout: np.ndarray

    def cell_probability(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """P(cell is 1) at indexes that broadcast together, with the memberships averaged out."""
        shows = (1 - self.dropout).astype(np.float32)
        fires = np.full(np.broadcast_shapes(rows.shape, columns.shape), shows[-1])
        for k in np.argsort(shows[:-1]):  # Each pattern overrules the weaker ones.
            covers = self.probability[0][rows, k] * self.probability[1][columns, k]
            fires += covers * (shows[k] - fires)
        return fires + (1 - fires) * self.bias[0][rows] * self.bias[1][columns]


def average(states: Iterable[State]) -> Posterior:
    """Average states that hold the same patterns. The result has them in order of label."""
    totals: list[np.ndarray] = []
    for count, state in enumerate(states, 1):  # noqa: B007
        order = np.argsort(state.label)
        parts = [
            *(probability.take(order, 1) for probability in state.probability),
            *(bias.rate for bias in state.bias),
            state.dropout[np.append(order, -1)],
        ]
        totals = [a + b for a, b in zip(totals, parts, strict=True)] if totals else parts
    rows, columns, row_bias, column_bias, dropout = (total / count for total in totals)
    return Posterior([rows, columns], [row_bias, column_bias], dropout)


def draws(cells: Cells, state: State, most: int, rng: np.random.Generator) -> Iterator[State]:
    """`state`, and Gibbs draws from there: the surer its memberships, the fewer."""
    # About the largest share of a pattern's rows, or of its columns, that a sweep would redraw.
    shares = [(p * (1 - p)).sum(axis=0) / np.maximum(p.sum(axis=0), 1) for p in state.probability]
    wanted, affordable = 4000 * np.max(shares, initial=0), TUNING.draw_cells / (cells.n_listed + 1)
    count = min(max(int(min(wanted, affordable)), 1), most)
    yield state
    for done in range(1, count):
        state = step(cells, state, drawn(rng))
        report("Averaging draws", done + 1, count)
        yield state
