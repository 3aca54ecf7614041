"""Exported files, as Khronos's validator sees them and as three.js plays them."""

import bpy
import numpy as np
import pytest
from extracting import curve_of, extract, snapshot
from models import contents, link, mesh, skin
from motions import MODES, wander
from playback import Recording, go_to
from rigs import (
    activate,
    animate,
    armature,
    chain,
    figure,
    humanoid,
    key,
    new_action,
    new_slot,
    rigify,
    rotate,
)
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from keypose.core.errors import KeyposeError
from keypose.core.options import Options
from keypose.core.steps import finish
from keypose.scene import gltf
from keypose.scene.actions import playing

FRAMES = range(1, 61)
ROUNDING = 1e-3  # percent
SHORTS = 0.02  # percent; three.js does not normalise 16-bit rotations, and the report does


@pytest.fixture
def path(tmp_path):
    return tmp_path / "out.glb"


@pytest.fixture(params=["LINEAR", "CUBIC"])
def interpolation(request):
    return request.param


cubic_only = pytest.mark.parametrize("interpolation", ["CUBIC"])


@pytest.fixture
def keeps_promise(view, path, interpolation):
    def check(source, animation="Take", deform_only=False, **options):
        """Export, check the file against a `Recording`, and return the report."""
        steps = gltf.export(source.obj, path, Options(**options), deform_only, interpolation)
        report, tolerance = finish(steps), options.get("tolerance", 1)
        viewed = view(path, source, animation)
        assert max(viewed.worst, report.worst_error) <= tolerance + ROUNDING
        assert viewed.slide <= tolerance / 2 + ROUNDING
        assert viewed.overshoot <= 2 * tolerance + ROUNDING
        agreement = ROUNDING if interpolation == "CUBIC" else SHORTS
        assert on_bones(report) == pytest.approx(viewed.worst, abs=agreement)
        assert report.mean_error == pytest.approx(viewed.mean, abs=agreement)
        assert report.keys_removed >= (0.5 if interpolation == "CUBIC" else 0.2)
        return report

    return check


def on_bones(report):
    return next(each.error for each in report.measures if each.measure == "BONES")


def parent_names(path):
    nodes = contents(path)["nodes"]
    found = dict.fromkeys(node["name"] for node in nodes)
    return found | {nodes[c]["name"]: n["name"] for n in nodes for c in n.get("children", ())}


def assert_vertices_follow(viewed, source, *meshes):
    go_to(source.frames[-1])
    for obj in meshes:
        played = obj.evaluated_get(bpy.context.evaluated_depsgraph_get())
        corners = [played.matrix_world @ vertex.co for vertex in played.data.vertices]
        gaps, _ = KDTree(viewed.vertices[obj.name]).query(corners)
        assert gaps.max() < source.size / 200


@cubic_only
def test_capture_keeps_its_key_poses_as_splines(keeps_promise, path, tmp_path):
    obj = figure(update_scene_fps=True, update_scene_duration=True)
    source, dense = Recording(obj), tmp_path / "dense.glb"
    assert source.planted.any()
    bpy.ops.export_scene.gltf(filepath=str(dense))
    poses = extract().keyed_frames
    report = keeps_promise(source, "figure")

    assert set(poses) <= set(report.key_frames)
    assert len(report.key_frames) <= 1.15 * len(poses)
    tree = contents(path)
    samplers = tree["animations"][0]["samplers"]
    assert {sampler["interpolation"] for sampler in samplers} == {"CUBICSPLINE"}
    counts = sorted(tree["accessors"][index]["count"] for index in {s["input"] for s in samplers})
    assert min(set(counts) - {2}) == len(report.key_frames)  # small parts have a few more
    assert path.stat().st_size < 0.7 * dense.stat().st_size


@pytest.mark.parametrize("tolerance", [3, 0.1])
def test_every_rotation_mode(keeps_promise, tolerance):
    obj = armature(chain(MODES))
    for mode in MODES:
        obj.pose.bones[mode].rotation_mode = mode
    source = Recording(animate(obj, range(-20, 100), swing=0.7, pace=14))
    extract(tolerance=tolerance)
    keeps_promise(source, tolerance=tolerance)


