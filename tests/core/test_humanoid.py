"""Which bone plays which role, on generated skeletons whose roles are known."""

from dataclasses import replace

import numpy as np
import pytest
from conventions import CONVENTIONS, Skeleton, dress, named, rig_of, skeleton
from scipy.spatial.transform import Rotation

from keypose.core.body.humanoid import humanoid
from keypose.core.errors import KeyposeError
from keypose.core.model.rest import rest_world

with_and_without_names = pytest.mark.parametrize("nameless", [False, True])


def detected(body, rng=None, nameless=False):
    rig, names = rig_of(body, rng, nameless)
    return named(humanoid(rig), names)


def moved(body, name, head):
    """Moves a joint with all below it."""
    shift, below = head - body.head(name), {name}
    for _ in body.bones:
        below |= {child for child, (parent, _) in body.bones.items() if parent in below}
    for child in below:
        body.bones[child] = body.bones[child][0], body.head(child) + shift


@with_and_without_names
@pytest.mark.parametrize("convention", CONVENTIONS)
def test_roles_are_found_in_any_proportions_axes_and_units(convention, nameless):
    rng = np.random.default_rng(0)
    for extra in ("", "tail", "prop", "hair", "eyes", "skirt", "wings", "ik"):
        body = dress(skeleton(convention, rng), extra)
        assert detected(body, rng, nameless) == body.roles, extra


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_shuffled_names_do_not_mislead(convention):
    rng = np.random.default_rng(1)
    body = skeleton(convention, rng)
    rig, names = rig_of(body, rng)
    shuffled = replace(rig, names=["Body", *map(str, rng.permutation(rig.names[1:]))])
    assert named(humanoid(shuffled), names) == body.roles


@with_and_without_names
@pytest.mark.parametrize("convention", ["mixamo", "vrm", "smpl", "cartoon"])
def test_a_big_head_on_stubby_limbs(convention, nameless):
    body = dress(skeleton(convention), "hair")
    for limb in (*body.roles.arms, *body.roles.legs):
        for start, stop in ((limb.upper, limb.lower), (limb.lower, limb.end)):
            moved(body, stop, body.head(start) + 0.45 * (body.head(stop) - body.head(start)))
    for name, (parent, head) in list(body.bones.items()):
        if parent == body.roles.head:
            moved(body, name, body.head(parent) + 4 * (head - body.head(parent)))
    assert detected(body, np.random.default_rng(2), nameless) == body.roles


def test_sides_are_those_of_the_world_under_a_mirroring_scale():
    body = skeleton("mixamo")
    rig, names = rig_of(body)
    rig.still[7, 0] = -1
    roles = named(humanoid(rig), names)
    assert (roles.arms[::-1], roles.legs[::-1]) == (body.roles.arms, body.roles.legs)


@pytest.mark.parametrize("convention", ["bandai", "video", "cmu"])
def test_poses_stand_in_for_a_rest_pose_with_all_bones_in_one_line(convention):
    rng = np.random.default_rng(3)
    body = skeleton(convention)
    rig, names = rig_of(body, rng, nameless=True)
    world = np.einsum(
        "tik,jck->jcit",
        Rotation.from_quat(rng.normal(size=(5, 4))).as_matrix(),
        rest_world(rig)[..., 0],
    )
    offsets = np.tile(np.eye(4), (len(rig), 1, 1))
    offsets[:, 0, 3] = np.linalg.norm(rig.offsets[:, :3, 3], axis=1)
    assert named(humanoid(replace(rig, offsets=offsets), world), names) == body.roles


@with_and_without_names
@pytest.mark.parametrize("convention", ["vrm", "bandai"])
def test_feet_may_hang_from_the_root(convention, nameless):
    body = skeleton(convention)
    for leg in body.roles.legs:
        root = CONVENTIONS[convention].root
        body.bones[leg.end] = root, body.head(leg.end)
        body.add(root, [f"{leg.lower}Pole"], [body.head(leg.lower) - (0, 0.4, 0)])
    assert detected(body, np.random.default_rng(4), nameless) == body.roles


