"""The default glTF in other hands than three.js's, and what it holds beside bones."""

import bpy
import numpy as np
import pytest
from extracting import extract
from models import contents, link, mesh, skin
from motions import wander
from playback import Recording, curves_of, go_to, vertices
from rigs import activate, animate, armature, chain, figure, humanoid, key, new_action, rotate
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from keypose.cli import conversion
from keypose.cli.settings import Settings
from keypose.core.errors import KeyposeError
from keypose.core.options import Options
from keypose.core.steps import finish
from keypose.scene import files, gltf

FRAMES = range(1, 61)
SECONDS = np.arange(len(FRAMES)) / 24
both = pytest.mark.parametrize("interpolation", ["LINEAR", "CUBIC"])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "out.glb"


def export(obj, path, interpolation="LINEAR", **options):
    return finish(gltf.export(obj, path, Options(**options), interpolation=interpolation))


def samplers(path):
    """By node and property: the interpolation, the number of keys and their component type."""
    tree = contents(path)
    animation, found = tree["animations"][0], {}
    for channel in animation["channels"]:
        sampler, target = animation["samplers"][channel["sampler"]], channel["target"]
        found[tree["nodes"][target["node"]]["name"], target["path"]] = (
            sampler.get("interpolation", "LINEAR"),
            tree["accessors"][sampler["input"]]["count"],
            tree["accessors"][sampler["output"]]["componentType"],
        )
    return found


def record(*objects):
    found = {obj.name: [] for obj in objects}
    for frame in FRAMES:
        go_to(frame)
        for obj in objects:
            found[obj.name].append(vertices(obj))
    return found


def vertex_error(play, path, wanted, animation="Take"):
    played = play(path, SECONDS, animation, everyVertex=True)["vertices"]
    pairs = (pair for name in wanted for pair in zip(played[name], wanted[name], strict=True))
    return max(KDTree(found).query(own)[0].max() for found, own in pairs)


def with_shapes(obj, names=("Smile", "Blink")):
    obj.shape_key_add()
    rng = np.random.default_rng(3)
    for name in names:
        for point in obj.shape_key_add(name=name, from_mix=False).data:
            point.co += type(point.co)(rng.normal(0, 0.1, 3))
    return obj.data.shape_keys.key_blocks[1:]


def key_values(owner, name, values, frames=FRAMES):
    for frame, value in zip(frames, values, strict=True):
        setattr(owner, name, value)
        owner.keyframe_insert(name, frame=frame)


def swing(pace):
    return 0.5 + 0.5 * np.sin(np.array(FRAMES) / pace)


def test_a_capture_after_blenders_importer(path):
    source = Recording(figure(update_scene_fps=True, update_scene_duration=True), halfway=False)
    export(source.obj, path)
    kinds, counts, types = map(set, zip(*samplers(path).values(), strict=True))
    assert kinds == {"LINEAR"}
    assert len(counts) > 2
    assert 5122 in types
    assert "extensionsUsed" not in contents(path)

    bpy.data.objects.remove(source.obj)
    bpy.ops.import_scene.gltf(filepath=str(path), disable_bone_shape=True)
    [obj] = files.armatures()
    heads = []
    for frame in source.frames - source.frames[0]:
        go_to(frame)
        heads.append([obj.matrix_world @ obj.pose.bones[name].head for name in source.bones])
    gaps = np.linalg.norm(np.array(heads) * 100 / source.size - source.points[:, :, 0], axis=-1)
    assert gaps.max() <= 1
    assert gaps[source.planted[:, :, 0]].max() <= 0.5


@pytest.mark.parametrize("tool", ["gltfpack", "gltf-transform"])
def test_optimisers_cost_no_more_than_with_a_dense_file(view, run_tool, path, tool):
    obj = animate(armature(humanoid()), swing=0.4)
    skin(obj)
    source, dense, out = Recording(obj), path.with_stem("dense"), path.with_stem("optimised")
    bpy.ops.export_scene.gltf(filepath=str(dense), export_anim_slide_to_zero=True)
    export(obj, path)
    errors = []
    for given in (dense, path):
        if tool == "gltfpack":
            run_tool(tool, "-i", given, "-o", out, "-kn", "-cc")
        else:
            run_tool(tool, "optimize", given, out)
        errors.append(view(out, source, validate=False).worst)
    assert errors[1] <= errors[0] + 1


