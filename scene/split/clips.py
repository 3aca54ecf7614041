"""Splitting a long take into clips, and switching between them.

For each span of frames, `split` copies the take's keys into a new action, called a cut. It then
extracts key poses from the cut, so each clip is a result with its cut as its source.
"""

import secrets
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise

import bpy
import numpy as np

from ...core.errors import KeyposeError
from ...core.filters.loop.game_clips import NothingRepeatsError
from ...core.messages import Note
from ...core.model.report import Report
from ...core.options import Options
from ...core.progress import share
from ...core.splitting import Splitting
from ...core.steps import Array, Steps, finish
from .. import extraction, results
from ..actions import Clip, Clips, held_by, playing, stack, unkeyed
from ..actions.staging import alone
from ..motions import reading
from ..pictures import png, storyboard
from ..reducing import assigning, root_bone
from ..reducing.reduction import Reduction
from ..store import cuts, fingerprint, layers, pairing, records
from ..subjects.subject import Subject
from . import cutting
from .spans import Span
from .takes import LongTake, family, options_at

CUTTING_SHARE = 0.2  # the share of a split's time that goes before the first extraction


@dataclass
class PendingClip:
    """What has been made for one span so far."""

    span: Span
    delay: float  # added to the take's frames to give the clip's
    cuts: Clips = field(default_factory=dict)
    reductions: list[Reduction] = field(default_factory=list)
    preview: Array | None = None
    results: Clips = field(default_factory=dict)  # or the cuts, where nothing could be reduced
    name: str = ""
    left_out: list[Span] = field(default_factory=list)  # the calibration poses next to it

    @property
    def report(self) -> Report:
        return self.reductions[0].report


def split(take: LongTake, spans: Sequence[Span], splitting: Splitting) -> Steps[list[PendingClip]]:
    """Make a clip of each span that is no calibration pose: all of them, or none if one fails.

    Until the last step the cuts have no users, so saving meanwhile leaves them out of the file.
    """
    with root_bone.added_if_needed(take.members[0][0], take.options):
        return (yield from _split(take, spans, splitting))


def _split(take: LongTake, spans: Sequence[Span], splitting: Splitting) -> Steps[list[PendingClip]]:
    kept, left_out = yield from share(0, 0, take.without_calibrations(spans))
    pending_clips = [PendingClip(span, (1 - span.start) * splitting.to_start) for span in kept]
    lead, _ = take.members[0]
    if splitting.to_origin and not take.options.from_origin:
        take = replace(take, options=replace(take.options, from_origin=True, face_forward=False))
    try:
        yield from share(0, CUTTING_SHARE, _cut(take, pending_clips))
        progress = np.cumsum([0, *(span.end - span.start for span in kept)])
        progress = CUTTING_SHARE + (1 - CUTTING_SHARE) * progress / progress[-1]
        for pending, (start, end) in zip(pending_clips, pairwise(progress), strict=True):
            try:
                yield from share(start, end, _reduce_clip(take, pending, splitting.to_start))
            except KeyposeError as error:
                raise KeyposeError('With "{}": {}', pending.span.name, error.message) from None
            if splitting.as_assets and lead.is_skeleton:
                frames = pending.report.key_frames
                pending.preview = storyboard.preview(lead.obj, pending.cuts[lead.obj], frames)
            yield "Cutting the take"
    except BaseException:
        bpy.data.batch_remove(
            [cut.action for pending in pending_clips for cut in pending.cuts.values()]
        )
        raise
    for pose in left_out:
        following = (pending for pending in pending_clips if pending.span.start > pose.end)
        neighbour = next(following, pending_clips[-1])
        neighbour.left_out.append(pose)
        neighbour.report.notes.append(Note("LEFT_OUT", *pose.frames))
    _drop_earlier(take, spans)
    for pending in pending_clips:
        _publish(take, pending, splitting.as_assets)
    return pending_clips


