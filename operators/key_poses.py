"""What the overlays show of the current result, read once per edit."""

import bpy

from ..core.report import Report
from ..core.steps import Array
from ..scene import results
from ..scene.actions import Clip
from .cache import Cache

_frames: Cache[Array] = Cache()
_report: Cache[Report | None] = Cache()
_span: Cache[tuple[float, float]] = Cache()


def frames(result: Clip) -> Array:
    return _frames.fetch((result.action,), result.slot, lambda: results.key_frames(result))


def report(result: Clip) -> Report | None:
    return _report.fetch((result.action,), result.slot, lambda: results.report_of(result))


def span(action: bpy.types.Action) -> tuple[float, float]:
    return _span.fetch((action,), None, lambda: action.curve_frame_range[:])
