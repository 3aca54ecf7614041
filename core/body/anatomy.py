"""The torso, the limbs and the small parts, from the skeleton's shape. Names play no part.

Lengths are in rig sizes, and run along the bones, so that the pose makes no difference.
"""

from dataclasses import dataclass

import numpy as np

from ..math.rotations import norm
from ..model.rig import Rig
from ..steps import Array

LONG_BONE = 0.105  # longer than a foot from ankle to toes, and shorter than a forearm
EXTREMITY = 0.22  # the most that a hand, a foot or a head reaches
SMALL = 0.12  # the same for a finger, a toe or a jaw
LIMB = 0.15  # the least for a limb
FEATURES = 6  # a bone with so many children, all within less than a limb, carries a face
SAME_PLACE = 0.01


@dataclass(frozen=True)
class Limb:
    joints: Array
    end: int  # the hand or foot, or else the last bone
    tip: int  # 0 or 1: its head is the wrist or ankle, or else its tail is


@dataclass(frozen=True)
class Anatomy:
    hips: int
    limbs: tuple[Limb, ...]
    small_parts: tuple[Array, ...]  # the joints of each hand's fingers, foot's toes, or face


def anatomy(rig: Rig, ends: Array) -> Anatomy:
    """`ends` are the (J, 2, 3) heads and tails in any pose."""
    inside, parents = rig.subtree > 0, rig.parents
    shown = inside @ rig.measured
    links = norm(ends[:, 0] - ends[parents, 0], 1) * shown * (parents > 0)
    lengths = norm(ends[:, 1] - ends[:, 0], 1) * rig.measured

    def children(chosen: Array) -> Array:
        return np.bincount(parents[1:], chosen[1:], len(rig))

    # The chains of a face wind about, so their length says nothing of its size.
    for joint in np.flatnonzero(children(shown) >= FEATURES):
        if norm(ends[inside[joint] & rig.measured] - ends[joint, 0], 2).max() < LIMB:
            links[inside[joint] & (np.arange(len(rig)) != joint)] = 0

    # A leaf without length may only mark where a paw ends. It does if a wrist comes just before it.
    is_long = links >= LONG_BONE
    marker = (children(shown) == 0) & (lengths < links / 10)
    marker &= ~is_long[parents] & is_long[parents[parents]]
    reach, longest, furthest = lengths.copy(), np.zeros(len(rig)), np.arange(len(rig))
    for joint in np.flatnonzero(shown)[:0:-1]:
        parent = parents[joint]
        longest[parent] = max(longest[parent], longest[joint], links[joint] * ~marker[joint])
        if furthest[parent] == parent or links[joint] + reach[joint] >= reach[parent]:
            furthest[parent] = furthest[joint]
        reach[parent] = max(reach[parent], links[joint] + reach[joint])

    # A hand or foot ends a long bone. Where fingers or a face branch off further down, it is there.
    compact = (
        shown & (reach < EXTREMITY) & (longest < np.maximum(LONG_BONE, links / 2)) & (parents > 0)
    )
    hub = compact & (children(shown) > 1)
    # By length alone, as an importer may point a tail anywhere.
    carries_on = children(shown & (abs(links - lengths[parents]) < lengths[parents] / 4)) > 0
    neck = (carries_on | (lengths < SAME_PLACE)) & (children(shown & ~compact)[parents] > 0)
    extremity = hub | (compact & is_long & ~neck & ~(inside @ hub))
    extremity &= extremity @ inside.astype(int) == 1
    small_parts = [inside[joint] & (reach < SMALL) for joint in np.flatnonzero(extremity)]
    small_parts = [np.flatnonzero(joints & ~extremity) for joints in small_parts]

    major = shown & (reach >= LIMB)
    fork = children(major) > 1
    torso = inside @ fork
    central = fork
    if fork.any() and not (fork & rig.measured).any():  # a control rig forks at unseen bones
        central = norm(ends[:, None, 0] - ends[fork, 0], 2).min(1) < SAME_PLACE
    first = int(np.argmax(rig.measured * (1 + reach + central * reach.max())))
    roots = np.flatnonzero(major & ~torso & torso[parents]) if fork.any() else [first]
    limbs = []
    for root in roots if lengths.any() or links.any() else ():
        way = np.flatnonzero(inside[:, furthest[root]] & inside[root])
        # Half of a forearm with a bare hand is small too, so the smallest comes first.
        small = [*way[reach[way] < SMALL / 2], *way[reach[way] < SMALL]]
        end = int([*way[extremity[way]], *small, way[-1]][0])
        limbs.append(Limb(np.flatnonzero(inside[root]), end, int(lengths[end] > SMALL)))
    return Anatomy(first, tuple(limbs), tuple(joints for joints in small_parts if len(joints)))
