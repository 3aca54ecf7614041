"""Reading and keying for results that cover one cycle span: loops, and root motion.

Such a result is trimmed to its span, may animate channels that its source does not, and may repeat.
"""

from dataclasses import dataclass, field, replace

import bpy
import numpy as np

from ...core.errors import KeyposeError
from ...core.filters.carry import match_spare_channels, with_spare_channels
from ...core.filters.loop.missing_frames import most_missing
from ...core.model.edits import Edits
from ...core.model.motion import SAME_FRAME, Motion
from ...core.model.report import CycleSpan
from ...core.model.rig import ROTATION
from ...core.options import Options
from ...core.pipeline import Result
from ...core.stages.analyse import Analysis
from ...core.steps import Array, Steps
from .. import results
from ..actions import Clip, Clips, added_channels, cycling, playing
from ..actions.copying import AddedCurve
from ..actions.slots import key_range
from ..motions import reading, writing
from ..store import history
from ..store.keeping import Kept
from ..subjects import joints
from ..subjects.ensemble import Ensemble
from ..subjects.subject import Subject

Place = tuple[str, int]  # a data path and an index


@dataclass(frozen=True)
class ExtraCurves:
    """What such a result needs besides fitted keys: added and trimmed curves, and its loop."""

    added: list[AddedCurve] = field(default_factory=list)
    cut: dict[bpy.types.FCurve, Array] = field(default_factory=dict)  # those that are not fitted
    rest: dict[tuple[bpy.types.ID, Place], float] = field(default_factory=dict)
    lap: tuple[float, float] | None = None
    travelling: frozenset[tuple[bpy.types.ID, Place]] = frozenset()
    # The centre and the phase of each curve that goes on round an arc.
    circling: dict[tuple[bpy.types.ID, Place], tuple[float, float]] = field(default_factory=dict)

    def of(self, block: bpy.types.ID) -> "ExtraCurves":
        return replace(self, added=[curve for curve in self.added if curve.block == block])

    def apply(self, block: bpy.types.ID, result: Clip, source: Clip) -> None:
        rest = {place: value for (owner, place), value in self.rest.items() if owner == block}
        added_channels.remember(result, rest)
        if self.lap:
            travelling = {place for owner, place in self.travelling if owner == block}
            circling = {at: arc for (owner, at), arc in self.circling.items() if owner == block}
            cycling.repeat(result, *self.lap, travelling, circling)
        else:
            cycling.stop(result, source)


def any_in(clips: Clips) -> bool:
    """Whether any of the clips is a result with a cycle span."""
    return any(map(results.course_of, clips.values()))


def read(subject: Subject, source: Clips, options: Options, strays: bool = True) -> Steps[Motion]:
    """The source, with the root where it stood before any result moved it."""
    if isinstance(subject, Ensemble):
        motion = yield from _read_together(subject, source, options, strays)
    else:
        motion = yield from reading.read(subject, source, options, strays)
    for obj in subject.objects():
        clip = playing.current(obj)
        if clip and results.is_result(clip) and (options.stands_alone or results.course_of(clip)):
            rest = history.resting(obj, clip) | added_channels.rest_values(obj, clip)
            still = with_rest_values(subject, motion.rig.still, rest, obj)
            motion = replace(motion, rig=replace(motion.rig, still=still))
    return with_spare_channels(motion) if options.stands_alone and subject.is_skeleton else motion


def _read_together(
    subject: Ensemble, source: Clips, options: Options, strays: bool
) -> Steps[Motion]:
    """Read an ensemble over the armature's frames, or over all if that has a single pose."""
    body_clips = {subject.obj: source[subject.obj]}
    body = yield from reading.read(subject.body, body_clips, replace(options, pins=()), strays)
    if len(body.times) == 1:
        return (yield from reading.read(subject, source, options, strays))
    first, last = body.times[[0, -1]].tolist()
    motion = yield from reading.read(
        subject, source, replace(options, frame_start=first, frame_end=last)
    )
    return replace(motion, key_times=body.key_times)


def with_rest_values(
    subject: Subject, still: Array, rest: added_channels.Values, obj: bpy.types.Object | None = None
) -> Array:
    """A copy of a rig's (10, J) still values, with one object's `rest` values restored."""
    still, obj = still.copy(), obj or subject.obj
    for joint, owner in enumerate(subject.owners() if rest else ()):
        for component in range(ROTATION.stop) if owner.id_data == obj else ():
            value = still[component, joint]
            still[component, joint] = rest.get(joints.path_of(owner, component), value)
    return still


