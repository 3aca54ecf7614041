from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from motions import wander
from scipy.spatial.transform import Rotation
from skeletons import SIZE, chain, rig_of

from keypose.core.body.body import find_body
from keypose.core.body.humanoid import Humanoid, Limb
from keypose.core.filters.retarget import retargeted
from keypose.core.filters.retarget.frames import angle_between
from keypose.core.filters.t_pose import starts_with_t_pose
from keypose.core.model.kinematics import Kinematics, heads_and_tails, placed
from keypose.core.model.motion import Motion
from keypose.core.model.rest import rest_world
from keypose.core.model.rig import Skin
from keypose.core.steps import finish

FRAMES = 60
SWAY = np.sin(np.linspace(0, 2 * np.pi, FRAMES))
LIMBS = [
    [f"{name}.{side}" for name in names]
    for names in (("Arm", "Forearm", "Hand"), ("Thigh", "Shin", "Foot"))
    for side in "LR"
]


def person(thigh=0.45, shin=0.42, arm=0.28, spine=2, droop=0.0, twists=False, palms=False):
    """In a T-pose, or with the arms drooping by an angle."""
    hips = 0.08 + thigh + shin
    heights = [hips, *np.linspace(hips + 0.1, hips + 0.5, spine + 1), hips + 0.6, hips + 0.8]
    names = ["Hips", *(f"Spine{number}" for number in range(spine)), "Neck", "Head"]
    bones = chain(None, names, *[(0, 0, height) for height in heights])
    along, shoulder = np.array([np.cos(droop), 0, -np.sin(droop)]), (0.18, 0, hips + 0.45)
    elbow, wrist, knuckle, tip = shoulder + np.outer([arm, 2 * arm, 2.3 * arm, 2.6 * arm], along)
    leg = [(0.1, 0, z) for z in (hips, hips - thigh, 0.08)] + [(0.1, -0.13, 0), (0.1, -0.2, 0)]
    for side, x in (("L", 1), ("R", -1)):
        parts = [
            ("Hips", "Thigh Shin Foot Toe", leg),
            (names[-3], "Arm Forearm Hand Finger", [shoulder, elbow, wrist, knuckle, tip]),
            (f"Hand.{side}", "Thumb", wrist - np.outer([0.04, 0.08], (0, 1, 0))),
        ]
        if palms:
            path = [shoulder, elbow, wrist, wrist + along / 1000, knuckle, tip]
            parts[1] = names[-3], "Arm Forearm Hand Palm Finger", path
        if twists:
            parts.append((f"Forearm.{side}", "Twist", [(elbow + wrist) / 2, wrist]))
        for parent, stems, path in parts:
            sided = [f"{stem}.{side}" for stem in stems.split()]
            bones |= chain(parent, sided, *np.array(path) * (x, 1, 1))
    return rig_of(bones)[0]


def roles_of(rig):
    def joints(stem):
        return tuple(joint for joint, name in enumerate(rig.names) if name.startswith(stem))

    limbs = [Limb(None, *map(rig.names.index, names)) for names in LIMBS]
    arms = tuple(
        replace(
            arm,
            lower_twists=joints(f"Twist.{side}"),
            digits=(joints(f"Thumb.{side}"), joints(f"Finger.{side}"), (), (), ()),
        )
        for arm, side in zip(limbs, "LR", strict=False)
    )
    legs = tuple(
        replace(leg, digits=(joints(f"Toe.{side}"),))
        for leg, side in zip(limbs[2:], "LR", strict=True)
    )
    return Humanoid(1, joints("Spine"), joints("Neck"), *joints("Head"), arms, legs)


def rolled(rig, scale=1.0):
    """With random axes for every bone, on a turned and scaled object."""
    axes = np.tile(np.eye(4), (len(rig), 1, 1))
    axes[1:, :3, :3] = Rotation.random(len(rig) - 1, 0).as_matrix()
    offsets = np.linalg.inv(axes[rig.parents]) @ rig.offsets @ axes
    offsets[0] = np.eye(4)
    still = rig.still.copy()
    still[5, 0], still[7:, 0] = 2, scale
    tails = np.einsum("jic,ji->jc", axes[:, :3, :3], rig.tails)
    return replace(rig, offsets=offsets, tails=tails, still=still, size=SIZE * abs(scale))


