"""Retargeting as users meet it: what it changes in the file, and what it leaves alone."""

import json

import bpy
import numpy as np
import pytest
import rigs
from extracting import action_contents, reload, snapshot
from playback import curves_of, go_to, keyed_frames
from twins import FRAMES, PREFIX, new_capture, tie, twin_of

import keypose
from keypose.core.errors import KeyposeError
from keypose.core.options import Options
from keypose.core.retargeting import Retargeting
from keypose.operators.retargeting import panel_values
from keypose.scene import results
from keypose.scene.actions import hand_to, held_by, playing
from keypose.scene.retargeting import flow, stored_map
from keypose.state import bone_maps, casting

CLOSE = 0.03  # metres: the tolerance of a figure of 1.75 m, and the transfer's own error


@pytest.fixture
def capture():
    return new_capture()


@pytest.fixture
def hero(capture):
    return twin_of(capture)


def heads(obj, frames=FRAMES):
    """(frames, bones, 3) in the world, by name and without the tail."""
    places = []
    for frame in frames:
        go_to(frame)
        bones = sorted(obj.pose.bones, key=lambda bone: bone.name)
        places.append([obj.matrix_world @ bone.head for bone in bones if bone.name != "Tail"])
    return np.array(places)


def gap(first, second):
    return np.linalg.norm(first - second, axis=-1).max()


def source_contents(obj):
    return action_contents(results.source_of(playing.current(obj)).action)


def state(obj):
    bpy.context.view_layer.update()
    pose = [(np.array(bone.matrix_basis).tolist(), bone.rotation_mode) for bone in obj.pose.bones]
    constraints = [link.enabled for bone in obj.pose.bones for link in bone.constraints]
    return snapshot(), pose, constraints, bool(obj.animation_data), sorted(obj.keys())


def into_strip(obj, start):
    data = obj.animation_data
    strip = data.nla_tracks.new().strips.new("Strip", start, data.action)
    hand_to(strip, held_by(data))
    data.action = None
    return strip


def test_the_character_plays_like_the_capture_with_few_keys(capture, hero):
    before = action_contents(capture.animation_data.action)
    report = keypose.retarget(capture, hero)
    assert gap(heads(hero), heads(capture)) < CLOSE
    assert keyed_frames(curves_of(hero))[[0, -1]].tolist() == [11, 40]
    assert len(report.key_frames) < len(FRAMES) / 2
    assert action_contents(capture.animation_data.action) == before
    assert {bone.rotation_mode for bone in hero.pose.bones} == {"YXZ"}
    assert not [curve for curve in curves_of(hero) if "Tail" in curve.data_path]


def test_the_operator_hands_the_panel_over_to_the_character(capture, hero):
    rigs.activate(capture)
    bpy.ops.keypose.retarget(capture=capture.name, character=hero.name, lock_feet=True)
    assert bpy.context.selected_objects == [bpy.context.object] == [hero]
    assert bpy.context.scene.keypose.lock_feet
    assert panel_values(bpy.context, casting.cast(bpy.context))["lock_feet"]


def test_a_range_is_all_that_the_character_gets(capture, hero):
    bpy.ops.keypose.retarget(capture=capture.name, frame_start=15, frame_end=30, pins="20, 35")
    assert keyed_frames(curves_of(hero))[[0, -1]].tolist() == [15, 30]
    assert 20 in results.report_of(playing.current(hero)).key_frames


def test_an_untouched_result_stands_for_its_source_and_an_edited_one_for_itself(capture, hero):
    keypose.retarget(capture, hero)
    from_source, plain = source_contents(hero), heads(hero)
    keypose.extract(capture, tolerance=8)
    keypose.retarget(capture, hero)
    assert source_contents(hero) == from_source
    rigs.key(capture.pose.bones["LeftArm"], "rotation_euler", [11], [(1, 0, 0)])
    keypose.retarget(capture, hero)
    assert gap(heads(hero), plain) > 5 * CLOSE
    arms = [name.endswith("Hand") for name in sorted(capture.pose.bones.keys())]
    assert gap(heads(hero)[:, arms], heads(capture)[:, arms]) < 2 * CLOSE


