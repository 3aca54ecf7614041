"""Foot lock: keeping planted feet and hands still."""
