"""Shortest paths through ordered nodes, by dynamic programming (Bellman's recursion).

Takes the edges that arrive at each node from earlier ones. Gives the cheapest path from the first
node to the last. B problems that share their edges and differ in their costs are solved at once.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import DTypeLike

from ..steps import Array


class ShortestPaths:
    """Nodes are added in order, a few at a time, so that a caller can work in short steps."""

    def __init__(self, nodes: int, problems: int = 1, dtype: DTypeLike = float) -> None:
        self.totals = np.zeros((nodes, problems), dtype)  # the least cost of reaching each node
        self.predecessors = np.zeros((nodes, problems), np.int32)
        self._reached = 0

    def extend(self, starts: Iterable[Array], costs: Iterable[Array]) -> None:
        """Add the next nodes, from node 1 on. Each has K edges: (K,) starts and (K, B) costs.

        An infinite cost forbids an edge. Of equally cheap edges, the first is taken.
        """
        problems = np.arange(self.totals.shape[1])
        for edge_starts, edge_costs in zip(starts, costs, strict=True):
            self._reached += 1
            totals = self.totals.take(edge_starts, 0) + edge_costs
            best = totals.argmin(0)
            self.totals[self._reached] = totals[best, problems]
            self.predecessors[self._reached] = edge_starts[best]

    def path(self, problem: int = 0) -> Array:
        """The nodes of one problem's cheapest path, in order."""
        return backtrack(self.predecessors[:, problem])


def backtrack(predecessors: Array) -> Array:
    """The path from the first node to the last, given each node's predecessor."""
    before, path = predecessors.tolist(), [len(predecessors) - 1]
    while path[-1]:
        path.append(before[path[-1]])
    return np.array(path[::-1])