def test_turns_that_one_euler_segment_holds_gain_key_poses(keeps_promise):
    obj = armature(chain(), mode="ZXY")
    key(obj.pose.bones["Root"], "rotation_euler", FRAMES, np.outer(FRAMES, (0, 0, 0.3)))
    source = Recording(obj)
    assert len(extract(target="COUNT", count=2).key_frames) == 2
    assert len(keeps_promise(source).key_frames) > 4


def test_root_motion_under_a_moving_parent(keeps_promise, view, path):
    obj = animate(armature(chain(), mode="XYZ"))
    rng = np.random.default_rng(1)
    obj.parent, obj.scale, obj.delta_location = link("Cart"), (0.01,) * 3, (0, 0.01, 0)
    key(obj.parent, "location", FRAMES, wander(rng, 60, 0.01, 16))
    key(obj, "location", FRAMES, wander(rng, 60, 0.01, 16))
    rotate(obj, FRAMES, Rotation.from_rotvec(wander(rng, 60, 1, 16)))
    body, prop = skin(obj), mesh("Prop", np.eye(3), obj)
    prop.parent_type, prop.parent_bone = "BONE", "Lower"
    mesh("Bystander", np.eye(3))
    source = Recording(obj)
    go_to(25)
    extract()
    keeps_promise(source)
    viewed = view(path, source)
    assert set(viewed.vertices) == {"Body", "Prop"}
    assert_vertices_follow(viewed, source, body, prop)


def test_mirrored_object_and_animated_scale(keeps_promise, path):
    obj = animate(armature(chain()))
    obj.scale = (-1, 2, 1)
    rotate(obj, FRAMES, Rotation.from_rotvec(wander(np.random.default_rng(2), 60, 0.5, 16)))
    key(obj.pose.bones["Upper"], "scale", FRAMES, 1 + wander(np.random.default_rng(1), 60, 0.2))
    keeps_promise(Recording(obj))
    assert parent_names(path)["Lower"] == "Upper"


def test_ik(keeps_promise):
    bones = humanoid() | {"Goal": (None, (0.1, 0, 0.3), (0.1, 0.1, 0.3))}
    obj = armature(bones, mode="YZX")
    obj.data.bones["Goal"].use_deform = False
    ik = obj.pose.bones["Shin.L"].constraints.new("IK")
    ik.target, ik.subtarget, ik.chain_count = obj, "Goal", 2
    source = Recording(animate(obj, swing=0.1, travel=0.04, bones=["Hips", "Goal", "Arm.L"]))
    extract()
    keeps_promise(source)


def test_a_bone_that_would_need_shear_changes_its_parent(keeps_promise, view, path):
    obj = animate(armature(chain()), swing=0.6, pace=16)
    obj.data.bones["Lower"].inherit_scale = "NONE"
    key(obj.pose.bones["Upper"], "scale", [1, 60], [(1, 1, 1), (0.4, 2.5, 1)])
    body, source = skin(obj), Recording(obj)
    keeps_promise(source, tolerance=0.2)
    assert parent_names(path).items() >= {("Upper", "Root"), ("Lower", "Root"), ("Tip", "Lower")}
    assert_vertices_follow(view(path, source), source, body)


def test_shear_that_no_parent_gives_is_reported(view, path):
    obj = animate(armature(chain()))
    sheared = link("Sheared", parent=link("Stretched"))
    sheared.parent.scale, sheared.rotation_euler = (3, 1, 1), (0, 0.8, 0)
    obj.pose.bones["Tip"].constraints.new("COPY_TRANSFORMS").target = sheared
    source = Recording(obj)
    report = finish(gltf.export(obj, path, Options(tolerance=0.2)))
    assert report.worst_error == pytest.approx(view(path, source).worst, abs=ROUNDING)
    assert any('"Tip"' in note and "sheared" in note for note in report.notes)


@pytest.mark.slow
def test_rigify(keeps_promise, view, path):
    obj = rigify(FRAMES)
    body, source = skin(obj), Recording(obj)
    extract()
    for deform_only in (False, True):
        keeps_promise(source, deform_only=deform_only)
        assert ("torso" in parent_names(path)) != deform_only
        assert_vertices_follow(view(path, source), source, body)


