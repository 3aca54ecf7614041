"""Finds which bones of a skeleton play which parts of a body, and pairs two skeletons."""

from .roles import Humanoid, Limb

__all__ = ["Humanoid", "Limb"]
