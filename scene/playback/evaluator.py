"""Blender's own playback, for the poses that our kinematics cannot predict."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import bpy
import numpy as np

from ...core.math.curves import Part
from ...core.model.evaluator import CHECKING, dense
from ...core.model.kinematics import heads_and_tails
from ...core.model.motion import Motion
from ...core.steps import Array, Steps, chunks, finish
from ..actions import Clip, Clips, copying, held_by, keys, playing, stack
from ..actions.copying import Added
from ..actions.staging import matrices
from ..motions.adding import added_curves
from ..subjects import inputs, joints
from ..subjects.subject import Subject
from ..subjects.tails import tails_of
from .proxy import Proxy

WORTH_REMOVING = 0.5  # of the bones: leaving out fewer saves less than it takes
CHECKS = 3  # frames on which a stand-in must agree with the real rig
AGREEMENT = 2e-5  # of the rig's size or its distance from the origin: a little above rounding


@dataclass(frozen=True)
class BlenderEvaluator:
    """Plays trial curves in Blender. Between steps, the file is as the user left it."""

    subject: Subject
    source: Clips
    base: Clips  # give the curves that get no new keys
    motion: Motion  # as it was read from the source, if that is to be played
    _proxy: list[Proxy | None] = field(default_factory=list)  # once it has been looked for

    def __call__(self, parts: Sequence[Part] | None, times: Array) -> Array:
        """(J, 4, 3, T): the joints' world transforms; of the source if there are no curves."""
        finish(self.ready())
        motion, [proxy] = self.motion, self._proxy
        if not proxy or (parts is None and self.source != self.base):
            return self._on_the_rig(parts, times)
        if parts is None and np.isin(times, motion.times).all():
            parts = [dense(motion.during(motion.rows(times)), np.arange(len(motion.ids)))]
        return proxy.world(proxy.values(parts or (), times), times)

    def ready(self) -> Steps[int | None]:
        """Look for a stand-in, and return the frames that it plays in a short step."""
        if not self._proxy:
            self._proxy.append((yield from self._smallest_proxy()))
        return self._proxy[0].pace if self._proxy[0] else None

    def _smallest_proxy(self) -> Steps[Proxy | None]:
        """Of those that play like the real rig, if any does."""
        obj, motion, asked = self.subject.obj, self.motion, self.motion.rig.asked
        if asked is None or any(map(inputs.runs_python, inputs.drivers(obj, obj.data))):
            return None
        clip, channels = self.base[obj], self.subject.channels(self.base)
        if stack.detail_of(clip) or not channels.keys() >= set(motion.ids) - motion.spares:
            return None
        yield CHECKING
        times = np.unique(np.linspace(motion.times[0], motion.times[-1], CHECKS).round())
        real, everything = self._on_the_rig([], times), np.ones_like(asked)
        for posed in (asked, everything) if asked.mean() < WORTH_REMOVING else (everything,):
            yield CHECKING
            proxy = Proxy(self.subject.owners(), clip, channels, motion, posed)
            if proxy.proxy_rig.follow_original:
                return None
            yield CHECKING
            gaps = np.abs(proxy.world(proxy.values((), times), times) - real)
            if gaps.max() <= AGREEMENT * max(np.abs(real).max(), 1):
                return proxy
        return None

    def _on_the_rig(self, parts: Sequence[Part] | None, times: Array) -> Array:
        with ExitStack() as undo:
            new, added = self._keys(parts) if parts else ({}, [])
            for block, own in (self.source if parts is None else self.base).items():
                clip = own
                if parts or (parts is not None and stack.detail_of(own)):
                    clip = copying.rekeyed(own, new, [c for c in added if c.block == block])
                    undo.callback(bpy.data.actions.remove, clip.action)
                elif _plays_already(block, own):
                    continue
                # Under an active action the NLA plays too; a strip is measured on its own.
                play = playing.solo if playing.strip_of(block) else playing.active
                undo.enter_context(play(block, clip))
            return played(self.subject.owners(), times, self.motion.rig.size)

    def _keys(self, parts: Sequence[Part]) -> tuple[dict[bpy.types.FCurve, Array], list[Added]]:
        channels, ids = self.subject.channels(self.base), self.motion.ids
        new = {
            ids[row]: found
            for part in parts
            for row, found in zip(part.channels, keys.hermite(part.curves), strict=True)
        }
        known = {channel.curve: new.pop(at) for at, channel in channels.items() if at in new}
        return known, added_curves(self.subject, self.motion, new)


def _plays_already(block: bpy.types.ID, clip: Clip) -> bool:
    data = block.animation_data
    return bool(data and held_by(data) == clip and not (clip.renames or data.nla_tracks))


def bone_ends(obj: bpy.types.Object, clip: Clip, frames: Array) -> Steps[Array]:
    """(bones, 2, 3, T): the head and tail of every pose bone in rig sizes, with the clip alone."""
    size, found = joints.rig_size(obj), []
    tails = tails_of(obj, [bone.bone for bone in obj.pose.bones])
    for some in chunks(len(frames), len(obj.pose.bones)):
        with playing.solo(obj, clip):
            world = played(obj.pose.bones[:], np.asarray(frames[some], float), size)
        found.append(heads_and_tails(world, tails))
        yield "Playing the action"
    return np.concatenate(found, -1)


def played(owners: list[Any], times: Array, size: float) -> Array:
    """(J, 4, 3, T): the world transforms of objects and pose bones."""
    objects = list(dict.fromkeys(owner.id_data for owner in owners))
    bones, placements = matrices(objects, times)
    placements = (placements / size).astype(np.float32)
    world = np.concatenate([placements, bones @ placements[:, :1]], 1)
    evaluated = [*objects, *(objects[0].pose.bones if objects[0].pose else ())]
    columns = {owner: column for column, owner in enumerate(evaluated)}
    return np.ascontiguousarray(world[:, [columns[o] for o in owners], :, :3].transpose(1, 2, 3, 0))
