"""Blender's own Decimate, on a copy of the armature's action."""

import math

import bpy
import numpy as np
from harness import timed
from playback import curves_of

from keypose.scene.actions import playing

ATTEMPTS = 12
CLOSE_ENOUGH = 0.01  # of the wanted total


def by_ratio(obj, kept):
    """Keep this share of every curve's keys. Returns the seconds that it took."""
    return _decimate(obj, mode="RATIO", factor=1 - kept)


def by_margin(obj, margin):
    """Remove the keys that change a curve by less than this. Returns the seconds that it took."""
    return _decimate(obj, mode="ERROR", remove_error_margin=margin)


def by_error(obj, total):
    """Search for the error margin that leaves `total` keys. Returns the seconds of that one run."""
    source, attempts = playing.current(obj), []
    margin, slope = math.log(0.02), -0.5  # keys against margin are nearly straight in logarithms
    for _ in range(ATTEMPTS):
        playing.assign(obj, source)
        seconds = by_margin(obj, math.exp(margin))
        miss = math.log(total_keys(obj) / total)
        if attempts and miss != attempts[-1][0]:
            slope = min((miss - attempts[-1][0]) / (margin - attempts[-1][1]), -0.05)
        attempts.append((miss, margin, seconds, playing.current(obj)))
        if abs(miss) < CLOSE_ENOUGH:
            break
        margin -= np.clip(miss / slope, -3, 3)
    *_, seconds, best = min(attempts, key=lambda attempt: abs(attempt[0]))
    playing.assign(obj, best)
    return seconds


def total_keys(obj):
    return sum(len(curve.keyframe_points) for curve in curves_of(obj))


def _decimate(obj, **settings):
    playing.assign(obj, playing.current(obj).copy())
    for curve in curves_of(obj):
        points = curve.keyframe_points
        points.foreach_set("select_control_point", np.ones(len(points), bool))
    window = bpy.context.window_manager.windows[0]
    area = window.screen.areas[0]
    area.type = "GRAPH_EDITOR"
    area.spaces.active.dopesheet.show_only_selected = False
    with bpy.context.temp_override(window=window, area=area):
        return timed(bpy.ops.graph.decimate, **settings)
