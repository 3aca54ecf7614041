"""What the user changed in a result.

A change is kept as the keys before and after it. So it is exact, and as small as the edit.
Changes are in the result's present frames, and move with its keys.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from ..math.time_map import TimeMap
from ..steps import Array
from . import keyed, moved
from .keyed import UNMOVED
from .motion import SAME_FRAME, snapped

BAKED = 1.5  # frames; keys that follow each other more closely were not set by hand


@dataclass(frozen=True)
class Snapshot:
    """Some curves of a result at one moment, with the retiming that it had then."""

    keys: Mapping[Hashable, Array]
    times: TimeMap = field(default_factory=TimeMap)

    @property
    def span(self) -> tuple[float, float]:
        return span_of(keys[[0, -1], keyed.FRAME] for keys in self.keys.values())

    def played(self, channel: Hashable, source_frames: Array) -> Array:
        return keyed.played(self.keys[channel], self.times.to_result(source_frames))

    def has_timing_of(self, other: "Snapshot") -> bool:
        return np.array_equal(self.times.result, other.times.result)


@dataclass(frozen=True)
class Change:
    """The user's edits between two fits. Both snapshots have the same channels."""

    before: Snapshot
    after: Snapshot
    frames: tuple[float, ...] = ()  # where the user keyed
    is_timing: bool = False  # it only leads into pasted poses, and changes none

    def reach(self, channel: Hashable) -> tuple[float, float]:
        """The frames outside which the channel is as it was."""
        snapshots = self.before, self.after
        ends = np.array([snapshot.keys[channel][[0, -1], keyed.FRAME] for snapshot in snapshots])
        # A curve holds its outer values for ever, so a change to one of those never ends.
        old, new = (snapshot.keys[channel][[0, -1], keyed.VALUE] for snapshot in snapshots)
        is_same = np.abs(old - new) <= UNMOVED
        first, last = np.where(is_same, [ends.min(), ends.max()], [-np.inf, np.inf])
        return first, last

    def moved(self, time_of: Callable[[Hashable], TimeMap], span: tuple[float, float]) -> "Change":
        """The change in a clip whose keys were moved.

        `time_of` gives a channel's time map, and the whole body's for None.
        """
        before, after = dict(self.before.keys), dict(self.after.keys)
        for channel, keys_after in self.after.keys.items():
            if time := time_of(channel):
                pair = before[channel], keys_after
                frames = moved.sample_frames(np.concatenate(pair), time, span)
                old, new = (moved.resampled(keys, time, frames) for keys in pair)
                differs = np.flatnonzero(old[:, keyed.VALUE] != new[:, keyed.VALUE])
                rows = slice(max(differs[0] - 1, 0), differs[-1] + 2) if len(differs) else slice(1)
                before[channel], after[channel] = old[rows], new[rows]
        time = time_of(next(iter(after), None))
        frames = time.showings(np.array(self.frames)).round() if time else np.array(self.frames)
        return Change(Snapshot(before), Snapshot(after), tuple(frames.tolist()), self.is_timing)


class MovedContact(NamedTuple):
    """The new place of the contact that holds one of the source's frames."""

    bone: str
    frame: float
    offset: Sequence[float]  # from the source's place on that frame, along the armature's axes
    showing: int  # a paste can show this frame several times: which of those is meant


@dataclass(frozen=True)
class Holds:
    """The contacts that Hold Contacts has put back, or Move Limb has moved."""

    spans: Sequence[tuple[str, float, float]]  # a bone, and two of the source's frames
    playing: Mapping[Hashable, Array]  # the result's keys, to check that the contacts still hold
    within: float  # in rig sizes: the user has since moved a foot that is further off
    moved: Sequence[MovedContact] = ()
    fit_error: float = 0  # in rig sizes: the worst of the result's fit


@dataclass(frozen=True)
class Edits:
    """Everything that makes an edited result differ from its source, except the fit's error."""

    changes: tuple[Change, ...] = ()
    times: TimeMap = field(default_factory=TimeMap)
    span: tuple[float, float] = (np.inf, -np.inf)  # of the result's keys
    # The curves that get no new keys: those that the source lacks, and locked ones.
    user_curves: Mapping[Hashable, Array] = field(default_factory=dict)
    places: Mapping[Hashable, tuple[int, int]] = field(default_factory=dict)  # joint, component
    checksum: int = 0  # equal for equal edits, so that an analysis can be reused
    holds: Holds | None = None
    channel_times: Mapping[Hashable, TimeMap] = field(default_factory=dict)  # if not `times`

    @property
    def frames(self) -> Array:
        """Where the user keyed, the latest edits first."""
        frames = [frame for change in self.changes[::-1] for frame in change.frames]
        return snapped(np.array(frames))

    @property
    def joint_times(self) -> dict[int, TimeMap]:
        """The maps of the joints whose timing is not the whole body's."""
        times = self.channel_times
        return {self.places[channel][0]: times[channel] for channel in times.keys() & self.places}

    def pinned(self, pins: Sequence[float]) -> list[float]:
        """The result's frames for pins, which are stored in the source's frames."""
        frames = self.times.showings(np.array(pins, float))
        first, last = self.span
        if first < last:  # a pin may have been trimmed off
            frames = frames[(frames > first - SAME_FRAME) & (frames < last + SAME_FRAME)]
        return list(frames.round() if self.times else frames)

    def undone(self) -> "Edits":
        """The changes that take these back, with the same timing."""
        posed = [change for change in self.changes if not change.is_timing]
        return replace(self, changes=tuple(Change(c.after, c.before) for c in posed[::-1]))

    def reach(self) -> tuple[float, float]:
        """The result's frames outside which no pose was changed."""
        ends = [change.reach(channel) for change in self.changes for channel in change.after.keys]
        return float(np.min(ends)), float(np.max(ends))


