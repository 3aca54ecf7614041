"""Failed exports, deleted sources, linked actions and full memory leave the user's work whole."""

import gc
import sys
from types import FunctionType, ModuleType

import addon_utils
import bpy
import pytest
import rigs
from extracting import action_contents, extract, poses_of, reload, snapshot
from playback import Recording, go_to

import keypose
from keypose.core import pipeline
from keypose.core.errors import KeyposeError
from keypose.operators import base, edit_watch
from keypose.scene import files, results
from keypose.scene.actions import playing, stack
from keypose.scene.export import stock_gltf
from keypose.scene.store import layers

EXACT = 0.02
K = bpy.ops.keypose


def record(obj):
    return Recording(obj, range(1, 61), halfway=False)


def layered(in_strip=False):
    obj = rigs.animate(rigs.armature(rigs.chain()), swing=0.8, pace=4)
    if in_strip:
        data = obj.animation_data
        data.nla_tracks.new().strips.new("Own", 1, data.action)
        data.action = None
    extract(output="LAYERS", target="COUNT", count=3)
    return obj


def state(obj):
    data = obj.animation_data
    strips = [(t.mute, s.mute, s.action.name) for t in data.nla_tracks for s in t.strips]
    active = data.action and data.action.name
    return sorted(bpy.data.actions.keys()), active, data.action_blend_type, strips


def held_data():
    """The data-blocks, or parts of them, that can be reached from our modules' variables."""
    modules = [module for name, module in sys.modules.items() if name.startswith("keypose")]
    waiting = [v for m in modules for name, v in vars(m).items() if not name.startswith("__")]
    seen, held = set(), []
    while waiting:
        value = waiting.pop()
        if id(value) in seen or isinstance(value, ModuleType | FunctionType | type):
            continue
        seen.add(id(value))
        if not isinstance(value, bpy.types.bpy_struct):
            waiting += gc.get_referents(value)
        elif value.id_data and value.id_data.id_type != "WINDOWMANAGER":  # which has our shortcuts
            held.append(value)
    return held


@pytest.fixture
def fail_export(tmp_path, monkeypatch):
    """Runs Blender's glTF exporter, which fails while it reads the scene or while it writes."""
    addon_utils.enable("io_scene_gltf2", default_set=True)
    bpy.context.preferences.addons.new().module = "keypose"

    def run(while_reading=True):
        files.retie_context()
        (tmp_path / "file").touch()
        with monkeypatch.context() as patch, pytest.raises(RuntimeError):  # noqa: PT012
            if while_reading:
                names = [name for name in sys.modules if name.startswith("io_scene_gltf2")]
                for name in (n for n in names if hasattr(sys.modules[n], "gather_animations")):
                    patch.setattr(sys.modules[name], "gather_animations", lambda *_: 1 / 0)
            bpy.ops.export_scene.gltf(filepath=str(tmp_path / "file" / "clips" / "take.glb"))

    yield run
    bpy.context.preferences.addons.remove(bpy.context.preferences.addons["keypose"])


@pytest.mark.parametrize("place", ["active", "strip", "tweaked"])
def test_an_export_that_cannot_write_leaves_the_layers(fail_export, place):
    obj = layered(place != "active")
    if place == "tweaked":
        track = obj.animation_data.nla_tracks.active = obj.animation_data.nla_tracks[0]
        track.strips[0].select = obj.animation_data.use_tweak_mode = True
    before = state(obj)
    fail_export(while_reading=False)
    assert state(obj) == before


@pytest.mark.parametrize("in_strip", [False, True])
@pytest.mark.parametrize("then", ["save", "operator", "timer"])
def test_an_export_that_fails_early_is_taken_back(fail_export, tmp_path, in_strip, then):
    obj = layered(in_strip)
    before, played = state(obj), record(obj)
    fail_export()
    assert state(obj) != before
    assert held_data() == []
    if then == "save":
        played.obj = obj = reload(tmp_path)
    elif then == "operator":
        K.set_detail(amount=1)
    else:
        assert bpy.app.timers.is_registered(stock_gltf.restore)
        stock_gltf.restore()
    assert state(obj) == before
    assert played.errors().worst < EXACT


