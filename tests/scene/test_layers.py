"""Main poses over a detail layer, as Blender's NLA plays them."""

from itertools import pairwise

import bpy
import numpy as np
import pytest
import rigs
import things
from extracting import action_contents, curve_of, extract, poses_of, refuses, reload
from motions import wander
from playback import Recording, curves_of, go_to, keys_of

from keypose.core.options import Options
from keypose.core.steps import finish
from keypose.scene import subjects
from keypose.scene.actions import playing, set_selected
from keypose.scene.motions import reading
from keypose.scene.playback import evaluator, transforms
from keypose.scene.store import layers
from keypose.state import skeletons

EXACT = 0.02
FRAMES = range(1, 61)


def arm(mode="QUATERNION"):
    obj = rigs.animate(rigs.armature(rigs.chain(), mode=mode), swing=0.8, pace=4)
    rigs.key(
        obj.pose.bones["Upper"], "scale", FRAMES, 1 + wander(np.random.default_rng(1), 60, 0.2)
    )
    return obj


def record(obj, frames=FRAMES):
    return Recording(obj, frames, halfway=False)


def push_down(obj, start=1, **settings):
    data = obj.animation_data
    strip = data.nla_tracks.new().strips.new("Own", start, data.action)
    data.action = None
    for name, value in settings.items():
        setattr(strip, name, value)
    return strip


def stack_of(obj):
    data = obj.animation_data
    strips = [(s.action.name, s.blend_type) for track in data.nla_tracks for s in track.strips]
    return len(data.nla_tracks), strips, data.action_blend_type


@pytest.mark.parametrize("mode", ["QUATERNION", "XYZ", "ZXY", "AXIS_ANGLE"])
@pytest.mark.parametrize(
    "options", [{}, {"target": "COUNT", "count": 2}, {"method": "SUMMARY", "count": 5}]
)
def test_the_layers_play_like_the_source(mode, options):
    obj = arm(mode)
    rigs.flip_signs(obj)
    source, action = record(obj), obj.animation_data.action
    before = action_contents(action)
    report = extract(output="LAYERS", **options)
    assert source.errors().worst < EXACT
    assert poses_of(obj) == report.key_frames
    assert len(report.key_frames) == options.get("count", len(report.main_poses))
    assert action_contents(action) == before


def test_poses_are_aligned_and_never_overshoot():
    obj = arm("XYZ")
    extract(output="LAYERS")
    for curve in curves_of(obj):
        assert {key.handle_left_type for key in curve.keyframe_points} == {"ALIGNED"}
        places = keys_of(curve)
        for (start, low), (end, high) in pairwise(places):
            played = np.array([curve.evaluate(time) for time in np.linspace(start, end, 9)])
            assert (np.diff(played) * np.sign(high - low) > -1e-6).all()


def test_a_count_takes_main_poses_first():
    arm()
    main = set(extract(output="LAYERS").key_frames)
    assert 3 < len(main) < 30
    assert set(extract(output="LAYERS", target="COUNT", count=3).key_frames) < main
    more = extract(output="LAYERS", target="COUNT", count=40).key_frames
    assert len(more) == 40
    assert main < set(more)


def test_one_key_changes_the_motion_between_its_neighbours_only():
    obj = arm()
    source = record(obj)
    before, frame, after = extract(output="LAYERS", target="COUNT", count=5).key_frames[1:4]
    go_to(frame)
    bone = obj.pose.bones["Lower"]
    bone.rotation_quaternion = wanted = (0.8, 0.6, 0, 0)
    bone.keyframe_insert("rotation_quaternion")
    moved = source.errors().table.max(1)
    assert moved[frame - 1] > 5
    assert moved[:before].max() < EXACT
    assert moved[after - 1 :].max() < EXACT
    go_to(frame)
    assert np.allclose(bone.rotation_quaternion, wanted, atol=1e-5)


@pytest.mark.parametrize("settings", [{}, {"scale": 2, "repeat": 2}, {"use_reverse": True}])
def test_a_source_in_a_strip_between_other_tracks(settings):
    obj = rigs.animate(rigs.armature(rigs.chain()), seed=3)
    push_down(obj)
    strip = push_down(rigs.animate(obj, swing=0.8, pace=4), 11, **settings)
    push_down(rigs.animate(obj, seed=4), blend_type="COMBINE")
    for track in obj.animation_data.nla_tracks:
        track.strips[0].select = track.strips[0] == strip
    source, before = record(obj, range(1, 260, 2)), stack_of(obj)
    extract(output="LAYERS")
    assert source.errors().worst < EXACT
    bpy.ops.keypose.switch()
    assert stack_of(obj) == before