def played(motion):
    return Kinematics(motion.rig).of(motion).world


def performance(angles, pinned, place, palms=False):
    """Euler angles by bone and axis, with the hips moving so that one joint stays in place."""
    rig = person(palms=palms)
    joints = np.array([1, 1, 1, *(rig.names.index(name) for name, _ in angles)])
    components = np.array([0, 1, 2, *(3 + axis for _, axis in angles)])
    values = np.float32([np.zeros(FRAMES) + angle for angle in (0, 0, 0, *angles.values())])
    times, free = np.arange(FRAMES, dtype=float), np.ones(len(values), bool)
    motion = Motion(rig, times, times >= 0, joints, components, values, free, fps=30)
    values[:3] = np.array(place)[:, None] - SIZE * played(motion)[rig.names.index(pinned), 3]
    return motion


def squats():
    """On both feet, with waving arms and a twisting spine."""
    rng, bend = np.random.default_rng(0), 0.5 + 0.3 * SWAY
    angles = {("Spine0", 0): 0.2 * SWAY, ("Spine1", 2): 0.5 * SWAY, ("Head", 2): -0.4 * SWAY}
    for side, x in (("L", 1), ("R", -1)):
        leg = {"Thigh": -1.5 * bend, "Shin": 2.1 * bend, "Foot": -0.6 * bend}
        angles |= {(f"{name}.{side}", 0): angle for name, angle in leg.items()}
        angles |= {(f"Arm.{side}", axis): wander(rng, FRAMES, 0.4)[:, 0] for axis in range(3)}
        angles |= {(f"Forearm.{side}", 2): -x * bend, (f"Hand.{side}", 0): SWAY}
    return performance(angles, "Foot.L", (0.1, 0, 0.08))


def onto(motion, rig):
    world = played(motion)
    body = finish(find_body(motion, heads_and_tails(world, motion.rig.tails)))
    return finish(retargeted(body, world, roles_of(motion.rig), rig, roles_of(rig)))


def path(motion, name):
    """(3, T), in rig sizes."""
    return played(motion)[motion.rig.names.index(name), 3]


def turns(motion, name):
    """From the rest pose, in the world."""
    joint = motion.rig.names.index(name)
    axes, rest = played(motion)[joint, :3].T, rest_world(motion.rig)[joint, :3, :, 0].T
    return Rotation.from_matrix(axes @ np.linalg.inv(rest))


def degrees_apart(first, second):
    return np.degrees((first * second.inv()).magnitude()).max()


def direction_errors(capture, result, limbs):
    segments = [
        np.diff([[path(motion, name) for name in limb] for limb in limbs], axis=1)
        for motion in (capture, result)
    ]
    first, second = (links / np.linalg.norm(links, axis=2, keepdims=True) for links in segments)
    return np.degrees(np.arccos((first * second).sum(2).clip(-1, 1)))


def test_its_own_skeleton_in_another_rest_pose_plays_the_capture_exactly():
    capture = squats()
    result = onto(capture, rolled(person(droop=0.7), 40))
    assert np.abs(played(result)[1:, 3] - played(capture)[1:, 3]).max() < 1e-3
    raised = Rotation.from_rotvec([0, -0.7, 0]) * Rotation.from_rotvec([0, 0, -2])
    assert degrees_apart(turns(result, "Hand.L"), turns(capture, "Hand.L") * raised) < 0.5


@pytest.mark.parametrize("spine", [1, 2, 5])
@pytest.mark.parametrize("scale", [0.01, 3])
def test_other_proportions_keep_directions_and_planted_feet(spine, scale):
    capture = squats()
    result = onto(capture, rolled(person(0.2, 0.35, 0.2, spine, droop=0.8), scale))
    assert direction_errors(capture, result, LIMBS[:2]).max() < 0.5
    assert direction_errors(capture, result, LIMBS[2:]).mean() < 5
    facing = Rotation.from_rotvec([0, 0, -2])
    for name in "Head", "Foot.L":
        assert degrees_apart(turns(result, name), turns(capture, name) * facing) < 1
    for toe in "Toe.L", "Toe.R":
        assert np.ptp(path(result, toe), axis=1).max() < 1e-3
        assert np.abs(path(result, toe)[2]).max() < 2e-3


