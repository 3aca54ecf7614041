"""Move, copy and delete keys, as in the dope sheet."""

import bpy
import numpy as np
from playback import curves_of, go_to


def move(holder, by, first=-np.inf, last=np.inf, bone=""):
    for curve in curves_of(holder):
        for key in curve.keyframe_points if bone in curve.data_path else ():
            if first <= key.co.x <= last:
                for point in (key.co, key.handle_left, key.handle_right):
                    point.x += by
        curve.keyframe_points.sort()


def in_dope_sheet(obj, first, last, operator, **arguments):
    """Select the keys between two frames, and run one of the dope sheet's operators."""
    for curve in curves_of(obj):
        for key in curve.keyframe_points:
            is_chosen = bool(first <= key.co.x <= last)
            key.select_control_point = key.select_left_handle = key.select_right_handle = is_chosen
    area = bpy.context.screen.areas[0]
    area.type = "DOPESHEET_EDITOR"
    area.spaces.active.dopesheet.show_only_selected = False
    with bpy.context.temp_override(area=area, region=area.regions[-1]):
        assert operator(**arguments) == {"FINISHED"}


def paste(obj, first, last, at):
    in_dope_sheet(obj, first, last, bpy.ops.action.copy)
    go_to(at)
    in_dope_sheet(obj, 0, -1, bpy.ops.action.paste)
