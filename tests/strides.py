"""A capture to loop."""

import bpy
import gaits
import numpy as np
import rigs
import walks
from playback import curves_of
from scipy.spatial.transform import Rotation

PERIOD = 30  # frames, at 25 a second
FRAMES = np.arange(76)


def capture(mode="QUATERNION", root=False, ik=False, pace=1):
    """A walk in which no two strides are alike: it veers, and the chest twists on and on."""
    bpy.context.scene.render.fps = 25
    obj = (walks.ik_walk if ik else walks.fk_walk)(mode, frames=FRAMES)
    if not ik:
        for curve in [c for c in curves_of(obj) if "Goal" in c.data_path]:
            curves_of(obj).remove(curve)
        hips = obj.pose.bones["Hips"]
        turns = Rotation.from_rotvec(np.outer(FRAMES, (0, 0, 0.001)))
        axes = np.array(hips.bone.matrix_local.to_3x3())
        path = np.cumsum(turns.apply(np.diff(gaits.hips(FRAMES / 25), axis=0, prepend=0)), 0)
        rigs.key(hips, "location", FRAMES, np.add(pace * path, (0.5, 0.2, 0)) @ axes)
        rigs.rotate(hips, FRAMES, Rotation.from_rotvec(turns.as_rotvec() @ axes))
    twist = 0.2 * np.sin(2 * np.pi * FRAMES / PERIOD) + 0.002 * FRAMES
    rigs.rotate(obj.pose.bones["Chest"], FRAMES, Rotation.from_rotvec(np.outer(twist, (0, 1, 0))))
    if root:
        bpy.ops.object.mode_set(mode="EDIT")
        bones = obj.data.edit_bones
        tops, bone = [each for each in bones if not each.parent], bones.new("Root")
        bone.tail, bone.use_deform = (0, 0.3, 0), False
        for each in tops:
            each.parent = bone
        bpy.ops.object.mode_set(mode="OBJECT")
    return obj
