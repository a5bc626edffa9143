"""Gibbs draws of one side's memberships, and the sums that its bias and the dropouts need.

A cell is 0 with probability (1 - bias x other bias) x dropout, where the dropout is that of the
strongest pattern over the cell. Unlisted zeros are counted by group, so the work follows the listed
cells. Lines are visited group by group, since lines with the same patterns share those counts.
"""

import math

import numpy as np

from robustmf._boolean.lines import Groups, Lines, cover
from robustmf._engine.jit import compiled
from robustmf._engine.math.elementary import ONE, log

# Likelihoods are multiplied, and a logarithm is taken only when the product nears these.
HUGE, TINY = 1e200, 1e-200
# Log-odds past this are certainty, and need no exponential.
CERTAIN = 25.0
# -log(1 - x) is summed as a series up to this x; the terms kept leave an error below 1e-9.
SERIES_REACH, SERIES_TERMS = 0.25, 13


@compiled
def draw_memberships(
    lines: Lines,
    own: Groups,
    crossing: Groups,
    bias: np.ndarray,
    other_bias: np.ndarray,
    dropout: np.ndarray,
    prior_odds: np.ndarray,
    min_ones: int,
    thresholds: np.ndarray,
    member: np.ndarray,
    probability: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Update each membership in turn given all the others, and keep its `probability`.

    A line joins a pattern if that probability exceeds its threshold; `thresholds` of one row serve
    every line. The probability is 0 unless `min_ones` of the line's cells in the pattern are ones
    or missing. Returns for each pattern the log-likelihood that it adds, minus the log-probability
    of its updates, its number of members, and their expected number.
    """
    n_patterns, n_groups, implied = member.shape[1], len(crossing.size), lines.implied
    first, second = np.zeros(n_groups, np.uint32), np.zeros(n_groups, np.uint32)
    covered, relevant = np.zeros(n_groups + 1, np.uint32), np.zeros(len(other_bias) + 1, np.uint32)
    width, if_empty = np.zeros(n_patterns, np.float64), np.zeros(n_patterns, np.float64)
    odds, ratio = np.zeros(n_patterns, np.float64), np.zeros(n_patterns + 1, np.float64)
    listed = np.zeros(n_patterns, np.float64)
    gain, surprise = np.zeros(n_patterns, np.float64), np.zeros(n_patterns, np.float64)
    count, expected = np.zeros(n_patterns, np.float64), np.zeros(n_patterns, np.float64)
    # The likelihood of a one is base + slope x background rate. Where zeros are implied it is
    # divided by the dropout, to take back the zero that was counted in its place.
    base, slope = np.zeros(n_patterns + 1, np.float64), np.zeros(n_patterns + 1, np.float64)
    log_dropout = np.zeros(n_patterns + 1, np.float64)
    for k in range(n_patterns + 1):
        slope[k] = 1.0 if implied else dropout[k]
        base[k], log_dropout[k] = slope[k] * (1 - dropout[k]) / dropout[k], math.log(dropout[k])
    for g in range(n_groups):
        first[g] = second[g] = n_patterns
        for at in range(crossing.pattern_start[g], crossing.pattern_start[g + 1]):
            width[crossing.patterns[at]] += crossing.size[g]
    n_covered, covered_for = 0, -1

    for i in own.order[: len(member) if n_patterns else 0]:
        # The listed cells that some pattern could cover, ones first.
        n_ones = 0
        for at in range(lines.start[i], lines.split[i]):
            j = relevant[np.uint64(n_ones)] = lines.other[at]
            n_ones += crossing.label[j] != 0
        n_relevant = n_ones
        for at in range(lines.split[i], lines.start[i + 1]):
            j = relevant[np.uint64(n_relevant)] = lines.other[at]
            n_relevant += crossing.label[j] != 0

        threshold_row = i if len(thresholds) > 1 else 0
        group, stale = int(own.label[i]), True
        for k in range(n_patterns):
            # One pass gives every pattern's odds, and they hold until a membership changes.
            if stale and (group < 0 or group != covered_for):
                n_covered = cover(member[i], crossing, first, second, covered, n_covered)
                covered_for = group
                # Each pattern's log-odds for a line with these patterns and nothing listed.
                for p in range(n_patterns):
                    if_empty[p] = implied * width[p] * (log_dropout[p] - log_dropout[n_patterns])
                for c in range(n_covered if implied else 0):
                    g = covered[c]
                    for at in range(crossing.pattern_start[g], crossing.pattern_start[g + 1]):
                        p = crossing.patterns[at]
                        rival = max(p, second[g] if p == first[g] else first[g])
                        spared = log_dropout[n_patterns] - log_dropout[rival]
                        if_empty[p] += crossing.size[g] * spared
            if stale:
                for p in range(n_patterns):
                    odds[p], ratio[p], listed[p] = if_empty[p], 1.0, 0.0
                for c in range(n_ones):
                    g, rate = crossing.label[relevant[c]], bias[i] * other_bias[relevant[c]]
                    now = base[first[g]] + slope[first[g]] * rate
                    without_first = base[second[g]] + slope[second[g]] * rate
                    ratio[first[g]] *= now / without_first
                    inverse = 1 / now
                    for at in range(crossing.pattern_start[g], crossing.pattern_start[g + 1]):
                        p = crossing.patterns[at]
                        ratio[p] *= max((base[p] + slope[p] * rate) * inverse, 1.0)
                        listed[p] += implied
                        if ratio[p] > HUGE:
                            odds[p] += math.log(ratio[p])
                            ratio[p] = 1.0
                for c in range(n_ones, n_relevant):
                    g = crossing.label[relevant[c]]
                    for at in range(crossing.pattern_start[g], crossing.pattern_start[g + 1]):
                        p = crossing.patterns[at]
                        rival = second[g] if p == first[g] else first[g]
                        odds[p] += (1 - 2 * implied) * min(log_dropout[p] - log_dropout[rival], 0.0)
                        listed[p] += 1

            joins, chance = False, 0.0
            n_possible = listed[k] if implied else width[k] - listed[k]
            if n_possible >= min_ones:
                evidence = odds[k] + (math.log(ratio[k]) if ratio[k] != 1 else 0.0)
                total = evidence + prior_odds[k]
                chance, doubt = 1.0 * (total > 0), 0.0
                if abs(total) < CERTAIN:
                    against = math.exp(-abs(total))
                    chance = (1 if total > 0 else against) / (1 + against)
                    doubt = math.log(1 + against) if against > 1e-4 else against
                joins = thresholds[threshold_row, k] < chance
                gain[k] += joins * evidence
                surprise[k] += doubt + abs(total) * (joins != (total > 0))
                count[k] += joins
                expected[k] += chance
            stale = joins != member[i, k]
            member[i, k], probability[i, k] = joins, chance
            if stale:
                group = -1
    return gain, surprise, count, expected


@compiled
def tally(
    lines: Lines,
    own: Groups,
    crossing: Groups,
    bias: np.ndarray,
    other_bias: np.ndarray,
    dropout: np.ndarray,
    member: np.ndarray,
    sums: np.ndarray,
    chance: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Add to `sums` each line's log-likelihood, and its slope and curvature in the line's bias.

    The background's part in implied zeros is left to `add_background`. Returns for each pattern,
    and last for none, the zeros among the cells that take its dropout, and the expected number of
    the ones there that the background does not account for.

    If `chance` is not empty it receives the probability of each one, and nothing is summed.
    """
    n_patterns, n_groups, implied = member.shape[1], len(crossing.size), lines.implied
    first, second = np.zeros(n_groups, np.uint32), np.zeros(n_groups, np.uint32)
    covered, strongest = np.zeros(n_groups + 1, np.uint32), np.zeros(len(other_bias), np.uint32)
    zeros, fired = np.zeros(n_patterns + 1, np.float64), np.zeros(n_patterns + 1, np.float64)
    log_dropout, span = np.zeros(n_patterns + 1, np.float64), np.zeros(n_patterns + 1, np.float64)
    shows, rates = np.zeros(n_patterns + 1, np.float32), np.zeros(len(other_bias), np.float32)
    # A line's cells are gathered into these, so that the arithmetic on them vectorises.
    cell_shows, cell_rate = np.zeros(len(rates), np.float32), np.zeros(len(rates), np.float32)
    cell_fired = np.zeros(len(rates), np.float32)
    for g in range(n_groups):
        first[g] = second[g] = n_patterns
    for k in range(n_patterns + 1):
        log_dropout[k], shows[k] = math.log(dropout[k]), 1 - dropout[k]
    for j in range(len(rates)):
        rates[j] = other_bias[j]
    n_covered, covered_for, if_empty = 0, -1, 0.0
    sign, takes_back = 1 - 2 * implied, np.float32(implied)

    for i in own.order:
        if own.label[i] != covered_for:
            n_covered = cover(member[i], crossing, first, second, covered, n_covered)
            covered_for, if_empty = own.label[i], 0.0
            span[n_patterns] = len(rates)
            for c in range(n_covered):
                span[first[covered[c]]] += crossing.size[covered[c]]
                span[n_patterns] -= crossing.size[covered[c]]
            for k in range(n_patterns + 1):
                if_empty += implied * span[k] * log_dropout[k]
                zeros[k] += implied * span[k] * own.size[covered_for]
                span[k] = 0
        own_rate, start = np.float32(bias[i]), lines.start[i]
        n_ones = np.int64(lines.split[i] - start)
        for c in range(n_ones):
            j = lines.other[start + np.uint64(c)]
            k = first[crossing.label[j]] if n_covered else n_patterns
            strongest[c], cell_shows[c], cell_rate[c] = k, shows[k], rates[j]
        if len(chance):
            for c in range(n_ones):
                rate = own_rate * cell_rate[c]
                chance[start + np.uint64(c)] = cell_shows[c] + (ONE - cell_shows[c]) * rate
            continue

        # Where zeros are implied, each one also takes back the zero that was counted in its place.
        value, slope, curvature, strays, n_strays = if_empty, 0.0, 0.0, 0.0, 0.0
        for c in range(n_ones):
            rate, hides = own_rate * cell_rate[c], ONE - cell_shows[c]
            one, counted = cell_shows[c] + hides * rate, ONE - takes_back * rate
            inverse = ONE / (one * counted)
            pull = cell_rate[c] * hides * counted * inverse
            counted_pull = takes_back * cell_rate[c] * one * inverse
            value += float(log(one * one * inverse))
            slope += pull + counted_pull
            curvature += pull * pull - counted_pull * counted_pull
            cell_fired[c] = (ONE - rate) * cell_shows[c] * counted * inverse
            bare = np.float32(strongest[c] == n_patterns)
            strays += bare * cell_fired[c]
            n_strays += float(bare)
        fired[n_patterns] += strays
        zeros[n_patterns] -= implied * n_strays
        value -= float(implied * n_strays * log_dropout[n_patterns])
        for c in range(n_ones if n_strays < n_ones else 0):
            if strongest[c] < n_patterns:
                fired[strongest[c]] += cell_fired[c]
                zeros[strongest[c]] -= implied
                value -= implied * log_dropout[strongest[c]]

        quiet = 1.0
        for at in range(lines.split[i], lines.start[i + 1]):
            j = lines.other[at]
            k, silent = first[crossing.label[j]], 1 - bias[i] * other_bias[j]
            pull = other_bias[j] / silent
            quiet *= silent
            value += sign * log_dropout[k]
            slope -= sign * pull
            curvature += sign * pull * pull
            zeros[k] += sign
            if quiet < TINY:
                value += sign * math.log(quiet)
                quiet = 1.0
        sums[0, i] += value + (sign * math.log(quiet) if quiet != 1 else 0.0)
        sums[1, i] += slope
        sums[2, i] += curvature
    return zeros, fired


@compiled
def add_background(bias: np.ndarray, ascending: np.ndarray, sums: np.ndarray) -> None:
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
        sums[0, i] += (math.log(quiet) if quiet != 1 else 0.0) - value
        sums[1, i] -= slope
        sums[2, i] += curvature
