"""Keys that are moved, copied and deleted in the dope sheet, through a new fit."""

import bpy
import numpy as np
import pytest
from extracting import extract
from playback import curves_of
from turning import degrees, turn, turns

from keypose.core.steps import finish
from keypose.scene import results, subjects
from keypose.scene.actions import keys, playing, stamps
from keypose.scene.tools import measuring

POINTS = ("co", "handle_left", "handle_right")
PINS = "20, 40"  # main poses on known frames


def rewrite(obj, change, bone=""):
    for curve in curves_of(obj):
        if bone in curve.data_path and len(curve.keyframe_points) > 1:
            table = change(keys.read(curve))
            curve.keyframe_points.clear()
            keys.write(curve, table[table["co"][:, 0].argsort()])
    obj.animation_data.action.update_tag()
    bpy.context.view_layer.update()


def moved(table, scale=1, by=0):
    table = table.copy()
    for field in POINTS:
        table[field][:, 0] = scale * table[field][:, 0] + by
    if scale < 0:
        table["handle_left"], table["handle_right"] = (table[f].copy() for f in POINTS[:0:-1])
    return table


def during(table, first, last):
    return table[(table["co"][:, 0] >= first) & (table["co"][:, 0] <= last)]


def held(table):
    return np.concatenate([during(table, 1, 20), moved(during(table, 20, 60), by=6)])


def repeated(table):
    return np.concatenate([table, moved(during(table, 20, 40), by=50)])


# What is done to the keys, and the source frame that each of the result's frames then shows.
EDITS = {
    "shift": (lambda table: moved(table, by=30), {f + 30: f for f in range(1, 61)}),
    "slow": (lambda table: moved(table, 2), {2 * f: f for f in range(1, 61)}),
    "reverse": (lambda table: moved(table, -1, 61), {61 - f: f for f in range(1, 61)}),
    "trim": (lambda table: during(table, 20, 40), {f: f for f in range(20, 41)}),
    "hold": (held, {f: min(f, 20) if f < 26 else f - 6 for f in range(1, 67)}),
    "paste": (repeated, {f: f % 50 if f > 60 else f for f in (*range(1, 61), *range(70, 91))}),
}


@pytest.mark.parametrize("output", ["REDUCE", "LAYERS", "MARK"])
@pytest.mark.parametrize("name", EDITS)
def test_a_new_fit_puts_the_detail_on_the_new_timing(limb, name, output):
    change, shown = EDITS[name]
    source = turns(limb, frames=shown.values())
    extract(tolerance=5, pins=PINS, output=output)
    rewrite(limb, change)
    time = results.time_map(playing.current(limb))
    assert time.to_source(np.array(list(shown))) == pytest.approx(list(shown.values()))
    departure = finish(measuring.change(subjects.lead(limb)))
    for tolerance in (3, 0.02):
        extract(tolerance=tolerance, keep_edits=True, pins=PINS)
    assert degrees(turns(limb, frames=shown), source).max() < 0.2
    clip = playing.current(limb)
    moving = [curve.range()[:] for curve in clip.curves if len(curve.keyframe_points) > 1]
    assert set(moving) == {(min(shown), max(shown))}
    pins = {pose.frame for pose in results.report_now(clip).main_poses if "PIN" in pose.kinds}
    assert pins >= {frame for frame in shown if shown[frame] == 40}
    assert departure is None


def test_one_bone_keeps_a_timing_of_its_own(limb):
    names = [bone.name for bone in limb.pose.bones]
    source = {name: turns(limb, name) for name in names}
    extract(tolerance=5)
    rewrite(limb, lambda table: moved(table, by=4), "Upper")
    assert finish(measuring.change(subjects.lead(limb))) is None
    for tolerance in (3, 0.02):
        extract(tolerance=tolerance, keep_edits=True)
    for name in names:
        played = turns(limb, name, np.arange(1, 61) + 4 * (name == "Upper"))
        assert degrees(played, source[name]).max() < 0.2


def test_a_pose_edit_moves_with_its_keys_and_tells_two_copies_apart(limb):
    source = turns(limb, frames=[20, 40])
    extract(tolerance=5, pins=PINS)
    turn(limb, 40)
    posed = turns(limb, frames=[40])
    extract(tolerance=3, keep_edits=True, pins=PINS)
    rewrite(limb, repeated)
    turn(limb, 70)
    expected = [source[0], *posed, *turns(limb, frames=[70]), *posed]
    extract(tolerance=0.02, keep_edits=True)
    assert degrees(turns(limb, frames=[20, 40, 70, 90]), expected).max() < 0.2


def test_a_stamp_leaves_elastic_keys_their_usual_swing(limb):
    extract(tolerance=5)
    curve = max(curves_of(limb), key=lambda curve: len(curve.keyframe_points))
    key = curve.keyframe_points[1]
    key.interpolation = "ELASTIC"
    assert (key.period, key.amplitude) == pytest.approx((4.1, 0.8), rel=0.01)
    assert stamps.read(curve)[1] == key.co.x
    key.period = 6
    curve.keyframe_points.insert(100, 0)
    assert np.isnan(stamps.read(curve)[[1, -1]]).all()
    assert not results.time_map(playing.current(limb))
