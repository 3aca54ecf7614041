"""Editing a result in place."""
