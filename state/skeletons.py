"""Where the bones are at other frames and in other actions, for the ghosts.

Skeletons are (frames, bones, 2, 3) arrays of heads and tails in world space. Our own kinematics
poses the rigs that it can predict. It touches nothing, and so may run in a redraw. Any other rig
has to be played by Blender beforehand.
"""

from dataclasses import dataclass

import bpy
import numpy as np

from ..core.model.kinematics import Kinematics, heads_and_tails
from ..core.model.rig import NUMBER, Rig
from ..core.steps import Array, Steps
from ..scene.actions import Clip, added_channels
from ..scene.playback import transforms
from ..scene.reducing import cycle_spans
from ..scene.store import layers, pairing
from ..scene.subjects.armature import Armature, read_rig
from ..scene.subjects.joints import TRANSFORMS, rig_size
from ..scene.subjects.tails import measured_bones
from . import key_poses
from .cache import Cache
from .clips import clip_of, source_of

POSES_PER_STEP = 48


@dataclass(frozen=True)
class Recording:
    frames: Array
    skeletons: Array


class Ghost:
    """The skeletons of one clip."""

    def __init__(self) -> None:
        self._channels: Cache[tuple[Array, Array, list[int]]] = Cache()
        self._posed: Cache[Array] = Cache()
        self._recording: Cache[Recording] = Cache()

    def at(self, obj: bpy.types.Object, clip: Clip, frames: Array) -> Array | None:
        """None if the rig has to be recorded first."""
        if _is_predicted(obj):
            request = clip.slot, frames.tobytes()
            blocks = obj, obj.data, clip.action
            return self._posed.fetch(blocks, request, lambda: self._pose(obj, clip, frames))
        recording = self.recording(obj, clip)
        if recording is None:
            return None
        rows = np.searchsorted(recording.frames, frames).clip(max=len(recording.frames) - 1)
        return recording.skeletons[rows]

    def recording(self, obj: bpy.types.Object, clip: Clip) -> Recording | None:
        return self._recording.get((clip.action,), _placement(obj, clip))

    def record(self, obj: bpy.types.Object, clip: Clip, frames: Array) -> Steps[None]:
        if len(frames) and self.recording(obj, clip) is None:
            points = yield from transforms.bone_ends(obj, pairing.as_named(obj, clip), frames)
            bones = [obj.pose.bones.find(bone.name) for bone in measured_bones(obj)]
            recording = Recording(frames, _skeletons(points[bones], rig_size(obj)))
            self._recording.put((clip.action,), _placement(obj, clip), recording)

    def _pose(self, obj: bpy.types.Object, clip: Clip, frames: Array) -> Array:
        rig = _kinematics_of(obj).rig
        ends = heads_and_tails(self.world(obj, clip, frames), rig.tails)
        return _skeletons(ends[rig.measured], rig.size)

    def world(self, obj: bpy.types.Object, clip: Clip, frames: Array) -> Array:
        """(joints, 4, 3, frames) transforms in rig sizes, by our own kinematics."""
        blocks = obj, obj.data, clip.action
        joints, components, rows = self._channels.fetch(blocks, clip.slot, lambda: _rows(obj, clip))
        kinematics, curves, times = _kinematics_of(obj), clip.curves[:], frames.tolist()
        rig = kinematics.rig
        # The result that plays may have carried off a root that this clip has no curves for.
        still = cycle_spans.with_rest_values(
            Armature(obj, (obj,)), rig.still, added_channels.rest_values(obj, clip_of(obj))
        )
        pose = np.repeat(still[..., None], len(times), -1)
        layered = layers.properties(obj, clip).items()
        sums = {
            path: layer.with_detail(layer.posed(frames), frames, faded=True)
            for path, layer in layered
        }
        values = [
            sums[curve.data_path][curve.array_index]
            if curve.data_path in sums
            else [curve.evaluate(time) for time in times]
            for curve in (curves[row] for row in rows)
        ]
        pose[components, joints] = np.reshape(values, (len(rows), len(times)))
        return kinematics(pose).world


onion_skin, source_ghost = Ghost(), Ghost()
_kinematics: Cache[Kinematics] = Cache()


def _is_predicted(obj: bpy.types.Object) -> bool:
    rig = _kinematics_of(obj).rig
    return bool(rig.predicted[rig.measured].all())


def predicted_rig(obj: bpy.types.Object) -> Rig | None:
    """The rig, if our own kinematics can pose it."""
    return _kinematics_of(obj).rig if _is_predicted(obj) else None


def is_ready(obj: bpy.types.Object) -> bool:
    return _is_predicted(obj) or bool(
        onion_skin.recording(obj, clip_of(obj)) and source_ghost.recording(obj, source_of(obj))
    )


def record(obj: bpy.types.Object) -> Steps[None]:
    result, source = clip_of(obj), source_of(obj)
    first, last = source.action.curve_frame_range
    yield from source_ghost.record(obj, source, np.arange(np.floor(first), np.ceil(last) + 1))
    yield from onion_skin.record(obj, result, key_poses.frames(result))


def bone_ends(obj: bpy.types.Object, clip: Clip, frames: Array) -> Steps[Array]:
    """As `transforms.bone_ends`, in shorter steps. Blender plays only the rigs that need it."""
    rig, ends = predicted_rig(obj), []
    for start in range(0, len(frames), POSES_PER_STEP):
        times = frames[start : start + POSES_PER_STEP]
        if rig:
            joints = [rig.names.index(bone.name, 1) for bone in obj.pose.bones]
            ends.append(heads_and_tails(onion_skin.world(obj, clip, times), rig.tails)[joints])
            yield transforms.PLAYING
        else:
            ends.append((yield from transforms.bone_ends(obj, clip, times)))
    return np.concatenate(ends, -1)


def _kinematics_of(obj: bpy.types.Object) -> Kinematics:
    return _kinematics.fetch((obj, obj.data), None, lambda: Kinematics(read_rig(obj)))


def _rows(obj: bpy.types.Object, clip: Clip) -> tuple[Array, Array, list[int]]:
    """Each channel's joint and component, and the place of its curve in the clip."""
    all_channels = Armature(obj, (obj,)).channels({obj: pairing.as_named(obj, clip)}).values()
    channels = [channel for channel in all_channels if channel.component != NUMBER]
    rows = {curve: row for row, curve in enumerate(clip.curves)}
    joints, components = np.array([(c.joint, c.component) for c in channels], int).reshape(-1, 2).T
    return joints, components, [rows[channel.curve] for channel in channels]


def _placement(obj: bpy.types.Object, clip: Clip) -> tuple:
    """A recording's cache key: the object, the slot, and the object's place unless that is keyed.

    The cache cannot watch the object itself, since Blender reports selecting a bone as a change.
    """
    moves_itself = any(curve.data_path.startswith(TRANSFORMS) for curve in clip.curves)
    return obj.session_uid, clip.slot, moves_itself or obj.matrix_basis.copy().freeze()


def _skeletons(points: Array, size: float) -> Array:
    """From (bones, 2, 3, frames) points in rig sizes."""
    return np.ascontiguousarray(points.transpose(3, 0, 1, 2) * size, np.float32)
