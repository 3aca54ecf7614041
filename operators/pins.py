"""Pins: frames that are always key poses, and hold the exact source pose."""

from collections.abc import Iterable

import bpy
from bpy.app.translations import pgettext_rpt

from ..core.errors import KeyposeError
from ..scene.actions.slots import key_range
from ..state import analyses
from ..state.clips import action_frames, clip_of, focus, subject_of
from .base import OnSubject, Task, Work

DECIMALS = 3  # of a frame; Blender's own keys are no more exact


def current_frame(obj: bpy.types.Object, scene: bpy.types.Scene) -> float:
    return round(action_frames(obj, scene.frame_float), DECIMALS)


def in_source(obj: bpy.types.Object, frame: float) -> float:
    """Pins belong to the source, whose frames a retimed result shows at other times."""
    from ..scene import results

    return round(float(results.time_map(clip_of(obj)).to_source(frame)), DECIMALS)


def _inside(obj: bpy.types.Object, frames: Iterable[float]) -> set[float]:
    """Those of the frames that lie within the source's keys, rounded."""
    from ..scene import results

    sources = map(results.source_of, subject_of(obj).clips().values())
    first, last = (round(end, DECIMALS) for end in key_range(sources))
    return {round(frame, DECIMALS) for frame in frames if first <= round(frame, DECIMALS) <= last}


def _add(operator: bpy.types.Operator, obj: bpy.types.Object, frames: set[float]) -> None:
    settings = bpy.context.scene.keypose
    settings.set_pinned(obj, frames.union(settings.pinned(obj)))
    message = pgettext_rpt("Pinned frames: {}. They apply from the next extraction")
    operator.report({"INFO"}, message.format(len(settings.pinned(obj))))


class KEYPOSE_OT_pin_frame(OnSubject):
    bl_idname = "keypose.pin_frame"
    bl_label = "Pin Frame"
    bl_description = "Pin or unpin the current frame. A pinned frame keeps its exact source pose"

    def execute(self, context: bpy.types.Context) -> set[str]:
        obj, settings = focus(context), context.scene.keypose
        frame = in_source(obj, current_frame(obj, context.scene))
        pinned = set(settings.pinned(obj))
        if frame in pinned:
            settings.set_pinned(obj, pinned - {frame})
        elif _inside(obj, [frame]):
            _add(self, obj, {frame})
        else:
            return self.refuse("The current frame is outside the action")
        return {"FINISHED"}


class KEYPOSE_OT_pin_markers(OnSubject):
    bl_idname = "keypose.pin_markers"
    bl_label = "Pin Markers"
    bl_description = "Pin the frames of the timeline's markers"

    def execute(self, context: bpy.types.Context) -> set[str]:
        obj, markers = focus(context), context.scene.timeline_markers
        frames = _inside(
            obj, (in_source(obj, action_frames(obj, marker.frame)) for marker in markers)
        )
        if not frames:
            return self.refuse("No marker lies within the action")
        _add(self, obj, frames)
        return {"FINISHED"}


class KEYPOSE_OT_pin_contacts(Task):
    bl_idname = "keypose.pin_contacts"
    bl_label = "Pin Contacts"
    bl_description = "Pin the frames where a foot or a hand touches down or lifts off"

    def work(self, obj: bpy.types.Object) -> Work:
        from ..core.body.contacts import contact_frames

        options = bpy.context.scene.keypose.options_for(obj)
        analysis = yield from analyses.analyse(obj, options, reuse=self.options.is_invoke)
        frames = _inside(obj, contact_frames(analysis.contacts, analysis.motion.times).tolist())
        if not frames:
            raise KeyposeError("Nothing touches down or lifts off in this clip")
        _add(self, obj, frames)


class KEYPOSE_OT_clear_pins(OnSubject):
    bl_idname = "keypose.clear_pins"
    bl_label = "Clear Pins"
    bl_description = "Unpin every frame of this clip"

    def execute(self, context: bpy.types.Context) -> set[str]:
        context.scene.keypose.set_pinned(focus(context), ())
        return {"FINISHED"}
