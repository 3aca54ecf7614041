"""Adding, removing, sliding, retiming and spreading, as Blender plays them."""

import bpy
import numpy as np
import pytest
from extracting import action_contents, contents, extract, snapshot
from mathutils import Quaternion
from playback import Recording, curves_of, go_to
from posing import FRAMES, all_keys, apart, turn, turns
from rigs import animate, armature, humanoid, key, rigify, skin

from keypose.scene import results, subjects
from keypose.scene.actions import playing, set_selected
from keypose.scene.tools import rekeying, retiming
from keypose.scene.tools.target import EditedResult

OUTPUTS = ["REDUCE", "LAYERS"]
tools = bpy.ops.keypose


@pytest.fixture(params=OUTPUTS)
def output(request):
    return request.param


@pytest.fixture(params=["QUATERNION", "ZXY"])
def rig(request, output):
    obj = animate(armature(humanoid(), mode=request.param), FRAMES, pace=10)
    source = obj.animation_data.action
    before = action_contents(source)
    extract(output=output)
    yield obj
    assert action_contents(source) == before


def poses(obj):
    return results.keyed_frames(playing.current(obj)).tolist()


def roomy(obj):
    """A pose near the middle, with a free frame after it."""
    found = poses(obj)
    return min((f for f in found if f + 1 not in found), key=lambda frame: abs(frame - 45))


def recorded(obj):
    return Recording(obj, FRAMES, halfway=False)


def test_adding_a_pose_keeps_the_motion(rig):
    before, played, frame = poses(rig), recorded(rig), roomy(rig) + 1
    tools.add_pose(frame=frame)
    assert poses(rig) == sorted([*before, frame])
    assert played.errors().worst < 0.01


def test_removing_a_pose_is_far_better_than_deleting_it(rig, output):
    before, played, frame = poses(rig), recorded(rig), roomy(rig)
    target = EditedResult(subjects.lead(rig), reversible=True)
    said = rekeying.remove_pose(target, frame)
    assert poses(rig) == [each for each in before if each != frame]
    error = played.errors().worst
    assert said == pytest.approx(error, rel=0.1, abs=0.02)
    target.restore()
    for curve in curves_of(rig):
        for point in [p for p in curve.keyframe_points if p.co.x == frame]:
            curve.keyframe_points.remove(point)
    assert error < (0.02 if output == "LAYERS" else 0.6 * played.errors().worst)


def test_sliding_to_and_fro_piles_up_no_error(rig, output):
    before, played, frame = poses(rig), recorded(rig), roomy(rig)
    errors = []
    for lap in range(6):
        tools.slide_pose(frame=frame, to=frame + 1)
        assert poses(rig) == [each + (each == frame) for each in before]
        tools.slide_pose(frame=frame + 1, to=frame)
        if lap in {0, 5}:
            errors.append(played.errors().worst)
    assert errors[1] < errors[0] + 0.01 < (0.03 if output == "LAYERS" else 1)


@pytest.mark.parametrize("shift", [4, -9])
def test_retiming_warps_time_and_keeps_the_poses_in_order(rig, output, shift):
    before, played, frame = poses(rig), recorded(rig), roomy(rig)
    tools.retime_pose(frame=frame, to=frame + shift, falloff=20)
    after, time = poses(rig), results.time_map(playing.current(rig))
    assert len(after) == len(before)
    assert after[before.index(frame)] == frame + shift
    assert all(each.is_integer() for each in after)
    now = played.play()
    assert apart(now[int(frame + shift) - 1], played.points[int(frame) - 1]) < 0.01
    assert apart(now, played.points)[np.abs(FRAMES - frame) >= 20].max() < 0.01
    assert apart(played.play(time.to_result(FRAMES)), played.points).max() < 0.5


def test_a_falloff_that_ends_between_poses_reaches_no_further(rig):
    before, played = poses(rig), recorded(rig)
    whole = results.key_frames(playing.current(rig)).tolist()
    frame = min(whole, key=lambda pose: abs(pose - 45))
    tools.retime_pose(frame=frame, to=frame + 2, falloff=5)
    far = [[each for each in found if abs(each - frame) > 5] for found in (before, poses(rig))]
    assert far[0] == far[1]
    assert results.key_frames(playing.current(rig)).tolist() == [
        each + 2 * (each == frame) for each in whole
    ]
    assert apart(played.play(), played.points)[np.abs(FRAMES - frame) >= 5].max() < 0.01


def test_pins_follow_in_this_result_alone(person):
    bpy.context.scene.keypose.set_pinned(person, [48])
    extract(pins="48")
    played = recorded(person)
    tools.retime_pose(frame=42, to=46, falloff=20)
    now = float(results.time_map(playing.current(person)).to_result(48))
    assert now in {51, 52}
    assert apart(played.play([now]), played.points[47]) < 0.01
    assert bpy.context.scene.keypose.pinned(person) == (48,)
    go_to(now)
    tools.pin_frame()
    assert bpy.context.scene.keypose.pinned(person) == ()


