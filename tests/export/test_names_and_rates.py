"""What a file's animations are called, which ones it holds, and at what rate."""

import bpy
import numpy as np
import pytest
import strides
from extracting import extract, snapshot
from fbx_players import imported, importers, points
from models import contents, skin
from playback import Recording, curves_of
from rigs import activate, animate, armature, chain, flip_signs, humanoid, key, new_action
from scipy.spatial.transform import Rotation

from keypose.cli import arguments, conversion
from keypose.core.steps import finish
from keypose.formats.fbx import SECOND
from keypose.formats.fbx_tree import Tree
from keypose.formats.reading import fbx_curves
from keypose.scene import files
from keypose.scene.export.names import clean_name, distinct_names
from keypose.scene.export.resampling import interpolated

MIXAMO = "Armature|mixamo.com|Layer0"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "hero.glb"


def names_in(path):
    return [animation["name"] for animation in contents(path)["animations"]]


def export(path, **settings):
    operator = {".glb": bpy.ops.keypose.export_gltf, ".fbx": bpy.ops.keypose.export_fbx}
    assert operator[path.suffix](filepath=str(path), **settings) == {"FINISHED"}
    return path


def with_action(obj, name, seed=0, frames=range(1, 31)):
    new_action(obj, name)
    obj.animation_data.action.use_fake_user = True
    return animate(obj, frames, seed)


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        (MIXAMO, "file"),
        ("Armature.001|mixamo.com|Layer0.002", "file"),
        ("mixamo.com", "file"),
        ("Gone|Take 001|BaseLayer", "file"),
        ("Gone|Unreal Take", "file"),
        ("Rig|Scene", "file"),
        ("Gone|Walk|Base Layer", "Walk"),
        ("Armature|85_12|85_12:BaseAnimation", "85_12"),
        ("Armature|Armature|Walk", "Walk"),
        ("Rig|Jump on box|Layer0", "Jump on box"),
        ("Rig|Attack|Heavy", "Attack|Heavy"),
        *((typed, typed) for typed in ("Attack|Heavy", "Take 2", "Scene", "Layer0", "走 on ice")),
    ],
)
def test_only_what_an_importer_adds_is_taken_off(name, wanted):
    armature(chain())
    assert clean_name(name, "file") == wanted


def test_names_differ_even_without_the_suffix_and_typed_ones_stay():
    names = ["Armature|Walk", "Walk", "Walk.001", "Run-loop", "Run"]
    wanted = ["Walk.002-loop", "Walk", "Walk.001", "Run-loop", "Run.001-loop"]
    assert distinct_names(names, [True, False, False, True, True], "file") == wanted


def test_an_opened_file_names_its_take_until_the_user_does(path):
    obj = with_action(armature(chain()), "Draft")
    capture = export(path.with_name("Sneak Walk.fbx"))
    capture.write_bytes(capture.read_bytes().replace(b"Draft", b"Scene"))
    files.load(capture)
    [obj] = files.armatures()
    activate(obj)
    source = obj.animation_data.action
    extract()
    assert names_in(export(path)) == ["Sneak Walk"]
    source.name = "Take 2"
    assert names_in(export(path)) == ["Take 2"]


def test_a_name_survives_blenders_gltf_importer(path):
    obj = with_action(armature(chain()), "Walk")
    export(path)
    bpy.data.batch_remove([obj.animation_data.action, obj])
    bpy.ops.import_scene.gltf(filepath=str(path), disable_bone_shape=True)
    activate(files.armatures()[0])
    assert names_in(export(path)) == ["Walk"]


def test_only_loops_get_the_suffix(path):
    obj = strides.capture()
    obj.animation_data.action.name = MIXAMO
    extract(loop=True)
    obj.animation_data.action.use_fake_user = True
    assert names_in(export(path)) == ["hero"]
    with_action(obj, "Wave")
    assert names_in(export(path, all_actions=True, loop_suffix=True)) == ["Wave", "hero-loop"]


def test_all_actions_are_the_characters_own_as_their_results(view, path):
    with_action(armature(chain(), "Twin"), "Twin's")
    stranger = with_action(armature(humanoid(), "Stranger"), "Stranger's")
    bpy.data.objects.remove(stranger)
    obj = with_action(armature(chain()), "Long", frames=range(1, 61))
    for frame, name in ((1, "Sit"), (31, "Stand")):
        bpy.context.scene.timeline_markers.new(name, frame=frame)
    assert bpy.ops.keypose.split() == {"FINISHED"}
    with_action(obj, "Edited", 1)
    extract()
    obj.animation_data.action.use_fake_user = True
    next(c for c in curves_of(obj) if "location" in c.data_path).keyframe_points[0].co.y += 0.5
    obj.animation_data.action.update_tag()
    edited = Recording(obj, range(1, 31), halfway=False)
    plain = Recording(with_action(obj, "Plain", 2), halfway=False)

    before = snapshot()
    assert sorted(names_in(export(path, all_actions=True))) == ["Edited", "Plain", "Sit", "Stand"]
    assert snapshot() == before
    assert view(path, edited, "Edited").worst <= 1
    assert view(path, plain, "Plain").worst <= 1
    with pytest.raises(RuntimeError, match="split it first"):
        export(path, all_clips=True)

    obj.animation_data.action = None
    assert len(names_in(export(path, all_actions=True))) == 4


