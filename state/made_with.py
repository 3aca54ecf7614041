"""Which clean-up, loop and root motion a result was made with, as far as it shows them."""

from typing import Any

from ..core.model.promise import PERCENT
from ..core.model.report import CycleSpan, Report
from ..scene import results
from ..scene.actions import Clip
from . import key_poses


def made_with(result: Clip, likely: dict[str, Any]) -> dict[str, Any]:
    """Defaults may be left out. `likely` gives what an earlier report does not say."""
    if not (report := key_poses.report(result)):
        return {}
    options: dict[str, Any] = {}
    if report.clean_up:
        options |= report.clean_up
    elif _is_denoised(result, report, likely["denoise"]):
        options |= {"denoise": True, "denoise_strength": likely["denoise_strength"]}
    if report.locked:
        options["lock_feet"] = True
    if span := report.course:
        if "root_motion" not in span.options:
            options["root_motion"] = _root_motion(result, span, report.rig_size)
        if span.is_loop:
            options |= {"loop": True, "cycle": _cycle(span)}
        options |= {name: value for name, value in span.options.items() if name != "cycle"}
    return options


def _is_denoised(result: Clip, report: Report, likely: bool) -> bool:
    codes = {note.code for note in report.notes}
    if report.locked:  # which leaves the same note as denoising does
        return bool(report.repairs) or (likely and "NOISY" not in codes)
    # The earliest notes have no codes, and denoising was all that altered a motion then.
    return "DENOISED" in codes or ("TEXT" in codes and results.is_altered(result))


def _root_motion(result: Clip, span: CycleSpan, rig_size: float) -> str:
    if span.root:
        return "EXTRACT"
    if not span.is_loop:
        return "IN_PLACE"
    travels = any(
        modifier.type == "CYCLES" and modifier.mode_after == "REPEAT_OFFSET"
        for curve in result.curves
        if curve.data_path.endswith("location")
        for modifier in curve.modifiers
    )
    return "IN_PLACE" if span.stride > PERCENT * rig_size and not travels else "KEEP"


def _cycle(span: CycleSpan) -> int:
    """The loop's number among the cycles on offer, or zero if it closes the whole range."""
    spans = [(cycle.start, cycle.end) for cycle in span.cycles]
    looped = span.start, span.end
    return spans.index(looped) + 1 if looped in spans else 0
