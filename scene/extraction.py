"""The one call behind the panel, scripts and batch."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

import bpy
import numpy as np

from ..core import pipeline
from ..core.errors import KeyposeError
from ..core.filters.edited import with_user_curves
from ..core.messages import Note, listed
from ..core.model.motion import Motion
from ..core.model.report import Report
from ..core.options import Options
from ..core.progress import one_of, share
from ..core.stages.analyse import Analysis
from ..core.steps import Array, Steps
from . import results, subjects
from .actions import Clips, keys, naming, playing, stack
from .motions import reading, writing
from .playback.evaluator import BlenderEvaluator
from .reducing import assigning, checking, cycle_spans, root_bone
from .reducing.cycle_spans import ExtraCurves
from .reducing.reduction import Reduction
from .store import characters, keeping, layers, pairing
from .store.keeping import Kept
from .subjects import character
from .subjects.subject import Subject

STUDY = 0.4  # the share of an extraction's time that goes into the analysis
REFITS = 5  # after which a report says what plays, even if that is beyond the tolerance


@dataclass(frozen=True)
class Request:
    subject: Subject
    options: Options
    analysis: Analysis | None = None  # one that may save the work
    alone: bool = False  # what its props and targets play belongs to another of its clips


def read(obj: bpy.types.Object, options: Options) -> Steps[Motion]:
    """The source of the object's first subject."""
    subject = subjects.lead(obj)
    with ExitStack() as undo:
        return (yield from cycle_spans.read(subject, _clips(subject, options, undo)[0], options))


def analyse(obj: bpy.types.Object, options: Options) -> Steps[Analysis]:
    """Read and model the source of the object's first subject. Changes nothing."""
    subject = subjects.lead(obj)
    subject = characters.as_one(subject) if options.stands_alone else subject
    with ExitStack() as undo:
        source, _ = _clips(subject, options, undo)
        return (yield from _analyse(subject, options, source, keeping.wanted(subject, options)))


def extract(obj: bpy.types.Object, options: Options) -> Steps[Report]:
    """Extract key poses from the object and its data, and assign the results in the last step.

    The report is that of the first subject.
    """
    lead = subjects.lead(obj)
    animated = [lead, *(other for other in subjects.of(obj) if other != lead and other.clips())]
    return (yield from extract_all([Request(subject, options) for subject in animated]))[0]


def extract_all(requests: Sequence[Request]) -> Steps[list[Report]]:
    """All or nothing. A subject with nothing to reduce is passed over, unless all are like that."""
    with ExitStack() as undo:
        requests = _as_characters([_with_root(request, undo) for request in requests])
        return (yield from _extract_all(requests, undo))


def _with_root(request: Request, undo: ExitStack) -> Request:
    """An analysis from before a new root bone is of no use."""
    is_added = undo.enter_context(root_bone.added_if_needed(request.subject, request.options))
    return replace(request, analysis=None) if is_added else request


def _extract_all(requests: Sequence[Request], undo: ExitStack) -> Steps[list[Report]]:
    reductions: list[Reduction] = []
    passed_over = []
    for number, request in enumerate(requests):
        try:
            steps = _reduce(_in_step(request, reductions), undo)
            reductions.append((yield from one_of(number, len(requests), steps)))
        except reading.NothingToReduceError as error:
            passed_over.append(error)
        except KeyposeError as error:
            if len(requests) == 1:
                raise
            raise KeyposeError('With "{}": {}', request.subject.obj.name, error.message) from None
    if not reductions:
        raise passed_over[0]
    return (yield from commit(reductions))


def commit(reductions: list[Reduction]) -> Steps[list[Report]]:
    """Check the reductions in Blender, and assign their results in the last step."""
    with ExitStack() as undo:
        reductions, built = yield from _checked(reductions, undo)
        yield from assigning.assign(reductions, built)
    return [reduction.report for reduction in reductions]


def checked(reductions: list[Reduction]) -> Steps[list[Reduction]]:
    """The reductions, refitted if need be, with reports that Blender's playback bears out."""
    with ExitStack() as undo:
        return (yield from _checked(reductions, undo))[0]


def _checked(reductions: list[Reduction], undo: ExitStack) -> Steps[tuple[list[Reduction], Clips]]:
    """Refit what fails the check, for as long as that helps. Also returns the built results."""
    best, least = reductions, math.inf
    for _ in range(REFITS + 1):
        built = yield from assigning.build(reductions, undo)
        verdicts = yield from checking.verdicts(reductions, built)
        worst, as_played = (
            checking.worst_share(verdicts),
            checking.with_played_reports(reductions, verdicts),
        )
        if worst <= 1:
            return as_played, built
        undo.close()
        if math.isfinite(least) and worst >= least:
            break
        best, least = as_played, worst
        allowances = checking.stricter_allowances(reductions, verdicts)
        mispredicted = {verdict.subject for verdict in verdicts if verdict.is_mispredicted}
        reductions = reductions.copy()
        for index, reduction in enumerate(reductions):
            in_blender = reduction.subject in mispredicted
            if in_blender or reduction.subject in allowances:
                allowance = allowances.get(reduction.subject, reduction.allowance)
                reductions[index] = yield from _refitted(reduction, allowance, in_blender)
    return best, (yield from assigning.build(best, undo))


