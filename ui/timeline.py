"""The overlay of the dope sheet and the timeline: key poses, figures, pins, contacts and error."""

from contextlib import suppress
from typing import Any

import blf
import bpy
import gpu
import numpy as np
from bpy.app.translations import pgettext_iface
from gpu_extras.batch import batch_for_shader

from ..core.edit.departure import Departure
from ..core.errors import KeyposeError
from ..core.model.motion import SAME_FRAME
from ..core.model.report import Report
from ..core.steps import Array
from ..operators import edit_watch, pose_strip
from ..operators.pins import current_frame
from ..scene import results
from ..state import contact_rows, key_poses, limb_names, status
from ..state.clips import action_frames, clip_of, focus
from ..state.contact_rows import MARKER_BAR, RULER, SCROLL_BAR
from ..state.pose_strip import Strip
from . import figures, theme
from .columns import Columns, runs

# In pixels at an interface scale of 1.
KEY_RADIUS, TICK, MAIN_TICK, STRIP = 6, 5, 11, 22
LABEL_SIZE, LOWEST_NAMED_ROW = 10, 9
BACKING = 0.6  # the opacity behind a figure or a row's name
BESIDE_CHANGE = 0.35  # of the strip's height, for the fit's error


def draw(context: bpy.types.Context) -> None:
    obj, settings, canvas = focus(context), context.scene.keypose, Canvas(context)
    clip = clip_of(obj)
    is_result, preview = results.is_result(clip), status.now.preview
    gpu.state.blend_set("ALPHA")
    if preview is not None:
        canvas.key_poses(
            preview, status.now.preview_main, key_poses.span(clip.action), estimated=True
        )
    elif is_result and settings.show_key_poses:
        main = key_poses.frames(clip, main_only=True)
        canvas.key_poses(key_poses.frames(clip), main, key_poses.span(clip.action))
    rows = None
    with suppress(KeyposeError):  # an extraction says what is wrong with the contacts
        rows = contact_rows.rows(context, obj)
    is_covered = rows and settings.edit_contacts and rows.bottom <= canvas.floor + 1
    shows_error = preview is None and settings.show_error and not is_covered
    if shows_error and (report := key_poses.report(clip)):
        canvas.error_strip(report, edit_watch.change(obj))
    with suppress(KeyposeError):  # the panel says what is wrong with the pins
        canvas.pins(key_poses.time_map(clip).to_result(np.array(settings.pinned(obj))))
    if settings.use_range:
        values = settings.values_for(obj)
        canvas.frame_range(values["frame_start"], values["frame_end"])
    if rows:
        canvas.contacts(rows, context.region, obj, settings.edit_contacts)
    if preview is None and (strip := pose_strip.strip(context)):
        is_playing = context.screen.is_animation_playing
        canvas.pose_strip(strip, None if is_playing else current_frame(obj, context.scene))
    gpu.state.blend_set("NONE")


