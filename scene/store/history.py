"""What a result stores so that the user's edits can be told from the error of its fit.

Edits are the difference between the result's keys and a baseline. That is the keys as they were
extracted, until a pose tool approximates the motion anew: its keys are the baseline from then on.

`remember` and `rebase` store a baseline, and `changes` compares with it. A place is a curve's data
path and array index. A baseline is stored as a JSON header and one compressed table of all keys.
"""

import json
import zlib
from collections.abc import Container, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import groupby, product
from operator import itemgetter
from typing import Any, NamedTuple

import bpy
import numpy as np

from ...core.math.time_map import TimeMap, Timing
from ...core.model import keyed, moved
from ...core.model.edits import (
    Change,
    Snapshot,
    added_poses,
    between,
    keyed_frames,
    without_removed_poses,
)
from ...core.steps import Array, Steps, batches, finish
from .. import results
from ..actions import Clip, added_channels, keys, naming, playing, stamps
from ..actions.slots import renamed_path
from ..actions.stack import detail_of, is_above
from ..subjects import joints
from . import edit_state, layers, pairing, timing

UNIT_COMPONENTS = {("rotation_quaternion", 0), ("rotation_axis_angle", 2)}  # are 1 at rest
TRANSFORMS = {"location", "rotation_euler", "rotation_quaternion", "rotation_axis_angle", "scale"}
# The edit state's fields for the two baselines. Each holds a header, and field + "_keys" the table.
EXTRACTED, REFITTED = "history", "baseline"
ZLIB_LEVEL = 1  # higher levels gain little on floats


class _Baseline(NamedTuple):
    unedited: Snapshot  # the result's keys when this was stored
    summed: Snapshot  # the same, plus the detail layer
    details: dict[str, int]  # the detail layer's checksums, by path
    changes: list[Change]  # the user's edits that those keys contain already


class Packed(NamedTuple):
    """A baseline that is ready to be stored."""

    lengths: list[list[tuple[Hashable, int]]]  # for each snapshot, its places and their rows
    details: dict[str, int]
    table: bytes  # of all the snapshots' keys, compressed
    places: set[Hashable]  # of the result's curves
    defaults: dict[Hashable, bytes]  # what it assumes for other places


def plain(curve: bpy.types.FCurve) -> Array:
    """The curve's keys as a `keyed` table. An easing becomes straight lines between frames."""
    return _plain_tables([curve])[0]


def _plain_tables(curves: list[bpy.types.FCurve]) -> list[Array]:
    """`plain` of each curve, worked out for all at once."""
    positions, extents = keys.gathered(curves, "co"), keys.extents(curves)
    interpolations, types = keys.gathered(curves, "interpolation"), keys.gathered(curves, "type")
    interpolations[[rows.stop - 1 for rows in extents if rows.stop]] = (
        keys.LINEAR
    )  # no span follows
    table = keyed.straight(*positions.T)
    table[:, keyed.IS_MAIN] = (types != keys.BREAKDOWN) & (types != keys.GENERATED)
    table[interpolations == keys.CONSTANT, keyed.KIND] = keyed.CONSTANT
    if len(curved := np.flatnonzero(interpolations == keys.BEZIER)):
        right, left = (keys.gathered(curves, f"handle_{s}") - positions for s in ("right", "left"))
        table[curved, keyed.KIND] = keyed.BEZIER
        table[curved, keyed.RIGHT], table[curved + 1, keyed.LEFT] = right[curved], left[curved + 1]
    is_eased = interpolations > keys.BEZIER
    return [
        _with_easings(curve, table[rows], is_eased[rows])
        if curve.keyframe_points
        else keyed.straight(*keys.positions(curve).T)
        for curve, rows in zip(curves, extents, strict=True)
    ]


def _with_easings(curve: bpy.types.FCurve, table: Array, is_eased: Array) -> Array:
    frames = table[:, keyed.FRAME]
    for key in is_eased.nonzero()[0][::-1]:
        times = np.arange(np.floor(frames[key]) + 1, frames[key + 1])
        table = np.insert(table, key + 1, keyed.straight(times, keys.sample(curve, times)), 0)
    return table


def snapshot_of(clip: Clip) -> Snapshot:
    """The clip's curves now, by path and index, under the bones' present names."""
    curves = [curve for curve in clip.curves if keys.points(curve)]
    return Snapshot(_by_place(clip, curves), results.time_map(clip))


def _by_place(clip: Clip, curves: list[bpy.types.FCurve]) -> dict[Hashable, Array]:
    places: list[Hashable] = [(clip.path_of(curve), curve.array_index) for curve in curves]
    return dict(zip(places, _plain_tables(curves), strict=True))