@with_and_without_names
def test_fingers_may_hang_from_the_forearm(nameless):
    body = skeleton("unreal")
    for arm in body.roles.arms:
        for name, (parent, head) in list(body.bones.items()):
            if parent == arm.end:
                body.bones[name] = arm.lower, head
        body.remove(arm.end)
    left = detected(body, np.random.default_rng(5), nameless).arms[0]
    assert left.digits == body.roles.arms[0].digits
    assert {left.end, *left.palms} == {name for name in body.bones if "metacarpal_l" in name}


def test_a_biped_hangs_its_legs_from_the_spine_and_its_arms_from_the_neck():
    body = skeleton("vrm")
    roles = body.roles
    for arm, leg in zip(roles.arms, roles.legs, strict=True):
        body.bones[arm.girdle] = roles.neck[0], body.head(arm.girdle)
        body.bones[leg.upper] = roles.spine[0], body.head(leg.upper)
    assert detected(body) == roles


@with_and_without_names
def test_a_hand_without_a_thumb(nameless):
    body = skeleton("vrm")
    for arm in body.roles.arms:
        body.remove(arm.digits[0][0])
    arms = detected(body, np.random.default_rng(6), nameless).arms
    assert [arm.digits for arm in arms] == [((), *arm.digits[1:]) for arm in body.roles.arms]


@with_and_without_names
def test_a_body_without_a_head(nameless):
    body = skeleton("smpl")
    body.remove("neck")
    assert detected(body, nameless=nameless) == replace(body.roles, neck=(), head=None)


def test_four_legs_are_arms_and_legs():
    body = Skeleton()
    body.add(None, ["hips", "back", "chest"], [(0, y, 0.6) for y in (0.4, 0.1, -0.2)])
    body.add("chest", ["neck", "head"], [(0, -0.4, 0.65), (0, -0.55, 0.75)])
    body.add("hips", ["t1", "t2", "t3"], [(0, y, 0.6) for y in (0.5, 0.7, 0.9)])
    for side, x in (("L", 0.1), ("R", -0.1)):
        fore = [(x, -0.3, 0.55), (x, -0.26, 0.3), (x, -0.3, 0.06)]
        hind = [(x, 0.4, 0.58), (x, 0.32, 0.36), (x, 0.46, 0.18), (x, 0.42, 0.02)]
        body.add("chest", [f"fore{side}{i}" for i in range(3)], fore)
        body.add("hips", [f"hind{side}{i}" for i in range(4)], hind)
    roles = detected(body, np.random.default_rng(7), nameless=True)
    uppers = [limb.upper for limb in (*roles.arms, *roles.legs)]
    assert (roles.head, uppers) == ("head", ["foreL0", "foreR0", "hindL0", "hindR0"])


@with_and_without_names
@pytest.mark.parametrize("convention", ["mixamo", "unreal", "cmu", "daz", "smpl"])
@pytest.mark.parametrize(
    "missing", ["left arm", "right arm", "left leg", "right leg", "arms", "legs"]
)
def test_the_missing_limb_is_named(convention, missing, nameless):
    body = skeleton(convention)
    limbs = body.roles.arms if "arm" in missing else body.roles.legs
    for side, limb in zip(("right", "left"), limbs, strict=True):
        if side not in missing:
            body.remove(limb.upper)
    with pytest.raises(KeyposeError, match=f'Found no {missing} in "Body"'):
        detected(body, np.random.default_rng(8), nameless)


@pytest.mark.parametrize("count", [1, 2, 12])
def test_a_chain_is_no_body(count):
    body = Skeleton()
    body.add(None, [f"link{i}" for i in range(count)], [(0, 0, 1 + i) for i in range(count)])
    body.add(None, ["anchor"], [(0, 0, 0)])
    with pytest.raises(KeyposeError, match="Found no arms or legs"):
        detected(body)


