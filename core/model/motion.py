"""How a rig moves: the plain data that passes from Blender to the method."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..math.curves import Part
from ..math.rotations import QUATERNION
from ..steps import Array, chunks
from .rig import NUMBER, ROTATION, Rig

MAX_FRAMES = 600_000
SAME_FRAME = 0.005  # importers leave keys this far from the frame that they mean


@dataclass(frozen=True)
class Number:
    """A channel that is no transform: a lens, a shape key, a custom property."""

    name: str
    limit: float  # how far it may stray at a tolerance of 1 %, in its own units
    shape: Array | None = None  # (V, 3), how far one unit moves each vertex, in rig sizes


@dataclass(frozen=True)
class Motion:
    """C channels of a rig at T times."""

    rig: Rig
    times: Array  # (T,), in frames: the samples, and the whole frames between them
    is_sample: Array  # (T,)
    joints: Array  # (C,)
    components: Array  # (C,)
    values: Array  # (C, T), float32
    free: Array  # (C,), whether it gets new keys; the others play on as they are
    ids: tuple[Hashable, ...] = ()  # what the reader knows each channel by
    numbers: Mapping[int, Number] = field(default_factory=dict)  # by channel
    # By channel, (n, 2): from each constant key that holds, to the key that ends its step.
    holds: Mapping[int, Array] = field(default_factory=dict)
    # By channel: the frames on which the source has no value, and the last one stands in.
    missing: Mapping[int, Array] = field(default_factory=dict)
    key_times: Array | None = None  # where the source has keys
    fps: float = 24
    # (4, 3, T), for a `branch`: the world transform that it hangs from.
    parent_transform: Array | None = None
    # The ids of added channels: those that the source has no curve for.
    added: frozenset[Hashable] = frozenset()
    # (C, T): where the spline that it is, or was baked from, has keys. A capture has none.
    spline_keys: Array | None = None

    def __post_init__(self) -> None:
        # `replace` with other channels or times would leave spline keys that no longer fit.
        if self.spline_keys is not None and self.spline_keys.shape != self.values.shape:
            object.__setattr__(self, "spline_keys", None)

    def pose(self, values: Array) -> Array:
        """(11, J, n): every component of every joint, for (C, n) channel values."""
        pose = np.zeros((NUMBER + 1, len(self.rig), values.shape[1]), values.dtype)
        pose[:NUMBER] = self.rig.still[..., None]
        pose[self.components, self.joints] = values
        return pose

    @cached_property
    def is_rotation(self) -> Array:
        """(C,)"""
        return (self.components >= ROTATION.start) & (self.components < ROTATION.stop)

    @property
    def is_added(self) -> Array:
        """(C,)"""
        rows = [row for row, channel in enumerate(self.ids) if channel in self.added]
        return np.isin(np.arange(len(self.free)), rows)

    def freed(self, joints: Iterable[int], moving: bool = True, turning: bool = True) -> "Motion":
        """With these joints' added locations and rotations free to change. It shares the values."""
        kinds = np.where(self.is_rotation, turning, moving)
        wanted = self.is_added & kinds & np.isin(self.joints, list(joints))
        return replace(self, free=self.free | wanted)

    @cached_property
    def properties(self) -> Array:
        """(C,): a number that the components of one location, rotation or scale share."""
        kinds = np.digitize(self.components, [ROTATION.start, ROTATION.stop])
        unshared = -1 - np.arange(len(kinds))  # each plain number is a property of its own
        return np.where(self.components == NUMBER, unshared, 3 * self.joints + kinds)

    @cached_property
    def rate(self) -> float:
        """Samples a second."""
        steps = np.diff(self.times[self.is_sample])
        return self.fps / float(np.median(steps)) if len(steps) else self.fps

    @property
    def samples(self) -> "Motion":
        return self if self.is_sample.all() else self.during(np.flatnonzero(self.is_sample))

    def rows(self, frames: Array) -> Array:
        return np.searchsorted(self.times, frames)

    def during(self, rows: slice | Array) -> "Motion":
        def at_rows(series: Array) -> Array:
            return series[..., rows] if isinstance(rows, slice) else series.take(rows, -1)

        return replace(
            self,
            times=at_rows(self.times),
            is_sample=at_rows(self.is_sample),
            values=at_rows(self.values),
            parent_transform=None
            if self.parent_transform is None
            else at_rows(self.parent_transform),
            spline_keys=None if self.spline_keys is None else at_rows(self.spline_keys),
        )

    def unpredicted(self) -> "Motion":
        """On a rig whose every joint an evaluator must pose."""
        rig = replace(self.rig, predicted=np.zeros(len(self.rig), bool), asked=None)
        return replace(self, rig=rig)

    def playing(self, parts: Iterable[Part]) -> "Motion":
        """With some channels as these curves play them."""
        values = self.values.copy()
        for part in parts:
            for chunk in chunks(len(self.times), len(part.channels) // 3):
                values[part.channels, chunk] = part.curves.at(self.times[chunk])
        return replace(self, values=values)

    def branch(
        self, joints: Array, channels: Array, parent_transform: Array | None = None
    ) -> "Motion":
        """Some joints and their channels. `parent_transform` places the first in the world."""
        rig, renumbering = self.rig.subset(joints), list(enumerate(channels.tolist()))
        if parent_transform is not None:  # the first joint adds no transform of its own to that
            rig.modes[0], rig.still[:, 0] = "XYZ", (0, 0, 0, 0, 0, 0, 0, 1, 1, 1)
        return replace(
            self,
            rig=rig,
            joints=np.searchsorted(joints, self.joints[channels]).clip(max=len(joints) - 1),
            components=self.components[channels],
            values=self.values[channels],
            free=self.free[channels],
            ids=(),
            numbers={new: self.numbers[old] for new, old in renumbering if old in self.numbers},
            holds={new: self.holds[old] for new, old in renumbering if old in self.holds},
            parent_transform=parent_transform,
            spline_keys=None if self.spline_keys is None else self.spline_keys[channels],
        )

    def rotations(self) -> Iterator[tuple[str, Array, Array]]:
        """Per mode: its joints with rotation curves, and their (4, n) channels, -1 for none."""
        table = np.full((NUMBER + 1, len(self.rig)), -1)
        table[self.components, self.joints] = np.arange(len(self.joints))
        for mode, joints in self.rig.by_mode.items():
            animated = joints[(table[ROTATION, joints] >= 0).any(0)]
            if len(animated):
                yield mode, animated, table[ROTATION, animated]

    def quaternions(self, channels: Array) -> Array:
        """(4, n): where the quaternions are among some whole properties' channels."""
        modes = np.array(self.rig.modes)[self.joints[channels]]
        return np.flatnonzero(self.is_rotation[channels] & (modes == QUATERNION)).reshape(-1, 4).T

    def rotation_values(self, joints: Array, channels: Array, values: Array) -> Array:
        """(4, n, T): the whole rotation property, for one entry of `rotations`."""
        rotation = values[channels]
        rotation[channels < 0] = self.rig.still[ROTATION, joints][channels < 0, None]
        return rotation


def snapped(times: Array) -> Array:
    """On whole frames, where they are that near."""
    whole = np.round(times)
    return np.where(np.abs(times - whole) <= SAME_FRAME, whole, times)


def as_frames(times: Array) -> list[float]:
    """Whole frames as integers, as people write them."""
    return [int(time) if time.is_integer() else time for time in times.astype(float).tolist()]
