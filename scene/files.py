"""Opens motion files as Blender scenes, and saves them.

Scripts also get `takes` and `animations` from here, which list the open file's clips, and
`set_height`.
"""

import math
import os
from pathlib import Path

import bpy
import numpy as np

from ..core.errors import KeyposeError
from . import scaling
from .actions import unkeyed
from .actions.playing import holders
from .importers import readers
from .importers.readers import Dialect, retie_context
from .scaling import set_height
from .store.inventory import animations, armatures, takes
from .subjects.subject import Subject

__all__ = ["add", "animations", "armatures", "load", "retie_context", "save", "set_height", "takes"]

READERS = (*readers.READERS, ".blend")
UP_AXES = ("X", "Y", "Z", "-X", "-Y", "-Z")
BLEND_END = b"\xb1\xea\x92\x8f"  # of Zstandard's seek table, which is written last


def load(path: str | Path, dialect: Dialect | None = None, height: float = 0) -> list[str]:
    """Replace the open file with this one, at its own frame rate and range. Runs no scripts.

    With a `height` in metres, all in it is scaled so that its tallest figure stands that tall.
    Returns notes on what was assumed or left out.
    """
    path = checked(path, READERS)
    scaling.check(height)
    notes = open_file(path, dialect or Dialect())
    if height:
        scaling.set_tallest((obj for obj in bpy.data.objects if obj.users_scene), height)
    return notes


def open_file(path: Path, dialect: Dialect, fps: float | None = None) -> list[str]:
    """`load` for a checked path. What is no .blend can be read for another frame rate."""
    if path.suffix.lower() == ".blend":
        _open_blend(path)
        return []
    with readers.prepared(path, dialect, fps) as file:
        bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
        file.run()
    fit_scene(file.fps, [subject for subject, _ in takes()])
    return list(file.notes)


def add(path: str | Path, dialect: Dialect | None = None, height: float = 0) -> list[str]:
    """Add a motion file to the current scene, and make what it animates active. Returns notes.

    A scene with animation of its own keeps its frame rate and range, and the file its speed.
    `height` is as for `load`, and scales only what is added.
    """
    scaling.check(height)
    path, scene = checked(path, tuple(readers.READERS)), bpy.context.scene
    fps = scene.render.fps / scene.render.fps_base if is_animated(scene) else None
    with readers.prepared(path, dialect or Dialect(), fps) as file, unkeyed.all_kept():
        if bpy.context.mode != "OBJECT":
            bpy.ops.object.mode_set(mode="OBJECT")
        before = blocks()
        try:
            file.run()
            if height:
                scaling.set_tallest(set(bpy.data.objects) - before, height)
        except KeyposeError:
            bpy.data.batch_remove(blocks() - before)
            raise
        added = [subject for subject, _ in takes() if subject.obj not in before]
        if not fps and added:
            fit_scene(file.fps, added)
    objects = bpy.context.view_layer.objects
    shown = (subject.obj for subject in added if subject.obj.name in objects)
    objects.active = next(shown, objects.active)
    return list(file.notes)


def save(path: str | Path) -> None:
    """Write the open file, with its relative paths adjusted to the new folder."""
    path = Path(path).absolute()
    try:
        bpy.ops.wm.save_as_mainfile(filepath=str(path), copy=True, compress=True)
    except RuntimeError as error:
        raise KeyposeError("Blender cannot save the result: {}", str(error).strip()) from None
    if not _is_whole(path):
        raise KeyposeError("Blender saved only part of the result: the disk may be full")


def _is_whole(path: Path) -> bool:
    """Whether the file opens and has its end marker. Blender's save can miss a failed write."""
    try:
        with bpy.data.temp_data() as data, data.libraries.load(str(path)), path.open("rb") as file:
            file.seek(-len(BLEND_END), os.SEEK_END)
            return file.read() == BLEND_END
    except OSError:
        return False


def checked(path: str | Path, suffixes: tuple[str, ...]) -> Path:
    if Path(path).suffix.lower() not in suffixes:
        raise KeyposeError("Its name does not end in one of {}", ", ".join(suffixes))
    return Path(path).absolute()


def _open_blend(path: Path) -> None:
    with readers.explained():
        bpy.ops.wm.open_mainfile(filepath=str(path), load_ui=True, use_scripts=False)
    if bpy.context.mode == "EDIT_ARMATURE":
        bpy.ops.object.mode_set(mode="OBJECT")


def blocks() -> set[bpy.types.ID]:
    return set(bpy.data.user_map())


def is_animated(scene: bpy.types.Scene) -> bool:
    """Whether anything in the scene would play differently at another frame rate."""
    editor = scene.sequence_editor
    if editor and (editor.strips if bpy.app.version >= (4, 4) else editor.sequences):
        return True
    if scene.rigidbody_world or any(obj.particle_systems for obj in scene.objects):
        return True
    users, dependents = bpy.data.user_map(), set(bpy.data.actions) | set(bpy.data.cache_files)
    while more := {user for block in dependents for user in users.get(block, ())} - dependents:
        dependents |= more
    return scene in dependents


def fit_scene(fps: float, animated: list[Subject]) -> None:
    """Give the scene a frame rate, and the range of the actions that play."""
    scene = bpy.context.scene
    scene.render.fps = max(round(fps), 1)
    scene.render.fps_base = scene.render.fps / fps
    fit_range(animated)


def fit_range(animated: list[Subject]) -> None:
    """Give the scene the range of the actions that play."""
    scene = bpy.context.scene
    held = (holders(block) for subject in animated for block in subject.blocks)
    if ranges := [places[0].action.frame_range[:] for places in held if places]:
        scene.frame_start = math.floor(np.min(ranges) + 0.01)
        scene.frame_end = math.ceil(np.max(ranges) - 0.01)
        scene.frame_set(scene.frame_start)
