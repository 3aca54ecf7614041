"""The one call behind the panel, scripts and batch."""

from dataclasses import replace

import bpy

from ..core import pipeline
from ..core.analyse import Analysis
from ..core.errors import KeyposeError
from ..core.measure.report import Report
from ..core.messages import Note
from ..core.model.motion import Motion
from ..core.options import Options
from ..core.steps import Steps
from . import keys, playing, reading, results, unkeyed, writing
from .actions import Clip
from .player import Player


def analyse(obj: bpy.types.Object, options: Options) -> Steps[Analysis]:
    """Read and model the source. Changes nothing."""
    source, _ = _clips(obj, options)
    motion = yield from reading.read(obj, source, options)
    return (yield from pipeline.study(motion, options, _player(obj, source, source, motion)))


def extract(
    obj: bpy.types.Object, options: Options, analysis: Analysis | None = None
) -> Steps[Report]:
    """Extract key poses from the armature's clip, and assign the result in the last step."""
    source, base = _clips(obj, options)
    if analysis is None or not analysis.suits(options):
        analysis = yield from analyse(obj, options)
    motion = analysis.motion
    earlier = reading.with_rest_from(obj, motion, base) if base != source else None
    found = yield from pipeline.reduce(
        analysis, options, _player(obj, source, base, motion), earlier
    )

    mark = options.output == "MARK"
    with unkeyed.kept():
        result = base.copy()
        try:
            rekeyed = writing.write(obj, source, result, motion, found.parts, mark)
        except BaseException:
            bpy.data.actions.remove(result.action)
            raise
        report = _with_keys_counted(found.report, source, result, mark)
        results.adopt(obj, result, base, rekeyed, report)
    return report


def _player(obj: bpy.types.Object, source: Clip, base: Clip, motion: Motion) -> Player | None:
    return None if motion.rig.predicted.all() else Player(obj, source, base, motion)


def _with_keys_counted(report: Report, source: Clip, result: Clip, mark: bool) -> Report:
    """A source that was keyed by hand has far fewer keys than samples."""
    before, after = (sum(len(keys.points(c)) for c in clip.curves) for clip in (source, result))
    notes = report.notes + ([Note("MORE_KEYS", after, before)] if after > before else [])
    if mark:
        after -= sum(int((keys.get(c, "type") == keys.GENERATED).sum()) for c in result.curves)
    return replace(report, keys_removed=1 - after / before, notes=notes)


def _clips(obj: bpy.types.Object, options: Options) -> tuple[Clip, Clip]:
    """The source, and the clip that gives whatever this extraction leaves alone."""
    if reason := playing.obstacle(obj):
        raise KeyposeError(reason)
    clip = playing.current(obj)
    assert clip is not None
    results.check(clip)
    source = results.as_named(obj, results.source_of(clip))
    ranged = options.frame_start is not None or options.frame_end is not None
    return source, results.as_named(obj, clip) if ranged or options.selected_only else source
