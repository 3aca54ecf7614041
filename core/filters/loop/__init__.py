"""Looping: finding a cycle, and closing it."""
