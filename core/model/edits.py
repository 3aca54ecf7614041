"""What the user changed in a result.

A change is kept as the keys before and after it. So it is exact, and as small as the edit.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from ..math.time_map import TimeMap
from ..steps import Array
from . import keyed
from .keyed import UNMOVED
from .motion import SAME_FRAME, snapped

REFITTED = 0.02  # in a channel's units, about a degree: what retiming alone may change a key by
BAKED = 1.5  # frames; keys that follow each other more closely were not set by hand


@dataclass(frozen=True)
class Snapshot:
    """Some curves of a result at one moment, with the retiming that it had then."""

    keys: Mapping[Hashable, Array]
    times: TimeMap = field(default_factory=TimeMap)

    def played(self, channel: Hashable, source_frames: Array) -> Array:
        return keyed.played(self.keys[channel], self.times.to_result(source_frames))

    def has_timing_of(self, other: "Snapshot") -> bool:
        return np.array_equal(self.times.result, other.times.result)


@dataclass(frozen=True)
class Change:
    """The user's edits between two fits. Both snapshots have the same channels."""

    before: Snapshot
    after: Snapshot
    frames: tuple[float, ...] = ()  # where the user keyed, in the source's time

    def reach(self, channel: Hashable) -> tuple[float, float]:
        """The source's frames outside which the channel is as it was."""
        snapshots = self.before, self.after
        ends = np.array(
            [
                snapshot.times.to_source(snapshot.keys[channel][[0, -1], keyed.FRAME])
                for snapshot in snapshots
            ]
        )
        held = [snapshot.keys[channel][[0, -1], keyed.VALUE] for snapshot in snapshots]
        same = np.abs(held[0] - held[1]) <= UNMOVED
        first, last = np.where(same, [ends.min(), ends.max()], [-np.inf, np.inf])
        return first, last


class MovedContact(NamedTuple):
    """The new place of the contact that holds one of the source's frames."""

    bone: str
    frame: float
    offset: Sequence[float]  # from the source's place on that frame, along the armature's axes
    showing: int  # which time that the result shows this frame, since a paste repeats it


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

    @property
    def frames(self) -> Array:
        """Where the user keyed, the latest edits first."""
        frames = [frame for change in self.changes[::-1] for frame in change.frames]
        return _in_result(frames, self.times)

    def pinned(self, pins: Sequence[float]) -> list[float]:
        """The result's frames for pins, which are stored in the source's frames."""
        moved = self.times.to_result(np.array(pins))
        return list(moved.round() if self.times else moved)

    def undone(self) -> "Edits":
        """The changes that take these back, with the same timing."""
        reversed_changes = (Change(change.after, change.before) for change in self.changes[::-1])
        return replace(self, changes=tuple(reversed_changes))

    def reach(self) -> tuple[float, float]:
        """The result's frames outside which no pose was changed."""
        ends = [change.reach(channel) for change in self.changes for channel in change.after.keys]
        return tuple(self.times.to_result(np.array([np.min(ends), np.max(ends)])))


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
    cut = (
        replace(
            snapshot,
            keys={
                channel: keyed.around(snapshot.keys[channel], *spans[channel]) for channel in spans
            },
        )
        for snapshot in (before, after)
    )
    return Change(next(cut), next(cut)) if spans else None


def keyed_frames(change: Change) -> tuple[float, ...]:
    """The source's frames of the main poses that were keyed, and of the peaks of the change.

    Moving a whole curve, or a whole stretch of it, does not make each of its keys a main pose.
    """
    kept = [np.zeros(0)]
    # Stored results may hold a retiming within a change. It refitted keys and rounded their frames.
    is_retimed = not change.before.has_timing_of(change.after)
    threshold, slack = (REFITTED, 1) if is_retimed else (UNMOVED, SAME_FRAME)
    for channel, keys in change.after.keys.items():
        frames, old = (
            change.after.times.to_source(keys[:, keyed.FRAME]),
            change.before.keys[channel],
        )
        offsets = np.abs(keys[:, keyed.VALUE] - change.before.played(channel, frames))
        rises = np.diff(offsets, prepend=offsets[0], append=offsets[-1])
        is_peak = (rises[:-1] > threshold) & (rises[1:] < -threshold)
        is_moved = (offsets > threshold) & (np.maximum(abs(rises[:-1]), abs(rises[1:])) > threshold)
        spacing = np.diff(frames, prepend=-np.inf, append=np.inf)
        is_baked = np.maximum(spacing[:-1], spacing[1:]) < BAKED

        old = old if len(old) > 1 else old[:0]  # a lone key only holds a value
        old_times = change.before.times.to_source(old[:, keyed.FRAME])
        was_key, was_main = (
            old_frames.searchsorted(frames - slack) < old_frames.searchsorted(frames + slack)
            for old_frames in (old_times, old_times[old[:, keyed.IS_MAIN] > 0])
        )
        is_posed = (keys[:, keyed.IS_MAIN] > 0) & ~is_baked & (is_moved | ~was_main)
        kept.append(frames[is_posed | is_peak & (was_key | ~is_baked)])
    return tuple(np.unique(np.concatenate(kept)).tolist())


def without_removed_poses(changes: list[Change], before: Snapshot, after: Snapshot) -> list[Change]:
    """The changes, less the frames whose keys were removed between two snapshots."""
    removed, remaining = _main_keys_only_in(before, after), []
    for change in changes:
        frames = _in_result(change.frames, after.times)
        is_removed = np.isin(frames.astype(np.float32), removed)
        for channel in change.after.keys.keys() & after.keys.keys():
            is_removed &= ~np.isin(frames.astype(np.float32), after.keys[channel][:, keyed.FRAME])
        remaining.append(replace(change, frames=tuple(compress(change.frames, ~is_removed))))
    return remaining


def added_poses(before: Snapshot, after: Snapshot) -> list[Change]:
    """A change that moves nothing, but keeps the main poses that only `after` has."""
    frames = after.times.to_source(_main_keys_only_in(after, before))
    return [Change(Snapshot({}), Snapshot({}), tuple(frames.tolist()))] if len(frames) else []


def _main_keys_only_in(first: Snapshot, second: Snapshot) -> Array:
    """The frames on which a curve has a main key in `first`, and no key in `second`."""
    frames = [np.zeros(0, np.float32)]
    if first.has_timing_of(second):  # retiming moves keys, but neither adds nor removes a pose
        for channel in first.keys.keys() & second.keys.keys():
            keys, others = first.keys[channel], second.keys[channel][:, keyed.FRAME]
            frames.append(np.setdiff1d(keys[keys[:, keyed.IS_MAIN] > 0, keyed.FRAME], others))
    return np.unique(np.concatenate(frames))


def _in_result(source_frames: Sequence[float], times: TimeMap) -> Array:
    """Where poses lie in the result. Retiming puts them on whole frames."""
    frames = times.to_result(np.array(source_frames))
    return frames.round() if times else snapped(frames)
