"""What is to be exported of a clip: the motion that Blender plays, and the key poses to keep."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import bpy
import numpy as np
from scipy.ndimage import binary_opening

from ...core.errors import KeyposeError
from ...core.model.kinematics import Kinematics
from ...core.model.motion import Motion
from ...core.model.rig import ROTATION, SCALE, Rig, Skin
from ...core.model.rotations import QUATERNION
from ...core.options import Options
from ...core.steps import Array, Steps, chunks
from .. import evaluator, playing, results, subjects
from ..actions import Clip, Clips, keys, reading, stack
from ..subjects import joints
from ..subjects.armature import Armature
from ..subjects.objects import Objects
from ..subjects.shape_keys import ShapeKeys
from ..subjects.subject import Subject
from .parts import parts, props

Pair: TypeAlias = tuple[bpy.types.Object, Clip] | tuple[Subject, Clips]

DENSE_RUN = 16  # so many key poses in a row are source that a partial extraction left alone


@dataclass(frozen=True, eq=False)
class Take:
    subject: Subject
    name: str
    options: Options
    interpolation: str
    clips: Clips  # what plays, on the subject and on its props and shape keys
    times: Array  # (T,), the samples
    between: Array  # the whole frames that are no samples, where key poses may lie too
    key_frames: Array  # none unless the clip is a result
    holds: Array  # (n, 2): from each constant key that holds, to the key that ends its step
    owners: list[Any]  # the object or pose bone behind each joint
    rig: Rig  # the subject's, with the armature's props as further joints
    animated: Array  # (J,), has curves
    matrices: Array  # (J, T, 4, 4): the first joint's in the world, then the others' in its space

    @property
    def obj(self) -> bpy.types.Object:
        return self.subject.obj


def subject_with(obj: bpy.types.Object, clip: Clip) -> tuple[Subject, Clips]:
    """The subject that plays a clip of the object, with the clips of its other blocks."""
    if obj.type == "ARMATURE":
        return Armature(obj, (obj,)), {obj: clip}
    subject = subjects.lead(obj)
    block = obj if obj in subject.blocks else subject.blocks[0]
    return subject, {block: clip} | {b: c for b, c in subject.clips().items() if b != block}


def read_take(
    obj: bpy.types.Object | Subject,
    clip: Clip | Clips,
    options: Options,
    interpolation: str = "LINEAR",
) -> Steps[Take]:
    """For an object and a clip, or a subject and its clips. They need not be assigned."""
    if interpolation not in {"LINEAR", "CUBIC"}:
        raise KeyposeError('The interpolation must be LINEAR or CUBIC, not "{}"', interpolation)
    subject, given = (obj, clip) if isinstance(clip, dict) else subject_with(obj, clip)
    lead, everything = next(iter(given.values())), given | _playing_along(subject, given)
    # Linear keys are no key poses, so they follow whatever a count has made of the motion.
    as_it_is = interpolation == "LINEAR" and not options.by_tolerance
    clips = {block: _played(block, each, as_it_is) for block, each in everything.items()}
    options = replace(options, frame_start=None, frame_end=None, selected_only=False)
    if options.breakdowns == "LIMBS":  # a file's key poses are whole
        options = replace(options, breakdowns="DETAILS")
    if as_it_is or any(results.is_result(clips[block]) for block in given):
        options = replace(options.unaltering, method="PLAYBACK", target="TOLERANCE", contacts="")
    if interpolation == "LINEAR":
        options = replace(options, pins=())
    options = replace(options, output="REDUCE")

    details = list(filter(None, map(stack.detail_of, clips.values())))
    times, is_sample = yield from reading.timeline([*clips.values(), *details], options)
    is_key = np.zeros(len(times), bool)
    if results.is_result(lead):
        is_key[np.searchsorted((times[1:] + times[:-1]) / 2, results.key_frames(lead))] = True
    if options.by_tolerance:
        is_key &= ~binary_opening(is_key, np.ones(DENSE_RUN))
    times, between, key_frames = times[is_sample], times[~is_sample], times[is_key]

    own = {block: clips[block] for block in given}
    try:
        motion = (yield from reading.read(subject, own, options)).samples
    except reading.NothingToReduceError:
        motion = None
    rig, owners = motion.rig if motion else subject.rig(own), subject.owners()
    if subject.is_skeleton and (carried := props(subject.obj)):
        rig, owners = _with_props(rig, carried), [*owners, *carried]
    if motion and not details and _is_plain(rig, own) and np.array_equal(motion.times, times):
        matrices = yield from _predicted_matrices(motion)
    else:
        matrices = yield from _played_matrices(owners, clips, times)
    for row, joint in np.argwhere(~np.isfinite(matrices).all((2, 3)).T):
        name = rig.names[joint]
        raise KeyposeError('"{}" has a pose that is not finite at frame {}', name, times[row])

    animated = np.isin(np.arange(len(rig)), [c.joint for c in subject.channels(own).values()])
    # A result goes by its source's name, unless the user has given it another.
    renamed = results.SUFFIX not in lead.action.name
    name = (lead if renamed else results.source_of(lead)).action.name
    timing = times, between, key_frames, _holds(clips)
    return Take(
        subject, name, options, interpolation, clips, *timing, owners, rig, animated, matrices
    )


def carrier(take: Take, takes: list[Take]) -> Take:
    """The take that this one plays along with, as a prop or as shape keys, or else itself."""
    for other in takes:
        is_prop = other.subject.is_skeleton and take.obj in other.owners[1:]
        plays = take.clips.items() <= other.clips.items() and len(other.clips) > len(take.clips)
        if is_prop or (plays and isinstance(take.subject, ShapeKeys)):
            return other
    return take


def animations(takes: list[Take]) -> dict[str, list[Take]]:
    """Subjects that share an action play in one animation, and every name is used once."""
    found: dict[str, list[Take]] = {}
    for take in takes:
        name, number = take.name, 0
        while any(other.clips.keys() & take.clips for other in found.get(name, ())):
            number += 1
            name = f"{take.name}.{number:03}"
        found.setdefault(name, []).append(take)
    return found


@contextmanager
def alone(clips: Clips) -> Iterator[None]:
    with ExitStack() as undo:
        for block, clip in clips.items():
            undo.enter_context(playing.solo(block, clip))
        yield


def _playing_along(subject: Subject, given: Clips) -> Clips:
    """The clips of props and shape keys belong to the clip that plays with them."""
    now = {block: results.source_of(clip) for block, clip in subject.clips().items()}
    is_current = all(now.get(block) == results.source_of(clip) for block, clip in given.items())
    if isinstance(subject, ShapeKeys) or not is_current:
        return {}
    blocks = props(subject.obj) if subject.is_skeleton else []
    for part in sorted(parts(subject.obj), key=lambda part: part.name):
        blocks.append(
            part.data if part.type == "CAMERA" else getattr(part.data, "shape_keys", None)
        )
    found = {block: playing.current(block) for block in blocks if block and block not in given}
    return {block: clip for block, clip in found.items() if clip and clip.curves}


def _played(block: bpy.types.ID, clip: Clip, as_it_is: bool) -> Clip:
    """A result stands for its source, unless it has been made into something else."""
    results.check(clip)
    source = results.source_of(clip)
    is_own = clip != source and (
        as_it_is
        or stack.detail_of(clip)
        or results.is_altered(clip)
        or results.has_kept_edits(clip)
        or results.is_reshaped(clip)
    )
    return results.as_named(block, clip if is_own else source)


def _holds(clips: Clips) -> Array:
    curves = (curve for clip in clips.values() for curve in clip.curves if not curve.mute)
    spans = [keys.steps(curve, keys.positions(curve)[:, 0]) for curve in curves]
    return np.unique(np.concatenate([np.zeros((0, 2)), *spans]), axis=0)


def _with_props(rig: Rig, carried: list[bpy.types.Object]) -> Rig:
    """Where they hang is left to the file's nodes."""
    count, skin = len(carried), rig.skin
    numbered = list(enumerate(carried, len(rig)))
    points = [Objects(prop, ()).points(prop, rig.size) for prop in carried]
    owners = np.arange(len(rig), len(rig) + count).repeat(list(map(len, points)))
    flags = {
        name: np.append(getattr(rig, name), np.zeros(count, bool))
        for name in ("measured", "predicted", "connected", "literal")
    }
    return Rig(
        names=[*rig.names, *(prop.name for prop in carried)],
        parents=np.append(rig.parents, np.zeros(count, int)),
        offsets=np.concatenate([rig.offsets, [np.eye(4)] * count]),
        tails=np.concatenate([rig.tails, np.zeros((count, 3))]),
        modes=[*rig.modes, *[QUATERNION] * count],
        still=np.pad(rig.still, ((0, 0), (0, count))),
        size=rig.size,
        skin=Skin(
            np.append(skin.joints, owners),
            np.concatenate([skin.places, *points]),
            np.append(skin.shares, np.full(len(owners), skin.shares.min(initial=1))),
        ),
        cameras=tuple(joint for joint, prop in numbered if prop.type == "CAMERA"),
        **flags,
    )