def show(obj: bpy.types.Object, cut: Clip | None) -> None:
    """Play a cut's result with its shape keys and props, or else the whole take."""
    with unkeyed.kept():
        for block, clip in _playing(obj).items():
            take = cuts.whole(results.source_of(clip))
            wanted = (cut and cuts.along_with(cut, take)) or take
            data = block.animation_data
            strips = map(held_by, playing.playing_strips(data))
            in_strip = take in (
                results.source_of(strip_clip) for strip_clip in strips if strip_clip
            )
            clip.keep()
            if wanted == take and in_strip:  # the take's own strip may be enough to play it
                playing.put(block, data, None)
                if (current := playing.current(block)) and results.source_of(current) == take:
                    continue
            # As the active action: the take's NLA strip would play the wrong frames of the clip.
            playing.put(block, data, pairing.counterpart(wanted, block) or wanted)


def all_of(obj: bpy.types.Object) -> list[tuple[Subject, Clips]]:
    """Each clip of the object's take with its shape keys and props, as an export takes them."""
    takes = {block: cuts.whole(results.source_of(clip)) for block, clip in _playing(obj).items()}
    subject, lead = family(obj)[0], next(iter(takes.values()))
    pairs = [(subject, cut_with(cut, takes)) for cut in cuts.of(lead)]
    if not pairs:
        raise KeyposeError('"{}" has no clips: split it first', lead.action.name)
    return pairs


def cut_with(cut: Clip, takes: Clips) -> Clips:
    """What was cut from each take together with this cut, as its result if it has one."""
    along = {block: cuts.along_with(cut, take) for block, take in takes.items()}
    return {
        block: pairing.counterpart(clip, block) or clip for block, clip in along.items() if clip
    }


def _playing(obj: bpy.types.Object) -> Clips:
    return {block: clip for subject in family(obj) for block, clip in subject.clips().items()}


def _cut(take: LongTake, pending_clips: list[PendingClip]) -> Steps[None]:
    """Fill in each pending clip's `cuts`: a new action for every block of the take."""
    for _, clips in take.members:
        for block, clip in clips.items():
            bounds = [_bounds(take, block, pending.span) for pending in pending_clips]
            with ExitStack() as undo:
                whole = layers.as_source(block, clip, undo)
                keys_by_span = yield from cutting.keys_within(whole, bounds)
                for pending, span_keys, (start, end) in zip(
                    pending_clips, keys_by_span, bounds, strict=True
                ):
                    delay = pending.delay + pending.span.start - start
                    pending.cuts[block] = cutting.cut(whole, span_keys, start, end, delay)
                    yield "Cutting the take"


def _bounds(take: LongTake, block: bpy.types.ID, span: Span) -> tuple[float, float]:
    """The span in the block's own time, which NLA strips may have shifted."""
    if block == take.block:
        return span.start, span.end
    in_scene = (playing.scene_frames(take.block, frame) for frame in (span.start, span.end))
    start, end = sorted(playing.action_frames(block, frame) for frame in in_scene)
    return start, end


def _reduce_clip(take: LongTake, pending: PendingClip, to_start: bool) -> Steps[None]:
    """Fill in the pending clip's `reductions`."""
    (lead, lead_cuts), *others = (
        (subject, {block: pending.cuts[block] for block in clips})
        for subject, clips in take.members
    )
    if take.options.loop and to_start:
        # The cycle, not the span, must start on frame 1. A trial finds it.
        trial = yield from share(0, 0.5, _reduce_subject(lead, lead_cuts, take.options, pending))
        if (cycle := trial.report.course) and cycle.is_loop:
            shift = 1 - cycle.start
            pending.delay += shift
            for cut in pending.cuts.values():
                cutting.postpone(cut, shift)
    pending.reductions.append((yield from _reduce_subject(lead, lead_cuts, take.options, pending)))
    for subject, clips in others:
        with suppress(reading.NothingToReduceError):
            pending.reductions.append(
                (yield from _reduce_subject(subject, clips, take.options, pending))
            )
    pending.reductions[:] = yield from extraction.checked(pending.reductions)


