"""prepare -> analyse -> choose -> fit -> measure

The first two stages depend on the motion alone, so a slider repeats only the last three.
An `evaluator` plays curves where the rig has joints that we cannot predict.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from .analyse import Analysis, analyse
from .choose import choose
from .fit import fit
from .measure.figures import measure
from .measure.report import Report
from .model.curves import Part
from .model.evaluator import Evaluator
from .model.motion import Motion
from .options import Options
from .prepare import prepare, t_pose
from .steps import Steps


@dataclass(frozen=True)
class Result:
    parts: tuple[Part, ...]  # the first is keyed on the key poses
    report: Report


def study(source: Motion, options: Options, evaluator: Evaluator | None = None) -> Steps[Analysis]:
    prepared = yield from prepare(source, options)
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
    choice = yield from choose(analysis, options, required)
    parts = yield from fit(analysis, choice, options, evaluator, earlier)
    report = yield from measure(analysis, choice, parts, options, evaluator, earlier)
    return Result(t_pose.put_back(analysis.t_pose, parts), report)
