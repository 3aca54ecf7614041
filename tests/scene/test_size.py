"""Rig size is the body's, wherever its root bones lie."""

import numpy as np
import pytest
from extracting import reduces
from playback import rig_size
from rigs import animate, armature, chain, humanoid, limb

from keypose.scene.subjects.armature import read_rig

ORIGIN, UP = (0, 0, 0), (0, 0, 0.2)
ROOTS = {
    "one": {"Root": (None, ORIGIN, (0, 4, 0.95))},
    "stacked": {"Top": (None, ORIGIN, UP), "Root": ("Top", ORIGIN, UP)},
    "apart": {"Top": (None, (3, 0, 0), (3, 0, 1)), "Root": ("Top", ORIGIN, UP)},
    "with helpers": {
        "Root": (None, ORIGIN, UP),
        "Targets": ("Root", ORIGIN, UP),
        "Target": ("Targets", (0.1, 4, 0), (0.1, 4, 0.1)),
    },
}


def under(roots, fingers=False):
    """The humanoid, 4 away from the origin."""
    body = {
        name: (parent or "Root", *np.add(ends, (0, 4, 0)))
        for name, (parent, *ends) in humanoid(fingers).items()
    }
    return armature(roots | body)


@pytest.mark.parametrize("fingers", [False, True])
@pytest.mark.parametrize("roots", ROOTS)
def test_the_way_to_the_hips_does_not_count(roots, fingers):
    obj = under(ROOTS[roots], fingers)
    assert read_rig(obj).size == pytest.approx(1.75)
    assert rig_size(obj) == pytest.approx(1.75)


def test_a_body_far_from_its_root_keeps_its_own_tolerance():
    assert reduces(animate(under(ROOTS["one"]), swing=0.1)).rig_size == pytest.approx(1.75)


def arm():
    bones = limb(None, ["Arm", "Forearm", "Hand"], *((0, 0, z) for z in (0, 0.9, 1.7, 1.8)))
    for finger in range(5):
        path = ((0.2 * finger * (z - 1.7), 0, z) for z in (1.8, 1.9, 2))
        bones |= limb("Hand", [f"Finger{finger}a", f"Finger{finger}b"], *path)
    return bones


@pytest.mark.parametrize("bones", [chain, arm])
def test_what_has_no_hips_counts_whole(bones):
    obj = armature(bones())
    assert read_rig(obj).size == pytest.approx(2)
    assert rig_size(obj) == pytest.approx(2)


@pytest.mark.parametrize("stub", [(0.05, 0, 0), (0, 0, 0.1), (0, 0, -0.001)])
def test_end_sites_that_are_placeholders_do_not_count(stub):
    bones = humanoid()
    parents = {parent for parent, *_ in bones.values()}
    for name in bones.keys() - parents:
        parent, head, _ = bones[name]
        bones[name] = parent, head, np.add(head, stub)
    obj = armature(bones)
    assert read_rig(obj).size == pytest.approx(1.5 - 0.08)
    assert rig_size(obj) == pytest.approx(1.5 - 0.08)
