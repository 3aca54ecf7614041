"""Merging a result's layers into one ordinary action."""

from contextlib import ExitStack
from dataclasses import replace

import bpy

from ...core.errors import KeyposeError
from ...core.measure.report import Report
from ...core.options import Options
from ...core.steps import Steps
from .. import extraction, records
from ..subjects.subject import Subject
from . import keeping, layers


def flatten(subjects: list[Subject], tolerance: float) -> Steps[list[Report]]:
    """Fit what the layers play, edits and Detail included, within the tolerance. All or nothing."""
    options = Options(tolerance=tolerance)
    reductions = []
    with ExitStack() as undo:
        for subject in (each for each in subjects if layers.details(each.clips())):
            merged = {}
            for block, clip in subject.clips().items():
                merged[block] = layers.merged(block, clip)
                merged[block].action.pop(records.PROPERTY, None)
                undo.callback(bpy.data.actions.remove, merged[block].action)
                yield "Reading the action"
            reduction = yield from extraction.reduce_clips(subject, options, merged)
            kept = keeping.wanted(subject, replace(options, keep_edits=True))
            shown = {b: layers.as_source(b, clip, undo) for b, clip in subject.clips().items()}
            reductions.append(replace(reduction, kept=kept, replaces=shown))
        if not reductions:
            raise KeyposeError("There are no layers to flatten")
        return (yield from extraction.commit(reductions))
