"""The root bone of a file with root motion, as three.js and ufbx play it."""

import addon_utils
import bpy
import characters
import control_rigs
import gaits
import models
import numpy as np
import pytest
import rigs
from extracting import extract
from fbx_players import Z_UP, Played, imported, importers, in_blender, ufbx_player
from mathutils import Matrix
from playback import curves_of, rig_size
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from strides import FRAMES, capture

import keypose
from keypose.core.options import Options
from keypose.core.steps import finish
from keypose.formats.fbx_tree import Tree
from keypose.scene import fbx, files, gltf
from keypose.scene.actions import clips
from keypose.scene.export.refit import frame_rate

FORMATS = {".glb": gltf, ".fbx": fbx}
UP = 0, 0, 1
LEGS = [f"{bone}.{side}" for bone in ("Leg0", "Leg1", "Foot") for side in "LR"]


@pytest.fixture(params=FORMATS)
def path(request, tmp_path):
    addon_utils.enable("io_scene_fbx", default_set=True)
    return tmp_path / f"out{request.param}"


@pytest.fixture
def played(play, host_python, path):
    def played(frames, take="Take"):
        elapsed = frames - frames[0]
        if path.suffix == ".fbx":
            return ufbx_player(host_python)(path, take, elapsed)
        names = [node["name"] for node in models.contents(path)["nodes"]]
        answer = play(path, elapsed / frame_rate(), take, names, everyVertex=True)
        matrices = np.reshape(answer["matrices"], (len(frames), -1, 4, 4))[..., :3] @ Z_UP
        by_name = dict(zip(names, matrices.swapaxes(0, 1), strict=True))
        return Played(by_name, answer["vertices"], np.zeros(0))

    return played


def nodes_in(path):
    """By name: a node's parent, whether it is a bone, and whether its rest is the identity."""
    if path.suffix == ".glb":
        tree = models.contents(path)
        nodes, joints = tree["nodes"], tree["skins"][0]["joints"]
        parents = {child: node["name"] for node in nodes for child in node.get("children", ())}
        moved = {"translation", "rotation", "scale", "matrix"}
        return {
            node["name"]: (parents.get(index), index in joints, moved.isdisjoint(node))
            for index, node in enumerate(nodes)
        }
    top = Tree(path.read_bytes()).root
    nodes = {node[0]: node for node in top.all("Objects", "Model")}
    names = {number: node[1].partition("\0")[0] for number, node in nodes.items()}
    parents = {c[1]: names[c[2]] for c in top.all("Connections", "C") if c[2] in names}

    def is_identity(node):
        rows = (p for p in node.all("Properties70", "P") if p[0].startswith(("Lcl", "Pre", "Post")))
        return all(np.allclose(p.values()[4:], p[0] == "Lcl Scaling", atol=1e-6) for p in rows)

    return {
        names[number]: (parents.get(number), node[2] == "LimbNode", is_identity(node))
        for number, node in nodes.items()
    }


def gap(first, second):
    return np.linalg.norm(first - second, axis=-1).max()


def export(obj, path, **settings):
    report = finish(FORMATS[path.suffix].export(obj, path, Options(), **settings))
    assert report.worst_error <= 1


def check_root(path, in_file, name="root"):
    nodes = nodes_in(path)
    armature = nodes[name][0]
    assert nodes[name][1:] == (True, True)
    assert nodes[armature] == (None, False, True)
    assert [bone for bone, node in nodes.items() if node[:2] == (armature, True)] == [name]
    assert gap(in_file.matrices[armature], np.eye(4, 3) @ Z_UP) < 1e-6
    root = in_file.matrices[name]
    assert gap(root[:, 1], UP) < 1e-4
    assert np.allclose(np.linalg.norm(root[:, :3], axis=-1), 1, atol=1e-4)
    return root


def check_body(obj, in_file, in_scene, root="root"):
    """The bones and the vertices are where Blender has them."""
    limit = 0.0101 * rig_size(obj)
    for name in (bone.name for bone in obj.data.bones if bone.use_deform and bone.name != root):
        assert gap(in_file.matrices[name][:, 3], in_scene.matrices[name][:, 3]) < limit, name
    for name, frames in in_file.vertices.items():
        for ours, blenders in zip(frames, in_scene.vertices[name], strict=True):
            assert KDTree(blenders).query(ours)[0].max() < limit, name


def check_facing(root, in_scene, thighs=("Leg0.L", "Leg0.R")):
    left, right = (in_scene.matrices[name][:, 3] for name in thighs)
    forward = np.cross(left - right, UP)
    assert gap(root[:, 2], forward / np.linalg.norm(forward, axis=1)[:, None]) < 0.1


