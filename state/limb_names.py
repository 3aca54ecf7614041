"""What a body's feet and hands are called, whatever its bones are."""

import bpy
import numpy as np

from ..core.body.humanoid import humanoid, is_four_legged
from ..core.errors import KeyposeError
from ..core.model.rest import rest_world
from ..scene.retargeting.constrained_skeleton import skeleton_of
from .cache import Cache

FEET_AND_HANDS = ("Left Foot", "Right Foot", "Left Hand", "Right Hand")
FOUR_FEET = ("Left Hind Foot", "Right Hind Foot", "Left Front Foot", "Right Front Foot")

_names: Cache[dict[str, str]] = Cache()


def of(obj: bpy.types.Object, bones: tuple[str, ...]) -> dict[str, str]:
    """The limb that each of these bones ends. Bones that end no known limb are left out."""
    if obj.type != "ARMATURE":
        return {}
    # The armature is not watched, since Blender reports selecting a bone as a change.
    request = obj.data.session_uid, len(obj.data.bones), bones
    return _names.fetch((), request, lambda: _find(obj, bones))


def _find(obj: bpy.types.Object, bones: tuple[str, ...]) -> dict[str, str]:
    try:
        skeleton = skeleton_of(obj)
        body = humanoid(skeleton)
    except KeyposeError:
        return {}
    labels = FOUR_FEET if is_four_legged(body, rest_world(skeleton)) else FEET_AND_HANDS
    names = {}
    for limb, label in zip((*body.legs, *body.arms), labels, strict=True):
        below = {skeleton.names[joint] for joint in np.flatnonzero(skeleton.subtree[limb.lower])}
        # Two rows on one limb are told apart by their bones.
        if len(on_limb := below.intersection(bones)) == 1:
            names[on_limb.pop()] = label
    return names
