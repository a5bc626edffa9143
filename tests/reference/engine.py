"""The shared low-rank step, in plain float64."""

import numpy as np


def posterior(known, weights, data, precision, prior_mean):
    """Mean and covariance of each column's factor, one linear system at a time."""
    means, covariances = [], []
    for w, y in zip(weights.T.astype(float), data.T.astype(float), strict=True):
        seen = ~np.isnan(y)
        design = known.T[seen].astype(float)
        covariance = np.linalg.inv(design.T @ (w[seen, None] * design) + precision)
        means.append(covariance @ (design.T @ (w * y)[seen] + precision @ prior_mean))
        covariances.append(covariance)
    return np.array(means).T, np.array(covariances).transpose(1, 2, 0)


def leave_one_out(known, weights, data, precision):
    """Each cell's residual and predictive variance, by refitting without it."""
    residual, variance = np.empty(data.shape), np.empty(data.shape)
    for i, row in enumerate(known.T):
        others = weights.copy()
        others[i] = 0
        mean, covariance = posterior(known, others, data, precision, np.zeros(len(known)))
        residual[i] = data[i] - row @ mean
        variance[i] = np.einsum("a,abj,b->j", row, covariance, row)
    return residual, variance
