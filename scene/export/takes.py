"""What is to be exported of a clip: the motion that Blender plays, and the key poses to keep."""

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import bpy
import numpy as np
from scipy.ndimage import binary_opening

from ...core.errors import KeyposeError
from ...core.math.rotations import QUATERNION
from ...core.model.kinematics import Kinematics
from ...core.model.motion import Motion
from ...core.model.report import ContactSpan
from ...core.model.rig import ROTATION, SCALE, Rig, Skin
from ...core.options import Options
from ...core.steps import Array, Steps, chunks
from .. import results, subjects
from ..actions import Clip, Clips, keys, playing, stack
from ..motions import reading
from ..playback.transforms import PLAYING, object_space_matrices
from ..store import cuts, pairing
from ..subjects import joints
from ..subjects.armature import Armature
from ..subjects.character import drivers_of
from ..subjects.objects import Objects
from ..subjects.shape_keys import ShapeKeys
from ..subjects.subject import Subject
from .partners import playing_along
from .parts import holding_bone, props

Pair: TypeAlias = tuple[bpy.types.Object, Clip] | tuple[Subject, Clips]

DENSE_RUN = 16  # this many keys in a row are source frames that a partial extraction kept


@dataclass(frozen=True, eq=False)
class Take:
    """One clip of one subject, sampled for export."""

    subject: Subject
    name: str
    options: Options
    interpolation: str
    clips: Clips  # what plays, on the subject and on its props and shape keys
    times: Array  # (T,), the samples
    between: Array  # the whole frames that are no samples, where key poses may lie too
    key_frames: Array  # none unless the clip is a result
    holds: Array  # (n, 2): the frames on which each constant key's hold starts and ends
    owners: list[Any]  # the object or pose bone behind each joint
    rig: Rig  # the subject's, with the armature's props as further joints
    animated: Array  # (J,), has curves
    matrices: Array  # (J, T, 4, 4): the first joint's in the world, then the others' in its space
    locked: list[ContactSpan]  # the contacts that Lock Feet has held in a result
    only: frozenset[bpy.types.Object] = frozenset()  # the props, in a take of props alone
    is_loop: bool = False
    frame_rate: float = 0  # that of the samples, if they are not the clip's own
    root_keys: Array | None = None  # the frames of a root bone's linear keys, which are not fitted
    # Its file will be merged with others, so its nodes must not depend on its motion.
    is_shared: bool = False
    needs_root: bool = False  # a take in one of those files has root motion

    @property
    def obj(self) -> bpy.types.Object:
        return self.subject.obj


def subject_with(obj: bpy.types.Object, clip: Clip) -> tuple[Subject, Clips]:
    """The subject that plays a clip of the object, with the clips of its other blocks."""
    if obj.type == "ARMATURE":
        return Armature(obj, (obj,)), {obj: clip}
    subject = subjects.lead(obj)
    block = obj if obj in subject.blocks else subject.blocks[0]
    # The given clip comes first, and replaces the one that its block plays now.
    return subject, {block: clip} | subject.clips() | {block: clip}


def read_take(
    obj: bpy.types.Object | Subject,
    clip: Clip | Clips,
    options: Options,
    interpolation: str = "LINEAR",
) -> Steps[Take]:
    """For an object and a clip, or a subject and its clips. They need not be assigned."""
    if interpolation not in {"LINEAR", "CUBIC"}:
        raise KeyposeError('The interpolation must be Linear or Cubic, not "{}"', interpolation)
    subject, given = (obj, clip) if isinstance(clip, dict) else subject_with(obj, clip)
    lead, with_partners = next(iter(given.values())), given | playing_along(subject, given)
    # A count of key poses means nothing for linear keys, so they follow the result as it plays.
    follow_result = interpolation == "LINEAR" and not options.by_tolerance
    clips = {
        block: _clip_to_export(block, given_clip, follow_result)
        for block, given_clip in with_partners.items()
    }
    # A file's key poses key the whole body, so the limbs' breakdowns become key poses there.
    seeds_of = results.keyed_frames if options.breakdowns == "LIMBS" else results.key_frames
    plays_result = any(results.is_result(clips[block]) for block in given)
    options = _export_options(options, lead, interpolation, follow_result or plays_result)

    subject_clips = {block: clips[block] for block in given}
    details = list(filter(None, map(stack.detail_of, clips.values())))
    # Props and shape keys play over the subject's frames, unless it only has a pose.
    frames, _ = yield from reading.timeline(subject_clips.values(), replace(options, pins=()))
    span = replace(options, frame_start=frames[0], frame_end=frames[-1])
    times, is_sample = yield from reading.timeline(
        [*clips.values(), *details], span if len(frames) > 1 else options
    )
    is_key = np.zeros(len(times), bool)
    if results.is_result(lead):
        is_key[np.searchsorted((times[1:] + times[:-1]) / 2, seeds_of(lead))] = True
    if options.by_tolerance:
        is_key &= ~binary_opening(is_key, np.ones(DENSE_RUN))
    times, between, key_frames = times[is_sample], times[~is_sample], times[is_key]

    try:
        motion = (yield from reading.read(subject, subject_clips, options)).samples
    except reading.NothingToReduceError:
        motion = None
    rig, owners = motion.rig if motion else subject.rig(subject_clips), subject.owners()
    if subject.is_skeleton and (carried := props(subject.obj)):
        rig, owners = with_joints(rig, carried), [*owners, *carried]
    is_plain = not details and _is_plain(rig, subject_clips)
    if motion and is_plain and np.array_equal(motion.times, times):
        matrices = yield from _predicted_matrices(motion)
    else:
        all_clips = _followed(subject, follow_result) | clips
        matrices = yield from object_space_matrices(owners, all_clips, times)
    _check_finite(matrices, rig, times)

    keyed_joints = [channel.joint for channel in subject.channels(subject_clips).values()]
    animated = np.isin(np.arange(len(rig)), keyed_joints)
    if subject.is_skeleton:
        animated[1:] |= np.array([owner in clips for owner in owners[1:]], bool)
    # A result goes by its source's name, unless the user has given it another.
    renamed = results.SUFFIX not in lead.action.name
    name = cuts.clip_name((lead if renamed else results.source_of(lead)).action)
    timing = times, between, key_frames, _holds(clips)
    poses = owners, rig, animated, matrices
    report = results.report_now(clips[next(iter(given))])
    locked = report.contacts if report and report.locked else []
    take = Take(subject, name, options, interpolation, clips, *timing, *poses, locked)
    return replace(take, is_loop=_repeats(lead))


