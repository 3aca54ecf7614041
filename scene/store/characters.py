"""Which subjects are looped, moved and retimed together."""

from collections.abc import Container, Iterable

import bpy
import numpy as np

from ...core.errors import KeyposeError
from ...core.model.report import CycleSpan
from .. import results, subjects
from ..actions import playing
from ..subjects.character import drivers_of, members
from ..subjects.ensemble import Ensemble
from ..subjects.objects import Objects
from ..subjects.subject import Subject
from . import pairing


def whole(obj: bpy.types.Object, selected: Iterable[bpy.types.Object] = ()) -> list[Subject]:
    """The object's subjects, and for a rig the rest of its character and any `selected` props."""
    lead_subjects = subjects.with_companions(obj)
    if not (lead_subjects and lead_subjects[0].is_skeleton):
        return lead_subjects
    beside = [subject for other in selected for subject in subjects.of(other)]
    return subjects.distinct([*lead_subjects, *_character(lead_subjects[0], beside)])


def on_same_course(subject: Subject) -> list[Subject]:
    """The subjects that were looped or put in place with this one, such as an unparented prop."""
    course = _course(subject)
    objects = bpy.context.scene.objects if course else ()
    others = (other for obj in objects for other in subjects.of(obj) if _course(other) == course)
    return subjects.distinct([subject, *others])[1:]


def as_one(
    subject: Subject, selected: Iterable[Subject] = (), taken: Container[bpy.types.ID] = ()
) -> Subject:
    """An armature, its character's objects and the `selected` free ones, as a single subject.

    Blocks that are `taken` go with another rig, such as a prop that is handed over.
    """
    if not subject.is_skeleton:
        return subject
    others = _character(subject, selected)
    objects = [o for o in others if isinstance(o, Objects) and _in_time(o, subject)]
    drivers = drivers_of(subject)
    followed = [other for other in objects if other in drivers]
    props = [other for other in objects if other not in drivers and not other.obstacle()]
    props = [prop for prop in props if prop.blocks[0] not in taken]
    for shared in (other.obj.name for other in followed if other.blocks[0] in taken):
        raise KeyposeError('Several rigs follow "{}": give each its own copy', shared)
    return Ensemble.of(subject, followed, props) if followed or props else subject


def _character(rig: Subject, selected: Iterable[Subject]) -> list[Subject]:
    free = (other for other in selected if not _is_another_rigs(other, rig))
    everything = subjects.distinct([*members(rig), *on_same_course(rig), *free])
    return [subject for subject in everything if subject.clips()]


def _course(subject: Subject) -> CycleSpan | None:
    shown = (pairing.shown_or_aside(block, clip) for block, clip in subject.clips().items())
    return next(filter(None, map(results.course_of, shown)), None)


def _is_another_rigs(subject: Subject, rig: Subject) -> bool:
    lead = members(subject)[0]
    return lead.is_skeleton and lead != rig


def _in_time(subject: Subject, rig: Subject) -> bool:
    """Whether their actions count frames alike, wherever the NLA has put them."""
    frames = np.arange(2.0)
    wanted = playing.scene_frames(rig.obj, frames)
    return all(np.allclose(playing.scene_frames(b, frames), wanted) for b in subject.clips())
