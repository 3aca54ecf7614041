"""Finds which bones of a skeleton play which parts of a body, and pairs two skeletons."""

from ...retargeting import parsed_bone_map
from .detection import humanoid
from .pairing import Pair, bone_pairs, paired
from .roles import Humanoid, Limb

__all__ = ["Humanoid", "Limb", "Pair", "bone_pairs", "humanoid", "paired", "parsed_bone_map"]
