"""Show Source: switches between a result and its source, and back to the same result."""

import json
from dataclasses import replace

import bpy

from ...core.errors import KeyposeError
from .. import results
from ..actions import Clip, playing, stack, unkeyed
from ..actions.slots import renamed_path
from ..results import is_result, source_of
from ..store import layers, pairing
from ..store.pairing import as_named


def switch(blocks: list[bpy.types.ID]) -> None:
    """Show the sources in place of results, or bring those back, as the first block needs."""
    clips = {block: clip for block in blocks if (clip := playing.current(block))}
    others = {
        block: other for block, c in clips.items() if (other := pairing.counterpart(c, block))
    }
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
                pairing.put_aside(block, shown, clips[block])
            else:
                shown = _result_to_show(block, as_named(block, other))
                pairing.put_aside(block, clips[block], None)
            show(block, shown)


def show(block: bpy.types.ID, clip: Clip) -> None:
    """Assign a clip whose detail layer, if it has one, may have been made for another place."""
    above, detail = playing.strip_of(block) is not None, stack.detail_of(clip)
    if detail and stack.is_above(detail) != above:
        playing.assign(block, source_of(clip))
        clip = turned(block, clip, above)
    playing.assign(block, clip)


def turned(block: bpy.types.ID, poses: Clip, above: bool) -> Clip:
    """The poses with their detail over or under them; a copy if that is linked or in use."""
    detail = stack.detail_of(poses)
    if detail and stack.is_above(detail) != above:
        if detail.is_linked or detail.action.users > 1 + detail.action.use_fake_user:
            poses = layers.copied(poses)
            poses.keep()
        layers.turn(block, poses, above)
    return poses


def _source_to_show(obj: bpy.types.ID, result: Clip) -> Clip:
    """The result's source. After bones were renamed it is a copy, as a source never changes."""
    source = as_named(obj, source_of(result))
    if not source.renames or result.is_linked:
        return source
    if report := results.report_of(result):
        contacts = [replace(c, name=source.renames.get(c.name, c.name)) for c in report.contacts]
        results.amend(result, report=json.dumps(replace(report, contacts=contacts).stored()))
    source.keep()
    source = source.copy()
    source.keep()
    names = pairing.name_fields(obj, source, as_named(obj, result), results.passed_through(result))
    results.amend(result, source=source.action, **names)
    return source


def _result_to_show(obj: bpy.types.ID, result: Clip) -> Clip:
    """The result with the bones' new names; a copy of it if others play it under the old ones."""
    if not result.renames:
        return result
    action, source = result.action, as_named(obj, source_of(result))
    passed = {(renamed_path(path, result.renames), i) for path, i in results.passed_through(result)}
    is_shared = action.users > action.use_fake_user + (action in pairing.set_aside(obj))
    if detail := stack.detail_of(result):
        detail = replace(detail, renames=result.renames)
        detail = (
            detail.copy() if is_shared or result.is_linked or detail.is_linked else detail.rename()
        )
    result = result.copy() if is_shared or result.is_linked else result.rename()
    if detail:
        result.action[stack.DETAIL] = detail.action
    result.keep()
    results.amend(result, **pairing.name_fields(obj, source, result, passed))
    return result