def _refitted(reduction: Reduction, allowance: float, in_blender: bool) -> Steps[Reduction]:
    """To another share of the tolerance, or with every trial played in Blender."""
    subject, options, analysis = reduction.subject, reduction.options, reduction.analysis
    source, base = reduction.source, reduction.base
    kept = reduction.kept if analysis.edits else None  # a flattened source has the edits in it
    if in_blender:
        played = yield from _analyse(subject, options, source, kept, in_blender=True)
        analysis = replace(played, locked=analysis.locked, held=analysis.held)
    new = yield from _fitted(subject, options, analysis, source, base, kept, allowance)
    return replace(new, kept=reduction.kept, replaces=reduction.replaces)


def _as_characters(requests: Sequence[Request]) -> list[Request]:
    """A rig and its objects are looped and moved as one, and leave their loop together."""
    asked = {request.subject: request for request in requests}
    taken: set[bpy.types.ID] = set()
    for rig in [r for r in requests if r.subject.is_skeleton and not r.alone]:
        if not rig.options.stands_alone:
            whole = replace(rig.options, frame_start=None, frame_end=None, selected_only=False)
            for other in characters.on_same_course(rig.subject):
                asked.setdefault(other, Request(other, replace(whole, pins=(), contacts="")))
            continue
        ensemble = characters.as_one(rig.subject, list(asked), taken)
        taken.update(ensemble.blocks)
        joined = [asked.pop(s) for s in list(asked) if not s.is_skeleton and s.blocks[0] in taken]
        pins = tuple(sorted({pin for member in (rig, *joined) for pin in member.options.pins}))
        analysis = rig.analysis if ensemble == characters.as_one(rig.subject) else None
        asked[rig.subject] = Request(ensemble, replace(rig.options, pins=pins), analysis)
    return list(asked.values())


def _in_step(request: Request, done: list[Reduction]) -> Request:
    """Props and shape keys loop over the same frames as their character."""
    subject, options = request.subject, request.options
    for lead in done if options.loop and not subject.is_skeleton else ():
        if lead.report.course and cycle_spans.belongs_to(subject, lead.subject):
            start, end = cycle_spans.frames_for(subject, lead.subject, lead.report.course)
            return Request(subject, replace(options, cycle=0, frame_start=start, frame_end=end))
    return request


def _analyse(
    subject: Subject, options: Options, source: Clips, kept: Kept | None, in_blender: bool = False
) -> Steps[Analysis]:
    """With `in_blender`, our own kinematics are trusted for no joint."""
    if kept:
        whole = replace(options, frame_start=None, frame_end=None)
        motion = yield from cycle_spans.read(subject, source, whole, strays=_is_partial(options))
        motion = motion.unpredicted() if in_blender else motion
        motion, edits = cycle_spans.with_edits(subject, motion, kept, options)
        reading.check_range(edits.span, options)
        # The edits add and take away channels, and an evaluator goes by its motion's.
        layout = with_user_curves(motion.during(slice(1)), edits)
        evaluator = _evaluator(subject, source, kept.clips, layout)
        unedited = _evaluator(subject, source, source, motion)
        if reading.stray_keys(motion):
            ends = np.sort(edits.times.to_result(motion.times[[0, -1]]))
            edits = replace(edits, span=tuple(np.clip(edits.span, *ends).tolist()))
        return (yield from pipeline.study(motion, options, evaluator, edits, unedited))
    motion = yield from share(0, 0.2, cycle_spans.read(subject, source, options, strays=False))
    motion = motion.unpredicted() if in_blender else motion
    evaluator = _evaluator(subject, source, source, motion)
    return (yield from share(0.2, 1, pipeline.study(motion, options, evaluator)))


def _reduce(request: Request, undo: ExitStack) -> Steps[Reduction]:
    subject, options, analysis = request.subject, request.options, request.analysis
    source, base = _clips(subject, options, undo)
    if kept := keeping.wanted(subject, options):
        base = kept.clips
        if _is_partial(options) and cycle_spans.any_in(base):
            raise KeyposeError("Extract the whole clip first: its loop or root motion has edits")
    done = 0.0
    if analysis is None or not analysis.suits(options, kept.edits if kept else None):
        steps = _analyse(subject, options, source, kept)
        analysis, done = (yield from share(0, STUDY, steps)), STUDY
    return (yield from share(done, 1, _fitted(subject, options, analysis, source, base, kept)))


