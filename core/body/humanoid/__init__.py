"""Finds which bones of a skeleton play which parts of a body, and pairs two skeletons."""

from ...retargeting import parsed_bone_map
from .detection import humanoid
from .pairing import Pair, bone_pairs, paired, with_roles
from .roles import Humanoid, Limb
from .stance import is_four_legged

__all__ = [
    "Humanoid",
    "Limb",
    "Pair",
    "bone_pairs",
    "humanoid",
    "is_four_legged",
    "paired",
    "parsed_bone_map",
    "with_roles",
]
