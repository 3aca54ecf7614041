"""Spline fitting: a `Goal`, where its keys go, and the solver for their values."""
