from itertools import combinations, pairwise

import numpy as np
import pytest

from keypose.core.math.shortest_path import ShortestPaths


@pytest.mark.parametrize("seed", range(3))
def test_paths_are_the_cheapest_of_all(seed):
    random, nodes = np.random.default_rng(seed), 9
    costs = random.random((nodes, nodes, 4)) * np.arange(nodes)[:, None, None]  # [end, start]
    costs[-1, :3] = np.inf
    paths = ShortestPaths(nodes, 4)
    for ends in (range(1, 4), range(4, nodes)):
        paths.extend(map(np.arange, ends), (costs[end, :end] for end in ends))
    inner = range(1, nodes - 1)
    every = [(0, *via, nodes - 1) for n in range(nodes - 1) for via in combinations(inner, n)]
    totals = np.array([sum(costs[end, start] for start, end in pairwise(path)) for path in every])
    assert [tuple(paths.path(b)) for b in range(4)] == [every[row] for row in totals.argmin(0)]
    assert paths.totals[-1] == pytest.approx(totals.min(0))
