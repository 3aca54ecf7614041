"""Blender plays an FBX that was opened as ufbx plays it."""

from copy import deepcopy

import addon_utils
import bpy
import numpy as np
import pytest
import rigs
import things
from fbx_players import in_blender, ufbx_player
from playback import curves_of

from keypose.formats.fbx_tree import Node, Tree
from keypose.formats.reading import fbx_curves
from keypose.scene import files

TICKS = 46_186_158_000
needs_new_importer = pytest.mark.skipif(bpy.app.version < (4, 5), reason="reads binary FBX 7 only")
KINDS = {
    "user": 0x408,
    "broken": 0xC08,
    "weighted": 0x3000C08,
    "half weighted": 0x2000408,
    "biased": 0x108,
    "time independent": 0x2108,
    "clamped": 0x3108,
    "without overshoot": 0x1006108,
    "tcb": 0x208,
    "linear": 0x4,
    "constant": 0x2,
    "constant next": 0x102,
}
OLD = """; FBX 6.1.0 project file
FBXHeaderExtension: { FBXVersion: 6100 }
Definitions: { }
Objects: {
    Model: "Model::Box", "Null" { Version: 232 }
}
Connections: { Connect: "OO", "Model::Box", "Model::Scene" }
Takes: { Take: "Scene" { Model: "Model::Box" { Channel: "Transform" { Channel: "T" { Channel: "X" {
    Default: 0
    KeyVer: 4005
    KeyCount: 7
    Key: 0,0,U,s,300,-200,n, 23093079000,50,U,b,-90,400,a,0.7,0.2, 46186158000,-20,C,s,
        69279237000,30,L, 92372316000,60,U,a,n, 115465395000,90,U,s,10,500,r,0.1, 138558474000,0,L
} } } } } }
Version5: { Settings: { FrameRate: "30" } }
"""


@pytest.fixture(scope="module")
def play(host_python):
    return ufbx_player(host_python)


def keyed(path, kinds, fps=(30, 1), beyond=None):
    """A rig, a camera and a shape key, each curve with a few random keys of these kinds."""
    rigs.animate(rigs.armature(rigs.chain()), range(1, 4))
    camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    scene = bpy.context.scene
    scene.collection.objects.link(camera)
    face = rigs.cloud(np.eye(3), "Face")
    face.data.clear_geometry()
    face.data.from_pydata(np.eye(3).tolist(), [], [(0, 1, 2)])
    face.shape_key_add()
    (smile := face.shape_key_add()).data[0].co.z = 1
    things.bake(smile, "value", things.wave(0, 1)[:, 0] / 2 + 0.5)
    scene.render.fps, scene.render.fps_base, scene.frame_end = *fps, 3
    addon_utils.enable("io_scene_fbx", default_set=True)
    one_take = {"bake_anim_use_all_actions": False, "bake_anim_use_nla_strips": False}
    bpy.ops.export_scene.fbx(
        filepath=str(path), add_leaf_bones=False, path_mode="RELATIVE", **one_take
    )

    tree, rng = Tree(path.read_bytes()), np.random.default_rng(3)
    links = {link[1]: link[2] for link in map(Node.values, tree.root.all("Connections", "C"))}
    names = {
        node.values()[0]: node.values()[1][:1]
        for node in tree.root.all("Objects", "AnimationCurveNode")
    }
    for curve in tree.root.all("Objects", "AnimationCurve"):
        reach = {b"T": 0.2, b"R": 50, b"D": 30}.get(names[links[curve.values()[0]]])
        if not reach:
            continue
        frames = np.sort(rng.choice(41, 6, replace=False))
        data = rng.uniform(-3 * reach, 3 * reach, (6, 4)).astype("f4")
        flags = rng.choice(kinds, 6)
        data.view("u2")[:, 4:6] = rng.integers(500, 9500, (6, 2))
        data[flags == KINDS["tcb"], :3] = rng.uniform(-1, 1, 3)
        values = curve.value("KeyValueFloat")[0] + reach * rng.uniform(-1, 1, 6)[[0, 1, 1, 3, 4, 5]]
        if beyond == b"R":  # on a seam that jumps, either side would be right
            values[-1] = values[0]
        arrays = {
            "KeyTime": ("l", np.round(frames * TICKS * fps[1] / fps[0])),
            "KeyValueFloat": ("f", values),
            "KeyAttrFlags": ("i", flags),
            "KeyAttrDataFloat": ("f", data.ravel()),
            "KeyAttrRefCount": ("i", np.ones(6)),
        }
        for name, array in arrays.items():
            next(curve.all(name)).set_array(*array)
        for side in ("Pre", "Post") if beyond else ():
            fields = [Node("Type", count=1), Node("Repetition", count=1)]
            fields[0].set_values("C", [beyond])
            fields[1].set_values("I", [rng.choice([-1, 1, 2])])
            curve.children.append(Node(f"{side}-Extrapolation", b"", 0, fields, is_block=True))
    path.write_bytes(bytes(tree))
    return path


