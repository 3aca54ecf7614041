"""What a result remembers: its source, its report, and whether the user has touched it."""

import json
from dataclasses import replace

import bpy
import numpy as np

from ..core.edit.time_map import TimeMap
from ..core.errors import KeyposeError
from ..core.measure.report import Course, Report
from ..core.steps import Array
from . import pictures, playing, records, unkeyed
from .actions import Clip, copying, held_by, keys, naming, stack
from .actions.slots import SLOTTED, renamed_path
from .edit import layers
from .records import PROPERTY, VERSION, Record
from .split import cuts

SUFFIX = " Keypose"
# Blender's exporters write each action on its own, so the names must say what is missing.
POSES, DETAIL = " Keypose (poses layer)", " Keypose (detail only, flatten to export)"
SET_ASIDE = "_keypose_set_aside"  # the underscore hides it from the Custom Properties panel


def _record(result: Clip) -> Record:
    record = records.read(result)
    assert record is not None
    return record


def is_result(clip: Clip) -> bool:
    return records.read(clip) is not None


def source_of(clip: Clip) -> Clip:
    record = records.read(clip)
    return Clip(record["source"], record["slot"]) if record else clip


def counterpart(clip: Clip, obj: bpy.types.ID | None = None) -> Clip | None:
    """A result's source. For a source, the result that the object had, or else the latest."""
    if is_result(clip):
        return source_of(clip)
    found = _results_among(_set_aside(obj) if obj else [], clip)
    found = found or _results_among(bpy.data.actions, clip)
    return max(found, key=lambda result: _record(result)["serial"], default=None)


def report_of(clip: Clip) -> Report | None:
    if not is_result(clip) or _record(clip)["version"] > VERSION:
        return None
    return records.report(_record(clip))


def course_of(clip: Clip) -> Course | None:
    """Only a loop has one, and a result whose travel was taken out."""
    report = report_of(clip)
    return report.course if report else None


def time_map(clip: Clip) -> TimeMap:
    """From the source's frames to the result's. Pins and the stored report keep the source's."""
    stored = (records.read(clip) or {}).get("time_map")
    return TimeMap(*np.frombuffer(stored, "<f8").reshape(2, -1)) if stored else TimeMap()


def set_time_map(result: Clip, times: TimeMap) -> None:
    _amend(result, time_map=np.array([times.source, times.result], "<f8").tobytes())


def part_frames(clip: Clip) -> Array:
    """Where only some parts have breakdowns, in the result's own frames."""
    if (stored := (records.read(clip) or {}).get("part_frames")) is not None:
        return np.frombuffer(stored, "<f8")
    return np.array(report.part_frames if (report := report_now(clip)) else (), float)


def set_part_frames(result: Clip, frames: Array) -> None:
    _amend(result, part_frames=frames.astype("<f8").tobytes())


def report_now(clip: Clip) -> Report | None:
    """The report in the result's own time."""
    report, times = report_of(clip), time_map(clip)
    return report.retimed(times.to_result) if report and times else report


def is_edited(clip: Clip) -> bool:
    return bool(_record(clip)["fingerprint"] != records.whole(clip))


def is_first(clip: Clip) -> bool:
    """Whether its source has been extracted only this once."""
    return bool(_record(clip)["serial"] == 1)


def mark_as_asset(result: Clip) -> None:
    """For a result that has just been made, so that this does not count as the user's edit."""
    result.action.asset_mark()
    _amend(result, fingerprint=records.whole(result))


def is_measured(clip: Clip) -> bool:
    """Whether its report was made of all its keys, unlike that of a part beside edits."""
    return bool(_record(clip).get("shape"))


def has_kept_edits(clip: Clip) -> bool:
    """Whether it took over the edits of an earlier result."""
    return bool(_record(clip).get("kept_edits"))


def is_altered(clip: Clip) -> bool:
    """Whether it follows a motion that the options made of its source, such as a cleaned one."""
    return bool(_record(clip).get("altered"))


def shown_or_aside(obj: bpy.types.ID, clip: Clip) -> Clip:
    """In place of a source that the object shows, the result that it would go back to."""
    return next(iter(_results_among(_set_aside(obj), clip)), clip)


def is_reshaped(clip: Clip) -> bool:
    """Whether the edits reach the curves, unlike a new name or a marker."""
    return not records.has_shape(clip, _record(clip).get("shape", ""))


def key_frames(clip: Clip, main_only: bool = False) -> Array:
    """The key poses as they are now, with the user's edits, or only the main poses among them."""
    passed = passed_through(clip) if is_result(clip) else set()
    curves = [curve for curve in clip.curves if (curve.data_path, curve.array_index) not in passed]
    frames = np.concatenate([[], *(keys.get(curve, "co")[:, 0] for curve in curves)])
    types = np.concatenate([[], *(keys.get(curve, "type") for curve in curves)])
    main = frames[(types != keys.GENERATED) & (types != keys.BREAKDOWN)]
    # Breakdowns that only some parts were given are no key poses.
    others = np.setdiff1d(frames[types == keys.BREAKDOWN], part_frames(clip))
    return np.union1d(main, () if main_only else others)


