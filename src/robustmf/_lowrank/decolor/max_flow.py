"""Maximum flow on a lattice, by pushing and relabelling (Goldberg and Tarjan, 1988).

A node with positive `excess` has flow to send, and one with negative excess can absorb some.
`capacity[node, k]` is the room left on the edge to `node + steps[k]`, whose reverse is edge
`k ^ 1` of that node. A node's `height` is at most its distance from one that can absorb, and is
the number of nodes if there is no way to one.
"""

import numpy as np

from robustmf._engine.jit import compiled


@compiled
def measure_heights(
    height: np.ndarray,
    excess: np.ndarray,
    capacity: np.ndarray,
    steps: np.ndarray,
    queue: np.ndarray,
) -> int:
    """Make every height exact. List in `queue` the nodes whose flow can still move; count them."""
    size = len(height)
    for node in range(size):
        height[node] = 0 if excess[node] < 0 else size
    # Most nodes can absorb, so the search starts from the few that cannot.
    last = 0
    for node in range(size):
        if height[node] == size:
            for k in range(len(steps)):
                if capacity[node, k] > 0 and height[node + steps[k]] == 0:
                    height[node] = 1
                    queue[last] = node
                    last += 1
                    break
    first = active = 0
    while first < last:
        node = queue[first]
        first += 1
        for k in range(len(steps)):
            other = node + steps[k]
            if 0 <= other < size and height[other] == size and capacity[other, k ^ 1] > 0:
                height[other] = height[node] + 1
                queue[last] = other
                last += 1
        if excess[node] > 0:
            queue[active] = node
            active += 1
    return active


@compiled
def push_downhill(
    height: np.ndarray,
    excess: np.ndarray,
    capacity: np.ndarray,
    steps: np.ndarray,
    queue: np.ndarray,
    active: int,
    visits: int,
) -> None:
    """Empty the first `active` nodes of `queue` in turn, and those that they fill, for a while."""
    size = len(height)
    for visit in range(visits):
        if visit == active:
            return
        node = queue[visit % size]
        while excess[node] > 0:
            lowest, edge = size - 1, -1
            for k in range(len(steps)):
                if capacity[node, k] > 0 and height[node + steps[k]] < lowest:
                    lowest, edge = height[node + steps[k]], k
            height[node] = lowest + 1
            if edge < 0:
                break
            other = node + steps[edge]
            flow = min(excess[node], capacity[node, edge])
            capacity[node, edge] -= flow
            capacity[other, edge ^ 1] += flow
            excess[node] -= flow
            excess[other] += flow
            if 0 < excess[other] <= flow:
                queue[active % size] = other
                active += 1