def _is_plain(rig: Rig, clips: Clips) -> bool:
    """The rig knows the clips that are assigned, and these may be others."""
    paths = (curve.data_path for clip in clips.values() for curve in clip.curves)
    return bool(rig.predicted.all()) and not any(map(joints.changes_the_rig, paths))


def _predicted_matrices(motion: Motion) -> Steps[Array]:
    """The first joint is left out of the others' poses, so that they keep all their digits."""
    rig = replace(motion.rig, size=1.0)
    unmoved = replace(
        rig,
        offsets=np.concatenate([[np.eye(4)], rig.offsets[1:]]),
        modes=[QUATERNION, *rig.modes[1:]],
    )
    first, others = Kinematics(rig.subset(np.zeros(1, int))), Kinematics(unmoved)
    matrices = np.zeros((len(rig), len(motion.times), 4, 4), np.float32)
    matrices[..., 3, 3] = 1
    for some in chunks(len(motion.times), len(rig)):
        pose = motion.pose(motion.values[:, some])
        placement = first(pose[:, :1]).world
        pose[:, 0] = 0
        pose[ROTATION.start, 0] = pose[SCALE, 0] = 1
        world = np.concatenate([placement, others(pose).world[1:]])
        matrices[:, some, :3] = world.transpose(0, 3, 2, 1)
        yield "Playing the action"
    return matrices


def _played_matrices(owners: list[Any], clips: Clips, times: Array) -> Steps[Array]:
    objects = list(dict.fromkeys(owner.id_data for owner in owners))
    evaluated = [*objects, *(objects[0].pose.bones if objects[0].pose else ())]
    columns = [evaluated.index(owner) for owner in owners]
    matrices = np.empty((len(owners), len(times), 4, 4), np.float32)
    for some in chunks(len(times), len(owners), at_least=64):
        with alone(clips):
            bones, placements = evaluator.matrices(objects, times[some])
        if len(objects) > 1 and np.isfinite(placements).all():
            placements[:, 1:] = placements[:, 1:] @ np.linalg.pinv(placements[:, :1])
        matrices[:, some] = np.concatenate([placements, bones], 1)[:, columns].transpose(1, 0, 3, 2)
        yield "Playing the action"
    return matrices
