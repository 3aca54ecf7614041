"""Motion files as actions of a character, and the files that characters come in."""

import bpy
import control_rigs
import metarigs
import numpy as np
import pytest
import rigs
from extracting import action_contents
from motion_files import SECONDS, VRM_BONES, new_hero, write_vrm, write_walk
from playback import curves_of, go_to
from twins import new_capture, twin_of

import keypose
from keypose.core.errors import KeyposeError
from keypose.core.options import Options
from keypose.core.retargeting import Retargeting
from keypose.formats.gltf import Container
from keypose.scene import files, onto
from keypose.scene.actions import clips, playing
from keypose.scene.importers.readers import Dialect
from keypose.scene.retargeting import character_files
from keypose.scene.retargeting.kinds import character_of


def heads(obj, action, frames):
    playing.put(obj, obj.animation_data, clips(bpy.data.actions[action])[0])
    places = []
    for frame in frames:
        go_to(frame)
        places.append([obj.matrix_world @ bone.head for bone in obj.pose.bones])
    return np.array(places)


def blocks():
    return {block for block in files.blocks() if not isinstance(block, bpy.types.Action)}


def test_files_of_any_rate_play_alike_on_whole_frames_and_leave_nothing_behind(tmp_path):
    hero = new_hero()
    paths = [write_walk(tmp_path / f"{fps}/walk.bvh", fps) for fps in (120, 24, 50)]
    (broken := tmp_path / "broken.fbx").write_text("no motion")
    bpy.ops.object.mode_set(mode="POSE")
    before = blocks()
    landed = keypose.retarget_files([paths[0], broken, *paths[1:]], hero)

    names = ["walk", "walk 2", "walk 3"]
    assert list(landed.reports) == names
    assert [path for path, _ in landed.failures] == [broken]
    assert set(bpy.data.actions.keys()) == {*names, *(f"{name} Keypose" for name in names)}
    assert all(action.users for action in bpy.data.actions)
    assert (blocks(), bpy.context.object, hero.mode) == (before, hero, "POSE")
    assert bpy.context.scene.render.fps == 30
    frames = np.arange(1, 2 + SECONDS * 30)
    for action in bpy.data.actions:
        keyed = {key.co.x for curve in clips(action)[0].curves for key in curve.keyframe_points}
        assert {frames[0], frames[-1]} <= keyed <= set(frames)
    first, *others = (heads(hero, name, frames) for name in names)
    assert np.ptp(first[:, 0], axis=0).max() > 1  # metres walked
    assert max(np.linalg.norm(other - first, axis=-1).max() for other in others) < 0.02


def test_the_range_and_pins_count_in_the_files_frames(tmp_path):
    path = write_walk(tmp_path / "walk.bvh", 120)
    landed = keypose.retarget_files(path, new_hero(), frame_start=41, frame_end=161, pins=[69])
    poses = landed.reports["walk"].key_frames
    assert (poses[0], poses[-1]) == (11, 41)
    assert 18 in poses


def test_each_take_of_a_file_lands_and_the_characters_own_action_stays(tmp_path):
    capture = new_capture()
    capture.animation_data.action.name = "Walk"
    capture.animation_data.action.copy().name = "Again"
    bpy.ops.export_scene.gltf(filepath=str(path := tmp_path / "moves.glb"))
    own = action_contents(capture.animation_data.action)
    landed = keypose.retarget_files([path], capture)
    assert sorted(landed.reports) == ["moves Again", "moves Walk"]
    assert action_contents(bpy.data.actions["Walk"]) == own
    assert bpy.data.actions["Walk"].users


def test_cancelling_takes_back_the_files_that_have_landed(tmp_path):
    hero, path = new_hero(), write_walk(tmp_path / "walk.bvh", 30)
    before = files.blocks(), hero.data.bones.keys()
    options = Options(root_motion="EXTRACT", output="LAYERS")
    steps = onto.retarget_files([path, path], hero, Retargeting(), options, Dialect())
    next(stage for stage in steps if "walk 2" in bpy.data.actions)
    assert len(bpy.data.actions) > 2
    steps.close()
    assert (files.blocks(), hero.data.bones.keys(), hero.animation_data) == (*before, None)


def test_a_clip_does_not_depend_on_where_the_one_before_left_the_ik_targets(tmp_path):
    rig, path = control_rigs.with_empties(), write_walk(tmp_path / "walk.bvh", 30)
    bpy.context.scene.frame_set(35)
    assert not keypose.retarget_files([path, path], rig).failures
    for name in ("walk{}", "walk{} on GoalFoot.L"):
        first, second = (
            {
                (curve.data_path, curve.array_index): curve.evaluate(20)
                for curve in clips(bpy.data.actions[name.format(number)])[0].curves
            }
            for number in ("", " 2")
        )
        assert {channel: second[channel] for channel in first} == pytest.approx(first, abs=1e-4)


