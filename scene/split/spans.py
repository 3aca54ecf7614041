"""The timeline's markers: putting ours among the user's, and the spans between them."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import bpy

Mark = tuple[int, str]  # a marker's frame and name

PROPERTY, VERSION = "_keypose_markers", 1
NEAR = 0.5  # seconds, within which a marker of the user's stands for one of ours


@dataclass(frozen=True)
class Span:
    name: str
    start: float
    end: float  # its last frame


def place(scene: bpy.types.Scene, found: Sequence[Mark], reach: Sequence[float]) -> None:
    """Replace our untouched markers between the two frames of `reach`."""
    markers, placed = scene.timeline_markers, _placed(scene)
    untouched = {mark: m for m in cutting(scene) if (mark := (m.frame, m.name)) in placed}
    theirs = [marker.frame for marker in cutting(scene) if marker not in untouched.values()]
    # One that the user has moved or renamed still stands for the boundary that it was put on.
    changed = {_nearest(placed, frame) for frame in theirs if placed} - untouched.keys()
    for mark, marker in list(untouched.items()):
        if min(reach) - 1 < marker.frame < max(reach) + 1:
            markers.remove(untouched.pop(mark))
    near, wanted = NEAR * scene.render.fps / scene.render.fps_base, set(found)
    for frame in {*theirs, *(frame for frame, _ in changed)} if found else ():
        if abs((mark := _nearest(found, frame))[0] - frame) <= near:
            wanted.discard(mark)
    ours = [*untouched, *changed]
    for frame, name in sorted(wanted):
        marker = markers.new(name, frame=frame)
        marker.select = False
        ours.append((marker.frame, marker.name))
    scene[PROPERTY] = json.dumps({"version": VERSION, "markers": sorted(ours)})


def cutting(scene: bpy.types.Scene) -> list[bpy.types.TimelineMarker]:
    """The markers that start a clip, which those that switch the camera do not."""
    return [marker for marker in scene.timeline_markers if not marker.camera]


def between(marks: Iterable[tuple[float, str]], first: float, last: float, name: str) -> list[Span]:
    """From each mark to the frame before the next. What comes before them all gets `name`.

    A single frame is no clip, which leaves out a T-pose in front of the first mark.
    """
    names = {first: name}
    for frame, own in sorted(marks, key=lambda mark: mark[0]):
        if frame < last:
            names[max(frame, first)] = own.strip() or name
    starts = sorted(names)
    ends = [*(start - 1 for start in starts[1:]), last]
    return [Span(names[a], a, b) for a, b in zip(starts, ends, strict=True) if b > a]


def _placed(scene: bpy.types.Scene) -> list[Mark]:
    """Our markers as we left them. Blender 5 lets a marker itself store nothing."""
    stored = json.loads(scene.get(PROPERTY, "{}"))
    return [tuple(mark) for mark in stored["markers"]] if stored.get("version") == VERSION else []


def _nearest(marks: Sequence[Mark], frame: float) -> Mark:
    return min(marks, key=lambda mark: abs(mark[0] - frame))
