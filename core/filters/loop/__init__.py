"""Loops: `cycles.py` finds a cycle, `closing.py` closes it, and `course.py` runs the steps."""
