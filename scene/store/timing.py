"""A result's timing, read from its keys as they are now.

The keys' stamps say how they were moved since they were fitted. The stored timing says which of the
source's frames each frame showed then. `read` joins the two.
"""

from collections.abc import Iterator

import bpy
import numpy as np

from ...core.math.moved_keys import shared_keys, timing_of
from ...core.math.time_map import Timing
from ...core.steps import Array, Steps, finish
from ..actions import Clip, keys, stamps
from ..actions.slots import bone_of
from . import edit_state, records


def read(clip: Clip) -> Timing:
    """From the result's frames to the source's, for the whole body and for bones that differ."""
    return settled(clip).then(moves(clip))


def settled(clip: Clip) -> Timing:
    """From the frames that the stamps name to the source's."""
    state = edit_state.read(clip)
    return Timing(state.time_map, state.bone_time_maps)


def moves(clip: Clip) -> Timing:
    """From the result's frames to those that the stamps name. Empty if no key was moved."""
    if records.read(clip) is None:
        return Timing()
    return timing_of(_bone_keys(clip))


def body_keys(clip: Clip) -> Array:
    """(2, K): the frames and the stamps of the keys that time the whole body."""
    bones = list(_bone_keys(clip).values())
    return shared_keys(bones) if bones else np.zeros((2, 0))


def _bone_keys(clip: Clip) -> dict[str, Array]:
    # A bone's curves are keyed together, so the one with the most keys speaks for it.
    longest: dict[str, tuple[int, bpy.types.FCurve]] = {}
    for curve in clip.curves:
        name, count = owner_of(clip.path_of(curve)), len(curve.keyframe_points)
        if count > longest.get(name, (1,))[0]:
            longest[name] = count, curve
    stamped = zip(longest, _stamped_keys([curve for _, curve in longest.values()]), strict=True)
    return {name: pairs for name, pairs in stamped if pairs.shape[1] > 1}


def owner_of(path: str) -> str:
    """The name that a curve's timing goes by: its bone's or shape key's, or else its path."""
    return bone_of(path) or path


def stamp(clip: Clip) -> None:
    """Stamp every key with its present frame. `store` must then say what those frames show."""
    finish(stamping(clip))


def stamping(clip: Clip) -> Steps[None]:
    for curves in keys.in_batches(list(clip.curves)):
        stamps.write(curves, keys.gathered(curves, "co")[:, 0])
        yield keys.WRITING


def stamp_new_keys(clip: Clip) -> None:
    """Stamp the keys that have no stamp yet, without changing the timing."""
    moved = moves(clip)
    for curve in clip.curves:
        if np.isnan(old := stamps.read(curve)).any():
            new = moved.of(owner_of(clip.path_of(curve))).to_source(keys.get(curve, "co")[:, 0])
            stamps.write([curve], np.where(np.isnan(old), new, old))


def store(result: Clip, timing: Timing) -> None:
    edit_state.amend(result, time_map=timing.body, bone_time_maps=timing.bones)


def _stamped_keys(curves: list[bpy.types.FCurve]) -> Iterator[Array]:
    """(2, K) for each curve: the frames and the stamps of those keys that have one."""
    all_pairs = np.array([keys.gathered(curves, "co")[:, 0], stamps.gathered(curves)])
    for rows in keys.extents(curves):
        pairs = all_pairs[:, rows][:, ~np.isnan(all_pairs[1, rows])]
        yield pairs[:, pairs[0].argsort()]  # a script may not have sorted them yet
