"""Each gets one message that names the cause, and leaves the file as it was."""

import tracemalloc

import bpy
import numpy as np
import pytest
from extracting import curve_of, extract, refuses
from playback import curves_of
from rigs import add_curve, armature, chain, key, new_action


def test_no_object():
    refuses("Select something that is animated")


def test_an_object_whose_curves_move_nothing():
    bpy.ops.mesh.primitive_cube_add()
    key(bpy.context.object, "color", [1, 9], [0, 1])
    refuses("no curves that move")


def test_an_armature_without_bones():
    key(armature({}), "location", [1, 9], [0, 1])
    refuses("no bones")


def test_no_action():
    armature(chain())
    refuses("no action")


def test_an_empty_action():
    new_action(armature(chain()))
    refuses("no curves")


def test_curves_without_keys():
    obj = armature(chain())
    new_action(obj)
    add_curve(obj, "location", 0, [], [])
    refuses("no (curves|keys)")


def test_an_action_for_another_rig(limb):
    for curve in curves_of(limb):
        curve.data_path = curve.data_path.replace('["', '["Other')
    refuses("no curves")


def test_all_curves_locked(limb):
    for curve in curves_of(limb):
        curve.lock = True
    refuses("locked")


def test_edit_mode(limb):
    bpy.ops.object.mode_set(mode="EDIT")
    refuses("Edit Mode")


def test_a_scale_of_zero(limb):
    limb.scale = (0, 0, 0)
    refuses("scale")


@pytest.mark.parametrize("method", ["PLAYBACK", "SUMMARY"])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_value_that_is_not_finite(limb, value, method):
    values = np.zeros(60)
    values[36] = value
    key(limb.pose.bones["Lower"], "location", range(1, 61), values)
    refuses(r"Lower.*\b37\b", method=method)


def test_a_value_too_large_to_play(limb):
    values = np.ones(60)
    values[36] = 1e38
    key(limb.pose.bones["Lower"], "scale", range(1, 61), np.tile(values, (3, 1)).T)
    refuses(r"Lower.*\b37\b")


def test_a_handle_that_is_not_finite(limb):
    (curve,) = key(limb.pose.bones["Lower"], "location", [1, 30, 60], [0, 1, 0], "BEZIER")
    point = curve.keyframe_points[1]
    point.handle_right_type = "FREE"
    point.handle_right = (40, np.nan)
    refuses(r"Lower.*\b3[01]\b")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frame_start": 40, "frame_end": 20}, "40.*20"),
        ({"frame_start": 100, "frame_end": 200}, "1 to 60"),
        ({"pins": "12,soon"}, "soon"),
        ({"pins": "nan"}, "nan"),
        ({"pins": "75"}, "75"),
        ({"pins": "10,20,30", "target": "COUNT", "count": 4}, r"\b5\b"),
        ({"pins": "10,20,30", "method": "SUMMARY", "count": 4}, r"\b5\b"),
        ({"method": "SUMMARY", "count": 3, "min_length": 100}, "100"),
    ],
    ids=str,
)
def test_an_impossible_request(limb, options, message):
    refuses(message, **options)


def test_a_refusal_keeps_the_result_that_is_playing(limb):
    extract()
    refuses("60", target="COUNT", count=1000)


def test_a_stray_key_far_away_is_named_before_anything_is_allocated(limb):
    curve_of(limb.pose.bones["Tip"], "rotation_quaternion").keyframe_points.insert(1_000_000, 1)
    refuses(r"Tip.*1,?000,?000.*limit")  # and the imports are done
    tracemalloc.start()
    refuses("limit")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2_000_000


@pytest.mark.slow
def test_half_a_million_frames_are_within_the_limit():
    obj = armature(chain(["Only"]), mode="XYZ")
    key(obj.pose.bones[0], "rotation_euler", [1, 500_000], [0, 1])
    assert extract().key_frames[-1] == 500_000