def turning(root=False):
    """A walk along an arc of 200 degrees."""
    obj = capture(root=root)
    hips = obj.pose.bones["Hips"]
    turns = Rotation.from_rotvec(np.outer(FRAMES / FRAMES[-1], (0, 0, np.radians(200))))
    steps = np.diff(gaits.hips(FRAMES / 25), axis=0, prepend=0)
    axes = np.array(hips.bone.matrix_local.to_3x3())
    rigs.key(hips, "location", FRAMES, np.cumsum(turns.apply(steps), 0) @ axes)
    rigs.rotate(hips, FRAMES, Rotation.from_rotvec(turns.as_rotvec() @ axes))
    return obj


def dressed(obj):
    models.skin(obj)
    hat = models.mesh("Hat", np.eye(3) / 10 / obj.scale.z, obj)
    hat.parent_type, hat.parent_bone = "BONE", "Head"
    return obj


def with_rest_moved(obj, matrix):
    """The same body in the world, from an armature whose own space is another."""
    obj.data.transform(matrix)
    obj.matrix_world = matrix.inverted()
    for curve in (curve for curve in curves_of(obj) if curve.data_path.endswith("location")):
        for key in curve.keyframe_points:
            key.co.y *= matrix.median_scale
    return obj


SPACES = {
    "plain": Matrix(),
    "centimetres, Y up": Matrix.Scale(100, 4) @ Matrix.Rotation(-np.pi / 2, 4, "X"),
    "facing X, from the hips": Matrix.Rotation(np.pi / 2, 4, "Z") @ Matrix.Translation((0, 0, -1)),
}


@pytest.mark.parametrize(
    ("space", "has_root", "interpolation"),
    [
        ("plain", False, "CUBIC"),
        ("plain", True, "LINEAR"),
        ("centimetres, Y up", False, "LINEAR"),
        ("centimetres, Y up", True, "CUBIC"),
        ("facing X, from the hips", False, "LINEAR"),
    ],
)
def test_the_root_is_upright_on_the_ground_and_faces_forward(
    played, path, space, has_root, interpolation
):
    obj = dressed(with_rest_moved(turning(has_root), SPACES[space]))
    name = "Root" if has_root else "root"
    carrier = extract(root_motion="EXTRACT").course.root
    in_scene = in_blender(FRAMES)
    export(obj, path, interpolation=interpolation)
    in_file = played(FRAMES)
    root = check_root(path, in_file, name)
    assert set(in_file.vertices) == {"Body", "Hat"}
    check_body(obj, in_file, in_scene)
    check_facing(root, in_scene)
    assert gap(root[:, 3], in_scene.matrices[carrier][:, 3] * (1, 1, 0)) < 0.01 * rig_size(obj)
    assert np.allclose(np.linalg.norm(in_file.matrices["Hips"][:, :3], axis=-1), 1, atol=1e-4)


@pytest.mark.parametrize("path", [".fbx"], indirect=True)
def test_blender_imports_the_root_and_the_skin(path):
    obj = dressed(with_rest_moved(turning(), SPACES["centimetres, Y up"]))
    extract(root_motion="EXTRACT")
    in_scene, limit = in_blender(FRAMES), 0.0101 * rig_size(obj)
    export(obj, path)
    for importer in importers():
        in_file = imported(importer, path, FRAMES)
        assert bpy.data.objects["Rig"].data.bones["Hips"].parent.name == "root"
        for name in ("Body", "Hat"):
            assert gap(in_file.vertices[name], in_scene.vertices[name]) < limit


def test_what_is_called_root_already_gives_way(played, path):
    obj = dressed(turning())
    obj.data.bones["Hips"].name = obj.name = "root"
    extract(root_motion="EXTRACT")
    hips = in_blender(FRAMES).matrices["root"]
    export(obj, path)
    in_file = played(FRAMES)
    check_root(path, in_file)
    assert nodes_in(path)["root.001"][:2] == ("root", True)
    assert gap(in_file.matrices["root.001"][:, 3], hips[:, 3]) < 0.0101 * rig_size(obj)


def test_skin_on_a_root_and_vertices_without_weights_stay_in_place(played, path):
    obj = turning(root=True)
    obj.data.bones["Root"].use_deform = True
    body = models.skin(obj)
    body.vertex_groups.remove(body.vertex_groups["Head"])
    extract(root_motion="EXTRACT")
    in_scene = in_blender(FRAMES)
    export(obj, path)
    in_file = played(FRAMES)
    check_root(path, in_file, "Root")
    check_body(obj, in_file, in_scene, "Root")


