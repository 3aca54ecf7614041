"""Which result goes with which source on an object, and which renamed bones either has missed."""

import json
from dataclasses import replace

import bpy

from ..actions import Clip, naming, playing
from ..results import is_result, noted_names, record_of, source_of
from . import records
from .records import VERSION, Record

SET_ASIDE = "_keypose_set_aside"  # the underscore hides it from the Custom Properties panel


def counterpart(clip: Clip, obj: bpy.types.ID | None = None) -> Clip | None:
    """A result's source. For a source, the result that the object had, or else the latest."""
    if is_result(clip):
        return source_of(clip)
    candidates = results_among(set_aside(obj) if obj else [], clip)
    candidates = candidates or results_among(bpy.data.actions, clip)
    return max(candidates, key=lambda result: record_of(result)["serial"], default=None)


def shown_or_aside(obj: bpy.types.ID, clip: Clip) -> Clip:
    """The clip, or if Show Source put it there, the result that it stands in for."""
    return next(iter(results_among(set_aside(obj), clip)), clip)


def as_named(obj: bpy.types.ID, clip: Clip) -> Clip:
    """The clip, with `renames` for the bones that were renamed while it was not assigned."""
    current = playing.current(obj)
    plays_its_result = current and current != clip and source_of(current) == clip
    result = clip if is_result(clip) else current if plays_its_result else counterpart(clip, obj)
    if result is None or record_of(result)["version"] > VERSION:
        return clip
    if not (names := noted_names(result)):
        twin = source_of(result) if clip == result else result
        return replace(clip, renames=naming.missed_beside(obj, clip, twin))
    noted = {result: names["result"], source_of(result): names["source"]}
    return replace(clip, renames=naming.renames(obj, clip, noted)[0])


def results_among(actions: list[bpy.types.Action], source: Clip) -> list[Clip]:
    """The results of this source that the actions hold."""
    others = (other for action in actions for other in records.results_in(action))
    return [other for other in others if is_result(other) and source_of(other) == source]


def set_aside(obj: bpy.types.ID) -> list[bpy.types.Action]:
    """The results that Show Source has replaced on the object. Each NLA strip can have one."""
    return list(filter(None, obj.get(SET_ASIDE, {}).values()))


def put_aside(obj: bpy.types.ID, source: Clip, result: Clip | None) -> None:
    """Remember which result to bring back in place of the source, if any."""
    before = set_aside(obj)
    replaced = {clip.action for clip in results_among(before, source)}
    actions = [action for action in before if action not in replaced]
    if result:
        actions.append(result.action)
    if actions:
        obj[SET_ASIDE] = {str(number): action for number, action in enumerate(actions)}
    else:
        obj.pop(SET_ASIDE, None)


def name_fields(
    obj: bpy.types.ID, source: Clip, result: Clip, passed: set[tuple[str, int]]
) -> Record:
    """The fields of a record that hold bone names. They must always be written together."""
    names = {"source": naming.note(obj, source), "result": naming.note(obj, result)}
    return {"names": json.dumps(names), "passed_through": json.dumps(sorted(passed))}