def test_deform_only_keeps_the_bones_that_carry_objects(keeps_promise, view, path):
    obj = animate(armature(chain()))
    obj.data.bones["Root"].use_deform = obj.data.bones["Lower"].use_deform = False
    body, prop = skin(obj), mesh("Prop", np.eye(3) / 5, obj)
    prop.parent_type, prop.parent_bone = "BONE", "Root"
    source = Recording(obj)
    keeps_promise(source, deform_only=True)
    assert set(parent_names(path)) == {"Rig", "Body", "Prop", "Root", "Upper", "Tip"}
    assert_vertices_follow(view(path, source), source, body, prop)
    assert not obj.data.bones["Root"].use_deform


def test_edits_are_carried(keeps_promise):
    obj = animate(armature(chain(), mode="ZXY"))
    source = Recording(obj)
    extract()
    curve = curve_of(obj.pose.bones["Upper"], "rotation_euler")
    point = curve.keyframe_points[2]
    for place in (point.co, point.handle_left, point.handle_right):
        place.y += 0.4
    assert source.errors().worst > 5
    keeps_promise(Recording(obj, FRAMES, halfway=False))


def test_a_renamed_result_is_still_held_to_its_source(keeps_promise):
    source = Recording(animate(armature(humanoid(), mode="XYZ")))
    extract(tolerance=5)
    source.obj.animation_data.action.name = 'Wälk "2"'
    keeps_promise(source, 'Wälk "2"', tolerance=0.5)


@pytest.mark.parametrize("options", [{"target": "COUNT"}, {"method": "SUMMARY"}])
def test_a_count_is_kept(view, path, options):
    source = Recording(animate(armature(humanoid(), mode="XYZ")))
    poses = extract(count=5, **options).key_frames
    report = finish(gltf.export(source.obj, path, Options(count=5, **options), False, "CUBIC"))
    assert report.key_frames == poses
    assert report.worst_error == pytest.approx(view(path, source).worst, abs=ROUNDING)
    result = Recording(source.obj, FRAMES, halfway=False)
    finish(gltf.export(source.obj, path, Options(count=5, **options)))
    assert view(path, result).worst <= 1


@pytest.mark.parametrize("options", [{"output": "MARK"}, {"frame_start": 40}])
def test_results_that_still_hold_dense_keys_come_out_sparse(keeps_promise, options):
    source = Recording(animate(armature(chain())))
    extract(**options)
    keeps_promise(source, **options)


def test_keys_between_frames_at_a_broadcast_rate(keeps_promise, interpolation):
    bpy.context.scene.render.fps, bpy.context.scene.render.fps_base = 30, 1.001
    obj, frames = armature(chain(), mode="XYZ"), np.arange(120) * 0.8 + 0.3
    # An angle wraps round between two samples, and there Blender plays a spin.
    rotate(
        animate(obj, frames).pose.bones["Root"],
        frames,
        Rotation.from_euler("z", frames[:, None] / 5),
    )
    source = Recording(obj)
    poses, report = extract().keyed_frames, keeps_promise(source)
    assert interpolation == "LINEAR" or set(poses) <= set(report.key_frames)


@pytest.mark.parametrize("frames", [[7], [1, 2], FRAMES])
def test_a_held_pose(view, path, frames, interpolation):
    obj = armature(chain(), mode="XYZ")
    key(obj.pose.bones["Upper"], "rotation_euler", frames, [(0.5, 0, 0)] * len(frames))
    source = Recording(obj)
    assert len(finish(gltf.export(obj, path, Options(), False, interpolation)).key_frames) <= 2
    assert view(path, source).worst < ROUNDING


def test_a_bone_scaled_to_nothing(view, path):
    obj = animate(armature(chain()))
    key(obj.pose.bones["Lower"], "scale", [1, 30], [(1, 1, 1), (0, 0, 0)], "CONSTANT")
    body, source = skin(obj), Recording(obj)
    assert finish(gltf.export(obj, path, Options())).worst_error <= 1
    assert_vertices_follow(view(path, source), source, body)


