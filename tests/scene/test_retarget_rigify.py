"""Rigify's controls play a motion of its plain skeleton, as Blender poses the deforming bones."""

import bpy
import metarigs
import numpy as np
import pytest
import rigs
import twins
from playback import curves_of
from scipy.spatial.transform import Rotation

import keypose
from keypose.core.body.humanoid import Humanoid, Limb
from keypose.core.model.kinematics import HEAD, Kinematics
from keypose.core.model.motion import Motion
from keypose.core.steps import finish
from keypose.scene.playback.transforms import played
from keypose.scene.retargeting.kinds import character_of

FRAMES = np.arange(25.0)
METARIGS = {
    "basic": ["basic_human"],
    "reshaped": [
        "human",
        metarigs.two_fingers_and_no_face,
        metarigs.reshaped,
        metarigs.longer_spine_and_neck,
        metarigs.renamed,
    ],
    "options": ["basic_human", metarigs.other_options, metarigs.shortest_spine_and_neck],
}


def roles_of(character, skeleton):
    """Only the limbs matter here. The legs are the lower two."""
    limbs = sorted(character.limbs, key=lambda limb: limb.originals[0].bone.head_local.z)
    limbs = [Limb(None, *(skeleton.names.index(b.name) for b in limb.originals)) for limb in limbs]
    return Humanoid(1, (), (), None, tuple(limbs[2:]), tuple(limbs[:2]))


def acrobatics(character, skeleton, roles):
    """A backflip, a cartwheel and a full turn, while every joint sways and the limbs fold."""
    rng, count = np.random.default_rng(0), len(FRAMES)
    bones = [character.obj.pose.bones[name].bone for name in skeleton.names[1:]]
    axes = [None, *(np.array(bone.matrix_local.to_3x3()) for bone in bones)]
    wave = np.sin(FRAMES[:, None] / 4 + rng.uniform(0, 6, (len(skeleton), 1, 3)))
    vectors = 0.5 * wave
    body = np.flatnonzero(skeleton.subtree[:, roles.arms[0].upper])[:-2]
    head = skeleton.names.index(character.head.original.name)
    for joint in {*body, *np.flatnonzero(skeleton.subtree[:, head])} - {0}:
        vectors[joint] = (0.12 * wave[1] + 0.04 * wave[joint]) @ axes[joint]
    for limb in roles.arms + roles.legs:
        upper, lower = (bones[joint - 1] for joint in (limb.upper, limb.lower))
        hinge = (upper.tail_local - upper.head_local).cross(lower.tail_local - lower.head_local)
        vectors[limb.lower] = (1 + wave[limb.lower, :, :1]) * hinge.normalized() @ axes[limb.lower]
        for palm in np.flatnonzero(skeleton.parents == limb.end) if limb in roles.arms else ():
            vectors[palm] = 0
    turns = 2 * np.pi * np.clip(FRAMES[:, None] / 8 - np.arange(3), 0, 1)
    vectors[1] = Rotation.from_euler("xyz", turns).as_rotvec() @ axes[1]
    quaternions = [np.roll(Rotation.from_rotvec(v).as_quat(), 1, 1).T for v in vectors[1:]]
    values = np.vstack([wave[0].T * bones[0].length * 5, *quaternions]).astype(np.float32)
    joints = np.r_[1, 1, 1, np.arange(1, len(skeleton)).repeat(4)]
    components = np.r_[0, 1, 2, np.tile([3, 4, 5, 6], len(bones))]
    everything = np.ones(len(joints), bool)
    is_sample, fps = np.ones(count, bool), 1  # so slow that nothing counts as tremor
    return Motion(skeleton, FRAMES, is_sample, joints, components, values, everything, fps=fps)


def upset_switches(obj):
    values = {"IK_FK": 0.5, "FK_limb_follow": 0.6, "neck_follow": 0.3, "head_follow": 0.4}
    values |= {"IK_parent": 2, "pole_parent": 2, "torso_parent": 0}
    for bone in obj.pose.bones:
        for name in values.keys() & bone.keys():
            bone[name] = values[name]


def play(obj, curves):
    rigs.new_action(obj)
    for (path, index), values in curves.items():
        rigs.add_curve(obj, path, index, FRAMES[: len(values)], values)


