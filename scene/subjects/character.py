"""A character: a rig with what it carries and what it follows, such as props and IK targets."""

import bpy

from . import distinct, inputs, of
from .subject import Subject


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
    """The animated subjects of its character, the rig first. Other rigs and cameras are none."""
    related = [subject, *drivers_of(subject), *followers_of(subject)]
    rig = next((other for other in related if other.is_skeleton), subject)
    parts = [*drivers_of(rig), *followers_of(rig), *rig.companions()]
    parts = [part for part in parts if not part.is_skeleton and part.obj.type != "CAMERA"]
    return distinct([rig, *parts, subject])