class Canvas:
    """The editor's main region, between its ruler and its markers, in the clip's own time."""

    def __init__(self, context: bpy.types.Context) -> None:
        region, self.scale = context.region, context.preferences.system.ui_scale
        ends = (region.view2d.region_to_view(x, 0)[0] for x in (0, region.width))
        left, right = (action_frames(focus(context), end) for end in ends)
        self.columns, self.colors = Columns(left, right, region.width), theme.colors()
        has_markers = context.space_data.show_markers and context.scene.timeline_markers
        self.top = region.height - round(RULER * self.scale)
        self.bottom = round(MARKER_BAR * self.scale) if has_markers else 0
        self.floor = max(self.bottom, round(SCROLL_BAR * self.scale))

    def key_poses(
        self, frames: Array, main: Array, span: tuple[float, float], estimated: bool = False
    ) -> None:
        """Main poses are bright columns. Breakdowns get a short mark and a thinner veil."""
        # Openings narrow as key poses crowd together, so that some grey is left between them.
        radius = max(min(self.columns.spacing(frames) / 4, KEY_RADIUS * self.scale), 0.5)
        opening = self.columns.near(frames, radius) > 0
        clip = self.columns.between(*span, margin=KEY_RADIUS * self.scale)
        self._fill(clip if estimated else clip & ~opening, self.colors.veil, 0.72)
        bright = self.columns.near(main, radius) > 0
        self._fill(opening & ~bright, self.colors.veil, 0.3)
        self._fill(bright, self.colors.key_pose, 0.1)
        self._fill(self.columns.near(main, 0.5) > 0, self.colors.key_pose, 0.6 + 0.25 * estimated)
        for marked, width, height in ((frames, 1, TICK), (main, 2.5, MAIN_TICK)):
            ticks = self.columns.near(marked, np.clip(width * self.scale, 0.5, radius)) > 0
            self._fill(ticks, self.colors.key_pose, 1, self.top - height * self.scale)

    def pins(self, frames: Array) -> None:
        if len(frames):
            self._fill(self.columns.near(frames, self.scale) > 0, self.colors.pin, 0.7)
            heads = self.columns.near(frames, (KEY_RADIUS - 2) * self.scale) > 0
            self._fill(heads, self.colors.pin, 1, self.top - TICK * self.scale)

    def contacts(
        self, rows: contact_rows.Rows, region: bpy.types.Region, obj: bpy.types.Object, edited: bool
    ) -> None:
        """While they take clicks, the rows hide what is behind them."""
        whole = np.array([0]), np.array([region.width])
        if edited:
            _rectangles(*whole, rows.bottom, rows.top, self.colors.paper, 1)
        limbs = limb_names.of(obj, tuple(rows.spans))
        for name, spans in rows.spans.items():
            played = contact_rows.as_played(obj, spans)
            ends = np.sort(contact_rows.action_to_pixels(region, obj, played))
            left, right = ends[(ends[:, 1] >= 0) & (ends[:, 0] <= region.width)].T
            bottom, top = rows.bottom_of(name) + 1, rows.bottom_of(name) + rows.height - 1
            _rectangles(left, np.maximum(right, left + 1), bottom, top, self.colors.contact, 0.55)
            if edited:
                grips = np.append(left, right - 2 * self.scale)
                _rectangles(grips, grips + 2 * self.scale, bottom, top, self.colors.contact, 1)
                _rectangles(*whole, top, top + 1, self.colors.ink, 0.15)
            if edited or rows.height >= LOWEST_NAMED_ROW * self.scale:
                label = pgettext_iface(limbs[name]) if name in limbs else name
                blf.size(0, LABEL_SIZE * self.scale)
                end = np.array([blf.dimensions(0, label)[0] + 12 * self.scale])
                _rectangles(whole[0], end, bottom - 1, top + 1, self.colors.veil, BACKING)
                baseline = (bottom + top) / 2 - 3.5 * self.scale
                self._labels([(label, self.colors.ink)], 6 * self.scale, baseline)

    def pose_strip(self, strip: Strip, now: float | None) -> None:
        """Keys show through the figures' backing. The figure on the frame `now` gets a box."""
        left, right = strip.centres - strip.reaches, strip.centres + strip.reaches
        _rectangles(left, right, strip.bottom, strip.top, self.colors.veil, BACKING)
        if now is not None:
            is_current = np.abs(strip.frames - now) < SAME_FRAME
            left, right, edge = left[is_current], right[is_current], 2 * self.scale
            _rectangles(left, right, strip.bottom, strip.top, self.colors.ink, 0.18)
            for bottom in (strip.bottom, strip.top - edge):
                _rectangles(left, right, bottom, bottom + edge, self.colors.key_pose, 1)
        figures.draw(strip, self.colors, self.scale)

    def frame_range(self, start: float, end: float) -> None:
        bottom = self.top - TICK * self.scale
        self._fill(self.columns.between(start, end), self.colors.ink, 0.4, bottom)

    def error_strip(self, report: Report, change: Departure | None = None) -> None:
        """Draw the fit's error, in front of the user's edits. Each has its own scale."""
        height = min(STRIP * self.scale, self.top - self.floor - 24 * self.scale)
        ceiling = max([report.tolerance or 0, *report.errors])
        if height < 4 or not (ceiling or change) or not report.errors:
            return
        frames, errors = np.array(report.error_frames), np.array(report.errors)
        ends = np.concatenate([frames, change.frames]) if change else frames
        covered, top = self.columns.between(ends.min(), ends.max()), self.floor + height
        if not covered.any():
            return
        x = np.flatnonzero(covered)
        _rectangles(*runs(covered), self.floor, top, self.colors.veil, 0.85)
        text = pgettext_iface("Error, up to the limits for {} %").format(f"{ceiling:.3g}")
        shares, labels = errors / (ceiling or 1), [(text, self.colors.ink)]
        if change:
            heights = self.columns.peaks(change.frames, change.amounts)[x] / change.worst * height
            _rectangles(x, x + 1, self.floor, self.floor + heights, self.colors.change, 0.9)
            shares *= BESIDE_CHANGE
            edits = pgettext_iface("Your edits, up to {} %").format(f"{change.worst:.3g}")
            fit = pgettext_iface("Fit error, up to the limits for {} %").format(f"{ceiling:.3g}")
            labels = [(edits, self.colors.change), (fit, self.colors.error)][: 1 + bool(ceiling)]
        heights = self.columns.peaks(frames, shares)[x] * height
        _rectangles(x, x + 1, self.floor, self.floor + heights, self.colors.error, 0.7)
        _rectangles(*runs(covered), top, top + 1, self.colors.ink, 0.3)
        if height > 12 * self.scale:
            self._labels(labels, x[0] + 4 * self.scale, top + 4 * self.scale)

    def _labels(self, labels: list[tuple[str, theme.Color]], x: float, y: float) -> None:
        blf.size(0, LABEL_SIZE * self.scale)
        for text, color in labels:
            blf.color(0, *np.mean([color, self.colors.ink], 0), 0.9)
            blf.position(0, x, y, 0)
            blf.draw(0, text)
            x += blf.dimensions(0, text)[0] + 12 * self.scale
        gpu.state.blend_set("ALPHA")  # drawing text turns it off

    def _fill(
        self, columns: Array, color: theme.Color, alpha: float, bottom: float | None = None
    ) -> None:
        bottom = self.bottom if bottom is None else bottom
        _rectangles(*runs(columns), bottom, self.top, color, alpha)


def _rectangles(
    left: Array, right: Array, bottom: Any, top: Any, color: theme.Color, alpha: float
) -> None:
    if not len(left):
        return
    corners = np.empty((6, 2, len(left)), np.float32)
    corners[[0, 2, 3], 0], corners[[1, 4, 5], 0] = left, right
    corners[[0, 1, 4], 1], corners[[2, 3, 5], 1] = bottom, top
    shader = gpu.shader.from_builtin("UNIFORM_COLOR")
    shader.uniform_float("color", (*color, alpha))
    positions = np.ascontiguousarray(corners.transpose(2, 0, 1)).reshape(-1, 2)
    batch_for_shader(shader, "TRIS", {"pos": positions}).draw(shader)