@pytest.mark.parametrize("kind", ["strip", "object", "constraints", "layers", "locked"])
def test_the_capture_counts_as_it_plays(capture, hero, kind):
    frames = FRAMES
    if kind == "strip":
        into_strip(capture, 101).scale = 2
        frames = np.arange(101, 160)
    elif kind == "object":
        rigs.key(capture, "rotation_euler", FRAMES, np.outer(np.ones(len(FRAMES)), (0, 0, 1)))
    elif kind == "locked":
        for curve in curves_of(capture):
            curve.lock = True
    elif kind == "layers":
        keypose.extract(capture, output="LAYERS", tolerance=5)
    else:
        follower = twin_of(capture, "Follower")
        tie(follower, capture)
        capture = follower
    keypose.retarget(capture, hero, tolerance=0.5)
    assert keyed_frames(curves_of(hero))[[0, -1]].tolist() == [frames[0], frames[-1]]
    assert gap(heads(hero, frames), heads(capture, frames)) < CLOSE


@pytest.mark.parametrize("kind", ["pose", "action", "strip", "other capture"])
def test_nothing_leaks_into_the_new_clip(capture, hero, kind):
    rigs.animate(hero, FRAMES, seed=3)
    rigs.key(hero.pose.bones[PREFIX + "Chest"], "scale", FRAMES, np.full((len(FRAMES), 3), 1.5))
    go_to(20)
    if kind == "pose":
        hero.animation_data.action = None
    elif kind == "strip":
        into_strip(hero, 11)
    elif kind == "other capture":
        tie(hero, new_capture(FRAMES + 40))
    keypose.retarget(capture, hero)
    assert gap(heads(hero), heads(capture)) < CLOSE
    np.testing.assert_allclose(hero.pose.bones["Tail"].matrix_basis, np.eye(4), atol=1e-5)


def test_a_character_in_rest_position_is_seen_to_move(capture, hero):
    hero.data.pose_position = "REST"
    keypose.retarget(capture, hero)
    assert gap(heads(hero), heads(capture)) < CLOSE


def test_a_stretched_character_plays_the_motion_stretched(capture, hero):
    hero.location, hero.scale = (3, 1, 2), (0.9, 0.9, 1.3)
    keypose.retarget(capture, hero)
    assert gap((heads(hero) - hero.location) / hero.scale, heads(capture)) < CLOSE


def test_the_earlier_action_is_saved_and_plays_as_before(capture, hero, tmp_path):
    rigs.animate(hero, FRAMES, bones=[PREFIX + "LeftArm"])
    name, before = hero.animation_data.action.name, heads(hero)
    keypose.retarget(capture, hero)
    go_to(25)
    hero = reload(tmp_path)
    hero.animation_data.action = bpy.data.actions[name]
    assert gap(heads(hero), before) < 1e-5


def test_a_switch_goes_back_when_another_action_plays():
    capture, rig = new_capture(), rigs.rigify(range(1, 4))
    earlier, switches = held_by(rig.animation_data), rig.pose.bones["upper_arm_parent.L"]
    for curve in [curve for curve in earlier.curves if "IK_FK" in curve.data_path]:
        earlier.curves.remove(curve)
    switches["IK_FK"] = 0.25
    keypose.retarget(capture, rig, frame_end=16, tolerance=5)
    go_to(12)
    assert switches["IK_FK"] == 1
    hand_to(rig.animation_data, earlier)
    go_to(2)
    assert switches["IK_FK"] == 0.25


@pytest.mark.parametrize("output", ["REDUCE", "LAYERS"])
def test_a_second_click_replaces_an_untouched_first(capture, hero, output, tmp_path):
    bpy.ops.keypose.retarget(capture=capture.name, output=output, lock_feet=True)
    names, capture_name = sorted(bpy.data.actions.keys()), capture.name
    reload(tmp_path)
    bpy.ops.keypose.switch()
    bpy.ops.keypose.retarget(capture=capture_name, output=output, tolerance=2)
    assert sorted(bpy.data.actions.keys()) == names
    assert not results.is_edited(playing.current(bpy.context.object))


