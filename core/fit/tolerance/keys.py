"""The keys of one stretch of a motion, while they are searched for."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...math.curves import RIGHT, VALUE, Curves, Part
from ...math.splines import Splines
from ...steps import Array
from ..goal import Goal
from ..rules import CORNER, FIXED_SLOPE, FIXED_VALUE, FLAT, frozen_by


@dataclass(frozen=True)
class Plan:
    """Where the search starts. A part is some channels that share their key frames."""

    parts: Array  # (moving,), each channel's part among P
    keyed: Array  # (P, N)
    kept: Array  # (P, N), the keys that must stay, beside those on the goal's required rows

    def during(self, rows: Array) -> "Plan":
        return replace(self, keyed=self.keyed[:, rows], kept=self.kept[:, rows])


class Keys:
    """The search's state: each part's key rows and their coefficients, changed in place."""

    def __init__(self, goal: Goal, plan: Plan) -> None:
        self.goal, self.parts, self.kept = goal, plan.parts, plan.kept
        self.times = goal.motion.times
        self.keyed = plan.keyed | plan.kept
        self.removed = np.zeros(self.keyed.shape, bool)  # ever removed, even if put back since
        self.retried = np.zeros(len(self.times), bool)  # fitted once more, in place of a new frame
        self.required = goal.required.copy()  # (N,), the rows on which every part has a key
        self.required[[0, -1]] = True
        self.flags = goal.rules.flags | goal.exact * np.uint8(FIXED_VALUE)  # (moving, N)
        # (moving, N, 3): the source's value and slopes, until a key there is fitted.
        everywhere = np.arange(len(self.times))
        self.coefficients = goal.rules.coefficients(everywhere).transpose(2, 0, 1).copy()
        self.key_whole_poses()

    @property
    def poses(self) -> Array:
        """(N,): the rows where every part needs a key. With `whole_body`, part 0 sets them too."""
        return self.required | self.keyed[0] if self.goal.whole_body else self.required

    @property
    def frames(self) -> Array:
        """The rows on which any part has a key."""
        return np.flatnonzero(self.keyed.any(0))

    @cached_property
    def members(self) -> Array:
        """(P, moving): 1 where the channel belongs to the part."""
        return (self.parts == np.arange(len(self.keyed))[:, None]).astype(np.float32)

    @cached_property
    def sensitivities(self) -> Array:
        """(moving, N): the goal's, raised wherever a channel carries a point that is held tight."""
        motion, tightness = self.goal.motion, self.goal.tightness.max(1)
        carried = motion.rig.subtree[motion.joints[self.goal.moving]] > 0
        factors = np.ones(self.flags.shape, np.float32)
        for joint in np.flatnonzero(tightness.max(1) > 1):
            carriers = carried[:, joint]
            factors[carriers] = np.maximum(factors[carriers], tightness[joint])
        return np.asarray(np.sqrt(factors) * self.goal.sensitivities[:, None])

    def remove(self, going: Array) -> None:
        """Remove the keys in a (P, N) mask, except those on key poses."""
        self.keyed &= ~going
        self.removed |= going
        self.key_whole_poses()

    def key_whole_poses(self) -> None:
        self.keyed |= self.poses

    def splines(self, rows: Array) -> Splines:
        """Over the ends and the keys that shape these rows. A small repair then costs little."""
        parts, key_rows = np.nonzero(self.keyed)
        rows_before = np.searchsorted(rows, key_rows)
        shapes_rows = np.roll(rows_before, -1) > np.roll(rows_before, 1)
        keyed = np.zeros_like(self.keyed)
        keyed[parts, key_rows] = shapes_rows
        keyed[:, [0, -1]] = True
        return Splines(keyed, self.parts, self.times, rows)

    def constraints(self, channels: Array, rows: Array) -> tuple[Array, Array]:
        """For n keys: the (n,) aligned tangents and the (n, 3) frozen coefficients."""
        flags = self.flags[channels, rows]
        aligned, frozen = flags & CORNER == 0, frozen_by(flags)
        frozen[aligned & self._enclosed()[self.parts[channels], rows], ::2] = True
        return aligned, frozen

    def restore_enclosed_slopes(self) -> None:
        """Give the source's slopes back to the aligned keys whose slopes no sample shows."""
        channels, rows = np.nonzero(self._enclosed()[self.parts])
        is_free = self.flags[channels, rows] & (CORNER | FIXED_SLOPE | FLAT) == 0
        channels, rows, rules = channels[is_free], rows[is_free], self.goal.rules
        slopes = rules.sample_slopes[channels, rules.before[rows]]
        self.coefficients[channels, rows, ::2] = slopes[:, None]

    def _enclosed(self) -> Array:
        """(P, N): the keys with only a half-way point between them and the key on each side.

        A half-way point shows only the difference of two slopes. Fitted to those, a run of such
        keys would get one slope throughout, and stutter between the frames.
        """
        bare = self.keyed[:, :-2] & ~self.goal.motion.is_sample[1:-1] & self.keyed[:, 2:]
        enclosed = np.zeros(self.keyed.shape, bool)
        enclosed[:, 2:-2] = bare[:, :-2] & bare[:, 2:]
        return np.asarray(enclosed & self.goal.motion.is_sample)

    def make_exact(self, channels: Array, row: int) -> bool:
        """Put these channels' keys on the source's pose. Returns whether any was not there yet."""
        loose = channels[self.flags[channels, row] & FIXED_VALUE == 0]
        self.flags[loose, row] |= FIXED_VALUE
        self.coefficients[loose, row, VALUE] = self.goal.motion.values[self.goal.moving[loose], row]
        return bool(len(loose))

    def values(self) -> Array:
        """(moving, N): what the curves play."""
        splines = self.splines(np.arange(len(self.times)))
        return splines.evaluate(self.coefficients[splines.channels, splines.key_rows])

    def curves(self) -> list[Part]:
        parts = []
        for part, keyed in enumerate(self.keyed):
            channels, rows = np.flatnonzero(self.parts == part), np.flatnonzero(keyed)
            coefficients = self.coefficients[channels[:, None], rows].transpose(1, 2, 0)
            parts.append(Part(self.goal.moving[channels], Curves(self.times[rows], coefficients)))
        return parts


def joined(stretches: list[Part]) -> Part:
    """One part from its stretches, each of which starts on the last key of the one before."""
    first, *later = (part.curves for part in stretches)
    times = np.concatenate([first.times, *(curves.times[1:] for curves in later)])
    coefficients = np.concatenate([first.coefficients, *(c.coefficients[1:] for c in later)])
    for curves in later:
        key = np.searchsorted(times, curves.times[0])
        coefficients[key, RIGHT] = curves.coefficients[0, RIGHT]
    return Part(stretches[0].channels, Curves(times, coefficients))
