"""Turning one bone, and measuring how Blender plays it."""

import numpy as np
from mathutils import Quaternion
from playback import go_to

FRAMES = range(1, 61)


def turns(obj, name="Upper", frames=FRAMES):
    rotations = []
    for frame in frames:
        go_to(frame)
        rotations.append(obj.pose.bones[name].matrix_basis.to_quaternion())
    return rotations


def degrees(first, second):
    angles = np.array([p.rotation_difference(q).angle for p, q in zip(first, second, strict=True)])
    return np.degrees(np.minimum(angles, 2 * np.pi - angles))


def turn(obj, frame, name="Upper", axis=(1, 0, 0), angle=0.9):
    go_to(frame)
    bone = obj.pose.bones[name]
    turned = bone.matrix_basis.to_quaternion() @ Quaternion(axis, angle)
    if bone.rotation_mode == "QUATERNION":
        turned.make_compatible(bone.rotation_quaternion)
        bone.rotation_quaternion, path = turned, "rotation_quaternion"
    elif bone.rotation_mode == "AXIS_ANGLE":
        bone.rotation_axis_angle, path = (turned.angle, *turned.axis), "rotation_axis_angle"
    else:
        bone.rotation_euler = turned.to_euler(bone.rotation_mode, bone.rotation_euler)
        path = "rotation_euler"
    bone.keyframe_insert(path, frame=frame)
