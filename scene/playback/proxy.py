"""Trial poses on a copy of an armature, which has only the bones that Blender must pose."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import bpy
import numpy as np

from ...core.math.curves import Part
from ...core.model.branches import Branches
from ...core.model.motion import Motion
from ...core.model.rig import NUMBER
from ...core.steps import Array
from ..actions import Clip, hand_to, keys
from ..actions.sampled import sampled_clip
from ..actions.staging import go_to
from ..subjects import joints
from ..subjects.subject import Channels, plays
from .proxy_rig import ProxyRig, value_at

# Joints times frames in a step. One that Blender poses takes as long as this many of our own.
STEP_JOINTS, BLENDER_COST = 100_000, 8
FEWEST_FRAMES = 8  # in a step, since making the copy has a price too
MOST_CURVES = 400  # for more, setting all bones on each frame is quicker than an action
REMEMBERED = 1_000_000  # joints times frames, at 48 bytes each


class Proxy:
    def __init__(
        self, owners: list[Any], clip: Clip, channels: Channels, motion: Motion, asked: Array
    ) -> None:
        """Blender poses the (J,) `asked` joints. The clip plays whatever a trial leaves out."""
        self._obj, self._motion, self._asked = owners[0], motion, asked
        self._branches = Branches(motion, asked)
        self._bones = [bone.name for bone in compress(owners[1:], asked[1:])]
        spare = {bone.name for bone in compress(owners, ~asked)}
        self.proxy_rig = ProxyRig(self._obj, spare, motion.times[0])

        # The motion's channels come first among the rows, and then all other curves that play.
        own = [channels[place].curve if place in channels else None for place in motion.ids]
        taken = set(own)
        others = [curve for curve in clip.curves if curve not in taken and plays(curve, self._obj)]
        self._curves: list[Any] = [*own, *others]
        self._paths = [
            (clip.path_of(curve), curve.array_index)
            if curve
            else joints.path_of(owners[motion.joints[row]], motion.components[row])
            for row, curve in enumerate(self._curves)
        ]
        self._levels = np.array([np.nan] * len(own) + [_level(each) for each in others], np.float32)
        for row in (row for row, curve in enumerate(own) if curve is None):  # a spare channel
            self._levels[row] = motion.rig.still[motion.components[row], motion.joints[row]]
        self._is_read = np.append(asked[motion.joints], np.ones(len(others), bool))

        is_pose = (motion.joints > 0) & (motion.components != NUMBER)
        self._is_pose = self._is_read & np.append(is_pose, np.zeros(len(others), bool))
        self._others = np.flatnonzero(self._is_read & ~self._is_pose).tolist()
        self._poses: dict[str, tuple[list[int], list[str], list[int]]] = {}  # by property
        for row in np.flatnonzero(self._is_pose).tolist():
            path, index = self._paths[row]
            rows, bones, indices = self._poses.setdefault(path.rpartition(".")[2], ([], [], []))
            rows.append(row)
            bones.append(motion.rig.names[motion.joints[row]])
            indices.append(index)
        self._known: dict[float, tuple[bytes, Array]] = {}

    @property
    def pace(self) -> int:
        """The frames that make a short step."""
        work = len(self._asked) + BLENDER_COST * int(self._asked.sum())
        return max(STEP_JOINTS // work, FEWEST_FRAMES)

    def values(self, parts: Sequence[Part], times: Array) -> Array:
        """(rows, T)"""
        values = self._levels[:, None].repeat(len(times), 1)
        left = np.isnan(self._levels)
        for part in parts:
            values[part.channels] = part.curves.at(times.clip(*part.curves.times[[0, -1]]))
            left[part.channels] = False
        for row in np.flatnonzero(left).tolist():
            values[row] = list(map(self._curves[row].evaluate, times.tolist()))
        return values

    def world(self, values: Array, times: Array) -> Array:
        """(J, 4, 3, T). Blender is not asked again about a frame whose values are the same."""
        marks = [column.tobytes() for column in values[self._is_read].T]
        posed = np.empty((len(times), len(self._bones) + 1, 4, 3), np.float32)
        is_new = np.ones(len(times), bool)
        for row, time in enumerate(times.tolist()):
            if time in self._known and self._known[time][0] == marks[row]:
                posed[row], is_new[row] = self._known[time][1], False
        if is_new.any():
            posed[is_new] = self._played(values[:, is_new], times[is_new])
        if len(self._known) * posed.shape[1] < REMEMBERED:
            self._known |= zip(times.tolist(), zip(marks, posed, strict=True), strict=True)
        return self._branches.world(posed.transpose(1, 2, 3, 0), values)

    def _played(self, values: Array, times: Array) -> Array:
        """(T, asked, 4, 3)"""
        varies = np.ptp(values, axis=1) > 0
        in_bulk = (varies & self._is_pose).sum() > MOST_CURVES
        keyed = np.flatnonzero(varies & self._is_pose & ~in_bulk).tolist()
        for row in self._others:
            now = value_at(self._obj, *self._paths[row])
            if now is not None and (varies[row] or now != float(values[row, 0])):
                keyed.append(row)
        curves = {self._paths[row]: values[row] for row in keyed}
        with (
            self.proxy_rig.made({path for path, _ in curves}) as (obj, scene),
            sampled_clip("OBJECT", curves, times) as clip,
        ):
            hand_to(obj.animation_data, clip)
            bones = obj.pose.bones
            order = {name: number for number, name in enumerate(bones.keys())}
            tables = {name: _table(bones, name, len(times)) for name in self._poses}
            for name, (rows, names, indices) in self._poses.items():
                tables[name][:, [order[each] for each in names], indices] = values[rows].T
            matrices = np.empty((len(times), len(bones), 4, 4), np.float32)
            placements = np.empty((len(times), 1, 4, 4))
            for row, time in enumerate(times.tolist()):
                if in_bulk or not row:
                    for name, table in tables.items():
                        bones.foreach_set(name, table[row].ravel())
                    obj.update_tag(refresh={"OBJECT"})
                played = obj.evaluated_get(go_to(scene, time))
                played.pose.bones.foreach_get("matrix", matrices[row].ravel())
                placements[row] = played.matrix_world.transposed()
        placements = (placements / self._motion.rig.size).astype(np.float32)
        own = matrices[:, [order[name] for name in self._bones]]
        return np.concatenate([placements, own @ placements], 1)[..., :3]


def _level(curve: bpy.types.FCurve) -> float:
    """The value of a curve that never changes, or else NaN."""
    if curve.modifiers or not curve.keyframe_points:
        return np.nan
    heights = np.array([keys.get(curve, name) for name in keys.SHAPE_FIELDS[:3]])[..., 1]
    return float(heights[0, 0]) if heights.min() == heights.max() else np.nan


def _table(bones: Any, name: str, frames: int) -> Array:
    """(frames, bones, components): a property as it is now."""
    found = np.empty((len(bones), len(getattr(bones[0], name))), np.float32)
    bones.foreach_get(name, found.ravel())
    return found[None].repeat(frames, 0)
