"""Actions: their slots and keyframes, read as a motion and written from key poses."""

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
