"""Keeps a detail layer in step with the keys of its poses.

When keys first move, the detail is set aside as an original, together with the keys that it went
with. Every later state is derived from that, so drags add no error. Detail that a tool or the user
has changed since becomes the new original.
"""

import zlib
from collections import Counter, defaultdict
from dataclasses import dataclass

import bpy
import numpy as np

from ...core.edit import key_moves
from ...core.edit.detail import Mix
from ...core.edit.key_moves import FRAME, FRAME_AND_STAMP, STAMP
from ...core.edit.moved_detail import (
    IS_CURVED,
    LEFT_X,
    LEFT_Y,
    RIGHT_X,
    RIGHT_Y,
    TIMING,
    VALUE,
    WIDTH,
    Resampling,
    Samples,
)
from ...core.steps import Array
from ..actions import Clip, keys, playing, stack, stamps
from ..actions.slots import bone_of
from . import followed, layers

# The memos on the detail's action. Each has entries in the order of its curves.
KEYS = "keys"  # the poses' keys that the detail is in step with
ORIGINALS = "originals"  # the keys and the detail from before they moved
DERIVED = "derived"  # checksums of what was last derived from those
NO_KEYS = np.zeros((0, WIDTH), np.float32)
Resamplings = dict[bytes, Resampling]


@dataclass
class DetailTrack:
    """A detail curve, with the stamped keys of its pose curve."""

    curve: bpy.types.FCurve
    now: Array
    noted: Array
    original_keys: Array
    original: Array  # (n, 3): frames, values, and whether each key is constant
    checksum: int

    @property
    def samples(self) -> Samples:
        frames, values, is_constant = self.original.T
        return Samples(frames.astype(float), values, is_constant > 0)


def note(poses: Clip, is_new: bool = False) -> None:
    """Say that the detail is right for the keys as they are now."""
    if (detail := stack.detail_of(poses)) and not detail.is_linked:
        followed.write(detail, KEYS, _places(detail), _tables(poses, detail))
        if is_new:
            followed.remove(detail, ORIGINALS, DERIVED)


def follow(block: bpy.types.ID, poses: Clip) -> None:
    """Rewrite those detail curves whose poses have been retimed."""
    detail = stack.detail_of(poses)
    if detail is None or detail.is_linked:
        return
    places, tables = _places(detail), _tables(poses, detail)
    stored = followed.read(detail, KEYS)
    noted = _in_order(stored, places) if stored else [NO_KEYS] * len(places)
    if all(
        np.array_equal(a[:, FRAME_AND_STAMP], b[:, FRAME_AND_STAMP])
        for a, b in zip(noted, tables, strict=True)
    ):
        return
    if moved := _moved(noted, tables):
        tracks = _tracks(detail, places, noted, tables)
        _derive(block, detail, tracks, moved)
        detail.action.update_tag()
        if not playing.strip_of(block):
            for _, strip in stack.under(block.animation_data):
                stack.span(strip, detail)
    followed.write(detail, KEYS, places, tables)


def _places(detail: Clip) -> list[str]:
    return [followed.place_of(curve) for curve in detail.curves]


def _in_order(stored: followed.Memo, places: list[str], start: int = 0) -> list[Array]:
    """An array for each curve. Renaming bones changes the curves' paths, but not their order."""
    arrays = stored.arrays[start * len(stored.header) :][: len(stored.header)]
    if len(arrays) == len(places) and (
        stored.header == places or set(stored.header) != set(places)
    ):
        return list(arrays)
    by_place = dict(zip(stored.header, arrays, strict=True))
    return [by_place.get(place, NO_KEYS) for place in places]


def _tables(poses: Clip, detail: Clip) -> list[Array]:
    """For each detail curve, the stamped keys that time it.

    A pose curve with a single key tells no timing, so it takes its bone's, or the commonest.
    """
    tables = {(c.data_path, c.array_index): stamped_keys(c) for c in poses.curves}
    tables = {place: table for place, table in tables.items() if len(table) > 1}
    by_bone = {bone_of(path): table for (path, _), table in tables.items()}
    by_timing = {_times(table): table for table in tables.values()}
    counts = Counter(_times(table) for table in tables.values())
    commonest = by_timing[counts.most_common(1)[0][0]] if counts else NO_KEYS

    def table_of(curve: bpy.types.FCurve) -> Array:
        if (place := (curve.data_path, curve.array_index)) in tables:
            return tables[place]
        borrowed = by_bone.get(bone_of(curve.data_path), commonest).copy()
        borrowed[:, IS_CURVED] = 0
        return borrowed

    return [table_of(curve) for curve in detail.curves]


def stamped_keys(curve: bpy.types.FCurve) -> Array:
    """(K, WIDTH) in the order of their frames. Of keys on one frame, only the first counts."""
    table, points = np.empty((len(curve.keyframe_points), WIDTH), np.float32), keys.get(curve, "co")
    table[:, [FRAME, VALUE]], table[:, STAMP] = points, stamps.read(curve)
    table[:, [LEFT_X, LEFT_Y]] = keys.get(curve, "handle_left") - points
    table[:, [RIGHT_X, RIGHT_Y]] = keys.get(curve, "handle_right") - points
    table[:, IS_CURVED] = keys.get(curve, "interpolation") == keys.BEZIER
    table = table[np.unique(points[:, 0], return_index=True)[1]]
    is_stamped = ~np.isnan(table[:, STAMP])
    table[:-1, IS_CURVED] *= is_stamped[1:]  # a key of the user's splits the span
    return np.asarray(table[is_stamped])


def _times(table: Array) -> bytes:
    """Equal for tables whose keys have the same frames and stamps."""
    return table[:, FRAME_AND_STAMP].tobytes()


