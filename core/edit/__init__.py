"""Editing a result, on arrays alone."""
