"""Motion files as Blender scenes: opening one, finding its clips, and saving it."""

import math
import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import addon_utils
import bpy
import numpy as np

from ..core.errors import KeyposeError
from ..formats import bvh
from . import playing, records, results, subjects
from .actions import Clip, Clips, clips, held_by, keys, stack
from .playing import holders
from .subjects.armature import Armature
from .subjects.subject import Subject

USUAL_RATES = (24, 25, 30, 50, 60, 120)
UP_AXES = ("X", "Y", "Z", "-X", "-Y", "-Z")
BINARY_FBX = b"Kaydara FBX Binary  \0\x1a\0"  # its version follows
OLDEST_ADDON_FBX = 7100
BLEND_END = b"\xb1\xea\x92\x8f"  # of Zstandard's seek table, which is written last


@dataclass(frozen=True)
class Dialect:
    """What a BVH does not say about itself."""

    up: str = "Y"
    encoding: str = "utf-8"


def load(path: str | Path, dialect: Dialect | None = None) -> list[str]:
    """Replace the open file with this one, at its own frame rate and range. Runs no scripts.

    Returns notes on what was assumed or left out.
    """
    path = Path(path).absolute()
    suffix = path.suffix.lower()
    if suffix not in READERS:
        raise KeyposeError("Its name does not end in one of {}", ", ".join(READERS))
    more = [dialect or Dialect()] if suffix == ".bvh" else []
    try:
        return READERS[suffix](path, *more) or []
    except RuntimeError as error:
        # An importer's own exception arrives as the text of its traceback.
        lines = str(error).partition("\nLocation:")[0].strip().splitlines()
        cause = lines[-1].removeprefix("Error: ")
        raise KeyposeError("Blender cannot read it: {}", cause) from None


def retie_context() -> None:
    """Call this after a change of file, before Blender's glTF importer or exporter runs.

    In Blender 4.3, reading the layer collection, as Rigify does, ties the context to a scene. Those
    two then write to that scene even if it went with an earlier file. Reading again renews the tie.
    """
    _ = bpy.context.layer_collection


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
    for action in bpy.data.actions:
        if not (records.results_in(action) or stack.is_detail(action)):
            for clip in clips(action):
                if clip not in taken and (obj := _best_fit(rigs, clip)):
                    found[obj, clip] = clip
    return [(obj, clip) for (obj, _), clip in found.items()]


def _best_fit(rigs: list[bpy.types.Object], clip: Clip) -> bpy.types.Object | None:
    """The armature with the most of the clip's bones. FBX names an action after its object."""
    animated = {curve.data_path.rpartition(".")[0] for curve in clip.curves}

    def fit(obj: bpy.types.Object) -> tuple[int, bool]:
        shared = sum(bone.path_from_id() in animated for bone in obj.pose.bones)
        return shared, clip.action.name.startswith(obj.name + "|")

    return max((obj for obj in rigs if obj.pose and fit(obj)[0]), key=fit, default=None)


def _open_blend(path: Path) -> None:
    bpy.ops.wm.open_mainfile(filepath=str(path), load_ui=True, use_scripts=False)
    if bpy.context.mode == "EDIT_ARMATURE":
        bpy.ops.object.mode_set(mode="OBJECT")


def _import_bvh(path: Path, dialect: Dialect) -> list[str]:
    try:
        text, notes = bvh.tidy(path.read_text(encoding=dialect.encoding))
    except UnicodeError:
        raise KeyposeError(
            "It is not {} text: name its encoding with --encoding, "
            "such as shift_jis, gbk, cp1252 or utf-16",
            dialect.encoding,
        ) from None
    _clear("io_anim_bvh")
    with tempfile.TemporaryDirectory() as folder:
        # The importer names the armature and the action after the file.
        copy = Path(folder, path.stem.encode(errors="replace").decode() + ".bvh")
        copy.write_text(text, encoding="utf-8")
        axes = {"axis_up": dialect.up, "axis_forward": "Y" if "Z" in dialect.up else "-Z"}
        bpy.ops.import_anim.bvh(filepath=str(copy), update_scene_fps=True, **axes)
    render = bpy.context.scene.render
    if math.isclose(render.fps_base, 1, abs_tol=5e-4):  # 0.00833 s means 120 frames a second
        render.fps_base = 1
    _fit_range()
    return notes


def _import_fbx(path: Path) -> None:
    """The add-on, which every Blender has, reads all but ASCII and old files."""
    with path.open("rb") as file:
        kind, version = file.read(len(BINARY_FBX)), int.from_bytes(file.read(4), "little")
    _clear("io_scene_fbx")
    if kind == BINARY_FBX and version >= OLDEST_ADDON_FBX:
        bpy.ops.import_scene.fbx(filepath=str(path))
    elif "fbx_import" in dir(bpy.ops.wm):
        bpy.ops.wm.fbx_import(filepath=str(path))
    else:
        raise KeyposeError("Blender cannot read it: before 4.5, it needs binary FBX 7.1 or later")
    _fit_range()


def _import_gltf(path: Path, rate: int | None = None) -> None:
    """glTF counts in seconds, so its frame rate only shows once the keys are in."""
    _clear("io_scene_gltf2")
    render = bpy.context.scene.render
    render.fps = rate or USUAL_RATES[0]
    bpy.ops.import_scene.gltf(filepath=str(path), disable_bone_shape=True)
    if not rate and (rate := _rate_of_keys(render.fps)) != render.fps:
        _import_gltf(path, rate)
    _fit_range()


def _rate_of_keys(fps: int) -> int:
    """The lowest usual rate that puts most keys on whole frames, or else that of their spacing."""
    seconds = [np.unique(keys.get(curve, "co")[:, 0]) / fps for curve in _longest_curves()]
    steps = np.concatenate([[], *map(np.diff, seconds)])
    if not len(steps):
        return fps
    times = np.concatenate(seconds)
    for rate in USUAL_RATES:
        if np.mean(abs(times * rate - np.round(times * rate)) < 0.05) > 0.75:
            return rate
    return int(np.clip(round(1 / np.median(steps)), fps, 1000))


def _longest_curves() -> Iterator[bpy.types.FCurve]:
    for clip in (clip for _, take in takes() for clip in take.values()):
        yield max(clip.curves, key=lambda curve: len(curve.keyframe_points))


def _clear(importer: str) -> None:
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    retie_context()
    if not addon_utils.check(importer)[1]:
        addon_utils.enable(importer)


def _fit_range() -> None:
    """Importers leave the scene's range alone. It becomes that of the actions that play."""
    animated = (holders(block) for subject, _ in takes() for block in subject.blocks)
    if ranges := [places[0].action.frame_range[:] for places in animated if places]:
        scene = bpy.context.scene
        scene.frame_start = math.floor(np.min(ranges) + 0.01)
        scene.frame_end = math.ceil(np.max(ranges) - 0.01)
        scene.frame_set(scene.frame_start)


READERS: dict[str, Callable[..., list[str] | None]] = {
    ".bvh": _import_bvh,
    ".fbx": _import_fbx,
    ".glb": _import_gltf,
    ".gltf": _import_gltf,
    ".blend": _open_blend,
}
