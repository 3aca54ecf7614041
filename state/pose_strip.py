"""The strip of main poses in the dope sheet: its figures, and which of them stand where."""

from bisect import bisect
from dataclasses import dataclass

import bpy
import numpy as np

from ..core.steps import Array, Steps
from ..scene import results
from ..scene.pictures import storyboard
from . import contact_rows, key_poses, skeletons
from .cache import Cache
from .clips import clip_of

# In pixels, at an interface scale of 1.
TALLEST, LOWEST = 72, 26  # a strip that would be lower is not drawn
PADDING = 3  # around a figure
NARROWEST = 0.2  # of the strip's height: the least that a figure reaches to each side

_shown: Cache[Array] = Cache()


@dataclass(frozen=True, eq=False)
class Figures:
    """A result's main poses, ready to be drawn."""

    frames: Array  # (P,), in the action's time
    ranks: Array  # (P,): lower is better
    sketches: storyboard.Sketches


@dataclass(frozen=True)
class Strip:
    """The figures that are in view. Lengths are in the region's pixels."""

    bottom: float
    top: float
    size: float  # of a sketch's unit
    sketches: storyboard.Sketches
    rows: Array  # which of the sketches are shown
    frames: Array
    centres: Array
    reaches: Array  # to each side of the centre

    def frame_at(self, x: float, y: float) -> float | None:
        """The frame of the figure under this point."""
        frames = self.frames[np.abs(self.centres - x) <= self.reaches]
        return float(frames[0]) if len(frames) and self.bottom <= y < self.top else None


def figures(obj: bpy.types.Object) -> Steps[Figures]:
    """Pose the main poses. Blender may have to play them, so this must not run in a redraw."""
    clip = clip_of(obj)
    frames = key_poses.frames(clip, main_only=True)
    # A pose that the user added has no rank, and so counts as a pin does.
    ranks = {np.float32(pose.frame): pose.rank for pose in key_poses.listed(clip)}
    points = yield from skeletons.bone_ends(obj, clip, frames)
    sketches = yield from storyboard.sketches(obj, frames, points)
    return Figures(frames, np.array([ranks.get(np.float32(at), 0) for at in frames]), sketches)


def band(context: bpy.types.Context, obj: bpy.types.Object) -> tuple[float, float] | None:
    """The strip's bottom and top. None if it is off, has nothing to show or does not fit."""
    clip = clip_of(obj)
    is_wanted = context.scene.keypose.show_pose_strip and obj.type == "ARMATURE"
    if not (is_wanted and results.is_result(clip) and len(key_poses.frames(clip, main_only=True))):
        return None
    scale = context.preferences.system.ui_scale or 1  # it has none without a window
    bottom = contact_rows.top_of_rows(context, obj)
    room = context.region.height - (contact_rows.RULER + contact_rows.SUMMARY_ROW) * scale - bottom
    return (bottom, bottom + min(room, TALLEST * scale)) if room >= LOWEST * scale else None


def layout(
    context: bpy.types.Context, obj: bpy.types.Object, posed: Figures, bottom: float, top: float
) -> Strip:
    region, padding = context.region, PADDING * (context.preferences.system.ui_scale or 1)
    frames = key_poses.frames(clip_of(obj), main_only=True)
    # After an edit, the figures from before stand in until the new ones are ready.
    if len(frames) == len(posed.frames):
        rows = np.arange(len(frames))
    else:
        frames, _, rows = np.intersect1d(frames, posed.frames, return_indices=True)
    size = top - bottom - 2 * padding
    centres = contact_rows.action_to_pixels(region, obj, frames)
    reaches = np.maximum(posed.sketches.reaches[rows], NARROWEST) * size + padding

    # All poses compete, in view or not, so that panning never swaps one figure for another.
    zoom = f"{np.ptp(contact_rows.action_to_pixels(region, obj, np.array([0, 1e4]))):.3g}"
    request = posed, frames.tobytes(), zoom, size
    shown = _shown.fetch((), request, lambda: uncrowded(centres, reaches, posed.ranks[rows]))
    shown = shown[np.abs(centres[shown] - region.width / 2) < region.width / 2 + reaches[shown]]
    columns = (values[shown] for values in (rows, frames, centres, reaches))
    return Strip(bottom, top, size, posed.sketches, *columns)


def uncrowded(centres: Array, reaches: Array, ranks: Array) -> Array:
    """Greedy label placement: in order of rank, each figure is kept if it overlaps none so far."""
    lefts, rights = (centres - reaches).tolist(), (centres + reaches).tolist()
    kept: list[int] = []  # from left to right
    for row in np.argsort(ranks, kind="stable").tolist():
        place = bisect(kept, lefts[row], key=lefts.__getitem__)
        clears_left = place == 0 or rights[kept[place - 1]] <= lefts[row]
        if clears_left and (place == len(kept) or rights[row] <= lefts[kept[place]]):
            kept.insert(place, row)
    return np.array(kept, int)
