"""Which clips play together in a file, locked feet and root motion, in both formats."""

import addon_utils
import bpy
import models
import numpy as np
import pytest
import rigs
from extracting import extract
from fbx_players import in_blender, ufbx_player
from models import contents
from motions import wander
from playback import rig_size
from scipy.spatial.distance import cdist
from strides import PERIOD, capture
from walks import FRAMES as WALK
from walks import fk_walk

from keypose.cli import conversion
from keypose.cli.settings import Settings
from keypose.core.options import Options
from keypose.core.steps import finish
from keypose.scene import fbx, files, gltf
from keypose.scene.export.refit import frame_rate

FRAMES = np.arange(1, 31)
both = pytest.mark.parametrize("kind", ["glb", "fbx"])


@pytest.fixture
def path(tmp_path, kind):
    addon_utils.enable("io_scene_fbx", default_set=True)
    return tmp_path / f"out.{kind}"


@pytest.fixture
def origins(play, host_python, path, kind):
    def origins(take, frames, names):
        """(frames, names, 3), as three.js or ufbx plays the file."""
        if kind == "fbx":
            matrices = ufbx_player(host_python)(path, take, frames - frames[0]).matrices
            return np.stack([matrices[name][:, 3] for name in names], 1)
        found = play(path, (frames - frames[0]) / frame_rate(), take, names)["matrices"]
        return np.array(found)[..., [12, 14, 13]] * (1, -1, 1)

    return origins


def in_scene(frames, names):
    matrices = in_blender(frames).matrices
    return np.stack([matrices[name][:, 3] for name in names], 1)


def gap(first, second):
    return np.linalg.norm(first - second, axis=-1).max()


def fidget(prop, name, seed):
    rigs.new_action(prop, name)
    rigs.key(prop, "location", FRAMES, wander(np.random.default_rng(seed), len(FRAMES), 0.5, 8))


def push_down(obj, name):
    data = obj.animation_data
    track = data.nla_tracks.new()
    track.name, track.mute = name, True
    track.strips.new(name, 1, data.action)
    data.action = None


def batch(path, **options):
    files.save(given := path.with_name("given.blend"))
    drafts = {each: str(path.with_suffix(each)) for each in (".blend", ".png", path.suffix)}
    settings = Settings(Options(**options), format=path.suffix[1:])
    found = conversion.convert(str(given), drafts, settings)
    assert found["failures"] == []


@pytest.fixture
def armed():
    obj = rigs.armature(rigs.chain())
    obj.scale, obj.rotation_euler = (0.5, 0.5, 0.5), (1, 0, 0.4)
    return obj, rigs.prop(obj, "Tip")


@both
def test_a_props_other_clip_is_an_animation_of_its_own(armed, origins, path, kind):
    (obj, blade), names = armed, ["Tip", "Blade"]
    fidget(blade, "Reload", 1)
    wanted = {"Reload": in_scene(FRAMES, names)}
    push_down(blade, "Reload")
    fidget(blade, "Sway", 2)
    rigs.animate(obj, FRAMES)
    wanted["Take"], limit = in_scene(FRAMES, names), rig_size(obj) / 100
    batch(path)
    for take, places in wanted.items():
        assert gap(origins(take, FRAMES, names), places) <= limit
    if kind == "glb":
        tree = contents(path)
        [_, reload] = tree["animations"]
        assert {tree["nodes"][c["target"]["node"]]["name"] for c in reload["channels"]} == {"Blade"}


@both
def test_tracks_of_one_name_play_together(armed, origins, path, kind):
    (obj, blade), names, wanted = armed, ["Tip", "Blade"], {}
    for seed, name in enumerate(["Walk", "Run"]):
        rigs.new_action(obj, name)
        rigs.animate(obj, FRAMES, seed)
        fidget(blade, f"Blade {name}", seed)
        wanted[name] = in_scene(FRAMES, names)
        push_down(obj, name)
        push_down(blade, name)
    limit = rig_size(obj) / 100
    batch(path)
    for take, places in wanted.items():
        assert gap(origins(take, FRAMES, names), places) <= limit
    assert kind == "fbx" or len(contents(path)["animations"]) == 2


@pytest.mark.parametrize("kind", ["glb"])
def test_an_animated_prop_rests_on_its_bone(armed, path):
    obj, blade = armed
    rigs.animate(obj, FRAMES)
    rigs.key(blade, "scale", FRAMES, np.linspace((1, 1, 1), (2, 2, 2), len(FRAMES)))
    finish(gltf.export(obj, path, Options()))
    [node] = [node for node in contents(path)["nodes"] if node["name"] == "Blade"]
    assert node["translation"] == pytest.approx([0, obj.data.bones["Tip"].length, 0], abs=1e-5)