def _moved(noted: list[Array], tables: list[Array]) -> set[int]:
    """The rows of the curves that have been retimed. Most share their times, and so a verdict."""
    verdicts: dict[tuple[bytes, bytes], bool] = {}
    moved = set()
    for row, (before, now) in enumerate(zip(noted, tables, strict=True)):
        if (pair := (_times(before), _times(now))) not in verdicts:
            verdicts[pair] = all(pair) and not key_moves.is_same_timing(before, now)
        if verdicts[pair]:
            moved.add(row)
    return moved


def _tracks(
    detail: Clip, places: list[str], noted: list[Array], tables: list[Array]
) -> list[DetailTrack]:
    stored, derived = followed.read(detail, ORIGINALS), followed.read(detail, DERIVED)
    original_keys, originals = (
        _in_order(stored, places, start) if stored else [NO_KEYS] * len(places) for start in (0, 1)
    )
    checksums = derived.header if derived and len(derived.header) == len(places) else None
    columns = (tables, noted, original_keys, originals, checksums or [0] * len(places))
    return [DetailTrack(*fields) for fields in zip(detail.curves, *columns, strict=True)]


def _derive(block: bpy.types.ID, detail: Clip, tracks: list[DetailTrack], moved: set[int]) -> None:
    by_path = defaultdict(list)
    for row, track in enumerate(tracks):
        if track.curve.keyframe_points:
            by_path[track.curve.data_path].append(row)
    resamplings: Resamplings = {}
    has_new_originals = False
    for path, rows in by_path.items():
        mix = None if moved.isdisjoint(rows) else layers.mix_of(block, path, stack.is_above(detail))
        if mix is None:
            continue
        rows.sort(key=lambda row: tracks[row].curve.array_index)
        is_whole = mix.kind == "QUATERNION" and len(rows) == 4
        for together in [rows] if is_whole else [[row] for row in rows if row in moved]:
            components = [tracks[row] for row in together]
            has_new_originals |= _renew_originals(components)
            leader = tracks[next(row for row in together if row in moved)]
            _rewrite(components, leader, mix if is_whole else _of_one(mix, leader), resamplings)
    if has_new_originals:
        arrays = [track.original_keys for track in tracks] + [track.original for track in tracks]
        followed.write(detail, ORIGINALS, _places(detail), arrays)
    followed.write(detail, DERIVED, [track.checksum for track in tracks])


def _of_one(mix: Mix, track: DetailTrack) -> Mix:
    """The mix of a whole property, for one of its components."""
    neutral = mix.neutral.take([track.curve.array_index], 0, mode="clip")
    return Mix("MULTIPLY" if mix.kind == "MULTIPLY" else "ADD", neutral)


def _checksum(table: Array, points: Array) -> int:
    return zlib.crc32(points.data, zlib.crc32(_times(table)))


def _renew_originals(tracks: list[DetailTrack]) -> bool:
    """Take the detail as the original, unless it is still what was last derived."""
    points = [keys.get(track.curve, "co") for track in tracks]
    pairs = list(zip(tracks, points, strict=True))
    if all(len(t.original) and _checksum(t.noted, now) == t.checksum for t, now in pairs):
        return False
    for track, now in pairs:
        is_constant = keys.get(track.curve, "interpolation") == keys.CONSTANT
        track.original = np.column_stack([now, is_constant])
        track.original_keys = track.noted
    return True


def _rewrite(
    tracks: list[DetailTrack], leader: DetailTrack, mix: Mix, resamplings: Resamplings
) -> None:
    """Derive the curves of one quaternion, or a single curve, with the timing of the `leader`."""
    originals = [track.samples for track in tracks]
    frames = max((original.frames for original in originals), key=len)
    timing = _timing(leader)
    if (request := timing + frames.tobytes()) not in resamplings:
        resamplings[request] = Resampling(leader.original_keys, leader.now, frames)
    is_alike = all(_key_frames(track) == _key_frames(leader) for track in tracks)
    poses = [(track.original_keys, track.now) for track in tracks] if is_alike else None
    derived = resamplings[request].detail(mix, originals, poses)
    for track, original, samples in zip(tracks, originals, derived, strict=True):
        points = np.column_stack([samples.frames, samples.values]).astype(np.float32)
        if len(original.frames) <= 2 and not np.ptp(points[:, 1]):
            points = points[[0, -1]]
        _write(track.curve, points, samples.is_constant if original.is_constant.any() else None)
        track.checksum = _checksum(track.now, points)


def _timing(track: DetailTrack) -> bytes:
    return b"|".join(table[:, TIMING].tobytes() for table in (track.original_keys, track.now))


def _key_frames(track: DetailTrack) -> list[bytes]:
    return [_times(table) for table in (track.original_keys, track.now)]


def _write(curve: bpy.types.FCurve, points: Array, is_constant: Array | None) -> None:
    """Linear keys play without their handles, so mostly it is enough to set their places."""
    keyframes, extra = curve.keyframe_points, len(points) - len(curve.keyframe_points)
    if is_constant is None and abs(extra) <= layers.FEW * len(points):
        for _ in range(-extra):
            keyframes.remove(keyframes[-1], fast=True)
        if extra > 0:
            keyframes.add(extra)
            for row in range(len(points) - extra, len(points)):
                keyframes[row].interpolation = "LINEAR"
    else:
        keyframes.clear()
        keyframes.add(len(points))
        kinds = np.full(len(points), keys.LINEAR, np.int32)
        if is_constant is not None:
            kinds[is_constant[: len(points)]] = keys.CONSTANT
        keyframes.foreach_set("interpolation", kinds)
    keyframes.foreach_set("co", points.ravel())
