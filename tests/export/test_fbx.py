"""Exported FBX files, as ufbx and Blender's importers play them."""

import addon_utils
import bpy
import numpy as np
import pytest
import rigs
import things
from extracting import extract, snapshot
from fbx_players import imported, importers, in_blender, points, ufbx_player
from motions import MODES, wander
from playback import Recording, go_to
from scipy.spatial.transform import Rotation

from keypose.core.errors import KeyposeError
from keypose.core.options import Options
from keypose.core.steps import finish
from keypose.formats.fbx_tree import Tree
from keypose.scene import fbx
from keypose.scene.actions import playing

FRAMES = np.arange(1, 61)
ROUNDING = 2e-3  # percent
KINDS = {"CONSTANT": 0, "LINEAR": 2, "CUBIC": 3}  # ufbx's numbers


@pytest.fixture(scope="session")
def play(host_python):
    return ufbx_player(host_python)


@pytest.fixture
def path(tmp_path):
    addon_utils.enable("io_scene_fbx", default_set=True)
    return tmp_path / "out.fbx"


@pytest.fixture(params=["LINEAR", "CUBIC"])
def interpolation(request):
    return request.param


@pytest.fixture
def export(path, interpolation):
    def export(**options):
        done = bpy.ops.keypose.export_fbx(
            filepath=str(path), interpolation=interpolation, **options
        )
        assert done == {"FINISHED"}

    return export


@pytest.fixture
def players(play, path, interpolation):
    def each(take, frames):
        """Importing comes last, since it replaces the scene."""
        yield play(path, take, frames - frames[0])
        for importer in importers() if interpolation == "LINEAR" else ():
            yield imported(importer, path, frames - frames[0])

    return each


def gap(first, second):
    return np.linalg.norm(first - second, axis=-1).max()


def degrees(first, second):
    """The widest angle between two runs of (frames, 4, 3) matrices."""
    one, other = (Rotation.from_matrix(each[:, :3]) for each in (first, second))
    return np.degrees((one * other.inv()).magnitude().max())


def assert_promise(played, source, scene, tolerance=1):
    errors = np.linalg.norm(points(played, source) - source.points, axis=-1)
    assert errors.max() <= tolerance + ROUNDING
    assert errors[:, :, :2][source.planted].max(initial=0) <= tolerance / 2 + ROUNDING
    for name in source.bones:
        assert degrees(played.matrices[name], scene.matrices[name]) <= 6 * tolerance + 0.01
    for name, vertices in scene.vertices.items():
        assert gap(played.vertices[name], vertices) * 100 / source.size <= tolerance + ROUNDING


def test_blenders_file_is_written_back_unchanged(path):
    rigs.skin(rigs.animate(rigs.armature(rigs.chain())))
    bpy.ops.export_scene.fbx(filepath=str(path))
    assert bytes(Tree(path.read_bytes())) == path.read_bytes()


def test_a_skin_and_props(export, players):
    obj = rigs.animate(rigs.armature(rigs.chain()), pace=16)
    rigs.skin(obj, each=4)
    rigs.prop(obj, "Lower")
    things.moving(rigs.prop(obj, "Tip"), 1, 0.2)
    source, scene = Recording(obj, halfway=False), in_blender(FRAMES)
    export()
    for played in players("Take", FRAMES):
        assert_promise(played, source, scene)


def test_a_capture_is_sparse(export, players, interpolation):
    obj = rigs.figure(update_scene_fps=True)
    source = Recording(obj, halfway=False)
    scene, poses = in_blender(source.frames), extract().keyed_frames
    export()
    rate = bpy.context.scene.render.fps / bpy.context.scene.render.fps_base
    for played in players("figure", source.frames):
        assert_promise(played, source, scene)
        if not played.facts:
            continue
        assert played.facts["takes"] == {"figure": [0, pytest.approx(np.ptp(source.frames) / rate)]}
        assert (played.facts["rate"], played.facts["unit"]) == pytest.approx((rate, 1), rel=1e-3)
        curves = played.facts["curves"]
        assert {kind for curve in curves for kind in curve["kinds"]} == {KINDS[interpolation]}
        assert np.mean([len(curve["seconds"]) for curve in curves]) < len(source.frames) / 3
        if interpolation == "CUBIC":
            for curve in (curve for curve in curves if np.any(curve["slopes"])):
                assert {*poses} <= {*np.round(np.multiply(curve["seconds"], rate) + 1)}


