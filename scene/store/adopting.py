"""Puts a new result in place of the previous one, which stays in the file if it was edited."""

import json

import bpy

from ...core.model.report import Report
from ...core.steps import finish
from .. import results
from ..actions import Clip, copying, edit_fields, held_by, playing, stack, unkeyed
from ..actions.slots import SLOTTED, renamed_path
from ..results import DETAIL, POSES, SUFFIX, is_result, source_of
from . import cuts, following, pairing, records
from .pairing import as_named

ASSET = "_keypose_asset"  # on a result that batch has marked: what applying it needs


def adopt(
    obj: bpy.types.ID,
    result: Clip,
    base: Clip,
    rekeyed: set[tuple[str, int]],
    report: Report,
    kept_edits: bool = False,
    may_share: bool = True,
    shape: str = "",
) -> None:
    """Assign `result`, a rekeyed copy of `base`, to the object, and name it and write its record.

    The previous result is removed if it is untouched, unless Flatten made it. `rekeyed` are the
    curves that got new keys. With `kept_edits`, the result was fitted with the edits of `base`.
    With `may_share`, it joins the action that holds the results of its source's other slots.
    `shape` is the checksum of its curves, if that is known.
    """
    previous, source = playing.current(obj), as_named(obj, source_of(base))
    assert previous is not None
    latest = pairing.counterpart(source)
    serial = results.record_of(latest)["serial"] + 1 if latest else 1
    paths = {(curve.data_path, curve.array_index) for curve in base.curves}
    passed = results.passed_through(base) if is_result(base) else paths
    passed = {(renamed_path(path, base.renames), index) for path, index in passed} - rekeyed
    previous = pairing.shown_or_aside(obj, previous)
    drops_edits = is_result(previous) and results.has_kept_edits(previous) and not kept_edits
    untouched = is_result(previous) and not drops_edits and not results.is_edited(previous)
    # A partial result carries the edits of the one before, so it counts as edited too.
    inherits_edits = is_result(base) and not untouched and not kept_edits
    reshaped = inherits_edits and (drops_edits or results.is_reshaped(base))
    altered = bool(report.from_raw) or (is_result(base) and results.is_altered(base))

    records.forget(result.action)  # the record of `base`
    playing.assign(obj, result)
    pairing.put_aside(obj, source, None)
    if untouched and previous.action.asset_data:  # one that Keypose has marked
        _copy_asset(previous.action, result.action)
    if untouched and not results.record_of(previous).get("flattened"):
        _discard(previous, source)
    if detail := stack.detail_of(result):
        result.action.name = cuts.clip_name(source.action) + POSES
        detail.action.name = cuts.clip_name(source.action) + DETAIL
        for _, strip in stack.places(obj.animation_data, result):
            strip.name = detail.action.name
    elif may_share and not report.course and (shared := _action_to_share(source)):
        draft, result, shape = result, finish(copying.add_slot(shared, result, {})), ""
        playing.assign(obj, result)
        bpy.data.actions.remove(draft.action)
    else:
        name = cuts.clip_name(source.action)
        result.action.name = name + SUFFIX if name == source.action.name else name
    source.keep()
    result.keep()
    shape = shape or records.shape(result)
    record = {
        "source": source.action,
        "slot": source.slot,
        "serial": serial,
        "kept_edits": kept_edits,
        "altered": altered,
        "report": json.dumps(report.stored()),
        edit_fields.EDITS: edit_fields.of(result.action),
        **pairing.name_fields(obj, source, result, passed),
        "shape": "" if reshaped else shape,
        "fingerprint": "" if inherits_edits else records.whole(result, shape),
    }
    records.write(result, record)
    following.note(result, is_new=True)
    following.note_sources(obj, result)


def _discard(result: Clip, source: Clip) -> None:
    """Remove a result, unless something plays it or can switch back to it."""
    action = result.action
    if result.is_linked:
        return
    if len(records.results_in(action)) == 1:
        if action.users == action.use_fake_user:
            detail = stack.detail_of(result)
            bpy.data.actions.remove(action)
            if detail and not detail.action.users:
                bpy.data.actions.remove(detail.action)
        return
    waiting = (block for block in unkeyed.animatable() if action in pairing.set_aside(block))
    shown = (held_by(place) for block in waiting for place in playing.holders(block))
    if not result.action_slot.users() and source not in shown:
        records.remove(result)


def _action_to_share(source: Clip) -> bpy.types.Action | None:
    """An action with untouched results of the source's other slots, and none of this one."""
    for action in bpy.data.actions if SLOTTED else ():
        held = [] if Clip(action).is_linked else list(filter(is_result, records.results_in(action)))
        sources = list(map(source_of, held))
        fits = source not in sources and all(other.action == source.action for other in sources)
        fits &= stack.DETAIL not in action
        if fits and not all(map(results.is_edited, held)) and not any(map(results.course_of, held)):
            return action
    return None


def _copy_asset(old: bpy.types.ID, new: bpy.types.ID) -> None:
    new.asset_mark()
    new.asset_data = old.asset_data
    if ASSET in old:
        new[ASSET] = old[ASSET]
    if old.preview:
        preview = new.preview_ensure()
        preview.image_size = old.preview.image_size
        preview.image_pixels.foreach_set(old.preview.image_pixels[:])
