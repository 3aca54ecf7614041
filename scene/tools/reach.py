"""How far in time an edit reaches: over a falloff, or to the neighbouring main poses."""

import numpy as np

from ...core.steps import Array
from .. import results
from ..actions import cycling
from .groups import NEAR
from .target import EditedResult


def around(
    target: EditedResult, first: float, last: float, falloff: float | None
) -> tuple[float, float]:
    """Where an edit of these frames has faded out. That may lie beyond the action's ends.

    Without a falloff it is on the main poses on either side, round a loop's seam if need be.
    """
    if falloff is not None:
        return first - falloff, last + falloff
    poses = main_poses(target)
    if lap := cycling.period(target.clip):
        poses = np.concatenate([poses - lap, poses, poses + lap])
    return (
        float(max(poses[poses < first - NEAR], default=first - 1)),
        float(min(poses[poses > last + NEAR], default=last + 1)),
    )


def within(target: EditedResult, frame: float, falloff: float | None) -> tuple[float, float]:
    """The reach around one frame, cut off at the action's ends."""
    start, end = around(target, frame, frame, falloff)
    return max(start, target.start), min(end, target.end)


def main_poses(target: EditedResult) -> Array:
    """The frames of the main poses, with the action's ends."""
    return np.union1d(results.key_frames(target.clip, main_only=True), [target.start, target.end])
