"""Reads the captures of motion files into arrays, so that nothing of a file stays in Blender."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import bpy

from ...core.errors import KeyposeError
from ...core.messages import Message
from ...core.options import Options
from ...core.steps import finish
from .. import files, results
from ..actions import Clip, playing, unkeyed
from ..importers import readers
from ..importers.readers import Dialect
from ..store import inventory
from . import captures
from .captures import Capture


@dataclass
class MotionFile:
    path: Path
    clips: int = 0  # how many it has, with those that cannot be read
    captures: list[Capture] = field(default_factory=list)  # each at the file's own rate
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    markers: list[tuple[float, str]] = field(default_factory=list)

    def fail(self, origin: list[str], error: KeyposeError) -> None:
        """Among several clips, the failure says which."""
        where = Message('"{}" on "{}": {}', origin[-1], origin[0], error.message)
        self.failures.append(where if self.clips > 1 else error.message)


def read(path: Path, dialect: Dialect, options: Options) -> MotionFile:
    """Of a BVH, FBX or glTF file. The open file is left as it was."""
    with _imported(path, dialect) as (file, blocks):
        rigs = [obj for obj in inventory.armatures() if obj in blocks]
        takes = [(obj, clip) for obj, clip in inventory.animations(rigs) if clip.action in blocks]
        return _read(MotionFile(path, notes=list(file.notes)), takes, options, file.fps)


def read_open(path: Path, options: Options) -> MotionFile:
    """Of the open file, which was loaded from this path."""
    scene = bpy.context.scene
    markers = [(m.frame, m.name) for m in scene.timeline_markers if not m.camera]
    fps = scene.render.fps / scene.render.fps_base
    return _read(MotionFile(path, markers=markers), inventory.animations(), options, fps)


def _read(
    file: MotionFile, takes: list[tuple[bpy.types.Object, Clip]], options: Options, fps: float
) -> MotionFile:
    if not takes:
        raise KeyposeError("No armature has an action")
    file.clips = len(takes)
    for obj, clip in takes:
        try:
            with ExitStack() as undo:
                if clip != playing.current(obj) or playing.strip_of(obj):
                    undo.enter_context(playing.solo(obj, clip))
                capture = finish(captures.of(obj, options))
            file.captures.append(replace(capture, motion=replace(capture.motion, fps=fps)))
        except KeyposeError as error:
            file.fail([obj.name, results.source_of(clip).action.name], error)
    return file


@contextmanager
def _imported(path: Path, dialect: Dialect) -> Iterator[tuple[readers.Import, set[bpy.types.ID]]]:
    """The file's data-blocks, which are removed afterwards. The selection and mode come back."""
    path = files.checked(path, tuple(readers.READERS))
    objects = bpy.context.view_layer.objects
    active, selected = objects.active, objects.selected[:]
    mode = active.mode if active else "OBJECT"
    with readers.prepared(path, dialect) as file, unkeyed.all_kept():
        if mode != "OBJECT":
            bpy.ops.object.mode_set(mode="OBJECT")
        before = files.blocks()
        try:
            file.run()
            yield file, files.blocks() - before
        finally:
            bpy.data.batch_remove(files.blocks() - before)
            bpy.context.view_layer.update()
            for obj in selected:
                obj.select_set(True)
            objects.active = active
            if mode != "OBJECT":
                bpy.ops.object.mode_set(mode=mode)
