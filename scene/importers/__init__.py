"""Blender's importers, made to play what a motion file describes."""
