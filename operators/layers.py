"""The Detail slider of a layered result, and the operators that set, restore and flatten it."""

from typing import Any

import bpy

from ..core.errors import KeyposeError
from ..core.options import MIN_TOLERANCE, OPTIONS
from ..scene.actions import is_selected, stack
from ..state.clips import clip_of, focus, obstacle, subject_of
from .base import OnSubject, Task, Work
from .extract import tell
from .messages import CONTEXT

AMOUNT: dict[str, Any] = {
    "name": "Detail",
    "description": "How much of the capture's detail plays over the poses",
    "min": 0,
    "max": 1,
    "default": 1,
    "subtype": "FACTOR",
}
SELECTED_ONLY: dict[str, Any] = {
    "name": "Only Selected Bones",
    "description": "Change the detail of the selected bones only",
}


def _bones(obj: bpy.types.Object, selected_only: bool) -> set[str] | None:
    """The selected bones' names, or None for the whole character."""
    if not (selected_only and obj.pose):
        return None
    return {bone.name for bone in obj.pose.bones if is_selected(bone)}


def _set_amount(obj: bpy.types.Object, amount: float, selected_only: bool) -> None:
    from ..scene import results
    from ..scene.store import characters, layers

    bones = _bones(obj, selected_only)
    subjects = characters.whole(obj) if bones is None else [subject_of(obj)]
    clips = {block: clip for subject in subjects for block, clip in subject.clips().items()}
    results.check_local(*layers.details(clips).values())
    for block, clip in clips.items():
        layers.set_amount(block, clip, amount, bones)
        clip.action.update_tag()  # the caches are keyed on the poses' action


def _slider_value(slider: Any) -> float:
    """The mean amount of detail on the curves that the slider controls."""
    from ..scene.store import layers

    obj = focus(bpy.context)
    if obstacle(obj):
        return 1
    amounts = layers.amounts(clip_of(obj), _bones(obj, slider.selected_only))
    return sum(amounts) / len(amounts) if amounts else 1


def _on_slider_drag(slider: Any, amount: float) -> None:
    if not obstacle(obj := focus(bpy.context)):
        _set_amount(obj, amount, slider.selected_only)


class KeyposeDetail(bpy.types.PropertyGroup):
    """The amount is read from the curves, so it follows undo and the selection."""

    amount: bpy.props.FloatProperty(**AMOUNT, get=_slider_value, set=_on_slider_drag, options=set())
    selected_only: bpy.props.BoolProperty(**SELECTED_ONLY, options=set())


def _check_layered(obj: bpy.types.Object) -> None:
    if stack.detail_of(clip_of(obj)) is None:
        raise KeyposeError("Switch Layers on, and extract again")


class OnLayers(OnSubject):
    """An operator that needs a layered result. Subclasses implement `change`."""

    bl_options = {"REGISTER", "UNDO"}

    def execute(self, context: bpy.types.Context) -> set[str]:
        obj = focus(context)
        _check_layered(obj)
        self.change(obj)
        return {"FINISHED"}

    def change(self, obj: bpy.types.Object) -> None:
        raise NotImplementedError


class KEYPOSE_OT_set_detail(OnLayers):
    bl_idname = "keypose.set_detail"
    bl_label = "Set Detail"
    bl_description = AMOUNT["description"]

    amount: bpy.props.FloatProperty(**AMOUNT)
    selected_only: bpy.props.BoolProperty(**SELECTED_ONLY)

    def change(self, obj: bpy.types.Object) -> None:
        if _bones(obj, self.selected_only) == set():
            raise KeyposeError("No bone is selected")
        _set_amount(obj, self.amount, self.selected_only)


class KEYPOSE_OT_restore_detail(OnLayers):
    bl_idname = "keypose.restore_detail"
    bl_label = "Restore Detail"
    bl_description = "Put the detail layer back into the NLA, in step with the poses"

    def change(self, obj: bpy.types.Object) -> None:
        from ..scene.tools import switching

        for block, clip in subject_of(obj).clips().items():
            switching.show(block, clip)


class KEYPOSE_OT_flatten(Task):
    bl_idname = "keypose.flatten"
    bl_label = "Flatten"
    bl_translation_context = CONTEXT
    bl_description = "Merge the poses and the detail into one action, within the tolerance"
    bl_options = {"REGISTER", "UNDO"}

    tolerance: bpy.props.FloatProperty(
        name="Tolerance",
        description=OPTIONS["tolerance"].description,
        default=OPTIONS["tolerance"].default,
        min=MIN_TOLERANCE,
    )

    def work(self, obj: bpy.types.Object) -> Work:
        from ..scene.store import characters
        from ..scene.tools.flattening import flatten

        _check_layered(obj)
        for report in (yield from flatten(characters.whole(obj), self.tolerance)):
            tell(self, report)
