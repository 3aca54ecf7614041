"""Gives a figure a height, with all that belongs to it. No key changes.

Objects are scaled where nothing keys their placement. The others get a scaled empty as a parent.
"""

import json
import math
from collections.abc import Iterable
from numbers import Real

import bpy
from mathutils import Matrix, Vector

from ..core.errors import KeyposeError
from ..core.model.report import Report
from . import height, results, subjects
from .actions import clips, playing
from .store import characters, edit_state, inventory, records
from .subjects import inputs

PLACEMENT = ("location", "scale", "delta_location", "delta_scale")
LEAST, MOST = 0.001, 10_000  # in metres


def check(metres: float) -> None:
    """Zero, which leaves the size alone, is allowed."""
    if not isinstance(metres, Real) or (metres and not LEAST <= metres <= MOST):
        raise KeyposeError("The height must be from {} to {} metres", LEAST, MOST)


def set_height(obj: bpy.types.Object, metres: float) -> None:
    """Scale an armature about its place on the ground, with its meshes, props and targets."""
    check(metres)
    if obj.type != "ARMATURE":
        raise KeyposeError("Select an armature")
    if metres:
        top = _top(obj)
        pivot = Vector() if _is_placed_by_keys(top) else top.location.xy.to_3d()
        _scale(_character(obj), metres / _height(obj), pivot, obj.name)


def set_tallest(objects: Iterable[bpy.types.Object], metres: float) -> None:
    """Scale all these objects alike about the origin, so that the tallest figure has the height."""
    objects = list(objects)
    rigs = [obj for obj in objects if obj.type == "ARMATURE" and obj.data.bones]
    if not rigs:
        raise KeyposeError("It has no armature to give a height")
    tallest = max(list(filter(height.is_figure, rigs)) or rigs, key=_height)
    _scale(objects, metres / _height(tallest), Vector(), tallest.name)


def _height(obj: bpy.types.Object) -> float:
    bpy.context.view_layer.update()
    metres = height.of(obj) if obj.data.bones else 0
    if not 0 < metres < math.inf:
        raise KeyposeError('"{}" has no height to scale', obj.name)
    return metres


def _top(obj: bpy.types.Object) -> bpy.types.Object:
    return _top(obj.parent) if obj.parent else obj


def _character(rig: bpy.types.Object) -> set[bpy.types.Object]:
    """The rig, what it follows, what follows it and what was looped with it. No other rig."""
    members = {block for block in inputs.upstream(rig) if isinstance(block, bpy.types.Object)}
    members |= {obj for obj in bpy.context.scene.objects if rig in inputs.upstream(obj)}
    members |= {subject.obj for subject in characters.whole(rig)}
    rigs = {_top(obj) for obj in bpy.context.scene.objects if obj.pose} - {_top(rig)}
    seen_from = {"CAMERA", "LIGHT"}  # these may only be aimed at it
    return {obj for obj in members if _top(obj) not in rigs and obj.type not in seen_from} | {rig}


def _scale(objects: Iterable[bpy.types.Object], factor: float, pivot: Vector, name: str) -> None:
    tops = set(map(_top, objects))
    members = tops.union(*(top.children_recursive for top in tops))
    for linked in (top for top in tops if not top.is_editable):
        raise KeyposeError('"{}" is linked from another file, and cannot be scaled', linked.name)
    change = Matrix.Translation(pivot) @ Matrix.Scale(factor, 4) @ Matrix.Translation(-pivot)
    keyed = set(filter(_is_placed_by_keys, tops))
    for top in tops - keyed:
        top.location = change @ (top.location + top.delta_location) - top.delta_location
        top.scale *= factor
    if keyed:
        _hang(keyed, change, name)
    for obj in (member for member in members if member.is_editable):
        for constraint in obj.constraints:
            # The target hands its new scale on, and the object must not get it twice.
            if constraint.type == "CHILD_OF" and constraint.target in members:
                constraint.inverse_matrix = constraint.inverse_matrix @ change.inverted()
        if obj.type == "ARMATURE":
            obj[height.MARK] = True
    _scale_reports(members, factor)
    bpy.context.view_layer.update()


def _is_placed_by_keys(obj: bpy.types.Object) -> bool:
    """Whether a driver, or any action that it may be given, sets its location or scale."""
    data = obj.animation_data
    actions = {holder.action for holder in playing.holders(obj)} if data else set()
    actions |= {clip.action for rig, clip in inventory.animations() if rig == obj}
    sources = {results.source_of(clip).action for action in actions for clip in clips(action)}
    actions |= sources | {
        action
        for action in bpy.data.actions
        if any(results.source_of(clip).action in sources for clip in records.results_in(action))
    }
    curves = [curve for action in actions for clip in clips(action) for curve in clip.curves]
    return any(c.data_path in PLACEMENT for c in (*curves, *(data.drivers if data else ())))


def _hang(objects: set[bpy.types.Object], change: Matrix, name: str) -> None:
    parent = bpy.data.objects.new(f"{name}.scale", None)
    parent.matrix_basis = change
    for collection in {collection for obj in objects for collection in obj.users_collection}:
        if collection.is_editable and not collection.override_library:
            collection.objects.link(parent)
    if not parent.users_collection:
        bpy.context.scene.collection.objects.link(parent)
    for obj in objects:
        obj.parent = parent
        obj.matrix_parent_inverse.identity()


def _scale_reports(objects: set[bpy.types.Object], factor: float) -> None:
    """The errors are shares of the size, but the size, the speeds and the strides are lengths."""
    takes = [take for subject, take in inventory.takes() if subject.obj in objects]
    takes += [subject.clips() for obj in objects for subject in subjects.of(obj)]
    sources = {results.source_of(clip) for take in takes for clip in take.values()}
    for action in (action for action in bpy.data.actions if action.is_editable):
        for result in records.results_in(action):
            record, source = records.read(result), results.source_of(result)
            if record and record["version"] <= records.VERSION and source in sources:
                results.amend(result, report=_scaled(record["report"], factor))
                if settled := edit_state.read(result).report:
                    edit_state.amend(result, report=_scaled(settled, factor))


def _scaled(stored: str, factor: float) -> str:
    return json.dumps(Report.restored(json.loads(stored)).scaled(factor).stored())
