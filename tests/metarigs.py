"""Rigify rigs, generated from the stock metarigs and from ones that a user has changed."""

import addon_utils
import bpy
import numpy as np
from mathutils import Matrix


def generated(kind="basic_human", *changes):
    """The active rig. Each change takes the metarig before Rigify does."""
    addon_utils.enable("rigify", default_set=True)
    getattr(bpy.ops.object, f"armature_{kind}_metarig_add")()
    metarig = bpy.context.object
    for change in changes:
        bpy.ops.object.mode_set(mode="EDIT")
        change(metarig)
        bpy.ops.object.mode_set(mode="OBJECT")
    bpy.ops.pose.rigify_generate()
    return bpy.context.object


def two_fingers_and_no_face(metarig):
    bones = metarig.data.edit_bones
    for name in ("face", "palm.03.L", "palm.04.L", "palm.03.R", "palm.04.R", "f_middle.01.R"):
        for bone in [*bones[name].children_recursive, bones[name]]:
            bones.remove(bone)


def longer_spine_and_neck(metarig):
    for name in ("spine.001", "spine.002", "spine.005"):
        bpy.ops.armature.select_all(action="DESELECT")
        bone = metarig.data.edit_bones[name]
        bone.select = bone.select_head = bone.select_tail = True
        bpy.ops.armature.subdivide()


def shortest_spine_and_neck(metarig):
    bones = metarig.data.edit_bones
    for name in ("spine.002", "spine.005"):
        parent, child = bones[name].parent, bones[name].children[0]
        parent.tail = child.head
        child.parent = parent
        bones.remove(bones[name])
        child.use_connect = name == "spine.002" or child.use_connect


def reshaped(metarig):
    """Short and wide, in centimetres, with careless rolls that Rigify is told to keep."""
    rng = np.random.default_rng(0)
    for bone in metarig.data.edit_bones:
        bone.roll += rng.uniform(-0.3, 0.3)
    for name in ("upper_arm.R", "forearm.R"):
        metarig.data.edit_bones[name].roll += np.pi / 2
    bpy.ops.object.mode_set(mode="OBJECT")
    metarig.data.transform(Matrix.Diagonal((90, 110, 60, 1)))
    for name, axis in {"upper_arm.L": "x", "thigh.L": "x", "upper_arm.R": "z"}.items():
        metarig.pose.bones[name].rigify_parameters.rotation_axis = axis


def other_options(metarig):
    bpy.ops.object.mode_set(mode="OBJECT")
    spine, arm, leg, other_leg = (
        metarig.pose.bones[name].rigify_parameters
        for name in ("spine", "upper_arm.L", "thigh.L", "thigh.R")
    )
    spine.pivot_pos, spine.make_fk_controls, spine.make_custom_pivot = 1, False, True
    arm.segments, arm.make_custom_pivot, arm.make_ik_wrist_pivot = 3, True, True
    leg.foot_pivot_type, leg.extra_ik_toe, leg.ik_local_location = "TOE", False, True
    other_leg.foot_pivot_type, other_leg.make_custom_pivot = "ANKLE", True


def renamed(metarig):
    for number, bone in enumerate(metarig.data.edit_bones):
        side = bone.name[-2:] if bone.name.endswith((".L", ".R")) else ""
        bone.name = f'Knochen "{number}"{side}'
