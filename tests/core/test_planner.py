"""The planner on clips so long that the square of their length outgrows 32 bits."""

import numpy as np

from keypose.core.fit import planner


def test_late_segments_get_their_ratings_where_int_has_32_bits(monkeypatch):
    monkeypatch.setattr(planner, "int", np.int32, raising=False)  # numpy 1 on Windows
    nodes, ratings = np.arange(70_000, dtype=np.int32), np.linspace(1, 2, 69_999)
    errors = np.ones(len(ratings), np.float32)
    plan = planner.Planner(nodes * 1.0, np.zeros(0), nodes[:-1], nodes[1:], errors)
    np.testing.assert_array_equal(plan.corrected(plan.frames, errors, ratings).errors, ratings)