def _reduce_subject(
    subject: Subject, clips: Clips, options: Options, pending: PendingClip
) -> Steps[Reduction]:
    """Extract one subject's cuts. With Loop, later subjects use the first subject's cycle."""
    options = _options(options, pending, subject)
    options = replace(options, from_origin=options.from_origin and not pending.reductions)
    if pending.reductions and options.loop:
        cycle = pending.report.course
        if cycle and cycle.is_loop:
            options = replace(options, cycle=0, frame_start=cycle.start, frame_end=cycle.end)
        else:
            options = replace(options, loop=False)
    try:
        return (yield from extraction.reduce_clips(subject, options, clips))
    except NothingRepeatsError:
        reduction = yield from extraction.reduce_clips(subject, replace(options, loop=False), clips)
        reduction.report.notes.append(Note("NOT_LOOPED"))
        return reduction


def _options(options: Options, pending: PendingClip, subject: Subject) -> Options:
    """The take's options for one clip, with frame numbers converted to the clip's time."""
    start, end = pending.span.start, pending.span.end
    options = options_at(options, lambda frame: frame + pending.delay, start, end)
    return replace(
        options,
        frame_start=None,
        frame_end=None,
        keep_edits=False,
        count=min(options.count, int(end - start) + 1),
        contacts=options.contacts if subject.is_skeleton else "",
    )


def _drop_earlier(take: LongTake, spans: Sequence[Span]) -> None:
    """Remove the untouched clips that an earlier split made of the same frames."""
    groups: dict[str, list[Clip]] = {}  # a group is the cuts of one clip, one for each block
    for _, clips in take.members:
        for cut in (cut for clip in clips.values() for cut in cuts.of(results.source_of(clip))):
            stored = cuts.record(cut.action)
            if any(span.start <= stored["end"] and span.end >= stored["start"] for span in spans):
                groups.setdefault(stored["group"], []).append(cut)
    for group in groups.values():
        group_results = [clip for action in bpy.data.actions for clip in records.results_in(action)]
        group_results = [result for result in group_results if results.source_of(result) in group]
        if all(_is_untouched(cut, group_results) for cut in group):
            details = filter(None, map(stack.detail_of, group_results))
            bpy.data.batch_remove([clip.action for clip in (*group, *group_results, *details)])


def _is_untouched(cut: Clip, group_results: list[Clip]) -> bool:
    """Whether the cut and its results are unedited, and nothing else uses them."""
    cut_results = [result for result in group_results if results.source_of(result) == cut]
    action = cut.action
    return (
        not action.library
        and action.users == action.use_fake_user + len(cut_results)
        and cuts.record(action)["fingerprint"] == _fingerprint(cut)
        and all(result.action.users == result.action.use_fake_user for result in cut_results)
        and all(
            results.is_first(result) and not results.is_edited(result) for result in cut_results
        )
    )


def _fingerprint(cut: Clip) -> str:
    return fingerprint.of([cut.action], ignore=cuts.PROPERTY)


def _publish(take: LongTake, pending: PendingClip, as_asset: bool) -> None:
    """Name the cuts, record where they came from, and build their results."""
    span, group = pending.span, secrets.token_hex(8)
    whole = {block: clip for _, clips in take.members for block, clip in clips.items()}
    pending.name = cuts.unused_name(span.name)
    for block, cut in pending.cuts.items():
        name = (
            pending.name
            if block == take.block
            else cuts.unused_name(f"{pending.name} {block.name}")
        )
        source = results.source_of(whole[block])
        cut.action.name = name + cuts.SUFFIX
        cut.action[cuts.PROPERTY] = {
            "version": cuts.VERSION,
            "take": source.action,
            "slot": source.slot,
            "own_slot": cut.slot,
            "start": span.start,
            "end": span.end,
            "group": group,
            "fingerprint": _fingerprint(cut),
        }
        cut.keep()
    with alone(pending.cuts):
        with ExitStack() as undo:
            built = finish(assigning.build(pending.reductions, undo))
            finish(assigning.assign(pending.reductions, built))
        for block in pending.cuts:
            data = block.animation_data
            pending.results[block] = held_by(data) or pending.cuts[block]
            playing.put(block, data, None)  # also brings back a root that took the travel
    if as_asset:
        results.mark_as_asset(result := pending.results[take.block])
        if pending.preview is not None:
            png.set_preview(result.action, pending.preview)
