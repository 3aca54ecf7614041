"""What can be animated. Each module here that defines a `Subject` adds a kind."""

from collections.abc import Iterable
from functools import cache
from importlib import import_module
from pkgutil import iter_modules

import bpy

from ...core.errors import KeyposeError
from ...core.messages import Message, listed
from ..actions import playing
from .subject import Subject


@cache
def _kinds() -> list[type[Subject]]:
    modules = [import_module(f".{module.name}", __name__) for module in iter_modules(__path__)]
    classes = {kind for m in modules for kind in vars(m).values() if isinstance(kind, type)}
    return sorted(
        (k for k in classes if issubclass(k, Subject) and k is not Subject), key=lambda k: k.rank
    )


def of(obj: bpy.types.Object) -> list[Subject]:
    """What is animated of the object and its data. The first is the one that the panel shows."""
    return distinct(filter(None, (kind.find(obj) for kind in _kinds())))


def with_companions(obj: bpy.types.Object) -> list[Subject]:
    subjects = of(obj)
    return distinct([*subjects, *(other for subject in subjects for other in subject.companions())])


def distinct(subjects: Iterable[Subject]) -> list[Subject]:
    """Without those whose blocks an earlier one has."""
    unique = []
    taken: set[bpy.types.ID] = set()
    for subject in subjects:
        if not taken.issuperset(subject.blocks):
            unique.append(subject)
            taken.update(subject.blocks)
    return unique


def lead(obj: bpy.types.Object | None) -> Subject:
    """The object's first subject that can be reduced. If it has none, the error says why."""
    if obj is None:
        raise KeyposeError(playing.no_action(obj))
    if reason := playing.missing(obj) or playing.missing(obj.data):
        raise KeyposeError(reason)
    reasons = []
    for subject in of(obj):
        if (reason := subject.obstacle()) is None:
            return subject
        reasons.append(reason)
    raise KeyposeError(reasons[0] if reasons else _why_still(obj))


def _why_still(obj: bpy.types.Object) -> Message:
    """The message for an object with no keys. It names the animated objects that it follows."""
    owners = [obj, *(obj.pose.bones if obj.pose else ())]
    targets = [getattr(c, "target", None) for owner in owners for c in owner.constraints]
    keyed = set()
    for target in (obj.parent, *targets):
        leader = target
        while leader and not playing.holders(leader):
            leader = leader.parent
        if leader:
            keyed.add(leader.name)
    if not keyed:
        return playing.no_action(obj)
    return Message(
        '"{}" has no keys of its own. Select what it follows: {}', obj.name, listed(keyed)
    )
