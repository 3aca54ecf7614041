"""Lists what the open file holds: its animated subjects, their clips and its linked libraries."""

from dataclasses import replace

import bpy

from .. import results, subjects
from ..actions import Clip, Clips, clips, held_by, playing, stack
from ..actions.playing import holders
from ..subjects.armature import Armature
from ..subjects.subject import Subject
from . import cuts, records


def broken_links() -> list[str]:
    """A sentence for each library that fails to give something that may be a rig or its motion."""
    data = bpy.data
    linked = (*data.collections, *data.objects, *data.armatures, *data.actions)
    lost = {block.library.filepath: block.name for block in linked if block.is_missing}
    return [
        f'The linked library "{path}" is missing, or no longer has "{name}"'
        for path, name in lost.items()
    ]


def libraries() -> list[str]:
    """The linked files that bear on the motion. Relative paths start in the file's folder."""
    data = bpy.data
    linked = (*data.collections, *data.objects, *data.armatures, *data.meshes, *data.actions)
    return sorted({block.library.filepath.removeprefix("//") for block in linked if block.library})


def armatures() -> list[bpy.types.Object]:
    return [obj for obj in bpy.data.objects if obj.type == "ARMATURE" and obj.users_scene]


def takes() -> list[tuple[Subject, Clips]]:
    """Every subject with each set of clips that it has. Armatures come first."""
    all_takes: list[tuple[Subject, Clips]] = [
        (Armature(obj, (obj,)), {obj: clip}) for obj, clip in animations()
    ]
    objects = (obj for obj in bpy.data.objects if obj.users_scene and obj.type != "ARMATURE")
    for subject in subjects.distinct(s for obj in objects for s in subjects.of(obj)):
        for take in _takes_of(subject):
            animated = replace(subject, blocks=tuple(take))
            if animated.channels(take):
                all_takes.append((animated, take))
    return all_takes


def takes_for(subject: Subject) -> list[Clips]:
    """The subject's clips, and for an armature those that fit it and that no other one holds."""
    if not subject.is_skeleton:
        return _takes_of(subject)
    obj, rigs = subject.obj, armatures()
    held = {rig: list(filter(None, map(held_by, holders(rig)))) for rig in (*rigs, obj)}
    taken = {cuts.whole(results.source_of(clip)) for rig in held for clip in held[rig]}
    loose = (clip for action in _sources() for clip in clips(action))
    fitting = [clip for clip in loose if cuts.whole(clip) not in taken and _fits(obj, rigs, clip)]
    playing_first = filter(None, [playing.current(obj), *held[obj], *fitting])
    return [
        {obj: clip} for clip in playing_first if clip.curves and not stack.is_detail(clip.action)
    ]


def _fits(obj: bpy.types.Object, rigs: list[bpy.types.Object], clip: Clip) -> bool:
    """Whether the armature has most of the clip's bones, and no other suits it better."""
    paths = (curve.data_path for curve in clip.curves)
    bones = {path.partition('"]')[0] for path in paths if path.startswith("pose.bones")}
    has_most = 2 * _fit(obj, clip)[0] > len(bones)
    return has_most and _best_fit([obj, *rigs], clip) == obj


def _takes_of(subject: Subject) -> list[Clips]:
    """The clips that play, then those in the NLA, where tracks of one name play together."""
    by_track: dict[tuple[str, int] | None, Clips] = {None: subject.clips()}
    for block in subject.blocks:
        seen = {results.source_of(clip) for clip in [playing.current(block)] if clip}
        for track in block.animation_data.nla_tracks:
            for place, clip in enumerate(map(held_by, track.strips)):
                if clip and stack.is_detail(clip.action):
                    continue
                if clip and clip.curves and results.source_of(clip) not in seen:
                    seen.add(results.source_of(clip))
                    by_track.setdefault((track.name, place), {})[block] = clip
    return list(filter(None, by_track.values()))


def animations(rigs: list[bpy.types.Object] | None = None) -> list[tuple[bpy.types.Object, Clip]]:
    """Every clip with an armature that it is for. A source and its results count once."""
    rigs = armatures() if rigs is None else rigs
    by_source: dict[tuple[bpy.types.Object, Clip], Clip] = {}
    for obj in rigs:
        for clip in filter(None, map(held_by, holders(obj))):
            if clip.curves:
                by_source.setdefault((obj, results.source_of(clip)), clip)
    taken = {source for _, source in by_source}
    for action in _sources():
        for clip in clips(action):
            if clip not in taken and (obj := _best_fit(rigs, clip)):
                by_source[obj, clip] = clip
    return [(obj, clip) for (obj, _), clip in by_source.items()]


def unfitting() -> list[str]:
    """The names of the actions with bone curves that no armature holds, or has the bones for."""
    placed = {results.source_of(clip) for _, clip in animations()}
    return [
        action.name
        for action in _sources()
        if any(clip not in placed and _has_bone_curves(clip) for clip in clips(action))
    ]


def unassigned() -> list[str]:
    """The names of the other actions that nothing holds, so that it is unknown what they move."""
    return [
        action.name
        for action in _sources()
        if action.users == action.use_fake_user
        and any(clip.curves for clip in clips(action, None))
        and not any(map(_has_bone_curves, clips(action)))
    ]


def _sources() -> list[bpy.types.Action]:
    return [a for a in bpy.data.actions if not (records.results_in(a) or stack.is_detail(a))]


def _has_bone_curves(clip: Clip) -> bool:
    return any(curve.data_path.startswith("pose.bones") for curve in clip.curves)


def _best_fit(rigs: list[bpy.types.Object], clip: Clip) -> bpy.types.Object | None:
    """The first armature with the most of the clip's bones."""
    fits = {obj: _fit(obj, clip) for obj in rigs if obj.pose}
    return max((obj for obj in fits if fits[obj][0]), key=fits.__getitem__, default=None)


def _fit(obj: bpy.types.Object, clip: Clip) -> tuple[int, bool]:
    """How many of the clip's bones the armature has, and whether FBX named the action after it."""
    animated = {curve.data_path.rpartition(".")[0] for curve in clip.curves}
    shared = sum(bone.path_from_id() in animated for bone in obj.pose.bones)
    return shared, clip.action.name.startswith(obj.name + "|")
