"""Storyboards, graphs and previews."""