def check(clip: Clip) -> None:
    """Refuse a result that cannot be read, or whose source is gone with its library."""
    if is_result(clip) and _record(clip)["version"] > VERSION:
        raise KeyposeError('"{}" was made by a newer Keypose: update it', clip.action.name)
    if reason := playing.missing(source_of(clip).action):
        raise KeyposeError(reason)


def as_named(obj: bpy.types.ID, clip: Clip) -> Clip:
    """A source or a result, with the renames of the object's bones that its curves have missed."""
    current = playing.current(obj)
    plays_its_result = current and current != clip and source_of(current) == clip
    result = clip if is_result(clip) else current if plays_its_result else counterpart(clip, obj)
    if result is None or _record(result)["version"] > VERSION:
        return clip
    if not (names := _names(result)):
        twin = source_of(result) if clip == result else result
        return replace(clip, renames=naming.missed_beside(obj, clip, twin))
    noted = {result: names["result"], source_of(result): names["source"]}
    return replace(clip, renames=naming.renames(obj, clip, noted)[0])


def switch(blocks: list[bpy.types.ID]) -> None:
    """Show the sources in place of results, or bring those back, as the first block needs."""
    clips = {block: clip for block in blocks if (clip := playing.current(block))}
    others = {block: other for block, c in clips.items() if (other := counterpart(c, block))}
    if blocks[0] not in others:
        raise KeyposeError("Extract keyframes first")
    to_source = is_result(clips[blocks[0]])
    others = {b: other for b, other in others.items() if is_result(clips[b]) == to_source}
    for other in others.values():
        if reason := playing.missing(other.action):
            raise KeyposeError(reason)
    with unkeyed.kept():
        for block, other in others.items():
            if to_source:
                shown = _source_to_show(block, clips[block])
                _put_aside(block, shown, clips[block])
            else:
                shown = _result_to_show(block, as_named(block, other))
                _put_aside(block, clips[block], None)
            show(block, shown)


def show(block: bpy.types.ID, clip: Clip) -> None:
    """Assign a clip whose detail layer, if it has one, may have been made for another place."""
    above, detail = playing.strip_of(block) is not None, stack.detail_of(clip)
    if detail and stack.is_above(detail) != above:
        playing.assign(block, source_of(clip))
        layers.turn(block, clip, above)
    playing.assign(block, clip)


def adopt(
    obj: bpy.types.ID,
    result: Clip,
    base: Clip,
    rekeyed: set[tuple[str, int]],
    report: Report,
    kept_edits: bool = False,
) -> None:
    """Make a rekeyed copy of `base` the object's result, in place of an untouched one.

    With `kept_edits`, it was fitted with the edits of `base`.
    """
    previous, source = playing.current(obj), as_named(obj, source_of(base))
    assert previous is not None
    latest = counterpart(source)
    serial = _record(latest)["serial"] + 1 if latest else 1
    paths = {(curve.data_path, curve.array_index) for curve in base.curves}
    passed = passed_through(base) if is_result(base) else paths
    passed = {(renamed_path(path, base.renames), index) for path, index in passed} - rekeyed
    previous = shown_or_aside(obj, previous)
    drops_edits = is_result(previous) and has_kept_edits(previous) and not kept_edits
    untouched = is_result(previous) and not drops_edits and not is_edited(previous)
    # A partial result carries the edits of the one before, so it is never spare either.
    inherits_edits = is_result(base) and not untouched and not kept_edits
    reshaped = inherits_edits and (drops_edits or is_reshaped(base))
    altered = bool(report.from_raw) or (is_result(base) and is_altered(base))

    result.action.pop(PROPERTY, None)  # the record of `base`
    playing.assign(obj, result)
    _put_aside(obj, source, None)
    if untouched and previous.action.asset_data:  # only a split makes such an asset
        result.action.asset_mark()
        pictures.copy_preview(previous.action, result.action)
    if untouched:
        _discard(previous, source)
    if detail := stack.detail_of(result):
        result.action.name = cuts.clip_name(source.action) + POSES
        detail.action.name = cuts.clip_name(source.action) + DETAIL
        for _, strip in stack.places(obj.animation_data, result):
            strip.name = detail.action.name
    elif not report.course and (shared := _action_to_share(source)):
        draft, result = result, copying.add_slot(shared, result, {})
        playing.assign(obj, result)
        bpy.data.actions.remove(draft.action)
    else:
        name = cuts.clip_name(source.action)
        result.action.name = name + SUFFIX if name == source.action.name else name
    source.keep()
    result.keep()
    shape = records.shape(result)
    record = {
        "source": source.action,
        "slot": source.slot,
        "serial": serial,
        "kept_edits": kept_edits,
        "altered": altered,
        "report": json.dumps(report.stored()),
        **_naming(obj, source, result, passed),
        "shape": "" if reshaped else shape,
        "fingerprint": "" if inherits_edits else records.whole(result, shape),
    }
    records.write(result, record)