@both
@pytest.mark.parametrize("interpolation", ["LINEAR", "CUBIC"])
def test_locked_feet_stay_locked(origins, path, kind, interpolation):
    obj, names = fk_walk(), ["Foot.L", "Foot.R"]
    short = '{"Foot.L": [[12, 16], [40, 44]], "Foot.R": [[26, 30], [54, 58]]}'
    report = extract(lock_feet=True, contacts=short)
    wanted = in_scene(WALK, names)
    export = {"glb": gltf.export, "fbx": fbx.export}[kind]
    finish(export(obj, path, Options(), interpolation=interpolation))
    found = origins(None if kind == "glb" else "Take", WALK, names)
    for each in report.contacts:
        during = (each.start <= WALK) & (each.end >= WALK), names.index(each.name)
        assert gap(found[during], wanted[during]) <= 0.034 * rig_size(obj) / 100


@both
@pytest.mark.parametrize("root", [False, True])
def test_a_loops_root_carries_the_stride_and_the_body_comes_back_to_it(origins, path, kind, root):
    obj = capture(root=root)
    take = obj.animation_data.action.name
    course = extract(loop=True, root_motion="EXTRACT").course
    finish({"glb": gltf, "fbx": fbx}[kind].export(obj, path, Options()))
    frames, names = course.start + np.arange(PERIOD + 1), [course.root, "Hips", "Foot.L"]
    found = origins(take, frames, ["Root" if root else "root", *names[1:]])
    assert gap(found, in_scene(frames, names)) < 0.02 * rig_size(obj)
    track, body = found[:, 0], found[:, 1:] - found[:, :1]
    assert gap(track, np.linspace(track[0], track[-1], len(frames))) < 1e-4
    assert gap(track[0], track[-1]) == pytest.approx(course.stride, rel=1e-3)
    assert gap(body[0], body[-1]) < 1e-3


@both
@pytest.mark.parametrize("shown", ["", "Jump"])
def test_all_clips_of_a_split_go_into_one_file(armed, origins, path, kind, shown):
    (obj, blade), names, ops = armed, ["Tip", "Blade"], bpy.ops.keypose
    export = {"glb": ops.export_gltf, "fbx": ops.export_fbx}[kind]
    rigs.animate(obj, FRAMES)
    fidget(blade, "Sway", 2)
    rigs.activate(obj)
    spans = {"Walk": FRAMES[:15], "Jump": FRAMES[15:]}
    wanted = {name: in_scene(frames, names) for name, frames in spans.items()}
    with pytest.raises(RuntimeError, match="split it first"):
        export(filepath=str(path), all_clips=True)
    for name, frames in spans.items():
        bpy.context.scene.timeline_markers.new(name, frame=frames[0])
    bpy.context.scene.keypose.set_pinned(obj, [20])
    bpy.context.scene.keypose.loop = True  # nothing repeats, so the clips stay whole
    ops.split(to_start=True)
    ops.show_clip(name=shown)
    export(filepath=str(path), all_clips=True, interpolation="CUBIC" if shown else "LINEAR")
    for name, frames in spans.items():
        assert gap(origins(name, frames, names), wanted[name]) <= rig_size(obj) / 100
    assert kind == "fbx" or [each["name"] for each in contents(path)["animations"]] == list(spans)


@both
@pytest.mark.parametrize("extracted", [False, True])
def test_settings_left_from_another_clip_change_no_file(origins, path, kind, extracted):
    obj, settings = capture(), bpy.context.scene.keypose
    take, names = obj.animation_data.action.name, ["Hips", "Foot.L"]
    frames = np.arange(obj.animation_data.action.frame_range[1] + 1)
    wanted = in_scene(frames, names)
    if extracted:
        extract()
    settings.loop, settings.root_motion = True, "IN_PLACE"
    {"glb": bpy.ops.keypose.export_gltf, "fbx": bpy.ops.keypose.export_fbx}[kind](
        filepath=str(path)
    )
    assert gap(origins(take, frames, names), wanted) < 0.011 * rig_size(obj)


def export(obj, path):
    finish((gltf if path.suffix == ".glb" else fbx).export(obj, path, Options()))


