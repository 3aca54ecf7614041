"""Filters: each takes a motion and returns an altered motion."""
