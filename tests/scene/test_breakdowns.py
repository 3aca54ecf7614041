"""Working on the default result, whose limbs have breakdowns of their own."""

import bpy
import numpy as np
import pytest
from extracting import extract, poses_of
from playback import Recording, curves_of, keys_of
from rigs import animate, armature, humanoid

from keypose.scene import results, subjects
from keypose.scene.actions import playing
from keypose.scene.tools.target import EditedResult
from keypose.ui.report import counts

FRAMES = np.arange(1, 91)
tools = bpy.ops.keypose


@pytest.fixture(params=["QUATERNION", "ZXY"])
def rig(request):
    obj = animate(armature(humanoid(), mode=request.param), FRAMES, pace=10)
    extract()
    return obj


def main_poses(obj):
    return results.key_frames(playing.current(obj), main_only=True).tolist()


def keyed_on(obj, frame):
    curves = curves_of(obj)
    return {(c.data_path, c.array_index) for c in curves if frame in keys_of(c, "co")[:, 0]}


def pick(obj, kind):
    """A main pose or a breakdown near the middle, with a free frame after it if there is one."""
    report, keyed = results.report_of(playing.current(obj)), poses_of(obj)
    frames = report.key_frames[1:-1] if kind == "main" else report.part_frames
    return min(frames, key=lambda frame: (frame + 1 in keyed, abs(frame - 45)))


@pytest.mark.parametrize("kind", ["main", "breakdown"])
def test_removing_takes_the_frames_keys_and_no_others(rig, kind):
    frame, before = pick(rig, kind), {frame: keyed_on(rig, frame) for frame in poses_of(rig)}
    tools.remove_pose(frame=frame)
    del before[frame]
    assert {frame: keyed_on(rig, frame) for frame in poses_of(rig)} == before


@pytest.mark.parametrize("kind", ["main", "breakdown"])
def test_a_pose_that_slides_keeps_its_curves_and_its_kind(rig, kind):
    frame, main, played = pick(rig, kind), main_poses(rig), Recording(rig, FRAMES, halfway=False)
    curves = keyed_on(rig, frame) | keyed_on(rig, frame + 1)
    tools.slide_pose(frame=frame, to=frame + 1)
    assert keyed_on(rig, frame + 1) == curves
    assert not keyed_on(rig, frame)
    assert main_poses(rig) == [pose + (pose == frame) for pose in main]
    assert results.key_frames(playing.current(rig)).tolist() == main_poses(rig)
    assert played.errors().worst < 2


@pytest.mark.parametrize("kind", ["main", "breakdown"])
def test_retiming_brings_the_pose_to_its_frame_and_adds_no_main_pose(rig, kind):
    frame, main, played = pick(rig, kind), main_poses(rig), Recording(rig, FRAMES, halfway=False)
    tools.retime_pose(frame=frame, to=frame + 2)
    row = int(frame) - 1
    assert np.abs(played.play()[row + 2] - played.points[row]).max() < 0.01
    assert len(main_poses(rig)) == len(main)
    assert (frame + 2 in main_poses(rig)) == (kind == "main")
    assert results.key_frames(playing.current(rig)).tolist() == main_poses(rig)
    for curve in curves_of(rig):
        frames, values = keys_of(curve, "co").T
        assert np.ptp(values) or set(frames) <= set(main_poses(rig))


def test_adding_a_pose_on_a_breakdown_keys_the_whole_body(rig):
    frame, main = pick(rig, "breakdown"), main_poses(rig)
    played = Recording(rig, FRAMES, halfway=False)
    tools.add_pose(frame=frame)
    assert main_poses(rig) == sorted([*main, frame])
    assert keyed_on(rig, frame) == keyed_on(rig, main[-1])
    assert played.errors().worst < 0.01


def test_a_drag_can_take_a_breakdown(rig):
    frame = pick(rig, "breakdown")
    assert EditedResult(subjects.lead(rig)).nearest_pose(frame + 0.2) == frame


def test_the_report_counts_main_poses_keyed_frames_and_keys(rig):
    clip = playing.current(rig)
    report = results.report_of(clip)
    assert counts(clip, report) == {
        "Main Poses": str(len(report.main_poses)),
        "Keyed Frames": f"{len(poses_of(rig))} / 90",
        "Keys": f"{sum(len(curve.keyframe_points) for curve in curves_of(rig)):,}",
    }
