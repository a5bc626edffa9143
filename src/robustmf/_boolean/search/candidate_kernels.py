"""Grow one new pattern among the ones that a fitted model explains badly.

`chance` holds the model's probability for each listed one. A candidate is a weight in [0, 1] for
each row and column, and only the lines with weight are read.
"""

import math

import numpy as np

from robustmf._boolean.lines import Lines
from robustmf._engine.jit import compiled
from robustmf._engine.math.elementary import ONE, log

# Lighter lines are left out of a candidate.
LEAST_WEIGHT = 0.03


@compiled
def follow_residuals(
    lines: Lines, chance: np.ndarray, weight: np.ndarray, cut: float, crossing: np.ndarray
) -> float:
    """One step of a truncated power iteration on the residuals, cell / chance - 1.

    `crossing` rises from 0 to 1 as a line's score goes from `cut` to twice `cut` times the highest.
    Returns how far it moved, as a share of its sum.
    """
    n = len(crossing)
    total, square = np.zeros(n, np.float64), np.zeros(n, np.float64)
    implied, sign, zeros = lines.implied, 1 - 2 * lines.implied, 0.0
    zero_squares = 0.0
    for i in range(len(weight)):
        w = weight[i]
        if w > 0:
            zeros += implied * w
            zero_squares += implied * w * w
            for at in range(lines.start[i], lines.split[i]):
                residual = 1 / chance[at] - 1
                total[lines.other[at]] += w * (residual + implied)
                square[lines.other[at]] += w * w * (residual * residual - implied)
            for at in range(lines.split[i], lines.start[i + 1]):
                total[lines.other[at]] -= w * sign
                square[lines.other[at]] += w * w * sign
    top = 1e-6
    for j in range(n):
        total[j] = (total[j] - zeros) / math.sqrt(max(square[j] + zero_squares, 0.0) + 1)
    for j in range(n):
        top = max(top, total[j])
    moved = size = 0.0
    for j in range(n):
        w = min(max(total[j] / (cut * top) - 1, 0.0), 1.0)
        moved += abs(w - crossing[j])
        size += w
        crossing[j] = w
    return moved / max(size, 1.0)


@compiled
def weigh_lines(
    lines: Lines, chance: np.ndarray, weight: np.ndarray, dropout: float, crossing: np.ndarray
) -> tuple[float, float, float]:
    """One mean-field step: `crossing` becomes the chance that each line is in the candidate.

    Returns the expected gain in log-likelihood, the nats that naming those lines costs, and a
    better dropout.
    """
    n = len(crossing)
    sums = np.zeros((n, 3), np.float64)
    odds_of, fired_in = np.zeros(n, np.float32), np.zeros(n, np.float32)
    hides, shows = np.float32(dropout), np.float32(1 - dropout)
    implied, sign, zeros = lines.implied, 1 - 2 * lines.implied, 0.0
    for i in range(len(weight)):
        if weight[i] > 0:
            zeros += implied * weight[i]
            w, start, split = weight[i], lines.start[i], lines.split[i]
            before, index = chance[start:split], lines.other[start:split]
            for c in range(len(before)):  # Apart from the scatter, so that it vectorises.
                after = shows + hides * before[c]
                odds_of[c] = log(after / before[c])
                fired_in[c] = shows * (ONE - before[c]) / after
            for c in range(len(before)):
                sums[index[c], 0] += w * odds_of[c]
                sums[index[c], 1] += w * fired_in[c]
                sums[index[c], 2] -= w * implied
            for at in range(lines.split[i], lines.start[i + 1]):
                sums[lines.other[at], 2] += weight[i] * sign
    size = 0.0
    for j in range(n):
        size += crossing[j]
    prior_odds, zero_odds = math.log((size + 1) / (n - size + 1)), math.log(dropout)
    least_odds = math.log(LEAST_WEIGHT / (1 - LEAST_WEIGHT))
    size = gain = entropy = fired = dropped = 0.0
    for j in range(n):
        evidence = sums[j, 0] + (sums[j, 2] + zeros) * zero_odds
        odds = evidence + prior_odds
        crossing[j] = 0.0
        if odds > least_odds:
            against = math.exp(-odds)
            crossing[j] = belief = 1 / (1 + against)
            size += belief
            gain += belief * evidence
            entropy += math.log(1 + against) + (1 - belief) * odds
            fired += belief * sums[j, 1]
            dropped += belief * (sums[j, 2] + zeros)
    naming = math.lgamma(n + 2.0) - math.lgamma(size + 1) - math.lgamma(n - size + 1)
    return gain, naming - entropy, (dropped + 0.5) / (dropped + fired + 1)


@compiled
def explain(
    lines: Lines, chance: np.ndarray, weight: np.ndarray, crossing: np.ndarray, dropout: float
) -> None:
    """Raise the chance of the ones that an accepted candidate covers."""
    for i in range(len(weight)):
        if weight[i] > 0:
            for at in range(lines.start[i], lines.split[i]):
                fires = weight[i] * crossing[lines.other[at]] * (1 - dropout)
                chance[at] += (1 - chance[at]) * fires