def as_text(node):
    def spelled(value):
        if isinstance(value, bytes):
            return '"{}"'.format("::".join(value.decode().split("\0\1")[::-1]))
        if isinstance(value, np.ndarray):
            numbers = value.view("i4") if node.name == "KeyAttrDataFloat" else value
            return f"*{len(value)} {{\na: {','.join(map(str, numbers.tolist()))}\n}}"
        return str(value)

    values = [] if node.name in {"FileId", "Shading"} else node.values()
    block = " {\n" + "".join(map(as_text, node.children)) + "}" if node.is_block else ""
    return f"{node.name}: {', '.join(map(spelled, values))}{block} ; a comment: {{\n"


def difference(play, path, frames=np.arange(41)):  # noqa: B008
    """The farthest that a joint or a vertex is off, as a share of the farthest from the origin."""
    # A hair late, so that a step whose time was rounded up has come.
    seen, found = play(path, "Scene", frames + 1e-7), in_blender(frames + 1)
    unit = seen.facts["unit"]
    pairs = [(seen.matrices[name][:, 3], rows[:, 3]) for name, rows in found.matrices.items()]
    pairs += [(seen.vertices[name], rows) for name, rows in found.vertices.items()]
    return max(abs(a * unit - b).max() for a, b in pairs) / max(abs(b).max() for _, b in pairs)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "constant next"])
def test_every_kind_of_key_plays(play, tmp_path, kind):
    files.load(path := keyed(tmp_path / "take.fbx", [KINDS[kind]]))
    assert difference(play, path) < 1e-4


def test_a_key_may_hold_the_next_ones_value(play, tmp_path):
    files.load(path := keyed(tmp_path / "take.fbx", [KINDS["constant next"]]))
    assert difference(lambda *job: play(*job[:2], job[2] - 2e-7), path) < 1e-4


MIXED = [flags for kind, flags in KINDS.items() if kind != "constant next"]


@pytest.mark.parametrize("beyond", [b"R", b"M", b"A", b"K"])
def test_curves_go_on_past_their_ends(play, tmp_path, beyond):
    files.load(path := keyed(tmp_path / "take.fbx", [KINDS["user"]], beyond=beyond))
    assert difference(play, path) < 1e-4


@pytest.mark.parametrize("text", [False, pytest.param(True, marks=needs_new_importer)])
def test_mixed_keys_play_at_a_broadcast_rate(play, tmp_path, text):
    path = keyed(tmp_path / "take.fbx", MIXED, (30, 1.001))
    if text:
        nodes = Tree(path.read_bytes()).root.children
        path.write_text("; FBX 7.4.0 project file\n" + "".join(map(as_text, nodes)))
    files.load(path)
    scene = bpy.context.scene
    assert scene.render.fps / scene.render.fps_base == pytest.approx(29.97, abs=1e-3)
    assert (scene.frame_start, scene.frame_end) == (1, 41)
    assert difference(play, path) < 1e-4


def test_a_file_keeps_its_speed_in_a_scene_with_another_rate(play, tmp_path):
    path = keyed(tmp_path / "take.fbx", MIXED)
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.keyframe_insert("gravity")
    files.add(path)
    assert bpy.context.scene.render.fps == 24
    assert difference(play, path, np.arange(33)) < 1e-4


def with_time_mode(path, mode):
    tree = Tree(path.read_bytes())
    settings = tree.root.find("GlobalSettings").find("Properties70")
    dropped = {"TimeMode", "CustomFrameRate"} if mode is None else {"TimeMode"}
    settings.children = [row for row in settings.children if row[0] not in dropped]
    if mode is not None:
        settings.add("P", "TimeMode", "enum", "", "", mode)
    path.write_bytes(bytes(tree))
    return tree


def test_every_time_mode_has_its_rate(play, tmp_path):
    path = keyed(tmp_path / "take.fbx", MIXED, (37, 1))
    for mode in (*range(18), None):
        rate = fbx_curves.rate(with_time_mode(path, mode))
        assert rate == pytest.approx(play(path, "Scene", [0]).facts["rate"], abs=1e-3), mode


@pytest.mark.parametrize(("mode", "fps"), [(0, 30), (12, 1000)])
def test_time_modes_that_blender_lacks_play(play, tmp_path, mode, fps):
    with_time_mode(path := keyed(tmp_path / "take.fbx", [KINDS["user"]], (fps, 1)), mode)
    files.load(path)
    assert (bpy.context.scene.render.fps, bpy.context.scene.frame_end) == (fps, 41)
    assert difference(play, path) < 1e-4


