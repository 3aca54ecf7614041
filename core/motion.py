"""The plain data that passes from Blender to the method."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .steps import Array

# The ten components of a joint's transform.
LOCATION, ROTATION, SCALE = slice(0, 3), slice(3, 7), slice(7, 10)


@dataclass(frozen=True)
class Rig:
    """A tree of J joints in order of depth. Joint 0 is the armature object, the rest are bones."""

    names: list[str]
    parents: Array  # (J,), -1 for joint 0
    offsets: Array  # (J, 4, 4), the rest transform in the parent's frame
    lengths: Array  # (J,)
    modes: list[str]  # rotation modes
    still: Array  # (10, J), the values of components without a curve
    measured: Array  # (J,), carries the four points of the error measure
    predicted: Array  # (J,), follows from its own and its parents' values alone
    connected: Array  # (J,), ignores its location
    literal: Array  # (J,), something reads its rotation values, so they may not be respelled
    size: float  # in world units

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def by_mode(self) -> dict[str, Array]:
        """The joints of each rotation mode."""
        modes = np.array(self.modes)
        return {mode: np.flatnonzero(modes == mode) for mode in dict.fromkeys(self.modes)}

    @cached_property
    def subtree(self) -> Array:
        """(J, J): 1 where the column's joint is the row's joint or hangs from it."""
        inside = np.eye(len(self), dtype=np.float32)
        for joint in range(1, len(self)):
            inside[:, joint] += inside[:, self.parents[joint]]
        return inside


@dataclass(frozen=True)
class Motion:
    """C channels of a rig at T times."""

    rig: Rig
    times: Array  # (T,), in frames: the samples, and the whole frames between them
    is_sample: Array  # (T,)
    joints: Array  # (C,)
    components: Array  # (C,)
    values: Array  # (C, T), float32
    free: Array  # (C,), gets new keys; the other channels play on as they are
    key_times: Array | None = None  # where the source has keys

    @property
    def carriers(self) -> Array:
        """(J,): the bones that are measured or get new keys."""
        found = self.rig.measured.copy()
        found[self.joints[self.free]] = True
        found[0] = False
        return found

    def pose(self, values: Array) -> Array:
        """(10, J, n): every component of every joint, for (C, n) channel values."""
        pose = np.empty((*self.rig.still.shape, values.shape[1]), values.dtype)
        pose[:] = self.rig.still[..., None]
        pose[self.components, self.joints] = values
        return pose

    @property
    def samples(self) -> "Motion":
        return self if self.is_sample.all() else self.during(self.is_sample)

    def during(self, rows: slice | Array) -> "Motion":
        times, is_sample = self.times[rows], self.is_sample[rows]
        return replace(self, times=times, is_sample=is_sample, values=self.values[:, rows])

    def rotations(self) -> Iterator[tuple[str, Array, Array]]:
        """Per mode: its joints with rotation curves, and their (4, n) channels, -1 for none."""
        table = np.full(self.rig.still.shape, -1)
        table[self.components, self.joints] = np.arange(len(self.joints))
        for mode, joints in self.rig.by_mode.items():
            animated = joints[(table[ROTATION, joints] >= 0).any(0)]
            if len(animated):
                yield mode, animated, table[ROTATION, animated]

    def rotation_values(self, joints: Array, channels: Array, values: Array) -> Array:
        """(4, n, T): the whole rotation property, for one entry of `rotations`."""
        found = values[channels]
        found[channels < 0] = self.rig.still[ROTATION, joints][channels < 0, None]
        return found
