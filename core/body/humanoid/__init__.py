"""Finds which bones of a skeleton play which parts of a body, and pairs two skeletons."""

from .detection import humanoid
from .pairing import Pair, bone_pairs, paired, parsed_bone_map
from .roles import Humanoid, Limb

__all__ = ["Humanoid", "Limb", "Pair", "bone_pairs", "humanoid", "paired", "parsed_bone_map"]
