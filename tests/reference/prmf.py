"""PRMF's EM step, equations 6 and 7, in plain float64."""

import numpy as np


def ridge(factor, weights, values, precisions):
    return np.linalg.solve(
        (factor * weights) @ factor.T + np.diag(precisions), (factor * weights) @ values
    )


def em_step(Y, U, V, penalty, floor):
    """For features x samples Y = U.T @ V. Row 0 of U is the features' mean, and of V is ones."""
    rank = len(U) - 1
    weights = np.nan_to_num(1 / np.maximum(abs(Y - U.T @ V), floor))
    Y = np.nan_to_num(Y)
    V = V.copy()
    for j in range(Y.shape[1]):
        V[1:, j] = ridge(U[1:], weights[:, j], Y[:, j] - U[0], [penalty] * rank)
    U = np.array(
        [ridge(V, w, y, [0.01] + [penalty] * rank) for w, y in zip(weights, Y, strict=True)]
    )
    return U.T, V


def objective(Y, U, V, penalty, floor):
    size = abs(Y - U.T @ V)
    loss = np.nansum(np.where(size < floor, (size**2 / floor + floor) / 2, size))
    return loss + (penalty * ((U[1:] ** 2).sum() + (V[1:] ** 2).sum()) + 0.01 * U[0] @ U[0]) / 2
