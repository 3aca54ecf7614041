"""Inserted time, retimed ends, held edits and the panel's reach, as Blender plays them."""

import bpy
import laps
import numpy as np
import pytest
from extracting import action_contents, contents, extract, reload, snapshot
from playback import Recording, curves_of, go_to
from posing import FRAMES, all_keys, apart, turn, turns
from rigs import animate, armature, humanoid, key, rigify
from strides import PERIOD, capture

from keypose.operators.falloff import Fading
from keypose.scene import results, subjects
from keypose.scene.actions import playing, set_selected
from keypose.scene.tools import retiming
from keypose.scene.tools.target import EditedResult

tools = bpy.ops.keypose


@pytest.fixture(params=["REDUCE", "LAYERS"])
def output(request):
    return request.param


@pytest.fixture
def rig(output):
    obj = animate(armature(humanoid()), FRAMES, pace=10)
    source = obj.animation_data.action
    before = action_contents(source)
    extract(output=output)
    yield obj
    assert action_contents(source) == before


def main_poses(obj):
    return results.key_frames(playing.current(obj), main_only=True)


def middle(obj):
    """The main pose with the longest way into it, and those on either side."""
    poses = main_poses(obj)
    index = np.diff(poses[:-1]).argmax() + 1
    return poses[index - 1 : index + 2].tolist()


def recorded(obj):
    return Recording(obj, FRAMES, halfway=False)


def moved(played, frames, by):
    """How far these frames are from what they were, when played so much later."""
    return apart(played.play(frames + by), played.points[frames - 1]).max()


@pytest.mark.parametrize(("offset", "frames"), [(0, 6), (0, -3), (0, 2.5), (-2, 40)])
def test_all_from_the_pose_on_plays_as_before_but_later(rig, offset, frames):
    played, poses, (previous, frame, _) = recorded(rig), main_poses(rig), middle(rig)
    frame += offset
    tools.insert_time(frame=frame, frames=frames)
    assert moved(played, FRAMES[frame <= FRAMES], frames) < 0.02
    assert moved(played, FRAMES[previous >= FRAMES], 0) < 0.02
    assert main_poses(rig) == pytest.approx(poses + frames * (poses >= frame))
    assert results.time_map(playing.current(rig)).to_result(90) == pytest.approx(90 + frames)


def test_the_way_into_the_pose_keeps_its_path_and_slows_down(rig):
    previous, frame, _ = middle(rig)
    played, fine = recorded(rig), np.arange(previous, frame + 0.01, 0.05)
    path = played.play(fine)
    tools.insert_time(frame=frame, frames=6)
    distances = np.array([apart(path, now) for now in played.play(np.arange(previous, frame + 7))])
    assert distances.min(1).max() < 1
    steps = np.diff(fine[distances.argmin(1)])
    assert 0 < steps.min() < steps.max() < 1.2


def test_earlier_poses_share_in_removing_much_time(rig):
    played, count, frame = recorded(rig), len(main_poses(rig)), main_poses(rig)[-2]
    tools.insert_time(frame=frame, frames=-30)
    assert moved(played, FRAMES[frame <= FRAMES], -30) < 0.02
    assert moved(played, FRAMES[:1], 0) < 0.02
    assert len(main_poses(rig)) == count


@pytest.mark.parametrize("frames", [5, -5])
def test_time_before_the_first_pose_moves_the_whole_clip(rig, frames):
    played = recorded(rig)
    tools.insert_time(frame=1, frames=frames)
    assert moved(played, FRAMES, frames) < 0.02


@pytest.mark.parametrize(("frame", "to"), [(1, -6), (1, 5), (90, 100), (90, 85)])
def test_the_first_and_the_last_pose_are_retimed(rig, output, frame, to):
    played = recorded(rig)
    tools.retime_pose(frame=frame, to=to, falloff=20)
    assert to in main_poses(rig)[[0, -1]]
    for limit in (0.02, 2):
        assert moved(played, np.array([frame]), to - frame) < limit
        assert moved(played, FRAMES[np.abs(FRAMES - frame) >= 20], 0) < limit
        extract(output=output, keep_edits=True)
        assert to in main_poses(rig)[[0, -1]]


@pytest.mark.parametrize("frames", [6, -4])
def test_a_new_fit_keeps_the_time_and_the_pins_follow(rig, output, frames):
    played, (_, frame, _) = recorded(rig), middle(rig)
    tools.insert_time(frame=frame, frames=frames)
    report = extract(output=output, keep_edits=True, tolerance=0.5, pins="88")
    assert moved(played, FRAMES[frame <= FRAMES], frames) < 1.5
    assert main_poses(rig)[-1] == 90 + frames
    assert 88 + frames in main_poses(rig)
    assert report.worst_error <= 0.5


