"""The user's own contacts: finding them, and changing them with the mouse."""

from dataclasses import replace

import bpy

from ..core.errors import KeyposeError
from ..core.spans import by_bone, parse_spans
from ..scene.actions.slots import key_range
from ..state import analyses, status
from ..state.clips import focus, obstacle, source_of
from .base import OnSubject, Task, Work

KEY_MODES = {"DOPESHEET", "ACTION", "TIMELINE"}  # the dope sheet's modes that show the overlays
GRIP = 5  # pixels around a contact's end, at an interface scale of 1


class KEYPOSE_OT_find_contacts(Task):
    bl_idname = "keypose.find_contacts"
    bl_label = "Find Contacts"
    bl_description = "Fill the rows under the dope sheet with the contacts that the capture shows"

    def work(self, obj: bpy.types.Object) -> Work:
        from ..core.body.contacts import touching_limbs

        settings = bpy.context.scene.keypose
        options = replace(settings.options_for(obj), contacts="", keep_edits=False)
        options = replace(options, frame_start=None, frame_end=None, lock_feet=True)
        analysis = yield from analyses.analyse(obj, options, reuse=self.options.is_invoke)
        names = analysis.motion.rig.names
        spans = by_bone(
            (names[contact.joint], contact.start, contact.end) for contact in analysis.contacts
        )
        if not (limbs := touching_limbs(analysis.motion.rig, analysis.contacts)):
            raise KeyposeError("Nothing touches down or lifts off in this clip")
        settings.set_contacts(obj, {names[limb]: spans.get(names[limb], []) for limb in limbs})
        settings.edit_contacts = True


class KEYPOSE_OT_clear_contacts(OnSubject):
    bl_idname = "keypose.clear_contacts"
    bl_label = "Forget Your Contacts"
    bl_description = "Let the next extraction find this clip's contacts by itself"

    def execute(self, context: bpy.types.Context) -> set[str]:
        context.scene.keypose.set_contacts(focus(context), {})
        return {"FINISHED"}


class KEYPOSE_OT_drag_contact(bpy.types.Operator):
    """Edits the contact rows under the dope sheet. Clicks elsewhere pass through to Blender."""

    bl_idname = "keypose.drag_contact"
    bl_label = "Change Contact"
    bl_description = "Drag a contact or its end, drag in a gap to add one, or Ctrl-click to delete"
    bl_options = {"UNDO", "INTERNAL"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if not context.scene.keypose.edit_contacts or status.now.running:
            return False
        shows_keys = getattr(context.space_data, "mode", "") in KEY_MODES
        return shows_keys and not obstacle(obj := focus(context)) and obj.visible_get()

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        import numpy as np

        from ..state import contact_rows

        obj, region, x = focus(context), context.region, event.mouse_region_x
        try:
            rows = contact_rows.rows(context, obj)
        except KeyposeError:
            rows = None
        if not rows or (name := rows.at(event.mouse_region_y)) is None:
            return {"PASS_THROUGH"}
        self._bone, self._all_rows = name, parse_spans(context.scene.keypose.contacts_for(obj))
        self._old_spans, self._other_spans = rows.spans[name], list(rows.spans[name])
        self._grabbed_frame = contact_rows.to_frame(region, obj, x)
        self._limits = key_range([source_of(obj)])

        # (contacts, 2): pixels from the mouse to each start and end. Their signs differ inside.
        offsets = contact_rows.to_pixels(region, obj, np.reshape(self._other_spans, (-1, 2))) - x
        inside, distances = offsets.prod(1) <= 0, np.abs(offsets)
        grip = GRIP * context.preferences.system.ui_scale
        # `_moving` says whether the start and the end follow the mouse. A gap starts a new contact.
        self._span, self._moving = (round(self._grabbed_frame, 0),) * 2, (False, True)
        if inside.any() or (distances <= grip).any():
            index = int(inside.argmax() if inside.any() else distances.min(1).argmin())
            self._span = self._other_spans.pop(index)
            # Away from both ends, or in the middle third of a short contact, all of it moves.
            if inside[index] and distances[index].min() > min(grip, distances[index].sum() / 3):
                self._moving = True, True
            elif distances[index].argmin() == 0:
                self._moving = True, False
        if event.ctrl:
            return self._set(context, self._other_spans)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        from ..state import contact_rows

        if event.type in {"ESC", "RIGHTMOUSE"}:
            return self._set(context, self._old_spans)
        frame = contact_rows.to_frame(context.region, focus(context), event.mouse_region_x)
        step, (first, last) = round(frame - self._grabbed_frame), self._limits
        start, end = sorted(
            min(max(at + step * moves, first), last)
            for at, moves in zip(self._span, self._moving, strict=True)
        )
        dragged = [*self._other_spans, (start, end)] if start < end else self._other_spans
        outcome = self._set(context, dragged if step else self._old_spans)
        is_over = event.type == "LEFTMOUSE" and event.value == "RELEASE"
        return outcome if is_over else {"RUNNING_MODAL"}

    def _set(self, context: bpy.types.Context, spans: list[tuple[float, float]]) -> set[str]:
        """Store the row's spans. Returns CANCELLED if nothing changed, so there is no undo step."""
        changed = {self._bone: spans} if sorted(spans) != sorted(self._old_spans) else {}
        context.scene.keypose.set_contacts(focus(context), self._all_rows | changed)
        status.redraw("WINDOW", "UI")
        return {"FINISHED" if changed else "CANCELLED"}
