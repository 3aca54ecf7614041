"""Appends the results of many files to one, each with its source.

Blender walks the whole open file on each append, so appending file after file takes quadratic
time. The results are gathered in a tree instead, as in an external merge sort.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import bpy

from .. import files, results
from ..actions import clips, keys, stack
from ..actions.slots import SLOTTED
from ..assets.marking import as_no_edit, unmark, vacate
from ..store import cuts, records

FAN_IN = 48  # the files that are appended to one


@dataclass(frozen=True)
class ResultFile:
    path: Path
    names: dict[str, str]  # each result's new name, by the one that it has there
    armature: str  # the name of the first object that they play on
    fps: float


def combine(model: ResultFile, others: Sequence[ResultFile], path: str) -> None:
    """Save the model's file with the results of all. This replaces the open file."""
    with TemporaryDirectory() as folder:
        libraries = _libraries(others, model, Path(folder))
        files.load(model.path)
        _take_over(model, {name: bpy.data.actions[name] for name in model.names}, model)
        for action in bpy.data.actions[:]:  # the browser would show the assets twice
            unmark(action)
        for library in libraries:
            _append(library)
    files.save(path)


def _libraries(sources: Sequence[ResultFile], model: ResultFile, folder: Path) -> list[Path]:
    """A few new files with the actions. Blender copies all it writes to one, so none has all."""
    size = max(FAN_IN, -(-len(sources) // FAN_IN))
    groups = (sources[start : start + size] for start in range(0, len(sources), size))
    return [_gathered(group, model, folder) for group in groups]


def _gathered(sources: Sequence[ResultFile], model: ResultFile, folder: Path) -> Path:
    """A new file in the folder that holds only the actions."""
    if len(sources) > FAN_IN:
        libraries = _libraries(sources, model, folder)
        bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
        for library in libraries:
            _append(library)
    else:
        bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
        for source in sources:
            appended = _append(source.path, list(source.names))
            _take_over(source, dict(zip(source.names, appended, strict=True)), model)
    path = folder / f"{uuid4().hex}.blend"
    bpy.data.libraries.write(str(path), set(bpy.data.actions), path_remap="ABSOLUTE")
    return path


def _append(path: Path, names: list[str] | None = None) -> list[bpy.types.Action]:
    """The named actions with what they refer to, or else all, which then keep their names."""
    with bpy.data.libraries.load(str(path)) as (stored, loaded):
        loaded.actions = names or stored.actions
        if not names:
            vacate({*stored.actions})
    for action in loaded.actions:
        action.use_fake_user = True
    return list(loaded.actions)


def _take_over(source: ResultFile, by_name: dict[str, bpy.types.Action], model: ResultFile) -> None:
    """Give a file's results their new names, and the model's slot and frame rate."""
    names: dict[bpy.types.Action, str] = {}
    for old_name, action in by_name.items():
        name = source.names[old_name]
        names[action] = name
        for result in records.results_in(action):
            source_clip = results.source_of(result)
            names.setdefault(source_clip.action, name + cuts.SUFFIX)
            if take := cuts.take_of(source_clip):
                names.setdefault(take.action, f"{name} (take)")
            if detail := stack.detail_of(result):
                names.setdefault(detail.action, name + results.DETAIL)
    names = {action: name for action, name in names.items() if not action.library}
    with as_no_edit(*names):
        for action in names:  # one may hold the name that another is to get
            action.name = uuid4().hex
        vacate({*names.values()})
        for action, name in names.items():
            action.name, action.use_fake_user = name, True
            # Blender finds the slot of the next action that is assigned by the name of the last.
            for slot in action.slots if SLOTTED else ():
                if slot.identifier == f"OB{source.armature}" != f"OB{model.armature}":
                    slot.name_display = model.armature
    for action in names:
        unmark(action)
    if source.fps != model.fps:
        for action in by_name.values():
            _stretch(action, model.fps / source.fps)


def _stretch(action: bpy.types.Action, factor: float) -> None:
    """Scale the keys from the first frame. Their stamps still tell the source's frames."""
    start, end = action.frame_range
    for curve in (curve for clip in clips(action, None) for curve in clip.curves):
        for field in ("co", "handle_left", "handle_right"):
            points = keys.get(curve, field)
            points[:, 0] = start + factor * (points[:, 0] - start)
            curve.keyframe_points.foreach_set(field, points.ravel())
    if action.use_frame_range:
        action.frame_end = start + factor * (end - start)
