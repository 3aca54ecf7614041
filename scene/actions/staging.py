"""A scene that lasts for one step, in which Blender plays some objects and nothing else."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import bpy
import numpy as np

from ...core.steps import Array
from . import playing


@contextmanager
def stage(objects: list[bpy.types.Object]) -> Iterator[bpy.types.Scene]:
    """A scene of its own spares the meshes and simulations, and leaves the user's frame alone."""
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
    scene.frame_set(int(time // 1), subframe=time % 1)
    return scene.view_layers[0].depsgraph


def matrices(objects: list[bpy.types.Object], times: Array) -> tuple[Array, Array]:
    """(T, n, 4, 4), transposed: of the first object's pose bones, and of the objects."""
    pose = objects[0].pose
    bones = np.empty((len(times), len(pose.bones) if pose else 0, 4, 4), np.float32)
    placements = np.empty((len(times), len(objects), 4, 4))
    with stage(objects) as scene:
        for row, time in enumerate(times.tolist()):
            depsgraph = go_to(scene, time)
            evaluated = [obj.evaluated_get(depsgraph) for obj in objects]
            if pose:
                evaluated[0].pose.bones.foreach_get("matrix", bones[row].ravel())
            placements[row] = [obj.matrix_world.transposed() for obj in evaluated]
    return bones, placements
