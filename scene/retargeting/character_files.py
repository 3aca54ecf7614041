"""Opens the file of a character, and finds the one armature that is meant."""

from pathlib import Path

import bpy

from ...core.body.humanoid import humanoid, is_four_legged
from ...core.errors import KeyposeError
from ...core.messages import listed
from ...core.model.rest import rest_world
from .. import files
from ..importers import readers
from ..store import inventory
from ..subjects.tails import skinned_meshes
from . import flow
from .kinds import character_of


def load(path: Path, fps: float | None = None) -> list[str]:
    """Replace the open file, and return notes. A .blend keeps its frame rate, whatever `fps` is."""
    path = files.checked(path, (".blend", *readers.CHARACTER_READERS))
    return files.open_file(path, readers.Dialect(), fps)


def find(is_mapped: bool = False) -> bpy.types.Object:
    """The scene's humanoid. With a bone map, its roles need not be recognised.

    Of several, those with a skin count, and a Rigify rig counts before its metarig.
    """
    if broken := inventory.broken_links():
        raise KeyposeError("{}", broken[0])
    rigs = [obj for obj in bpy.context.scene.objects if obj.type == "ARMATURE"]
    if not rigs:
        raise KeyposeError("It has no armature")
    refusals = {rig: _refusal(rig) for rig in rigs}
    rigs = [rig for rig in rigs if not refusals[rig]] or rigs
    rigs = [rig for rig in rigs if skinned_meshes(rig)] or rigs
    rigs = [rig for rig in rigs if "rig_id" in rig.data] or rigs
    if (refusal := refusals[rigs[0]]) and not is_mapped:
        raise KeyposeError("It has no humanoid armature. {}", refusal.message)
    if len(rigs) > 1:
        names = listed({rig.name for rig in rigs})
        raise KeyposeError("Several armatures could be the character: {}", names)
    flow.check_character(rigs[0])
    return rigs[0]


def _refusal(rig: bpy.types.Object) -> KeyposeError | None:
    """Why the armature is no humanoid."""
    try:
        if not (rig.pose and rig.pose.bones):
            raise KeyposeError("The armature has no bones")
        character = character_of(rig)
        skeleton = character.skeleton()
        if is_four_legged(character.roles(skeleton) or humanoid(skeleton), rest_world(skeleton)):
            raise KeyposeError('"{}" goes on four legs', rig.name)
    except KeyposeError as error:
        return error
    return None
