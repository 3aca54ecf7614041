"""Motion files as Blender scenes: opening one, finding its clips, and saving it."""

import math
import os
from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np

from ..core.errors import KeyposeError
from . import results, subjects
from .actions import Clip, Clips, clips, held_by, playing, stack, unkeyed
from .actions.playing import holders
from .importers import readers
from .store import records
from .subjects.armature import Armature
from .subjects.subject import Subject

Dialect = readers.Dialect
retie_context = readers.retie_context

READERS = (*readers.READERS, ".blend")
UP_AXES = ("X", "Y", "Z", "-X", "-Y", "-Z")
BLEND_END = b"\xb1\xea\x92\x8f"  # of Zstandard's seek table, which is written last


def load(path: str | Path, dialect: Dialect | None = None) -> list[str]:
    """Replace the open file with this one, at its own frame rate and range. Runs no scripts.

    Returns notes on what was assumed or left out.
    """
    path = _checked(path, READERS)
    if path.suffix.lower() == ".blend":
        _open_blend(path)
        return []
    with readers.prepared(path, dialect or Dialect()) as file:
        bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
        file.run()
    _fit_scene(file.fps, [subject for subject, _ in takes()])
    return list(file.notes)


def add(path: str | Path, dialect: Dialect | None = None) -> list[str]:
    """Add a motion file to the current scene, and make what it animates active. Returns notes.

    A scene with animation of its own keeps its frame rate and range, and the file its speed.
    """
    path, scene = _checked(path, tuple(readers.READERS)), bpy.context.scene
    fps = scene.render.fps / scene.render.fps_base if _is_animated(scene) else None
    with readers.prepared(path, dialect or Dialect(), fps) as file, unkeyed.all_kept():
        if bpy.context.mode != "OBJECT":
            bpy.ops.object.mode_set(mode="OBJECT")
        before = _blocks()
        try:
            file.run()
        except KeyposeError:
            bpy.data.batch_remove(_blocks() - before)
            raise
        added = [subject for subject, _ in takes() if subject.obj not in before]
        if not fps and added:
            _fit_scene(file.fps, added)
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
    """Blender's save can miss a failed write, whether that is the last one or not."""
    try:
        with bpy.data.temp_data() as data, data.libraries.load(str(path)), path.open("rb") as file:
            file.seek(-len(BLEND_END), os.SEEK_END)
            return file.read() == BLEND_END
    except OSError:
        return False


def broken_links() -> list[str]:
    """A sentence for each library that fails to give something that may be a rig or its motion."""
    data = bpy.data
    linked = (*data.collections, *data.objects, *data.armatures, *data.actions)
    lost = {block.library.filepath: block.name for block in linked if block.is_missing}
    return [
        f'The linked library "{path}" is missing, or no longer has "{name}"'
        for path, name in lost.items()
    ]


def libraries() -> list[str]:
    """The linked files that bear on the motion. Relative paths start in the file's folder."""
    data = bpy.data
    linked = (*data.collections, *data.objects, *data.armatures, *data.meshes, *data.actions)
    return sorted({block.library.filepath.removeprefix("//") for block in linked if block.library})


def armatures() -> list[bpy.types.Object]:
    return [obj for obj in bpy.data.objects if obj.type == "ARMATURE" and obj.users_scene]


def takes() -> list[tuple[Subject, Clips]]:
    """Every subject with each set of clips that it has. Armatures come first."""
    found: list[tuple[Subject, Clips]] = [
        (Armature(obj, (obj,)), {obj: clip}) for obj, clip in animations()
    ]
    objects = (obj for obj in bpy.data.objects if obj.users_scene and obj.type != "ARMATURE")
    for subject in subjects.distinct(each for obj in objects for each in subjects.of(obj)):
        for take in _takes_of(subject):
            own = replace(subject, blocks=tuple(take))
            if own.channels(take):
                found.append((own, take))
    return found


def _takes_of(subject: Subject) -> list[Clips]:
    """The clips that play, then those in the NLA, where tracks of one name play together."""
    found: dict[tuple[str, int] | None, Clips] = {None: subject.clips()}
    for block in subject.blocks:
        seen = {results.source_of(clip) for clip in [playing.current(block)] if clip}
        for track in block.animation_data.nla_tracks:
            for place, clip in enumerate(map(held_by, track.strips)):
                if clip and stack.is_detail(clip.action):
                    continue
                if clip and clip.curves and results.source_of(clip) not in seen:
                    seen.add(results.source_of(clip))
                    found.setdefault((track.name, place), {})[block] = clip
    return list(filter(None, found.values()))


