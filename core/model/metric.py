"""The error metric. The fit, its check and the report all measure with it.

Each measure is a sparse linear map of the difference between two poses, taken in one space. It
gives a vector for each of its items, whose length is that item's error. So the transpose of the
same map carries a gradient back to the pose.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy.sparse import csc_array, csr_array

from ..math.rotations import QUATERNION, norm
from ..steps import Array
from .kinematics import HEAD, Posed, with_unit_axes
from .motion import Motion
from .promise import AIM, PERCENT, SIDE_POINT, TURN
from .rig import ROTATION, SCALE, Rig


class Space(Enum):
    WORLD = "(J, 4, 3, T): the joints' world transforms"
    FRAMES = "(J, 4, 3, T): the same, with axes of unit length"
    LOCAL = "(J, 4, 3, T): the joints' own transforms, with axes of unit length"
    VALUES = "(C, T): the channels"
    LENGTHS = "(J, T): the lengths of the joints' rotation values"


State: TypeAlias = dict[Space, Array]

UNIT_LENGTH = 0.012  # how far a quaternion may stray from it, whatever the tolerance
ANGLES = {"AIM", "TURNS", "BENDS"}  # the measures that are chords of angles
POINTS = {"ENDS", "SIDES", "SKIN"}  # the measures that are distances of points on joints
# A joint's errors by kind: of its head, its tail, its other points, and its angles.
SLOTS, BESIDE, TURNED = 4, 2, 3


@dataclass(frozen=True)
class Measure:
    name: str
    space: Space
    matrix: csr_array  # a few rows for each item
    owners: Array  # (n,), each item's joint, ascending, or else its channel among the values
    limits: Array  # (n,), at a tolerance of 1 % unless the metric is `within` another

    def residuals(self, difference: State) -> Array:
        """(n, d, T)"""
        in_space = difference[self.space]
        mapped = self.matrix @ in_space.reshape(self.matrix.shape[1], -1)
        return np.asarray(mapped).reshape(len(self.owners), -1, in_space.shape[-1])

    def transposed(self, weighted: Array) -> Array:
        """The transpose of `residuals`, with the space's rows on the first axis."""
        return np.asarray(self._transposed @ weighted.reshape(self.matrix.shape[0], -1))

    def diagonal(self, weights: Array) -> Array:
        """AᵀWA for (n, T) weights: its (C, T) diagonal, or a (J * 16, T) block for each joint."""
        return np.asarray(self._squared @ weights)

    @cached_property
    def _transposed(self) -> csc_array:
        return self.matrix.T

    @cached_property
    def _squared(self) -> csc_array:
        (rows, columns), entries = self.matrix.shape, self.matrix.tocoo()
        items = entries.row // (rows // len(self.owners))
        if self.space in {Space.VALUES, Space.LENGTHS}:
            return csc_array((entries.data**2, (entries.col, items)), (columns, len(self.owners)))
        places = np.zeros((rows, 4), np.float32)
        places[entries.row, entries.col % 4] = entries.data
        squares = np.einsum("nrc,nrd->ncd", *[places.reshape(len(self.owners), -1, 4)] * 2)
        targets = 16 * self.owners[:, None] + np.arange(16)
        layout = squares.ravel(), targets.ravel(), np.arange(0, targets.size + 1, 16)
        return csc_array(layout, (4 * columns, len(self.owners)))


