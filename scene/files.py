"""Motion files as Blender scenes: opening one, finding its clips, and saving it."""

import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

import addon_utils
import bpy
import numpy as np

from ..core.errors import KeyposeError
from . import bvh, keys, results
from .actions import Clip, clips, held_by

USUAL_RATES = (24, 25, 30, 50, 60, 120)


def load(path: str | Path) -> None:
    """Replace the open file with this one, at its own frame rate and range. Runs no scripts."""
    path = Path(path).absolute()
    if path.suffix.lower() not in READERS:
        raise KeyposeError(f"Its name does not end in one of {', '.join(READERS)}")
    try:
        READERS[path.suffix.lower()](path)
    except RuntimeError as error:
        # An importer's own exception arrives as the text of its traceback.
        lines = str(error).partition("\nLocation:")[0].strip().splitlines()
        cause = lines[-1].removeprefix("Error: ")
        raise KeyposeError(f"Blender cannot read it: {cause}") from None


def retie_context() -> None:
    """Call this after a change of file, before Blender's glTF importer or exporter runs.

    In Blender 4.3, reading the layer collection, as Rigify does, ties the context to a scene. Those
    two then write to that scene even if it went with an earlier file. Reading again renews the tie.
    """
    _ = bpy.context.layer_collection


def save(path: str | Path) -> None:
    """Write the open file, with its relative paths adjusted to the new folder."""
    try:
        bpy.ops.wm.save_as_mainfile(filepath=str(Path(path).absolute()), copy=True, compress=True)
    except RuntimeError as error:
        raise KeyposeError(f"Blender cannot save the result: {str(error).strip()}") from None


def armatures() -> list[bpy.types.Object]:
    return [obj for obj in bpy.data.objects if obj.type == "ARMATURE" and obj.users_scene]


def holders(obj: bpy.types.Object) -> list[bpy.types.AnimData | bpy.types.NlaStrip]:
    """The places where the armature has an action: its own first, then its NLA strips."""
    data = obj.animation_data
    places = [data, *(s for track in data.nla_tracks for s in track.strips)] if data else []
    return [place for place in places if place.action]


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
        # A result's other slots are copies of its source's.
        if not any(map(results.is_result, clips(action))):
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


def _import_bvh(path: Path) -> None:
    text = bvh.tidy(path.read_text(encoding="utf-8-sig", errors="backslashreplace"))
    _clear("io_anim_bvh")
    with tempfile.TemporaryDirectory() as folder:
        # The importer names the armature and the action after the file.
        copy = Path(folder, path.stem.encode(errors="replace").decode() + ".bvh")
        copy.write_text(text, encoding="utf-8")
        bpy.ops.import_anim.bvh(filepath=str(copy), update_scene_fps=True)
    render = bpy.context.scene.render
    if math.isclose(render.fps_base, 1, abs_tol=5e-4):  # 0.00833 s means 120 frames a second
        render.fps_base = 1
    _fit_range()


def _import_fbx(path: Path) -> None:
    _clear("io_scene_fbx")
    bpy.ops.import_scene.fbx(filepath=str(path))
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
    for _, clip in animations():
        yield max(clip.curves, key=lambda curve: len(curve.keyframe_points))


def _clear(importer: str) -> None:
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    retie_context()
    if not addon_utils.check(importer)[1]:
        addon_utils.enable(importer)


def _fit_range() -> None:
    """Importers leave the scene's range alone. It becomes that of the actions that play."""
    playing = [places[0].action for places in map(holders, armatures()) if places]
    if ranges := [action.frame_range[:] for action in playing]:
        scene = bpy.context.scene
        scene.frame_start = math.floor(np.min(ranges) + 0.01)
        scene.frame_end = math.ceil(np.max(ranges) - 0.01)
        scene.frame_set(scene.frame_start)


READERS = {
    ".bvh": _import_bvh,
    ".fbx": _import_fbx,
    ".glb": _import_gltf,
    ".gltf": _import_gltf,
    ".blend": _open_blend,
}
