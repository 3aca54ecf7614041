"""File formats and pictures, without Blender."""