@dataclass(frozen=True)
class Metric:
    measures: tuple[Measure, ...]
    rigid: bool = False  # the joints' own axes keep their lengths, which the measures allow for

    @classmethod
    def of(
        cls,
        motion: Motion,
        channels: Array,
        joints: Array,
        details: Array | None = None,
        *,
        fitted: Array | None = None,
        rigid_lengths: Array | None = None,
        vertices: Array | slice = slice(None),
    ) -> "Metric":
        """For some channels, and for the (J,) joints that count.

        Given the `details`, which are the channels' own limits, it measures the whole promise.
        `fitted` are other channels that no longer play as the source does.
        Where the axes have constant `rigid_lengths`, they need not be normalised at every step.
        """
        measures = [*_on_joints(motion.rig, joints), *_on_numbers(motion, channels, vertices)]
        if details is not None:
            off = channels if fitted is None else np.union1d(channels, fitted)
            measures += [*_on_turns(motion, off, joints), on_channels("DETAILS", details)]
        measures = [measure for measure in measures if len(measure.owners)]
        if rigid_lengths is not None:
            own_lengths = np.abs(motion.pose(motion.values[:, :1])[SCALE.start, :, 0])
            measures = [_unnormalised(measure, rigid_lengths, own_lengths) for measure in measures]
        return cls(tuple(measures), rigid_lengths is not None)

    def adding(self, *measures: Measure) -> "Metric":
        return Metric(
            (*self.measures, *(measure for measure in measures if len(measure.owners))), self.rigid
        )

    def within(self, tolerance: float, distance: float) -> "Metric":
        """With the limits of a tolerance. Points keep to `distance`, which may be less."""
        measures = []
        for measure in self.measures:
            limits = measure.limits * (distance if measure.name in POINTS else tolerance)
            chords = 2 * np.sin(np.minimum(limits, np.pi) / 2)
            measures.append(replace(measure, limits=chords if measure.name in ANGLES else limits))
        return Metric(tuple(measures), self.rigid)

    def scaled(self, name: str, factor: float) -> "Metric":
        """With one measure's limits multiplied."""
        measures = (
            replace(m, limits=m.limits * factor) if m.name == name else m for m in self.measures
        )
        return Metric(tuple(measures), self.rigid)

    @property
    def width(self) -> int:
        """The work of one frame, in joints."""
        return sum(len(measure.owners) for measure in self.measures) // 4 + 1

    @cached_property
    def spaces(self) -> set[Space]:
        return {Space.VALUES, *(measure.space for measure in self.measures)}

    def state(self, posed: Posed, values: Array) -> State:
        """A pose in the spaces that the measures need."""
        state = {Space.VALUES: values, Space.WORLD: posed.world}
        if Space.FRAMES in self.spaces:
            state[Space.FRAMES] = with_unit_axes(posed.world)
        if Space.LOCAL in self.spaces:
            state[Space.LOCAL] = posed.local if self.rigid else with_unit_axes(posed.local)
        if Space.LENGTHS in self.spaces:
            state[Space.LENGTHS] = norm(posed.pose[ROTATION])
        return {space: state[space] for space in self.spaces}

    def errors(self, played: State, source: State) -> list[Array]:
        """For each measure, the (n, T) errors in its own units."""
        apart = difference(played, source)
        return [norm(measure.residuals(apart), 1) for measure in self.measures]

    def worst(self, played: State, source: State) -> float:
        """The largest error, in limits."""
        pairs = zip(self.measures, self.errors(played, source), strict=True)
        return max((float((errors.max(1) / m.limits).max()) for m, errors in pairs), default=0)

    def by_joint(self, errors: list[Array], joints: int) -> Array:
        """(J, T): the largest of each joint's errors in the world."""
        worst = np.zeros((joints, errors[0].shape[-1]), np.float32)
        for measure, by_item in zip(self.measures, errors, strict=True):
            if measure.space in {Space.WORLD, Space.FRAMES}:
                owners, starts = np.unique(measure.owners, return_index=True)
                worst[owners] = np.maximum(worst[owners], np.maximum.reduceat(by_item, starts))
        return worst

    def by_slot(self, errors: list[Array], joints: int) -> Array:
        """(J, SLOTS, T): the largest of each joint's errors of each kind."""
        worst = np.zeros((joints, SLOTS, errors[0].shape[-1]), np.float32)
        for measure, by_item in zip(self.measures, errors, strict=True):
            if measure.name == "ENDS":
                worst[measure.owners[::2], :BESIDE] = by_item.reshape(-1, 2, by_item.shape[-1])
            elif measure.name in POINTS | ANGLES:
                slot = TURNED if measure.name in {"TURNS", "BENDS"} else BESIDE
                owners, starts = np.unique(measure.owners, return_index=True)
                largest = np.maximum.reduceat(by_item, starts)
                worst[owners, slot] = np.maximum(worst[owners, slot], largest)
        return worst


def difference(played: State, source: State) -> State:
    return {space: played[space] - source[space] for space in played}


def on_channels(name: str, limits: Array, space: Space = Space.VALUES) -> Measure:
    """Each channel that has a finite limit, on its own."""
    channels = np.flatnonzero(np.isfinite(limits))
    layout = np.ones(len(channels), np.float32), channels, np.arange(len(channels) + 1)
    return Measure(
        name, space, csr_array(layout, (len(channels), len(limits))), channels, limits[channels]
    )


def on_lengths(motion: Motion, channels: Array) -> Measure:
    """A pose ignores a quaternion's length, but the graph editor shows it."""
    wanted = _turning(motion, channels) & (np.array(motion.rig.modes) == QUATERNION)
    return on_channels("LENGTHS", np.where(wanted, UNIT_LENGTH, np.inf), Space.LENGTHS)


