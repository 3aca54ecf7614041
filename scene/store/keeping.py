"""Collects a subject's edits from its results, for the next extraction and for the report."""

import zlib
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace

import bpy
import numpy as np

from ...core.edit.hold import HELD
from ...core.math.time_map import TimeMap, Timing
from ...core.model.edits import Change, Edits, Holds, MovedContact, Snapshot, span_of
from ...core.model.motion import SAME_FRAME
from ...core.model.promise import PERCENT
from ...core.options import Options
from ...core.steps import Array
from .. import results
from ..actions import Clip, Clips, keys, playing
from ..actions.slots import key_range
from ..actions.stack import detail_of
from ..subjects.subject import Channels, Subject
from . import edit_state, history, layers, pairing, timing

HOLD_MARGIN = 1.5  # times a held contact's limit, to allow for later fits and retiming


@dataclass(frozen=True)
class Kept:
    clips: Clips  # the edited results
    changes: Mapping[bpy.types.ID, list[Change]]  # by data path, to be stored again
    edits: Edits  # by channel
    timings: Mapping[bpy.types.ID, Timing]


def wanted(subject: Subject, options: Options) -> Kept | None:
    """The edits that an extraction with these options keeps, if there are any."""
    if not options.keep_edits or subject.obstacle():
        return None
    clips = {block: pairing.shown_or_aside(block, clip) for block, clip in subject.clips().items()}
    shown = [clip for clip in clips.values() if results.is_result(clip)]
    for clip in shown:
        results.check(clip)
    has_edits = any(results.has_kept_edits(clip) or results.is_edited(clip) for clip in shown)
    if not (has_edits or layers.details(clips)):
        return None
    kept = of(subject, clips)  # a result's checksum does not cover its detail layer
    return kept if has_edits or kept.edits.changes else None


def of(subject: Subject, clips: Clips) -> Kept:
    """The edits of these clips, which the subject plays or has set aside."""
    clips = {block: pairing.as_named(block, clip) for block, clip in clips.items()}
    source = {b: pairing.as_named(b, results.source_of(clip)) for b, clip in clips.items()}
    changes = {b: history.changes(b, clip) for b, clip in clips.items() if results.is_result(clip)}
    channels, in_source = subject.channels(clips), subject.channels(source)
    untouched = {
        place: history.plain(curve)
        for place, (_, _, curve, *_) in channels.items()
        if place not in in_source or keys.is_locked(curve)
    }
    timings = {block: _timing(clips[block], source[block]) for block in changes}
    times = next((timed.body for timed in timings.values() if timed.body), TimeMap())
    # A result that was not retimed at all goes with the rest of its subject.
    maps = {
        p: timings[c.block].of(timing.owner_of(c.path))
        for p, c in channels.items()
        if timings.get(c.block)
    }
    channel_times = {
        place: time for place, time in maps.items() if time is not times and (time or times)
    }
    by_channel = [_by_channel(c, block, channels) for block in changes for c in changes[block]]
    span = span_of(c.range() for clip in clips.values() for c in clip.curves if keys.points(c))
    places = {place: (channel.joint, channel.component) for place, channel in channels.items()}
    edits = Edits(
        tuple(by_channel),
        times,
        span,
        untouched,
        places,
        holds=_holds(subject, clips, channels),
        channel_times=channel_times,
    )
    return Kept(clips, changes, replace(edits, checksum=_checksum(edits)), timings)


def _timing(result: Clip, source: Clip) -> Timing:
    """A bone that was moved alone holds its outer poses, and must not show what was trimmed off."""
    timed = timing.read(result)
    bones = dict(timed.bones)
    for name, time in timed.bones.items():
        curves = [c for c in result.curves if timing.owner_of(result.path_of(c)) == name]
        ends = np.array(span_of(c.range() for c in curves if keys.points(c)))
        span = np.array(span_of(c.range() for c in result.curves if keys.points(c)))
        shown = time.to_source(np.array([span, ends])).clip(*key_range([source]))
        if np.abs(shown[0] - shown[1]).max() > SAME_FRAME:
            frames = np.unique(np.concatenate([span, ends, time.result.clip(*ends)]))
            bones[name] = TimeMap(time.to_source(frames.clip(*ends)), frames)
    return Timing(timed.body, bones)


def changes_of(block: bpy.types.ID, kept: Kept | None) -> list[Change]:
    return kept.changes.get(block, []) if kept else []