@pytest.mark.parametrize("change", ["result", "source", "strip", "capture"])
def test_a_second_click_keeps_what_the_user_may_want(capture, hero, change):
    keypose.retarget(capture, hero)
    result = playing.current(hero)
    source = results.source_of(result)
    if change == "strip":
        into_strip(hero, 11)
    elif change == "capture":
        capture = new_capture()
    else:
        (result if change == "result" else source).curves[0].keyframe_points[0].co.y += 0.1
    before = {clip.action.name: action_contents(clip.action) for clip in (result, source)}
    keypose.retarget(capture, hero)
    assert {name: action_contents(bpy.data.actions[name]) for name in before} == before
    assert all(bpy.data.actions[name].use_fake_user for name in before)


@pytest.mark.parametrize("earlier", ["nothing", "action", "layers", "constraints"])
def test_stopping_at_any_stage_or_failing_changes_nothing(capture, hero, earlier):
    if earlier == "action":
        rigs.animate(hero, FRAMES)
    elif earlier == "layers":
        keypose.retarget(capture, hero, output="LAYERS")
    elif earlier == "constraints":
        tie(hero, capture)
    played = heads(hero)
    hero.pose.bones["Tail"].location.x = 0.3
    before = state(hero)
    for count in (1, 3, 6, 12):
        steps = flow.retarget(capture, hero, Retargeting(), Options())
        for _ in range(count):
            next(steps)
        steps.close()
        assert state(hero) == before
    with pytest.raises(KeyposeError, match="outside the action"):
        keypose.retarget(capture, hero, pins=[500])
    assert state(hero) == before
    assert gap(heads(hero), played) < 1e-6


def test_bad_input_is_refused(capture, hero):
    chain, cloud = rigs.armature(rigs.chain()), rigs.cloud(np.eye(3))
    before = state(chain), state(hero)
    for pair, options, message in (
        ((capture, capture), {}, "two armatures"),
        ((capture, cloud), {}, "no armature"),
        ((hero, chain), {}, "has no action"),
        ((capture, chain), {}, "leg|arm"),
        ((capture, hero), {"ik": "TAIL"}, "LEGS or ALL or NONE"),
        ((capture, hero), {"bone_map": '{"Head": "Nose"}'}, "Nose"),
    ):
        with pytest.raises(KeyposeError, match=message):
            keypose.retarget(*pair, **options)
    with pytest.raises(RuntimeError, match='no object "Nobody"'):
        bpy.ops.keypose.retarget(capture="Nobody")
    assert (state(chain), state(hero)) == before


def test_a_linked_character_needs_an_override_which_keeps_the_clip_and_the_map(tmp_path):
    library = str(tmp_path / "library.blend")
    bpy.data.libraries.write(library, {twin_of(new_capture())})
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    capture = new_capture()
    with bpy.data.libraries.load(library, link=True) as (_, linked):
        linked.objects = ["Hero"]
    scene = bpy.context.scene
    scene.collection.objects.link(linked.objects[0])
    bpy.context.view_layer.update()
    with pytest.raises(KeyposeError, match="library override"):
        keypose.retarget(capture, linked.objects[0])
    hero = linked.objects[0].override_hierarchy_create(scene, bpy.context.view_layer)
    rigs.activate(hero)
    stored_map.set_corrections(capture, hero, {"Head": ""})
    bpy.ops.keypose.retarget(capture=capture.name)
    name = capture.name
    hero, capture = reload(tmp_path), bpy.data.objects[name]
    assert gap(heads(hero), heads(capture)) < CLOSE
    assert stored_map.corrections(capture, hero) == {"Head": ""}


def test_a_corrected_map_is_remembered_with_the_character(capture, hero, tmp_path):
    rigs.animate(capture, FRAMES, bones=["Head"])
    bpy.ops.keypose.find_bone_map(capture=capture.name)
    shown = {pair.capture: pair.character for pair in bone_maps.shown(capture, hero).pairs}
    assert shown["LeftHand"] == PREFIX + "LeftHand"
    bpy.ops.keypose.pair_bone(source="Head", target="")
    bpy.ops.keypose.pair_bone(source="LeftHand", target=PREFIX + "LeftHand")
    bpy.context.scene.keypose_retargeting.ik = "ALL"
    hero.data.bones[PREFIX + "LeftHand"].name, name = "Paw", capture.name
    hero, capture = reload(tmp_path), bpy.data.objects[name]
    assert stored_map.corrections(capture, hero) == {"Head": "", "LeftHand": "Paw"}
    assert bpy.context.scene.keypose_retargeting.ik == "ALL"

    def moves_head(**options):
        keypose.retarget(capture, hero, **options)
        return any("Head" in curve.data_path for curve in curves_of(hero))

    assert not moves_head()
    assert moves_head(bone_map=json.dumps({"Head": PREFIX + "Head"}))
    bpy.ops.keypose.reset_bone_map()
    assert stored_map.corrections(capture, hero) == {}


