"""What a result remembers: its source, its report, and whether the user has touched it."""

import json
from dataclasses import replace

import bpy
import numpy as np

from ..core.errors import KeyposeError
from ..core.math.time_map import TimeMap
from ..core.model.edits import span_of
from ..core.model.motion import SAME_FRAME, snapped
from ..core.model.moved import frames_between
from ..core.model.report import CycleSpan, Report
from ..core.steps import Array
from .actions import Clip, keys, naming, playing
from .actions.slots import renamed_path
from .store import edit_state, records, timing
from .store.records import VERSION, Record

SUFFIX = " Keypose"
# Blender's exporters write each action on its own, so the names must say what is missing.
POSES, DETAIL = " Keypose (poses layer)", " Keypose (detail only, flatten to export)"


def record_of(result: Clip) -> Record:
    record = records.read(result)
    assert record is not None
    return record


def is_result(clip: Clip) -> bool:
    return records.read(clip) is not None


def source_of(clip: Clip) -> Clip:
    record = records.read(clip)
    return Clip(record["source"], record["slot"]) if record else clip


def report_of(clip: Clip) -> Report | None:
    if not is_result(clip) or record_of(clip)["version"] > VERSION:
        return None
    return records.report(record_of(clip))


def course_of(clip: Clip) -> CycleSpan | None:
    """The span of the source that a loop or an in-place result was cut from. None for others."""
    report = report_of(clip)
    return report.course if report else None


def time_map(clip: Clip) -> TimeMap:
    """The whole body's timing as the keys have it now. Pins and the report keep source frames."""
    return timing.read(clip).body


def part_frames(clip: Clip) -> Array:
    """The result's frames on which only some parts of the body have a breakdown."""
    frames = edit_state.read(clip).part_frames
    if frames is None:
        report = _settled_report(clip)
        frames = np.array(report.part_frames if report else (), float)
    moves = timing.moves(clip)
    moved = (time.showings(frames) for time in (moves.body, *moves.bones.values()) if time)
    return np.unique(np.concatenate([frames, *(snapped(f).astype(np.float32) for f in moved)]))


def set_part_frames(result: Clip, frames: Array) -> None:
    edit_state.amend(result, part_frames=frames)


def report_now(clip: Clip) -> Report | None:
    """The report in the result's own time, without what was trimmed off."""
    if (report := _moved_report(clip)) is None:
        return None
    first, last = span(clip)
    if report.course or first >= last:  # a loop's contacts go on over its seam
        return report
    low, high = first - SAME_FRAME, last + SAME_FRAME
    return replace(
        report,
        key_frames=[frame for frame in report.key_frames if low < frame < high],
        main_poses=[pose for pose in report.main_poses if low < pose.frame < high],
        contacts=[
            replace(contact, start=max(contact.start, first), end=min(contact.end, last))
            for contact in report.contacts
            if contact.end > low and contact.start < high
        ],
    )


def span(clip: Clip) -> tuple[float, float]:
    """From the first key to the last."""
    return span_of(curve.range() for curve in clip.curves if keys.points(curve))


def _moved_report(clip: Clip) -> Report | None:
    report, moves = _settled_report(clip), timing.moves(clip).body
    if not (report and moves):
        return report
    moved = report.retimed(moves.to_result)
    if moves.is_warp or not report.errors:
        return moved
    frames = frames_between(*moves.result[[0, -1]])
    return replace(
        moved,
        key_frames=sorted(set(moved.key_frames)),
        main_poses=sorted(moved.main_poses, key=lambda pose: pose.frame),
        contacts=[
            replace(contact, start=start, end=end)
            for contact in report.contacts
            for start, end in moves.spans(contact.start, contact.end)
        ],
        error_frames=frames.tolist(),
        errors=np.interp(moves.to_source(frames), report.error_frames, report.errors).tolist(),
    )


def note_report(result: Clip, report: Report | None) -> None:
    """Keep a report in the result's own time, for a timing that shows some frames twice."""
    edit_state.amend(result, report=report and json.dumps(report.stored()))