def _turning(motion: Motion, channels: Array) -> Array:
    return np.isin(
        np.arange(len(motion.rig)), motion.joints[channels[motion.is_rotation[channels]]]
    )


def _on_columns(
    name: str, space: Space, rig: Rig, owners: Array, places: Array, limits: Array | float
) -> Measure:
    """`places` is (n, rows, 4): what each row takes of its joint's four columns."""
    items, rows, columns = np.nonzero(places)
    starts = np.searchsorted(items * places.shape[1] + rows, np.arange(places[..., 0].size + 1))
    layout = places[items, rows, columns].astype(np.float32), 4 * owners[items] + columns, starts
    matrix = csr_array(layout, (len(starts) - 1, 4 * len(rig)))
    return Measure(name, space, matrix, owners, np.broadcast_to(limits, len(owners)))


def _on_axes(name: str, space: Space, rig: Rig, joints: Array, angle: float) -> Measure:
    """Between them, three unit axes move by the root of two times the chord of the angle."""
    axes = np.tile(np.eye(4)[:HEAD] / np.sqrt(2), (len(joints), 1, 1))
    return _on_columns(name, space, rig, joints, axes, angle)


def _on_joints(rig: Rig, counted: Array) -> Iterator[Measure]:
    def points(
        name: str, space: Space, owners: Array, places: Array, shares: Array | float
    ) -> Measure:
        places = np.append(places.reshape(-1, 3), np.ones((len(owners), 1)), 1)
        return _on_columns(name, space, rig, owners, places[:, None], PERCENT * shares)

    bones = np.flatnonzero(counted & rig.measured)
    ends = np.stack([0 * rig.tails[bones], rig.tails[bones]], 1)
    yield points("ENDS", Space.WORLD, bones.repeat(2), ends, 1)
    sides = np.tile(SIDE_POINT * np.eye(3)[::2], (len(bones), 1))
    yield points("SIDES", Space.FRAMES, bones.repeat(2), sides, 1)
    skin, order = rig.skin, rig.skin.joints.argsort(kind="stable")
    skinned = order[counted[skin.joints[order]]]
    yield points(
        "SKIN", Space.WORLD, skin.joints[skinned], skin.places[skinned], skin.shares[skinned]
    )
    cameras = np.array([joint for joint in sorted(rig.cameras) if counted[joint]], int)
    yield _on_axes("AIM", Space.FRAMES, rig, cameras, AIM)


def _on_turns(motion: Motion, channels: Array, counted: Array) -> Iterator[Measure]:
    """A plain joint that does not turn is as far off as its parent, so it needs no measure."""
    rig = motion.rig
    turning = counted & (_turning(motion, channels) | ~rig.predicted)
    first = counted & ~np.append(False, counted[rig.parents[1:]])
    yield _on_axes("TURNS", Space.FRAMES, rig, np.flatnonzero(turning | first), TURN)
    yield _on_axes("BENDS", Space.LOCAL, rig, np.flatnonzero(turning), TURN)


def _on_numbers(motion: Motion, channels: Array, vertices: Array | slice) -> Iterator[Measure]:
    numbers = [motion.numbers.get(channel) for channel in channels.tolist()]
    yield on_channels(
        "CHANNELS", np.array([number.limit if number else np.inf for number in numbers])
    )
    shapes = {
        column: number.shape[vertices]
        for column, number in enumerate(numbers)
        if number and number.shape is not None
    }
    if shapes:
        columns, moves = np.array(list(shapes)), np.stack(list(shapes.values()), -1)
        packed = csr_array(moves.reshape(-1, len(columns)).astype(np.float32))
        layout = packed.data, columns[packed.indices], packed.indptr
        matrix = csr_array(layout, (packed.shape[0], len(channels)))
        strongest = columns[norm(moves, 1).argmax(1)]
        yield Measure("SHAPES", Space.VALUES, matrix, strongest, np.full(len(moves), PERCENT))


def _unnormalised(measure: Measure, in_world: Array, local: Array) -> Measure:
    """The same measure, on axes that have these lengths."""
    if measure.space not in {Space.FRAMES, Space.LOCAL}:
        return measure
    space, lengths = (
        (Space.WORLD, in_world) if measure.space is Space.FRAMES else (Space.LOCAL, local)
    )
    joints, columns = np.divmod(measure.matrix.indices, 4)
    matrix = measure.matrix.copy()
    matrix.data /= np.where(columns == HEAD, 1, lengths[joints])
    return replace(measure, space=space, matrix=matrix)
