"""Blender's own playback of trial curves, on the real rig or on a proxy of it."""
