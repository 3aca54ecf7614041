"""What a result stores so that the user's edits can be told from the error of its fit.

Edits are the difference between the result's keys and a baseline. That is the keys as they were
extracted, until a pose tool approximates the motion anew: its keys are the baseline from then on.
"""

import json
import zlib
from collections.abc import Container, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, NamedTuple

import bpy
import numpy as np

from ...core.math.time_map import TimeMap
from ...core.model import keyed
from ...core.model.edits import (
    Change,
    Snapshot,
    added_poses,
    between,
    keyed_frames,
    without_removed_poses,
)
from ...core.steps import Array
from .. import results
from ..actions import Clip, keys, naming, playing, spares
from ..actions.slots import renamed_path
from ..actions.stack import detail_of
from ..subjects import joints
from . import layers, records

UNIT_COMPONENTS = {("rotation_quaternion", 0), ("rotation_axis_angle", 2)}
TRANSFORMS = {"location", "rotation_euler", "rotation_quaternion", "rotation_axis_angle", "scale"}
EXTRACTED, REFITTED = "history", "baseline"  # fields of the record, each with "_keys" beside it
QUICK = 1  # zlib's level: the higher ones gain little on numbers


class _Stored(NamedTuple):
    unedited: Snapshot  # the result as it was extracted
    summed: Snapshot  # and with its detail layer
    details: dict[str, int]  # that layer's checksums, by path
    changes: list[Change]  # those that it was fitted with


def plain(curve: bpy.types.FCurve) -> Array:
    """The curve's keys. An easing becomes straight lines from frame to frame."""
    places = keys.positions(curve)
    found = keyed.straight(*places.T)
    if not curve.keyframe_points:
        return found
    kinds, types = keys.get(curve, "interpolation")[:-1], keys.get(curve, "type")
    found[:, keyed.IS_MAIN] = (types != keys.BREAKDOWN) & (types != keys.GENERATED)
    found[:-1, keyed.KIND][kinds == keys.CONSTANT] = keyed.CONSTANT
    if len(curved := np.flatnonzero(kinds == keys.BEZIER)):
        found[curved, keyed.KIND] = keyed.BEZIER
        found[curved, keyed.RIGHT] = (keys.get(curve, "handle_right") - places)[curved]
        found[curved + 1, keyed.LEFT] = (keys.get(curve, "handle_left") - places)[curved + 1]
    for key in np.flatnonzero(kinds > keys.BEZIER)[::-1]:
        times = np.arange(np.floor(places[key, 0]) + 1, places[key + 1, 0])
        found = np.insert(found, key + 1, keyed.straight(times, keys.sample(curve, times)), 0)
    return found


def take(clip: Clip) -> Snapshot:
    """The clip's curves now, by path and index, under the bones' present names."""
    curves = (curve for curve in clip.curves if keys.points(curve))
    found: dict[Hashable, Array] = {(clip.path_of(c), c.array_index): plain(c) for c in curves}
    return Snapshot(found, results.time_map(clip))


def summed(block: bpy.types.ID, clip: Clip, poses: Snapshot, paths: Container[str]) -> Snapshot:
    """What a result with layers plays with all its detail, for these paths if they have any."""
    found: dict[Hashable, Array] = {}
    for path, each in layers.properties(block, clip).items():
        if path in paths and each.poses and not each.is_bare():
            times = each.key_times()
            posed, detail = (each.mix.neutral.repeat(len(times), 1) for _ in range(2))
            for index in each.poses:
                posed[index] = keyed.played(poses.keys[path, index], times)
            for index, curve in each.detail.items():
                detail[index] = keyed.played(plain(curve), times)
            values = each.mix.sum(posed, detail)
            found |= {(path, index): keyed.straight(times, values[index]) for index in each.poses}
    return replace(poses, keys=found)


def changes(block: bpy.types.ID, result: Clip) -> list[Change]:
    """All that the user has changed, the earliest first. `result` is as `as_named` gives it."""
    stored = _baseline(block, result)
    if stored is None and not results.is_reshaped(result):
        return []
    # A result that does not know how it was extracted can only be compared with its source.
    then = stored or _Stored(
        take(results.as_named(block, results.source_of(result))), Snapshot({}), {}, []
    )
    now = take(result)
    places: Any = now.keys
    paths = {place: place[0] for place in places}
    added = {place: _held(_neutral(*place)) for place in places if place not in then.unedited.keys}
    unedited = replace(then.unedited, keys={**added, **then.unedited.keys})
    latest = between(unedited, now, paths)
    frames = keyed_frames(latest) if latest and stored else ()
    if details := _details(result):
        touched = {paths[place] for place in latest.after.keys} if latest else set()
        touched |= {path for path in details if details[path] != then.details.get(path)}
        paths = {place: path for place, path in paths.items() if path in touched}
        before = replace(unedited, keys={**unedited.keys, **then.summed.keys})
        own = {place: now.keys[place] for place in paths}
        after = replace(now, keys=own | dict(summed(block, result, now, touched).keys))
        # A pose that was only added changes nothing in the sum, but it stays a main pose.
        latest = between(before, after, paths) or (
            Change(Snapshot({}), Snapshot({})) if frames else None
        )
    earlier = without_removed_poses(then.changes, unedited, now)
    return [*earlier, replace(latest, frames=frames)] if latest else earlier


def remember(block: bpy.types.ID, result: Clip, kept: Sequence[Change]) -> None:
    """Store a new result's keys, and the changes that it was fitted with."""
    _write(block, result, EXTRACTED, _posed(block), kept)


