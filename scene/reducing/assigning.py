"""Turns each `Reduction`, a subject's new keys, into actions, and makes its blocks play them.

All actions are built before any is assigned, so a failure in building changes nothing.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

import bpy

from ...core.steps import Steps
from .. import results
from ..actions import Clips, copying, keys, playing, unkeyed, watching
from ..store import adopting, history, keeping, layers, pairing, records, timing
from .cycle_spans import ExtraCurves
from .reduction import Reduction


class Notes(NamedTuple):
    """What is stored with a result and takes long to work out."""

    shape: str
    baseline: history.Packed


def build(reductions: Sequence[Reduction], undo: ExitStack) -> Steps[Clips]:
    """Each block's new result, unassigned. `undo` deletes those not taken by `assign`."""
    built: Clips = {}
    undo.callback(_remove, built)
    for reduction in reductions:
        for block in reduction.base:
            yield from _build(reduction, block, built)
    return built


def _remove(built: Clips) -> None:
    unassigned = (*built.values(), *layers.details(built).values())
    bpy.data.batch_remove([clip.action for clip in unassigned])


def _build(reduction: Reduction, block: bpy.types.ID, built: Clips) -> Steps[None]:
    """Adds to `built` a copy of the block's base clip with the new keys, and any detail layer."""
    base, subject = reduction.base[block], reduction.subject
    extra_curves = reduction.extra_curves.of(block) if reduction.extra_curves else ExtraCurves()
    result = built[block] = yield from copying.rekeying(
        base, extra_curves.cut | reduction.keys, extra_curves.added
    )
    if reduction.extra_curves:  # a loop or root motion also trims and adds curves
        extra_curves.apply(block, result, results.source_of(base))
    yield from timing.stamping(result)
    if reduction.wanted:  # a detail layer makes up the difference from this motion
        layers.add_detail(block, result, None if reduction.extra_curves else base)
        yield from layers.rewriting(subject, reduction.wanted, {block: result})
        if reduction.options.keep_edits:
            shown = pairing.shown_or_aside(block, subject.clips()[block])
            layers.copy_amounts(block, pairing.as_named(block, shown), result)


def assign(reductions: Sequence[Reduction], built: Clips) -> Steps[None]:
    """Makes each block play its result, and removes that from `built`, all in the last step."""
    notes = {}
    for reduction in reductions:
        for block in reduction.base:
            shape = yield from records.shape_in_steps(built[block])
            changes = keeping.changes_of(block, reduction.kept)
            notes[block] = Notes(shape, (yield from history.pack(block, built[block], changes)))
    yield keys.WRITING
    bpy.context.view_layer.update()  # follow the user's edits now; the new keys need no following
    with watching.paused(), history.released(built), unkeyed.kept():
        for reduction in reductions:
            for block in reduction.base:
                _assign(reduction, block, built, notes[block])


def _assign(reduction: Reduction, block: bpy.types.ID, built: Clips, notes: Notes) -> None:
    """Assigns one result, and stores its report and the user's kept edits with it."""
    base, kept = reduction.base[block], reduction.kept
    rekeyed = {(base.path_of(c), c.array_index) for c in base.curves if c in reduction.keys}
    base = (reduction.replaces or reduction.base)[block]
    time_map = kept and kept.edits.times
    report = reduction.report.retimed(time_map.to_source) if time_map else reduction.report
    if earlier := results.report_of(base):
        report = report.with_contacts_of(earlier)
        report = replace(report, course=earlier.course) if reduction.replaces else report
    adopting.adopt(block, built.pop(block), base, rekeyed, report, bool(kept), shape=notes.shape)
    keeping.remember(block, kept, notes.baseline)
    if time_map and not time_map.is_warp and (result := playing.current(block)):
        results.note_report(result, replace(reduction.report, course=report.course))
    if report.course and report.course.is_loop:
        # Without cycle-aware keying, a key on one end of the loop would open its seam.
        bpy.context.scene.tool_settings.use_keyframe_cycle_aware = True
