"""The shared low-rank step and the default model's cell rules, in plain float64."""

import numpy as np
from scipy import stats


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


def outlier_density(residual, variance, rate):
    near = np.clip((rate / 0.12) ** 3, 0.03, 1)
    breadth = 4 - 2.5 * near + 4 * variance
    dip = near + (1 - near) * 2 * residual**2 / (breadth + residual**2)
    return stats.cauchy.pdf(residual, scale=np.sqrt(breadth)) * dip


def outlier_log_odds(residual, variance, trust, own_share, rate):
    own = own_share * (trust * residual**2 / variance - 1)
    variance = variance * np.clip(1 - own, 0.4, 1)
    inlier = stats.t.logpdf(residual, 20, scale=np.sqrt(variance))
    evidence = np.log(outlier_density(residual, variance, rate)) - inlier
    return np.log(rate / (1 - rate)) + np.nan_to_num(evidence)


def revised_trust(trust, log_odds, residual, unsure, noise, weights):
    """New trust, and each cell's outlier probability, say and weighted square."""
    inlier = 1 / (1 + np.exp(log_odds))
    score = residual**2 / (noise + unsure)
    belief = inlier * 21 / (20 + score)
    revised = belief * noise / (noise + np.maximum(1 - belief, 0) * unsure)
    leverage = weights * unsure / (1 + weights * unsure)
    misfit = np.nan_to_num(weights * (1 - leverage) * residual**2)
    for j, worst in enumerate(misfit.argmax(axis=0)):
        pull = misfit[worst, j] * leverage[worst, j]
        for i in range(len(trust)):
            if i != worst and residual[i, j] ** 2 < pull * unsure[i, j]:
                revised[i, j] = max(revised[i, j], trust[i, j])
    say = noise / (noise + unsure)
    parts = revised, 1 - inlier, say * inlier, say * belief * score
    return [np.where(np.isnan(residual), 0, part) for part in parts]


def tempered(fitted, data, reach, gain):
    residual = data - fitted
    share = np.nan_to_num(1 / (1 + (residual / reach) ** 4))
    return fitted + gain * share * np.nan_to_num(residual), share
