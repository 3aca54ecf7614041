"""A short capture, and a character that should play exactly like it."""

import bpy
import numpy as np
import rigs
from mathutils import Vector
from playback import curves_of
from sample_motion import ANKLE_HEIGHT, SHIN, THIGH

FRAMES = np.arange(11, 41)
PREFIX = "my "


def new_capture(frames=FRAMES):
    """The sample's walk, at 30 frames a second."""
    capture = rigs.figure()
    bpy.context.scene.render.fps = 30
    for curve in curves_of(capture)[:]:
        values = [curve.evaluate(2 * frame + 60) for frame in frames]
        rigs.add_curve(capture, curve.data_path, curve.array_index, frames, values)
    return capture


def twin_of(capture, name="Hero"):
    """The capture's skeleton on the floor, under other names, with a tail that plays no role."""
    lift = Vector((0, 0, THIGH + SHIN + ANKLE_HEIGHT))
    bones = {}
    for bone in capture.data.bones:
        parent = bone.parent and PREFIX + bone.parent.name
        bones[PREFIX + bone.name] = (parent, bone.head_local + lift, bone.tail_local + lift)
    bones["Tail"] = (PREFIX + "Hips", (0, 0.1, 0.95), (0, 0.2, 0.95))
    return rigs.armature(bones, name, mode="YXZ")


def tie(rig, capture):
    for bone in capture.pose.bones:
        follower = rig.pose.bones[PREFIX + bone.name]
        rigs.constrain(follower, "COPY_TRANSFORMS", target=capture, subtarget=bone.name)
