"""The detail and the rest of the character follow what Blender's own tools do to the keys."""

from contextlib import contextmanager

import bpy
import characters
import numpy as np
import pytest
import rigs
from dope_sheet import in_dope_sheet, move, paste
from extracting import action_contents, extract, poses_of, reload
from playback import curves_of, go_to, keys_of

from keypose.scene import results
from keypose.scene.actions import playing

FRAMES = np.arange(1, 61)
CLOSE = 2e-3  # metres


def arm(mode="QUATERNION", output="LAYERS"):
    obj = rigs.animate(rigs.armature(rigs.chain(), mode=mode), swing=0.8, pace=4)
    extract(output=output, target="COUNT", count=7)
    return obj, poses_of(obj)


def played(obj, frames, *others):
    places = []
    for frame in frames:
        go_to(float(frame))
        tails = [obj.matrix_world @ bone.tail for bone in obj.pose.bones]
        places.append([*tails, *(other.matrix_world.translation.copy() for other in others)])
    return np.array(places)


def detail_strip(obj):
    return obj.animation_data.nla_tracks[-1].strips[0]


@pytest.mark.parametrize("mode", ["QUATERNION", "XYZ"])
def test_a_dragged_pose_retimes_the_motion_around_it(mode):
    obj, poses = arm(mode)
    moved = [*poses[:3], *np.add(poses[3:], 9)]
    frames = np.arange(1, 70)
    wanted = played(obj, np.interp(frames, moved, poses))
    move(obj, 9, poses[3])
    assert np.abs(played(obj, frames) - wanted).max() < CLOSE


def test_drags_add_no_error_even_across_reopening(tmp_path):
    obj, poses = arm()
    name, before = obj.name, [keys_of(curve) for curve in curves_of(detail_strip(obj))]
    steps = np.random.default_rng(0).integers(1, 5, 6).tolist()
    for step in steps:
        move(obj, step, poses[3])
        bpy.context.view_layer.update()
    reload(tmp_path)
    obj = bpy.data.objects[name]
    move(obj, -sum(steps), poses[3])
    bpy.context.view_layer.update()
    for curve, old in zip(curves_of(detail_strip(obj)), before, strict=True):
        assert np.array_equal(keys_of(curve), old)


def test_some_bones_move_alone_with_their_edits_and_amounts():
    obj, _ = arm("XYZ")
    curves_of(obj)[-1].keyframe_points[0].co_ui.y += 0.3
    bpy.ops.keypose.set_detail(amount=0.5)

    def angles(frames):
        return np.array([go_to(f) or [b.rotation_euler[:] for b in obj.pose.bones] for f in frames])

    before, row = angles(range(1, 61)), obj.pose.bones.find("Upper")
    move(obj, 5, bone='"Upper"')
    assert np.allclose(angles(range(6, 66))[:, row], before[:, row], atol=1e-4)
    assert np.allclose(*(np.delete(a, row, 1) for a in (angles(range(1, 61)), before)), atol=1e-4)


@pytest.mark.parametrize("output", ["REDUCE", "LAYERS"])
def test_a_duplicated_pose_is_a_dead_hold_until_it_is_deleted(output):
    obj, poses = arm(output=output)
    before, pose = played(obj, FRAMES), int(poses[3])
    move(obj, 8, pose + 1)
    paste(obj, pose, pose, pose + 8)
    shown = np.interp(np.arange(1, 69), [1, pose, pose + 8, 68], [1, pose, pose, 60]).astype(int)
    assert np.abs(played(obj, range(1, 69)) - before[shown - 1]).max() < CLOSE
    in_dope_sheet(obj, pose + 8, pose + 8, bpy.ops.action.delete)
    move(obj, -8, pose + 1)
    assert np.abs(played(obj, FRAMES) - before).max() < CLOSE


def test_pasted_poses_bring_their_detail_and_a_trim_trims_it():
    obj, poses = arm()
    frames = np.arange(poses[1], poses[4] + 1)
    before = played(obj, frames)
    paste(obj, poses[1], poses[4], 70)
    assert np.abs(played(obj, frames - poses[1] + 70) - before).max() < CLOSE
    in_dope_sheet(obj, 0, poses[0], bpy.ops.action.delete)
    in_dope_sheet(obj, poses[5], 200, bpy.ops.action.delete)
    assert (
        np.abs(played(obj, [1, *frames, 99]) - before[[0, *range(len(frames)), -1]]).max() < CLOSE
    )
    assert (detail_strip(obj).frame_start, detail_strip(obj).frame_end) == (poses[1], poses[4])