@pytest.mark.parametrize(("version", "code"), [(1003, 0), (1004, 0), (1004, 127)])
def test_the_time_code_counts_from_header_1004(play, tmp_path, version, code):
    tree = Tree(keyed(path := tmp_path / "take.fbx", [KINDS["user"]]).read_bytes())
    header = tree.root.find("FBXHeaderExtension")
    header.find("FBXHeaderVersion").set(version)
    header.find("OtherFlags").find("TCDefinition").set(code)
    if (version, code) == (1004, 0):
        for times in tree.root.all("Objects", "AnimationCurve", "KeyTime"):
            times.set_array("l", np.round(times[0] / TICKS * 141_120_000))
    path.write_bytes(bytes(tree))
    files.load(path)
    assert bpy.context.scene.frame_end == 41
    assert difference(play, path) < 1e-4


@needs_new_importer
def test_an_fbx_6_plays(play, tmp_path):
    (path := tmp_path / "take.fbx").write_text(OLD)
    files.load(path)
    assert bpy.context.scene.frame_end == 91
    assert difference(play, path, np.arange(91)) < 1e-4


def test_steps_stay_steps(tmp_path):
    files.load(keyed(tmp_path / "take.fbx", [KINDS["constant"]]))
    keys = curves_of(bpy.data.shape_keys[0])[0].keyframe_points
    assert len(keys) < 12
    assert sum(key.interpolation == "CONSTANT" for key in keys) >= 3


@pytest.mark.parametrize("folder", ["in", "in/textures", "elsewhere"])
def test_a_texture_is_found(tmp_path, folder):
    for name in ("in", folder):
        (tmp_path / name).mkdir(exist_ok=True)
    image = bpy.data.images.new("skin", 3, 2)
    image.filepath_raw = str(tmp_path / folder / "skin.png")
    image.save()
    bpy.ops.mesh.primitive_cube_add()
    bpy.context.object.data.materials.append(material := bpy.data.materials.new("Skin"))
    if bpy.app.version < (5, 0):
        material.use_nodes = True
    tree = material.node_tree
    (texture := tree.nodes.new("ShaderNodeTexImage")).image = image
    tree.links.new(texture.outputs[0], tree.nodes["Principled BSDF"].inputs[0])
    files.load(keyed(tmp_path / "in/take.fbx", [KINDS["user"]]))
    [image] = bpy.data.images
    assert (image.filepath, image.size[:]) == (str(tmp_path / folder / "skin.png"), (3, 2))


def layered(path, **settings):
    """A second layer, with a track of one curve for the rig's every transform.

    Every fourth of those has no track in the first layer.
    """
    tree, rng = Tree(keyed(path, [KINDS["user"]]).read_bytes()), np.random.default_rng(0)
    [objects], [links] = tree.root.all("Objects"), tree.root.all("Connections")
    ids = map(np.int64, range(1, 1000))
    rows = [(link, *link.values()[1:]) for link in links.children]
    nodes = {node.values()[0]: node for node in objects.children}

    layer = objects.add("AnimationLayer", next(ids), "Upper\0\1AnimLayer", "")
    links.add("C", "OO", np.int64(layer[0]), np.int64(objects.value("AnimationStack")))
    for name, value in settings.items():
        kind = "Number" if name == "Weight" else "enum"
        layer.find("Properties70").add("P", name, kind, "", "", value)
    transforms = [row for row in rows if row[3:] and row[3].startswith(b"Lcl")]
    for number, (link, old, owner, name) in enumerate(transforms):
        track, curve = next(ids), next(ids)
        old_curve = next(nodes[row[1]] for row in rows if row[2] == old)
        for new, node in ((track, deepcopy(nodes[old])), (curve, deepcopy(old_curve))):
            node.set(new, node[1], node[2])
            objects.children.append(node)
        reach = 40 if name == b"Lcl Rotation" else 0.1
        values = node.value("KeyValueFloat")
        node.find("KeyValueFloat").set_array("f", values + reach * rng.uniform(-1, 1, len(values)))
        links.add("C", "OO", track, np.int64(layer[0]))
        links.add("C", "OP", track, np.int64(owner), name.decode())
        links.add("C", "OP", curve, track, "d|X")
        if number % 4 == 0:
            links.children.remove(link)
    path.write_bytes(bytes(tree))
    return path


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"Weight": 40.0},
        {"Weight": 40.0, "RotationAccumulationMode": 1, "ScaleAccumulationMode": 1},
        {"BlendMode": 1},
        {"BlendMode": 2, "Weight": 70.0},
    ],
)
def test_layers_are_blended(play, tmp_path, settings):
    path = layered(tmp_path / "take.fbx", **settings)
    assert files.load(path) == []
    assert len(files.animations()) == 1
    assert difference(play, path) < 1e-4


@needs_new_importer
def test_layers_are_blended_in_an_ascii_file(play, tmp_path):
    path = layered(tmp_path / "take.fbx", Weight=60.0)
    nodes = Tree(path.read_bytes()).root.children
    text = tmp_path / "text.fbx"
    text.write_text("; FBX 7.4.0 project file\n" + "".join(map(as_text, nodes)))
    files.load(text)
    assert difference(play, path) < 1e-4
