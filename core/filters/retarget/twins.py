"""Lines up two rest poses of one and the same skeleton, whatever their names, rolls and sizes.

Such a character can play the capture exactly, so nothing about its anatomy needs to be estimated.
Each bone is aligned by Kabsch's method, on the joints that are fixed to it in both rest poses.
"""

import numpy as np

from ...body.humanoid import Humanoid
from ...math.rotations import conjugate, from_matrix, multiply, norm
from ...model.kinematics import placed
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
    joints, twin_joints = map(list, zip(*sorted(twins.items()), strict=True))
    below = capture.rig.subtree[np.ix_(joints, joints)] > 0
    if (below != (character.rig.subtree[np.ix_(twin_joints, twin_joints)] > 0)).any():
        return None
    points, twin_points = _points(capture, joints), _points(character, twin_joints)
    # The (n, 2n) differences in the distance from each head to each head and tail.
    count = len(joints)
    gaps = abs(_distances(points)[:count] - _distances(twin_points)[:count])
    parents = [int(np.flatnonzero(below[:row, row]).max(initial=-1)) for row in range(count)]
    if max(gaps[parent, row] for row, parent in enumerate(parents) if parent >= 0) > SAME_LENGTH:
        return None

    alignments = {-1: np.eye(3)}  # from the character's rest pose to the capture's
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
    return {
        twins[joint]: multiply(
            capture.turns[joint], conjugate(from_matrix(alignments[row][..., None]))
        )
        for row, joint in enumerate(joints)
    }


def _chains(roles: Humanoid) -> list[tuple[int, ...]]:
    chains: list[tuple[int | None, ...]] = [(roles.hips, *roles.spine), roles.neck, (roles.head,)]
    for limb in roles.arms + roles.legs:
        chains += [(limb.girdle,), (limb.upper, limb.lower, limb.end)]
        chains += [limb.upper_twists, limb.lower_twists, *limb.digits]
    return [tuple(joint for joint in chain if joint is not None) for chain in chains]


def _points(figure: Figure, joints: list[int]) -> Array:
    """(2n, 3): the heads and then the tails at rest, in leg lengths."""
    rest = figure.at_rest
    tails = placed(figure.rest[joints], figure.rig.tails[joints])
    return np.asarray(np.concatenate([rest.heads[joints], tails])[..., 0] / rest.leg_length)


def _distances(points: Array) -> Array:
    return norm(points[:, None] - points, 2)
