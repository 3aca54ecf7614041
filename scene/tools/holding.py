"""Hold Contacts on an armature: reading its result and its source, and writing the correction."""

from dataclasses import replace
from functools import cached_property, partial

import bpy
import numpy as np

from ...core.body.contacts import Contact
from ...core.edit.hold import Held, hold_edits
from ...core.edit.moved_contacts import contact_moves
from ...core.errors import KeyposeError
from ...core.filters.edited import bridged, changed
from ...core.filters.feet.lock import lock_feet
from ...core.math.time_map import Timing
from ...core.model import keyed
from ...core.model.evaluator import Player, kinematic_playback, player
from ...core.model.motion import SAME_FRAME, Motion
from ...core.model.report import ContactSpan
from ...core.model.rest import rest_values
from ...core.model.rig import NUMBER, Rig
from ...core.model.unwrap import in_between
from ...core.spans import by_bone, spans_text
from ...core.steps import Array, finish
from .. import results
from ..actions import Clip, keys, unkeyed
from ..actions.stack import detail_of
from ..playback.evaluator import RigEvaluator
from ..store import history, keeping, layers, pairing, timing
from ..store.contacts import contacts_of
from ..subjects.subject import Channels, Subject
from . import correcting, ranges


class PlayedResult:
    """What an armature's result plays on every frame, beside its source and its contacts.

    `spans` are the user's own contacts, as in the options. With a `frame`, that is among the times
    and all channels are read. Without one, only those that bear on the contacts are.
    """

    def __init__(self, subject: Subject, spans: str, frame: float | None = None) -> None:
        if not subject.is_skeleton:
            raise KeyposeError("Select an armature")
        self.subject, self._frame, self._clips = subject, frame, ranges.editable(subject)
        self.clip, self.rig = self._clips[subject.obj], subject.rig(self._clips)
        self._source = pairing.as_named(subject.obj, results.source_of(self.clip))
        self.contacts = _contacts(self.clip, self._source, self.rig, spans)
        self.loops = bool((course := results.course_of(self.clip)) and course.is_loop)
        self.channels, rig = subject.channels(self._clips), self.rig
        ends = sorted({contact.joint for contact in self.contacts})
        self.play = self.play_for(ends if frame is None else list(range(len(rig))))
        # Without constraints, only the limbs' own ancestors and descendants matter.
        if frame is None and self.play is kinematic_playback:
            used = np.asarray(rig.subtree[ends].any(0) | rig.subtree[:, ends].any(1))
            self.channels = {
                place: channel
                for place, channel in self.channels.items()
                if used[channel.joint] and channel.component != NUMBER
            }

    def play_for(self, joints: list[int]) -> Player:
        """The quickest player that is right for these joints."""
        is_plain = self.rig.predicted[joints].all()
        return kinematic_playback if is_plain else partial(_play, self.subject, self.clip)

    @cached_property
    def _poses_and_source(self) -> tuple[Motion, Motion]:
        originals = self.subject.channels({self.subject.obj: self._source})
        return _motions(self.subject, self.rig, self.clip, self.channels, originals, self._frame)

    @property
    def poses(self) -> Motion:
        """The result without its detail layer."""
        return self._poses_and_source[0]

    @cached_property
    def edited(self) -> Motion:
        return layers.summed(self.subject, self.poses, self._clips)

    @cached_property
    def unedited(self) -> Motion | None:
        return _unedited(self.subject.obj, self.clip, self.channels, self._poses_and_source[1])

    @cached_property
    def original(self) -> Motion:
        """The motion whose contacts are held: the source, without what was cleaned away."""
        if not results.is_altered(self.clip):
            return self._poses_and_source[1]
        return self.unedited or _without_edits(
            self.subject, self.clip, self.edited, self.contacts, self.play
        )

    @cached_property
    def candidates(self) -> list[int]:
        return _candidates(self.subject.owners(), self.edited)


