"""Blender as an `Evaluator`, for the poses that our kinematics cannot predict.

Trial curves go in, and world transforms come out. Between calls, the file is as the user left it.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

import bpy
import numpy as np

from ...core.math.curves import Part
from ...core.model.evaluator import CHECKING, Evaluator, dense
from ...core.model.motion import Motion
from ...core.steps import Array, Steps, finish
from ..actions import Clip, Clips, copying, held_by, keys, playing, stack
from ..actions.copying import AddedCurve
from ..motions.adding import added_curves
from ..subjects import inputs
from ..subjects.subject import Subject
from .proxy import Proxy
from .transforms import played

WORTH_REMOVING = 0.5  # a proxy with fewer bones is tried only if it needs under this share of them
CHECKS = 3  # frames on which a proxy must agree with the real rig
AGREEMENT = 2e-5  # of the rig's size or its distance from the origin: a little above rounding


@dataclass(frozen=True)
class RigEvaluator(Evaluator):
    """Plays trial curves on the user's own rig, in a temporary action."""

    subject: Subject
    source: Clips
    base: Clips  # play the channels that a trial has no curves for
    motion: Motion  # gives the rig and the channels; to play the source, it must hold its values
    without_nla: bool = False

    def __call__(self, parts: Sequence[Part] | None, times: Array) -> Array:
        with ExitStack() as undo:
            new_keys, added = self._keys(parts) if parts else ({}, [])
            for block, clip in (self.source if parts is None else self.base).items():
                trial = clip
                if parts or (parts is not None and stack.detail_of(clip)):
                    new_curves = [curve for curve in added if curve.block == block]
                    trial = copying.rekeyed(clip, new_keys, new_curves)
                    undo.callback(bpy.data.actions.remove, trial.action)
                elif _plays_already(block, clip):
                    continue
                # An active action is measured with the NLA below it, and a strip by itself.
                is_solo = self.without_nla or playing.strip_of(block)
                undo.enter_context((playing.solo if is_solo else playing.active)(block, trial))
            return played(self.subject.owners(), times, self.motion.rig.size)

    def _keys(
        self, parts: Sequence[Part]
    ) -> tuple[dict[bpy.types.FCurve, Array], list[AddedCurve]]:
        """New keys for the curves that exist, and new curves for the other channels."""
        by_id = {
            self.motion.ids[row]: curve_keys
            for part in parts
            for row, curve_keys in zip(part.channels, keys.hermite(part.curves), strict=True)
        }
        by_curve = {
            channel.curve: by_id.pop(channel_id)
            for channel_id, channel in self.subject.channels(self.base).items()
            if channel_id in by_id
        }
        return by_curve, added_curves(self.subject, self.motion, by_id)


@dataclass(frozen=True)
class BlenderEvaluator(RigEvaluator):
    """Plays on a proxy rig, which is quicker, if one agrees with the real rig."""

    _proxy: list[Proxy | None] = field(default_factory=list)  # empty until `ready` has run

    def __call__(self, parts: Sequence[Part] | None, times: Array) -> Array:
        finish(self.ready())
        motion, [proxy] = self.motion, self._proxy
        if not proxy or (parts is None and self.source != self.base):
            return super().__call__(parts, times)
        if parts is None and np.isin(times, motion.times).all():
            parts = [dense(motion.during(motion.rows(times)), np.arange(len(motion.ids)))]
        return proxy(parts or (), times)

    def ready(self) -> Steps[int | None]:
        """Look for a proxy. Returns how many frames it plays in a step, or None without one."""
        if not self._proxy:
            self._proxy.append((yield from self._smallest_proxy()))
        return self._proxy[0].frames_per_step if self._proxy[0] else None

    def _smallest_proxy(self) -> Steps[Proxy | None]:
        """The proxy with the fewest bones that plays like the real rig, if any does."""
        obj, motion, needed_joints = self.subject.obj, self.motion, self.motion.rig.asked
        if needed_joints is None or any(map(inputs.runs_python, inputs.drivers(obj, obj.data))):
            return None
        clip, channels = self.base[obj], self.subject.channels(self.base)
        if stack.detail_of(clip) or not channels.keys() >= set(motion.ids) - motion.added:
            return None
        yield CHECKING
        times = np.unique(np.linspace(motion.times[0], motion.times[-1], CHECKS).round())
        real, all_joints = super().__call__([], times), np.ones_like(needed_joints)
        for posed in (
            (needed_joints, all_joints) if needed_joints.mean() < WORTH_REMOVING else (all_joints,)
        ):
            yield CHECKING
            proxy = Proxy(self.subject.owners(), clip, channels, motion, posed)
            if proxy.rig.depends_on_original:
                return None
            yield CHECKING
            agreement = AGREEMENT * max(np.abs(real).max(), 1)
            if np.abs(proxy((), times) - real).max() <= agreement:
                yield CHECKING
                proxy.spare_riders(times, real, agreement)
                return proxy
        return None


def _plays_already(block: bpy.types.ID, clip: Clip) -> bool:
    """Whether the block plays just this clip as it is, so that nothing needs assigning."""
    data = block.animation_data
    return bool(data and held_by(data) == clip and not (clip.renames or data.nla_tracks))