def rebase(block: bpy.types.ID, result: Clip, before: Snapshot, edits: list[Change]) -> None:
    """Make the result's keys the baseline, after a tool has fitted them to the motion `before`.

    `edits` are the user's changes up to then. So the tool's error never counts as one.
    """
    stored, now = _baseline(block, result), take(result)
    edits = [*without_removed_poses(edits, before, now), *added_poses(before, now)]
    _write(block, result, REFITTED, stored.unedited.keys if stored else {}, edits)


def _baseline(block: bpy.types.ID, result: Clip) -> _Stored | None:
    return _read(block, result, REFITTED) or _read(block, result, EXTRACTED)


def _write(
    block: bpy.types.ID,
    result: Clip,
    field: str,
    unkeyed: Mapping[Hashable, Array],
    kept: Sequence[Change],
) -> None:
    """`unkeyed` stands in for the curves that the result lacks."""
    own, details = take(result), _details(result)
    takes = [replace(own, keys={**unkeyed, **own.keys}), summed(block, result, own, details)]
    takes += [each for change in kept for each in (change.before, change.after)]
    index = {
        "names": naming.note(block, result),
        "details": details,
        "frames": [change.frames for change in kept],
        "takes": [
            {
                "curves": [[place, len(found)] for place, found in each.keys.items()],
                "time_map": [each.times.source.tolist(), each.times.result.tolist()],
            }
            for each in takes
        ],
    }
    table = np.concatenate([found for each in takes for found in each.keys.values()])
    # Column by column, the frames and the zeros pack well.
    packed = zlib.compress(table.T.astype("<f4").tobytes(), QUICK)
    fields = {field: json.dumps(index), field + "_keys": packed}
    records.write(result, (records.read(result) or {}) | fields)


def _details(result: Clip) -> dict[str, int]:
    """Checksums of the detail layer by path, so that only what was touched need be summed."""
    found: dict[str, int] = {}
    detail = detail_of(result)
    for curve in detail.curves if detail else ():
        path = result.path_of(curve)
        found[path] = zlib.crc32(keys.positions(curve).tobytes(), found.get(path, 0))
    return found


def _posed(block: bpy.types.ID) -> dict[Hashable, Array]:
    """The transforms that are not at rest, in case that the user gives them their first keys."""
    if not isinstance(block, bpy.types.Object):
        return {}
    return {
        (owner.path_from_id(name), index): _held(value)
        for owner in (block, *(block.pose.bones if block.pose else ()))
        for name, _ in joints.properties(owner)
        for index, value in enumerate(getattr(owner, name))
        if value != _neutral(name, index)
    }


def _neutral(path: str, index: int) -> float:
    name = path.rpartition(".")[2]
    return float(name == "scale" or (name, index) in UNIT_COMPONENTS)


def _held(value: float) -> Array:
    return keyed.straight(np.zeros(1), np.array([value]))


def extracted(block: bpy.types.ID, result: Clip) -> Snapshot | None:
    """What the result played before the user edited it, with all its detail, if it remembers."""
    if (stored := _read(block, result, EXTRACTED)) is None:
        return None
    return replace(stored.unedited, keys={**stored.unedited.keys, **stored.summed.keys})


def resting(block: bpy.types.ID, result: Clip) -> dict[tuple[str, int], float]:
    """Where the transforms stood that the result has keys for, and its source has not."""
    source = results.as_named(block, results.source_of(result))
    now, given = (
        {(c.path_of(each), each.array_index) for each in c.curves} for c in (result, source)
    )
    given |= spares.resting(block, result).keys()  # the extraction keyed those, not the user
    added = [place for place in now - given if place[0].rpartition(".")[2] in TRANSFORMS]
    is_readable = added and results.report_of(result)
    stored = _read(block, result, EXTRACTED) if is_readable else None
    if stored is None:
        return {}
    # The earliest take that has the curve is from before its first key.
    takes = [*(change.before for change in stored.changes), stored.unedited]
    firsts = {place: own[0, keyed.VALUE] for t in takes[::-1] for place, own in t.keys.items()}
    return {place: float(firsts.get(place, _neutral(*place))) for place in added}


@contextmanager
def released(blocks: Iterable[bpy.types.ID]) -> Iterator[None]:
    """Around replacing results. Blender leaves what loses its keys as they last had it."""
    shown = {block: clip for block in blocks if (clip := playing.current(block))}
    rested = {b: resting(b, clip) for b, clip in shown.items() if results.is_result(clip)}
    yield
    for block, places in rested.items():
        now = playing.current(block)
        for (path, index), value in places.items():
            if now and not now.curves.find(path, index=index):
                with suppress(ValueError):  # the curve of something that is gone
                    block.path_resolve(path)[index] = value
                block.update_tag()


def _read(block: bpy.types.ID, result: Clip, field: str) -> _Stored | None:
    record = records.read(result) or {}
    if field not in record:
        return None
    index = json.loads(record[field])
    table = (
        np.frombuffer(zlib.decompress(record[field + "_keys"]), "<f4").reshape(keyed.WIDTH, -1).T
    )
    followed = naming.renames(block, result, {result: index["names"]})[1]

    def present(path: str) -> str:
        return renamed_path(renamed_path(path, followed), result.renames)

    takes, start = [], 0
    for stored in index["takes"]:
        curves: dict[Hashable, Array] = {}
        for (path, component), count in stored["curves"]:
            curves[present(path), component], start = table[start : start + count], start + count
        takes.append(Snapshot(curves, TimeMap(*np.array(stored["time_map"]))))
    kept = zip(takes[2::2], takes[3::2], map(tuple, index["frames"]), strict=True)
    details = {present(path): checksum for path, checksum in index["details"].items()}
    return _Stored(takes[0], takes[1], details, [Change(*each) for each in kept])