def span_of(ranges: Iterable[Sequence[float] | Array]) -> tuple[float, float]:
    """From the curves' first key to their last. A lone key only holds a value, at any time."""
    ends = np.array(list(ranges), float).reshape(-1, 2)
    has_length = ends[:, 0] < ends[:, 1]
    if has_length.any():
        ends = ends[has_length]
    return float(ends.min(initial=np.inf)), float(ends.max(initial=-np.inf))


def between(
    before: Snapshot, after: Snapshot, properties: Mapping[Hashable, Hashable]
) -> Change | None:
    """The change from one snapshot to another, cut down to the keys that differ.

    `properties` gives each channel's property. Its channels are kept together, since a rotation
    needs all of its components.
    """
    frames: dict[Hashable, list[float]] = {}
    shared = [channel for channel in before.keys if channel in after.keys]
    for channel in shared:
        pair = before.keys[channel], after.keys[channel]
        if len(differing := keyed.differing(*pair)):
            near = (
                keyed.around(keys, differing[0], differing[-1])[[0, -1], keyed.FRAME]
                for keys in pair
            )
            frames.setdefault(properties[channel], []).extend(np.concatenate(list(near)))
    spans = {
        channel: (min(frames[name]), max(frames[name]))
        for channel in shared
        if (name := properties[channel]) in frames
    }

    def cut(snapshot: Snapshot) -> Snapshot:
        keys = {channel: keyed.around(snapshot.keys[channel], *spans[channel]) for channel in spans}
        return replace(snapshot, keys=keys)

    return Change(cut(before), cut(after)) if spans else None


def keyed_frames(change: Change) -> tuple[float, ...]:
    """The frames of the main poses that were keyed, and of the peaks of the change.

    Moving a whole curve, or a whole stretch of it, does not make each of its keys a main pose.
    """
    kept = [np.zeros(0)]
    for channel, keys in change.after.keys.items():
        frames, old = keys[:, keyed.FRAME].astype(float), change.before.keys[channel]
        offsets = np.abs(keys[:, keyed.VALUE] - keyed.played(old, frames))
        rises = np.diff(offsets, prepend=offsets[0], append=offsets[-1])
        is_peak = (rises[:-1] > UNMOVED) & (rises[1:] < -UNMOVED)
        # A key that moved as far as both of its neighbours was only carried along.
        is_moved = (offsets > UNMOVED) & (np.maximum(abs(rises[:-1]), abs(rises[1:])) > UNMOVED)
        spacing = np.diff(frames, prepend=-np.inf, append=np.inf)
        is_baked = np.maximum(spacing[:-1], spacing[1:]) < BAKED

        old = old if len(old) > 1 else old[:0]  # a lone key only holds a value
        old_times = old[:, keyed.FRAME].astype(float)
        was_key = _are_among(frames, old_times)
        was_main = _are_among(frames, old_times[old[:, keyed.IS_MAIN] > 0])
        is_posed = (keys[:, keyed.IS_MAIN] > 0) & ~is_baked & (is_moved | ~was_main)
        kept.append(frames[is_posed | (is_peak & (was_key | ~is_baked))])
    return tuple(np.unique(np.concatenate(kept)).tolist())


def _are_among(frames: Array, ascending: Array) -> Array:
    """`np.isin`, to within `SAME_FRAME`."""
    return ascending.searchsorted(frames - SAME_FRAME) < ascending.searchsorted(frames + SAME_FRAME)


def without_removed_poses(changes: list[Change], before: Snapshot, after: Snapshot) -> list[Change]:
    """The changes, less the frames whose keys were removed between two snapshots."""
    removed, remaining = _main_keys_only_in(before, after), []
    for change in changes:
        frames = snapped(np.array(change.frames))
        is_removed = np.isin(frames.astype(np.float32), removed)
        for channel in change.after.keys.keys() & after.keys.keys():
            is_removed &= ~np.isin(frames.astype(np.float32), after.keys[channel][:, keyed.FRAME])
        remaining.append(replace(change, frames=tuple(compress(change.frames, ~is_removed))))
    return remaining


def added_poses(before: Snapshot, after: Snapshot) -> list[Change]:
    """A change that moves nothing, but keeps the main poses that only `after` has."""
    frames = _main_keys_only_in(after, before)
    return [Change(Snapshot({}), Snapshot({}), tuple(frames.tolist()))] if len(frames) else []


def _main_keys_only_in(first: Snapshot, second: Snapshot) -> Array:
    """The frames on which a curve has a main key in `first`, and no key in `second`."""
    frames = [np.zeros(0, np.float32)]
    if first.has_timing_of(second):  # retiming moves keys, but neither adds nor removes a pose
        for channel in first.keys.keys() & second.keys.keys():
            keys, others = first.keys[channel], second.keys[channel][:, keyed.FRAME]
            frames.append(np.setdiff1d(keys[keys[:, keyed.IS_MAIN] > 0, keyed.FRAME], others))
    return np.unique(np.concatenate(frames))
