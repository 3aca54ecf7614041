"""Blender's animation data: actions, slots, keys and the NLA, and where they play."""

from .slots import Clip, Clips, clips, hand_to, held_by, is_selected, set_selected, stored_clip

__all__ = [
    "Clip",
    "Clips",
    "clips",
    "hand_to",
    "held_by",
    "is_selected",
    "set_selected",
    "stored_clip",
]
