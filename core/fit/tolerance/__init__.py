"""Fitting by tolerance: each part gets as few keys as keep every limit."""
