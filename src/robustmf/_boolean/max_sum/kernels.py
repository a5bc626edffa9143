"""One damped sweep of every max-sum message, fused row by row."""

import numpy as np

from robustmf._boolean.max_sum.messages import and_to_input, and_to_output, or_to_input
from robustmf._engine.jit import compiled
from robustmf._engine.math.elementary import ZERO

LOWEST = np.float32(-1e30)


@compiled
def sweep(
    start: np.ndarray,
    column: np.ndarray,
    cell_odds: np.ndarray,
    to_row: np.ndarray,
    to_column: np.ndarray,
    belief: tuple[np.ndarray, ...],
    totals: tuple[np.ndarray, ...],
    step: np.float32,
) -> None:
    """Move the messages Φ (`to_row`) and Ψ (`to_column`) by `step` towards their updates.

    Row i holds cells `start[i]` to `start[i + 1]`, and its messages are one patterns x cells block.
    A row that holds every column holds them in order. Beliefs and totals are patterns x lines, for
    rows and for columns; the new messages are added to the totals.
    """
    (row_belief, column_belief), (row_total, column_total) = belief, totals
    n_patterns, n_columns = column_belief.shape
    positive, best = np.zeros(n_columns, np.float32), np.zeros(n_columns, np.float32)
    runner_up = np.zeros(n_columns, np.float32)
    gathered = np.zeros((n_patterns, n_columns), np.float32)
    for i in range(len(start) - 1):
        odds, columns = cell_odds[start[i] : start[i + 1]], column[start[i] : start[i + 1]]
        width = len(odds)
        beliefs = column_belief
        if width < n_columns:
            beliefs = gathered
            for k in range(n_patterns):
                for c in range(width):
                    gathered[k, c] = column_belief[k, columns[c]]
        for c in range(width):
            positive[c], best[c], runner_up[c] = ZERO, LOWEST, LOWEST

        for k in range(n_patterns):
            at = start[i] * n_patterns + k * width
            phi, psi, x, y = to_row[at:], to_column[at:], row_belief[k, i], beliefs[k]
            for c in range(width):
                both = and_to_output(x - phi[c], y[c] - psi[c])
                positive[c] += max(both, ZERO)
                runner_up[c] = max(runner_up[c], min(best[c], both))
                best[c] = max(best[c], both)

        for k in range(n_patterns):
            at = start[i] * n_patterns + k * width
            phi, psi, x, y = to_row[at:], to_column[at:], row_belief[k, i], beliefs[k]
            total = ZERO
            for c in range(width):
                from_x, from_y = x - phi[c], y[c] - psi[c]
                both = and_to_output(from_x, from_y)
                top, second = best[c], runner_up[c]
                others_best = second if both >= top else top
                from_cell = or_to_input(odds[c], positive[c] - max(both, ZERO), others_best)
                phi[c] += step * (and_to_input(from_cell, from_y) - phi[c])
                psi[c] += step * (and_to_input(from_cell, from_x) - psi[c])
                total += phi[c]
            row_total[k, i] += total
            if width < n_columns:
                for c in range(width):
                    column_total[k, columns[c]] += psi[c]
            else:
                for c in range(width):
                    column_total[k, c] += psi[c]