def hold_contacts(
    subject: Subject, selected_only: bool = False, spans: str = ""
) -> tuple[int, list[ContactSpan]]:
    """Returns how many contacts had moved, and where a limb cannot reach.

    `spans` are the user's own contacts, as in the options.
    """
    result = PlayedResult(subject, spans)
    clip, contacts, names = result.clip, result.contacts, result.rig.names
    if not contacts:
        raise KeyposeError('No foot or hand is planted in "{}"', clip.action.name)
    if not result.channels:
        return 0, []
    selected = np.array(list(map(subject.is_selected, subject.owners()))) if selected_only else None
    moves = contact_moves(keeping.moved_contacts(subject.obj, clip), names, timing.read(clip))
    with unkeyed.kept():
        held = hold_edits(
            result.edited,
            result.original,
            contacts,
            result.play,
            result.candidates,
            selected,
            result.unedited,
            result.loops,
            moves,
        )
        _write(subject, clip, held)
    if held_spans := _corrected(held, contacts, clip):
        keeping.note_held(subject.obj, clip, held_spans)
    return held.count, [
        ContactSpan(names[miss.joint], miss.start, miss.end) for miss in held.misses
    ]


def _without_edits(
    subject: Subject, clip: Clip, edited: Motion, contacts: list[Contact], play: Player
) -> Motion:
    """The cleaned motion without the user's edits. Foot lock is redone if a fit has loosened it."""
    cleaned = changed(edited, keeping.of(subject, {subject.obj: clip}).edits.undone())
    if detail_of(clip) or not ((report := results.report_of(clip)) and report.locked):
        return cleaned
    spans = by_bone(
        (edited.rig.names[contact.joint], contact.start, contact.end) for contact in contacts
    )
    return finish(lock_feet(cleaned, None, play, spans_text(spans)))[0]


def _corrected(held: Held, contacts: list[Contact], clip: Clip) -> list[tuple[str, float, float]]:
    """The contacts that were put back, in the source's frames."""
    motion, timed, spans = held.motion, timing.read(clip), []
    for contact in contacts:
        corrections = (
            correction for correction in held.corrections if correction.chain.end == contact.joint
        )
        if any(correction.changed[contact.rows(motion.times)].any() for correction in corrections):
            name = motion.rig.names[contact.joint]
            spans.append(source_span(name, np.array([contact.start, contact.end]), timed))
    return spans


def source_span(bone: str, frames: Array, timed: Timing) -> tuple[str, float, float]:
    """The stretch of the source that a bone shows on these frames."""
    shown = timed.of(bone).to_source(frames).round(4)
    return bone, float(shown.min()), float(shown.max())


def _write(subject: Subject, clip: Clip, held: Held) -> None:
    if detail_of(clip):
        for correction in held.corrections:
            correcting.into_detail(subject, clip, held.motion, correction)
    elif held.corrections:
        with correcting.as_one_edit(subject.obj, clip):
            for correction in held.corrections:
                correcting.into_curves(subject, clip, held.motion, correction)
    clip.action.update_tag()


def _contacts(clip: Clip, source: Clip, rig: Rig, spans: str) -> list[Contact]:
    """The contacts, in the result's frames."""
    timed = timing.read(clip)
    contacts = [
        Contact(rig.names.index(name, 1), *shown)
        for name, bone_spans in contacts_of(results.report_of(clip), source, spans).items()
        if name in rig.names[1:]
        for span in bone_spans
        for shown in timed.of(name).spans(*span)
    ]
    return sorted(contacts, key=lambda contact: contact.start)


