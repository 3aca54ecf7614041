"""Quick playback of trial curves, on a copy of the armature with only the bones that need Blender.

Blender poses the bones that constraints and drivers involve, and forward kinematics adds the
branches that hang from them. Bones that only ride on another are placed without Blender, for as
long as their own channels keep still. Frames are cached, since a fit plays most of them again.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import bpy
import numpy as np

from ...core.math.curves import Part
from ...core.model.branches import Branches
from ...core.model.motion import Motion
from ...core.model.riders import Riders
from ...core.model.rig import NUMBER
from ...core.steps import Array
from ..actions import Clip, hand_to, keys, staging
from ..actions.sampled import sampled_clip
from ..subjects import inputs, joints
from ..subjects.subject import Channels, plays
from .dependencies import Dependencies
from .proxy_rig import ProxyRig, value_at
from .transforms import in_world

STEP_JOINTS = 100_000  # joints times frames in a short step
BLENDER_COST = 8  # Blender poses one joint in the time that our kinematics pose this many
FEWEST_FRAMES = 8  # in a step, since each step must also make the copy
FEWEST_LEAN_FRAMES = 80  # the same where bones are taken out of the copy, which takes longer
WORTH_SPARING = 100  # bones: for fewer, taking them out costs more than playing them
STILL = 1e-6  # a channel that changes less holds rounding noise
MOST_CURVES = 400  # for more, setting all bones on each frame is quicker than an action
CACHE_SIZE = 1_000_000  # joints times frames, at 48 bytes each


@dataclass(frozen=True)
class Lean:
    """How to play without the riding bones. Joints are numbered among those that are asked for."""

    riders: Riders
    spared: Array  # a mask of the joints that Blender does without
    rows: Array  # the values that must be as they were
    values: Array


class Proxy:
    def __init__(
        self, owners: list[Any], clip: Clip, channels: Channels, motion: Motion, asked: Array
    ) -> None:
        """Blender poses the (J,) `asked` joints. The clip plays whatever a trial leaves out."""
        self._obj, self._motion, self._asked = owners[0], motion, asked
        self._branches = Branches(motion, asked)
        self._bones = [bone.name for bone in compress(owners[1:], asked[1:])]
        removed = {bone.name for bone in compress(owners, ~asked)}
        self.rig = ProxyRig(self._obj, removed, motion.times[0])

        # The motion's channels come first among the rows, and then all other curves that play.
        motion_curves = [
            channels[channel_id].curve if channel_id in channels else None
            for channel_id in motion.ids
        ]
        in_motion = set(motion_curves)
        other_curves = [
            curve for curve in clip.curves if curve not in in_motion and plays(curve, self._obj)
        ]
        self._curves: list[Any] = [*motion_curves, *other_curves]
        self._paths = [
            (clip.path_of(curve), curve.array_index)
            if curve
            else joints.path_of(owners[motion.joints[row]], motion.components[row])
            for row, curve in enumerate(self._curves)
        ]
        self._constants = np.array(
            [np.nan] * len(motion_curves) + [_constant_value(curve) for curve in other_curves],
            np.float32,
        )
        for row in (
            row for row, curve in enumerate(motion_curves) if curve is None
        ):  # a channel with no curve
            self._constants[row] = motion.rig.still[motion.components[row], motion.joints[row]]
        # The rows that Blender needs. Bone transforms among them can be set without curves.
        self._is_read = np.append(asked[motion.joints], np.ones(len(other_curves), bool))

        is_pose = (motion.joints > 0) & (motion.components != NUMBER)
        self._is_pose = self._is_read & np.append(is_pose, np.zeros(len(other_curves), bool))
        self._other_rows = np.flatnonzero(self._is_read & ~self._is_pose).tolist()
        # By property, such as `location`: the rows, their bones, and their array indices.
        self._poses: dict[str, tuple[list[int], list[str], list[int]]] = {}
        for row in np.flatnonzero(self._is_pose).tolist():
            path, index = self._paths[row]
            rows, bones, indices = self._poses.setdefault(path.rpartition(".")[2], ([], [], []))
            rows.append(row)
            bones.append(motion.rig.names[motion.joints[row]])
            indices.append(index)
        self._lean: Lean | None = None
        # By time: the values that were played, and the transforms that they gave.
        self._cache: dict[float, tuple[bytes, Array]] = {}

    @property
    def frames_per_step(self) -> int:
        work = len(self._asked) + BLENDER_COST * int(self._asked.sum())
        return max(STEP_JOINTS // work, FEWEST_LEAN_FRAMES if self._lean else FEWEST_FRAMES)

    def spare_riders(self, times: Array, real: Array, agreement: float) -> None:
        """Leave the riding bones out from now on. `real` is the clip's (J, 4, 3, T) playback."""
        obj, names = self._obj, ["", *self._bones]
        if len(names) < WORTH_SPARING or inputs.reads_any_bone(obj):
            return
        values, world = self._values((), times), real[self._asked].transpose(3, 0, 1, 2)
        channels = len(self._motion.values)
        varies = np.isnan(self._constants)
        ranges = np.ptp(np.hstack([self._motion.values, values[:channels]]), axis=1)
        varies[:channels] = ranges > STILL
        changing = {self._paths[row][0] for row in np.flatnonzero(varies & self._is_read)}
        changing |= {self._paths[row][0] for row in self._overridden(values)}
        graph = Dependencies(obj, changing, self.rig.settled_drivers)

        # A bone that is seen to leave its place, as under an anchor that stretches, is played.
        joints, strays = np.arange(len(names)), np.zeros(len(names), bool)
        while True:
            riders = Riders.of(*graph.anchors(names, strays), world[0])
            placed = world.copy()
            riders.place(placed, joints)
            misses = np.abs(placed - world).max((0, 2, 3)) > agreement
            misses = (misses | riders.deformed(world).any(0)) & (riders.anchors != joints)
            if not misses.any():
                break
            strays |= misses
        needed = graph.needed_by(list(compress(names, riders.anchors == joints)))
        spared = np.array([name not in needed for name in names])
        if spared.sum() >= WORTH_SPARING:
            rows = np.flatnonzero(~varies & self._is_read)
            self._lean = Lean(riders, spared, rows, values[rows, :1])
            if not np.abs(self._played(values, times) - world).max() <= agreement:
                self._lean = None

    def _overridden(self, values: Array) -> list[int]:
        """The rows, other than bones' transforms, that do not just play what the rig shows now."""
        shown = ((row, value_at(self._obj, *self._paths[row])) for row in self._other_rows)
        return [row for row, value in shown if value is not None and (values[row] != value).any()]

    def _values(self, parts: Sequence[Part], times: Array) -> Array:
        """(rows, T): from the trial's curves, or else from the clip's."""
        values = self._constants[:, None].repeat(len(times), 1)
        from_clip = np.isnan(self._constants)
        for part in parts:
            values[part.channels] = part.curves.at(times.clip(*part.curves.times[[0, -1]]))
            from_clip[part.channels] = False
        for row in np.flatnonzero(from_clip).tolist():
            values[row] = list(map(self._curves[row].evaluate, times.tolist()))
        return values

    def __call__(self, parts: Sequence[Part], times: Array) -> Array:
        """(J, 4, 3, T): the world transforms. Blender plays only the frames that have changed."""
        values = self._values(parts, times)
        fingerprints = [column.tobytes() for column in values[self._is_read].T]
        posed = np.empty((len(times), len(self._bones) + 1, 4, 3), np.float32)
        is_new = np.ones(len(times), bool)
        for row, time in enumerate(times.tolist()):
            if time in self._cache and self._cache[time][0] == fingerprints[row]:
                posed[row], is_new[row] = self._cache[time][1], False
        if is_new.any():
            posed[is_new] = self._played(values[:, is_new], times[is_new])
        if len(self._cache) * posed.shape[1] < CACHE_SIZE:
            self._cache |= zip(times.tolist(), zip(fingerprints, posed, strict=True), strict=True)
        return self._branches.world(posed.transpose(1, 2, 3, 0), values)

    def _played(self, values: Array, times: Array) -> Array:
        """(T, asked, 4, 3): the world transforms of the joints that are asked for."""
        world = np.empty((len(times), len(self._bones) + 1, 4, 3), np.float32)
        is_done = np.zeros(len(times), bool)
        if (lean := self._lean) and np.allclose(values[lean.rows], lean.values, STILL, STILL):
            world[:, ~lean.spared] = self._in_blender(values, times, lean.spared)
            lean.riders.place(world, np.flatnonzero(lean.spared))
            is_done[:] = ~lean.riders.deformed(world)[:, lean.spared].any(1)
        if not is_done.all():
            none_spared = np.zeros(world.shape[1], bool)
            world[~is_done] = self._in_blender(values[:, ~is_done], times[~is_done], none_spared)
        return world

    def _in_blender(self, values: Array, times: Array, spared: Array) -> Array:
        """The same for the joints that Blender poses: all but the `spared` ones."""
        absent = set(compress(self._bones, spared[1:]))
        varies = np.ptp(values, axis=1) > 0
        in_bulk = (varies & self._is_pose).sum() > MOST_CURVES
        keyed = np.flatnonzero(varies & self._is_pose & ~in_bulk).tolist()
        curves = {
            self._paths[row]: values[row]
            for row in (*keyed, *self._overridden(values))
            if inputs.bone_in(self._paths[row][0]) not in absent
        }
        with (
            self.rig.staged({path for path, _ in curves}, absent) as (obj, scene),
            sampled_clip("OBJECT", curves, times) as clip,
        ):
            hand_to(obj.animation_data, clip)
            bones = obj.pose.bones
            order = {name: number for number, name in enumerate(bones.keys())}
            tables = {name: _property_table(bones, name, len(times)) for name in self._poses}
            for name, (rows, names, indices) in self._poses.items():
                columns = np.array([order.get(bone, -1) for bone in names])
                present = np.flatnonzero(columns >= 0)
                places = columns[present], np.take(indices, present)
                tables[name][:, places[0], places[1]] = values[np.take(rows, present)].T

            def set_pose(row: int) -> None:
                # Bones without curves keep the first frame's values.
                if in_bulk or row == 0:
                    for name, table in tables.items():
                        bones.foreach_set(name, table[row].ravel())
                    obj.update_tag(refresh={"OBJECT"})

            matrices, placements = staging.matrices_on(scene, [obj], times, set_pose)
        posed = [order[name] for name in self._bones if name not in absent]
        return in_world(matrices[:, posed], placements, self._motion.rig.size)


def _constant_value(curve: bpy.types.FCurve) -> float:
    """The value of a curve that never changes, or else NaN."""
    if curve.modifiers or not curve.keyframe_points:
        return np.nan
    values = np.array([keys.get(curve, name) for name in keys.SHAPE_FIELDS[:3]])[..., 1]
    return float(values[0, 0]) if values.min() == values.max() else np.nan


def _property_table(bones: Any, name: str, frames: int) -> Array:
    """(frames, bones, components): a property as it is now."""
    values = np.empty((len(bones), len(getattr(bones[0], name))), np.float32)
    bones.foreach_get(name, values.ravel())
    return values[None].repeat(frames, 0)
