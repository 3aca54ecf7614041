"""A rig's controls are worked out from its constraints, and play a motion of its plain skeleton."""

import bpy
import control_rigs
import numpy as np
import pytest
import rigs
import things
import walks
from extracting import snapshot
from mathutils import Vector
from playback import curves_of, go_to, keyed_frames
from scipy.spatial.transform import Rotation

import keypose
from keypose.core.body.humanoid import humanoid
from keypose.core.errors import KeyposeError
from keypose.core.model.kinematics import HEAD, Kinematics
from keypose.core.model.motion import Motion
from keypose.core.steps import finish
from keypose.scene.playback.transforms import played
from keypose.scene.retargeting.kinds import character_of

FRAMES = np.arange(25.0)
KINDS = [
    "with_poles",
    "careless",
    "without_poles",
    "reverse_foot",
    "switched",
    "aimed_spine",
    "with_empties",
    "harmless",
]


def tumbling(obj, skeleton, roles):
    """A flip, a cartwheel and a turn, while the joints sway and the limbs fold and stretch."""
    bones = [obj.data.bones[name] for name in skeleton.names[1:]]
    axes = [None, *(np.array(bone.matrix_local.to_3x3()) for bone in bones)]
    phases = np.random.default_rng(0).uniform(0, 6, (len(skeleton), 1, 3))
    wave = np.sin(FRAMES[:, None] / 4 + phases)
    turns = {joint: 0.3 * wave[joint] for joint in (*roles.spine, *roles.neck, roles.head)}
    for limb in roles.arms + roles.legs:
        heads = [bones[joint - 1].head_local for joint in (limb.upper, limb.lower, limb.end)]
        forwards = Vector((0, -1e-4, 0))  # for a straight arm
        hinge = (heads[1] - heads[0]).cross(heads[2] - heads[1] + forwards).normalized()
        turns[limb.lower] = (1 + wave[limb.lower, :, :1]) * hinge @ axes[limb.lower]
        digits = [joint for digit in limb.digits for joint in digit]
        turns |= {joint: 0.5 * wave[joint] for joint in (limb.upper, limb.end, *digits)}
    spins = 2 * np.pi * np.clip(FRAMES[:, None] / 7.5 - np.arange(3), 0, 1)
    turns[roles.hips] = Rotation.from_euler("xyz", spins).as_rotvec() @ axes[roles.hips]
    channels = {(roles.hips, axis): wave[0, :, axis] for axis in range(3)}
    for joint, vectors in turns.items():
        values = rigs.spelled(skeleton.modes[joint], Rotation.from_rotvec(vectors))
        channels |= {(joint, 3 + index): row for index, row in enumerate(values.T)}
    joints, components = np.array(list(channels)).T
    values = np.array(list(channels.values()), np.float32)
    return Motion(skeleton, FRAMES, FRAMES >= 0, joints, components, values, joints > 0)


def posed(obj, ik="LEGS"):
    """Key the controls. Returns the worst joint in rig sizes, and the keyed paths."""
    character = character_of(obj)
    skeleton = character.skeleton()
    roles = humanoid(skeleton)
    motion, blocks = tumbling(obj, skeleton, roles), set(bpy.data.user_map())
    curves = finish(character.curves_by_object(motion, roles, ik))
    assert set(bpy.data.user_map()) == blocks
    for owner, channels in curves.items():
        rigs.new_action(owner)
        for (path, index), values in channels.items():
            rigs.add_curve(owner, path, index, FRAMES[: len(values)], values)
    bones = [obj.pose.bones[name] for name in skeleton.names[1:]]
    world, wanted = played(bones, FRAMES, skeleton.size), Kinematics(skeleton).of(motion).world[1:]
    gaps = world - wanted
    tails = np.einsum("jc,jcit->jit", skeleton.tails[1:], gaps[:, :HEAD]) + gaps[:, HEAD]
    is_body = [bone.name[:4] not in {"Face", "Twis", "Look", "Root"} for bone in bones]
    errors = np.linalg.norm([gaps[is_body, HEAD], tails[is_body]], axis=2)
    return errors.max(), {path: values for (path, _), values in curves[obj].items()}


def keyed_bones(paths):
    return {path.split('"')[1] for path in paths}


@pytest.mark.parametrize("kind", KINDS)
def test_the_body_plays_the_motion_with_keys_on_controls_only(kind):
    obj = getattr(control_rigs, kind)()
    error, paths = posed(obj)
    assert error < 0.004
    kinds = {link.type for name in keyed_bones(paths) for link in obj.pose.bones[name].constraints}
    assert kinds <= {"CHILD_OF", "LIMIT_ROTATION"}
    assert keyed_bones(paths).isdisjoint({"Root", "Look"})


