"""Pairing two skeletons, and the user's corrections."""

import json
from dataclasses import replace

import numpy as np
import pytest
from conventions import dress, named, rig_of, skeleton
from scipy.spatial.transform import Rotation

from keypose.core.body.humanoid import bone_pairs, paired
from keypose.core.errors import KeyposeError
from keypose.core.model.rest import rest_world


def pairs_of(capture, character, bone_map=""):
    (source, _), (target, _) = rig_of(capture), rig_of(character)
    source_roles, target_roles = paired(source, target, bone_map)
    pairs = bone_pairs(source, source_roles, target, target_roles)
    return {pair.capture: pair.character for pair in pairs if pair.capture}


def lopsided():
    """A body that detection refuses: one arm is a long claw, and no name helps."""
    body = skeleton("video")
    body.remove("LeftShoulder")
    body.add("Thorax", ["a", "b", "c"], [(0.18, 0, 1.43), (0.28, 0, 1.43), (1.2, 0, 1.43)])
    return body


def test_bones_pair_by_role():
    pairs = pairs_of(skeleton("cmu"), skeleton("unreal"))
    assert pairs["LeftForeArm"] == "lowerarm_l"
    assert pairs["RightToeBase"] == "ball_r"
    assert [pairs[name] for name in ("LowerBack", "Spine", "Spine1")] == [
        f"spine_0{number}" for number in (1, 3, 5)
    ]
    assert pairs["LeftHipJoint"] == ""


@pytest.mark.parametrize("conventions", [("cmu", "unreal"), ("daz", "cartoon"), ("mixamo", "vrm")])
def test_the_listed_pairs_as_a_map_change_nothing(conventions):
    bodies = [skeleton(convention) for convention in conventions]
    (capture, _), (character, _) = map(rig_of, bodies)
    assert paired(capture, character, json.dumps(pairs_of(*bodies))) == paired(capture, character)


def test_an_override_changes_only_its_pairs():
    bodies = skeleton("vrm"), dress(skeleton("unreal"), "tail")
    bone_map = {"J_Bip_L_Index1": "", "J_Bip_C_Head": "neck_02", "J_Bip_R_ToeBase": "tail_3"}
    assert pairs_of(*bodies, bone_map) == pairs_of(*bodies) | bone_map | {
        "J_Bip_L_Index1": "index_02_l",
        "J_Bip_L_Index2": "index_03_l",
        "J_Bip_L_Index3": "",
    }


def test_one_pair_moves_a_whole_limb():
    bone_map = {"left_elbow": "wing_L_2", "right_elbow": "wing_R_2"}
    pairs = pairs_of(skeleton("smpl"), dress(skeleton("vrm"), "wings"), bone_map)
    assert [pairs[f"left_{name}"] for name in ("shoulder", "wrist")] == ["wing_L_1", "wing_L_3"]


def test_sides_can_be_swapped():
    pairs = pairs_of(skeleton("smpl"), skeleton("unreal"), {"left_wrist": "hand_r"})
    assert (pairs["left_collar"], pairs["right_elbow"]) == ("clavicle_r", "lowerarm_l")


def test_a_capture_bone_without_a_role_takes_that_of_its_partner():
    pairs = pairs_of(dress(skeleton("smpl"), "eyes"), skeleton("unreal"), {"eye_L_0": "head"})
    assert pairs["eye_L_0"] == "head"
    assert "head" not in pairs


@pytest.mark.parametrize("is_capture", [False, True])
def test_the_map_rescues_a_skeleton_that_is_refused(is_capture):
    (odd, names), (plain, _) = rig_of(lopsided()), rig_of(skeleton("smpl"))
    order = slice(None, None, -1 if is_capture else 1)
    with pytest.raises(KeyposeError, match="Found no left arm"):
        paired(*(plain, odd)[order])
    pairs = [("left_shoulder", "a"), ("left_elbow", "b"), ("left_wrist", "c")]
    _, roles = paired(*(plain, odd)[order], dict(pair[order] for pair in pairs))[order]
    expected = lopsided().roles
    claw = replace(expected.arms[0], upper="a", lower="b", end="c")
    assert named(roles, names) == replace(expected, arms=(claw, expected.arms[1]))


@pytest.mark.parametrize(
    ("bone_map", "message"),
    [
        ("{pelvis: hips}", "not valid JSON"),
        ('["pelvis"]', "must pair names"),
        ('{"pelvis": 3}', "must pair names"),
        ('{"nose": "head"}', '"nose", which is no bone'),
        ('{"head": "{nose}"}', '"{nose}", which is no bone'),
        ('{"head": "Body"}', '"Body", which is no bone'),
        ('{"head": "head", "neck": "head"}', 'uses "head" twice'),
        ('{"neck": "head", "neck": "neck_01"}', 'uses "neck" twice'),
        ('{"left_knee": ""}', "with no left shin"),
        ('{"head": "pelvis"}', "with no hips"),
        ('{"tail_0": "root"}', 'Neither "tail_0" nor "root"'),
        ('{"left_hip": "calf_l", "left_knee": "thigh_l"}', 'needs "thigh_l" to hang from "calf_l"'),
    ],
)
def test_a_bad_map_is_refused(bone_map, message):
    with pytest.raises(KeyposeError) as refusal:
        pairs_of(dress(skeleton("smpl"), "tail"), skeleton("unreal"), bone_map)
    assert message in str(refusal.value)


@pytest.mark.parametrize("turned_legs", [False, True])
def test_a_nameless_copy_of_a_rest_pose_that_does_not_stand_has_the_captures_sides(turned_legs):
    """The chest lies forwards and is rolled over, so each arm is above the other side's leg."""
    body = skeleton("mixamo")
    standing, names = rig_of(body)
    offsets = standing.offsets.copy()
    chest = Rotation.from_euler("zx", [180, 80], degrees=True)
    offsets[names.index(body.roles.spine[1]), :3, :3] = chest.as_matrix()
    for leg in body.roles.legs if turned_legs else ():
        offsets[names.index(leg.upper), :3, :3] = np.diag([-1, -1, 1])
    capture = replace(standing, offsets=offsets)
    copy = replace(capture, names=rig_of(body, nameless=True)[0].names)
    capture_roles, roles = paired(capture, copy, "", rest_world(standing))
    assert named(capture_roles, names) == body.roles
    for limb, twin in zip(
        capture_roles.arms + capture_roles.legs, roles.arms + roles.legs, strict=True
    ):
        assert twin.upper == limb.upper