def _motions(
    subject: Subject,
    rig: Rig,
    clip: Clip,
    channels: Channels,
    originals: Channels,
    frame: float | None,
) -> tuple[Motion, Motion]:
    """What the result plays, and the source with the same channels and the same timing."""
    curves = [channel.curve for channel in originals.values()]
    first, last = np.transpose([curve.range() for curve in curves])
    course = results.course_of(clip)
    ends = (course.start, course.end) if course else (first.min(), last.max())
    samples = _with_samples(ranges.frames_of(*ends), curves)
    samples, timed = samples[(samples >= ends[0]) & (samples <= ends[1])], timing.read(clip)
    keyed_ends = np.array([curve.range() for curve in clip.curves if keys.points(curve)])
    start, end = keyed_ends.min(), keyed_ends.max()
    if timed:
        times = ranges.frames_of(start, end)
        if (detail := detail_of(clip)) and detail.curves:
            times = _with_samples(times, detail.curves[:])
        times = times[(times >= start) & (times <= end)]
    else:  # the user may have trimmed it
        times = samples[(samples > start - SAME_FRAME) & (samples < end + SAME_FRAME)]
        times = times if len(times) > 1 else samples
    if frame is not None and times[0] < frame < times[-1]:
        times = ranges.with_keys(times, np.array([frame]))

    played = np.array([_sampled(channel.curve, times) for channel in channels.values()], np.float32)
    edited = ranges.motion_of(subject, rig, channels, times, played)
    owners, components = edited.joints, edited.components

    # The source lacks the channels that were keyed later. Bones were then at rest, and the object
    # and plain numbers are taken to have had their first value.
    before = rest_values(rig)[components, owners]
    placing = (owners == 0) | (components == NUMBER)
    before[placing] = edited.values[placing, 0]
    values = before[:, None].repeat(len(samples), 1)
    for row, place in enumerate(channels):
        if place in originals:
            values[row] = keys.sample(originals[place].curve, samples)
    if not timed and np.isin(times, samples).all():
        return edited, replace(edited, values=values[:, samples.searchsorted(times)])
    dense = replace(edited, times=samples, values=values, free=np.ones(len(values), bool))
    names = np.array([timing.owner_of(channel.path) for channel in channels.values()])
    values = np.empty_like(played)
    for name in (None, *timed.bones):
        rows, time = np.flatnonzero((names == name) | (name is None)), timed.of(name)
        shown = time.to_source(times).clip(samples[0] + 1e-9, samples[-1])
        retimed = replace(edited, values=in_between(dense, shown))
        values[rows] = bridged(retimed, edited, rows, time.bridges()).values[rows]
    return edited, replace(edited, values=values)


def _unedited(
    obj: bpy.types.Object, clip: Clip, channels: Channels, source: Motion
) -> Motion | None:
    """The result as it was fitted, or None if that is not stored or is the source itself."""
    if (detail_of(clip) and not results.is_altered(clip)) or results.has_kept_edits(clip):
        return None
    if (take := history.extracted(obj, clip)) is None:
        return None
    values, timed = source.values.copy(), timing.read(clip)
    for row, channel in enumerate(channels.values()):
        if (place := (channel.path, channel.curve.array_index)) in take.keys:
            values[row] = take.played(
                place, timed.of(timing.owner_of(channel.path)).to_source(source.times)
            )
    return replace(source, values=values)


def _sampled(curve: bpy.types.FCurve, times: Array) -> Array:
    """The curve's values. Plain curves are evaluated in bulk, which is far quicker than Blender."""
    if curve.modifiers or curve.extrapolation != "CONSTANT":
        return keys.sample(curve, times)
    return keyed.played(history.plain(curve), times)


def _with_samples(frames: Array, curves: list[bpy.types.FCurve]) -> Array:
    """The frames, with the key times of the densest curve added."""
    densest = max(curves, key=lambda curve: len(keys.points(curve)))
    return ranges.with_keys(frames, keys.positions(densest)[:, 0])


def _candidates(owners: list[bpy.types.PoseBone], motion: Motion) -> list[int]:
    """The bones that an animator would pose: keyed ones first, and then those with a shape."""
    keyed = set(motion.joints.tolist())
    posable = [
        joint
        for joint, bone in enumerate(owners[1:], 1)
        if joint in keyed or all(constraint.type == "IK" for constraint in bone.constraints)
    ]
    return sorted(posable, key=lambda joint: (joint not in keyed, not owners[joint].custom_shape))


def _play(subject: Subject, clip: Clip, motion: Motion) -> Array:
    """Blender's playback of any poses. Channels that the clip lacks get temporary curves."""
    clips, channels = {subject.obj: clip}, replace(motion, added=frozenset(motion.ids))
    return player(RigEvaluator(subject, clips, clips, channels, without_nla=True), motion)(motion)