def new_dog():
    bones = {
        "Hips": (None, (0, 0.3, 0.5), (0, 0, 0.5)),
        "Chest": ("Hips", (0, 0, 0.5), (0, -0.3, 0.5)),
        "Neck": ("Chest", (0, -0.3, 0.5), (0, -0.4, 0.6)),
        "Head": ("Neck", (0, -0.4, 0.6), (0, -0.6, 0.6)),
    }
    limbs = {"Chest": (-0.3, "Arm", "Forearm", "Hand"), "Hips": (0.3, "Thigh", "Shin", "Foot")}
    for side, x in (("L", 0.1), ("R", -0.1)):
        for trunk, (y, *parts) in limbs.items():
            joints = [(x, y, 0.5), (x, y - 0.03, 0.27), (x, y, 0.04), (x, y - 0.08, 0)]
            names = [trunk, *(f"{part}.{side}" for part in parts)]
            bones |= {names[i + 1]: (names[i], joints[i], joints[i + 1]) for i in range(3)}
    return rigs.armature(bones, "Dog")


def test_an_animal_does_not_land_on_a_person():
    hero, dog = new_hero(), new_dog()
    rigs.animate(dog, range(1, 20), swing=0.1)
    with pytest.raises(KeyposeError, match='"Dog" goes on four legs, and "Hero" on two'):
        keypose.retarget(dog, hero)
    assert hero.animation_data is None


def test_an_export_is_named_after_the_capture_alone(tmp_path):
    capture = new_capture()
    capture.animation_data.action.name = "walk on ice"
    keypose.retarget(capture, hero := twin_of(capture))
    rigs.activate(hero)
    bpy.ops.keypose.export_gltf(filepath=str(path := tmp_path / "hero.glb"))
    assert [clip["name"] for clip in Container(path.read_bytes()).tree["animations"]] == [
        "walk on ice"
    ]


@pytest.mark.parametrize("version", [0, 1])
def test_a_vrm_faces_forwards_and_its_own_map_counts(tmp_path, version):
    path, frames = write_walk(tmp_path / "walk.bvh", 30), range(1, 40, 6)
    keypose.retarget_files(path, hero := new_hero(), root_motion="EXTRACT", face_forward=True)
    wanted = dict(
        zip(hero.pose.bones.keys(), heads(hero, "walk Keypose", frames).swapaxes(0, 1), strict=True)
    )
    bpy.ops.wm.read_homefile(use_empty=True)
    new_hero()
    bones = {bone: ours for bone, ours in VRM_BONES.items() if bone != "neck"}
    character_files.load(write_vrm(tmp_path / "hero.vrm", version, bones), fps=30)
    hero = character_files.find()

    character = character_of(hero)
    assert character.roles(character.skeleton()).neck == ()
    assert (hero.matrix_world @ hero.data.bones["my LeftArm"].head_local).x > 0
    keypose.retarget_files(path, hero, root_motion="EXTRACT", face_forward=True)
    played = dict(
        zip(hero.pose.bones.keys(), heads(hero, "walk Keypose", frames).swapaxes(0, 1), strict=True)
    )
    for bone in ("my Hips", "my LeftHand", "my RightFoot", "my Head"):
        assert np.linalg.norm(played[bone] - wanted[bone], axis=-1).max() < 0.05


def test_the_character_is_the_only_humanoid_or_the_cause_is_named():
    with pytest.raises(KeyposeError, match="no armature"):
        character_files.find()
    new_dog()
    with pytest.raises(KeyposeError, match=r"no humanoid.*Dog.*four legs"):
        character_files.find()
    hero = new_hero()
    twin = rigs.armature(rigs.humanoid(), "Twin")
    assert character_files.find() == hero
    rigs.skin(twin)
    with pytest.raises(KeyposeError, match=r"Several.*Hero, Twin"):
        character_files.find()


@pytest.mark.slow
def test_a_rigify_rig_counts_before_its_metarig_and_takes_files(tmp_path):
    rig = metarigs.generated()
    assert character_files.find() == rig
    assert not keypose.retarget_files(write_walk(tmp_path / "walk.bvh"), rig).failures
    assert any("foot_ik.L" in c.data_path and len(c.keyframe_points) > 2 for c in curves_of(rig))


def test_only_the_first_animation_of_a_scene_sets_its_range(tmp_path):
    hero, scene = new_hero(), bpy.context.scene
    bpy.context.view_layer.objects.active = hero
    write_walk(tmp_path / "walk.bvh")
    picked = {"directory": str(tmp_path), "files": [{"name": "walk.bvh"}]}
    bpy.ops.keypose.retarget_files(**picked)
    assert (scene.frame_start, scene.frame_end) == hero.animation_data.action.frame_range[:]
    scene.frame_end = 500
    bpy.ops.keypose.retarget_files(**picked)
    assert scene.frame_end == 500