def test_the_characters_name_in_every_bone_is_no_hint():
    body = skeleton("vrm")
    rig, names = rig_of(body)
    prefixed = replace(rig, names=[f"Gun_Girl_{name}" for name in rig.names])
    assert named(humanoid(prefixed), names) == body.roles


def test_a_shins_end_marker_is_not_taken_for_a_foot_that_hangs_from_the_root():
    body = skeleton("bandai")
    for leg in body.roles.legs:
        body.add(leg.lower, [f"{leg.lower}_end"], [body.head(leg.end)])
        body.bones[leg.end] = "joint_Root", body.head(leg.end)
        body.remove(leg.digits[0][0])
    assert [leg.end for leg in detected(body).legs] == ["Foot_L", "Foot_R"]


@with_and_without_names
def test_chains_of_twist_bones_beside_the_limbs(nameless):
    """As in Character Creator, whose legs also hang from a pelvis beside the spine."""
    body = skeleton("vrm")
    body.add(body.roles.hips, ["Pelvis"], [body.head(body.roles.hips) - (0, 0, 0.01)])
    expected = []
    for leg in body.roles.legs:
        body.bones[leg.upper] = "Pelvis", body.head(leg.upper)
    for limb in (*body.roles.arms, *body.roles.legs):
        twists = []
        for start, stop in ((limb.upper, limb.lower), (limb.lower, limb.end)):
            heads = np.linspace(body.head(start), body.head(stop), 3)[:2]
            twists.append(body.add(start, [f"{start}Twist01", f"{start}Twist02"], heads))
        expected.append(replace(limb, upper_twists=twists[0], lower_twists=twists[1]))
    roles = detected(body, np.random.default_rng(9), nameless)
    assert roles == replace(body.roles, arms=tuple(expected[:2]), legs=tuple(expected[2:]))


def test_bones_without_telling_names_may_stack_at_the_shoulder():
    """As in MikuMikuDance, whose upper and lower body both hang from a centre bone."""
    body = skeleton("twisting")
    for arm in body.roles.arms:
        body.add("Chest", [f"{arm.girdle}P"], [body.head(arm.girdle)])
        body.bones[arm.girdle] = f"{arm.girdle}P", body.head(arm.girdle)
        body.add(arm.girdle, [f"{arm.girdle}C"], [body.head(arm.upper)])
        body.bones[arm.upper] = f"{arm.girdle}C", body.head(arm.upper)
    assert detected(body, np.random.default_rng(10), nameless=True) == body.roles


def test_any_tree_gets_roles_or_a_refusal():
    rng, outcomes = np.random.default_rng(11), set()
    for _ in range(150):
        body = dress(skeleton(rng.choice(list(CONVENTIONS)), rng), rng.choice(["wings", "ik"]))
        for _ in range(rng.integers(1, 6)):
            name, other = rng.choice(list(body.bones), 2)
            parent, damage = body.bones[name][0], rng.integers(3)
            if damage == 0:
                body.bones[name] = parent, body.head(other)
            elif damage == 1:
                body.bones[name] = None, body.head(name)
            elif parent and body.bones[parent][0]:
                body.remove(name)
        try:
            roles = humanoid(rig_of(body, rng, rng.random() < 0.5)[0])
        except KeyposeError:
            outcomes.add("refused")
            continue
        outcomes.add("found")
        joints = [roles.hips, *roles.spine, *roles.neck, roles.head]
        for limb in (*roles.arms, *roles.legs):
            joints += [limb.girdle, limb.upper, limb.lower, limb.end, *limb.palms]
            joints += [*limb.upper_twists, *limb.lower_twists, *sum(limb.digits, ())]
        joints = [joint for joint in joints if joint is not None]
        assert 0 not in joints
        assert len(set(joints)) == len(joints)
    assert outcomes == {"found", "refused"}
