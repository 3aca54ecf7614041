"""Under Reduce, moved keys stretch the motion evenly, and later edits build on that."""

import bpy
import numpy as np
import pytest
import rigs
from dope_sheet import in_dope_sheet, move
from extracting import extract, poses_of, reload
from playback import curves_of, go_to
from turning import degrees, turn, turns

from keypose.core.steps import finish
from keypose.scene import subjects
from keypose.scene.actions import keys
from keypose.scene.tools import measuring

FRAMES = np.arange(1.0, 70)


def arm(output="REDUCE"):
    obj = rigs.animate(rigs.armature(rigs.chain()), swing=0.8, pace=4)
    extract(output=output, target="COUNT", count=7)
    return obj, np.array(poses_of(obj), float)


def test_a_moved_pose_stretches_its_span_and_is_no_edit():
    obj, poses = arm()
    wanted = turns(obj, frames=np.interp(FRAMES, poses + 9 * (poses >= poses[3]), poses))
    move(obj, 9, poses[3])
    go_to(1)
    for curve in curves_of(obj):
        curve.update()  # Blender aligns handles anew
    assert degrees(turns(obj, frames=FRAMES), wanted).max() < 0.1
    assert finish(measuring.change(subjects.lead(obj))) is None


def test_keys_scaled_in_the_dope_sheet_play_slower():
    obj, _ = arm()
    wanted = turns(obj)
    go_to(1)
    transform = bpy.ops.transform.transform
    in_dope_sheet(obj, -np.inf, np.inf, transform, mode="TIME_SCALE", value=(2, 0, 0, 0))
    assert degrees(turns(obj, frames=range(1, 120, 2)), wanted).max() < 0.1


def test_a_pose_that_is_moved_back_has_its_handles_again(tmp_path):
    obj, poses = arm()
    before = [keys.read(curve) for curve in curves_of(obj)]
    move(obj, 5, poses[3])
    go_to(1)
    obj = reload(tmp_path)
    move(obj, -5, poses[3])
    go_to(2)
    for curve, old in zip(curves_of(obj), before, strict=True):
        for side in ("handle_left", "handle_right"):
            assert keys.get(curve, side) == pytest.approx(old[side], abs=1e-4)
            was_aligned = old[side + "_type"] == keys.ALIGNED
            assert (keys.get(curve, side + "_type")[was_aligned] == keys.ALIGNED).all()


def test_a_handle_that_is_tilted_in_a_stretched_span_survives_a_new_fit():
    obj, poses = arm()
    extract(tolerance=0.1, pins=f"{poses[2]:g}, {poses[3]:g}")
    move(obj, 9, poses[3])
    go_to(1)
    path = obj.pose.bones["Upper"].path_from_id("rotation_quaternion")
    curve = next(c for c in curves_of(obj) if (c.data_path, c.array_index) == (path, 1))
    key = next(key for key in curve.keyframe_points if key.co.x == poses[3] + 9)
    key.handle_left_type = key.handle_right_type = "FREE"
    key.handle_left.y += 0.2
    wanted = turns(obj, frames=FRAMES)
    extract(tolerance=0.1, keep_edits=True)
    assert degrees(turns(obj, frames=FRAMES), wanted).max() < 1


@pytest.mark.parametrize("output", ["REDUCE", "LAYERS"])
@pytest.mark.parametrize("is_spread", [False, True])
def test_spread_edit_leaves_the_edit_of_another_pose_alone(output, is_spread):
    obj, poses = arm(output)
    move(obj, 4, poses[5])
    other = obj.pose.bones[-1].name
    turn(obj, poses[2])
    turn(obj, poses[3], other)
    if is_spread:
        bpy.ops.keypose.spread_edit(frame=poses[2], falloff=25)
    wanted = turns(obj)
    bpy.ops.keypose.spread_edit(frame=poses[3], falloff=4)
    assert degrees(turns(obj), wanted).max() < 0.1
