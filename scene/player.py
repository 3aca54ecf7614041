"""Blender's own playback, for the poses that our kinematics cannot predict."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import bpy
import numpy as np

from ..core.curves import Curves
from ..core.kinematics import four_points
from ..core.motion import Motion
from ..core.steps import Array, Steps, chunks
from . import keys, playing, reading, rigs
from .actions import Clip


@dataclass(frozen=True)
class Player:
    """Plays trial curves on the real rig. Between steps, the file is as the user left it."""

    obj: bpy.types.Object
    source: Clip
    base: Clip  # gives the curves that get no new keys
    motion: Motion

    def __call__(self, curves: Curves | None, times: Array) -> Array:
        """(M, 4, 3, T): the points of the measured bones; of the source if there are no curves."""
        rig = self.motion.rig
        names = [rig.names[joint] for joint in np.flatnonzero(rig.measured)]
        bones = [self.obj.pose.bones.find(name) for name in names]
        with ExitStack() as undo:
            clip = self.source
            if curves:
                clip = self.base.copy()
                undo.callback(bpy.data.actions.remove, clip.action)
                self._rekey(clip, curves)
            # Under an active action the NLA plays too; a strip is measured on its own.
            play = playing.solo if playing.strip_of(self.obj) else playing.active
            with play(self.obj, clip):
                return _play(self.obj, times, rig.size)[bones]

    def _rekey(self, clip: Clip, curves: Curves) -> None:
        targets, motion = reading.channels(self.obj, clip), self.motion
        for row, found in enumerate(keys.hermite(curves.times, curves.knots, curves.aligned)):
            curve = targets.get((motion.joints[row], motion.components[row]))
            if curve and motion.free[row]:
                keys.write(curve, found)


def bone_points(obj: bpy.types.Object, clip: Clip, frames: Array) -> Steps[Array]:
    """(bones, 4, 3, T): the four points of every pose bone in rig sizes, with the clip alone."""
    size, parts = rigs.rig_size(obj), []
    for part in chunks(len(frames), len(obj.pose.bones)):
        with playing.solo(obj, clip):
            parts.append(_play(obj, np.asarray(frames[part], float), size))
        yield "Playing the action"
    return np.concatenate(parts, -1)


def matrices(obj: bpy.types.Object, times: Array) -> tuple[Array, Array]:
    """The pose bones' (T, bones, 4, 4) matrices and the object's (T, 1, 4, 4), all transposed."""
    bones = np.empty((len(times), len(obj.pose.bones), 4, 4), np.float32)
    placements = np.empty((len(times), 1, 4, 4))
    with _stage(obj) as scene:
        for row, time in enumerate(times.tolist()):
            scene.frame_set(int(time // 1), subframe=time % 1)
            played = obj.evaluated_get(scene.view_layers[0].depsgraph)
            played.pose.bones.foreach_get("matrix", bones[row].ravel())
            placements[row] = played.matrix_world.transposed()
    return bones, placements


def _play(obj: bpy.types.Object, times: Array, size: float) -> Array:
    bones, placements = matrices(obj, times)
    world = (bones @ (placements / size).astype(np.float32))[..., :3].transpose(1, 2, 3, 0)
    lengths = np.array([bone.bone.length for bone in obj.pose.bones])
    return four_points(np.ascontiguousarray(world), lengths)


@contextmanager
def _stage(obj: bpy.types.Object) -> Iterator[bpy.types.Scene]:
    """A scene of its own spares the meshes and simulations, and leaves the user's frame alone."""
    scene = bpy.data.scenes.new("Keypose")
    try:
        scene.render.fps = bpy.context.scene.render.fps
        scene.render.fps_base = bpy.context.scene.render.fps_base
        scene.collection.objects.link(obj)
        with (
            playing.changed(obj, hide_viewport=False),
            playing.changed(obj.data, pose_position="POSE"),
        ):
            yield scene
    finally:
        bpy.data.scenes.remove(scene)