def test_every_rotation_mode_and_whole_turns(export, players):
    obj = rigs.armature(rigs.chain(MODES))
    for mode in MODES:
        obj.pose.bones[mode].rotation_mode = mode
    rigs.animate(obj, swing=0.7, pace=14)
    for bone, axis in zip(obj.pose.bones, np.eye(3), strict=False):
        rigs.rotate(bone, FRAMES, Rotation.from_rotvec(np.outer(FRAMES / 8, axis)))
    source, scene = Recording(obj, halfway=False), in_blender(FRAMES)
    export()
    for played in players("Take", FRAMES):
        assert_promise(played, source, scene)


def test_no_bone_swings_out_between_frames(export, play, path):
    obj = rigs.armature(rigs.chain())
    for bone, axis in zip(obj.pose.bones, np.eye(3) + 0.01, strict=False):
        rigs.rotate(bone, FRAMES, Rotation.from_rotvec(np.outer(FRAMES / 16, axis)))
    source = Recording(obj)
    export()
    assert gap(points(play(path, "Take", source.halves - 1), source), source.blends) <= 2


def test_root_motion_under_a_moving_parent(export, players):
    obj, rng = rigs.animate(rigs.armature(rigs.chain(), mode="XYZ")), np.random.default_rng(1)
    obj.parent, obj.scale = things.linked("Cart", None), (0.01,) * 3
    rigs.key(obj.parent, "location", FRAMES, wander(rng, 60, 0.01, 16))
    rigs.rotate(obj, FRAMES, Rotation.from_rotvec(wander(rng, 60, 1, 16)))
    rigs.skin(obj, each=2).parent = obj
    source, scene = Recording(obj, halfway=False), in_blender(FRAMES)
    go_to(25)
    export()
    for played in players("Take", FRAMES):
        assert_promise(played, source, scene)


def test_layers_arrive_as_their_sum(export, players):
    obj = rigs.animate(rigs.armature(rigs.chain()), swing=0.8, pace=4)
    source, scene = Recording(obj, halfway=False), in_blender(FRAMES)
    extract(output="LAYERS", target="COUNT", count=3)
    export()
    for played in players("Take", FRAMES):
        assert_promise(played, source, scene)


def test_steps_stay_steps(export, players, play, path):
    obj, frames = rigs.armature(rigs.chain(), mode="XYZ"), [1, 20, 35, 60]
    turns = np.random.default_rng(0).uniform(-1, 1, (4, 3))
    rigs.key(obj.pose.bones["Upper"], "rotation_euler", frames, turns, "CONSTANT")
    source, scene = Recording(obj, halfway=False), in_blender(FRAMES)
    halves = Recording(obj, source.halves, halfway=False)
    export()
    played = play(path, "Take", source.halves - 1)
    assert gap(points(played, source), halves.points) <= 1
    assert max(len(curve["seconds"]) for curve in played.facts["curves"]) < 2 * len(frames)
    for played in players("Take", FRAMES):
        assert_promise(played, source, scene)


def test_a_loop_stays_closed(export, play, path, interpolation):
    obj, phase = rigs.armature(rigs.chain(), mode="XYZ"), (FRAMES[:, None] - 1) / 59 * 2 * np.pi
    for number, bone in enumerate(obj.pose.bones):
        rigs.key(bone, "rotation_euler", FRAMES, 0.4 * np.sin(phase + np.array([number, 1, 2])))
    source = Recording(obj, halfway=False)
    export()
    played = play(path, "Take", [0, 59])
    assert gap(*points(played, source)) < ROUNDING
    for curve in played.facts["curves"] if interpolation == "CUBIC" else ():
        assert curve["slopes"][0][1] == pytest.approx(curve["slopes"][-1][0], abs=0.01)


