"""The steps from earlier versions of the scene's settings."""

from collections.abc import Callable
from typing import Any

import bpy

from ..scene.actions import Clip, playing
from . import clip_settings
from .clip_settings import DEFAULTS, RANGE


def _from_1(settings: Any) -> None:
    """Version 1 had one clean-up, loop and range for all clips. Each gets what its result has."""
    # From Blender 5.0 on, the values of declared properties lie apart from the custom ones.
    stored = settings.bl_system_properties_get() if bpy.app.version >= (5, 0) else settings
    shared = {name: stored.pop(name, default) for name, default in DEFAULTS.items()}
    if not bpy.data.actions:  # so such a file opens without numpy
        return
    from ..scene import results
    from ..state.made_with import made_with

    for result, block in _shown_results():
        source, inherited = results.source_of(result), made_with(result, shared)
        if shared["use_range"] and _is_of_range(result, block, shared):
            inherited |= {name: shared[name] for name in RANGE}
        if inherited and not clip_settings.entry_for(settings.clips, source):
            clip_settings.write(settings, source, inherited)


def _shown_results() -> list[tuple[Clip, bpy.types.ID | None]]:
    """The results that play or are set aside, with their blocks, and then each source's latest."""
    from ..scene import results
    from ..scene.actions import unkeyed
    from ..scene.store import pairing, records

    shown: list[tuple[Clip | None, bpy.types.ID | None]] = [
        (pairing.shown_or_aside(block, clip), block)
        for block in unkeyed.animatable()
        if (clip := playing.current(block))
    ]
    stored = (result for action in bpy.data.actions for result in records.results_in(action))
    shown += [(pairing.counterpart(results.source_of(result)), None) for result in stored]
    by_source: dict[Clip, tuple[Clip, bpy.types.ID | None]] = {}
    for clip, block in shown:
        if clip and results.is_result(clip):
            by_source.setdefault(results.source_of(clip), (clip, block))
    return list(by_source.values())


def _is_of_range(result: Clip, block: bpy.types.ID | None, shared: dict[str, Any]) -> bool:
    """Whether all that was fitted lies within the range."""
    from ..scene import results

    ends = [shared["frame_start"], shared["frame_end"]]
    start, end = sorted(playing.action_frames(block, frame) if block else frame for frame in ends)
    report = results.report_now(result)
    return bool(report and all(start - 1 < frame < end + 1 for frame in report.key_frames))


# By format version, the step that brings stored settings to the next one.
UPGRADES: dict[int, Callable[[Any], None]] = {1: _from_1}
