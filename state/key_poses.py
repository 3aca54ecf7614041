"""What the overlays show of the current result, read once per edit."""

import bpy

from ..core.math.time_map import TimeMap
from ..core.model.motion import SAME_FRAME
from ..core.model.report import MainPose, Report
from ..core.steps import Array
from ..scene import results
from ..scene.actions import Clip
from .cache import Cache

_frames: Cache[Array] = Cache()
_main_frames: Cache[Array] = Cache()
_key_count: Cache[int] = Cache()
_report: Cache[Report | None] = Cache()
_time_map: Cache[TimeMap] = Cache()
_span: Cache[tuple[float, float]] = Cache()


def frames(result: Clip, main_only: bool = False) -> Array:
    """The frames with any key, or only the main poses."""
    if main_only:
        return _main_frames.fetch(
            (result.action,), result.slot, lambda: results.key_frames(result, main_only=True)
        )
    return _frames.fetch((result.action,), result.slot, lambda: results.keyed_frames(result))


def key_count(result: Clip) -> int:
    return _key_count.fetch((result.action,), result.slot, lambda: results.key_count(result))


def report(result: Clip) -> Report | None:
    return _report.fetch((result.action,), result.slot, lambda: results.report_now(result))


def time_map(result: Clip) -> TimeMap:
    return _time_map.fetch((result.action,), result.slot, lambda: results.time_map(result))


def listed(result: Clip) -> list[MainPose]:
    """The main poses as they were at extraction."""
    current = report(result)
    return current.main_poses if current else []


def neighbours(
    result: Clip, now: float, count: int, main_only: bool = False
) -> tuple[Array, Array]:
    """Up to `count` key frames before `now`, and as many after it."""
    key_frames = frames(result, main_only)
    before, after = key_frames.searchsorted([now - SAME_FRAME, now + SAME_FRAME])
    return key_frames[:before][-count:], key_frames[after:][:count]


def span(action: bpy.types.Action) -> tuple[float, float]:
    return _span.fetch((action,), None, lambda: action.curve_frame_range[:])