def with_edits(
    subject: Subject, motion: Motion, kept: Kept, options: Options
) -> tuple[Motion, Edits]:
    """The motion and the edits with the same added channels, over the source's whole range."""
    if not (options.stands_alone or any_in(kept.clips)):
        return motion, kept.edits
    has_added = subject.is_skeleton or any(
        added_channels.rest_values(*pair) for pair in kept.clips.items()
    )
    if has_added and not (options.stands_alone and subject.is_skeleton):
        motion = with_spare_channels(motion)
    return match_spare_channels(motion, replace(kept.edits, span=_uncut_span(motion, kept)))


def _uncut_span(source: Motion, kept: Kept) -> tuple[float, float]:
    """The result's span, without the cut to a cycle but with the user's own trims."""
    time, (first, last) = kept.edits.times, kept.edits.span
    course = next(filter(None, map(results.course_of, kept.clips.values())), None)
    if not (course and time.is_warp):
        return first, last
    start, end = time.to_result(np.array([course.start, course.end])).tolist()
    # A cycle whose last frames were restored ends after its source.
    whole = time.to_result(np.array([source.times[0], max(source.times[-1], course.end)])).tolist()
    return (
        first if first > start + SAME_FRAME else whole[0],
        last if last < end - SAME_FRAME else whole[1],
    )


def user_edits(subject: Subject, kept: Kept) -> Edits:
    """Without the curves that the extraction added, which are not the user's."""
    added = {
        (block, at)
        for block, clip in kept.clips.items()
        for at in added_channels.rest_values(block, clip)
    }
    channels, edits = subject.channels(kept.clips), kept.edits
    added_ids = {
        at for at, c in channels.items() if (c.block, (c.path, c.curve.array_index)) in added
    }
    return replace(
        edits,
        user_curves={at: keys for at, keys in edits.user_curves.items() if at not in added_ids},
        places={at: place for at, place in edits.places.items() if at not in added_ids},
    )


def keys_for(
    subject: Subject, base: Clips, analysis: Analysis, result: Result, mark: bool
) -> Steps[tuple[dict[bpy.types.FCurve, Array], ExtraCurves]]:
    motion, span, seam = analysis.motion, analysis.course, analysis.seam
    new, cut, added = yield from writing.trimmed_keys(subject, base, motion, result, mark)
    owners, channels = subject.owners(), subject.channels(base)

    def place(row: int) -> tuple[bpy.types.ID, Place]:
        if channel := channels.get(motion.ids[row]):
            return channel.block, (channel.path, channel.curve.array_index)
        owner = owners[motion.joints[row]]
        return owner.id_data, joints.path_of(owner, motion.components[row])

    still = motion.rig.still
    rest = {
        place(row): float(still[motion.components[row], motion.joints[row]])
        for row in np.flatnonzero(motion.is_added & motion.free).tolist()
    }
    extra_curves = ExtraCurves(added, cut, rest)
    if span and span.is_loop and seam:
        first, last = motion.times[[0, -1]].tolist()
        # A rotation whose sign flips at the seam repeats without an offset.
        keeps_sign = ~np.isin(motion.properties, motion.properties[seam.signs < 0])
        travelling = frozenset(map(place, np.flatnonzero(seam.offsets * keeps_sign).tolist()))
        circling = {place(row): arc for row, arc in seam.circling.items()}
        extra_curves = replace(
            extra_curves, lap=(first, last), travelling=travelling, circling=circling
        )
    return new, extra_curves


def belongs_to(subject: Subject, lead: Subject) -> bool:
    return lead.obj in (subject.obj, joints.armature_of(subject.obj))


def frames_for(subject: Subject, lead: Subject, span: CycleSpan) -> tuple[float, float]:
    """The lead's cycle in the subject's own time, if that has keys all through it."""
    (block, clip), *_ = subject.clips().items()
    in_scene = playing.scene_frames(next(iter(lead.clips())), np.array([span.start, span.end]))
    start, end = sorted(playing.action_frames(block, in_scene).tolist())
    source = results.source_of(clip)
    first, last = key_range([source])
    render = bpy.context.scene.render
    restored = most_missing(last - start + 1, render.fps / render.fps_base)
    if first > start + SAME_FRAME or last + restored < end - SAME_FRAME:
        name = source.action.name
        raise KeyposeError('"{}" has no keys at the ends of the cycle, {} and {}', name, start, end)
    return start, end
