"""Reads a capture as it plays, in the scene's frames."""

from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace

import bpy
import numpy as np

from ...core.errors import KeyposeError
from ...core.math import rotations
from ...core.model.kinematics import AXES, HEAD, Kinematics
from ...core.model.motion import MAX_FRAMES, Motion, snapped
from ...core.model.rig import LOCATION, NUMBER, ROTATION, SCALE, Rig
from ...core.model.unwrap import unwrapped
from ...core.options import Options
from ...core.steps import Array, Steps, chunks
from .. import results
from ..actions import Clip, held_by, playing, stack
from ..motions import reading
from ..playback import transforms
from ..store import cuts, pairing
from ..subjects import inputs
from ..subjects.armature import Armature, owners, read_rig


@dataclass(frozen=True)
class Capture:
    """A capture's motion on its samples, as arrays that outlive its armature."""

    motion: Motion
    world: Array  # (J, 4, 3, T)
    origin: list[str]  # as `names_of` gives it
    bones: list[str]


def of(capture: bpy.types.Object, options: Options) -> Steps[Capture]:
    motion, world = yield from read(capture, options)
    bones = capture.data.bones.keys()
    return Capture(motion.samples, world[..., motion.is_sample], names_of(capture), bones)


def clip_of(capture: bpy.types.Object) -> Clip | None:
    """Its own clip. A result that only approximates its source stands for that source."""
    clip = playing.current(capture)
    if not (clip and clip.curves):
        return None
    if not results.is_result(clip):
        return clip
    results.check(clip)
    differs = results.is_reshaped(clip) or results.has_kept_edits(clip) or results.is_altered(clip)
    return clip if differs else pairing.as_named(capture, results.source_of(clip))


def names_of(capture: bpy.types.Object) -> list[str]:
    """Its name, and that of its take if it has one."""
    clip = playing.current(capture)
    return [capture.name, *([cuts.clip_name(results.source_of(clip).action)] if clip else [])]


def read(capture: bpy.types.Object, options: Options) -> Steps[tuple[Motion, Array]]:
    """Its motion over the options' range, and the (J, 4, 3, T) world transforms of its joints."""
    rig, clip = read_rig(capture), clip_of(capture)
    span = Options(
        frame_start=options.frame_start, frame_end=options.frame_end, denoise=options.denoise
    )
    if clip and rig.predicted.all() and not (playing.strip_of(capture) or stack.detail_of(clip)):
        subject = Armature(capture, (capture,))
        with suppress(reading.NothingToReduceError):  # locked curves still play
            steps = reading.read(subject, {capture: clip}, span, strays=False)
            motion = unwrapped((yield from steps))
            return motion, Kinematics(motion.rig).of(motion).world
    times = frames_of(capture, span)
    world = np.empty((len(rig), 4, 3, len(times)), np.float32)
    for chunk in chunks(len(times), len(rig), at_least=16):
        with ExitStack() as undo:
            if clip and clip != playing.current(capture):
                if clip.renames:
                    undo.callback(bpy.data.actions.remove, (renamed := clip.copy()).action)
                undo.enter_context(playing.shown({capture: renamed if clip.renames else clip}))
            world[..., chunk] = transforms.played(owners(capture), times[chunk], rig.size)
        yield transforms.PLAYING
    check_finite(world, rig.names, times)
    return _decomposed(rig, world, times), world


def frames_of(obj: bpy.types.Object, options: Options) -> Array:
    """The scene's frames, within the options' range, over which keys move the object."""
    ends = [end for block in (obj, *inputs.upstream(obj)) for end in _key_ends(block)]
    if not ends:
        raise KeyposeError(playing.no_action(obj))
    first, last = reading.check_range(tuple(snapped(np.array([min(ends), max(ends)]))), options)
    if not last - first < MAX_FRAMES:
        raise KeyposeError("The action has more samples than the limit of {}", f"{MAX_FRAMES:,}")
    return np.union1d(np.arange(np.ceil(first), np.floor(last) + 1), [first, last])


def check_finite(transforms: Array, names: list[str], times: Array) -> None:
    """Refuse (J, 4, 3, T) transforms with a gap."""
    for column, joint in np.argwhere(~np.isfinite(transforms).all((1, 2)).T)[:1]:
        place = names[joint], float(times[column])
        raise KeyposeError('"{}" has a value that is not finite at frame {}', *place)


def components(mode: str, local: Array) -> Array:
    """(10, T): the location, rotation and scale of (4, 3, T) transforms, without any shear."""
    values = np.empty((NUMBER, local.shape[-1]), np.float32)
    handedness = np.copysign(1, np.linalg.det(local[AXES].T))
    values[LOCATION], values[SCALE] = local[HEAD], rotations.norm(local[AXES], 1) * handedness
    turns = rotations.from_matrix(local[AXES])
    values[ROTATION] = rotations.continuous(
        mode, rotations.from_quaternion(mode, turns, np.zeros_like(turns))
    )
    return values


def _key_ends(block: bpy.types.ID) -> Iterable[float]:
    if not (data := getattr(block, "animation_data", None)):
        return
    for strip in playing.playing_strips(data):
        yield from (strip.frame_start, strip.frame_end)
    if not data.use_tweak_mode and (clip := held_by(data)) and clip.curves:
        yield from results.span(clip)


def _decomposed(rig: Rig, world: Array, times: Array) -> Motion:
    """The motion of a plain skeleton that has these world transforms."""
    matrices = np.zeros((len(rig), len(times), 4, 4))
    matrices[:, :, :3], matrices[:, :, 3, 3] = world.transpose(0, 3, 2, 1), 1
    matrices[:, :, :3] *= rig.size
    pose = np.empty((len(rig), NUMBER, len(times)), np.float32)
    for joint, parent in enumerate(rig.parents):
        space = matrices[parent] @ rig.offsets[joint] if joint else rig.offsets[0]
        local = np.linalg.pinv(space) @ matrices[joint]
        pose[joint] = components(rotations.QUATERNION, local[:, :3].T)
    nowhere = np.zeros(len(rig), bool)
    plain = replace(
        rig,
        modes=[rotations.QUATERNION] * len(rig),
        still=pose[..., 0].T.copy(),
        predicted=~nowhere,
        connected=nowhere,
        literal=nowhere,
    )
    joints, channels = np.indices(pose.shape[:2]).reshape(2, -1)
    render = bpy.context.scene.render
    return Motion(
        plain,
        times,
        np.ones(len(times), bool),
        joints,
        channels,
        pose.reshape(-1, len(times)),
        np.ones(len(joints), bool),
        ids=tuple(zip(joints.tolist(), channels.tolist(), strict=True)),
        fps=render.fps / render.fps_base,
    )
