"""How the Boolean kernels see a matrix: one side at a time, as lines of listed cells.

A line is a row or a column, and the lines of the other side cross it. Patterns are ordered by
dropout, strongest first, and a cell takes the dropout of the first pattern that covers it. Index K,
one past the last pattern, stands for no pattern.
"""

from typing import NamedTuple

import numpy as np

from robustmf._engine.jit import compiled, scalar


class Lines(NamedTuple):
    """Line i lists where it meets `other[start[i]:start[i + 1]]`; its ones end at `split[i]`.

    If `implied` is 1 the rest of the list is missing and every unlisted cell is a zero. If it is 0
    the rest are zeros and every unlisted cell is missing.
    """

    start: np.ndarray
    split: np.ndarray
    other: np.ndarray
    implied: float


class Groups(NamedTuple):
    """One side's lines, grouped by the set of patterns that they belong to."""

    label: np.ndarray  # the group of each line; group 0 is in no pattern
    size: np.ndarray
    pattern_start: np.ndarray
    patterns: np.ndarray  # of each group, in order
    group_start: np.ndarray
    groups: np.ndarray  # of each pattern
    order: np.ndarray  # the lines, group by group


def group_lines(member: np.ndarray) -> Groups:
    return Groups(*_group(np.flatnonzero(member), *member.shape))


@scalar
def bucket(keys: np.ndarray, n_keys: int) -> tuple[np.ndarray, np.ndarray]:
    """A counting sort: where each key's run starts, and the positions in order of key."""
    start, order = np.zeros(n_keys + 2, np.uint32), np.zeros(len(keys), np.uint32)
    for key in keys:
        start[key + 2] += 1
    for key in range(n_keys):
        start[key + 2] += start[key + 1]
    for at in range(len(keys)):
        order[start[keys[at] + 1]] = at
        start[keys[at] + 1] += 1
    return start[:-1], order


@compiled
def _group(links: np.ndarray, n_lines: int, n_patterns: int) -> tuple[np.ndarray, ...]:
    """`links` are the flat positions of the memberships in a lines x patterns array."""
    line, pattern = np.zeros(len(links), np.uint32), np.zeros(len(links), np.uint32)
    i = 0
    for at in range(len(links)):
        while links[at] >= (i + 1) * n_patterns:
            i += 1
        line[at], pattern[at] = i, links[at] - i * n_patterns

    # Each line walks down a tree with a branch for each of its patterns; node 0 is the empty set.
    label = np.zeros(n_lines, np.uint32)
    child, grown_for = np.zeros(len(links) + 1, np.uint32), np.zeros(len(links) + 1, np.uint32)
    n_nodes = 1
    for at in bucket(pattern, n_patterns)[1]:
        node = label[line[at]]
        if grown_for[node] != pattern[at] + 1:
            grown_for[node], child[node] = pattern[at] + 1, n_nodes
            n_nodes += 1
        label[line[at]] = child[node]

    # The nodes where lines ended are the groups. A group's first line lists its patterns.
    number, size = np.zeros(n_nodes, np.uint32), np.zeros(n_lines + 1, np.float64)
    pattern_start = np.zeros(n_lines + 2, np.uint32)
    patterns, owner = np.zeros(len(links), np.uint32), np.zeros(len(links), np.uint32)
    n_groups, at, n_listed = 1, 0, 0
    for i in range(n_lines):
        is_new = label[i] != 0 and number[label[i]] == 0
        while at < len(links) and line[at] == i:
            if is_new:
                patterns[n_listed], owner[n_listed] = pattern[at], n_groups
                n_listed += 1
            at += 1
        if is_new:
            number[label[i]], pattern_start[n_groups + 1] = n_groups, n_listed
            n_groups += 1
        label[i] = number[label[i]]
        size[label[i]] += 1
    group_start, groups = bucket(patterns[:n_listed], n_patterns)
    for at in range(n_listed):
        groups[at] = owner[groups[at]]
    order = bucket(label, n_groups)[1]
    return label, size[:n_groups], pattern_start, patterns, group_start, groups, order


@scalar
def cover(
    member: np.ndarray,
    groups: Groups,
    first: np.ndarray,
    second: np.ndarray,
    covered: np.ndarray,
    n_covered: int,
) -> int:
    """List the groups that one line's patterns cover, with the first two patterns over each.

    What the previous call left in the arrays is cleared. Returns the length of the list.
    """
    n_patterns = len(member)
    for c in range(n_covered):
        first[covered[c]] = second[covered[c]] = n_patterns
    n_covered = 0
    for k in range(n_patterns):
        if member[k]:
            for at in range(groups.group_start[k], groups.group_start[k + 1]):
                g = groups.groups[at]
                fresh = first[g] == n_patterns
                covered[n_covered] = g
                n_covered += fresh
                second[g] = n_patterns if fresh else min(second[g], k)
                first[g] = min(first[g], k)
    return n_covered
