"""The Boolean models on dense matrices, in plain float64 and by brute force. NaN is missing."""

from itertools import product

import numpy as np
from scipy.special import betaln, entr, expit, logit


def strongest(rows, columns):
    """The first pattern that covers each cell, or K. Factors are lines x patterns."""
    covers = rows[:, None, :] & columns[None, :, :]
    return np.dstack([covers, np.ones(covers.shape[:2], bool)]).argmax(axis=2)


def chance_of_one(rows, columns, row_bias, column_bias, dropout):
    return 1 - (1 - np.outer(row_bias, column_bias)) * dropout[strongest(rows, columns)]


def row_log_likelihood(A, *model):
    one = chance_of_one(*model)
    return np.nansum(A * np.log(one) + (1 - A) * np.log1p(-one), axis=1)


def gibbs_rows(A, rows, columns, row_bias, column_bias, dropout, prior_odds, uniform, min_ones):
    """One pass over the rows' memberships. Returns them, and their log-likelihood ratios."""
    rows, ratios = rows.copy(), np.zeros(rows.shape)
    for k in range(rows.shape[1]):
        for sign, value in ((1, True), (-1, False)):
            rows[:, k] = value
            ratios[:, k] += sign * row_log_likelihood(
                A, rows, columns, row_bias, column_bias, dropout
            )
        ratios[(A[:, columns[:, k]] != 0).sum(axis=1) < min_ones, k] = -np.inf
        rows[:, k] = uniform[:, k] < expit(ratios[:, k] + prior_odds[k])
    return rows, ratios


def posterior(A, row_bias, column_bias, dropout, prior_odds):
    """Every setting of both factors, stacked rows over columns, and its exact probability."""
    m, n = A.shape
    states = np.array(list(product([False, True], repeat=(m + n) * len(prior_odds))))
    states = states.reshape(-1, m + n, len(prior_odds))
    log_joint = [
        row_log_likelihood(A, state[:m], state[m:], row_bias, column_bias, dropout).sum()
        + (state @ prior_odds).sum()
        for state in states
    ]
    return states, np.exp(log_joint) / np.exp(log_joint).sum()


def follow_residuals(A, chance, weight, cut):
    terms = weight[:, None] * np.nan_to_num(A / chance - 1)
    score = terms.sum(axis=0) / np.sqrt((terms**2).sum(axis=0) + 1)
    return np.interp(score / score.max(), [cut, 2 * cut], [0, 1])


def weigh_columns(A, chance, weight, dropout, before, least):
    """Mean-field beliefs for a candidate's columns, its gain, and the cost of naming them."""
    after = 1 - (1 - chance) * dropout
    ratio = A * np.log(after / chance) + (1 - A) * np.log(dropout)
    evidence, n = weight @ np.nan_to_num(ratio), A.shape[1]
    belief = expit(evidence + logit((before.sum() + 1) / (n + 2)))
    belief[belief < least] = 0
    naming = -betaln(belief.sum() + 1, n - belief.sum() + 1)
    return belief, belief @ evidence, naming - (entr(belief) + entr(1 - belief)).sum()


def factor_message(log_factor, incoming, target):
    """A max-sum message by its definition: the best setting with the target on, less off."""
    best = [-np.inf, -np.inf]
    for values in product((0, 1), repeat=len(incoming)):
        others = sum(m for at, m in enumerate(incoming) if values[at] and at != target)
        best[values[target]] = max(best[values[target]], log_factor(*values) + others)
    return best[1] - best[0]


def and_factor(x, y, w):
    return 0.0 if w == (x and y) else -np.inf


def or_factor(cell_odds):
    return lambda *w: cell_odds * any(w)


def max_sum_sweep(odds, phi, psi, row_belief, column_belief, step):
    """Messages are rows x columns x patterns; beliefs are patterns x lines."""
    new_phi, new_psi = phi.copy(), psi.copy()
    for i, j in zip(*np.nonzero(~np.isnan(odds)), strict=True):
        pairs = list(
            zip(row_belief[:, i] - phi[i, j], column_belief[:, j] - psi[i, j], strict=True)
        )
        to_or = [factor_message(and_factor, (x, y, 0), 2) for x, y in pairs]
        for k, (x, y) in enumerate(pairs):
            incoming = x, y, factor_message(or_factor(odds[i, j]), to_or, k)
            new_phi[i, j, k] += step * (factor_message(and_factor, incoming, 0) - phi[i, j, k])
            new_psi[i, j, k] += step * (factor_message(and_factor, incoming, 1) - psi[i, j, k])
    return new_phi, new_psi