def summed(block: bpy.types.ID, clip: Clip, poses: Snapshot, paths: Container[str]) -> Snapshot:
    """The sum of the poses and the full detail, as linear keys, on those paths that have detail."""
    return replace(poses, keys=finish(_sums(block, clip, poses.keys, paths)))


def _sums(
    block: bpy.types.ID, clip: Clip, poses: Mapping[Hashable, Array], paths: Container[str]
) -> Steps[dict[Hashable, Array]]:
    sums: dict[Hashable, Array] = {}
    for path, layered in layers.properties(block, clip).items():
        if path in paths and layered.poses and not layered.is_bare():
            times = layered.key_times()
            posed, detail = (layered.mix.neutral.repeat(len(times), 1) for _ in range(2))
            for index in layered.poses:
                posed[index] = keyed.played(poses[path, index], times)
            for index, curve in layered.detail.items():
                detail[index] = keyed.played(plain(curve), times)
            values = layered.mix.sum(posed, detail)
            sums |= {(path, index): keyed.straight(times, values[index]) for index in layered.poses}
            yield keys.WRITING
    return sums


def changes(block: bpy.types.ID, result: Clip) -> list[Change]:
    """All the user's edits, the earliest first. Pass `result` through `pairing.as_named` first."""
    earlier, latest = split_changes(block, result)
    return [*earlier, latest] if latest else earlier


def split_changes(block: bpy.types.ID, result: Clip) -> tuple[list[Change], Change | None]:
    """The edits that the baseline contains, and what was changed since."""
    stored = _baseline(block, result)
    if stored is None and not results.is_reshaped(result):
        return [], None
    # A result without a stored baseline can only be compared with its source.
    baseline = stored or _Baseline(
        snapshot_of(pairing.as_named(block, results.source_of(result))), Snapshot({}), {}, []
    )
    baseline = _on_timing(baseline, timing.settled(result).body)
    now = snapshot_of(result)
    places: Any = now.keys
    paths = {place: place[0] for place in places}
    # A curve that the user has added is compared with its property's neutral value.
    added = {
        place: _constant(_neutral(*place))
        for place in places
        if place not in baseline.unedited.keys
    }
    unedited = replace(baseline.unedited, keys={**added, **baseline.unedited.keys})
    moves, earlier, sums = timing.moves(result), baseline.changes, baseline.summed.keys
    if stored and (moves or now.span != unedited.span):
        earlier = [change.moved(partial(_time_of, moves), now.span) for change in earlier]
        still, unedited = unedited, _as_moved(unedited, result, now, moves)
        earlier += _bridges(still, unedited, moves)
        sums = _moved_sums(block, result, baseline, unedited, moves)
    latest = between(unedited, now, paths)
    frames = keyed_frames(latest) if latest and stored else ()
    if details := finish(_detail_checksums(result)):
        # Under Layers, compare poses plus detail, on the paths where either has changed.
        touched = {paths[place] for place in latest.after.keys} if latest else set()
        touched |= {path for path in details if details[path] != baseline.details.get(path)}
        paths = {place: path for place, path in paths.items() if path in touched}
        before = replace(unedited, keys={**unedited.keys, **sums})
        posed = {place: now.keys[place] for place in paths}
        # Detail that has not followed moved keys yet is left out on both sides.
        behind = {path for path in details if moves and details[path] == baseline.details.get(path)}
        before = replace(
            before,
            keys={**before.keys, **{p: unedited.keys[p] for p in paths if paths[p] in behind}},
        )
        after = replace(now, keys=posed | dict(summed(block, result, now, touched - behind).keys))
        # A pose that was only added changes nothing in the sum, but it stays a main pose.
        latest = between(before, after, paths) or (
            Change(Snapshot({}), Snapshot({})) if frames else None
        )
    earlier = without_removed_poses(earlier, unedited, now)
    return earlier, latest and replace(latest, frames=frames)


def _time_of(moves: Timing, place: Any) -> TimeMap:
    return moves.of(place and timing.owner_of(place[0]))


def _as_moved(baseline: Snapshot, result: Clip, now: Snapshot, moves: Timing) -> Snapshot:
    """The baseline with its keys moved, copied and trimmed as the result's were."""
    tables, span = {}, now.span
    for curve in (curve for curve in result.curves if keys.points(curve)):
        place = result.path_of(curve), curve.array_index
        frames = now.keys[place][:, keyed.FRAME]
        row_stamps = np.full(len(frames), np.nan)  # an easing has more rows than keys
        row_stamps[np.isin(frames, keys.get(curve, "co")[:, 0])] = stamps.read(curve)
        tables[place] = moved.as_moved(
            baseline.keys[place], now.keys[place], row_stamps, _time_of(moves, place), span
        )
    return replace(now, keys=dict(tables.items()))


