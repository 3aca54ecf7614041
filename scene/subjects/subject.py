"""What every kind of subject tells the rest of the scene layer."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import bpy
import numpy as np

from ...core.messages import Message
from ...core.model.motion import Number
from ...core.model.promise import PERCENT
from ...core.model.rig import NUMBER, Rig
from ...core.steps import Array
from ..actions import Clips, playing
from ..actions.slots import SLOTTED
from . import joints

CUSTOM = re.compile(r'(pose\.bones\["(?:[^"\\]|\\.)*"\])?\["((?:[^"\\]|\\.)*)"\]', re.DOTALL)


class Channel(NamedTuple):
    """A curve that moves the subject."""

    block: bpy.types.ID
    path: str
    curve: bpy.types.FCurve
    joint: int
    component: int


# A transform's id is its joint and component. A number's is its block's place, path and index.
Channels = dict[Hashable, Channel]


@dataclass(frozen=True)
class Subject:
    """Things that share their key poses. Each of its `blocks` has an action of its own."""

    obj: bpy.types.Object
    blocks: tuple[bpy.types.ID, ...]

    rank: ClassVar[int]  # the lowest comes first among an object's subjects
    is_skeleton: ClassVar[bool] = False  # has bones for ghosts and storyboards

    @classmethod
    def find(cls, obj: bpy.types.Object) -> Self | None:
        """The subject of this kind that the object belongs to, if that is animated."""
        raise NotImplementedError

    def rig(self, clips: Clips) -> Rig:
        raise NotImplementedError

    def size(self, clips: Clips) -> float:
        """What the tolerance is a share of, in world units."""
        raise NotImplementedError

    def owners(self) -> list[Any]:
        """The object or pose bone behind each joint."""
        return [self.obj]

    def objects(self) -> list[bpy.types.Object]:
        return [owner for owner in self.owners() if isinstance(owner, bpy.types.Object)]

    def companions(self) -> list["Subject"]:
        """The other subjects that Extract Keyframes reduces along with this one."""
        return []

    def is_selected(self, owner: Any) -> bool:
        return bool(owner.select_get())

    def number_owner(self, block: bpy.types.ID, path: str) -> Any:
        """The joint's owner if the path is a plain number to reduce, and else None."""
        match = CUSTOM.fullmatch(path)
        if not (match and isinstance(block, bpy.types.Object)):
            return None
        try:
            value = block.path_resolve(path)
        except ValueError:
            return None
        if not (isinstance(value, float) or getattr(value, "typecode", "") in {"f", "d"}):
            return None
        return block.path_resolve(match[1]) if match[1] else block

    def numbers(self, channels: list[Channel], values: Array, size: float) -> list[Number]:
        """How far each of these plain numbers may stray."""
        return [self.number(*pair) for pair in zip(channels, values, strict=True)]

    def number(self, channel: Channel, values: Array) -> Number:
        custom = CUSTOM.fullmatch(channel.path)
        name = bpy.utils.unescape_identifier(custom[2]) if custom else channel.path
        return Number(name, PERCENT * (float(np.ptp(values)) or 1))

    def clips(self) -> Clips:
        """What plays on each block."""
        current = {block: playing.current(block) for block in self.blocks}
        return {block: clip for block, clip in current.items() if clip and clip.curves}

    def obstacle(self) -> Message | None:
        """Why it cannot be reduced now, if there is a reason."""
        if self.obj.mode == "EDIT":
            return Message("Leave Edit Mode first")
        for block in self.clips() or self.blocks:
            if reason := playing.obstacle(block):
                return reason
        return None

    def channels(self, clips: Clips) -> Channels:
        """The curves that move it, in order of joint and component."""
        index = {owner: joint for joint, owner in enumerate(self.owners())}
        places = {
            (owner.id_data, owner.path_from_id(name)): (joint, first, len(getattr(owner, name)))
            for owner, joint in index.items()
            for name, first in joints.properties(owner)
        }
        channels: Channels = {}
        for block, path, curve in _playing_curves(clips):
            joint, first, size = places.get((block, path), (0, 0, 0))
            if curve.array_index < size:
                component = first + curve.array_index
                channels[joint, component] = Channel(block, path, curve, joint, component)
            elif (owner := self.number_owner(block, path)) is not None:
                place = self.blocks.index(block), path, curve.array_index
                channels[place] = Channel(block, path, curve, index[owner], NUMBER)
        return dict(sorted(channels.items(), key=lambda item: (item[1].joint, item[1].component)))


def animated(*blocks: bpy.types.ID | None) -> tuple[bpy.types.ID, ...]:
    return tuple(dict.fromkeys(block for block in blocks if block and playing.holders(block)))


def plays(curve: bpy.types.FCurve, block: bpy.types.ID) -> bool:
    """Whether Blender evaluates the curve. From 4.4 on, only the NLA heeds a muted group."""
    if curve.group and curve.group.mute:
        data = block.animation_data
        if not SLOTTED or (data and playing.playing_strips(data)):
            return False
    return not (curve.mute or curve.is_empty)


def _playing_curves(clips: Clips) -> Iterator[tuple[bpy.types.ID, str, bpy.types.FCurve]]:
    for block, clip in clips.items():
        for curve in clip.curves:
            if plays(curve, block):
                yield block, clip.path_of(curve), curve