def _settled_report(clip: Clip) -> Report | None:
    """The report in the frames that the keys' stamps name."""
    if stored := edit_state.read(clip).report:
        return Report.restored(json.loads(stored))
    report, times = report_of(clip), timing.settled(clip).body
    return report.retimed(times.to_result) if report and times else report


def is_edited(clip: Clip) -> bool:
    """Whether anything about the result has changed since it was made, even its name."""
    return bool(record_of(clip)["fingerprint"] != records.whole(clip))


def is_first(clip: Clip) -> bool:
    """Whether its source has been extracted only this once."""
    return bool(record_of(clip)["serial"] == 1)


def mark_as_asset(result: Clip) -> None:
    """Mark a result that has just been made as an asset, without that counting as an edit."""
    result.action.asset_mark()
    amend(result, fingerprint=records.whole(result))


def is_measured(clip: Clip) -> bool:
    """Whether its report covers all its keys. It does not if some bones kept earlier edits."""
    return bool(record_of(clip).get("shape"))


def has_kept_edits(clip: Clip) -> bool:
    """Whether it took over the edits of an earlier result."""
    return bool(record_of(clip).get("kept_edits"))


def is_altered(clip: Clip) -> bool:
    """Whether it was fitted to a processed source, such as a denoised or foot-locked one."""
    return bool(record_of(clip).get("altered"))


def is_reshaped(clip: Clip) -> bool:
    """Whether its curves were edited. A new name or a marker does not count."""
    return not records.has_shape(clip, record_of(clip).get("shape", ""))


def key_frames(clip: Clip, main_only: bool = False) -> Array:
    """The key poses as they are now, with the user's edits, or only the main poses among them."""
    frames, types = _pose_keys(clip)
    main = frames[types != keys.BREAKDOWN]
    # Breakdowns that only some parts were given are no key poses.
    others = np.setdiff1d(frames[types == keys.BREAKDOWN], part_frames(clip))
    return np.union1d(main, () if main_only else others)


def keyed_frames(clip: Clip) -> Array:
    """The key poses, and the frames on which only some parts have a breakdown."""
    return np.unique(_pose_keys(clip)[0])


def key_count(clip: Clip) -> int:
    return len(_pose_keys(clip)[0])


def _pose_keys(clip: Clip) -> tuple[Array, Array]:
    """Each key's frame and type, without those that Mark greys or that were copied as they were."""
    passed = passed_through(clip) if is_result(clip) else set()
    curves = [curve for curve in clip.curves if (curve.data_path, curve.array_index) not in passed]
    frames = np.concatenate([[], *(keys.get(curve, "co")[:, 0] for curve in curves)])
    types = np.concatenate([[], *(keys.get(curve, "type") for curve in curves)])
    return frames[types != keys.GENERATED], types[types != keys.GENERATED]


def check(clip: Clip) -> None:
    """Refuse a result that cannot be read, or whose source is gone with its library."""
    if is_result(clip) and record_of(clip)["version"] > VERSION:
        raise KeyposeError('"{}" was made by a newer Keypose: update it', clip.action.name)
    if reason := playing.missing(source_of(clip).action):
        raise KeyposeError(reason)


def check_local(*clips: Clip | None) -> None:
    """Refuse actions whose changes the file would not keep."""
    for clip in clips:
        if clip and clip.is_linked:
            raise KeyposeError('"{}" is linked: make it local first', clip.action.name)


def amend(result: Clip, **changes: object) -> None:
    """Change some fields of the result's record."""
    records.write(result, record_of(result) | changes)


def noted_names(result: Clip) -> dict[str, naming.Naming]:
    """The bones' names when the record was written, for the "source" and for the "result"."""
    return dict(json.loads(record_of(result).get("names", "{}")))


def passed_through(result: Clip) -> set[tuple[str, int]]:
    """The curves that were copied as they were, whose keys are no key poses."""
    stored, followed = json.loads(record_of(result)["passed_through"]), {}
    if stored and (names := noted_names(result).get("result")):
        blocks = (*bpy.data.objects, *bpy.data.shape_keys)
        players = (obj for obj in blocks if playing.current(obj) == result)
        if obj := next(players, None):
            followed = naming.renames(obj, result, {result: names})[1]
    return {(renamed_path(path, followed), index) for path, index in stored}
