"""The Newton step on one side's bias."""

import math

import numpy as np

from robustmf._engine.jit import compiled

LOWEST_LOGIT, HIGHEST_LOGIT = -14.0, 7.0
LONGEST_STEP = 1.5
# A wider prior would let a bias of zeros and ones stand in cheaply for a pattern.
LEAST_VARIANCE, MOST_VARIANCE = 0.01, 6.0


@compiled
def newton_step(
    rate: np.ndarray, mean: float, variance: float, sums: np.ndarray
) -> tuple[np.ndarray, float, float, float, float]:
    """Move each line's logit towards its mode under a normal prior, and refit that prior.

    Returns the new rates, the prior's mean and variance, the expected rise in log-likelihood, and
    Laplace's estimate of the nats that integrating the rates out costs.
    """
    stepped = np.zeros(len(rate), np.float64)
    rise = cost = pull = weight = scatter = freedom = 0.0
    for i in range(len(rate)):
        spread = rate[i] * (1 - rate[i])
        slope = spread * sums[1, i]
        # The link's own curvature counts only where it makes the step shorter.
        curvature = spread * spread * max(sums[2, i], 0.0) + max(slope * (2 * rate[i] - 1), 0.0)
        shrink = 1 / (1 + curvature * variance)
        offset = math.log(rate[i] / (1 - rate[i])) - mean
        # The two sides can trade a common factor. Plain modes drift along that ridge and lose
        # evidence with every step; this term stands for the slope of Laplace's determinant.
        tilted = slope + (1 - shrink) * spread
        step = (tilted * variance - offset) * shrink
        step = min(max(step, -LONGEST_STEP), LONGEST_STEP)
        step = min(max(step, LOWEST_LOGIT - mean - offset), HIGHEST_LOGIT - mean - offset)
        moved = offset + step
        stepped[i] = 1 / (1 + math.exp(-mean - moved))
        rise += step * (slope - step * curvature / 2)
        cost += (moved * moved / variance - math.log(shrink)) / 2
        pull += (tilted + curvature * offset) * shrink
        weight += curvature * shrink
        scatter += moved * moved
        freedom += 1 - shrink
    shift = min(max(pull / (weight + 1), -LONGEST_STEP), LONGEST_STEP)
    variance = min(max((scatter + 0.5) / (freedom + 1), LEAST_VARIANCE), MOST_VARIANCE)
    return stepped, min(max(mean + shift, LOWEST_LOGIT), HIGHEST_LOGIT), variance, rise, cost
