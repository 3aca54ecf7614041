"""What a body's feet and hands are called, whatever its bones are."""

import bpy
import numpy as np

from ..core.body.humanoid import humanoid, is_four_legged
from ..core.errors import KeyposeError
from ..core.model.rest import rest_world
from ..core.model.rig import Rig
from ..core.steps import Array
from ..scene.retargeting.constrained_skeleton import skeleton_of
from . import skeletons
from .cache import Cache
from .clips import source_of

FEET_AND_HANDS = ("Left Foot", "Right Foot", "Left Hand", "Right Hand")
FOUR_FEET = ("Left Hind Foot", "Right Hind Foot", "Left Front Foot", "Right Front Foot")
POSES = 16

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
        skeleton, world = _posed(obj)
        body = humanoid(skeleton, world)
    except KeyposeError:
        return {}
    labels = FOUR_FEET if is_four_legged(body, world) else FEET_AND_HANDS
    names = {}
    for limb, label in zip((*body.legs, *body.arms), labels, strict=True):
        # A foot may hang from a root, and not from its shin.
        joints = np.flatnonzero(skeleton.subtree[[limb.lower, limb.end]].any(0))
        below = {skeleton.names[joint] for joint in joints}
        # Two rows on one limb are told apart by their bones.
        if len(on_limb := below.intersection(bones)) == 1:
            names[on_limb.pop()] = label
    return names


def _posed(obj: bpy.types.Object) -> tuple[Rig, Array]:
    """A capture in some of its poses, as its rest pose may say nothing. A control rig at rest."""
    if rig := skeletons.predicted_rig(obj):
        source = source_of(obj)
        first, last = source.action.curve_frame_range
        frames = np.linspace(first, last, POSES)
        return rig, skeletons.source_ghost.world(obj, source, frames)
    skeleton = skeleton_of(obj)
    return skeleton, rest_world(skeleton)
