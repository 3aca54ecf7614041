"""Move Limb."""

from __future__ import annotations

from typing import TYPE_CHECKING

import bpy
from bpy.app.translations import pgettext_iface
from bpy.props import FloatVectorProperty, StringProperty
from bpy_extras import view3d_utils
from mathutils import Vector, geometry

from ..core.errors import KeyposeError
from ..core.messages import Message
from ..scene.requirements import require_scipy
from ..state.clips import focus, subject_of
from . import dragging
from .base import NAVIGATION_EVENTS, OnSubject
from .dragging import DragInput, Intent
from .falloff import Fading
from .hold import frame_ranges
from .messages import translate
from .pins import current_frame
from .poses import frame_property

if TYPE_CHECKING:
    from ..scene.tools.moving import LimbMover

NEAR = 60  # pixels: how far from a hand or foot a click still takes it
GRAZING = 0.1  # radians: an axis or plane seen at less than this angle cannot be pointed at


class KEYPOSE_OT_move_limb(Fading, OnSubject):
    bl_idname = "keypose.move_limb"
    bl_label = "Move Limb"
    bl_description = (
        "Drag a hand or foot, and its limb follows. A planted one moves with its whole contact"
    )
    bl_options = {"REGISTER", "UNDO"}

    bone: StringProperty(
        name="Bone",
        description="A bone or control of the limb. By default the active one",
        options={"SKIP_SAVE"},
    )
    frame: frame_property(
        "Frame", "The pose's frame, in the action's own time. By default the current one"
    )
    offset: FloatVectorProperty(
        name="Offset",
        description="How far the hand or foot moves, in the world",
        subtype="TRANSLATION",
        options={"SKIP_SAVE"},
    )

    def execute(self, context: bpy.types.Context) -> set[str]:
        self._open(context)
        if not (bone := self.bone or _active_bone(context)):
            return self.refuse("Say which hand or foot to move")
        self._mover.grab(bone)
        return self._finish(context)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        self.use_panel_falloff(context)
        if self.properties.is_property_set("offset") or bpy.app.background:
            return self.execute(context)
        self._region = _viewport(context)
        self._open(context)
        self._drag: DragInput | None = None
        self._is_held = False  # by the mouse button, so that letting go confirms
        # After a shortcut the selected limb follows at once. After a button the mouse is far away.
        is_near = context.region == self._region and event.type not in {"LEFTMOUSE", "RET"}
        selected = _active_bone(context) if is_near else ""
        if bone := self.bone or selected:
            self._grab(context, event, bone)
        elif context.area:
            context.area.header_text_set(pgettext_iface("Drag a hand or foot"))
        return dragging.begin(self, context, "SCROLL_XY")

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if self._drag is None:
            return self._pick(context, event)
        intent = self._drag.read(event)
        if self._is_held and (event.type, event.value) == ("LEFTMOUSE", "RELEASE"):
            self._is_held = False  # after a click without a drag, the limb stays on the mouse
            intent = Intent.CONFIRM if any(self.offset) else Intent.NOTHING
        if intent in (Intent.CANCEL, Intent.CONFIRM):
            self.cancel(context)
            is_moved = intent is Intent.CONFIRM and any(self.offset)
            return self._finish(context) if is_moved else {"CANCELLED"}
        if intent is Intent.RESIZE:
            self.resize(event, max(self._mover.falloffs(None)))
        if intent in (Intent.MOVE, Intent.RESIZE):
            self._follow(context, self._drag)
        return {"PASS_THROUGH" if intent is Intent.NAVIGATE else "RUNNING_MODAL"}

    def cancel(self, context: bpy.types.Context) -> None:
        self._mover.hide()
        dragging.end(context)

    def _open(self, context: bpy.types.Context) -> None:
        require_scipy()
        from ..scene.tools.moving import LimbMover

        obj = focus(context)
        if not self.properties.is_property_set("frame"):
            self.frame = current_frame(obj, context.scene)
        spans = context.scene.keypose.contacts_for(obj)
        self._mover: LimbMover = LimbMover(subject_of(obj), self.frame, spans)

    def _finish(self, context: bpy.types.Context) -> set[str]:
        shortfall, misses = self._mover.move(self.offset, self.reach())
        self.keep_falloff(context)
        if misses:
            text = 'Out of reach: "{}" falls short by up to {} on frames {}'
            where = frame_ranges(focus(context), misses)
            message = Message(text, self._mover.name, _length(context, shortfall), where)
            self.report({"WARNING"}, translate(message))
        return {"FINISHED"}

    def _pick(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        """Wait for a press on a hand or foot."""
        if event.type in {"ESC", "RIGHTMOUSE"} and event.value == "PRESS":
            self.cancel(context)
            return {"CANCELLED"}
        if (event.type, event.value) == ("LEFTMOUSE", "PRESS"):
            region, distances = self._region, {}
            mouse = Vector((event.mouse_x - region.x, event.mouse_y - region.y))
            for name, place in self._mover.places().items():
                if pixel := view3d_utils.location_3d_to_region_2d(region, region.data, place):
                    distances[name] = (pixel - mouse).length / context.preferences.system.ui_scale
            if min(distances.values(), default=NEAR) < NEAR:
                self._is_held = True
                self._grab(context, event, min(distances, key=distances.__getitem__))
        return {"PASS_THROUGH" if event.type.startswith(NAVIGATION_EVENTS) else "RUNNING_MODAL"}

    def _grab(self, context: bpy.types.Context, event: bpy.types.Event, bone: str) -> None:
        self._place, self.bone = Vector(self._mover.grab(bone)), bone
        self._drag = DragInput(event, in_space=True)
        self._follow(context, self._drag)

    def _follow(self, context: bpy.types.Context, drag: DragInput) -> None:
        if drag.typed:
            self.offset = Vector(drag.typed) / context.scene.unit_settings.scale_length
        else:
            start, now = (self._under(pixel, drag.axes) for pixel in (drag.start, drag.pointer))
            self.offset = drag.locked(now - start)
        if self._mover.is_planted:
            state = pgettext_iface("Move the contact of {} by {}")
        else:
            state = pgettext_iface("Move {} by {}")
        state = state.format(self._mover.name, "  ".join(_length(context, x) for x in self.offset))
        try:
            reaches = self._mover.show(self.offset)
        except KeyposeError:
            reaches = False
        if not reaches:
            state = "      ".join([state, pgettext_iface("Out of reach")])
        drag.show(context, state, self.falloff_hint())

    def _under(self, pixel: tuple[float, float], axes: tuple[int, ...]) -> Vector:
        """The point under a pixel: on the locked axis or plane, or else at the limb's depth."""
        region, place = self._region, self._place
        view = region, region.data, (pixel[0] - region.x, pixel[1] - region.y)
        in_view = view3d_utils.region_2d_to_location_3d(*view, place)
        if len(axes) == len(place):
            return in_view
        ray = view3d_utils.region_2d_to_vector_3d(*view)
        # The axis to move along, or the normal of the plane to move in.
        axis = Vector([(index in axes) == (len(axes) == 1) for index in range(3)])
        if len(axes) == 1 and abs(ray.dot(axis)) < 1 - GRAZING**2:
            return geometry.intersect_line_line(place, place + axis, in_view, in_view + ray)[0]
        if len(axes) == 2 and abs(ray.dot(axis)) > GRAZING:
            return geometry.intersect_line_plane(in_view, in_view + ray, place, axis)
        return in_view


def _viewport(context: bpy.types.Context) -> bpy.types.Region:
    """The view that the tool was called in, or else the largest, as from the dope sheet's menu."""
    areas = [area for area in context.screen.areas if area.type == "VIEW_3D"]
    views = [region for area in areas for region in area.regions if region.type == "WINDOW"]
    if not views:
        raise KeyposeError("Open a 3D Viewport to drag the hand or foot in")
    if context.region in views:
        return context.region
    return max(views, key=lambda view: (view in context.area.regions[:], view.width * view.height))


def _active_bone(context: bpy.types.Context) -> str:
    bone = context.active_pose_bone if context.mode == "POSE" else None
    return str(bone.name) if bone and bone in (context.selected_pose_bones or ()) else ""


def _length(context: bpy.types.Context, length: float) -> str:
    units = context.scene.unit_settings
    scaled = round(length * units.scale_length, 4)
    return str(bpy.utils.units.to_string(units.system, "LENGTH", scaled, precision=3))