def _bridges(baseline: Snapshot, as_moved: Snapshot, moves: Timing) -> list[Change]:
    """Where the timing jumps, the change from the jump to what the keys play across it."""
    before, after = {}, {}
    for place, table in as_moved.keys.items():
        time = _time_of(moves, place)
        if len(bridges := time.bridges()):
            frames = np.unique(np.concatenate([moved.frames_between(*ends) for ends in bridges]))
            before[place] = moved.resampled(baseline.keys[place], time, frames)
            after[place] = keyed.straight(frames, keyed.played(table, frames))
    poses = tuple(np.unique(moves.body.bridges()).tolist())
    return [Change(Snapshot(before), Snapshot(after), poses, is_timing=True)] if after else []


def _moved_sums(
    block: bpy.types.ID, result: Clip, baseline: _Baseline, poses: Snapshot, moves: Timing
) -> dict[Hashable, Array]:
    """The sums of poses and detail on the new timing. A bridge blends the detail of its ends.

    Only the detail is straight between its keys, so the two are resampled apart.
    """
    sums = baseline.summed.keys
    tables: dict[Hashable, Array] = {}
    shared: Any = sums.keys() & poses.keys.keys()
    layered, detail_clip = layers.properties(block, result), detail_of(result)
    for path, group in groupby(sorted(shared), itemgetter(0)):
        places = list(group)
        if not (detail_clip and (mix := layers.mix_of(block, path, is_above(detail_clip)))):
            continue
        time, old_frames = _time_of(moves, places[0]), sums[places[0]][:, keyed.FRAME].astype(float)
        frames = (
            layered[path].key_times().astype(float)
            if path in layered
            else moved.sample_frames(sums[places[0]], time, poses.span)
        )
        shown, is_bridge = time.to_source(frames), time.is_bridge(frames)
        played = partial(_components, places, mix.neutral)
        detail = mix.detail(played(baseline.unedited.keys, old_frames), played(sums, old_frames))
        detail = np.array([np.interp(shown, old_frames, row) for row in detail])
        posed = played(baseline.unedited.keys, shown)
        if is_bridge.any():
            posed[:, is_bridge] = played(poses.keys, frames[is_bridge])
            detail = np.array(
                [np.interp(frames, frames[~is_bridge], r[~is_bridge]) for r in detail]
            )
        values = mix.sum(posed, detail)
        tables |= {place: keyed.straight(frames, values[place[1]]) for place in places}
    return tables


def _components(
    places: list[tuple[str, int]], neutral: Array, tables: Mapping[Hashable, Array], frames: Array
) -> Array:
    """(components, T): what one property's curves play."""
    values = neutral.repeat(len(frames), 1)
    for place in places:
        values[place[1]] = keyed.played(tables[place], frames)
    return values


def remember(
    block: bpy.types.ID, result: Clip, kept: Sequence[Change], packed: Packed | None = None
) -> None:
    """Store a new result's keys, and the changes that it was fitted with."""
    # Assigning the result puts back a root that an earlier one had moved, which changes the pose.
    if not packed or packed.defaults != _in_use(_unkeyed_pose(block), packed.places):
        packed = finish(pack(block, result, kept))
    _write(block, result, EXTRACTED, packed, kept)


def rebase(
    block: bpy.types.ID,
    result: Clip,
    before: Snapshot,
    edits: list[Change],
    times: Timing,
    warp: Timing | None = None,
) -> None:
    """Make the result's keys the baseline, after a tool has fitted them to the motion `before`.

    `edits` are the user's changes up to then, which are kept. The error of the tool's fit is part
    of the new baseline, so it never counts as an edit. `times` is the timing that `before` had,
    and `warp` what the tool has done to it.
    """
    results.set_part_frames(result, results.part_frames(result))
    times = times.then(warp) if warp else times
    results.note_report(result, None if times.body.is_warp else results.report_now(result))
    timing.stamp(result)
    timing.store(result, times)
    stored, now = _baseline(block, result), snapshot_of(result)
    if warp:
        edits = [edit.moved(partial(_time_of, warp), now.span) for edit in edits]
    edits = [*without_removed_poses(edits, before, now), *added_poses(before, now)]
    packed = finish(_pack(block, result, stored.unedited.keys if stored else {}, edits))
    _write(block, result, REFITTED, packed, edits)


