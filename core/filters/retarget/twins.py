"""Lines up two rest poses of one and the same skeleton, whatever their names, rolls and sizes.

Such a character can play the capture exactly, so nothing about its anatomy needs to be estimated.
Each bone is aligned by Kabsch's method, on the joints that are fixed to it in both rest poses.
"""

import numpy as np

from ...body.humanoid import Humanoid
from ...math.rotations import conjugate, from_matrix, multiply, norm, rotated
from ...model.kinematics import HEAD, placed
from ...steps import Array
from .figure import Figure
from .matching import Turns

SAME_LENGTH = 1e-3  # in leg lengths
RIGID = 1e-4  # the same, for a joint further down that has not moved against a bone
AS_PARENT = 1e-4  # the weight that keeps a bone's twist, where no joint shows it


def twin_turns(capture: Figure, character: Figure) -> Turns | None:
    """The character's turns, if it has the capture's skeleton."""
    chains, twin_chains = _chains(capture.roles), _chains(character.roles)
    if list(map(len, chains)) != list(map(len, twin_chains)):
        return None
    twins = dict(zip(sum(chains, ()), sum(twin_chains, ()), strict=True))
    metacarpals, twin_metacarpals = _metacarpals(capture), _metacarpals(character)
    if len(metacarpals) == len(twin_metacarpals):
        twins |= dict(zip(metacarpals, twin_metacarpals, strict=True))
    joints, twin_joints = map(list, zip(*sorted(twins.items()), strict=True))
    below = capture.rig.subtree[np.ix_(joints, joints)] > 0
    if (below != (character.rig.subtree[np.ix_(twin_joints, twin_joints)] > 0)).any():
        return None
    if (reference := _reference(capture, character)) is None:
        return None
    points, twin_points = _points(reference, joints), _points(character, twin_joints)
    # The (n, 2n) differences in the distance from each head to each head and tail.
    count = len(joints)
    gaps = abs(_distances(points)[:count] - _distances(twin_points)[:count])
    parents = [int(np.flatnonzero(below[:row, row]).max(initial=-1)) for row in range(count)]
    if max(gaps[parent, row] for row, parent in enumerate(parents) if parent >= 0) > SAME_LENGTH:
        return None

    alignments = {-1: np.eye(3)}  # from the character's rest pose to the reference
    for row, parent in enumerate(parents):
        children = [child for child in range(count) if parents[child] == row]
        is_fixed = below[row] & (gaps[[row, *children], :count] < RIGID).all(0)
        fixed = [*children, *np.flatnonzero(is_fixed)]
        if not children and gaps[row, count + row] < RIGID:
            fixed.append(count + row)
        covariance = (points[fixed] - points[row]).T @ (twin_points[fixed] - twin_points[row])
        covariance += AS_PARENT * (np.linalg.norm(covariance) + RIGID) * alignments[parent]
        left, _, right = np.linalg.svd(covariance)
        alignments[row] = left * (1, 1, np.linalg.det(left @ right)) @ right
    turns = {}
    for row, joint in enumerate(joints):
        to_capture_rest = conjugate(
            multiply(from_matrix(alignments[row][..., None]), reference.turns[joint])
        )
        turns[twins[joint]] = multiply(capture.turns[joint], to_capture_rest)
    return turns


def _reference(capture: Figure, character: Figure) -> Figure | None:
    """The capture's pose that the character rests in, or else a rest pose of the same kind."""

    def shape(figure: Figure) -> Array:
        limbs = figure.roles.arms + figure.roles.legs
        joints = [joint for limb in limbs for joint in (limb.upper, limb.lower, limb.end)]
        return _distances(figure.heads[joints]) / figure.leg_length

    for figure in capture.at_rest, capture:
        gaps = abs(shape(figure) - shape(character)).max((0, 1))
        if gaps[row := int(gaps.argmin())] < SAME_LENGTH:
            return figure.during(slice(row, row + 1))
    return capture.at_rest if capture.has_natural_rest == character.has_natural_rest else None


def _chains(roles: Humanoid) -> list[tuple[int, ...]]:
    chains: list[tuple[int | None, ...]] = [roles.torso, roles.neck, (roles.head,)]
    for limb in roles.arms + roles.legs:
        chains += [(limb.girdle,), (limb.upper, limb.lower, limb.end)]
        chains += [limb.upper_twists, limb.lower_twists, *limb.digits]
    return [tuple(joint for joint in chain if joint is not None) for chain in chains]


def _metacarpals(figure: Figure) -> list[int]:
    """They have no role, but may move: CMU's captures bend the wrist with one."""
    return [
        joint
        for arm in figure.roles.arms
        for finger in arm.digits[1:]
        if (joint := figure.metacarpal(arm, finger)) is not None
    ]


def _points(figure: Figure, joints: list[int]) -> Array:
    """(2n, 3): the heads and then the tails in the figure's one pose, in leg lengths."""
    heads, rest = figure.heads[joints], figure.rest[joints]
    bones = placed(rest, figure.rig.tails[joints]) - rest[:, HEAD]
    tails = heads + [rotated(*pair) for pair in zip(figure.turns[joints], bones, strict=True)]
    return np.asarray(np.concatenate([heads, tails])[..., 0] / figure.leg_length)


def _distances(points: Array) -> Array:
    return norm(points[:, None] - points, 2)