@pytest.mark.parametrize("metarig", METARIGS)
def test_the_deforming_bones_follow_the_skeleton(metarig):
    obj = metarigs.generated(*METARIGS[metarig])
    obj.location, obj.rotation_euler, obj.scale = (1, 2, 3), (0, 0, 2), (0.5, 0.5, 0.5)
    obj.pose.bones["chest"].rotation_mode = "ZXY"
    obj.pose.bones["head"].rotation_mode = "AXIS_ANGLE"
    character = character_of(obj)
    skeleton = character.skeleton()
    roles = roles_of(character, skeleton)
    motion = acrobatics(character, skeleton, roles)
    wanted = Kinematics(skeleton).of(motion).world[1:]
    deforming = [obj.pose.bones["DEF" + name[3:]] for name in skeleton.names[1:]]
    ends = [limb.end - 1 for limb in roles.arms + roles.legs]
    head = skeleton.names.index(character.head.original.name) - 1
    trunk = np.flatnonzero(skeleton.subtree[1:, head + 1])

    for ik in ("LEGS", "ALL", "NONE"):
        upset_switches(obj)
        curves = finish(character.curves(motion, roles, ik))
        assert not any(
            word in path for path, _ in curves for word in ("ORG-", "MCH-", "DEF-", "tweak")
        )
        play(obj, curves)
        world = played(deforming, FRAMES, skeleton.size)
        gaps = np.linalg.norm(world[:, HEAD] - wanted[:, HEAD], axis=1)
        lengths, rest = (np.linalg.norm(w[:, :3], axis=2) for w in (world, wanted))
        cosines = (world[:, :3] * wanted[:, :3]).sum(2) / lengths / rest
        angles = np.degrees(np.arccos(cosines.clip(max=1)))
        assert gaps[ends].max() < 0.001
        assert angles[[*ends, head]].max() < 0.2
        assert np.delete(angles[:, 1], trunk, 0).max() < (0.2 if ik == "NONE" else 4)
        # Rigify's IK is soft: it shortens a deeply folded limb by up to 4 %.
        assert gaps.max() < (0.005 if ik == "NONE" else 0.015)
        assert np.abs(lengths / rest - 1).max() < (0.001 if ik == "NONE" else 0.045)


def deforming_heads(obj, frames):
    bones = [bone for bone in obj.pose.bones if bone.bone.use_deform]
    return played(bones, np.array(frames, float), 1)[:, HEAD]


def test_the_rigs_earlier_pose_and_switches_do_not_matter():
    capture, obj = twins.new_capture(), metarigs.generated()
    other = obj.copy()
    bpy.context.scene.collection.objects.link(other)
    upset_switches(other)
    for name in ("root", "spine_fk.001", "foot_heel_ik.L", "thigh_ik.R", "shin_tweak.L"):
        bone = other.pose.bones[name]
        bone.location = bone.rotation_euler = (0.3, 0.2, 0.1)
        bone.rotation_quaternion = (0.8, 0, 0.6, 0)
    for rig in (obj, other):
        keypose.retarget(capture, rig, tolerance=0.5)
    expected, heads = (deforming_heads(rig, twins.FRAMES) for rig in (obj, other))
    assert np.ptp(expected, axis=-1).max() > 0.1
    assert np.abs(heads - expected).max() < 0.02


def test_lowering_the_torso_on_one_pose_leaves_the_feet_planted():
    capture, obj = twins.new_capture(), metarigs.generated()
    keypose.retarget(capture, obj)
    bones = [obj.pose.bones[f"DEF-{name}"] for name in ("spine", "foot.L", "foot.R", "toe.L")]
    height = curves_of(obj).find('pose.bones["torso"].location', index=2)
    key = height.keyframe_points[len(height.keyframe_points) // 2]
    frame = np.array([key.co.x])
    before = played(bones, frame, 1)
    key.co.y -= 0.15
    height.update()
    moved = played(bones, frame, 1) - before
    assert moved[0, HEAD, 2] == pytest.approx(-0.15, abs=1e-4)
    assert np.abs(moved[1:, HEAD]).max() < 0.001