def test_a_longer_spine_shares_the_twist():
    result = onto(squats(), person(spine=5))
    angles = [turns(result, f"Spine{number}").as_euler("zyx")[15, 0] for number in range(5)]
    assert angles[-1] == pytest.approx(0.5, abs=0.02)
    assert np.diff(angles).min() > -1e-3
    assert np.diff(angles).max() < 0.25


@pytest.mark.parametrize(("twists", "carrier"), [(True, "Twist.L"), (False, "Forearm.L")])
def test_a_wrist_shares_its_twist(twists, carrier):
    capture = squats()
    result = onto(capture, person(arm=0.2, twists=twists))
    assert degrees_apart(turns(result, "Hand.L"), turns(capture, "Hand.L")) < 1
    halfway = turns(capture, "Forearm.L") * Rotation.from_rotvec(np.outer(SWAY / 2, (1, 0, 0)))
    assert degrees_apart(turns(result, carrier), halfway) < 1


@pytest.mark.parametrize("is_twin", [False, True])
def test_a_wrist_may_bend_in_a_bone_between_the_hand_and_its_only_finger(is_twin):
    angles = {("Palm.L", 1): 0.8 * SWAY, ("Forearm.L", 2): -0.5, ("Forearm.R", 2): 0.5}
    capture = performance(angles, "Foot.L", (0.1, 0, 0.08), palms=True)
    result = onto(capture, person(palms=True) if is_twin else person(arm=0.2))
    assert direction_errors(capture, result, [["Hand.L", "Finger.L"]]).max() < 2


def test_a_capture_with_all_bones_along_one_axis_at_rest():
    capture = squats()
    rig, world = capture.rig, played(capture)
    offsets = rig.offsets.copy()
    for name, axis in ("Thigh.L", -1), ("Thigh.R", -1), ("Spine0", 1):
        offsets[rig.names.index(name), :3, :3] = Rotation.from_rotvec(
            [0, axis * np.pi / 2, 0]
        ).as_matrix()
    body = finish(find_body(capture, heads_and_tails(world, rig.tails)))
    body = replace(body, samples=replace(capture, rig=replace(rig, offsets=offsets)))
    character = person(0.3, 0.35, droop=0.5)
    result = finish(retargeted(body, world, roles_of(rig), character, roles_of(character)))
    expected = onto(capture, character)
    for name in "Hips", "Spine1", "Head", "Thigh.L", "Foot.R", "Arm.L", "Hand.R":
        assert degrees_apart(turns(result, name), turns(expected, name)) < 3, name


def test_a_handstand_keeps_longer_arms_on_the_floor():
    angles = {("Hips", 0): np.pi, ("Thigh.L", 0): SWAY, ("Thigh.R", 0): -SWAY}
    for side, x in (("L", 1), ("R", -1)):
        bend = 0.5 + 0.3 * SWAY
        angles |= {(f"Arm.{side}", 1): -x * np.pi / 2, (f"Forearm.{side}", 2): -x * bend}
        angles |= {(f"Hand.{side}", 2): x * bend}
    capture = performance(angles, "Finger.L", (0.2, 0, 0.05))
    result = onto(capture, person(0.3, 0.3, arm=0.4))
    assert direction_errors(capture, result, LIMBS[:2]).mean() < 3
    for finger in "Finger.L", "Finger.R":
        assert np.ptp(path(result, finger), axis=1).max() < 3e-3
        tip = heads_and_tails(played(result), result.rig.tails)[result.rig.names.index(finger), 1]
        assert np.abs(tip[2]).max() < 0.02


