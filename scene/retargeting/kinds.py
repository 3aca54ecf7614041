"""Which kind of character an armature is."""

import bpy

from .characters import Character
from .constrained import Constrained
from .rigify import Rigify

# The most special first.
KINDS: tuple[type[Character], ...] = (
    Rigify,
    Constrained,
    Character,
)


def character_of(obj: bpy.types.Object) -> Character:
    return next(filter(None, (kind.find(obj) for kind in KINDS)))
