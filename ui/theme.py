"""Our colours, taken from the theme."""

from typing import NamedTuple

import bpy

Color = tuple[float, ...]


class Colors(NamedTuple):
    veil: Color
    key_pose: Color
    pin: Color
    contact: Color
    error: Color
    change: Color
    before: Color
    after: Color
    source: Color
    paper: Color
    ink: Color
    left: Color
    right: Color


def colors() -> Colors:
    theme = bpy.context.preferences.themes[0]
    view, interface = theme.view_3d, theme.user_interface
    themed = Colors(
        veil=theme.dopesheet_editor.space.back,
        key_pose=view.object_active,
        pin=view.bone_pose,
        contact=interface.axis_y,
        error=interface.axis_x,
        change=interface.axis_z,
        # Blender 4.2 has no colours for these two, which are red and green in later ones.
        before=getattr(view, "before_current_frame", interface.axis_x),
        after=getattr(view, "after_current_frame", interface.axis_y),
        source=view.bone_pose,
        paper=interface.wcol_text.inner,
        ink=interface.wcol_text.text,
        left=view.bone_pose,
        right=view.object_active,
    )
    return Colors(*(color[:3] for color in themed))
