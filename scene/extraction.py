"""The one call behind the panel, scripts and batch."""

import bpy

from ..core import pipeline
from ..core.analysis import Analysis
from ..core.errors import KeyposeError
from ..core.options import Options
from ..core.report import Report
from ..core.steps import Steps
from . import playing, reading, results, rigs, writing
from .actions import Clip
from .player import Player


def analyse(obj: bpy.types.Object, options: Options, learn: bool = True) -> Steps[Analysis]:
    """Read and model the source. Changes nothing."""
    source, _ = _clips(obj, options)
    motion = yield from reading.read(obj, source, options)
    analysis = Analysis(motion, options, learn)
    yield from analysis.prepare()
    return analysis


def extract(
    obj: bpy.types.Object, options: Options, analysis: Analysis | None = None
) -> Steps[Report]:
    """Extract key poses from the armature's clip, and assign the result in the last step."""
    source, base = _clips(obj, options)
    if analysis is None or not analysis.suits(options):
        analysis = yield from analyse(obj, options)
    motion = analysis.motion
    kept = reading.with_rest_from(obj, motion, base) if base != source else None
    player = None if motion.rig.predicted.all() else Player(obj, source, base, motion)
    found = yield from pipeline.extract(analysis, options, player, kept)

    result = base.copy()
    try:
        mark = options.output == "MARK"
        rekeyed = writing.write(obj, source, result, motion, found.curves, mark)
    except BaseException:
        bpy.data.actions.remove(result.action)
        raise
    results.adopt(obj, result, base, rekeyed, found.report)
    return found.report


def _clips(obj: bpy.types.Object, options: Options) -> tuple[Clip, Clip]:
    """The source, and the clip that gives whatever this extraction leaves alone."""
    if reason := playing.obstacle(obj):
        raise KeyposeError(reason)
    clip = playing.current(obj)
    assert clip is not None
    results.check_version(clip)
    source = results.source_of(clip)
    _check_bone_names(obj, source, clip)
    ranged = options.frame_start is not None or options.frame_end is not None
    return source, clip if ranged or options.selected_only else source


def _check_bone_names(obj: bpy.types.Object, source: Clip, result: Clip) -> None:
    """Renaming a bone reaches the result, but not a source that isn't playing."""
    if source == result or len(source.curves) != len(result.curves):
        return
    for old, new in zip(source.curves, result.curves, strict=True):
        if old.data_path != new.data_path and rigs.owner_of(obj, old.data_path) is None:
            bone = rigs.owner_of(obj, new.data_path)
            if isinstance(bone, bpy.types.PoseBone):
                raise KeyposeError(
                    f'"{bone.name}" has another name in the source: give it that name back, '
                    "switch to the source, and rename it there"
                )