def test_a_dead_straight_chain_is_given_a_bend_to_start_from():
    error, paths = posed(control_rigs.straight_arms())
    assert error < 0.004
    assert np.ptp(paths['pose.bones["Forearm.L"].rotation_quaternion']) == 0


def test_a_chain_may_take_in_the_foot():
    """Blender's solver trades the foot's place against its orientation."""
    assert posed(control_rigs.long_chains())[0] < 0.02


@pytest.mark.parametrize("leg", ["plain", "twist"])
def test_chains_of_any_length_are_driven(leg):
    obj = walks.ik_walk(leg=leg)
    obj.animation_data_clear()
    error, paths = posed(obj)
    assert error < 0.004
    assert {"Goal.L", "Goal.R"} < keyed_bones(paths)


@pytest.mark.parametrize(("ik", "arms", "legs"), [("LEGS", 1, 0), ("ALL", 0, 0), ("NONE", 1, 1)])
def test_switches_are_set_by_keys(ik, arms, legs):
    obj = control_rigs.switched()
    error, paths = posed(obj, ik)
    assert error < 0.004
    for end, is_fk in (("Hand", arms), ("Foot", legs)):
        assert paths[f'pose.bones["Goal{end}.R"]["fk"]'].tolist() == [is_fk]
        assert (f"Fk{end}.R" in keyed_bones(paths)) == is_fk
        assert (f"Pole{end}.R" in keyed_bones(paths)) != is_fk


def test_a_limb_without_a_control_is_named():
    obj = control_rigs.with_poles()
    obj.pose.bones["GoalHand.R"].lock_location = True, True, True
    with pytest.raises(KeyposeError, match="right arm"):
        posed(obj)


def walking_capture():
    capture = rigs.figure()
    for curve in curves_of(capture)[:]:
        values = [curve.evaluate(2 * frame + 80) for frame in FRAMES]
        rigs.add_curve(capture, curve.data_path, curve.array_index, FRAMES, values)
    return capture


def heads_of(obj, names, frame):
    go_to(frame)
    return np.array([obj.matrix_world @ obj.pose.bones[name].head for name in names])


@pytest.mark.parametrize(
    ("kind", "hips"),
    [
        ("with_poles", "Hips"),
        ("reverse_foot", "Hips"),
        ("with_empties", "Hips"),
        ("switched", "FkHips"),
    ],
)
def test_a_capture_lands_as_on_a_plain_rig_and_the_feet_stay_when_the_hips_sink(kind, hips):
    capture, obj = walking_capture(), getattr(control_rigs, kind)()
    plain, names = rigs.armature(control_rigs.body()), list(control_rigs.body())
    for character in (plain, obj):
        keypose.retarget(capture, character, tolerance=0.25)
    for frame in FRAMES:
        assert heads_of(obj, names, frame) == pytest.approx(
            heads_of(plain, names, frame), abs=0.012
        )

    frame = keyed_frames([curves_of(obj).find(f'pose.bones["{hips}"].location', index=1)])[1]
    watched = ["Hips", "Foot.L", "Foot.R"]
    before = heads_of(obj, watched, frame)
    walks.move(obj, hips, (0, 0, -0.1), (frame, frame))
    moves = heads_of(obj, watched, frame) - before
    assert moves == pytest.approx(np.outer([1, 0, 0], (0, 0, -0.1)), abs=0.002)


def test_a_targets_own_action_is_kept_and_a_second_click_adds_nothing():
    capture, obj = walking_capture(), control_rigs.with_empties()
    target = bpy.data.objects["GoalFoot.L"]
    rigs.key(target, "location", [0, 9], [(0, 0, 1), (5, 0, 1)])
    earlier = target.animation_data.action
    keypose.retarget(capture, obj)
    names = sorted(bpy.data.actions.keys())
    assert target.animation_data.action != earlier
    assert earlier.users
    keypose.retarget(capture, obj)
    assert sorted(bpy.data.actions.keys()) == names


def test_targets_keep_up_with_a_rig_that_its_parent_moves():
    capture, obj = walking_capture(), control_rigs.with_empties()
    obj.parent = things.linked("Raft", None)
    rigs.key(obj.parent, "location", FRAMES[[0, -1]], [(0, 0, 0), (2, 0, 0)])
    keypose.retarget(capture, obj)
    for frame in FRAMES:
        hips, foot = heads_of(obj, ["Hips", "Foot.L"], frame)
        assert abs(hips[0] - foot[0]) < 0.2


def test_a_refusal_changes_nothing():
    capture, obj = walking_capture(), control_rigs.with_empties()
    bpy.data.objects["GoalFoot.L"].lock_location = True, True, True
    before = snapshot()
    with pytest.raises(KeyposeError, match="left leg"):
        keypose.retarget(capture, obj)
    assert snapshot() == before