def test_a_t_pose_on_the_first_frame_leaves_the_take_alone():
    capture, character = squats(), person(0.3, 0.35, spine=3, droop=0.8)
    take = onto(capture.during(slice(1, None)), character)
    capture.values[:, 0] = 0
    capture.values[:3, 0] = 2, 1, -0.9
    result = onto(capture, character)
    assert np.abs(played(result)[..., 1:] - played(take)).max() < 2e-3
    assert abs(path(result, "Toe.L")[2, 0]) < 0.01
    assert starts_with_t_pose(result)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_shortest_captures(count):
    capture = squats().during(slice(count))
    result = onto(capture, person(0.3, 0.35))
    assert direction_errors(capture, result, LIMBS).max() < 5


def shod(length):
    """A short-legged person whose skin is a pair of box-shaped shoes."""
    rig, joints, corners = person(0.3, 0.3), [], []
    parts = {"Foot": (0.08, -0.13), "Toe": (-0.13, -length)}
    for (side, x), (name, ends) in product((("L", 0.1), ("R", -0.1)), parts.items()):
        corners += product((x - 0.06, x + 0.06), ends, (0, 0.08))
        joints += [rig.names.index(f"{name}.{side}")] * 8
    rest = rest_world(rig)[joints, ..., 0]
    places = np.einsum(
        "ni,nic->nc", np.array(corners) / SIZE - rest[:, 3], np.linalg.inv(rest[:, :3])
    )
    return replace(rig, skin=Skin(np.array(joints), places, np.ones(len(joints))))


def standing_on_the_left(right_leg):
    """The knees bob, and the right leg's angles are added."""
    bend, shares = 0.6 + 0.1 * SWAY, {"Thigh": -0.5, "Shin": 1, "Foot": -0.5}
    angles = {(f"{name}.{side}", 0): shares[name] * bend for name in shares for side in "LR"}
    angles |= {key: angles.get(key, 0) + angle for key, angle in right_leg.items()}
    return performance(angles, "Foot.L", (0.1, 0, 0.08))


PULSE = np.exp(-(((np.arange(FRAMES) - 30) / 3) ** 2))


@pytest.mark.parametrize(
    "right_leg",
    [
        {("Toe.R", 0): PULSE},
        {("Foot.R", 2): 0.7 * PULSE, ("Foot.R", 1): 0.7 * PULSE},
        {("Shin.R", 0): 0.5 * PULSE, ("Foot.R", 0): 1.3 * PULSE},
    ],
    ids=["curled toes", "on its edge", "pointed"],
)
def test_large_shoes_stay_out_of_the_floor(right_leg):
    character = shod(0.3)
    result = onto(standing_on_the_left(right_leg), character)
    skin = placed(played(result)[character.skin.joints], character.skin.places)
    assert np.abs(SIZE * skin[:, 2].min(0) / 0.6).max() < 0.005
    assert np.ptp(path(result, "Toe.L"), axis=1).max() < 1e-3
    thigh, shin = np.diff([path(result, name) for name in LIMBS[3]], axis=0)
    knee = np.degrees(angle_between(thigh, shin))
    assert np.abs(np.diff(knee, 2)).max() < 12


@pytest.mark.parametrize("creep", [0, 0.1])
def test_a_resting_foot_gains_no_slide(creep):
    """The right foot rocks and swivels, while the leg drags it by so many radians a second."""
    time = np.arange(FRAMES) / 30
    right_leg = {("Thigh.R", 1): creep * time, ("Foot.R", 1): 0.1 * np.sin(5 * time)}
    capture = standing_on_the_left(right_leg | {("Foot.R", 2): 0.15 * np.sin(3 * time)})
    slides = []
    for motion, leg in (capture, 0.87), (onto(capture, shod(0.3)), 0.6):
        joints = [motion.rig.names.index(name) for name in ("Foot.R", "Toe.R")]
        points = heads_and_tails(played(motion), motion.rig.tails)[joints, :, :2]
        slides.append(SIZE * np.linalg.norm(np.ptp(points, axis=-1), axis=-1).min() / leg)
    assert slides[1] - slides[0] < 0.002