def remember(block: bpy.types.ID, kept: Kept | None, packed: history.Packed | None = None) -> None:
    """Store the kept edits with the block's new result, and its keys as the baseline for more."""
    result = playing.current(block)
    assert result is not None
    if kept:
        timing.store(result, kept.timings.get(block) or Timing(kept.edits.times))
    if kept and kept.edits.holds and getattr(block, "pose", None):
        edit_state.amend(result, held=kept.edits.holds.spans, moved=kept.edits.holds.moved)
    if results.is_measured(result):
        history.remember(block, result, changes_of(block, kept), packed)


def held_spans(block: bpy.types.ID, result: Clip) -> list[tuple[str, float, float]]:
    """What Hold Contacts has put back, in the source's frames and by the bones' present names."""
    stored = edit_state.read(result).held
    renames = pairing.as_named(block, results.source_of(result)).renames
    return [(renames.get(name, name), start, end) for name, start, end in stored]


def note_held(block: bpy.types.ID, result: Clip, spans: list[tuple[str, float, float]]) -> None:
    """Add to the contacts that later fits must hold."""
    edit_state.amend(result, held=sorted({*held_spans(block, result), *spans}))


def moved_contacts(block: bpy.types.ID, result: Clip) -> list[MovedContact]:
    """Where Move Limb has put contacts, by the bones' present names."""
    stored = edit_state.read(result).moved
    renames = pairing.as_named(block, results.source_of(result)).renames
    return [MovedContact(renames.get(move[0], move[0]), *move[1:]) for move in stored]


def note_moved(
    block: bpy.types.ID, result: Clip, move: MovedContact, spans: list[tuple[str, float, float]]
) -> None:
    """Store the new place of the contact with these spans, instead of any earlier one."""
    others = [
        other
        for other in moved_contacts(block, result)
        if other.showing != move.showing
        or not any(other.bone == bone and start <= other.frame <= end for bone, start, end in spans)
    ]
    edit_state.amend(result, moved=[*others, move])
    note_held(block, result, spans)


def _holds(subject: Subject, clips: Clips, channels: Channels) -> Holds | None:
    result = clips.get(subject.obj)
    if not (result and results.is_result(result) and (spans := held_spans(subject.obj, result))):
        return None
    played = {}
    for block, clip in clips.items():
        poses = history.snapshot_of(clip)
        paths = {c.path for c in channels.values() if c.block == block and detail_of(clip)}
        summed = history.summed(block, clip, poses, paths).keys if paths else {}
        played[block] = {**poses.keys, **summed}
    keyed: dict[Hashable, Array] = {
        place: played[c.block][c.path, c.curve.array_index]
        for place, c in channels.items()
        if keys.points(c.curve)
    }
    within, report = HOLD_MARGIN * HELD, results.report_of(result)
    if report and report.locked and results.has_kept_edits(result) and results.is_reshaped(result):
        within += report.worst_error * PERCENT  # Hold Contacts had to estimate the locked places
    fit_error = report.worst_error * PERCENT if report else 0
    return Holds(spans, keyed, within, moved_contacts(subject.obj, result), fit_error)


def _by_channel(change: Change, block: bpy.types.ID, channels: Channels) -> Change:
    """The change with the subject's channel ids in place of one block's data paths."""
    paths = {p: (c.path, c.curve.array_index) for p, c in channels.items() if c.block == block}

    def renamed(snapshot: Snapshot) -> Snapshot:
        by_place: dict[Hashable, Array] = {
            place: snapshot.keys[path] for place, path in paths.items() if path in snapshot.keys
        }
        return replace(snapshot, keys=by_place)

    return replace(change, before=renamed(change.before), after=renamed(change.after))


def _checksum(edits: Edits) -> int:
    """A checksum that stays the same when the edits are stored and read again."""
    snapshots = [snapshot for change in edits.changes for snapshot in (change.before, change.after)]
    arrays = [table for snapshot in snapshots for table in snapshot.keys.values()]
    arrays += [
        points for time in edits.channel_times.values() for points in (time.source, time.result)
    ]
    arrays += [*edits.user_curves.values(), edits.times.source, edits.times.result, edits.frames]
    names = (
        edits.span,
        list(edits.places),
        list(edits.channel_times),
        list(edits.user_curves),
        [list(snapshot.keys) for snapshot in snapshots],
    )
    held = edits.holds and (edits.holds.spans, edits.holds.within, edits.holds.moved)
    return zlib.crc32(
        b"".join([repr((names, held)).encode(), *(array.tobytes() for array in arrays)])
    )
