"""Points the 3D views at some objects."""

import math
from collections.abc import Iterable, Iterator

import bpy
from mathutils import Vector

FILM = 72  # in millimetres: the width of a viewport's sensor
MARGIN = 1.6  # the joints end below the crown, and headers cover the top of the view
NEAREST, FURTHEST = 0.01, 20  # the clip range that is needed, in distances to the objects
DEEPEST = 1e6  # the largest ratio of the clip range's ends at which surfaces do not flicker


def frame(objects: Iterable[bpy.types.Object]) -> None:
    """Unlike Frame Selected, this needs no selection, and sees to the clip range too."""
    bpy.context.view_layer.update()
    points = [point for obj in objects if obj.visible_get() for point in _points(obj)]
    if not points:
        return
    low, high = (Vector(map(end, zip(*points, strict=True))) for end in (min, max))
    if not 0 < (radius := (high - low).length / 2) < math.inf:
        return
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            if area.type == "VIEW_3D":
                _look_at(area, (low + high) / 2, radius)


def _points(obj: bpy.types.Object) -> Iterator[Vector]:
    """An armature's own box is no use, as importers make up long tails."""
    shown = obj.evaluated_get(bpy.context.evaluated_depsgraph_get())
    if obj.pose:
        from ..scene.subjects import tails

        bones = zip(tails.measured_bones(obj), tails.in_body(obj), strict=True)
        local = [shown.pose.bones[bone.name].head for bone, is_in_body in bones if is_in_body]
    else:
        local = [] if obj.type == "EMPTY" else list(map(Vector, shown.bound_box))
    return (shown.matrix_world @ point for point in local)


def _look_at(area: bpy.types.Area, centre: Vector, radius: float) -> None:
    space = area.spaces.active
    narrowness = min(area.width, area.height) / max(area.width, area.height, 1)
    half_angle = math.atan(FILM / 2 / space.lens * (narrowness or 1))
    distance = MARGIN * radius / math.sin(half_angle)
    if space.region_3d.view_perspective == "CAMERA":
        return  # the user is looking at a shot
    for view in space.region_quadviews or [space.region_3d]:
        view.view_location, view.view_distance = centre, distance
    far = max(space.clip_end, FURTHEST * distance)
    space.clip_start = min(max(space.clip_start, far / DEEPEST), NEAREST * distance)
    space.clip_end = min(far, space.clip_start * DEEPEST)
    area.tag_redraw()