@pytest.mark.parametrize("output", ["REDUCE", "LAYERS"])
def test_the_character_follows_its_rig_once(output):
    rig = characters.character(np.random.default_rng(0), ("prop", "shapes"))
    sources = {action: action_contents(action) for action in bpy.data.actions}
    main_poses = [pose.frame for pose in extract(output=output, scope="SELECTED").main_poses]
    (prop,) = (o for o in bpy.data.objects if o != rig and o.animation_data)
    shapes, frames, poses = bpy.data.shape_keys[0], np.array(characters.FRAMES), main_poses

    def values(times):
        smile = shapes.key_blocks["Smile"]
        return np.array([go_to(float(t)) or [*prop.location, smile.value] for t in times])

    before, pose = values(frames), poses[len(poses) // 2]
    move(rig, 6, pose + 0.5)
    paste(rig, pose, pose, int(pose) + 6)
    later = frames + 6 * (frames > pose)
    assert np.abs(values(later) - before).max() < 1e-4
    assert np.ptp(values(pose + np.arange(7)), axis=0).max() < 1e-5
    move(rig, 10)
    move(prop, 10)
    assert np.abs(values(later + 10) - before).max() < 1e-4
    assert all(action_contents(action) == old for action, old in sources.items())


def test_the_way_into_the_last_two_poses_pasted_again_is_not_reversed_motion():
    obj, poses = arm()
    paste(obj, poses[-2], poses[-1], 70)
    before = played(obj, range(60, 71))
    assert results.time_map(playing.current(obj)).bridges().tolist() == [[60, 70]]
    extract(tolerance=0.05, keep_edits=True)
    assert np.abs(played(obj, range(60, 71)) - before).max() < CLOSE


def unextracted(output="REDUCE"):
    """A character whose rig alone has a result."""
    rig = characters.character(np.random.default_rng(0), ("prop", "shapes", "targets"))
    extract(output=output)
    assert sum("keypose" in action for action in bpy.data.actions) == 1
    return rig


def followers_at(frames):
    def values():
        others = (obj for obj in bpy.data.objects if obj.animation_data and not obj.pose)
        smile = bpy.data.shape_keys[0].key_blocks["Smile"]
        return [smile.value, *(value for obj in others for value in obj.location)]

    return np.array([go_to(float(frame)) or values() for frame in frames])


@pytest.mark.parametrize("output", ["REDUCE", "LAYERS"])
def test_followers_that_play_their_sources_get_results_and_follow(output, tmp_path):
    rig, frames = unextracted(output), characters.FRAMES
    sources = {a.name: action_contents(a) for a in bpy.data.actions if "Keypose" not in a.name}
    before = followers_at(frames)
    move(rig, 7)
    assert np.abs(followers_at(frames + 7) - before).max() < 1e-5
    move(reload(tmp_path), 3)
    assert np.abs(followers_at(frames + 10) - before).max() < 1e-5
    extract(scope="SELECTED", keep_edits=True, tolerance=0.2)
    assert np.abs(followers_at(frames + 10) - before)[:, 1:].max() < 0.01
    assert all(action_contents(bpy.data.actions[name]) == old for name, old in sources.items())


def test_a_source_that_is_moved_with_the_rig_moves_once():
    rig, frames = unextracted(), characters.FRAMES
    before, target = followers_at(frames), bpy.data.objects["Target.L"]
    source = target.animation_data.action
    move(rig, 7)
    move(target, 7)
    assert np.abs(followers_at(frames + 7) - before).max() < 1e-5
    assert target.animation_data.action == source
    for by in (2, -2, 1):  # on its own, which must not keep it from following later
        move(target, by)
        bpy.context.view_layer.update()
    before = followers_at(frames + 7)
    move(rig, 3)
    assert np.abs(followers_at(frames + 10) - before).max() < 1e-5


@pytest.mark.parametrize("later_steps", [0, 2])
def test_one_undo_gives_followers_their_sources_back(later_steps):
    rig, frames = unextracted(), characters.FRAMES
    before, actions = followers_at(frames), bpy.data.actions.keys()
    for _ in range(2):
        bpy.ops.ed.undo_push()
    move(rig, 7)
    rig.animation_data.action.update_tag()
    with without_handlers():  # Blender stores the step before the keys are followed
        bpy.ops.ed.undo_push()
    bpy.context.view_layer.update()
    for _ in range(later_steps):
        bpy.ops.ed.undo_push()
    for _ in range(later_steps):
        bpy.ops.ed.undo()
        assert np.abs(followers_at(frames + 7) - before).max() < 1e-5
    for _ in range(2):
        bpy.ops.ed.undo()
        assert bpy.data.actions.keys() == actions
        assert np.array_equal(followers_at(frames), before)
        bpy.ops.ed.redo()
        assert np.abs(followers_at(frames + 7) - before).max() < 1e-5


def test_undoing_the_second_of_two_moves_takes_the_followers_back():
    rig, frames = unextracted(), characters.FRAMES
    name, before = rig.name, followers_at(frames)
    move(rig, 7)
    assert np.abs(followers_at(frames + 7) - before).max() < 1e-5
    for _ in range(2):
        bpy.ops.ed.undo_push()
    move(bpy.data.objects[name], 5)
    bpy.data.objects[name].animation_data.action.update_tag()
    with without_handlers():  # Blender stores the step before the keys are followed
        bpy.ops.ed.undo_push()
    bpy.data.objects[name].animation_data.action.update_tag()
    bpy.context.view_layer.update()
    assert np.abs(followers_at(frames + 12) - before).max() < 1e-5
    bpy.ops.ed.undo()
    assert np.abs(followers_at(frames + 7) - before).max() < 1e-5
    bpy.ops.ed.redo()
    assert np.abs(followers_at(frames + 12) - before).max() < 1e-5


@contextmanager
def without_handlers():
    handlers = bpy.app.handlers.depsgraph_update_post
    registered = handlers[:]
    handlers.clear()
    yield
    handlers.extend(registered)