@pytest.mark.parametrize("keyed", [True, False])
@pytest.mark.parametrize("falloff", [3, 20])
def test_an_edit_fades_out_over_the_falloff(rig, keyed, falloff):
    bone, frame = rig.pose.bones["Spine"], roomy(rig)
    before, others = turns(bone), contents(c for c in curves_of(rig) if "Spine" not in c.data_path)
    go_to(frame)
    path = turn(bone, 0.5)
    if keyed:
        bone.keyframe_insert(path)
    tools.spread_edit(falloff=falloff)
    angles = [a.rotation_difference(b).angle for a, b in zip(before, turns(bone), strict=True)]
    near = np.maximum(1 - np.abs(FRAMES - frame) / falloff, 0)
    assert angles == pytest.approx(0.5 * near**2 * (3 - 2 * near), abs=0.02)
    assert contents(c for c in curves_of(rig) if "Spine" not in c.data_path) == others


def test_spreading_leaves_an_edit_on_another_pose(rig):
    bone, (first, second) = rig.pose.bones["Spine"], poses(rig)[2:5:2]
    for frame in (first, second):
        go_to(frame)
        bone.keyframe_insert(turn(bone, 0.4))
    before = turns(bone)
    tools.spread_edit(frame=second, falloff=second - first)
    angles = [a.rotation_difference(b).angle for a, b in zip(before, turns(bone), strict=True)]
    assert max(*angles[: int(first)], angles[int(second) - 1]) < 0.002
    assert max(angles) > 0.1


def every_tool(frame, **options):
    tools.add_pose(frame=frame + 1, **options)
    tools.remove_pose(frame=frame + 1, **options)
    tools.slide_pose(frame=frame, to=frame + 1, **options)
    tools.retime_pose(frame=frame + 1, to=frame + 4, falloff=12, **options)


def test_only_the_selected_bones_change_and_unkeyed_poses_stay(rig):
    for bone in rig.pose.bones:
        set_selected(bone, bone.name == "Spine")
    before, frame, head = contents(curves_of(rig)), roomy(rig), rig.pose.bones["Head"]
    go_to(frame)
    turn(head, 0.5)
    posed = head.matrix_basis.copy()
    every_tool(frame, selected_only=True)
    changed = {
        path for (path, i), now in contents(curves_of(rig)).items() if now != before[path, i]
    }
    assert [path.split('"')[1] for path in changed] == ["Spine"]
    assert head.matrix_basis == posed
    assert not results.time_map(playing.current(rig))


def test_an_edit_is_spread_in_a_moved_strip(output):
    obj = animate(armature(humanoid()), FRAMES, pace=10)
    data, bone = obj.animation_data, obj.pose.bones["Spine"]
    data.nla_tracks.new().strips.new("Take", 11, data.action)
    data.action = None
    extract(output=output)
    before = turns(bone)
    go_to(50)
    turn(bone, 0.5)
    tools.spread_edit(falloff=20)
    angles = [a.rotation_difference(b).angle for a, b in zip(before, turns(bone), strict=True)]
    assert [angles[frame - 1] for frame in (30, 40, 50, 70)] == pytest.approx(
        [0, 0.25, 0.5, 0], abs=0.01
    )


def test_the_current_frame_is_found_in_a_moved_strip(person, output):
    data = person.animation_data
    strip = data.nla_tracks.new().strips.new("Take", 101, data.action)
    data.action = None
    extract(output=output)
    before, frame = poses(person), roomy(person)
    played = Recording(person, FRAMES + 100, halfway=False)
    go_to(frame + 101)
    tools.add_pose()
    assert poses(person) == sorted([*before, frame + 1])
    assert played.errors().worst < 0.02
    go_to(frame + 101)
    tools.retime_pose(to=frame + 4)
    assert apart(played.play([frame + 104]), played.points[int(frame)]) < 0.02
    assert strip.frame_start == 101


def test_a_rigify_rig_keeps_its_motion():
    obj = rigify(FRAMES)
    extract(tolerance=3)
    played, frame = recorded(obj), roomy(obj)
    tools.slide_pose(frame=frame, to=frame + 1)
    assert played.errors().worst < 3
    slid = played.play([frame + 1])
    tools.retime_pose(frame=frame + 1, to=frame + 4)
    assert apart(played.play([frame + 4]), slid) < 0.02


def test_steps_stay_steps(limb):
    key(limb, "location", [1, 20, 40, 60], np.arange(12.0).reshape(4, 3), "CONSTANT")
    extract()
    tools.add_pose(frame=25)
    tools.retime_pose(frame=20, to=23, falloff=10)
    curve = curves_of(limb).find("location")
    assert [curve.evaluate(frame) for frame in (22.9, 23, 30, 39.9, 40)] == [0, 3, 3, 3, 6]


def test_a_step_of_a_drag_is_taken_back(rig):
    before, frame, target = (
        all_keys(),
        roomy(rig),
        EditedResult(subjects.lead(rig), reversible=True),
    )
    rekeying.slide_pose(target, frame, frame + 1)
    target.restore()
    retiming.retime_pose(target, frame, frame + 5, 15)
    assert frame + 5 in poses(rig)
    target.restore()
    np.testing.assert_allclose(all_keys(), before, rtol=2.5e-7, atol=1e-6)
    assert not results.time_map(playing.current(rig))