@pytest.mark.parametrize("frames", [7, -7])
def test_a_step_of_the_drag_is_taken_back(rig, frames):
    scene = bpy.context.scene
    scene.frame_end, played, before = 90, recorded(rig), all_keys()
    target = EditedResult(subjects.lead(rig), reversible=True)
    retiming.insert_time(target, middle(rig)[1] - 1, frames)
    assert scene.frame_end == 90 + max(frames, 0)
    target.restore()
    np.testing.assert_allclose(all_keys(), before, rtol=0, atol=1e-5)
    assert moved(played, FRAMES, 0) < 0.001
    assert scene.frame_end == 90


@pytest.mark.parametrize(("end", "then"), [(60, 60), (90, 96), (93, 96), (250, 250)])
def test_a_range_that_showed_the_end_still_does(person, end, then):
    extract()
    scene = bpy.context.scene
    scene.use_preview_range = True
    scene.frame_end = scene.frame_preview_end = end + main_poses(person)[-1].astype(int) - 90
    before = scene.frame_end
    tools.insert_time(frame=middle(person)[1], frames=6)
    assert scene.frame_end == scene.frame_preview_end == before + then - end


def in_strip(output):
    obj = animate(armature(humanoid()), FRAMES, pace=10)
    data = obj.animation_data
    strip = data.nla_tracks.new().strips.new("Take", 101, data.action)
    data.action = None
    extract(output=output)
    return obj, strip, Recording(obj, FRAMES + 100, halfway=False)


def test_a_strip_grows_at_both_ends(output):
    obj, strip, played = in_strip(output)
    frame = int(middle(obj)[1])
    tools.insert_time(frame=frame, frames=6)
    tools.retime_pose(frame=1, to=-3, falloff=5)
    assert (strip.frame_start, strip.frame_end) == (97, 196)
    assert moved(played, FRAMES[frame - 1 :], 106) < 0.02
    assert moved(played, FRAMES[:1], 96) < 0.02


def test_a_strip_without_room_pushes_no_other_away(capfd):
    obj, strip, _ = in_strip("REDUCE")
    source = results.source_of(playing.current(obj)).action
    following = obj.animation_data.nla_tracks[0].strips.new("Next", 192, source)
    following.select, strip.select = False, True
    tools.insert_time(frame=middle(obj)[1], frames=6)
    assert (strip.frame_end, following.frame_start) == (190, 192)
    assert "no room to grow" in "".join(capfd.readouterr())


@pytest.mark.parametrize(("pose", "frames"), [(0, 5), (2, 5), (2, -2)])
def test_a_loop_gets_a_new_length(output, pose, frames):
    obj, scene = capture(), bpy.context.scene
    options = {"loop": True, "root_motion": "EXTRACT", "output": output}
    course = extract(**options).course
    scene.frame_start, scene.frame_end = int(course.start), int(course.end) - 1
    last = laps.played(obj, [course.end])
    tools.insert_time(frame=main_poses(obj)[pose], frames=frames)
    period = PERIOD + frames
    assert scene.frame_end == course.end - 1 + frames
    for _ in range(2):
        assert obj.animation_data.action.frame_range[:] == (course.start, course.end + frames)
        assert laps.drift(laps.played(obj, course.start + np.arange(3 * period + 1)), period) < 0.02
        assert apart(laps.played(obj, [course.end + frames]), last).max() < 0.1
        extract(keep_edits=True, **options)


def test_a_control_rig_gets_the_time(output):
    obj = rigify(FRAMES[:40])
    extract(output=output, tolerance=3)
    played, frame = Recording(obj, FRAMES[:40], halfway=False), int(main_poses(obj)[1])
    tools.insert_time(frame=frame, frames=6)
    assert moved(played, FRAMES[frame - 1 : 40], 6) < 0.05


def test_selected_bones_get_the_time_alone_and_a_new_fit_keeps_that(rig, output):
    spine, head = rig.pose.bones["Spine"], rig.pose.bones["Head"]
    for bone in rig.pose.bones:
        set_selected(bone, bone == spine)
    frame, before = int(middle(rig)[1]), {bone: turns(bone) for bone in (spine, head)}
    others = contents(c for c in curves_of(rig) if "Spine" not in c.data_path)
    tools.insert_time(frame=frame, frames=6, selected_only=True)
    assert contents(c for c in curves_of(rig) if "Spine" not in c.data_path) == others
    for limit in (0.002, 0.1):
        for bone, delay in ((spine, 6), (head, 0)):
            pairs = zip(before[bone][frame:], turns(bone)[frame + delay :], strict=False)
            assert max(a.rotation_difference(b).angle for a, b in pairs) < limit
        extract(output=output, keep_edits=True)


def test_an_edit_is_held_up_to_a_loops_seam_and_eases_out_beyond_it(output):
    obj = capture("XYZ")
    course, chest = extract(loop=True, output=output).course, obj.pose.bones["Chest"]
    go_to(course.end - 10)
    turn(chest, 0.3)
    tools.spread_edit(falloff=6, until=course.end)
    for away, angle in ((-16, 0), (-13, 0.15), (-5, 0.3), (0, 0.3), (3, 0.15), (6, 0)):
        go_to(course.end + away)
        assert chest.rotation_euler.x == pytest.approx(angle, abs=0.02)