def test_a_tight_tolerance_gets_floats(view, path):
    source = Recording(animate(armature(humanoid())))
    export(source.obj, path, tolerance=0.02)
    assert {kind for *_, kind in samplers(path).values()} == {5126}
    assert view(path, source).worst <= 0.02


@both
def test_a_long_prop_an_animated_one_and_shape_keys(play, path, interpolation):
    obj = animate(armature(chain()), pace=10)
    body, spear, wheel = skin(obj), mesh("Spear", 8 * np.eye(3), obj), mesh("Wheel", np.eye(3), obj)
    for prop in (spear, wheel):
        prop.parent_type, prop.parent_bone = "BONE", "Tip"
    key_values(wheel, "location", np.outer(swing(7), (1, 0.5, 0)))
    smile, blink = with_shapes(body)
    key_values(smile, "value", swing(5))
    blink.driver_add("value").driver.expression = "frame / 60"
    size, wanted = Recording(obj, halfway=False).size, record(body, spear, wheel)
    report = export(obj, path, interpolation)
    assert report.notes == []
    assert samplers(path)["Body", "weights"][1] < len(FRAMES) / 2
    assert vertex_error(play, path, wanted) <= size / 100

    finish(gltf.export_clips(files.takes(), path, Options(), interpolation=interpolation))
    assert len(contents(path)["animations"]) == 1
    assert vertex_error(play, path, wanted) <= size / 100


@both
def test_shape_keys_alone(play, path, interpolation):
    face = mesh("Face", np.eye(3))
    for shape, pace in zip(with_shapes(face), (5, 9), strict=True):
        key_values(shape, "value", swing(pace))
    wanted, name = record(face), face.data.shape_keys.animation_data.action.name
    activate(face)
    bpy.ops.keypose.extract()
    assert bpy.ops.keypose.export_gltf(filepath=str(path), interpolation=interpolation)
    assert list(samplers(path)) == [("Face", "weights")]
    assert vertex_error(play, path, wanted, name) <= 0.01


@both
def test_a_hierarchy_of_objects(play, path, interpolation):
    rng, cart = np.random.default_rng(1), mesh("Cart", np.eye(3))
    arm = mesh("Arm", np.eye(3) / 2, link("Mount", parent=cart))
    arm.parent.location, arm.parent.rotation_euler = (0, 1, 0.5), (0.4, 0, 1)
    new_action(cart, "Take")
    key(cart, "location", FRAMES, wander(rng, 60, 1, 16))
    for obj in (cart, arm):
        rotate(obj, FRAMES, Rotation.from_rotvec(wander(rng, 60, 0.6, 16)))
    wanted = record(cart, arm)
    assert export(cart, path, interpolation).keys_removed > 0.4
    assert vertex_error(play, path, wanted) <= 0.01


@both
def test_a_camera_with_a_cut_and_a_zoom(play, path, interpolation):
    camera = link("Camera", bpy.data.cameras.new("Camera"))
    new_action(camera, "Take")
    frames = [1, 20, 31, 60]
    key_values(camera, "rotation_euler", [(1, 0, 0), (1.2, 0, 1), (1, 0, -2), (1, 0.2, -1)], frames)
    for curve in curves_of(camera):
        curve.keyframe_points[1].interpolation = "CONSTANT"
    key_values(camera.data, "lens", 30 + 40 * swing(12))
    times, axes, lenses = [*FRAMES, 30.5, 30.9], [], []
    for frame in times:
        go_to(frame)
        axes.append(np.array(camera.matrix_world)[:3, :3].T)
        lenses.append(camera.data.lens)
    export(camera, path, interpolation)

    found = play(path, (np.array(times) - 1) / 24, bones=["Camera"])["matrices"]
    played = np.reshape(found, (-1, 4, 4))[:, :3, [0, 2, 1]] * (1, -1, 1)
    assert np.degrees(np.linalg.norm(played - axes, axis=-1)).max() <= 0.3
    if interpolation == "LINEAR":
        assert imported_lenses(path, camera) == pytest.approx(lenses[:60], rel=0.011)