def test_extracting_again_keeps_what_the_tools_did(rig):
    frame = roomy(rig)
    tools.retime_pose(frame=frame, to=frame + 4, falloff=20)
    go_to(frame)
    turn(rig.pose.bones["Spine"], 0.5)
    tools.spread_edit()
    played = recorded(rig)
    extract(tolerance=0.5, keep_edits=True)
    assert played.errors().worst < 1.5


def test_bad_requests_are_refused_and_change_nothing(person):
    def refuses(message, tool, **options):
        before = snapshot()
        with pytest.raises(RuntimeError, match=message):
            tool(**options)
        assert snapshot() == before

    refuses("is a source", tools.add_pose, frame=5)
    extract(output="MARK")
    refuses("Mark result", tools.retime_pose, frame=40, to=42)
    extract()
    frame = roomy(person)
    other = next(pose for pose in results.key_frames(playing.current(person))[1:] if pose != frame)
    refuses("outside the action", tools.add_pose, frame=500)
    refuses("has a pose already", tools.add_pose, frame=1)
    refuses("has a pose already", tools.slide_pose, frame=frame, to=other)
    refuses("has no pose", tools.remove_pose, frame=frame + 1)
    refuses("first and the last", tools.remove_pose, frame=90)
    refuses("which frame", tools.slide_pose, frame=frame)
    refuses("can only go between", tools.retime_pose, frame=40, to=50, falloff=5)
    for each in poses(person):
        refuses("no edit to spread", tools.spread_edit, frame=each)
    for bone in person.pose.bones:
        set_selected(bone, False)
    refuses("No selected bone", tools.add_pose, frame=frame + 1, selected_only=True)


def talking():
    """A character, and the curve of a shape key that plays like one of its hips' channels."""
    obj = animate(armature(humanoid()), FRAMES, pace=10)
    values = 0.5 + 0.4 * np.sin(FRAMES / 7)
    curves_of(obj).clear()
    key(obj.pose.bones["Hips"], "location", FRAMES, np.outer(values, (1, 0, 0)))
    mesh = skin(obj)
    mesh.shape_key_add()
    shape = mesh.shape_key_add()
    for point in shape.data:
        point.co.x += 0.5
    for frame, shape.value in zip(FRAMES.tolist(), values, strict=True):
        shape.keyframe_insert("value", frame=frame)
    return obj, shape


def test_shape_keys_follow_their_characters_retiming(output):
    obj, shape = talking()
    extract(output=output, scope="SELECTED", tolerance=0.25)
    before, target = snapshot(), EditedResult(subjects.lead(obj), reversible=True)
    assert retiming.retime_pose(target, 44, 50, 20) == []
    for frame in FRAMES:
        go_to(frame)
        assert shape.value == pytest.approx(obj.pose.bones["Hips"].location.x, abs=0.02)
    target.restore()
    assert snapshot()[0] == before[0]


def test_shape_keys_that_are_a_source_stay_and_are_named():
    obj, shape = talking()
    dense = shape.id_data.animation_data.action
    before = action_contents(dense)
    extract()
    shape.id_data.animation_data.action = dense
    assert retiming.retime_pose(EditedResult(subjects.lead(obj)), 44, 50, 20) == [
        obj.children[0].name
    ]
    assert action_contents(dense) == before


@pytest.fixture
def nodding(output):
    """A result whose head has its first key, and how it played before."""
    obj = animate(armature(humanoid()), FRAMES, pace=10)
    for curve in [curve for curve in curves_of(obj) if "Head" in curve.data_path]:
        curves_of(obj).remove(curve)
    head = obj.pose.bones["Head"]
    head.rotation_quaternion = Quaternion((0, 1, 0), 0.2)
    source = recorded(obj)
    extract(output=output)
    played = recorded(obj)
    go_to(40)
    head.rotation_quaternion = Quaternion((1, 0, 0), 0.8)
    head.keyframe_insert("rotation_quaternion")
    return source, played


def test_a_bones_first_key_can_be_spread(nodding):
    _, played = nodding
    edited = played.play([40])
    tools.spread_edit(frame=40, falloff=10)
    assert apart(played.play([40]), edited) < 0.01
    errors = played.errors().table.max(1)
    assert errors[39] > 5
    assert errors[np.abs(FRAMES - 40) >= 10].max() < 0.02


@pytest.mark.parametrize("extractions", [0, 2])
def test_the_source_is_shown_without_a_bones_first_key(nodding, output, extractions):
    source, played = nodding
    for _ in range(extractions):
        extract(output=output, keep_edits=True)
    edited = played.play()
    tools.switch()
    assert source.errors().worst < 0.01
    tools.switch()
    assert apart(played.play(), edited).max() < 0.01


def test_starting_again_drops_a_bones_first_key(nodding):
    source, _ = nodding
    extract(output="LAYERS")
    assert source.errors().worst < 0.02