def test_steps_move_with_the_time(limb):
    key(limb, "location", [1, 20, 40, 60], np.arange(12.0).reshape(4, 3), "CONSTANT")
    extract()
    tools.insert_time(frame=30, frames=4)
    curve = curves_of(limb).find("location")
    assert [curve.evaluate(frame) for frame in (43.9, 44, 63.9, 64)] == [3, 6, 6, 9]


def test_bad_requests_change_nothing():
    def refuses(message, tool, **options):
        before = snapshot()
        with pytest.raises(RuntimeError, match=message):
            tool(**options)
        assert snapshot() == before

    obj = capture()
    extract(loop=True)
    frame = main_poses(obj)[2]
    refuses("how many frames", tools.insert_time, frame=frame)
    refuses("outside the action", tools.insert_time, frame=900, frames=2)
    for frames in (-PERIOD, 1e9):
        refuses("can only change by", tools.insert_time, frame=frame, frames=frames)
    refuses("outside the action", tools.spread_edit, frame=frame, until=900)
    refuses("preview range", tools.spread_edit, frame=frame, use_preview_range=True)
    for bone in obj.pose.bones:
        set_selected(bone, bone.name == "Hips")
    refuses("as a whole", tools.insert_time, frame=frame, frames=2, selected_only=True)


def spread(obj, frame, keyed=True, context="EXEC_DEFAULT", **options):
    """The share of an edit to the spine that each frame gets."""
    bone = obj.pose.bones["Spine"]
    before = turns(bone)
    go_to(frame)
    path = turn(bone, 0.5)
    if keyed:
        bone.keyframe_insert(path)
    tools.spread_edit(context, **options)
    return [2 * a.rotation_difference(b).angle for a, b in zip(before, turns(bone), strict=True)]


def envelope(*corners):
    ramp = np.interp(FRAMES, corners, (0, 1, 1, 0))
    return pytest.approx(ramp**2 * (3 - 2 * ramp), abs=0.04)


@pytest.mark.parametrize(("keyed", "until"), [(True, 60), (False, 60), (True, 12), (True, 90)])
def test_an_edit_eases_in_holds_and_eases_out(rig, keyed, until):
    frame = min(main_poses(rig), key=lambda pose: abs(pose - 35))
    first, last = sorted((frame, until))
    shares = spread(rig, frame, keyed, falloff=8, until=until)
    assert shares == envelope(first - 8, first, last, last + 8)


def test_an_edit_holds_over_the_preview_range(rig):
    scene = bpy.context.scene
    scene.use_preview_range, scene.frame_preview_start, scene.frame_preview_end = True, 30, 60
    assert spread(rig, 45, False, use_preview_range=True) == envelope(15, 30, 60, 75)


def test_an_edit_reaches_to_the_main_poses(rig):
    previous, frame, following = middle(rig)
    assert spread(rig, frame, to_main_poses=True) == envelope(previous, frame, frame, following)


def test_retiming_reaches_to_the_main_poses(rig):
    played, poses, (previous, frame, following) = recorded(rig), main_poses(rig), middle(rig)
    tools.retime_pose(frame=frame, to=frame - 3, to_main_poses=True)
    assert main_poses(rig) == pytest.approx(poses - 3 * (poses == frame))
    assert moved(played, FRAMES[(previous >= FRAMES) | (following <= FRAMES)], 0) < 0.01


def test_a_changed_falloff_counts_and_is_saved(tmp_path):
    assert bpy.context.scene.keypose.to_main_poses
    bpy.context.scene.keypose.falloff = 22
    reload(tmp_path)
    assert Fading.reach(bpy.context.scene.keypose) == 22


@pytest.mark.parametrize("seed", range(6))
def test_any_run_of_notes_ends_on_the_last_pose(output, seed):
    rng = np.random.default_rng([seed, len(output)])
    obj = animate(armature(humanoid(), mode=rng.choice(["QUATERNION", "ZXY"])), FRAMES, seed)
    extract(output=output, breakdowns=rng.choice(["LIMBS", "NONE"]))
    played, ends = recorded(obj), np.array([1.0, 90.0])
    for _ in range(4):
        frame, frames = rng.choice(main_poses(obj)[2:]), rng.integers(-2, 9)
        if rng.random() < 0.6:
            tools.insert_time(frame=frame, frames=frames)
            ends[1] += frames
        else:
            end = rng.integers(2)
            tools.retime_pose(frame=ends[end], to=ends[end] + frames, falloff=20)
            ends[end] += frames
        if rng.random() < 0.3:
            extract(output=output, keep_edits=True)
        assert main_poses(obj)[[0, -1]].tolist() == ends.tolist()
        assert apart(played.play(ends), played.points[[0, -1]]).max() < 0.05
