"""The tools that change a result in place, at the cost of the frames that change."""
