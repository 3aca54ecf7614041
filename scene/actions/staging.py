"""The one way to have Blender play objects and to read what it evaluates.

The objects are linked into a temporary scene, the stage, whose frame is set for each time. That
leaves the user's frame alone, and evaluates none of their other meshes and simulations.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import bpy
import numpy as np

from ...core.steps import Array
from . import playing
from .slots import Clips


@contextmanager
def alone(clips: Clips) -> Iterator[None]:
    """Each block plays just its clip and that clip's detail layer, for the time being."""
    with ExitStack() as undo:
        for block, clip in clips.items():
            undo.enter_context(playing.solo(block, clip))
        yield


@contextmanager
def stage(objects: list[bpy.types.Object]) -> Iterator[bpy.types.Scene]:
    """A temporary scene with just these objects, visible and in Pose Position."""
    scene = bpy.data.scenes.new("Keypose")
    try:
        scene.render.fps = bpy.context.scene.render.fps
        scene.render.fps_base = bpy.context.scene.render.fps_base
        with ExitStack() as undo:
            for obj in objects:
                scene.collection.objects.link(obj)
                undo.enter_context(playing.changed(obj, hide_viewport=False))
                if obj.pose:
                    undo.enter_context(playing.changed(obj.data, pose_position="POSE"))
            yield scene
    finally:
        bpy.data.scenes.remove(scene)


def go_to(scene: bpy.types.Scene, time: float) -> bpy.types.Depsgraph:
    """Set the scene's frame, and return what Blender has evaluated there."""
    scene.frame_set(int(time // 1), subframe=time % 1)
    return scene.view_layers[0].depsgraph


def matrices(objects: list[bpy.types.Object], times: Array) -> tuple[Array, Array]:
    """(T, n, 4, 4), transposed: of the first object's pose bones, and of the objects."""
    with stage(objects) as scene:
        return matrices_on(scene, objects, times)


def matrices_on(
    scene: bpy.types.Scene,
    objects: list[bpy.types.Object],
    times: Array,
    set_pose: Callable[[int], None] = lambda row: None,
) -> tuple[Array, Array]:
    """As `matrices`, on a given stage. `set_pose` gets each time's row before that is played."""
    pose = objects[0].pose
    bones = np.empty((len(times), len(pose.bones) if pose else 0, 4, 4), np.float32)
    placements = np.empty((len(times), len(objects), 4, 4))
    for row, time in enumerate(times.tolist()):
        set_pose(row)
        depsgraph = go_to(scene, time)
        evaluated = [obj.evaluated_get(depsgraph) for obj in objects]
        if pose:
            evaluated[0].pose.bones.foreach_get("matrix", bones[row].ravel())
        placements[row] = [obj.matrix_world.transposed() for obj in evaluated]
    return bones, placements


def properties(
    objects: list[bpy.types.Object], block: bpy.types.ID, paths: list[str], times: Array
) -> Array:
    """(paths, T): the values of a block's properties. The block belongs to one of the objects."""
    values = np.empty((len(paths), len(times)))
    with stage(objects) as scene:
        for column, time in enumerate(times.tolist()):
            evaluated = block.evaluated_get(go_to(scene, time))
            values[:, column] = [evaluated.path_resolve(path) for path in paths]
    return values