@pytest.mark.parametrize("kind", ["glb"])
@pytest.mark.parametrize(("last", "length"), [(30, 29), (1, 699)])
def test_a_props_longer_clip_only_lengthens_a_pose(armed, path, last, length):
    obj, blade = armed
    rigs.key(blade, "location", [-99, 600], [(0, 0, 0), (0, 0, 1)])
    rigs.key(obj.pose.bones["Root"], "location", FRAMES[:last], np.outer(FRAMES[:last], (1, 0, 0)))
    export(obj, path)
    tree = contents(path)
    ends = (tree["accessors"][s["input"]]["max"][0] for s in tree["animations"][0]["samplers"])
    assert max(ends) * frame_rate() == pytest.approx(length)


@both
@pytest.mark.parametrize("keyed", [False, True])
def test_a_prop_that_a_constraint_holds_hangs_from_its_bone(armed, origins, path, kind, keyed):
    obj, blade = armed
    blade.parent, blade.location = None, (0.2, 0, 0)
    rigs.constrain(blade, "CHILD_OF", target=obj, subtarget="Tip", set_inverse_pending=False)
    rigs.animate(obj, FRAMES)
    if keyed:
        fidget(blade, "Sway", 2)
    wanted = in_scene(FRAMES, ["Blade"])
    export(obj, path)
    assert gap(origins("Take", FRAMES, ["Blade"]), wanted) <= rig_size(obj) / 100
    if kind == "glb":
        nodes = contents(path)["nodes"]
        [tip] = [node for node in nodes if node["name"] == "Tip"]
        assert [nodes[child]["name"] for child in tip["children"]] == ["Blade"]


@both
def test_a_free_prop_that_was_looped_with_the_rig_is_exported(origins, path):
    obj, ball = capture(), rigs.cloud(np.eye(3) / 10, "Ball")
    frames = np.arange(76)
    rigs.key(ball, "location", frames, in_scene(frames, ["Hand.R"])[:, 0])
    ball.select_set(True)
    course = extract(scope="SELECTED", loop=True, root_motion="EXTRACT").course
    frames = np.arange(course.start, course.end + 1)
    wanted = in_scene(frames, ["Ball"])
    export(obj, path)
    assert gap(origins("Take", frames, ["Ball"]), wanted) <= rig_size(obj) / 100


@pytest.mark.parametrize("kind", ["glb"])
def test_batch_loops_a_prop_with_the_clip_that_plays(path):
    obj = capture()
    blade, action = rigs.prop(obj, "Hand.R"), obj.animation_data.action
    rigs.new_action(blade, "Sway")
    rigs.key(blade, "location", [0, 75], [(0, 0, 0), (0, 0, 0.1)])
    other = action.copy()
    other.name, other.use_fake_user = "Zigzag", True
    batch(path, loop=True)
    files.load(path.with_suffix(".blend"))
    rig, prop = (bpy.data.objects[name].animation_data.action for name in ("Rig", "Blade"))
    assert prop.use_cyclic
    assert prop.frame_range[:] == rig.frame_range[:]
    assert sorted(each["name"] for each in contents(path)["animations"]) == ["Take", "Zigzag"]


@both
@pytest.mark.parametrize("with_keys", [False, True])
def test_a_mirrored_mesh_and_its_masked_shape_keys(play, host_python, path, kind, with_keys):
    obj = rigs.animate(rigs.armature(rigs.chain()), FRAMES)
    body = models.skin(obj)
    for vertex in body.data.vertices:
        vertex.co.x += 1
    body.modifiers.new("Mirror", "MIRROR")
    body.modifiers.move(1, 0)
    if with_keys:
        _, wide, tall = (body.shape_key_add(name=name) for name in ("Basis", "Wide", "Tall"))
        for first, second in zip(wide.data, tall.data, strict=True):
            first.co.x += 0.3
            second.co.z += 0.5
        tall.relative_key, wide.vertex_group, wide.value = wide, "Upper", 0.5
        for frame, tall.value in ((1, 0), (30, 1)):
            tall.keyframe_insert("value", frame=frame)
    mesh, wanted = body.data, in_blender(FRAMES).vertices["Body"][-1]
    export(obj, path)
    assert body.data == mesh
    assert bpy.data.meshes[:] == [mesh]
    assert len(bpy.data.shape_keys) == with_keys
    if kind == "fbx":
        played = ufbx_player(host_python)(path, "Take", [29]).vertices["Body"][0]
    else:
        [played] = play(path, [29 / frame_rate()], armature=obj.name)["vertices"]["Body"]
    assert cdist(wanted, played).min(1).max() <= rig_size(obj) / 50