def animations() -> list[tuple[bpy.types.Object, Clip]]:
    """Every clip with an armature that it is for. A source and its results count once."""
    rigs = armatures()
    found: dict[tuple[bpy.types.Object, Clip], Clip] = {}
    for obj in rigs:
        for clip in filter(None, map(held_by, holders(obj))):
            if clip.curves:
                found.setdefault((obj, results.source_of(clip)), clip)
    taken = {source for _, source in found}
    for action in _sources():
        for clip in clips(action):
            if clip not in taken and (obj := _best_fit(rigs, clip)):
                found[obj, clip] = clip
    return [(obj, clip) for (obj, _), clip in found.items()]


def unfitting() -> list[str]:
    """The names of the actions with bone curves that no armature holds, or has the bones for."""
    placed = {results.source_of(clip) for _, clip in animations()}
    return [
        action.name
        for action in _sources()
        if any(clip not in placed and _has_bone_curves(clip) for clip in clips(action))
    ]


def unassigned() -> list[str]:
    """The names of the other actions that nothing holds, so that it is unknown what they move."""
    return [
        action.name
        for action in _sources()
        if action.users == action.use_fake_user
        and any(clip.curves for clip in clips(action, None))
        and not any(map(_has_bone_curves, clips(action)))
    ]


def _sources() -> list[bpy.types.Action]:
    return [a for a in bpy.data.actions if not (records.results_in(a) or stack.is_detail(a))]


def _has_bone_curves(clip: Clip) -> bool:
    return any(curve.data_path.startswith("pose.bones") for curve in clip.curves)


def _best_fit(rigs: list[bpy.types.Object], clip: Clip) -> bpy.types.Object | None:
    """The armature with the most of the clip's bones. FBX names an action after its object."""
    animated = {curve.data_path.rpartition(".")[0] for curve in clip.curves}

    def fit(obj: bpy.types.Object) -> tuple[int, bool]:
        shared = sum(bone.path_from_id() in animated for bone in obj.pose.bones)
        return shared, clip.action.name.startswith(obj.name + "|")

    return max((obj for obj in rigs if obj.pose and fit(obj)[0]), key=fit, default=None)


def _checked(path: str | Path, suffixes: tuple[str, ...]) -> Path:
    if Path(path).suffix.lower() not in suffixes:
        raise KeyposeError("Its name does not end in one of {}", ", ".join(suffixes))
    return Path(path).absolute()


def _open_blend(path: Path) -> None:
    with readers.explained():
        bpy.ops.wm.open_mainfile(filepath=str(path), load_ui=True, use_scripts=False)
    if bpy.context.mode == "EDIT_ARMATURE":
        bpy.ops.object.mode_set(mode="OBJECT")


def _blocks() -> set[bpy.types.ID]:
    return set(bpy.data.user_map())


def _is_animated(scene: bpy.types.Scene) -> bool:
    """Whether anything in the scene would play differently at another frame rate."""
    editor = scene.sequence_editor
    if editor and (editor.strips if bpy.app.version >= (4, 4) else editor.sequences):
        return True
    if scene.rigidbody_world or any(obj.particle_systems for obj in scene.objects):
        return True
    users, found = bpy.data.user_map(), set(bpy.data.actions) | set(bpy.data.cache_files)
    while more := {user for block in found for user in users.get(block, ())} - found:
        found |= more
    return scene in found


def _fit_scene(fps: float, animated: list[Subject]) -> None:
    """Give the scene a frame rate, and the range of the actions that play."""
    scene = bpy.context.scene
    scene.render.fps = max(round(fps), 1)
    scene.render.fps_base = scene.render.fps / fps
    held = (holders(block) for subject in animated for block in subject.blocks)
    if ranges := [places[0].action.frame_range[:] for places in held if places]:
        scene.frame_start = math.floor(np.min(ranges) + 0.01)
        scene.frame_end = math.ceil(np.max(ranges) - 0.01)
        scene.frame_set(scene.frame_start)
