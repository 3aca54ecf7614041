"""The walk of `gaits` on IK and FK legs of several kinds."""

import bpy
import gaits
import numpy as np
import rigs
from playback import curves_of

FRAMES = np.arange(73)
LEGS = {
    "plain": [(0.95, 0), (0.5, -0.04), (0.08, 0)],
    "twist": [(0.95, 0), (0.725, -0.02), (0.5, -0.04), (0.29, -0.02), (0.08, 0)],
    "animal": [(0.95, 0), (0.65, -0.12), (0.35, 0.1), (0.08, 0)],
}


def ik_walk(mode="QUATERNION", leg="plain", frames=FRAMES):
    """A walk on an IK constraint for each leg."""
    bones = {name: bone for name, bone in rigs.humanoid().items() if name[:3] not in "ThiShiFoo"}
    for side, x in (("L", 0.1), ("R", -0.1)):
        points = [(x, y, z) for z, y in LEGS[leg]] + [(x, -0.18, 0)]
        names = [f"Leg{i}.{side}" for i in range(len(points) - 2)] + [f"Foot.{side}"]
        bones |= rigs.limb("Hips", names, *points) | {f"Goal.{side}": (None, *points[-2:])}
    obj, seconds = rigs.armature(bones, mode=mode), frames / bpy.context.scene.render.fps
    paths = {"Hips": gaits.hips(seconds)}
    for side, phase in gaits.PHASES.items():
        paths[f"Goal.{side}"] = gaits.foot(seconds, phase)
        obj.data.bones[f"Goal.{side}"].use_deform = False
        foot = obj.pose.bones[f"Foot.{side}"]
        ik, copy = foot.parent.constraints.new("IK"), foot.constraints.new("COPY_ROTATION")
        ik.chain_count = len(LEGS[leg]) - 1
        for constraint in (ik, copy):
            constraint.target, constraint.subtarget = obj, f"Goal.{side}"
        for twist in (1, 3) if leg == "twist" else ():
            bone = obj.pose.bones[f"Leg{twist}.{side}"]
            bone.lock_ik_x = bone.lock_ik_y = bone.lock_ik_z = True
    for name, path in paths.items():
        bone = obj.pose.bones[name]
        rigs.key(bone, "location", frames, path @ np.array(bone.bone.matrix_local.to_3x3()))
    return obj


def turns_of(obj, pairs, frames):
    """For each bone, the turn from its parent that the bone it is paired with shows."""
    found = {name: [] for name in pairs}
    for frame in frames.tolist():
        bpy.context.scene.frame_set(frame)
        for name, shown in pairs.items():
            bone = obj.pose.bones[shown]
            rest = bone.parent.bone.matrix_local.inverted() @ bone.bone.matrix_local
            w, *xyz = ((bone.parent.matrix @ rest).inverted() @ bone.matrix).to_quaternion()
            found[name].append([*xyz, w])
    return {name: rigs.Rotation.from_quat(turns) for name, turns in found.items()}


def fk_walk(mode="QUATERNION", leg="plain", frames=FRAMES):
    obj = ik_walk(mode, leg, frames)
    names = [bone.name for bone in obj.pose.bones if bone.name.startswith(("Leg", "Foot"))]
    for name, turns in turns_of(obj, dict(zip(names, names, strict=True)), frames).items():
        bone = obj.pose.bones[name]
        rigs.rotate(bone, frames, turns)
        for constraint in bone.constraints[:]:
            bone.constraints.remove(constraint)
    return obj


def rigify_fk_walk():
    obj = rigs.rigify_walk(3)
    pairs = {f"{n}_fk.{s}": f"ORG-{n}.{s}" for n in ("thigh", "shin", "foot") for s in "LR"}
    for name, turns in turns_of(obj, pairs, FRAMES).items():
        rigs.rotate(obj.pose.bones[name], FRAMES, turns)
    for side in "LR":
        obj.pose.bones[f"thigh_parent.{side}"]["IK_FK"] = 1.0
    obj.update_tag()
    return obj


def move(obj, name, offset, frames=(-np.inf, np.inf)):
    """Move a bone's keys by a vector of the armature."""
    bone = obj.pose.bones[name]
    for index, step in enumerate(np.array(offset) @ np.array(bone.bone.matrix_local.to_3x3())):
        for key in curves_of(obj).find(bone.path_from_id("location"), index=index).keyframe_points:
            for point in (key.co, key.handle_left, key.handle_right):
                point.y += step * (frames[0] <= key.co.x <= frames[1])
    obj.animation_data.action.update_tag()