def _baseline(block: bpy.types.ID, result: Clip) -> _Baseline | None:
    return _read(block, result, REFITTED) or _read(block, result, EXTRACTED)


def pack(block: bpy.types.ID, result: Clip, kept: Sequence[Change]) -> Steps[Packed]:
    """The long part of `remember`. The result need not be assigned yet, and nothing changes."""
    return _pack(block, result, _unkeyed_pose(block), kept)


def _pack(
    block: bpy.types.ID, result: Clip, defaults: Mapping[Hashable, Array], kept: Sequence[Change]
) -> Steps[Packed]:
    """The result's keys as a baseline, with the edits that they contain.

    `defaults` are the keys to assume for curves that the result lacks. The order of the snapshots
    is: the keys, their sum with the detail, and then each edit's before and after.
    """
    tables: dict[Hashable, Array] = {}
    for curves in keys.in_batches([curve for curve in result.curves if keys.points(curve)]):
        tables |= _by_place(result, curves)
        yield keys.WRITING
    details = yield from _detail_checksums(result)
    sums = yield from _sums(block, result, tables, details)
    edited = [part.keys for change in kept for part in (change.before, change.after)]
    snapshots = [{**defaults, **tables}, sums, *edited]
    pieces = list(batches((table for part in snapshots for table in part.values()), len))
    compressor, compressed = zlib.compressobj(ZLIB_LEVEL), []
    # Column by column, similar numbers lie together and compress better.
    for column, batch in product(range(keyed.WIDTH), pieces):
        numbers = np.concatenate([table[:, column] for table in batch], dtype="<f4")
        compressed.append(compressor.compress(numbers.tobytes()))
        yield keys.WRITING
    return Packed(
        [[(place, len(table)) for place, table in part.items()] for part in snapshots],
        details,
        b"".join([*compressed, compressor.flush()]),
        set(tables),
        _in_use(defaults, tables),
    )


def _in_use(
    defaults: Mapping[Hashable, Array], curves: Container[Hashable]
) -> dict[Hashable, bytes]:
    return {place: table.tobytes() for place, table in defaults.items() if place not in curves}


def _write(
    block: bpy.types.ID, result: Clip, field: str, packed: Packed, kept: Sequence[Change]
) -> None:
    """Store a baseline under `field`. The keys have just been stamped, so none has moved."""
    time_maps = [timing.settled(result).body] * 2
    time_maps += [part.times for change in kept for part in (change.before, change.after)]
    header = {
        "names": naming.note(block, result),
        "details": packed.details,
        "frames": [change.frames for change in kept],
        "is_timing": [change.is_timing for change in kept],
        "takes": [
            {"curves": lengths, "time_map": [times.source.tolist(), times.result.tolist()]}
            for lengths, times in zip(packed.lengths, time_maps, strict=True)
        ],
    }
    edit_state.amend(result, **{field: json.dumps(header), field + "_keys": packed.table})


def _detail_checksums(result: Clip) -> Steps[dict[str, int]]:
    """Checksums of the detail layer by path, so that only what was touched need be summed."""
    checksums: dict[str, int] = {}
    detail = detail_of(result)
    for curve in list(detail.curves) if detail else ():
        path = result.path_of(curve)
        checksums[path] = zlib.crc32(keys.positions(curve).tobytes(), checksums.get(path, 0))
        yield keys.WRITING
    return checksums


def _unkeyed_pose(block: bpy.types.ID) -> dict[Hashable, Array]:
    """The transforms that are not at rest. They are the baseline for first keys."""
    if not isinstance(block, bpy.types.Object):
        return {}
    return {
        (owner.path_from_id(name), index): _constant(value)
        for owner in (block, *(block.pose.bones if block.pose else ()))
        for name, _ in joints.properties(owner)
        for index, value in enumerate(getattr(owner, name))
        if value != _neutral(name, index)
    }


def _neutral(path: str, index: int) -> float:
    """The value of a transform's component at rest: 0 or 1."""
    name = path.rpartition(".")[2]
    return float(name == "scale" or (name, index) in UNIT_COMPONENTS)


def _constant(value: float) -> Array:
    return keyed.straight(np.zeros(1), np.array([value]))


def extracted(block: bpy.types.ID, result: Clip) -> Snapshot | None:
    """The result's keys as extracted, with all its detail. None if they were not stored."""
    if (stored := _read(block, result, EXTRACTED)) is None:
        return None
    return replace(stored.unedited, keys={**stored.unedited.keys, **stored.summed.keys})


