"""prepare -> analyse -> choose -> fit -> measure

The first two stages depend on the motion alone, so a slider repeats only the last three.
An `evaluator` plays curves where the rig has joints that we cannot predict.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .filters import t_pose
from .fit.linear.search import Storage
from .math.curves import Part
from .model.edits import Edits
from .model.evaluator import Evaluator, over
from .model.motion import Motion, as_frames
from .model.report import Report
from .model.seam import smooth_at_seam
from .options import MIN_TOLERANCE, Options
from .progress import share
from .stages.analyse import Analysis, analyse
from .stages.choose import choose, choose_for_lines
from .stages.fit import fit
from .stages.fit_lines import fit_lines
from .stages.measure import measure
from .stages.prepare import prepare, with_edits
from .steps import Array, Steps


@dataclass(frozen=True)
class Result:
    parts: tuple[Part, ...]  # the first is keyed on the key poses
    report: Report


def study(
    source: Motion,
    options: Options,
    evaluator: Evaluator | None = None,
    edits: Edits | None = None,
    unedited: Evaluator | None = None,
    for_lines: bool = False,
) -> Steps[Analysis]:
    """With `edits`, the source is the whole clip, and the evaluator plays the edited result.

    The source is then played by `unedited`. An analysis `for_lines` serves only `reduce_to_lines`.
    """
    prepared = yield from share(0, 0.3, prepare(source, options, unedited if edits else evaluator))
    if edits:
        prepared = with_edits(prepared, edits, options, evaluator)
    if evaluator and (edits or prepared.raw):
        evaluator = over(evaluator, prepared.motion)
    return (yield from share(0.3, 1, analyse(prepared, options, evaluator, for_lines)))


def reduce(
    analysis: Analysis,
    options: Options,
    evaluator: Evaluator | None = None,
    earlier: Motion | None = None,
    required: Sequence[float] = (),
    allowance: float = 1,
) -> Steps[Result]:
    """`earlier` is the analysis's motion as an earlier result plays it, if some of that stays.

    `required` frames become key poses, like pins, but their poses are fitted.
    The fit uses only a share of the tolerance, its `allowance`, if others' errors add to its own.
    """
    if evaluator and (analysis.edits or analysis.raw):
        evaluator = over(evaluator, analysis.motion)
    strict = replace(options, tolerance=max(allowance * options.tolerance, MIN_TOLERANCE))
    choice = yield from share(0, 0.1, choose(analysis, strict, required))
    parts = yield from share(0.1, 0.9, fit(analysis, choice, strict, evaluator, earlier))
    if choice.distance == strict.tolerance:
        choice = replace(choice, distance=options.tolerance)
    if options.loop and analysis.seam:
        parts = tuple(smooth_at_seam(part, analysis.seam) for part in parts)
    report = yield from share(0.9, 1, measure(analysis, choice, parts, options, evaluator, earlier))
    return Result(t_pose.put_back(analysis.t_pose, parts), report)


def reduce_to_lines(
    analysis: Analysis,
    options: Options,
    tracks: Array,
    storage: Storage,
    evaluator: Evaluator | None = None,
    given: Array | None = None,
) -> Steps[tuple[Result, bool]]:
    """Linear keys for a file, and whether they are rounded. A track's channels share their keys.

    The channels that are not free get their keys on the `given` frames.
    """
    choice = choose_for_lines(analysis, options)
    parts, rounded = yield from fit_lines(analysis, choice, options, tracks, storage, given)
    report = yield from measure(analysis, choice, parts, options, evaluator, None)
    parts = t_pose.put_back(analysis.t_pose, parts)
    keys = sum(len(part.curves.times) * len(part.channels) for part in parts)
    report = replace(
        report,
        key_frames=as_frames(np.unique(np.concatenate([part.curves.times for part in parts]))),
        keys_removed=1 - keys / (len(tracks) * report.samples),
        part_frames=[],
    )
    return Result(parts, report), rounded
