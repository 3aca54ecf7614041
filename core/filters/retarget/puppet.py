"""A character that is posed by its anatomical frames, and what its rest pose tells once for all."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...body.humanoid import Limb
from ...math.rotations import multiply
from ...steps import Array
from .figure import Figure
from .matching import turns_to
from .posing import posed
from .segments import Frames, segment_frames
from .soles import Shoe, rest_floor, resting_feet, shoe_of
from .supports import Extremity, foot_of, hand_of


@dataclass(frozen=True)
class Puppet:
    character: Figure
    resting: Frames
    floor: float
    shoes: dict[Limb, Shoe]

    @classmethod
    def of(cls, character: Figure) -> "Puppet":
        resting = segment_frames(character) | resting_feet(character)
        shoes = {leg: shoe_of(character, leg) for leg in character.roles.legs}
        return cls(character, resting, rest_floor(character), shoes)


@dataclass(frozen=True)
class Posture:
    """A puppet with its hips on the origin. Poses that differ only in their place share one."""

    puppet: Puppet
    frames: Frames

    @cached_property
    def figure(self) -> Figure:
        character, turns = self.puppet.character, turns_to(self.frames, self.puppet.resting)
        return posed(character, turns, np.zeros_like(turns[character.roles.hips][1:]))

    @cached_property
    def feet(self) -> list[Extremity]:
        shoes = self.puppet.shoes
        return [foot_of(self.figure, leg, self.frames, shoe) for leg, shoe in shoes.items()]

    @cached_property
    def hands(self) -> list[Extremity]:
        return [hand_of(self.figure, arm, self.frames[arm.end]) for arm in self.figure.roles.arms]


@dataclass(frozen=True)
class Pose:
    """A posture, and its place."""

    posture: Posture
    middle: Array  # (3, T), between the hip joints

    @property
    def puppet(self) -> Puppet:
        return self.posture.puppet

    @property
    def character(self) -> Figure:
        return self.puppet.character

    @property
    def frames(self) -> Frames:
        return self.posture.frames

    def heads(self, joints: int | list[int]) -> Array:
        return np.asarray(self.posture.figure.heads[joints] + self.middle)

    def feet(self) -> list[Extremity]:
        return [foot.shifted(self.middle) for foot in self.posture.feet]

    def hands(self) -> list[Extremity]:
        return [hand.shifted(self.middle) for hand in self.posture.hands]

    def shifted(self, shift: Array) -> "Pose":
        return replace(self, middle=self.middle + shift)

    def during(self, rows: slice) -> "Pose":
        frames = {joint: series[:, rows] for joint, series in self.frames.items()}
        return Pose(Posture(self.puppet, frames), self.middle[:, rows])

    def with_frames(self, frames: Frames) -> "Pose":
        return replace(self, posture=Posture(self.puppet, self.frames | frames))

    def turned(self, joints: list[int], turn: Array) -> "Pose":
        joints = [joint for joint in joints if joint in self.frames]
        turned = multiply(turn[:, None], np.stack([self.frames[joint] for joint in joints], 1))
        return self.with_frames(dict(zip(joints, turned.swapaxes(0, 1), strict=True)))
