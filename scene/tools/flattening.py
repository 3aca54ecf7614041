"""Merging a result's layers into one ordinary action."""

import json
from collections.abc import Hashable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import bpy
import numpy as np

from ...core.body.contacts import Contact, on_samples
from ...core.errors import KeyposeError
from ...core.model import keyed
from ...core.model.edits import BAKED, Change, Snapshot
from ...core.model.motion import SAME_FRAME
from ...core.model.report import MainPose, Report
from ...core.options import Options
from ...core.stages.analyse import Analysis, as_locked
from ...core.steps import Array, Steps
from .. import extraction, results
from ..actions import Clip
from ..store import fading, keeping, layers, pairing, records
from ..store.contacts import contacts_of
from ..subjects.subject import Subject


def flatten(subjects: list[Subject], tolerance: float) -> Steps[list[Report]]:
    """Replaces each subject's layers by one action that plays the same, within the tolerance.

    The main poses stay. Returns a report for each subject that had layers. If one fails, none is
    changed.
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
            pinned = replace(options, pins=_main_poses(subject, layered_reports[-1]))
            reduction = yield from extraction.reduce_clips(subject, pinned, merged, with_contacts)
            shown = {b: layers.as_source(b, clip, undo) for b, clip in subject.clips().items()}
            reductions.append(replace(reduction, kept=kept and _with_fading(kept), replaces=shown))
        if not reductions:
            raise KeyposeError("There are no layers to flatten")
        reports = yield from extraction.commit(reductions)
    for reduction, layered_report in zip(reductions, layered_reports, strict=True):
        for clip in reduction.subject.clips().values():
            if stored := results.report_of(clip):
                in_source_time = layered_report and layered_report.retimed(
                    results.time_map(clip).to_source
                )
                report = _with_filter_results(stored, in_source_time)
                results.amend(clip, report=json.dumps(report.stored()), flattened=True)
    return list(map(_with_filter_results, reports, layered_reports))


def _main_poses(subject: Subject, report: Report | None) -> tuple[float, ...]:
    """The frames of the poses layer's main keys, without stretches that the user has baked."""
    poses = [results.key_frames(clip, main_only=True) for clip in subject.clips().values()]
    frames = np.unique(np.concatenate(poses))
    gaps = np.diff(frames, prepend=-np.inf, append=np.inf)
    is_baked = np.maximum(gaps[:-1], gaps[1:]) < BAKED
    is_extracted = np.isin(frames, report.key_frames if report else ())
    return tuple(frames[is_extracted | ~is_baked].tolist())


def _with_fading(kept: keeping.Kept) -> keeping.Kept:
    """The edits, with a lowered Detail as the last. A plain action has no slider to keep it in."""
    changes = {
        block: [*earlier, *_fading(block, kept.clips[block])]
        for block, earlier in kept.changes.items()
    }
    return replace(kept, changes=changes)


def _fading(block: bpy.types.ID, poses: Clip) -> list[Change]:
    """The change from the full detail to the share that plays, if there is one."""
    full: dict[Hashable, Array] = {}
    faded: dict[Hashable, Array] = {}
    for path, layered in layers.properties(block, poses).items():
        is_faded = any(fading.amount(curve) < 1 for curve in layered.detail.values())
        if is_faded and layered.poses and not layered.is_bare():
            times = layered.key_times()
            posed = layered.posed(times)
            before = layered.with_detail(posed, times, faded=False)
            after = layered.with_detail(posed, times, faded=True)
            for index in layered.poses:
                full[path, index] = keyed.straight(times, before[index])
                faded[path, index] = keyed.straight(times, after[index])
    time_map = results.time_map(poses)
    return [Change(Snapshot(full, time_map), Snapshot(faded, time_map))] if full else []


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
    """The report, plus what the layered result's report said of poses, denoising and foot lock."""
    if layered is None:
        return report
    return replace(
        report,
        main_poses=[_as_in_layers(pose, layered) for pose in report.main_poses],
        locked=layered.locked,
        clean_up=layered.clean_up,
        from_raw=layered.from_raw,
        repairs=layered.repairs,
        set_contacts=layered.set_contacts,
        notes=[*report.notes, *(note for note in layered.notes if note.code == "DENOISED")],
    )


def _as_in_layers(pose: MainPose, layered: Report) -> MainPose:
    """Flatten pins the poses that it keeps, but the report says why the layers had them."""
    if "PIN" not in pose.kinds:
        return pose
    same = (old for old in layered.main_poses if abs(old.frame - pose.frame) < SAME_FRAME)
    edited = replace(pose, kinds=["EDIT" if kind == "PIN" else kind for kind in pose.kinds])
    return next(same, edited)
