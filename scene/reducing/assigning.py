"""From reductions to actions: building them all, and then giving each to its block."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import bpy

from .. import results
from ..actions import Clips, copying, unkeyed
from ..store import adopting, history, keeping, layers, pairing
from .cycle_spans import ExtraCurves
from .reduction import Reduction


@contextmanager
def building(reductions: Sequence[Reduction]) -> Iterator[Clips]:
    """The new results, which nothing plays yet. Those that are not assigned go again."""
    built: Clips = {}
    try:
        for reduction in reductions:
            for block in reduction.base:
                _build(reduction, block, built)
        yield built
    finally:
        unassigned = (*built.values(), *layers.details(built).values())
        bpy.data.batch_remove([clip.action for clip in unassigned])


def _build(reduction: Reduction, block: bpy.types.ID, built: Clips) -> None:
    base, subject = reduction.base[block], reduction.subject
    extra_curves = reduction.extra_curves.of(block) if reduction.extra_curves else ExtraCurves()
    result = built[block] = copying.rekeyed(
        base, extra_curves.cut | reduction.keys, extra_curves.added
    )
    if reduction.extra_curves:
        extra_curves.apply(block, result, results.source_of(base))
    if reduction.wanted:
        layers.add_detail(block, result, None if reduction.extra_curves else base)
        layers.rewrite(subject, reduction.wanted, {block: result})
        if reduction.options.keep_edits:
            shown = pairing.shown_or_aside(block, subject.clips()[block])
            layers.copy_amounts(block, pairing.as_named(block, shown), result)


def assign(reductions: Sequence[Reduction], built: Clips) -> None:
    """Each block takes its result out of `built`."""
    with history.released(built), unkeyed.kept():
        for reduction in reductions:
            for block in reduction.base:
                _assign(reduction, block, built)


def _assign(reduction: Reduction, block: bpy.types.ID, built: Clips) -> None:
    base, kept = reduction.base[block], reduction.kept
    rekeyed = {(base.path_of(c), c.array_index) for c in base.curves if c in reduction.keys}
    base = (reduction.replaces or reduction.base)[block]
    times = kept and kept.edits.times
    report = reduction.report.retimed(times.to_source) if times else reduction.report
    if earlier := results.report_of(base):
        report = report.with_contacts_of(earlier)
        report = replace(report, course=earlier.course) if reduction.replaces else report
    adopting.adopt(block, built.pop(block), base, rekeyed, report, bool(kept))
    keeping.remember(block, kept)
    if report.course and report.course.is_loop:  # or keying one end would open the seam
        bpy.context.scene.tool_settings.use_keyframe_cycle_aware = True