def _discard(result: Clip, source: Clip) -> None:
    """Remove a result, unless something plays it or can switch back to it."""
    action = result.action
    if action.library:
        return
    if len(records.results_in(action)) == 1:
        if action.users == action.use_fake_user:
            detail = stack.detail_of(result)
            bpy.data.actions.remove(action)
            if detail and not detail.action.users:
                bpy.data.actions.remove(detail.action)
        return
    waiting = (block for block in unkeyed.animatable() if action in _set_aside(block))
    shown = (held_by(place) for block in waiting for place in playing.holders(block))
    if not result.action_slot.users() and source not in shown:
        records.remove(result)


def _action_to_share(source: Clip) -> bpy.types.Action | None:
    """An action with untouched results of the source's other slots, and none of this one."""
    for action in bpy.data.actions if SLOTTED else ():
        found = [] if action.library else list(filter(is_result, records.results_in(action)))
        sources = list(map(source_of, found))
        fits = source not in sources and all(each.action == source.action for each in sources)
        fits &= stack.DETAIL not in action
        if fits and not all(map(is_edited, found)) and not any(map(course_of, found)):
            return action
    return None


def _results_among(actions: list[bpy.types.Action], source: Clip) -> list[Clip]:
    others = (other for action in actions for other in records.results_in(action))
    return [other for other in others if is_result(other) and source_of(other) == source]


def _set_aside(obj: bpy.types.ID) -> list[bpy.types.Action]:
    """The results whose sources the object shows. Each NLA strip can have one."""
    return list(filter(None, obj.get(SET_ASIDE, {}).values()))


def _put_aside(obj: bpy.types.ID, source: Clip, result: Clip | None) -> None:
    """Remember which result to bring back in place of the source, if any."""
    before = _set_aside(obj)
    replaced = {clip.action for clip in _results_among(before, source)}
    actions = [action for action in before if action not in replaced]
    if result:
        actions.append(result.action)
    if actions:
        obj[SET_ASIDE] = {str(number): action for number, action in enumerate(actions)}
    else:
        obj.pop(SET_ASIDE, None)


def _source_to_show(obj: bpy.types.ID, result: Clip) -> Clip:
    """A source is never changed, so a copy with the bones' new names takes over from it."""
    source = as_named(obj, source_of(result))
    if not source.renames or result.action.library:
        return source
    if report := report_of(result):
        found = [replace(c, name=source.renames.get(c.name, c.name)) for c in report.contacts]
        _amend(result, report=json.dumps(replace(report, contacts=found).stored()))
    source.keep()
    source = source.copy()
    source.keep()
    names = _naming(obj, source, as_named(obj, result), passed_through(result))
    _amend(result, source=source.action, **names)
    return source


def _result_to_show(obj: bpy.types.ID, result: Clip) -> Clip:
    """The result with the bones' new names; a copy of it if others play it under the old ones."""
    if not result.renames:
        return result
    action, source = result.action, as_named(obj, source_of(result))
    passed = {(renamed_path(path, result.renames), i) for path, i in passed_through(result)}
    is_shared = action.users > action.use_fake_user + (action in _set_aside(obj))
    if detail := stack.detail_of(result):
        detail = replace(detail, renames=result.renames)
        detail = detail.copy() if is_shared or action.library else detail.rename()
    result = result.copy() if is_shared or action.library else result.rename()
    if detail:
        result.action[stack.DETAIL] = detail.action
    result.keep()
    _amend(result, **_naming(obj, source, result, passed))
    return result


def _naming(obj: bpy.types.ID, source: Clip, result: Clip, passed: set[tuple[str, int]]) -> Record:
    """The fields of a record that hold names of bones, which must all be of one moment."""
    names = {"source": naming.note(obj, source), "result": naming.note(obj, result)}
    return {"names": json.dumps(names), "passed_through": json.dumps(sorted(passed))}


def _amend(result: Clip, **changes: object) -> None:
    records.write(result, _record(result) | changes)


def _names(result: Clip) -> dict[str, naming.Naming]:
    return dict(json.loads(_record(result).get("names", "{}")))


def passed_through(result: Clip) -> set[tuple[str, int]]:
    """The curves that were copied as they were, whose keys are no key poses."""
    stored, followed = json.loads(_record(result)["passed_through"]), {}
    if stored and (then := _names(result).get("result")):
        blocks = (*bpy.data.objects, *bpy.data.shape_keys)
        players = (obj for obj in blocks if playing.current(obj) == result)
        if obj := next(players, None):
            followed = naming.renames(obj, result, {result: then})[1]
    return {(renamed_path(path, followed), index) for path, index in stored}
