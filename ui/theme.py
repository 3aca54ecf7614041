"""Our colours, taken from those parts of the theme that all supported Blenders have."""

from typing import NamedTuple

import bpy

Color = tuple[float, ...]


class Colors(NamedTuple):
    veil: Color
    key_pose: Color
    pin: Color
    error: Color
    before: Color
    after: Color
    source: Color
    paper: Color
    ink: Color


def colors() -> Colors:
    theme = bpy.context.preferences.themes[0]
    view, interface = theme.view_3d, theme.user_interface
    found = Colors(
        veil=theme.dopesheet_editor.space.back,
        key_pose=view.object_active,
        pin=view.bone_pose,
        error=interface.axis_x,
        before=view.before_current_frame,
        after=view.after_current_frame,
        source=view.bone_pose,
        paper=interface.wcol_text.inner,
        ink=interface.wcol_text.text,
    )
    return Colors(*(color[:3] for color in found))