# A quaternion that is combined plays with rounding errors, so it would be no exact reference.
@pytest.mark.parametrize(("blend", "mode"), [("REPLACE", "QUATERNION"), ("COMBINE", "XYZ")])
def test_over_the_users_own_track(blend, mode):
    obj = arm(mode)
    push_down(obj)
    rigs.animate(obj, seed=5).animation_data.action_blend_type = blend
    source, before = record(obj), stack_of(obj)
    extract(output="LAYERS")
    for _ in range(3):
        assert source.errors().worst < EXACT
        bpy.ops.keypose.switch()
    assert stack_of(obj) == before


def test_blending_that_layers_cannot_match_is_refused():
    arm().animation_data.action_blend_type = "MULTIPLY"
    refuses("Replace or Combine", output="LAYERS")


def test_extracting_again_leaves_nothing_behind(tmp_path):
    obj = arm()
    source, before = record(obj), stack_of(obj)
    extract(output="LAYERS")
    source.obj = obj = reload(tmp_path)
    assert source.errors().worst < EXACT
    extract(output="LAYERS", target="COUNT", count=4)
    assert len(bpy.data.actions) == 3
    assert source.errors().worst < EXACT
    extract()
    assert len(bpy.data.actions) == 2
    assert stack_of(obj) == before
    assert source.errors().worst <= 1


def test_ranges_and_selected_bones_build_on_each_other():
    obj = arm()
    source = record(obj)
    extract(output="LAYERS", frame_start=10, frame_end=40)
    assert source.errors().worst < EXACT
    for bone in obj.pose.bones:
        set_selected(bone, bone.name == "Lower")
    extract(output="LAYERS", selected_only=True, target="COUNT", count=3)
    assert source.errors().worst < EXACT
    extract(selected_only=True)
    assert EXACT < source.errors().worst <= 1


def test_steps_and_cycles():
    obj = arm("XYZ")
    rigs.key(obj.pose.bones["Tip"], "location", [1, 20, 41, 60], np.eye(4)[:, :3], "CONSTANT")
    for curve in curves_of(obj):
        curve.modifiers.new("CYCLES")
    source = record(obj, range(-70, 200, 3))
    extract(output="LAYERS")
    assert source.errors().worst < EXACT


def test_lenses_shape_keys_and_custom_properties():
    camera = things.camera()
    camera["own"] = 0.5
    camera.id_properties_ui("own").update(default=3.0)
    things.bake(camera, '["own"]', things.wave(9, 1)[:, 0])
    face = things.face()

    def play():
        for frame in things.FRAMES:
            go_to(frame)
            shapes = [key.value for key in face.data.shape_keys.key_blocks]
            yield [
                camera.data.lens,
                camera["own"],
                *camera.location,
                *camera.rotation_euler,
                *shapes,
            ]

    before = list(play())
    for obj in (camera, face):
        things.select(obj)
        bpy.ops.keypose.extract(output="LAYERS", target="COUNT", count=3)
    assert np.ptp(before, axis=0)[:2].all()
    assert np.allclose(list(play()), before, atol=1e-4)


def test_rigify_is_never_probed(monkeypatch):
    obj = rigs.rigify()
    source, trials = record(obj), []
    play = evaluator.BlenderEvaluator.__call__
    monkeypatch.setattr(
        evaluator.BlenderEvaluator, "__call__", lambda *a: trials.append(a[1]) or play(*a)
    )
    report = extract(output="LAYERS")
    assert source.errors().worst < EXACT
    assert 2 < len(report.key_frames) < 30
    assert not any(trials)


def test_the_detail_fades_and_comes_back():
    obj = arm()
    source = record(obj)
    extract(output="LAYERS", target="COUNT", count=12)
    slider = bpy.context.scene.keypose_detail
    slider.amount = 0
    bare = source.errors().worst
    go_to(17)
    posed = [curve_of(obj.pose.bones["Upper"], "scale", i).evaluate(17) for i in range(3)]
    assert np.allclose(obj.pose.bones["Upper"].scale, posed, atol=1e-5)
    slider.amount = 0.5
    assert slider.amount == 0.5
    assert 0.3 * bare < source.errors().worst < 0.7 * bare
    slider.amount = 1
    assert source.errors().worst < EXACT
    for bone in obj.pose.bones:
        set_selected(bone, bone.name == "Tip")
    bpy.ops.keypose.set_detail(amount=0, selected_only=True)
    worst = source.errors().table.max(0)
    assert worst[-1] > 1
    assert worst[:-1].max() < EXACT