def resting(block: bpy.types.ID, result: Clip) -> dict[tuple[str, int], float]:
    """The values that transforms had before the user gave them their first keys."""
    source = pairing.as_named(block, results.source_of(result))
    present, not_by_user = (
        {(clip.path_of(curve), curve.array_index) for curve in clip.curves}
        for clip in (result, source)
    )
    not_by_user |= added_channels.rest_values(block, result).keys()  # keyed by the extraction
    added = [place for place in present - not_by_user if place[0].rpartition(".")[2] in TRANSFORMS]
    is_readable = added and results.report_of(result)
    stored = _read(block, result, EXTRACTED) if is_readable else None
    if stored is None:
        return {}
    # The earliest snapshot that has the curve is from before its first key.
    snapshots = [*(change.before for change in stored.changes), stored.unedited]
    firsts = {
        place: table[0, keyed.VALUE]
        for snapshot in snapshots[::-1]
        for place, table in snapshot.keys.items()
    }
    return {place: float(firsts.get(place, _neutral(*place))) for place in added}


@contextmanager
def released(blocks: Iterable[bpy.types.ID]) -> Iterator[None]:
    """The context in which to replace the blocks' results.

    A transform that only the user had keyed has no curve afterwards. It is put back to its value
    from before those keys, since Blender would leave it at whatever it played last.
    """
    shown = {block: clip for block in blocks if (clip := playing.current(block))}
    rest_values = {b: resting(b, clip) for b, clip in shown.items() if results.is_result(clip)}
    yield
    for block, values in rest_values.items():
        now = playing.current(block)
        for (path, index), value in values.items():
            if now and not now.curves.find(path, index=index):
                with suppress(ValueError):  # the curve of something that is gone
                    block.path_resolve(path)[index] = value
                block.update_tag()


def _read(block: bpy.types.ID, result: Clip, field: str) -> _Baseline | None:
    """The baseline that `_write` stored under `field`, with the bones' present names."""
    state = vars(edit_state.read(result))
    if not state[field]:
        return None
    header = json.loads(state[field])
    table = np.frombuffer(zlib.decompress(state[field + "_keys"]), "<f4").reshape(keyed.WIDTH, -1).T
    followed = naming.renames(block, result, {result: header["names"]})[1]

    def present(path: str) -> str:
        return renamed_path(renamed_path(path, followed), result.renames)

    snapshots, start = [], 0
    for entry in header["takes"]:
        curves: dict[Hashable, Array] = {}
        for (path, component), count in entry["curves"]:
            curves[present(path), component], start = table[start : start + count], start + count
        snapshots.append(Snapshot(curves, TimeMap(*np.array(entry["time_map"]))))
    pairs = zip(snapshots[2::2], snapshots[3::2], map(tuple, header["frames"]), strict=True)
    kept = [Change(*fields) for fields in pairs]
    if "is_timing" in header:
        flags = zip(kept, header["is_timing"], strict=True)
        kept = [replace(change, is_timing=is_timing) for change, is_timing in flags]
    else:
        kept = [_in_frames_of(snapshots[0], change) for change in kept]
    details = {present(path): checksum for path, checksum in header["details"].items()}
    return _Baseline(snapshots[0], snapshots[1], details, kept)


def _on_timing(baseline: _Baseline, times: TimeMap) -> _Baseline:
    """The baseline in the frames that the stamps name. Version 2 retimed keys without a new one."""
    old = baseline.unedited.times
    if not (old or times) or np.array_equal(old.result, times.result):
        return baseline
    unedited, warp = _retimed(baseline.unedited, times), TimeMap(old.result, old.source).then(times)
    edits = [change.moved(lambda _: warp, unedited.span) for change in baseline.changes]
    return _Baseline(unedited, _retimed(baseline.summed, times), baseline.details, edits)


def _retimed(snapshot: Snapshot, times: TimeMap) -> Snapshot:
    """The snapshot on another timing. Both must be warps."""
    if np.array_equal(snapshot.times.result, times.result):
        return snapshot
    warp, tables = TimeMap(snapshot.times.result, snapshot.times.source).then(times), {}
    for place, table in snapshot.keys.items():
        first, last = warp.to_result(table[[0, -1], keyed.FRAME]).tolist()
        frames = moved.sample_frames(table, warp, (np.floor(first), np.ceil(last)))
        tables[place] = moved.resampled(table, warp, frames)
    return Snapshot(tables, times)


def _in_frames_of(baseline: Snapshot, change: Change) -> Change:
    """A change of version 2, where each snapshot had its own timing and `frames` the source's."""
    before, after = (_retimed(part, baseline.times) for part in (change.before, change.after))
    frames = baseline.times.to_result(np.array(change.frames))
    frames = frames.round() if baseline.times else frames
    return Change(before, after, tuple(frames.tolist()))
