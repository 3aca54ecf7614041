"""Moving a cut over the origin, by offsetting the location curves that it already has.

A new curve would leave its bone displaced in every other action. Each offset is one Newton step,
with a finite-difference Jacobian from Blender's playback, so it works through constraints.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.body.anatomy import anatomy
from ...core.errors import KeyposeError
from ...core.math.rotations import norm
from ...core.model.kinematics import HEAD, Kinematics, heads_and_tails
from ...core.model.motion import Motion
from ...core.model.promise import ROUNDING
from ...core.model.rig import LOCATION
from ...core.steps import Array, Steps
from ..actions import Clips
from ..actions.staging import alone
from ..playback.transforms import played
from ..subjects.subject import Subject
from . import cutting

CHECKS = 3  # frames of a cut on which the move is checked
SLACK = 1e-3  # rig sizes: how far a joint may be from where it should go
NEAR = 0.25  # rig sizes: about as far as hips lean from over the feet


@dataclass(frozen=True)
class Origin:
    subject: Subject
    hips: int
    root_sets: list[Array]  # sets of joints that may move the whole body, the likeliest first
    body: Array  # (J,), the joints that must all move by the same offset
    size: float

    @classmethod
    def of(cls, subject: Subject, take: Motion) -> Self:
        rig, posed = take.rig, Kinematics(take.rig).of(take.during(slice(1)))
        is_location = (take.components < LOCATION.stop) & ~rig.connected[take.joints]
        varies = np.ptp(take.values, axis=1) > ROUNDING * rig.size
        keyed, travelling = (
            np.isin(np.arange(len(rig)), take.joints[rows])
            for rows in (is_location, is_location & varies)
        )
        # A root bone that stays put should stay at the origin, so it is the last resort.
        carriers = travelling, travelling | (keyed & (rig.subtree @ travelling == 0)), keyed
        root_sets = [
            np.flatnonzero(joints & (joints @ rig.subtree == 1))
            for joints in carriers
            if joints.any()
        ]
        ends = heads_and_tails(posed.world, rig.tails)[..., 0]
        hips = anatomy(rig, ends).hips if subject.is_skeleton else 0
        body = rig.seen & ((travelling @ rig.subtree > 0) | ~rig.predicted)
        # A foot that is planted throughout belongs to the body too, unlike a root.
        body[rig.skin.joints] |= (rig.subtree @ travelling == 0)[rig.skin.joints]
        body[hips] = True
        return cls(subject, hips, root_sets, body, rig.size)

    def move(self, clips: Clips, start: float, end: float) -> Steps[bool]:
        """Put the hips over the object's origin, or an object that travels over the world's.

        Returns whether that worked.
        """
        frames = np.linspace(start, end, CHECKS)
        before = self._heads(clips, frames)
        if not np.isfinite(before).all():
            raise KeyposeError("A key pose has values that are not finite")
        for roots in self.root_sets:
            origin = 0 if 0 in roots else before[0, :, 0]
            shift = (origin - before[self.hips, :, 0]) * (1, 1, 0)
            offsets, residuals = [], np.broadcast_to(shift[:, None], before.shape)
            # One at a time, since a constraint may carry one control along with another.
            for _ in range(2 * len(roots)):
                unmoved = roots[norm(residuals[roots, :, 0], 1) > SLACK / 10]
                if not len(unmoved):
                    break
                joint = int(unmoved[0])
                jacobian = self._jacobian(clips, joint, frames[:1])
                offsets.append((joint, np.linalg.pinv(jacobian, 1e-3) @ residuals[joint, :, 0]))
                self._shift(clips, *offsets[-1])
                residuals = before + shift[:, None] - self._heads(clips, frames)
                yield "Cutting the take"
            if np.abs(residuals[self.body]).max() < SLACK:
                return True
            for joint, amount in offsets:
                self._shift(clips, joint, -amount)
        # No curves could move it. That is fine if it is there already, as an in-place clip is.
        away = (before[self.hips, :2, 0] - before[0, :2, 0]) if self.hips else before[0, :2, 0]
        return not self.root_sets or bool(norm(away) < NEAR)

    def _heads(self, clips: Clips, frames: Array) -> Array:
        with alone(clips):
            return played(self.subject.owners(), frames, self.size)[:, HEAD]

    def _jacobian(self, clips: Clips, joint: int, frame: Array) -> Array:
        """(3, 3): how far a joint moves in the world for a unit of each axis of its location."""
        places = [self._heads(clips, frame)[joint, :, 0]]
        for unit in np.eye(3):
            self._shift(clips, joint, unit)
            places.append(self._heads(clips, frame)[joint, :, 0])
        self._shift(clips, joint, -np.ones(3))
        return np.diff(places, axis=0).T

    def _shift(self, clips: Clips, joint: int, amounts: Array) -> None:
        channels = self.subject.channels(clips)
        for axis, amount in enumerate(amounts):
            if amount and (channel := channels.get((joint, axis))):
                cutting.shift(channel.curve, (0, amount))
