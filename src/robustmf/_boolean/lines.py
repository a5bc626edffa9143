"""How the Boolean kernels see a matrix: one side at a time, as lines of listed cells.

A line is a row or a column, and the lines of the other side cross it. Patterns are ordered by
dropout, strongest first, and a cell is governed by the first pattern that covers it. Index K,
one past the last pattern, governs the cells that none covers.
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
    """The crossing lines, grouped by the set of patterns that they belong to."""

    label: np.ndarray
    size: np.ndarray
    pattern_start: np.ndarray
    patterns: np.ndarray  # of each group, in order
    group_start: np.ndarray
    groups: np.ndarray  # of each pattern


def group_lines(member: np.ndarray) -> Groups:
    return Groups(*_group(member))


@compiled
def _group(member: np.ndarray) -> tuple[np.ndarray, ...]:
    n_lines, n_patterns = member.shape
    label = np.zeros(n_lines, np.uint32)
    example = np.zeros(n_lines, np.uint32)
    # A tree with a branch for each pattern of a line, in order; node 0 is the empty set.
    n_links = 0
    for i in range(n_lines):
        for k in range(n_patterns):
            n_links += member[i, k]
    child = np.zeros(n_links + 1, np.uint32)
    grown_for = np.zeros(n_links + 1, np.uint32)
    n_nodes = 1
    for k in range(n_patterns):
        for i in range(n_lines):
            if member[i, k]:
                node = label[i]
                if grown_for[node] != k + 1:
                    grown_for[node], child[node] = k + 1, n_nodes
                    n_nodes += 1
                label[i] = child[node]

    number = np.zeros(n_nodes, np.uint32)
    size = np.zeros(n_lines, np.float64)
    pattern_start = np.zeros(n_lines + 1, np.uint32)
    patterns = np.zeros(n_links, np.uint32)
    n_groups = at = 0
    for i in range(n_lines):
        if number[label[i]] == 0:
            example[n_groups] = i
            for k in range(n_patterns):
                if member[i, k]:
                    patterns[at] = k
                    at += 1
            n_groups += 1
            number[label[i]], pattern_start[n_groups] = n_groups, at
        label[i] = number[label[i]] - 1
        size[label[i]] += 1

    group_start = np.zeros(n_patterns + 1, np.uint32)
    groups = np.zeros(at, np.uint32)
    at = 0
    for k in range(n_patterns):
        for g in range(n_groups):
            if member[example[g], k]:
                groups[at] = g
                at += 1
        group_start[k + 1] = at
    return label, size[:n_groups], pattern_start, patterns, group_start, groups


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