def _repeats(clip: Clip) -> bool:
    """Whether the action is marked as cyclic, as a looped result is, or all its curves repeat."""
    kinds = [{modifier.type for modifier in curve.modifiers} for curve in clip.curves]
    return bool(clip.action.use_cyclic or (kinds and all("CYCLES" in types for types in kinds)))


def _export_options(options: Options, lead: Clip, interpolation: str, is_reduced: bool) -> Options:
    """The options that apply to a file. A motion that `is_reduced` already is only followed."""
    options = replace(options, frame_start=None, frame_end=None, selected_only=False)
    # Only extraction applies these.
    options = replace(
        options, loop=False, from_origin=False, root_motion="KEEP", travel_from_feet=False
    )
    if options.breakdowns == "LIMBS":
        options = replace(options, breakdowns="DETAILS")
    if is_reduced:
        options = replace(options.unaltering, method="PLAYBACK", target="TOLERANCE", contacts="")
    if results.is_result(lead):  # the options may have been set for another clip since
        options = options.unaltering
    if interpolation == "LINEAR":
        options = replace(options, pins=())
    return replace(options, output="REDUCE")


def host_take(take: Take, takes: list[Take]) -> Take:
    """The take that this one plays along with, as a prop or as shape keys, or else itself."""
    for other in takes:
        plays = take.clips.items() <= other.clips.items() and len(other.clips) > len(take.clips)
        if plays and (_carries(other, take) or isinstance(take.subject, ShapeKeys)):
            return other
    return take


def on_its_armature(take: Take, takes: list[Take]) -> Steps[Take]:
    """A prop's take, as a take of the armature that carries it, in which all else is at rest.

    In the file, the prop's nodes are part of that armature's. Other takes are returned unchanged.
    """
    body = next((other for other in takes if _carries(other, take)), None)
    if body is None:
        return take
    only = frozenset([take.obj, *take.obj.children_recursive])
    is_moved = np.array([owner in only for owner in body.owners])
    played = yield from object_space_matrices(body.owners, take.clips, take.times)
    _check_finite(played, body.rig, take.times)
    matrices = rest_matrices(body)[:, None].repeat(len(take.times), 1)
    matrices[is_moved] = _at_rest(body.owners, played)[is_moved]
    on_body = replace(take, subject=body.subject, owners=body.owners, rig=body.rig)
    return replace(on_body, animated=is_moved, matrices=matrices, only=only)


def rest_matrices(take: Take) -> Array:
    """(J, 4, 4). Props have no rest pose, so they sit on their bones as on the first frame."""
    matrices = _at_rest(take.owners, take.matrices[:, :1])[:, 0]
    if take.subject.is_skeleton:
        matrices[0] = take.obj.matrix_world
    return matrices


def _at_rest(owners: list[Any], matrices: Array) -> Array:
    """The matrices with all bones in their rest pose, and each prop where its bone takes it."""
    resting, bones = matrices.copy(), dict[str, int]()
    for joint, owner in enumerate(owners):
        if isinstance(owner, bpy.types.PoseBone):
            resting[joint], bones[owner.name] = owner.bone.matrix_local, joint
        elif bones and isinstance(owner, bpy.types.Object):
            bone = bones.get(holding_bone(owner, owners[0]))
            if bone:
                resting[joint] = resting[bone] @ np.linalg.pinv(matrices[bone]) @ matrices[joint]
    return resting


