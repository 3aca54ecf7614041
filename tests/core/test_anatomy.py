"""Limbs and small parts, from the shapes of skeletons as importers and riggers leave them."""

import numpy as np
import pytest
from skeletons import biped, chain, rig_of

from keypose.core.body.anatomy import anatomy

ENDS = {"Foot.L", "Foot.R", "Hand.L", "Hand.R"}


def found_in(bones, unseen=()):
    rig, ends = rig_of(bones)
    rig.measured[[rig.names.index(name) for name in unseen]] = False
    body, names = anatomy(rig, ends), np.array(rig.names)
    small = [set(names[joints]) for joints in body.small_parts]
    return names[body.hips], {names[limb.end] for limb in body.limbs}, small


def details():
    """Fingers, toes, and a face with a chain that winds round it."""
    parts = []
    for side, x in (("L", 1), ("R", -1)):
        hand = {}
        for finger in range(5):
            path = [(0.2 * x, 0.02 * finger - 0.04, 0.84 - 0.025 * i) for i in range(4)]
            hand |= chain(f"Hand.{side}", [f"Finger{finger}{i}.{side}" for i in "abc"], *path)
        toe = (0.1 * x, -0.14, 0.01), (0.1 * x, -0.2, 0)
        parts += [hand, chain(f"Foot.{side}", [f"Toe.{side}"], *toe)]
    oval = [(0.07 * np.cos(at), -0.08, 1.64 + 0.1 * np.sin(at)) for at in np.linspace(0, 6, 12)]
    face = chain("Head", [f"Rim{i}" for i in range(11)], *oval)
    for i in range(6):
        face |= chain("Head", [f"Lip{i}"], (0.01 * i, -0.1, 1.6), (0.01 * i, -0.11, 1.6))
    return [*parts, face]


def test_a_bare_body_has_no_small_parts():
    hips, ends, small = found_in(biped())
    assert (hips, ends - {"Head"}, small) == ("Hips", ENDS, [])


def test_small_parts_are_the_fingers_the_toes_and_the_whole_face():
    bones = biped() | {name: bone for part in details() for name, bone in part.items()}
    _, ends, small = found_in(bones)
    assert ends - {"Head"} == ENDS
    assert sorted(map(sorted, small)) == sorted(map(sorted, details()))


@pytest.mark.parametrize("share", [0, 1])
def test_made_up_tails_do_not_make_the_head_a_small_part(share):
    bones = biped() | {"Head": ("Neck", (0, 0, 1.55), (0, 0, 1.65))}
    for name in ("Neck", "Head"):
        parent, head, _ = bones[name]
        bones[name] = parent, head, np.add(head, (0, 0.1 * share, 0))
    assert found_in(bones)[2] == []


def test_a_marker_beyond_a_paw_is_not_the_paw():
    tip = (0.2, -0.28, 0.84)
    bones = biped() | chain("Hand.L", ["Digit", "Nub"], (0.2, 0, 0.84), tip, tip)
    assert found_in(bones)[1] - {"Head"} == ENDS


def test_the_hips_of_a_control_rig_are_no_thigh():
    _, head, tail = biped()["Hips"]
    bones = biped() | {"Pelvis": ("Hips", head, tail)}
    assert found_in(bones, unseen=["Hips", "Chest"])[0] == "Pelvis"