def imported_lenses(path, old):
    bpy.data.objects.remove(old)
    bpy.ops.import_scene.gltf(filepath=str(path))
    [camera] = [obj.data for obj in bpy.context.scene.objects if obj.type == "CAMERA"]
    render = bpy.context.scene.render
    width = 36 / (camera.sensor_height * render.resolution_x / render.resolution_y)
    return [go_to(frame) or camera.lens * width for frame in range(60)]


@both
def test_steps_stay_steps(view, path, interpolation):
    obj = animate(armature(chain(), mode="XYZ"), bones=["Root"])
    frames = [1, 12, 30, 47]
    key(obj.pose.bones["Lower"], "rotation_euler", frames, np.eye(4, 3), "CONSTANT")
    source = Recording(obj, np.union1d(FRAMES, [11.5, 29.9, 46.5]), halfway=False)
    export(obj, path, interpolation)
    assert samplers(path)["Lower", "rotation"][:2] == ("STEP", len(frames) + 1)
    assert view(path, source).worst <= 1


@both
def test_a_loop_stays_closed(play, path, interpolation):
    obj, turns = armature(chain(), mode="XYZ"), np.linspace(0, 2 * np.pi, 60)[:, None]
    for number, bone in enumerate(obj.pose.bones):
        key(bone, "rotation_euler", FRAMES, 0.5 * np.sin(turns + number + np.arange(3)))
    export(obj, path, interpolation)
    first, last = play(path, SECONDS[[0, -1]], bones=["Tip"])["matrices"]
    assert np.allclose(first, last, atol=1e-5)


def test_layers_are_summed(view, path):
    obj = animate(armature(chain()))
    extract(output="LAYERS")
    point = next(c for c in curves_of(obj) if "Upper" in c.data_path).keyframe_points[1]
    point.co.y += 0.3
    edited = Recording(obj, FRAMES, halfway=False)
    export(obj, path, output="LAYERS")
    assert view(path, edited).worst <= 1


def test_animations_with_no_joint_in_common_keep_to_their_own(view, path):
    obj = armature(chain())
    for name in ("Upper", "Tip"):
        new_action(obj, name).use_fake_user = True
        animate(obj, bones=[name], travel=0)
    source = Recording(obj)
    finish(gltf.export_clips(files.animations(), path, Options()))
    tree = contents(path)
    for animation in tree["animations"]:
        names = {tree["nodes"][each["target"]["node"]]["name"] for each in animation["channels"]}
        assert names == {animation["name"]}
    assert view(path, source, "Tip").worst <= 1


def test_an_unknown_interpolation_is_refused(path):
    with pytest.raises(KeyposeError, match='not "BEZIER"'):
        export(animate(armature(chain())), path, "BEZIER")
    assert not path.exists()


def test_batch_exports_what_the_file_can_hold(path):
    animate(armature(chain()))
    lamp, blob = link("Lamp", bpy.data.lights.new("Lamp", "SPOT")), mesh("Blob", np.eye(3))
    key_values(lamp, "location", np.outer(swing(7), (1, 0.5, 0)))
    with_shapes(blob)
    blob.data.shape_keys.use_relative = False
    key_values(blob.data.shape_keys, "eval_time", 20 * swing(9))
    files.save(given := path.with_name("given.blend"))
    drafts = {suffix: str(path.with_suffix(suffix)) for suffix in (".blend", ".png", ".glb")}
    settings = Settings(format="glb", interpolation="CUBIC")
    done = conversion.convert(str(given), drafts, settings)["actions"]
    assert {each["armature"] for each in done if "glb" in each} == {"Rig", "Lamp"}
    assert len(contents(path)["animations"]) == 2
    assert {kind for kind, *_ in samplers(path).values()} == {"CUBICSPLINE"}
