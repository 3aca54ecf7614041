"""Layers through Blender's own exporters at their defaults, and through ours."""

import addon_utils
import bpy
import numpy as np
import pytest
import rigs
from extracting import extract, snapshot
from playback import go_to

from keypose.cli import conversion
from keypose.cli.settings import Settings
from keypose.core.options import Options
from keypose.core.steps import finish
from keypose.scene import files
from keypose.scene.actions import clips, playing
from keypose.scene.export import takes


def tips(obj, start):
    found = []
    for frame in range(60):
        go_to(start + frame)
        found.append(obj.matrix_world @ obj.pose.bones["Tip"].head)
    return np.array(found)


@pytest.fixture
def source():
    obj = rigs.animate(rigs.armature(rigs.chain()), swing=0.8, pace=4)
    played = tips(obj, 1)
    extract(output="LAYERS", target="COUNT", count=3)
    files.retie_context()
    return played


def errors_by_take(load, path, source):
    bpy.data.batch_remove([*bpy.data.objects, *bpy.data.actions])
    load(filepath=str(path))
    [obj], found = files.armatures(), {}
    for action in bpy.data.actions[:]:
        with playing.solo(obj, clips(action)[0]):
            found[action.name] = np.abs(tips(obj, round(action.frame_range[0])) - source).max()
    return found


def test_fbx_takes_are_whole_or_named_as_half(source, tmp_path):
    addon_utils.enable("io_scene_fbx")
    bpy.ops.export_scene.fbx(filepath=str(path := tmp_path / "take.fbx"))
    assert np.abs(tips(bpy.context.object, 1) - source).max() < 1e-4
    errors = errors_by_take(bpy.ops.import_scene.fbx, path, source)
    whole = [error for name, error in errors.items() if "detail only" not in name]
    assert len(whole) == 2
    assert max(whole) < 0.02


def test_the_fbx_take_of_a_strip_has_its_detail(tmp_path):
    obj = rigs.animate(rigs.armature(rigs.chain()), swing=0.8, pace=4)
    source, data = tips(obj, 1), obj.animation_data
    data.nla_tracks.new().strips.new("Own", 1, data.action).name = "Own"
    data.action = None
    extract(output="LAYERS", target="COUNT", count=3)
    files.retie_context()
    addon_utils.enable("io_scene_fbx")
    bpy.ops.export_scene.fbx(filepath=str(path := tmp_path / "take.fbx"))
    assert np.abs(tips(obj, 1) - source).max() < 1e-3
    errors = errors_by_take(bpy.ops.import_scene.fbx, path, source)
    [error] = [error for name, error in errors.items() if "Own" in name]
    assert error < 0.02


def test_gltf_gets_the_sum(source, tmp_path):
    addon_utils.enable("io_scene_gltf2", default_set=True)
    before, entry = snapshot(), bpy.context.preferences.addons.new()
    entry.module = "keypose"
    try:
        bpy.ops.export_scene.gltf(filepath=str(path := tmp_path / "take.glb"))
    finally:
        bpy.context.preferences.addons.remove(entry)
    assert snapshot() == before
    assert np.abs(tips(bpy.context.object, 1) - source).max() < 1e-4
    errors = errors_by_take(bpy.ops.import_scene.gltf, path, source)
    assert any("Keypose" in name for name in errors)
    assert max(errors.values()) < 1e-3


def test_our_gltf_fits_the_sum(source):
    obj = bpy.context.object
    take = finish(
        takes.read_take(obj, playing.current(obj), Options(target="COUNT", count=3), "CUBIC")
    )
    assert take.options.by_tolerance
    assert np.abs(take.matrices[-1, :, :3, 3] - source).max() < 1e-3


@pytest.mark.parametrize("in_strip", [False, True])
def test_batch_layers_every_take(tmp_path, in_strip):
    obj = rigs.animate(rigs.armature(rigs.chain()), seed=2)
    data = obj.animation_data
    if in_strip:
        data.nla_tracks.new().strips.new("Own", 1, data.action)
    data.action.use_fake_user, data.action = True, None
    rigs.animate(obj, swing=0.8, pace=4, bones=["Upper"])
    before = tips(obj, 1)
    files.save(path := tmp_path / "takes.blend")
    drafts = {suffix: str(tmp_path / f"out{suffix}") for suffix in (".blend", ".png")}
    done = conversion.convert(str(path), drafts, Settings(options=Options(output="LAYERS")))
    assert len(done["actions"]) == 2
    assert not done["failures"]
    files.load(drafts[".blend"])
    [obj] = files.armatures()
    assert len(obj.animation_data.nla_tracks) == 1 + 2 * in_strip
    assert np.abs(tips(obj, 1) - before).max() < 1e-4
    assert len(files.takes()) == 2
