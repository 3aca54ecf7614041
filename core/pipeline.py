"""prepare -> analyse -> choose -> fit -> measure

The first two stages depend on the motion alone, so a slider repeats only the last three.
An `evaluator` plays curves where the rig has joints that we cannot predict.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from .analyse import Analysis, analyse
from .choose import choose
from .edit.change import Edits
from .fit import fit
from .measure.figures import measure
from .measure.report import Report
from .model.curves import Part
from .model.evaluator import Evaluator, over
from .model.motion import Motion
from .options import Options
from .prepare import prepare, t_pose, with_edits
from .steps import Steps


@dataclass(frozen=True)
class Result:
    parts: tuple[Part, ...]  # the first is keyed on the key poses
    report: Report


def study(
    source: Motion, options: Options, evaluator: Evaluator | None = None, edits: Edits | None = None
) -> Steps[Analysis]:
    """With `edits`, the source is the whole clip, and the evaluator plays the edited result."""
    prepared = yield from prepare(source, options)
    if edits:
        prepared = with_edits(prepared, edits, options)
        evaluator = evaluator and over(evaluator, prepared.motion)
    return (yield from analyse(prepared, options, evaluator))


def reduce(
    analysis: Analysis,
    options: Options,
    evaluator: Evaluator | None = None,
    earlier: Motion | None = None,
    required: Sequence[float] = (),
) -> Steps[Result]:
    """`earlier` is the analysis's motion as an earlier result plays it, if some of that stays.

    `required` frames become key poses, like pins, but their poses are fitted.
    """
    if analysis.edits and evaluator:
        evaluator = over(evaluator, analysis.motion)
    choice = yield from choose(analysis, options, required)
    parts = yield from fit(analysis, choice, options, evaluator, earlier)
    report = yield from measure(analysis, choice, parts, options, evaluator, earlier)
    return Result(t_pose.put_back(analysis.t_pose, parts), report)