@pytest.mark.parametrize("in_strip", [False, True])
def test_flatten_and_ghosts_see_what_plays(in_strip):
    obj = arm()
    if in_strip:
        push_down(obj)
    extract(output="LAYERS", target="COUNT", count=4)
    clip = playing.current(obj)
    clip.curves[0].keyframe_points[1].co.y += 0.3
    bpy.ops.keypose.set_detail(amount=0.7)
    played, frames = record(obj), np.array([8.0, 31.0])
    ends = played.play(frames)[:, :, :2] * played.size / 100
    assert np.allclose(skeletons.onion_skin.at(obj, clip, frames), ends, atol=1e-4)
    drawn = finish(transforms.bone_ends(obj, clip, frames)).transpose(3, 0, 1, 2)
    assert np.allclose(drawn * played.size, ends, atol=1e-4)
    name = clip.action.name
    bpy.ops.keypose.flatten(tolerance=0.5)
    assert played.errors().worst <= 0.5
    assert len(obj.animation_data.nla_tracks) == in_strip
    assert name in bpy.data.actions


def test_poses_that_were_pushed_down_survive_show_source():
    obj = arm()
    source = record(obj)
    extract(output="LAYERS")
    push_down(obj, blend_type="COMBINE")
    obj.animation_data.action_blend_type = "REPLACE"
    for _ in range(3):
        assert source.errors().worst < EXACT
        bpy.ops.keypose.switch()


def test_rewriting_a_range_keeps_the_sum():
    obj = arm()
    source = record(obj)
    extract(output="LAYERS", target="COUNT", count=4)
    subject = subjects.lead(obj)
    wanted = layers.summed(subject, finish(reading.read(subject, subject.clips(), Options())))
    for curve in curves_of(obj):
        curve.keyframe_points[1].co.y += 0.1
    for rows in (slice(0, 2), slice(2, None)):
        layers.rewrite(subject, wanted.during(rows))
    assert source.errors().worst < EXACT


def test_a_scale_that_is_zero_on_every_pose():
    obj = arm()
    rigs.key(
        obj.pose.bones["Lower"],
        "scale",
        FRAMES,
        np.tile(np.sin(np.linspace(0, np.pi, 60)), (3, 1)).T,
    )
    source = record(obj, FRAMES[1:-1])
    extract(output="LAYERS", target="COUNT", count=2)
    assert source.errors().worst < EXACT


@pytest.mark.parametrize(("output", "limit"), [("LAYERS", EXACT), ("REDUCE", 1), ("FLAT", 2)])
def test_edits_to_layers_survive(output, limit):
    obj = arm()
    extract(output="LAYERS", target="COUNT", count=5)
    curve_of(obj.pose.bones["Lower"], "rotation_quaternion", 1).keyframe_points[2].co_ui.y += 0.4
    edited = record(obj)
    if output == "FLAT":
        bpy.ops.keypose.flatten()
    extract(output="LAYERS" if output == "LAYERS" else "REDUCE", keep_edits=True)
    assert edited.errors().worst < limit
    assert len(obj.animation_data.nla_tracks) == (output == "LAYERS")


def test_a_bone_renamed_while_the_source_shows():
    obj = arm()
    extract(output="LAYERS", target="COUNT", count=3)
    bpy.ops.keypose.switch()
    obj.data.bones["Lower"].name = 'Fore "arm"'
    source = record(obj)
    bpy.ops.keypose.switch()
    assert source.errors().worst < EXACT


def test_a_figure_with_quaternions_plays_like_its_source():
    source = Recording(rigs.figure(rotate_mode="QUATERNION"), halfway=False)
    extract(output="LAYERS")
    assert source.errors().worst < EXACT


def test_faint_turns_over_a_strip_miss_by_half_a_step_of_single_precision():
    obj = rigs.armature(rigs.chain())
    angles, bone = 0.002 * np.sin(np.linspace(0, np.pi, 60)), obj.pose.bones["Root"]
    turns = np.outer(np.cos(angles / 2), (1, 0, 0, 0)) + np.outer(np.sin(angles / 2), (0, 1, 0, 0))
    rigs.key(bone, "rotation_quaternion", FRAMES, turns)
    push_down(obj)
    extract(output="LAYERS", target="COUNT", count=2)
    smallest = 2 * np.arccos(float(np.nextafter(np.float32(1), np.float32(0))))
    for frame, angle in zip(FRAMES, angles, strict=True):
        go_to(frame)
        assert abs(2 * bone.rotation_quaternion.x - angle) <= smallest / 2


def test_keeping_edits_keeps_the_amount_of_detail():
    obj = arm()
    source = record(obj)
    extract(output="LAYERS", target="COUNT", count=12)
    bpy.ops.keypose.set_detail(amount=0.25)
    extract(output="LAYERS", target="COUNT", count=9, keep_edits=True)
    assert bpy.context.scene.keypose_detail.amount == 0.25
    assert source.errors().worst > 1
    extract(output="LAYERS", target="COUNT", count=9)
    assert source.errors().worst < EXACT