def flipped(capture, name, axis, rows):
    """With a bone half a turn round about an axis of its own, as a solver's glitch leaves it."""
    joint = capture.rig.names.index(name)
    is_kept = (capture.joints != joint) | (capture.components < 3)
    angles = np.zeros((FRAMES, 3))
    angles[:, capture.components[~is_kept] - 3] = capture.values[~is_kept].T
    half_turns = np.zeros((FRAMES, 3))
    half_turns[rows] = np.pi * np.array(axis) / np.linalg.norm(axis)
    turned = Rotation.from_euler("xyz", angles) * Rotation.from_rotvec(half_turns)
    values = np.float32([*capture.values[is_kept], *turned.as_euler("xyz").T])
    joints, components = (
        np.r_[capture.joints[is_kept], [joint] * 3],
        np.r_[capture.components[is_kept], 3:6],
    )
    free = np.ones(len(values), bool)
    times = capture.times
    return Motion(capture.rig, times, times >= 0, joints, components, values, free, fps=30)


@pytest.mark.parametrize("rows", [slice(20, None), slice(40), slice(30, None), slice(25, 28)])
@pytest.mark.parametrize(("name", "axis"), [("Foot.L", (0, 0.13, 0.08)), ("Toe.L", (0, 1, 0))])
def test_a_foot_that_the_capture_rolls_over_stays_upright(name, axis, rows):
    character = person(0.3, 0.35)
    expected, result = (onto(c, character) for c in (squats(), flipped(squats(), name, axis, rows)))
    for bone in "Foot.L", "Toe.L":
        assert degrees_apart(turns(result, bone), turns(expected, bone)) < 3


def kicks(bend=0.3):
    """On the right foot, with the left leg swinging."""
    angles = {("Thigh.L", 0): -0.9 - 0.3 * SWAY, ("Shin.L", 0): bend + 0.1 * SWAY}
    return performance(angles, "Foot.R", (-0.1, 0, 0.08))


@pytest.mark.parametrize("rows", [slice(25, 26), slice(25, 35), slice(3), slice(55, None)])
def test_a_leg_that_the_capture_spins_round_keeps_its_knee_in_front(rows):
    character, capture = person(0.3, 0.35), kicks()
    glitch = flipped(capture, "Thigh.L", (0, 0.42 * np.sin(0.3), -0.45 - 0.42 * np.cos(0.3)), rows)
    expected, result = onto(capture, character), onto(glitch, character)
    for bone in "Thigh.L", "Shin.L", "Foot.L":
        assert degrees_apart(turns(result, bone), turns(expected, bone)) < 8


def test_a_thigh_that_is_rolled_over_for_most_of_a_clip_leaves_the_start_alone():
    character, rows = person(0.3, 0.35), slice(20, None)
    glitch = flipped(flipped(kicks(1), "Thigh.L", (0, 0, 1), rows), "Shin.L", (0, 0, 1), rows)
    is_knee = (glitch.joints == glitch.rig.names.index("Shin.L")) & (glitch.components == 3)
    glitch.values[is_knee, rows] *= -1
    expected, result = onto(kicks(1), character), onto(glitch, character)
    assert degrees_apart(turns(result, "Thigh.L")[:15], turns(expected, "Thigh.L")[:15]) < 3


def test_toes_that_the_floor_has_bent_straighten_gradually_after_toe_off():
    frames = np.arange(FRAMES)
    tilt, lift = np.interp(frames, (15, 30), (0, 0.9)), np.interp(frames, (30, 33), (0, 0.15))
    rise = 0.13 * np.sin(tilt) + 0.08 * (np.cos(tilt) - 1) + lift  # of the ankle, over the ball
    knee = np.arccos(1 - rise / 0.87)
    angles = {("Thigh.L", 0): -knee, ("Shin.L", 0): 2 * knee, ("Foot.L", 0): tilt - knee}
    result = onto(performance(angles, "Foot.R", (-0.1, 0, 0.08)), person(0.4, 0.42))
    bends = (turns(result, "Foot.L").inv() * turns(result, "Toe.L")).magnitude()
    assert np.degrees(bends[28:32].max()) > 20
    assert np.degrees(bends[45:].max()) < 5
    assert np.degrees(abs(np.diff(bends)).max()) < 7