def test_several_armatures_and_actions(view, path):
    # The rider has a bone with its own name, and both have the same other bones.
    horse, rider = armature(chain(), "Horse"), armature(chain(["Root", "Rider"]), "Rider")
    rider.parent, rider.parent_type, rider.parent_bone = horse, "BONE", "Tip"
    found = []
    for obj, name, bones in ((horse, "Walk", None), (horse, "Nod", ["Tip"]), (rider, "Wave", None)):
        new_action(obj, name).use_fake_user = True
        animate(obj, seed=len(found), bones=bones)
        found.append((obj, playing.current(obj), Recording(obj), name))
    reports = finish(gltf.export_clips([pair[:2] for pair in found], path, Options()))

    assert [animation["name"] for animation in contents(path)["animations"]] == [
        "Walk",
        "Nod",
        "Wave",
    ]
    for (_, _, source, name), report in zip(found, reports, strict=True):
        assert view(path, source, name).worst == pytest.approx(on_bones(report), abs=SHORTS)
        assert report.worst_error <= 1
    # No animation may depend on what the one before it left behind.
    walk, nod, _ = ([c["target"] for c in a["channels"]] for a in contents(path)["animations"])
    assert walk == nod


@pytest.mark.skipif(bpy.app.version < (4, 4), reason="needs slots")
def test_armatures_that_share_an_action_play_together(view, path):
    first, second = animate(armature(chain(), "First")), armature(chain(), "Second")
    second.animation_data_create().action = first.animation_data.action
    new_slot(second)
    animate(second, range(21, 71), seed=1)
    sources = [Recording(first), Recording(second)]
    for obj in (first, second):
        activate(obj)
        extract()
    finish(
        gltf.export_clips([(obj, playing.current(obj)) for obj in (first, second)], path, Options())
    )
    assert len(contents(path)["animations"]) == 1
    for source in sources:
        assert view(path, source, start=1).worst <= 1 + ROUNDING


def scene_state():
    context = bpy.context
    context.view_layer.update()
    objects = [
        (o.name, o.mode, o.select_get(), o.hide_get(), o.hide_viewport, len(o.users_collection))
        for o in context.scene.objects
    ]
    poses = [np.array(bone.matrix_basis).tolist() for bone in context.object.pose.bones]
    blocks = [each.keys() for each in (bpy.data.scenes, bpy.data.collections, bpy.data.meshes)]
    return snapshot(), objects, poses, blocks, context.scene.name, context.object.name


def test_the_scene_is_left_alone_at_every_step(view, path):
    obj = animate(armature(chain()))
    source, hidden, disabled = Recording(obj), skin(obj), skin(obj, "Disabled")
    extract()
    hidden.hide_set(True)
    disabled.hide_viewport = True
    bpy.ops.object.mode_set(mode="POSE")
    go_to(17.5)
    obj.pose.bones["Upper"].rotation_quaternion = (0.5, 0.5, 0.5, 0.5)  # not keyed
    before = scene_state()
    for _ in gltf.export(obj, path, Options()):
        assert scene_state() == before
        assert not list(path.parent.iterdir())
    assert scene_state() == before
    assert list(path.parent.iterdir()) == [path]
    assert set(view(path, source).vertices) == {"Body", "Disabled"}


def test_failures_have_a_message_and_leave_the_old_file(path):
    obj = armature(chain())
    path.write_text("old")

    def refuses(message, target=path):
        with pytest.raises(KeyposeError, match=message):
            finish(gltf.export(obj, target, Options()))
        assert path.read_text() == "old"

    refuses("has no action")
    animate(obj)
    refuses("does not exist", path.parent / "missing" / "out.glb")
    (folder := path.parent / "folder.glb").mkdir()
    refuses("Cannot write", folder)
    assert set(path.parent.iterdir()) == {path, folder}
    obj.scale = (0, 0, 0)
    refuses("has no size")
    obj.scale = (1, 1, 1)
    key(obj.pose.bones["Lower"], "location", [1, 2, 3], [(0, 0, 0), (np.nan, 0, 0), (0, 0, 0)])
    refuses('"Lower" .* not finite at frame 2')