def test_an_unevenly_scaled_armature_keeps_its_shape(played, path):
    obj = dressed(turning())
    obj.scale = 1, 1, 1.4
    extract(root_motion="EXTRACT")
    in_scene = in_blender(FRAMES)
    export(obj, path)
    in_file = played(FRAMES)
    check_root(path, in_file)
    check_body(obj, in_file, in_scene)


def test_a_vehicles_path_is_the_roots(played, path):
    obj = characters.character(np.random.default_rng(1), ["vehicle"])
    dressed(obj)
    assert extract(root_motion="EXTRACT").course.root == "Vehicle"
    in_scene = in_blender(characters.FRAMES)
    export(obj, path)
    in_file = played(characters.FRAMES)
    root = check_root(path, in_file)
    check_body(obj, in_file, in_scene)
    assert gap(root[:, 3, :2], in_scene.matrices["Vehicle"][:, 3, :2]) < 0.0101 * rig_size(obj)


@pytest.mark.parametrize("more", ["parent", "targets"])
def test_props_that_move_stay_in_the_hands(played, path, more):
    obj = dressed(characters.character(np.random.default_rng(2), ["prop", "held", more]))
    extract(root_motion="EXTRACT")
    in_scene = in_blender(characters.FRAMES)
    export(obj, path)
    in_file = played(characters.FRAMES)
    check_root(path, in_file)
    check_body(obj, in_file, in_scene)
    for prop in ("Blade", "Held"):
        places = (scene.matrices[prop][:, 3] for scene in (in_file, in_scene))
        assert gap(*places) < 0.0101 * rig_size(obj)


def test_a_loop_that_keeps_its_turn_ends_one_stride_on(played, path):
    obj = turning()
    course = extract(loop=True, keep_turn=True, root_motion="EXTRACT").course
    frames = np.arange(course.start, course.end + 1)
    in_scene = in_blender(frames)
    export(obj, path)
    in_file = played(frames)
    root, foot = check_root(path, in_file), in_file.matrices["Foot.L"][:, 3]
    assert gap(root[[0, -1], 3], in_scene.matrices[course.root][[0, -1], 3]) < 1e-3
    assert np.degrees(np.arccos(root[0, 2] @ root[-1, 2])) == pytest.approx(course.turn, abs=1)
    foot_on_root = np.einsum("tai,ti->ta", root[:, :3], foot - root[:, 3])
    assert gap(foot_on_root[0], foot_on_root[-1]) < 1e-3


def test_clips_without_root_motion_share_the_skeleton(played, path):
    obj = dressed(turning())
    walk = obj.animation_data.action
    walk.use_fake_user = True
    rigs.new_action(obj, "Wave").use_fake_user = True
    rigs.animate(obj, FRAMES, bones=["Hips", "Chest", *LEGS])
    waving = in_blender(FRAMES)
    obj.animation_data.action = walk
    extract(root_motion="EXTRACT")
    walking = in_blender(FRAMES)  # which leaves the object at the end of its way
    finish(FORMATS[path.suffix].export_clips(files.takes(), path, Options()))
    check_root(path, played(FRAMES))
    check_body(obj, played(FRAMES), walking)
    in_file = played(FRAMES, "Wave")
    assert gap(check_root(path, in_file)[:, 3], 0) < 1e-5
    check_body(obj, in_file, waving)


def test_an_older_action_gets_its_own_switches(played, path):
    obj = control_rigs.switched()
    for bone in (bone for bone in obj.pose.bones if "fk" in bone):
        bone["fk"] = 1.0
    older = rigs.animate(obj, FRAMES, bones=["FkThigh.L"]).animation_data.action
    older.name = "Kick"
    foot = in_blender(FRAMES).matrices["Foot.L"][:, 3]
    keypose.retarget(capture(), obj)
    bpy.context.scene.frame_set(20)
    assert obj.pose.bones["GoalFoot.L"]["fk"] == 0
    finish(FORMATS[path.suffix].export_clips([(obj, clips(older)[0])], path, Options()))
    assert gap(played(FRAMES, "Kick").matrices["Foot.L"][:, 3], foot) < 0.0101 * rig_size(obj)
    assert obj.pose.bones["GoalFoot.L"]["fk"] == 0