def test_a_map_of_a_later_version_is_not_overwritten(capture, hero):
    hero.keypose_retargeting = later = json.dumps({"version": 2, "maps": []})
    assert stored_map.corrections(capture, hero) == {}
    with pytest.raises(RuntimeError, match="newer Keypose"):
        bpy.ops.keypose.pair_bone(source="Head", target="")
    assert hero.keypose_retargeting == later


def test_the_panel_finds_the_pair_whichever_is_active(capture, hero):
    mesh = rigs.skin(hero)
    twin_of(capture, "Metarig")
    for step in (lambda: None, lambda: rigs.animate(hero), lambda: keypose.retarget(capture, hero)):
        step()
        for active in (capture, hero, mesh):
            rigs.activate(active)
            assert casting.cast(bpy.context) == (capture, hero)
    other, fields = new_capture(), bpy.context.scene.keypose_retargeting
    assert casting.cast(bpy.context) == (other, hero)
    rigs.activate(hero)
    assert casting.cast(bpy.context) == (other, hero)
    fields.capture = capture.name
    assert casting.cast(bpy.context) == (capture, hero)
    fields.capture = hero.name
    assert casting.cast(bpy.context) == (hero, capture)


@pytest.mark.parametrize("kind", ["bones", "ik", "object"])
def test_a_rig_that_follows_a_capture_is_baked_and_keeps_its_constraints(capture, hero, kind):
    if kind == "ik":
        shin = hero.pose.bones[PREFIX + "LeftFoot"].parent
        rigs.constrain(shin, "IK", target=capture, subtarget="RightFoot", chain_count=2)
        shin.rotation_euler.x = 0.3
    else:
        tie(hero, capture)
    if kind == "object":
        hero.parent = rigs.cloud(np.eye(3))
        hero.parent.location, hero.parent.rotation_euler = (1, 2, 0), (0, 0, 1)
        hero.matrix_parent_inverse.translation = (0, 1, 0)
        rigs.constrain(hero, "COPY_LOCATION", target=capture, subtarget="Hips")
    constraints = [link for owner in (hero, *hero.pose.bones) for link in owner.constraints]
    before = heads(hero)
    rigs.activate(hero)
    assert bpy.ops.keypose.bake() == {"FINISHED"}
    capture.location.x = 5
    assert gap(heads(hero), before) < 0.02
    assert [link for owner in (hero, *hero.pose.bones) for link in owner.constraints] == constraints
    with pytest.raises(KeyposeError, match="follows nothing"):
        keypose.bake(hero)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_random_options_give_what_extracting_the_new_source_gives(seed):
    rng = np.random.default_rng([7, seed])
    capture = new_capture(np.arange(1, 81))
    hero = twin_of(capture)
    hero.scale, hero.rotation_euler.z = np.full(3, rng.uniform(0.5, 2)), rng.uniform(-3, 3)
    rigs.skin(hero, seed=seed)
    if rng.random() < 0.5:
        tie(hero, capture)
    if rng.random() < 0.5:
        rigs.animate(hero, FRAMES, seed)
        if rng.random() < 0.5:
            into_strip(hero, 1).mute = True
    options = {name: bool(rng.integers(2)) for name in ("denoise", "lock_feet", "loop")}
    options["output"] = rng.choice(["REDUCE", "MARK", "LAYERS"])
    options["root_motion"] = rng.choice(["KEEP", "IN_PLACE", "EXTRACT"])
    capture_before = action_contents(capture.animation_data.action)
    report = keypose.retarget(capture, hero, **options)
    assert report.worst_error <= 1 or options["output"] == "LAYERS"
    played, names = heads(hero), sorted(bpy.data.actions.keys())
    for again in (
        lambda: keypose.extract(hero, **options),
        lambda: keypose.retarget(capture, hero, **options),
    ):
        again()
        assert gap(heads(hero), played) < CLOSE * hero.scale.x
        assert sorted(bpy.data.actions.keys()) == names
    assert action_contents(capture.animation_data.action) == capture_before