def _carries(body: Take, take: Take) -> bool:
    is_prop = not isinstance(take.subject, ShapeKeys) and take.obj in body.owners[1:]
    return body.subject.is_skeleton and is_prop


def _check_finite(matrices: Array, rig: Rig, times: Array) -> None:
    for row, joint in np.argwhere(~np.isfinite(matrices).all((2, 3)).T):
        name = rig.names[joint]
        raise KeyposeError('"{}" has a pose that is not finite at frame {}', name, times[row])


def animations(takes: list[Take]) -> dict[str, list[Take]]:
    """Subjects that share an action play in one animation, and every name is used once."""
    by_name: dict[str, list[Take]] = {}
    for take in takes:
        name, number = take.name, 0
        while any(_clash(take, other) for other in by_name.get(name, ())):
            number += 1
            name = f"{take.name}.{number:03}"
        by_name.setdefault(name, []).append(take)
    return by_name


def _clash(take: Take, other: Take) -> bool:
    """Whether they set the same properties. An armature's own take sets those of its props too."""
    is_whole = take.subject.is_skeleton and not (take.only and other.only)
    return bool(other.clips.keys() & take.clips) or (is_whole and take.obj == other.obj)


def _clip_to_export(block: bpy.types.ID, clip: Clip, follow_result: bool) -> Clip:
    """A result's source, which is more exact, unless the result is meant to differ from it."""
    results.check(clip)
    source = results.source_of(clip)
    differs_from_source = clip != source and (
        follow_result
        or stack.detail_of(clip)
        or results.is_altered(clip)
        or results.has_kept_edits(clip)
        or results.is_reshaped(clip)
    )
    return pairing.as_named(block, clip if differs_from_source else source)


def _followed(subject: Subject, follow_result: bool) -> Clips:
    """The clips to play on the objects that drive the subject: sources in place of results."""
    clips = (pair for driver in drivers_of(subject) for pair in driver.clips().items())
    return {
        block: _clip_to_export(block, clip, follow_result)
        for block, clip in clips
        if results.is_result(clip) and not playing.strip_of(block)
    }


def _holds(clips: Clips) -> Array:
    curves = (curve for clip in clips.values() for curve in clip.curves if not curve.mute)
    spans = [keys.holds(curve, keys.positions(curve)[:, 0]) for curve in curves]
    return np.unique(np.concatenate([np.zeros((0, 2)), *spans]), axis=0)


def with_joints(rig: Rig, carried: list[Any]) -> Rig:
    """The rig with a joint for each prop or added bone. The file gives their true parents."""
    count, skin = len(carried), rig.skin
    numbered = [pair for pair in enumerate(carried, len(rig)) if isinstance(pair[1], bpy.types.ID)]
    points = [Objects(prop, ()).points(prop, rig.size) for _, prop in numbered]
    owners = np.array([joint for joint, _ in numbered], int).repeat(list(map(len, points)))
    flags: dict[str, Any] = {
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
        cameras=(*rig.cameras, *(joint for joint, prop in numbered if prop.type == "CAMERA")),
        **flags,
    )


def _is_plain(rig: Rig, clips: Clips) -> bool:
    """Whether forward kinematics can play the clips. `rig` only knows of those assigned now."""
    paths = (curve.data_path for clip in clips.values() for curve in clip.curves)
    is_displaced = any(playing.leaves_values_behind(*pair) for pair in clips.items())
    return bool(rig.predicted.all()) and not (
        is_displaced or any(map(joints.changes_the_rig, paths))
    )


def _predicted_matrices(motion: Motion) -> Steps[Array]:
    """As `object_space_matrices`, by forward kinematics.

    The other joints are posed with the first at the origin, which keeps float32's precision.
    """
    rig = replace(motion.rig, size=1.0)
    unmoved = replace(
        rig,
        offsets=np.concatenate([[np.eye(4)], rig.offsets[1:]]),
        modes=[QUATERNION, *rig.modes[1:]],
    )
    first, others = Kinematics(rig.subset(np.zeros(1, int))), Kinematics(unmoved)
    matrices = np.zeros((len(rig), len(motion.times), 4, 4), np.float32)
    matrices[..., 3, 3] = 1
    for chunk in chunks(len(motion.times), len(rig)):
        pose = motion.pose(motion.values[:, chunk])
        placement = first(pose[:, :1]).world
        pose[:, 0] = 0
        pose[ROTATION.start, 0] = pose[SCALE, 0] = 1
        world = np.concatenate([placement, others(pose).world[1:]])
        matrices[:, chunk, :3] = world.transpose(0, 3, 2, 1)
        yield PLAYING
    return matrices
