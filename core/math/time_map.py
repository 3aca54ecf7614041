"""Which frame of the source each frame of a result shows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from ..steps import Array

CUT = 1e-4  # frames: the time that a jump takes
JUMP = 100  # source frames per frame; anything faster is a jump, and shows nothing on its way
FAR = 1e7  # frames: beyond any clip
SAME = 1e-6  # frames


@dataclass(frozen=True)
class TimeMap:
    """A piecewise linear map of frames, and a plain shift beyond its points. Empty is identity.

    Each result frame shows one source frame. The map may be flat (a hold), fall (reversed motion)
    or jump (a paste), so a source frame may be shown once, several times or never.
    """

    source: Array = field(default_factory=lambda: np.zeros(0))
    result: Array = field(default_factory=lambda: np.zeros(0))  # ascending

    def __bool__(self) -> bool:
        return bool((self.source != self.result).any())

    @property
    def is_warp(self) -> bool:
        """Whether it shows each source frame once, and in order."""
        return bool((np.diff(self.source) > 0).all() and not self._is_jump().any())

    def to_source(self, frames: Array | float) -> Array:
        return _mapped(frames, self.result, self.source)

    def to_result(self, frames: Array | float) -> Array:
        """Where each frame is first shown. One that never is goes with the nearest that is."""
        if self.is_warp:
            return _mapped(frames, self.source, self.result)
        frames = np.asarray(frames, float)
        first, least = np.zeros(frames.shape), np.full(frames.shape, np.inf)
        for source, result in self._runs():
            distance = np.abs(frames - frames.clip(source[0], source[-1]))
            first = np.where(distance < least - SAME, np.interp(frames, source, result), first)
            least = np.minimum(least, distance)
        for end, side in ((0, -1), (-1, 1)):
            beyond = side * frames > (side * self.source).max()
            first = np.where(beyond, frames + self.result[end] - self.source[end], first)
        return first

    def showings(self, frames: Array) -> Array:
        """All result frames that show these source frames, sorted. A hold gives its two ends."""
        if self.is_warp:
            return np.sort(self.to_result(frames))
        shown = [
            np.interp(
                frames[(frames > source[0] - SAME) & (frames < source[-1] + SAME)], source, at
            )
            for source, at in self._extended()._runs()
        ]
        return _distinct(np.concatenate(shown))

    def spans(self, start: float, end: float) -> list[tuple[float, float]]:
        """The stretches of the result that show the source from one frame to another."""
        if self.is_warp:
            return [(float(self.to_result(start)), float(self.to_result(end)))]
        edges = self.showings(np.array([start, end]))
        points = np.union1d(edges, self.result)
        middles = (points[:-1] + points[1:]) / 2
        shown = self.to_source(middles)
        is_inside = (shown > start - SAME) & (shown < end + SAME) & ~self.is_bridge(middles)
        changes = np.flatnonzero(np.diff(is_inside, prepend=False, append=False))
        return [(first, last) for first, last in points[changes].reshape(-1, 2).tolist()]

    def bridges(self) -> Array:
        """(n, 2): the result's frames from the pose before each jump to the pose after it.

        No part of the source leads from one to the other. The map holds each pose for half the way.
        """
        jumps = np.flatnonzero(self._is_jump())
        moves = np.flatnonzero(np.abs(np.diff(self.source, prepend=-np.inf, append=np.inf)) > SAME)
        before = moves[moves.searchsorted(jumps + 1) - 1]
        after = moves[moves.searchsorted(jumps + 1, "right")] - 1
        return np.column_stack([self.result[before], self.result[after]])

    def is_bridge(self, frames: Array) -> Array:
        starts, ends = self.bridges().T
        return np.asarray(starts.searchsorted(frames - SAME) > ends.searchsorted(frames + SAME))

    def then(self, later: "TimeMap") -> "TimeMap":
        """This retiming, followed by another."""
        if not (self and later):
            return self or later
        result = _distinct(np.append(later.result, later.showings(self.result)))
        return TimeMap(self.to_source(later.to_source(result)), result)

    def _is_jump(self) -> Array:
        return np.asarray(np.abs(np.diff(self.source)) > JUMP * np.diff(self.result) + SAME)

    def _extended(self) -> "TimeMap":
        """With a point far beyond each end."""
        source, result = (
            np.concatenate([points[:1] - FAR, points, points[-1:] + FAR])
            for points in (self.source, self.result)
        )
        return TimeMap(source, result)

    def _runs(self) -> Iterator[tuple[Array, Array]]:
        """The stretches that only rise or only fall, in order, each with its source ascending."""
        steps = np.diff(self.source)
        directions = np.sign(steps) * ((np.abs(steps) > SAME) & ~self._is_jump())
        turns = np.flatnonzero(np.diff(directions, prepend=np.inf, append=np.inf))
        for first, last in pairwise(turns.tolist()):
            source, result = self.source[first : last + 1], self.result[first : last + 1]
            if direction := int(directions[first]):
                yield source[::direction], result[::direction]
            else:
                yield from ((source[i : i + 1], result[i : i + 1]) for i in range(len(source)))


@dataclass(frozen=True)
class Timing:
    """The whole body's time map, and the maps of those bones that differ from it."""

    body: TimeMap = field(default_factory=TimeMap)
    bones: Mapping[str, TimeMap] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.body or self.bones)

    def of(self, bone: str | None) -> TimeMap:
        return self.bones.get(bone or "", self.body)

    def then(self, later: "Timing") -> "Timing":
        names = sorted({*self.bones, *later.bones})
        return Timing(
            self.body.then(later.body), {name: self.of(name).then(later.of(name)) for name in names}
        )


def _distinct(frames: Array) -> Array:
    frames = np.sort(frames)
    return frames[np.diff(frames, prepend=-np.inf) > SAME]


def _mapped(frames: Array | float, before: Array, after: Array) -> Array:
    frames = np.asarray(frames, float)
    if not len(before):
        return frames
    return np.asarray(frames + np.interp(frames, before, after - before))
