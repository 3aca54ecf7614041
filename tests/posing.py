"""Posing a bone, and measuring what the pose tools did."""

import bpy
import numpy as np
from mathutils import Quaternion
from playback import go_to

from keypose.scene.actions import clips, keys

FRAMES = np.arange(1, 91)


def apart(a, b):
    return np.linalg.norm(a - b, axis=-1).max((-1, -2))


def turn(bone, angle):
    if bone.rotation_mode == "QUATERNION":
        bone.rotation_quaternion @= Quaternion((1, 0, 0), angle)
        return "rotation_quaternion"
    bone.rotation_euler.x += angle
    return "rotation_euler"


def turns(bone):
    values = []
    for frame in FRAMES:
        go_to(frame)
        values.append(bone.matrix_basis.to_quaternion())
    return values


def all_keys():
    """Before 4.4, a new key makes Blender align the curve's handles anew, which rounds them."""
    curves = (c for action in bpy.data.actions for clip in clips(action) for c in clip.curves)
    values = np.concatenate([keys.read(curve) for curve in curves])
    return np.concatenate([values[field].ravel() for field in keys.SHAPE_FIELDS])