def key_seconds(path):
    tree = Tree(path.read_bytes())
    keys = tree.root.all("Objects", "AnimationCurve", "KeyTime")
    return fbx_curves.rate(tree), np.unique(np.concatenate([node[0] for node in keys])) / SECOND


@pytest.mark.parametrize("interpolation", ["LINEAR", "CUBIC"])
@pytest.mark.parametrize("rate", [10, 29.97, 60])
def test_keys_lie_on_the_rates_frames_and_the_length_stays(path, rate, interpolation):
    with_action(armature(chain()), "Take")
    extract()
    stated, seconds = key_seconds(
        export(path.with_suffix(".fbx"), frame_rate=rate, interpolation=interpolation)
    )
    assert stated == pytest.approx(rate)
    assert seconds[-1] == pytest.approx(29 / 24)
    assert seconds[:-1] * rate == pytest.approx(np.round(seconds[:-1] * rate), abs=1e-3)
    assert bpy.context.scene.render.fps == 24


@pytest.mark.parametrize("rate", [12, 48])
def test_another_rate_keeps_the_tolerance_and_never_spins(view, path, rate):
    obj = with_action(armature(humanoid()), "Take", frames=range(1, 32))
    skin(obj)
    source = Recording(obj, range(1, 32, 2 if rate == 12 else 1))
    flip_signs(obj)
    viewed = view(export(path, frame_rate=rate), source)
    assert viewed.worst <= 1
    assert rate == 12 or viewed.overshoot <= 1

    fbx = export(path.with_suffix(".fbx"), frame_rate=rate)
    played = imported(importers()[0], fbx, (source.frames - 1) * rate / 24)
    assert np.linalg.norm(points(played, source) - source.points, axis=-1).max() <= 1


def test_a_step_stays_one_at_another_rate(play, path):
    obj = with_action(armature(chain()), "Take")
    root = obj.pose.bones[0]
    key(root, "location", [1, 13, 30], [(0, 0, 0), (1, 0, 0), (1, 0, 0)], "CONSTANT")
    export(path, frame_rate=60)
    matrices = np.array(play(path, np.arange(27, 33) / 60, bones=[root.name])["matrices"])
    assert matrices[:, 0, 12] - matrices[0, 0, 12] == pytest.approx([0, 0, 0, 1, 1, 1], abs=1e-3)


@pytest.mark.parametrize("rate", [-1, 0.5, 500, np.nan])
def test_a_bad_rate_writes_nothing(path, rate):
    with_action(armature(chain()), "Take")
    with pytest.raises(RuntimeError, match=r"frame.rate"):
        export(path, frame_rate=rate)
    assert not path.exists()


def test_interpolation_keeps_samples_and_bone_lengths():
    rng, samples, parents = np.random.default_rng(0), np.arange(5.0), np.array([-1, 0, 1, 2])
    matrices = np.tile(np.eye(4), (4, 5, 1, 1))
    matrices[..., :3, :3] = Rotation.random(20, 1).as_matrix().reshape(4, 5, 3, 3)
    matrices[2, :, :3, 3] = matrices[1, :, :3, 1]
    matrices[3, :, :3] = rng.normal(size=(5, 3, 4))  # sheared, and mirrored on some frames
    matrices[3, 2, :3, :3] = 0
    blended = finish(interpolated(matrices, parents, samples, np.arange(0, 4.1, 0.25)))
    assert blended[:, ::4] == pytest.approx(matrices, abs=1e-9)
    assert np.linalg.norm(blended[2, :, :3, 3] - blended[1, :, :3, 3], axis=-1) == pytest.approx(1)


def test_batch_takes_all_three(tmp_path):
    obj = strides.capture()
    obj.animation_data.action.name = MIXAMO
    obj.animation_data.action.use_fake_user = True
    with_action(obj, "Wave", frames=range(1, 9))  # too short to loop
    files.save(given := tmp_path / "Walking.blend")
    flags = "in --out out --format glb fbx --loop --loop-suffix --frame-rate 50 --all-actions"
    _, settings = arguments.parse(flags.split(), "batch")
    settings = settings.from_json(settings.as_json())
    drafts = {suffix: str(tmp_path / f"draft{suffix}") for suffix in settings.suffixes}
    assert len(conversion.convert(str(given), drafts, settings)["failures"]) == 1
    assert names_in(tmp_path / "draft.glb") == ["Walking-loop", "Wave"]
    assert key_seconds(tmp_path / "draft.fbx")[0] == 50
