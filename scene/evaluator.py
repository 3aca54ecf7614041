"""Blender's own playback, for the poses that our kinematics cannot predict."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np

from ..core.model.curves import Part
from ..core.model.kinematics import heads_and_tails
from ..core.model.motion import Motion
from ..core.steps import Array, Steps, chunks
from . import playing
from .actions import Clip, Clips, copying, keys
from .actions.adding import added_curves
from .actions.copying import Added
from .subjects import joints
from .subjects.subject import Subject
from .subjects.tails import tails_of


@dataclass(frozen=True)
class Evaluator:
    """Plays trial curves on the real rig. Between steps, the file is as the user left it."""

    subject: Subject
    source: Clips
    base: Clips  # give the curves that get no new keys
    motion: Motion

    def __call__(self, parts: Sequence[Part] | None, times: Array) -> Array:
        """(J, 4, 3, T): the joints' world transforms; of the source if there are no curves."""
        with ExitStack() as undo:
            new, added = self._keys(parts or ())
            for block, own in (self.source if parts is None else self.base).items():
                clip = own
                if parts is not None:
                    clip = copying.rekeyed(own, new, added if block == self.subject.obj else ())
                    undo.callback(bpy.data.actions.remove, clip.action)
                # Under an active action the NLA plays too; a strip is measured on its own.
                play = playing.solo if playing.strip_of(block) else playing.active
                undo.enter_context(play(block, clip))
            return played(self.subject.owners(), times, self.motion.rig.size)

    def _keys(self, parts: Sequence[Part]) -> tuple[dict[bpy.types.FCurve, Array], list[Added]]:
        channels, ids = self.subject.channels(self.base), self.motion.ids
        new = {
            ids[row]: found
            for part in parts
            for row, found in zip(part.channels, keys.hermite(part.curves), strict=True)
        }
        known = {channel.curve: new.pop(at) for at, channel in channels.items() if at in new}
        return known, added_curves(self.subject, self.motion, new)


def bone_ends(obj: bpy.types.Object, clip: Clip, frames: Array) -> Steps[Array]:
    """(bones, 2, 3, T): the head and tail of every pose bone in rig sizes, with the clip alone."""
    size, found = joints.rig_size(obj), []
    tails = tails_of(obj, [bone.bone for bone in obj.pose.bones])
    for some in chunks(len(frames), len(obj.pose.bones)):
        with playing.solo(obj, clip):
            world = played(obj.pose.bones[:], np.asarray(frames[some], float), size)
        found.append(heads_and_tails(world, tails))
        yield "Playing the action"
    return np.concatenate(found, -1)


def matrices(objects: list[bpy.types.Object], times: Array) -> tuple[Array, Array]:
    """(T, n, 4, 4), transposed: of the first object's pose bones, and of the objects."""
    pose = objects[0].pose
    bones = np.empty((len(times), len(pose.bones) if pose else 0, 4, 4), np.float32)
    placements = np.empty((len(times), len(objects), 4, 4))
    with stage(objects) as scene:
        for row, time in enumerate(times.tolist()):
            scene.frame_set(int(time // 1), subframe=time % 1)
            evaluated = [obj.evaluated_get(scene.view_layers[0].depsgraph) for obj in objects]
            if pose:
                evaluated[0].pose.bones.foreach_get("matrix", bones[row].ravel())
            placements[row] = [obj.matrix_world.transposed() for obj in evaluated]
    return bones, placements


def played(owners: list[Any], times: Array, size: float) -> Array:
    """(J, 4, 3, T): the world transforms of objects and pose bones."""
    objects = list(dict.fromkeys(owner.id_data for owner in owners))
    bones, placements = matrices(objects, times)
    placements = (placements / size).astype(np.float32)
    world = np.concatenate([placements, bones @ placements[:, :1]], 1)
    evaluated = [*objects, *(objects[0].pose.bones if objects[0].pose else ())]
    columns = {owner: column for column, owner in enumerate(evaluated)}
    return np.ascontiguousarray(world[:, [columns[o] for o in owners], :, :3].transpose(1, 2, 3, 0))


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
