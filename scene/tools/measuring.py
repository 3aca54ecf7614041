"""The size of the user's edits, measured over the frames that they reach."""

from dataclasses import replace

import numpy as np

from ...core.edit.departure import Departure, departure
from ...core.filters.edited import changed, retimed, with_user_curves
from ...core.model import keyed
from ...core.model.edits import Edits
from ...core.model.motion import Motion
from ...core.model.moved import frames_between
from ...core.model.rig import NUMBER
from ...core.model.unwrap import unwrapped
from ...core.options import Options
from ...core.steps import Steps
from .. import results
from ..motions import reading
from ..playback.evaluator import BlenderEvaluator
from ..reducing import cycle_spans
from ..store import keeping, pairing
from ..subjects.subject import Subject


def change(subject: Subject) -> Steps[Departure | None]:
    """How far the edits of the results that play, kept ones included, depart from the source.

    Retiming is no departure: each pose is compared with the one that it came from.
    """
    kept = keeping.of(subject, subject.clips())
    edits = cycle_spans.user_edits(subject, kept)
    source = {b: pairing.as_named(b, results.source_of(clip)) for b, clip in kept.clips.items()}
    is_complete = subject.channels(source).keys() <= edits.places.keys()
    is_posed = any(edit.after.keys and not edit.is_timing for edit in edits.changes)
    if not edits.places or (is_complete and not is_posed):
        return None
    start, end = np.clip(edits.reach(), *edits.span) if is_complete else edits.span
    ends = [frame for clip in source.values() for curve in clip.curves for frame in curve.range()]
    frames = frames_between(start, end)
    shown = [time.to_source(frames) for time in (edits.times, *edits.joint_times.values())]
    first, last = np.clip([np.min(shown), np.max(shown)], min(ends), max(ends))
    # With `denoise`, a source that has gaps can be read.
    options = Options(frame_start=np.floor(first), frame_end=np.ceil(last), denoise=True)
    motion = unwrapped((yield from reading.read(subject, source, options)))
    motion = retimed(motion, edits, start, end)
    edited = with_user_curves(changed(motion, edits), edits)
    bridges = tuple(edit for edit in edits.changes if edit.is_timing)
    motion = changed(motion, replace(edits, changes=bridges)) if bridges else motion
    evaluators = (
        BlenderEvaluator(subject, source, source, motion),
        BlenderEvaluator(subject, source, kept.clips, edited),
    )
    needed = None if motion.rig.predicted.all() else evaluators
    return (yield from departure(_before_first_keys(motion, edits), edited, needed))


def _before_first_keys(source: Motion, edits: Edits) -> Motion:
    """The source, with the channels that only the user has keyed at their earlier values."""
    still = source.rig.still.copy()
    for edit in edits.changes[::-1]:
        for place in (edit.before.keys.keys() & edits.places.keys()) - set(source.ids):
            joint, component = edits.places[place]
            if component != NUMBER:
                still[component, joint] = edit.before.keys[place][0, keyed.VALUE]
    return replace(source, rig=replace(source.rig, still=still))