def reduce_clips(
    subject: Subject,
    options: Options,
    clips: Clips,
    amended: Callable[[Analysis], Analysis] | None = None,
) -> Steps[Reduction]:
    """New keys for clips that need not be assigned. The caller may know more than the analysis."""
    analysis = yield from _analyse(subject, options, clips, None)
    analysis = amended(analysis) if amended else analysis
    return (yield from _fitted(subject, options, analysis, clips, clips, None))


def _fitted(
    subject: Subject,
    options: Options,
    analysis: Analysis,
    source: Clips,
    base: Clips,
    kept: Kept | None,
    allowance: float | None = None,
) -> Steps[Reduction]:
    """`allowance` is a share of the tolerance. By default it is the subject's in its character."""
    allowance = allowance or character.allowance(subject, source)
    motion, mark = analysis.motion, options.output == "MARK"
    # Whatever is left alone keeps its detail layer, and so plays like the source.
    layered = options.layered or (_is_partial(options) and bool(layers.details(base)))
    has_rest = not layered and (options.selected_only if kept else base != source)
    earlier = reading.with_rest_from(subject, motion, base) if has_rest else None
    evaluator = _evaluator(subject, source, source if layered and not kept else base, motion)
    result = yield from pipeline.reduce(analysis, options, evaluator, earlier, allowance=allowance)
    extra_curves = None
    if options.stands_alone or (kept and cycle_spans.any_in(base)):
        new, extra_curves = yield from cycle_spans.keys_for(subject, base, analysis, result, mark)
    else:
        new = yield from writing.new_keys(
            subject, source, base, motion, result, mark, bool(kept), options.alters
        )
    report = _with_keys_counted(result.report, source, base, new, extra_curves, mark)
    if lacking := {name for block, clip in source.items() for name in naming.lacking(block, clip)}:
        report = replace(report, notes=[*report.notes, Note("NO_BONES", listed(lacking))])
    strays = [] if _is_partial(options) else reading.stray_keys(motion)
    report = replace(report, notes=[*report.notes, *(Note("STRAY_KEY", stray) for stray in strays)])
    wanted = motion.playing(result.parts) if layered and options.output == "REDUCE" else motion
    summed = wanted if layered else None
    inputs = subject, options, analysis, source, base, kept, allowance
    return Reduction(*inputs, result.parts, new, report, summed, extra_curves)


def _evaluator(
    subject: Subject, source: Clips, base: Clips, motion: Motion
) -> BlenderEvaluator | None:
    return None if motion.rig.predicted.all() else BlenderEvaluator(subject, source, base, motion)


def _with_keys_counted(
    report: Report,
    source: Clips,
    base: Clips,
    new: dict[bpy.types.FCurve, Array],
    extra_curves: ExtraCurves | None,
    mark: bool,
) -> Report:
    """A source that was keyed by hand has far fewer keys than samples."""
    before = sum(len(keys.points(curve)) for clip in source.values() for curve in clip.curves)
    kept = [curve for clip in base.values() for curve in clip.curves if curve not in new]
    more = extra_curves or ExtraCurves()
    others = [*(more.cut.get(c, keys.points(c)) for c in kept), *(c.keys for c in more.added)]
    after = sum(map(len, [*new.values(), *others]))
    notes = report.notes + ([Note("MORE_KEYS", after, before)] if after > before else [])
    if mark:
        types = [*(table["type"] for table in new.values()), *(keys.get(c, "type") for c in kept)]
        after -= sum(int((key_types == keys.GENERATED).sum()) for key_types in types)
    return replace(report, keys_removed=1 - after / before, notes=notes)


def _is_partial(options: Options) -> bool:
    has_range = (options.frame_start, options.frame_end) != (None, None)
    return options.selected_only or (has_range and not options.stands_alone)


def _clips(subject: Subject, options: Options, undo: ExitStack) -> tuple[Clips, Clips]:
    """The sources, and the clips that give whatever this extraction leaves alone."""
    if reason := subject.obstacle():
        raise KeyposeError(reason)
    current = subject.clips()
    for block, clip in current.items():
        results.check(clip)
        data, strip = block.animation_data, playing.strip_of(block)
        if options.layered and (reason := stack.obstacle(data, strip)):
            raise KeyposeError(reason)
    source = {b: pairing.as_named(b, results.source_of(clip)) for b, clip in current.items()}
    source = {block: layers.as_source(block, clip, undo) for block, clip in source.items()}
    if not _is_partial(options) or cycle_spans.any_in(current):
        return source, source
    shown = {b: pairing.as_named(b, clip) for b, clip in current.items() if results.is_result(clip)}
    return source, source | shown
