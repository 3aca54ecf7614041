"""What Flatten keeps of the layers, and what a new fit keeps of that."""

import bpy
import numpy as np
import pytest
from extracting import action_contents, extract, reload
from playback import Recording, curves_of, go_to
from strides import FRAMES, capture

from keypose.scene import results
from keypose.scene.actions import playing, set_selected

K = bpy.ops.keypose


def main_poses(obj):
    return set(results.key_frames(playing.current(obj), main_only=True).tolist())


@pytest.mark.parametrize("options", [{}, {"loop": True, "root_motion": "IN_PLACE"}])
def test_the_poses_stay_main_poses(options):
    obj = capture()
    extract(output="LAYERS", target="COUNT", count=6, **options)
    added = next(frame for frame in range(34, 45) if frame not in main_poses(obj))
    K.add_pose(frame=added)
    poses = main_poses(obj)
    K.flatten(tolerance=5)
    assert poses <= main_poses(obj)
    kinds = {pose.frame: pose.kinds for pose in results.report_now(playing.current(obj)).main_poses}
    assert "EDIT" in kinds[added]
    assert not any("PIN" in listed for listed in kinds.values())


def test_retimed_poses_stay_where_they_were_put():
    obj = capture()
    extract(output="LAYERS", target="COUNT", count=6)
    frame = sorted(main_poses(obj))[2]
    K.retime_pose(frame=frame, to=frame + 3)
    poses, played = main_poses(obj), Recording(obj, FRAMES, halfway=False)
    K.flatten()
    assert poses <= main_poses(obj)
    assert played.errors().worst <= 1


def test_a_baked_curve_does_not_make_every_frame_a_pose():
    obj = capture()
    extract(output="LAYERS", target="COUNT", count=6)
    poses, curve = main_poses(obj), curves_of(obj).find('pose.bones["Hips"].location', index=1)
    for frame, value in [(frame, curve.evaluate(frame)) for frame in FRAMES.tolist()]:
        curve.keyframe_points.insert(frame, value)
    K.flatten()
    assert poses <= main_poses(obj)
    assert len(main_poses(obj)) < len(FRAMES) / 3


@pytest.mark.parametrize("output", ["REDUCE", "LAYERS"])
@pytest.mark.parametrize(("mode", "selected_only"), [("QUATERNION", False), ("XYZ", True)])
def test_a_new_fit_keeps_the_amount_of_detail(mode, selected_only, output, tmp_path):
    obj = capture(mode)
    for bone in obj.pose.bones:
        set_selected(bone, bone.name.startswith("Leg"))
    source = Recording(obj, FRAMES, halfway=False)
    extract(output="LAYERS", target="COUNT", count=4)
    K.set_detail(amount=0.3, selected_only=selected_only)
    faded = Recording(obj, FRAMES, halfway=False)
    assert source.errors().worst > 5
    K.flatten()
    faded.obj = source.obj = reload(tmp_path)
    for tolerance in (2, 0.5):
        extract(keep_edits=True, tolerance=tolerance, output=output)
    assert faded.errors().worst <= 0.5
    extract()
    assert source.errors().worst <= 1


@pytest.mark.parametrize("keep_edits", [False, True])
@pytest.mark.parametrize("amount", [0.3, 1])
def test_a_new_fit_leaves_the_flattened_action_in_the_file(limb, amount, keep_edits, tmp_path):
    extract(output="LAYERS")
    K.set_detail(amount=amount)
    K.flatten()
    flattened = action_contents(limb.animation_data.action)
    extract(keep_edits=keep_edits, tolerance=3)
    reload(tmp_path)
    assert flattened in map(action_contents, bpy.data.actions)


@pytest.fixture
def loop():
    """A layered loop, its first lap, and the length of that."""
    obj = capture()
    course = extract(
        output="LAYERS", target="COUNT", count=3, loop=True, root_motion="IN_PLACE"
    ).course
    frames = np.arange(course.start, course.end, 2.25)
    return obj, Recording(obj, frames, halfway=False), course.end - course.start


def strip_of(obj):
    return obj.animation_data.nla_tracks[0].strips[0]


@pytest.mark.parametrize("laps", [10, 11, 500, -30])
def test_a_layered_loop_repeats_wherever_the_playhead_goes(loop, laps):
    obj, first, period = loop
    end = strip_of(obj).frame_end
    assert np.abs(first.play(first.frames + laps * period) - first.points).max() < 0.05
    go_to(first.frames[0])
    assert strip_of(obj).frame_end == end  # Blender's FBX exporter bakes all of a strip


def test_a_layered_loop_fills_a_longer_scene_without_the_handlers(loop):
    _, first, period = loop
    bpy.context.scene.frame_end = int(first.frames[0] + 41 * period)
    bpy.context.view_layer.update()
    handlers = bpy.app.handlers.frame_change_pre, bpy.app.handlers.depsgraph_update_post
    registered = [list(listed) for listed in handlers]
    for listed in handlers:
        listed.clear()
    try:
        assert np.abs(first.play(first.frames + 40 * period) - first.points).max() < 0.05
    finally:
        for listed, functions in zip(handlers, registered, strict=True):
            listed.extend(functions)
