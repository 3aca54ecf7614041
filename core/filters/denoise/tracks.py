"""A motion's properties as vectors that can be averaged, with rotations as continuous quaternions.

Takes a motion's samples. Gives (4, G, T) values, and turns such values back into a motion.
"""

from dataclasses import dataclass, replace
from math import radians
from typing import Self

import numpy as np

from ...math import rotations
from ...model.motion import Motion
from ...model.promise import PERCENT
from ...model.sensitivity import radians_per_unit
from ...steps import Array, Steps, chunks, finish

LONGEST_FLIP = 3  # samples
RIGHT_ANGLE = np.cos(np.pi / 4)  # the dot product of two quaternions that are 90 degrees apart
VISIBLE_TURN = radians(3)


@dataclass(frozen=True)
class Tracks:
    """G moving properties at T samples. Whole rotations are quaternions, in half radians."""

    motion: Motion
    channels: Array  # (4, G), -1 for none
    is_turn: Array  # (G,)
    values: Array  # (4, G, T), zero for a component that is not there
    sensitivities: Array  # (G,), how far a unit moves the measured points

    @classmethod
    def of(cls, samples: Motion, sensitivities: Array) -> Steps[Self]:
        usable = samples.free.copy()
        usable[list(samples.holds)] = False
        moves = np.ptp(samples.values, axis=1) > 0
        columns, values, turns, track_sensitivities = [], [], [], []
        for prop in np.unique(samples.properties[usable & moves]):
            members = np.flatnonzero(usable & (samples.properties == prop))
            members = members[np.argsort(samples.components[members])]
            joint, sensitivity = samples.joints[members[0]], sensitivities[members].max()
            mode, vectors = samples.rig.modes[joint], np.zeros((4, len(samples.times)))
            vectors[: len(members)] = samples.values[members]
            is_whole = len(members) == (3 if rotations.is_euler(mode) else 4)
            is_turn = (
                samples.is_rotation[members[0]] and is_whole and not samples.rig.literal[joint]
            )
            if is_turn:
                vectors = _in_one_hemisphere(rotations.to_quaternion(mode, vectors))
                sensitivity *= 2 / radians_per_unit([mode])[0]
            columns.append([*members, -1, -1, -1][:4])
            values.append(vectors)
            turns.append(is_turn)
            track_sensitivities.append(sensitivity)
            yield "Smoothing"
        stacked = np.reshape(values, (-1, 4, len(samples.times))).swapaxes(0, 1)
        channels = np.array(columns, int).reshape(-1, 4).T
        return cls(samples, channels, np.array(turns, bool), stacked, np.array(track_sensitivities))

    def __len__(self) -> int:
        return len(self.sensitivities)

    @property
    def joints(self) -> Array:
        return np.asarray(self.motion.joints[self.channels[0]])

    @property
    def visible(self) -> Array:
        """(G,): the least change that one notices."""
        change = PERCENT / np.maximum(self.sensitivities, PERCENT)
        return np.where(self.is_turn, np.minimum(change, VISIBLE_TURN / 2), change)

    def name(self, track: int) -> str:
        number = self.motion.numbers.get(self.channels[0, track])
        return number.name if number else self.motion.rig.names[self.joints[track]]

    def as_motion(self, values: Array, rows: slice | Array = slice(None)) -> Motion:
        """The motion with other (4, G, n) values, at some of its samples."""
        return finish(self.to_motion(values, rows))

    def to_motion(self, values: Array, rows: slice | Array = slice(None)) -> Steps[Motion]:
        """`as_motion`, in steps."""
        motion = self.motion.during(rows)
        result, plain = motion.values.copy(), (self.channels >= 0) & ~self.is_turn
        result[self.channels[plain]] = values[plain]
        changed = self.is_turn & (values != self.values[..., rows]).any((0, 2))
        modes = np.array(motion.rig.modes)[self.joints]
        for mode in np.unique(modes[changed]):
            tracks = np.flatnonzero(changed & (modes == mode))
            for chunk in chunks(len(tracks), len(motion.times), at_least=1):
                yield "Smoothing"
                channels, turns = self.channels[:, tracks[chunk]], values[:, tracks[chunk]]
                turns = rotations.to_quaternion(rotations.QUATERNION, turns)
                in_mode = rotations.from_quaternion(mode, turns, motion.values[channels])
                result[channels[channels >= 0]] = rotations.continuous(mode, in_mode)[channels >= 0]
        return replace(motion, values=result)


def _in_one_hemisphere(turns: Array) -> Array:
    """(4, T) quaternions whose sign carries on, even past a flip by half a turn and back."""
    turns = rotations.continuous(rotations.QUATERNION, turns)
    for row in np.flatnonzero((turns[:, 1:] * turns[:, :-1]).sum(0) < RIGHT_ANGLE) + 1:
        dots = turns[:, row] @ turns[:, max(row - LONGEST_FLIP - 1, 0) : row]
        if dots.min() < -RIGHT_ANGLE:
            turns[:, row:] *= -1
    return turns
