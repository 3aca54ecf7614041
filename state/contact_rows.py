"""The rows of contacts under the dope sheet: what they hold, and where they are."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import bpy
import numpy as np

from ..core.errors import KeyposeError
from ..core.spans import Spans
from ..core.steps import Array
from ..scene import results
from ..scene.store import pairing
from ..scene.store.contacts import contacts_of
from . import key_poses
from .cache import Cache
from .clips import action_frames, block_of, clip_of, scene_frames, source_of

# Heights in pixels, at an interface scale of 1.
RULER, SCROLL_BAR, MARKER_BAR = 23, 16, 42
ERROR_STRIP = 40  # with its label
ROW = 11
EDITED_ROW = 16  # while contacts are being edited
THINNEST = 3  # rows that would be thinner are not drawn
SUMMARY_ROW = 22
KEY_ROWS = 2 * SUMMARY_ROW  # left free for Blender's own rows of keys

_spans: Cache[Spans] = Cache()


@dataclass(frozen=True)
class Rows:
    """One row for each bone that has contacts. Heights are in the region's pixels."""

    spans: Spans  # each bone's contacts in the source's frames, from the top row down
    bottom: float  # of the lowest row
    height: float  # of one row

    @property
    def top(self) -> float:
        return self.bottom + self.height * len(self.spans)

    def bottom_of(self, name: str) -> float:
        return self.top - self.height * (1 + list(self.spans).index(name))

    def at(self, y: float) -> str | None:
        """The bone whose row is at this height."""
        if not self.bottom <= y < self.top:
            return None
        return list(self.spans)[-1 - int((y - self.bottom) / self.height)]


def shown(obj: bpy.types.Object, settings: bpy.types.PropertyGroup) -> Spans:
    """The contacts to draw, by bone: those that the user has set, or else those in the report."""
    clip, user_contacts = clip_of(obj), settings.contacts_for(obj)

    def read() -> Spans:
        source = pairing.as_named(block_of(obj), source_of(obj))
        return dict(sorted(contacts_of(results.report_of(clip), source, user_contacts).items()))

    return _spans.fetch((clip.action,), (clip.slot, user_contacts), read)


def rows(context: bpy.types.Context, obj: bpy.types.Object) -> Rows | None:
    """Lay out the rows in the context's dope sheet. None if they are off, empty or do not fit.

    They lie above the error strip. In a low region they cover it, and get thinner.
    """
    settings = context.scene.keypose
    scale = context.preferences.system.ui_scale or 1  # it has none without a window
    if not (settings.show_contacts or settings.edit_contacts):
        return None
    if not (spans := shown(obj, settings)):
        return None
    floor, bottom = _floor_and_error_top(context, obj)
    top = context.region.height / scale - RULER
    height = EDITED_ROW if settings.edit_contacts else ROW
    if top - bottom < KEY_ROWS + height * len(spans):
        reserved = 0 if settings.edit_contacts else SUMMARY_ROW
        bottom, height = floor, min(height, (top - floor - reserved) / len(spans))
    return Rows(spans, bottom * scale, height * scale) if height >= THINNEST else None


def top_of_rows(context: bpy.types.Context, obj: bpy.types.Object) -> float:
    """The height in pixels above the markers, the error strip and the contact rows."""
    top = _floor_and_error_top(context, obj)[1] * (context.preferences.system.ui_scale or 1)
    with suppress(KeyposeError):  # an extraction says what is wrong with the contacts
        if laid_out := rows(context, obj):
            return max(top, laid_out.top)
    return top


def _floor_and_error_top(context: bpy.types.Context, obj: bpy.types.Object) -> tuple[float, float]:
    has_markers = context.space_data.show_markers and context.scene.timeline_markers
    has_error = context.scene.keypose.show_error and key_poses.report(clip_of(obj))
    floor = MARKER_BAR if has_markers else SCROLL_BAR
    return floor, floor + ERROR_STRIP * bool(has_error)


def as_played(obj: bpy.types.Object, spans: Iterable[Sequence[float]]) -> Array:
    """(n, 2): the action's frames that show these spans of the source, pasted copies included."""
    clip = clip_of(obj)
    time = key_poses.time_map(clip)
    ends = np.reshape([copy for span in spans for copy in time.spans(*span)], (-1, 2))
    if key_poses.report(clip):
        first, last = key_poses.span(clip.action)
        ends = ends[(ends[:, 1] >= first) & (ends[:, 0] <= last)].clip(first, last)
    return ends


def to_pixels(region: bpy.types.Region, obj: bpy.types.Object, frames: Array) -> Array:
    """The x in the region at which these source frames play, after retiming and NLA strips."""
    return action_to_pixels(region, obj, key_poses.time_map(clip_of(obj)).to_result(frames))


def action_to_pixels(region: bpy.types.Region, obj: bpy.types.Object, frames: Array) -> Array:
    """The x in the region at which these frames of the action play."""
    left, right = _view(region)
    origin = scene_frames(obj, 0)
    in_scene = origin + frames * (scene_frames(obj, 1) - origin)
    return np.asarray((in_scene - left) / (right - left) * region.width)


def to_frame(region: bpy.types.Region, obj: bpy.types.Object, x: float) -> float:
    """The source frame at an x in the region. The inverse of `to_pixels`."""
    result_frame = action_frames(obj, region.view2d.region_to_view(x, 0)[0])
    return float(key_poses.time_map(clip_of(obj)).to_source(result_frame))


def _view(region: bpy.types.Region) -> list[float]:
    """The scene frames at the region's left and right edges."""
    return [region.view2d.region_to_view(x, 0)[0] for x in (0, region.width)]