def test_the_rig_may_be_deleted_after_a_failed_export(fail_export):
    obj = layered()
    names = sorted(bpy.data.actions.keys())
    fail_export()
    bpy.data.objects.remove(obj)
    stock_gltf.restore()
    assert sorted(bpy.data.actions.keys()) == names


def test_keys_set_after_a_failed_export_stay(fail_export, tmp_path):
    obj = layered()
    fail_export()
    obj.pose.bones["Tip"].location.x = 1
    obj.pose.bones["Tip"].keyframe_insert("location", frame=7)
    played = record(obj)
    played.obj = reload(tmp_path)
    assert played.errors().worst < EXACT


def test_no_module_keeps_blender_data():
    obj = layered()
    rigs.constrain(obj.pose.bones["Tip"], "IK", target=obj, subtarget="Root", chain_count=2)
    extract()
    K.analyse()
    K.calculate_ghosts()
    K.remove_pose(frame=results.key_frames(playing.current(obj))[1])
    while edit_watch.tick():
        pass
    assert held_data() == []


@pytest.mark.parametrize("gone", ["curve", "action", "nothing"])
def test_paused_work_ends_with_the_data_that_it_reads(gone):
    source = results.source_of(playing.current(layered()))
    job = base.Job(iter(()))
    if gone == "curve":
        source.curves.remove(source.curves[0])
    elif gone == "action":
        bpy.data.actions.remove(source.action)
    bpy.data.actions.new("Other")
    assert job.can_go_on() == (gone == "nothing")


def test_measuring_ends_before_another_file_opens(tmp_path):
    layered()
    assert edit_watch.tick()
    assert held_data()
    bpy.app.handlers.load_post.insert(0, note := lambda *_: held.extend(held_data()))
    bpy.app.handlers.persistent(note)
    held = []
    reload(tmp_path)
    bpy.app.handlers.load_post.remove(note)
    assert held == []


def without_source():
    obj = layered()
    K.set_detail(amount=0.8)
    bpy.data.actions.remove(results.source_of(playing.current(obj)).action)
    return obj


@pytest.mark.parametrize("flatten", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"keep_edits": True},
        {"output": "MARK"},
        {"output": "LAYERS", "keep_edits": True},
        {"frame_start": 10, "frame_end": 30},
    ],
)
def test_layers_without_a_source_are_read_as_they_play(options, flatten):
    obj = without_source()
    poses = playing.current(obj)
    played, before = record(obj), action_contents(poses.action)
    if flatten:
        K.flatten()
    extract(**options)
    assert played.errors().worst <= 1
    assert action_contents(poses.action) == before
    K.switch()
    assert played.errors().worst < EXACT


def test_layers_without_a_source_are_split_as_they_play():
    obj = without_source()
    played = Recording(obj, range(1, 30), halfway=False)
    for name, frame in (("First", 1), ("Second", 30)):
        bpy.context.scene.timeline_markers.new(name, frame=frame)
    K.split()
    K.show_clip(name="First")
    assert played.errors().worst <= 1


def test_looking_at_layers_without_a_source_adds_no_action():
    without_source()
    before = snapshot()
    K.analyse()
    with pytest.raises(RuntimeError, match="outside"):
        K.extract(pins="900")
    assert snapshot() == before


def linked(folder):
    """A local rig that plays linked layers, with a linked source."""
    obj = layered()
    bpy.ops.wm.save_as_mainfile(filepath=(path := str(folder / "library.blend")), copy=True)
    poses = playing.current(obj)
    playing.put(obj, obj.animation_data, None)
    name, slot = poses.action.name, poses.slot
    bpy.data.batch_remove(bpy.data.actions)
    with bpy.data.libraries.load(path, link=True) as (_, wanted):
        wanted.actions = [name]
    playing.put(obj, obj.animation_data, type(poses)(wanted.actions[0], slot))
    return obj


