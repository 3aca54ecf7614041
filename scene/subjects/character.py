"""A character: a rig with what it carries and what it follows, such as props and IK targets."""

import bpy
import numpy as np

from ..actions import Clips, keys
from . import distinct, inputs, joints, of
from .armature import Armature
from .objects import SOLID, Objects
from .subject import Subject

# Their errors add up, so a rig and each object that moves it or rides on it share the tolerance.
RIG_SHARE, LESSER_SHARE = 0.75, 0.25


def drivers_of(subject: Subject) -> list[Subject]:
    """The other animated subjects that move it, through parents, constraints and drivers."""
    followed = inputs.upstream(*subject.objects())
    objects = sorted((b for b in followed if isinstance(b, bpy.types.Object)), key=lambda b: b.name)
    candidates = (other for obj in objects for other in of(obj))
    drivers = (other for other in candidates if followed.intersection(other.blocks))
    return distinct([subject, *drivers])[1:]


def followers_of(subject: Subject) -> list[Subject]:
    """The other animated subjects that it moves."""
    objects = (obj for obj in bpy.context.scene.objects if of(obj))
    moved = (obj for obj in objects if inputs.upstream(obj).intersection(subject.blocks))
    return distinct([subject, *(other for obj in moved for other in of(obj))])[1:]


def members(subject: Subject) -> list[Subject]:
    """The animated subjects of its character, the rig first, without other rigs and cameras."""
    related = [subject, *drivers_of(subject), *followers_of(subject)]
    rig = next((other for other in related if other.is_skeleton), subject)
    parts = [*drivers_of(rig), *followers_of(rig), *rig.companions()]
    parts = [part for part in parts if not part.is_skeleton and part.obj.type != "CAMERA"]
    return distinct([rig, *parts, subject])


def moved_by(subject: Subject) -> list[Subject]:
    """The rigs and objects that it moves, animated or not.

    A rig's props are left out, since they are measured with the rig.
    """
    moved: list[Subject] = []
    for obj in set(bpy.context.scene.objects).difference(subject.objects()):
        is_seen = obj.type == "ARMATURE" or (obj.type in SOLID and not subject.is_skeleton)
        if is_seen and inputs.upstream(obj).intersection(subject.blocks):
            if obj.type == "ARMATURE":
                moved += [Armature.find(obj) or Armature(obj, ())] if obj.data.bones else []
            elif not joints.armature_of(obj):
                moved.append(Objects.find(obj) or Objects(obj, (), (obj,)))
    return sorted(moved, key=lambda follower: follower.obj.name)


def allowance(subject: Subject, clips: Clips) -> float:
    """The share of the tolerance that its fit starts with. Playback may show that it needs less."""
    if isinstance(subject, Objects) and subject.body_size():
        return min(LESSER_SHARE, subject.own_size(clips) / subject.size(clips))
    if not isinstance(subject, Armature | Objects):
        return 1  # `ShapeKeys.size` is already reduced to their share
    related = drivers_of(subject) + (followers_of(subject) if subject.is_skeleton else [])
    adds_errors = (other for other in related if isinstance(other, Armature | Objects))
    return RIG_SHARE if any(map(_moves, adds_errors)) else 1


def _moves(subject: Subject) -> bool:
    """Whether any curve changes. Importers give constant keys to objects that stand still."""
    curves = (curve for clip in subject.clips().values() for curve in clip.curves)
    return any(np.diff(keys.positions(curve)[:, 1]).any() for curve in curves)
