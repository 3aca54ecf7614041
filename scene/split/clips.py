"""Making a clip of each span, and showing one."""

import secrets
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise

import bpy
import numpy as np

from ...core.errors import KeyposeError
from ...core.filters.loop.course import NothingRepeatsError
from ...core.messages import Note
from ...core.model.report import Report
from ...core.options import Options
from ...core.progress import share
from ...core.splitting import Splitting
from ...core.steps import Array, Steps
from .. import extraction, results
from ..actions import Clip, Clips, held_by, playing, stack, unkeyed
from ..actions.staging import alone
from ..motions import reading
from ..pictures import png, storyboard
from ..reducing import assigning
from ..reducing.reduction import Reduction
from ..store import cuts, fingerprint, layers, records
from ..subjects.subject import Subject
from . import cutting
from .origin import Origin
from .spans import Span
from .takes import LongTake, family, options_at

LONGEST_NAME = 48  # bytes, which leaves room for a number and a suffix in Blender 4's 63
CUTTING = 0.2  # the share of a split's time that goes before the first extraction


@dataclass
class PendingClip:
    """One span on its way to a clip."""

    span: Span
    delay: float  # of the clip's frames
    cuts: Clips = field(default_factory=dict)
    reductions: list[Reduction] = field(default_factory=list)
    preview: Array | None = None
    results: Clips = field(default_factory=dict)  # or the cuts, where nothing could be reduced
    name: str = ""

    @property
    def report(self) -> Report:
        return self.reductions[0].report


def split(take: LongTake, spans: Sequence[Span], splitting: Splitting) -> Steps[list[PendingClip]]:
    """All or nothing. Until the last step the cuts have no user, so no file would save them."""
    pieces = [PendingClip(span, (1 - span.start) * splitting.to_start) for span in spans]
    lead, clips = take.members[0]
    try:
        yield from share(0, CUTTING, _cut(take, pieces))
        origin = None
        if splitting.to_origin:
            whole = replace(take.options, pins=(), selected_only=False)
            with ExitStack() as undo:
                sources = {b: layers.as_source(b, clip, undo) for b, clip in clips.items()}
                origin = Origin.of(lead, (yield from reading.read(lead, sources, whole)))
        bounds = np.cumsum([0, *(span.end - span.start for span in spans)])
        bounds = CUTTING + (1 - CUTTING) * bounds / bounds[-1]
        for piece, (start, end) in zip(pieces, pairwise(bounds), strict=True):
            try:
                yield from share(start, end, _reduce(take, piece, origin, splitting.to_start))
            except KeyposeError as error:
                raise KeyposeError('With "{}": {}', piece.span.name, error.message) from None
            if splitting.as_assets and lead.is_skeleton:
                frames = piece.report.key_frames
                piece.preview = storyboard.preview(lead.obj, piece.cuts[lead.obj], frames)
            yield "Cutting the take"
    except BaseException:
        bpy.data.batch_remove([cut.action for piece in pieces for cut in piece.cuts.values()])
        raise
    _drop_earlier(take, spans)
    for piece in pieces:
        _publish(take, piece, splitting.as_assets)
    return pieces


def show(obj: bpy.types.Object, cut: Clip | None) -> None:
    """Play a cut's result with its shape keys and props, or else the whole take."""
    with unkeyed.kept():
        for block, clip in _playing(obj).items():
            take = cuts.whole(results.source_of(clip))
            wanted = (cut and cuts.along_with(cut, take)) or take
            data = block.animation_data
            strips = map(held_by, playing.playing_strips(data))
            in_strip = take in (results.source_of(each) for each in strips if each)
            clip.keep()
            if wanted == take and in_strip:
                playing.put(block, data, None)
                if (meant := playing.current(block)) and results.source_of(meant) == take:
                    continue
            # Never in the take's strip, whose frames are not the clip's.
            playing.put(block, data, results.counterpart(wanted, block) or wanted)


def all_of(obj: bpy.types.Object) -> list[tuple[Subject, Clips]]:
    """Each clip of the object's take with its shape keys and props, as an export takes them."""
    takes = {block: cuts.whole(results.source_of(clip)) for block, clip in _playing(obj).items()}
    subject, lead, found = family(obj)[0], next(iter(takes.values())), []
    for cut in cuts.of(lead):
        own = {b: each for b, take in takes.items() if (each := cuts.along_with(cut, take))}
        found.append((subject, {b: results.counterpart(c, b) or c for b, c in own.items()}))
    if not found:
        raise KeyposeError('"{}" has no clips: split it first', lead.action.name)
    return found


def _playing(obj: bpy.types.Object) -> Clips:
    return {block: clip for each in family(obj) for block, clip in each.clips().items()}


def _cut(take: LongTake, pieces: list[PendingClip]) -> Steps[None]:
    for _, clips in take.members:
        for block, clip in clips.items():
            bounds = [_bounds(take, block, piece.span) for piece in pieces]
            with ExitStack() as undo:
                whole = layers.as_source(block, clip, undo)
                found = yield from cutting.keys_within(whole, bounds)
                for piece, own, (start, end) in zip(pieces, found, bounds, strict=True):
                    delay = piece.delay + piece.span.start - start
                    piece.cuts[block] = cutting.cut(whole, own, start, end, delay)
                    yield "Cutting the take"


