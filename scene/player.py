"""Blender's own playback, for the poses that our kinematics cannot predict."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import bpy
import numpy as np

from ..core.model.curves import Part
from ..core.model.kinematics import heads_and_tails
from ..core.model.motion import Motion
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

    def __call__(self, parts: Sequence[Part] | None, times: Array) -> Array:
        """(J, 4, 3, T): the joints' world transforms; of the source if there are no curves."""
        with ExitStack() as undo:
            clip = self.source
            if parts is not None:
                clip = self.base.copy()
                undo.callback(bpy.data.actions.remove, clip.action)
                self._rekey(clip, parts)
            # Under an active action the NLA plays too; a strip is measured on its own.
            play = playing.solo if playing.strip_of(self.obj) else playing.active
            with play(self.obj, clip):
                world = _play(self.obj, times, self.motion.rig.size)
        return world[
            [0, *(1 + self.obj.pose.bones.find(name) for name in self.motion.rig.names[1:])]
        ]

    def _rekey(self, clip: Clip, parts: Sequence[Part]) -> None:
        targets = reading.channels(self.obj, clip)
        for part in parts:
            for channel, found in zip(part.channels, keys.hermite(part.curves), strict=True):
                if curve := targets.get(self.motion.ids[channel]):
                    keys.write(curve, found)


def bone_ends(obj: bpy.types.Object, clip: Clip, frames: Array) -> Steps[Array]:
    """(bones, 2, 3, T): the head and tail of every pose bone in rig sizes, with the clip alone."""
    size, found = rigs.rig_size(obj), []
    tails = np.array([(0, bone.bone.length, 0) for bone in obj.pose.bones])
    for some in chunks(len(frames), len(obj.pose.bones)):
        with playing.solo(obj, clip):
            world = _play(obj, np.asarray(frames[some], float), size)[1:]
        found.append(heads_and_tails(world, tails))
        yield "Playing the action"
    return np.concatenate(found, -1)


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
    """(1 + bones, 4, 3, T): the world transforms of the object and its pose bones."""
    bones, placements = matrices(obj, times)
    placements = (placements / size).astype(np.float32)
    world = np.concatenate([placements, bones @ placements], 1)
    return np.ascontiguousarray(world[..., :3].transpose(1, 2, 3, 0))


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