@pytest.mark.parametrize("make", [things.cube, things.face])
def test_objects_and_shape_keys(export, players, make):
    obj, frames = make(), np.array(things.FRAMES)
    things.select(obj)
    for key in obj.data.shape_keys.key_blocks if obj.data.shape_keys else ():
        key.name = key.name.replace('"', "")  # `wm.fbx_import` does not escape them in its paths
    name = (obj.animation_data or obj.data.shape_keys.animation_data).action.name
    scene, size = in_blender(frames), max(obj.dimensions)
    export()
    for played in players(name, frames):
        assert np.ptp(played.vertices["Cube"], axis=0).max() > 0.1
        assert gap(played.vertices["Cube"], scene.vertices["Cube"]) <= size / 100


def test_a_camera_and_its_lens(export, players):
    obj, frames = things.camera(), np.array(things.FRAMES)
    things.select(obj)
    scene = in_blender(frames)
    export()
    for played in players(obj.animation_data.action.name, frames):
        matrices = played.matrices["Camera"]
        aims = matrices[:, 0] if played.facts else -matrices[:, 2]  # FBX looks along X
        assert gap(aims, -scene.matrices["Camera"][:, 2]) <= np.radians(0.3)
        assert gap(matrices[:, 3], scene.matrices["Camera"][:, 3]) < 0.05
        assert played.lenses == pytest.approx(scene.lenses, rel=0.01)


def test_one_take_for_each_clip(play, path):
    obj, found = rigs.armature(rigs.chain()), {}
    for name, bones in (('Wälk "2"', None), ("Nod", ["Tip"])):
        rigs.new_action(obj, name).use_fake_user = True
        rigs.animate(obj, seed=len(found), bones=bones)
        found[name] = playing.current(obj), Recording(obj, halfway=False), in_blender(FRAMES)
    finish(fbx.export_clips([(obj, clip) for clip, *_ in found.values()], path, Options()))
    for name, (_, source, scene) in found.items():
        played = play(path, name, FRAMES - 1)
        assert [*played.facts["takes"]] == [*found]
        assert_promise(played, source, scene)


def scene_state():
    context = bpy.context
    context.view_layer.update()
    objects = [(o.name, o.mode, o.select_get(), o.hide_get()) for o in context.scene.objects]
    poses = [(b.matrix_basis.copy(), b.matrix.copy()) for b in context.object.pose.bones]
    blocks = [each.keys() for each in (bpy.data.collections, bpy.data.meshes)]
    return snapshot(), objects, poses, blocks, context.scene.frame_current_final


def test_the_scene_is_left_alone_at_every_step(play, path):
    obj = rigs.animate(rigs.armature(rigs.chain()))
    rigs.skin(obj).hide_set(True)
    bpy.ops.object.mode_set(mode="POSE")
    go_to(17.5)
    obj.pose.bones["Upper"].rotation_quaternion = (0.5, 0.5, 0.5, 0.5)  # not keyed
    before = scene_state()
    for _ in fbx.export(obj, path, Options()):
        assert scene_state() == before
        assert not list(path.parent.iterdir())
    assert scene_state() == before
    assert list(path.parent.iterdir()) == [path]
    assert set(play(path, "Take", [0]).vertices) == {"Cloud"}


def test_a_disabled_exporter_is_named_and_the_old_file_stays(path):
    obj = rigs.animate(rigs.armature(rigs.chain()))
    path.write_text("old")
    addon_utils.disable("io_scene_fbx", default_set=True)
    try:
        with pytest.raises(KeyposeError, match="FBX format"):
            finish(fbx.export(obj, path, Options()))
    finally:
        addon_utils.enable("io_scene_fbx", default_set=True)
    assert path.read_text() == "old"
