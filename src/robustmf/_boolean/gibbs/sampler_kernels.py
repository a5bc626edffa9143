"""Gibbs draws of one side's memberships, and the sums that its bias and the dropouts need.

A cell is 0 with probability (1 - bias x other bias) x dropout, where the dropout is that of the
governing pattern. Zeros are counted by group, so the work follows the listed cells.
"""

import math

import numpy as np

from robustmf._boolean.lines import Groups, Lines, cover
from robustmf._engine.jit import compiled

# Likelihoods are multiplied, and a logarithm is taken only when the product nears these.
HUGE, TINY = 1e200, 1e-200
# Log-odds past this are certainty, and need no exponential.
CERTAIN = 25.0
# -log(1 - x) is summed as a series up to this x; the terms kept leave an error below 1e-9.
SERIES_REACH, SERIES_TERMS = 0.25, 13


@compiled
def draw_memberships(
    lines: Lines,
    groups: Groups,
    bias: np.ndarray,
    other_bias: np.ndarray,
    dropout: np.ndarray,
    prior_odds: np.ndarray,
    uniform: np.ndarray,
    member: np.ndarray,
    probability: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw each membership in turn given all the others, and keep its `probability`.

    A line joins a pattern if its `uniform` is below that probability; a `uniform` of one row is
    used for every line. Returns for each pattern the log-likelihood that it adds, and minus the
    log-probability of its draws.
    """
    n_lines, n_patterns = member.shape
    n_groups = len(groups.size)
    first, second = np.zeros(n_groups, np.uint32), np.zeros(n_groups, np.uint32)
    covered, touched = np.zeros(n_groups + 1, np.uint32), np.zeros(n_groups + 1, np.uint32)
    listed = np.zeros(n_groups, np.float64)
    ones = np.zeros(len(other_bias) + 1, np.uint32)
    size, zero_odds = np.zeros(n_patterns + 1, np.float64), np.zeros(n_patterns + 1, np.float64)
    alone, odds = np.zeros(n_patterns, np.float64), np.zeros(n_patterns + 1, np.float64)
    ratio = np.zeros(n_patterns + 1, np.float64)
    gain, surprise = np.zeros(n_patterns, np.float64), np.zeros(n_patterns, np.float64)
    for g in range(n_groups):
        first[g] = second[g] = n_patterns
    for k in range(n_patterns):
        zero_odds[k] = math.log(dropout[k] / dropout[n_patterns])
        for at in range(groups.group_start[k], groups.group_start[k + 1]):
            size[k] += lines.implied * groups.size[groups.groups[at]]
    sign = 1 - 2 * lines.implied
    n_covered = 0

    for i in range(n_lines):
        # The zeros of this line in each group, and in each pattern.
        n_touched = 0
        for at in range(lines.start[i] if lines.implied else lines.split[i], lines.start[i + 1]):
            g = groups.label[lines.other[at]]
            touched[n_touched] = g
            n_touched += listed[g] == 0
            listed[g] += sign
        for k in range(n_patterns):
            alone[k] = size[k]
        for t in range(n_touched):
            g = touched[t]
            for at in range(groups.pattern_start[g], groups.pattern_start[g + 1]):
                alone[groups.patterns[at]] += listed[g]

        # The ones that some pattern could cover.
        n_ones = 0
        for at in range(lines.start[i], lines.split[i]):
            ones[n_ones] = lines.other[at]
            g = groups.label[lines.other[at]]
            n_ones += groups.pattern_start[g] < groups.pattern_start[g + 1]

        draws = uniform[i % len(uniform)]
        stale = True
        for k in range(n_patterns):
            if stale:  # One pass gives every pattern's odds, and they hold until a draw differs.
                n_covered = cover(member[i], groups, first, second, covered, n_covered)
                for p in range(n_patterns):
                    odds[p], ratio[p] = alone[p] * zero_odds[p], 1.0
                for c in range(n_covered):
                    g = covered[c]
                    zeros = lines.implied * groups.size[g] + listed[g]
                    if zeros:
                        for at in range(groups.pattern_start[g], groups.pattern_start[g + 1]):
                            p = groups.patterns[at]
                            rival = second[g] if p == first[g] else first[g]
                            odds[p] -= zeros * max(zero_odds[p], zero_odds[rival])
                for cell in range(n_ones):
                    j = ones[cell]
                    g, silent = groups.label[j], 1 - bias[i] * other_bias[j]
                    governor = first[g]
                    now = 1 - silent * dropout[governor]
                    for at in range(groups.pattern_start[g], groups.pattern_start[g + 1]):
                        p = groups.patterns[at]
                        if p > governor:
                            break
                        without = 1 - silent * dropout[second[g]] if p == governor else now
                        ratio[p] *= (1 - silent * dropout[p]) / without
                        if ratio[p] > HUGE:
                            odds[p] += math.log(ratio[p])
                            ratio[p] = 1.0
            evidence = odds[k] + (math.log(ratio[k]) if ratio[k] != 1 else 0.0)
            total = evidence + prior_odds[k]
            if abs(total) > CERTAIN:
                chance, doubt = 1.0 * (total > 0), 0.0
            else:
                against = math.exp(-abs(total))
                chance = (1 if total > 0 else against) / (1 + against)
                doubt = math.log(1 + against) if against > 1e-4 else against
            joins = draws[k] < chance
            probability[i, k] = chance
            gain[k] += joins * evidence
            surprise[k] += doubt + abs(total) * (joins != (total > 0))
            stale = joins != member[i, k]
            member[i, k] = joins
        for t in range(n_touched):
            listed[touched[t]] = 0
    return gain, surprise


@compiled
def tally(
    lines: Lines,
    groups: Groups,
    bias: np.ndarray,
    other_bias: np.ndarray,
    dropout: np.ndarray,
    member: np.ndarray,
    sums: np.ndarray,
    chance: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Add to `sums` each line's log-likelihood, and its slope and curvature in the line's bias.

    The silence of the background in implied zeros is left to `add_silence`. Unless `chance` is
    empty it receives the probability of each one. Returns for each governor its zeros, and the
    expected number of its ones that the background does not account for.
    """
    n_lines, n_patterns = member.shape
    n_groups = len(groups.size)
    first, second = np.zeros(n_groups, np.uint32), np.zeros(n_groups, np.uint32)
    covered = np.zeros(n_groups + 1, np.uint32)
    zeros, fired = np.zeros(n_patterns + 1, np.float64), np.zeros(n_patterns + 1, np.float64)
    log_dropout, here = np.zeros(n_patterns + 1, np.float64), np.zeros(n_patterns + 1, np.float64)
    for g in range(n_groups):
        first[g] = second[g] = n_patterns
    for k in range(n_patterns + 1):
        log_dropout[k] = math.log(dropout[k])
    implied, n_covered = lines.implied, 0

    for i in range(n_lines):
        n_covered = cover(member[i], groups, first, second, covered, n_covered)
        here[n_patterns] = implied * len(other_bias)
        for c in range(n_covered):
            here[first[covered[c]]] += implied * groups.size[covered[c]]
            here[n_patterns] -= implied * groups.size[covered[c]]
        value = slope = curvature = 0.0
        shown = quiet = 1.0
        for at in range(lines.start[i], lines.start[i + 1]):
            j = lines.other[at]
            k, silent = first[groups.label[j]], 1 - bias[i] * other_bias[j]
            weight = -implied
            if at < lines.split[i]:
                one = 1 - silent * dropout[k]
                share = 1 / one
                pull = other_bias[j] * dropout[k] * share
                shown *= one
                slope += pull
                curvature += pull * pull
                fired[k] += silent * (1 - dropout[k]) * share
                if len(chance):
                    chance[at] = one
            else:
                weight += 1 - implied
            if weight:
                pull = other_bias[j] / silent
                quiet *= silent
                slope -= weight * pull
                curvature += weight * pull * pull
                here[k] += weight
            if min(shown, quiet) < TINY or at + 1 == lines.start[i + 1]:
                value += math.log(shown) + (1 - 2 * implied) * math.log(quiet)
                shown = quiet = 1.0
        for k in range(n_patterns + 1):
            value += here[k] * log_dropout[k]
            zeros[k] += here[k]
            here[k] = 0
        sums[0, i] += value
        sums[1, i] += slope
        sums[2, i] += curvature
    return zeros, fired


@compiled
def add_silence(bias: np.ndarray, ascending: np.ndarray, sums: np.ndarray) -> None:
    """Add to `sums`, as `tally` does, the terms log(1 - bias x other) of all the other biases.

    Small products come from running sums of powers. Large ones are taken one by one, and there
    are at most four of them for each one that the background is expected to make.
    """
    powers = np.zeros((len(ascending) + 1, SERIES_TERMS), np.float64)
    for j in range(len(ascending)):
        power = 1.0
        for p in range(SERIES_TERMS):
            power *= ascending[j]
            powers[j + 1, p] = powers[j, p] + power
    for i in range(len(bias)):
        value = slope = curvature = 0.0
        quiet, small = 1.0, len(ascending)
        while small and bias[i] * ascending[small - 1] > SERIES_REACH:
            small -= 1
            silent = 1 - bias[i] * ascending[small]
            pull = ascending[small] / silent
            quiet *= silent
            slope += pull
            curvature += pull * pull
            if quiet < TINY:
                value -= math.log(quiet)
                quiet = 1.0
        lower, power = 0.0, 1.0
        for p in range(SERIES_TERMS):
            value += power * bias[i] * powers[small, p] / (p + 1)
            slope += power * powers[small, p]
            curvature += p * lower * powers[small, p]
            lower, power = power, power * bias[i]
        sums[0, i] += math.log(quiet) - value
        sums[1, i] -= slope
        sums[2, i] += curvature
