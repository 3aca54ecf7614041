"""The timeline's markers: putting ours among the user's, and the spans between them."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import bpy
import numpy as np

from ...core.model.motion import as_frames

Mark = tuple[int, str]  # a marker's frame and name

PROPERTY, VERSION = "_keypose_markers", 1
NEAR = 0.5  # seconds: a user's marker this near to one of ours replaces it


@dataclass(frozen=True)
class Span:
    name: str
    start: float
    end: float  # its last frame

    @property
    def frames(self) -> list[float]:
        """Its first and last frame, as reports give them."""
        return as_frames(np.round([self.start, self.end], 2))


def place(scene: bpy.types.Scene, marks: Sequence[Mark], frame_range: Sequence[float]) -> None:
    """Replace our untouched markers within the frame range by `marks`.

    A mark is left out if one of the user's markers is near it.
    """
    markers, placed = scene.timeline_markers, _placed(scene)
    untouched = {
        mark: marker for marker in cutting(scene) if (mark := (marker.frame, marker.name)) in placed
    }
    user_frames = [marker.frame for marker in cutting(scene) if marker not in untouched.values()]
    # One that the user has moved or renamed still stands for the boundary that it was put on.
    changed = {_nearest(placed, frame) for frame in user_frames if placed} - untouched.keys()
    for mark, marker in list(untouched.items()):
        if min(frame_range) - 1 < marker.frame < max(frame_range) + 1:
            markers.remove(untouched.pop(mark))
    near, wanted = NEAR * scene.render.fps / scene.render.fps_base, set(marks)
    for frame in {*user_frames, *(frame for frame, _ in changed)} if marks else ():
        if abs((mark := _nearest(marks, frame))[0] - frame) <= near:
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
    for frame, label in sorted(marks, key=lambda mark: mark[0]):
        if frame < last:
            names[max(frame, first)] = label.strip() or name
    starts = sorted(names)
    ends = [*(start - 1 for start in starts[1:]), last]
    return [
        Span(names[start], start, end)
        for start, end in zip(starts, ends, strict=True)
        if end > start
    ]


def _placed(scene: bpy.types.Scene) -> list[Mark]:
    """Our markers as we left them. The scene stores them, since in Blender 5 a marker cannot."""
    stored = json.loads(scene.get(PROPERTY, "{}"))
    return [tuple(mark) for mark in stored["markers"]] if stored.get("version") == VERSION else []


def _nearest(marks: Sequence[Mark], frame: float) -> Mark:
    return min(marks, key=lambda mark: abs(mark[0] - frame))
