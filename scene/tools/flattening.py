"""Merging a result's layers into one ordinary action."""

import json
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import bpy

from ...core.body.contacts import Contact, on_samples
from ...core.errors import KeyposeError
from ...core.model.report import Report
from ...core.options import Options
from ...core.stages.analyse import Analysis, as_locked
from ...core.steps import Steps
from .. import extraction, results
from ..store import keeping, layers, pairing, records
from ..store.contacts import contacts_of
from ..subjects.subject import Subject


def flatten(subjects: list[Subject], tolerance: float) -> Steps[list[Report]]:
    """Replaces each subject's layers by one action that plays the same, within the tolerance.

    Returns a report for each subject that had layers. If one fails, none is changed.
    """
    options = Options(tolerance=tolerance)
    reductions, layered_reports = [], []
    with ExitStack() as undo:
        for subject in (other for other in subjects if layers.details(other.clips())):
            merged = {}
            for block, clip in subject.clips().items():
                merged[block] = layers.merged(block, clip)
                records.forget(merged[block].action)
                undo.callback(bpy.data.actions.remove, merged[block].action)
                yield "Reading the action"
            kept = keeping.wanted(subject, replace(options, keep_edits=True))
            layered_reports.append(results.report_now(next(iter(subject.clips().values()))))
            with_contacts = partial(
                _with_contacts, subject=subject, report=layered_reports[-1], kept=kept
            )
            reduction = yield from extraction.reduce_clips(subject, options, merged, with_contacts)
            shown = {b: layers.as_source(b, clip, undo) for b, clip in subject.clips().items()}
            reductions.append(replace(reduction, kept=kept, replaces=shown))
        if not reductions:
            raise KeyposeError("There are no layers to flatten")
        reports = yield from extraction.commit(reductions)
    for reduction, layered_report in zip(reductions, layered_reports, strict=True):
        for clip in reduction.subject.clips().values():
            if stored := results.report_of(clip):
                in_source_time = layered_report and layered_report.retimed(
                    results.time_map(clip).to_source
                )
                results.amend(
                    clip, report=json.dumps(_with_filter_results(stored, in_source_time).stored())
                )
    return list(map(_with_filter_results, reports, layered_reports))


def _with_contacts(
    analysis: Analysis, subject: Subject, report: Report | None, kept: keeping.Kept | None
) -> Analysis:
    """The analysis with the contacts that were locked or held, so that the fit keeps them tight."""
    names, times = analysis.motion.rig.names, analysis.samples.times
    if report and report.locked:
        block, clip = next(iter(subject.clips().items()))
        spans = contacts_of(report, pairing.as_named(block, results.source_of(clip)), "")
        locked = [Contact(names.index(n), *span) for n in spans if n in names for span in spans[n]]
        analysis = as_locked(analysis, on_samples(locked, times, None))
    if kept and (holds := kept.edits.holds):
        held = [Contact(names.index(name), *span) for name, *span in holds.spans if name in names]
        analysis = replace(analysis, held=on_samples(held, times, kept.edits.times))
    return analysis


def _with_filter_results(report: Report, layered: Report | None) -> Report:
    """The report, plus what the layered result's report said of denoising and foot lock."""
    if layered is None:
        return report
    return replace(
        report,
        locked=layered.locked,
        from_raw=layered.from_raw,
        repairs=layered.repairs,
        set_contacts=layered.set_contacts,
        notes=[*report.notes, *(note for note in layered.notes if note.code == "DENOISED")],
    )