def test_the_root_faces_the_body_whatever_quarter_turn_its_carrier_has(played, path):
    obj = capture(root=True)
    extract(root_motion="EXTRACT")
    root, hips = obj.pose.bones["Root"], obj.pose.bones["Hips"]
    turned = []
    for frame in FRAMES.tolist():
        bpy.context.scene.frame_set(frame)
        turned.append((root.matrix @ Matrix.Rotation(np.pi / 2, 4, "Z"), hips.matrix.copy()))
    for frame, matrices in zip(FRAMES.tolist(), turned, strict=True):
        for bone, matrix in zip((root, hips), matrices, strict=True):
            bone.matrix = matrix
            for name in ("location", "rotation_quaternion"):
                bone.keyframe_insert(name, frame=frame)
            bpy.context.view_layer.update()
    in_scene = in_blender(FRAMES)
    export(obj, path)
    in_file = played(FRAMES)
    check_facing(check_root(path, in_file, "Root"), in_scene)
    check_body(obj, in_file, in_scene)


@pytest.mark.slow
@pytest.mark.parametrize("deform_only", [False, True])
def test_rigify_keeps_its_root(played, path, deform_only):
    obj = rigs.rigify_walk(1.5)
    models.skin(obj)
    frames = np.arange(obj.animation_data.action.frame_range[1] + 1)
    assert extract(root_motion="EXTRACT").course.root == "root"
    in_scene = in_blender(frames)
    export(obj, path, deform_only=deform_only)
    in_file = played(frames)
    root = check_root(path, in_file)
    check_body(obj, in_file, in_scene)
    check_facing(root, in_scene, ("DEF-thigh.L", "DEF-thigh.R"))


def with_travel_on_its_root():
    """As a game's clip has it: the root bone walks along an arc, and nothing was extracted."""
    obj = dressed(with_rest_moved(turning(root=True), SPACES["centimetres, Y up"]))
    extract(root_motion="EXTRACT")
    del obj.animation_data.action["keypose"]
    obj.animation_data.action.name = "Stroll"
    return obj


@pytest.mark.parametrize("options", [None, {}, {"loop": True}])
def test_a_root_bone_that_travels_in_the_source_is_made_upright(played, path, options):
    obj = with_travel_on_its_root()
    in_source = in_blender(FRAMES)
    course = None if options is None else extract(**options).course
    frames = np.arange(course.start, course.end + 1) if course else FRAMES
    in_scene = in_blender(frames) if course else in_source
    export(obj, path)
    in_file = played(frames, "Stroll")
    root = check_root(path, in_file, "Root")
    check_body(obj, in_file, in_scene, "Root")
    assert gap(root[:, 3], in_scene.matrices["Root"][:, 3]) < 0.01 * rig_size(obj)
    assert gap(root[0, 3], root[-1, 3]) > rig_size(obj) / 4


def test_a_root_bone_that_stays_keeps_its_own_axes(path):
    export(with_rest_moved(turning(root=True), SPACES["centimetres, Y up"]), path)
    nodes = nodes_in(path)
    assert not (nodes["Root"][2] and nodes["Rig"][2])


@pytest.mark.parametrize("root_motion", ["KEEP", "EXTRACT"])
@pytest.mark.parametrize("path", [".glb"], indirect=True)
def test_gltf_converts_the_scenes_unit_to_metres(played, path, root_motion):
    obj = dressed(turning())
    extract(root_motion=root_motion)
    export(obj, path)
    in_metres = played(FRAMES)
    bpy.context.scene.unit_settings.scale_length = 0.5
    export(obj, path)
    halved, limit = played(FRAMES), 0.001 * rig_size(obj)
    assert gap(2 * halved.matrices["Head"][:, 3], in_metres.matrices["Head"][:, 3]) < limit
    for name in ("Body", "Hat"):
        assert gap(2 * np.array(halved.vertices[name]), np.array(in_metres.vertices[name])) < limit


@pytest.mark.parametrize("path", [".glb"], indirect=True)
def test_a_forward_lean_does_not_turn_the_root_of_a_rest_pose_on_its_side(played, path):
    obj = capture()
    hips, on_its_side = obj.pose.bones["Hips"], Matrix.Rotation(np.pi / 2, 4, "Y")
    leaning = []
    for frame in FRAMES.tolist():
        bpy.context.scene.frame_set(frame)
        turn = Matrix.Rotation(np.radians(25), 3, "X") @ hips.matrix.to_3x3()
        leaning.append(Matrix.LocRotScale(hips.head, turn, None))
    obj.data.transform(on_its_side)
    bpy.context.view_layer.update()
    for frame, matrix in zip(FRAMES.tolist(), leaning, strict=True):
        hips.matrix = matrix
        for name in ("location", "rotation_quaternion"):
            hips.keyframe_insert(name, frame=frame)
    extract(root_motion="EXTRACT")
    in_scene = in_blender(FRAMES)
    export(obj, path)
    check_facing(played(FRAMES).matrices["root"], in_scene)