def _bounds(take: LongTake, block: bpy.types.ID, span: Span) -> tuple[float, float]:
    """The span in the block's own time, which NLA strips may have shifted."""
    if block == take.block:
        return span.start, span.end
    shown = (playing.scene_frames(take.block, frame) for frame in (span.start, span.end))
    start, end = sorted(playing.action_frames(block, frame) for frame in shown)
    return start, end


def _reduce(
    take: LongTake, piece: PendingClip, origin: Origin | None, to_start: bool
) -> Steps[None]:
    (lead, own), *others = ((s, {b: piece.cuts[b] for b in clips}) for s, clips in take.members)
    start, end = piece.span.start + piece.delay, piece.span.end + piece.delay
    if take.options.loop and (origin or to_start):  # it is the cycle that must start there
        trial = yield from share(0, 0.5, _reduced(lead, own, take.options, piece))
        if (course := trial.report.course) and course.is_loop:
            later = (1 - course.start) * to_start
            start, end, piece.delay = course.start + later, course.end + later, piece.delay + later
            for cut in piece.cuts.values():
                cutting.postpone(cut, later)
    if origin and not (yield from origin.move(own, start, end)):
        why = 'No location curves move all of "{}": switch off Move to Origin'
        raise KeyposeError(why, lead.obj.name)
    piece.reductions.append((yield from _reduced(lead, own, take.options, piece)))
    for subject, clips in others:
        with suppress(reading.NothingToReduceError):
            piece.reductions.append((yield from _reduced(subject, clips, take.options, piece)))
    piece.reductions[:] = yield from extraction.checked(piece.reductions)


def _reduced(
    subject: Subject, own: Clips, options: Options, piece: PendingClip
) -> Steps[Reduction]:
    """A clip loops if it can, and what plays along with it loops over the same frames."""
    options = _options(options, piece, subject)
    if piece.reductions and options.loop:
        course = piece.report.course
        if course and course.is_loop:
            options = replace(options, cycle=0, frame_start=course.start, frame_end=course.end)
        else:
            options = replace(options, loop=False)
    try:
        return (yield from extraction.reduce_clips(subject, options, own))
    except NothingRepeatsError:
        found = yield from extraction.reduce_clips(subject, replace(options, loop=False), own)
        found.report.notes.append(Note("NOT_LOOPED"))
        return found


def _options(options: Options, piece: PendingClip, subject: Subject) -> Options:
    """The take's options, with those that name frames in the clip's own."""
    start, end = piece.span.start, piece.span.end
    options = options_at(options, lambda frame: frame + piece.delay, start, end)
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
    groups: dict[str, list[Clip]] = {}
    for _, clips in take.members:
        for cut in (cut for clip in clips.values() for cut in cuts.of(results.source_of(clip))):
            stored = cuts.record(cut.action)
            if any(s.start <= stored["end"] and s.end >= stored["start"] for s in spans):
                groups.setdefault(stored["group"], []).append(cut)
    for group in groups.values():
        made = [c for action in bpy.data.actions for c in records.results_in(action)]
        made = [result for result in made if results.source_of(result) in group]
        if all(_is_spare(cut, made) for cut in group):
            details = filter(None, map(stack.detail_of, made))
            bpy.data.batch_remove([clip.action for clip in (*group, *made, *details)])


def _is_spare(cut: Clip, made: list[Clip]) -> bool:
    own, action = [result for result in made if results.source_of(result) == cut], cut.action
    return (
        not action.library
        and action.users == action.use_fake_user + len(own)
        and cuts.record(action)["fingerprint"] == _fingerprint(cut)
        and all(each.action.users == each.action.use_fake_user for each in own)
        and all(results.is_first(each) and not results.is_edited(each) for each in own)
    )


def _fingerprint(cut: Clip) -> str:
    return fingerprint.of([cut.action], ignore=cuts.PROPERTY)


def _publish(take: LongTake, piece: PendingClip, as_asset: bool) -> None:
    span, group = piece.span, secrets.token_hex(8)
    whole = {block: clip for _, clips in take.members for block, clip in clips.items()}
    piece.name = _free(span.name)
    for block, cut in piece.cuts.items():
        name = piece.name if block == take.block else _free(f"{piece.name} {block.name}")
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
    with alone(piece.cuts):
        with assigning.building(piece.reductions) as built:
            assigning.assign(piece.reductions, built)
        for block in piece.cuts:
            data = block.animation_data
            piece.results[block] = held_by(data) or piece.cuts[block]
            playing.put(block, data, None)  # also brings back a root that took the travel
    if as_asset:
        results.mark_as_asset(result := piece.results[take.block])
        if piece.preview is not None:
            png.set_preview(result.action, piece.preview)


def _free(name: str) -> str:
    """The name, or the name and a number, that no action has."""
    stem = name.encode()[:LONGEST_NAME].decode(errors="ignore")
    taken = {action.name.removesuffix(cuts.SUFFIX) for action in bpy.data.actions}
    names = (stem, *(f"{stem} {number}" for number in range(2, len(taken) + 2)))
    return next(each for each in names if each not in taken)
