"""Loops: `cycles.py` finds a cycle, `closing.py` closes it, and `game_clips.py` runs it all."""
