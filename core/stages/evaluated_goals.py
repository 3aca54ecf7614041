"""Each part's goal and verifier, on a rig that an evaluator plays."""

from collections.abc import Sequence

import numpy as np

from ..fit.goal import Goal
from ..fit.verify import Verifier, baseline
from ..math.curves import Part
from ..model.evaluator import Evaluator, dense, play
from ..steps import Array, Steps
from .goals import FitContext, ParentTransforms, goal_for, is_plain_branch


class EvaluatedGoals:
    def __init__(self, context: FitContext, evaluator: Evaluator, stepped: Sequence[Part]) -> None:
        self._context, self._evaluator = context, evaluator
        analysis, motion = context.analysis, context.source
        still = np.setdiff1d(np.flatnonzero(motion.free), [*analysis.moving, *analysis.stepped])
        # The still ones go first, since a file's player sets whole properties.
        self._fixed = [dense(motion.during(np.array([0, -1])), still), *stepped]
        self._aim: Array | None = None
        self._parent_transforms: ParentTransforms | None = None

    def goal_for(
        self, channels: Array, required: Array, fitted: Sequence[Part]
    ) -> Steps[tuple[Goal, Verifier | None]]:
        """Plain bones that nothing reads need no verifier, wherever they hang."""
        context, evaluator = self._context, self._evaluator
        asked, world = context.source.rig.asked, context.analysis.world
        if self._aim is not None and asked is not None and is_plain_branch(context, channels):
            if self._parent_transforms is None:
                played = yield from play(evaluator, self._whole(fitted), context.source)
                self._parent_transforms = ParentTransforms(self._aim[asked], played[asked])
            return (
                yield from goal_for(context, channels, required, fitted, self._parent_transforms)
            ), None
        goal, self._parent_transforms = (
            (yield from goal_for(context, channels, required, fitted)),
            None,
        )
        if self._aim is None:
            assert world is not None
            sources = self._whole(())
            self._aim = yield from baseline(goal, evaluator, sources, world, context.is_partial)
        return goal, Verifier(goal, evaluator, self._whole(fitted, channels), self._aim)

    def _whole(self, fitted: Sequence[Part], *left_out: Array) -> list[Part]:
        """With the channels that are yet to be fitted, as the source plays them."""
        moving = self._context.analysis.moving
        done = np.concatenate([moving[:0], *left_out, *(part.channels for part in fitted)])
        later = np.setdiff1d(moving, done)
        rest = [dense(self._context.source, later)] if len(later) else []
        return [*self._fixed, *fitted, *rest]
