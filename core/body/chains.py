"""The IK chain of each limb: the joints that are turned or moved to place its hand or foot.

Chains come from the skeleton's shape and from where it bends, not from names. Twist bones and
collar bones are left out. "Hip" and "knee" stand for shoulder and elbow too.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..math.rotations import norm
from ..model.kinematics import HEAD, heads_and_tails
from ..model.rest import rest_world
from ..model.rig import Rig
from ..steps import Array
from .anatomy import LONG_BONE, SAME_PLACE, anatomy

IN_LINE = np.cos(np.radians(5))  # a twist bone never leaves its segment's line by more
MOST_OF_A_LIMB = 0.65  # a thigh or an upper arm is less than this share of its limb
SPREAD = 2  # collar bones end this many times as far apart as they begin


@dataclass(frozen=True)
class Chain:
    root: int  # the first joint of the limb
    end: int  # the hand or foot
    pivots: tuple[int, ...]  # the hip, then each knee
    turner: int | None  # the joint that turns the end; None if the end is the shin itself
    mover: int | None = None  # an IK control, which takes the place of the pivots
    tip: int = 0  # which point of `end` is placed: 0 for its head, 1 for its tail

    @property
    def controls(self) -> list[int]:
        placing = self.pivots if self.mover is None else [self.mover]
        return sorted({*placing, *([] if self.turner is None else [self.turner])})


def chains(rig: Rig, world: Array) -> list[Chain]:
    """A chain for each limb. The (J, 4, 3, T) poses show where the limbs bend."""
    rest = rest_world(rig)
    ends = heads_and_tails(rest, rig.tails)[..., 0]
    heads = np.concatenate([rest[:, HEAD], world[:, HEAD]], -1)
    limbs = anatomy(rig, ends).limbs
    paths = [limb.joints[rig.subtree[limb.joints, limb.end] > 0] for limb in limbs]
    corners = [_corners(path, heads) for path in paths]
    limb_chains = []
    for limb, path in zip(limbs, corners, strict=True):
        root, end, pivots = int(limb.joints[0]), path[-1], path[:-1]
        if len(pivots) > 2 and _has_girdle(path, corners, ends[:, 0]):
            pivots = pivots[1:]
        if len(pivots) > 1:
            limb_chains.append(Chain(root, end, tuple(pivots), end))
        else:
            limb_chains.append(Chain(root, end, tuple(path), None, tip=1))
    return limb_chains


def _corners(path: Array, heads: Array) -> list[int]:
    """The joints from a limb's root to its end, without twist bones and those of no length."""
    path = path[np.append(norm(np.diff(heads[path, :, 0], axis=0), 1) > SAME_PLACE, True)]
    if len(path) < 3:
        return list(map(int, path))
    links = np.diff(heads[path], axis=0)
    lengths = norm(links, 1)
    links /= lengths[:, None].clip(1e-9)
    bends = (links[1:] * links[:-1]).sum(1).min(1) < IN_LINE
    corners, along = np.r_[True, bends, True], np.append(0, np.cumsum(lengths[:, 0]))
    # A limb that never bends in these poses still has a knee, half-way along its straight stretch.
    for start, end in pairwise(along[corners]):
        if end - start > MOST_OF_A_LIMB * along[-1]:
            corners[np.abs(along - (start + end) / 2).argmin()] = True
    return list(map(int, path[corners]))


def _has_girdle(path: list[int], paths: list[list[int]], heads: Array) -> bool:
    """Whether the first segment is a collar bone or half a pelvis, which belongs to the torso."""
    # Compare with the opposite limb: the one that starts nearest, and of those, ends nearest.
    gaps = [norm(heads[path[:2]] - heads[other[:2]], 1) for other in paths if other is not path]
    gap_at_start, gap_at_end = min(
        gaps, key=lambda gap: (round(gap[0] / SAME_PLACE), gap[1]), default=(1, 0)
    )
    return bool(
        gap_at_end > SPREAD * gap_at_start or norm(heads[path[1]] - heads[path[0]]) < LONG_BONE / 2
    )
