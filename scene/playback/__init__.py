"""Blender's playback of clips and trial curves, on the real rig or on a proxy of it."""