@pytest.mark.parametrize("local_poses", [False, True])
def test_no_tool_writes_to_a_linked_layer(tmp_path, local_poses):
    obj = linked(tmp_path)
    if local_poses:
        playing.put(obj, obj.animation_data, playing.current(obj).copy())
    before, frame = snapshot(), results.key_frames(playing.current(obj))[1]
    for tool, options in (
        (K.set_detail, {"amount": 0}),
        (K.add_pose, {"frame": frame + 1}),
        (K.remove_pose, {"frame": frame}),
        (K.slide_pose, {"frame": frame, "to": frame + 1}),
        (K.retime_pose, {"frame": frame, "to": frame + 1}),
        (K.spread_edit, {"frame": frame}),
        (K.hold_contacts, {}),
    ):
        with pytest.raises(RuntimeError, match="is linked: make it local"):
            tool(**options)
        assert snapshot() == before


@pytest.mark.parametrize("how", ["restore", "range"])
def test_linked_layers_in_a_strip_get_a_local_detail(tmp_path, how):
    obj = linked(tmp_path)
    played, poses, data = record(obj), playing.current(obj), obj.animation_data
    before = action_contents(stack.detail_of(poses).action)
    playing.put(obj, data, None)
    data.nla_tracks.new().strips.new("Own", 1, poses.action)
    K.restore_detail() if how == "restore" else K.extract(frame_end=20, output="LAYERS")
    assert action_contents(stack.detail_of(poses).action) == before
    played.obj = reload(tmp_path)
    assert played.errors().worst < 2 * EXACT


@pytest.mark.parametrize("how", ["reduce", "layers", "flatten", "switch"])
def test_an_override_of_a_layered_rig_plays_the_same_after_reopening(tmp_path, how):
    obj = layered()
    played = record(obj)
    bpy.ops.wm.save_as_mainfile(filepath=(path := str(tmp_path / "library.blend")), copy=True)
    bpy.data.batch_remove([obj, *bpy.data.actions])
    with bpy.data.libraries.load(path, link=True) as (_, wanted):
        wanted.objects = ["Rig"]
    obj = wanted.objects[0].override_create()
    bpy.context.scene.collection.objects.link(obj)
    rigs.activate(obj)
    if how in {"reduce", "layers"}:
        K.extract(output=how.upper())
    else:
        getattr(K, how)()
    played.obj = reload(tmp_path)
    assert played.errors().worst <= (EXACT if how in {"layers", "switch"} else 1)


def run_out(*_, **__):
    raise MemoryError


@pytest.mark.parametrize(
    ("module", "name", "call"),
    [
        (pipeline, "study", K.extract),
        (pipeline, "reduce", K.flatten),
        (layers, "rewriting", lambda: K.extract(output="LAYERS")),
    ],
)
def test_running_out_of_memory_is_a_message(monkeypatch, module, name, call):
    layered()
    go_to(5)
    before = snapshot()
    monkeypatch.setattr(module, name, run_out)
    with pytest.raises(RuntimeError, match="not enough memory") as failure:
        call()
    assert "Traceback" not in str(failure.value)
    assert snapshot() == before


@pytest.mark.parametrize(("tool", "options"), [(K.add_pose, {}), (K.retime_pose, {"to": 9})])
def test_a_pose_tool_that_runs_out_of_memory_takes_its_keys_back(monkeypatch, tool, options):
    obj = layered()
    played, poses = record(obj), poses_of(obj)
    monkeypatch.setattr(layers, "rewriting", run_out)
    with pytest.raises(RuntimeError, match="not enough memory"):
        tool(frame=7, **options)
    assert poses_of(obj) == poses
    assert played.errors().worst < 1e-3  # Blender rounds aligned handles anew


def test_a_script_gets_our_own_error_when_memory_runs_out(monkeypatch):
    obj = layered()
    monkeypatch.setattr(pipeline, "study", run_out)
    with pytest.raises(KeyposeError, match="not enough memory"):
        keypose.extract(obj)
