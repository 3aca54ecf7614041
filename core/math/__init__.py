"""Numerics that know nothing of rigs: rotations, splines, smoothing and peaks."""
