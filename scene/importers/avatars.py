"""Gives an imported VRM avatar its bones' roles, and the heading of every other character."""

import json
from collections.abc import Iterable
from math import pi

import bpy
from mathutils import Matrix

PROPERTY = "_keypose_roles"  # on the armature's data
VERSION = 1


def adopt(objects: Iterable[bpy.types.Object], roles: dict[str, str], turn_round: bool) -> None:
    for obj in objects:
        if obj.type == "ARMATURE" and roles:
            obj.data[PROPERTY] = json.dumps({"version": VERSION, "roles": roles})
        if turn_round and not obj.parent:
            obj.matrix_basis = Matrix.Rotation(pi, 4, "Z") @ obj.matrix_basis


def roles_of(obj: bpy.types.Object) -> dict[str, str]:
    """By the names that the bones had in the file."""
    stored = json.loads(obj.data.get(PROPERTY, "{}"))
    return dict(stored["roles"]) if stored.get("version") == VERSION else {}
