"""Finds the hips, limbs and small parts of a skeleton from its shape, without using bone names.

The torso is where long chains fork, and each long chain that leaves it is a limb. A hand, foot or
head is a compact group of bones at a limb's end. Lengths are in rig sizes and are measured along
the bones, so the pose makes no difference.
"""

from dataclasses import dataclass

import numpy as np

from ..math.rotations import norm
from ..model.rig import Rig
from ..steps import Array

LONG_BONE = 0.105  # longer than a foot from ankle to toes, and shorter than a forearm
EXTREMITY = 0.22  # the greatest length of a hand, a foot or a head
SMALL = 0.12  # the greatest length of a finger, a toe or a jaw
LIMB = 0.15  # the least length of a limb
FEATURES = 6  # a bone with this many children, all nearer than `LIMB`, carries a face
SAME_PLACE = 0.01


@dataclass(frozen=True)
class Limb:
    joints: Array
    end: int  # the hand or foot, or else the last bone
    tip: int  # which point of `end` is the wrist or ankle: 0 for its head, 1 for its tail


@dataclass(frozen=True)
class Anatomy:
    hips: int
    limbs: tuple[Limb, ...]
    small_parts: tuple[Array, ...]  # the joints of each hand's fingers, foot's toes, or face


def anatomy(rig: Rig, ends: Array) -> Anatomy:
    """`ends` are the (J, 2, 3) heads and tails in any pose."""
    subtree, parents = rig.subtree > 0, rig.parents
    has_measured = subtree @ rig.measured
    # The distance of each joint from its parent.
    links = norm(ends[:, 0] - ends[parents, 0], 1) * has_measured * (parents > 0)
    lengths = norm(ends[:, 1] - ends[:, 0], 1) * rig.measured

    def children(chosen: Array) -> Array:
        """(J,): how many of each joint's children are chosen."""
        return np.bincount(parents[1:], chosen[1:], len(rig))

    # The chains of a face wind about, so their length says nothing of its size.
    for joint in np.flatnonzero(children(has_measured) >= FEATURES):
        if norm(ends[subtree[joint] & rig.measured] - ends[joint, 0], 2).max() < LIMB:
            links[subtree[joint] & (np.arange(len(rig)) != joint)] = 0

    # A leaf without length, just past a wrist, only marks where a paw ends and is no long bone.
    is_long = links >= LONG_BONE
    is_marker = (children(has_measured) == 0) & (lengths < links / 10)
    is_marker &= ~is_long[parents] & is_long[parents[parents]]
    # For each joint: the longest way down to a tip, the longest link below it, and that tip.
    extent, longest_link, furthest = lengths.copy(), np.zeros(len(rig)), np.arange(len(rig))
    for joint in np.flatnonzero(has_measured)[:0:-1]:
        parent = parents[joint]
        longest_link[parent] = max(
            longest_link[parent], longest_link[joint], links[joint] * ~is_marker[joint]
        )
        if furthest[parent] == parent or links[joint] + extent[joint] >= extent[parent]:
            furthest[parent] = furthest[joint]
        extent[parent] = max(extent[parent], links[joint] + extent[joint])

    # A hand or foot follows a long bone, or is the hub where fingers or a face branch off.
    compact = (
        has_measured
        & (extent < EXTREMITY)
        & (longest_link < np.maximum(LONG_BONE, links / 2))
        & (parents > 0)
    )
    hub = compact & (children(has_measured) > 1)
    # This compares lengths and not places, as an importer may point a tail anywhere.
    has_child_at_tail = (
        children(has_measured & (abs(links - lengths[parents]) < lengths[parents] / 4)) > 0
    )
    neck = (has_child_at_tail | (lengths < SAME_PLACE)) & (
        children(has_measured & ~compact)[parents] > 0
    )
    extremity = hub | (compact & is_long & ~neck & ~(subtree @ hub))
    # Of nested extremities, keep the one nearest the torso.
    extremity &= extremity @ subtree.astype(int) == 1
    small_parts = [subtree[joint] & (extent < SMALL) for joint in np.flatnonzero(extremity)]
    small_parts = [np.flatnonzero(joints & ~extremity) for joints in small_parts]

    # The torso is every joint at or above a fork into long chains.
    major = has_measured & (extent >= LIMB)
    fork = children(major) > 1
    torso = subtree @ fork
    central = fork
    if fork.any() and not (fork & rig.measured).any():  # a control rig forks at unseen bones
        central = norm(ends[:, None, 0] - ends[fork, 0], 2).min(1) < SAME_PLACE
    hips = int(np.argmax(rig.measured * (1 + extent + central * extent.max())))
    roots = np.flatnonzero(major & ~torso & torso[parents]) if fork.any() else [hips]
    limbs = []
    for root in roots if lengths.any() or links.any() else ():
        path = np.flatnonzero(subtree[:, furthest[root]] & subtree[root])
        # The lower half of a forearm with a fingerless hand is small too, so prefer the smallest.
        small = [*path[extent[path] < SMALL / 2], *path[extent[path] < SMALL]]
        end = int([*path[extremity[path]], *small, path[-1]][0])
        limbs.append(Limb(np.flatnonzero(subtree[root]), end, int(lengths[end] > SMALL)))
    return Anatomy(hips, tuple(limbs), tuple(joints for joints in small_parts if len(joints)))
