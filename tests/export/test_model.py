"""An exported figure's height, scales and textures."""

import bpy
import models
import numpy as np
import pytest
import rigs
from fbx_players import importers, ufbx_player
from playback import go_to, vertices

import keypose
from keypose.core.options import Options
from keypose.core.steps import finish
from keypose.formats.fbx_tree import Tree
from keypose.formats.gltf import Container
from keypose.scene import fbx, files, gltf

FRAMES = np.array([1, 7, 12])
COLOUR = (0.2, 0.6, 0.8, 1)


def export(obj, path):
    return finish(
        {".glb": gltf, ".fbx": fbx}[path.suffix].export(obj, path, Options(tolerance=0.1))
    )


def giant():
    obj = rigs.armature(rigs.humanoid())
    rigs.animate(obj, range(1, 13))
    models.skin(obj)
    sword = models.mesh("Sword", np.eye(3), obj)
    sword.parent_type, sword.parent_bone = "BONE", obj.data.bones[-1].name
    obj.scale *= 90
    return obj


def played(names):
    rows = {name: [] for name in names}
    for frame in FRAMES:
        go_to(frame)
        for name in names:
            rows[name].append(vertices(bpy.data.objects[name]))
    return {name: np.array(points) for name, points in rows.items()}


def gap(first, second):
    """The furthest that a vertex is from the other mesh's nearest, on any frame."""
    return np.linalg.norm(first[:, :, None] - second[:, None], axis=-1).min(2).max()


@pytest.mark.parametrize("travel", ["none", "object", "root"])
@pytest.mark.parametrize("suffix", [".glb", ".fbx"])
def test_a_figure_has_its_height_and_no_scale(play, host_python, tmp_path, suffix, travel):
    obj, path = giant(), tmp_path / f"take{suffix}"
    if travel != "none":
        rigs.key(obj, "location", [1, 12], np.array([[0, 0, 0], [300, 50, 0]]))
    assert "HEIGHT" in [note.code for note in export(obj, path).notes]
    files.set_height(obj, 1.75)
    if travel == "root":
        keypose.extract(obj, root_motion="EXTRACT")
    assert "HEIGHT" not in [note.code for note in export(obj, path).notes]
    wanted = played(["Body", "Sword"])
    if suffix == ".glb":
        seen = play(path, (FRAMES - 1) / bpy.context.scene.render.fps, everyVertex=True)["vertices"]
        scales = [node.get("scale", [1] * 3) for node in Container(path.read_bytes()).tree["nodes"]]
    else:
        matrices, seen, *_ = ufbx_player(host_python)(path, "Take", FRAMES - 1)
        scales = np.linalg.norm([rows[:, :3] for rows in matrices.values()], axis=-1)
    assert np.array(scales) == pytest.approx(1, abs=1e-4)
    assert max(gap(wanted[name], seen[name]) for name in wanted) < 0.003
    files.load(path)
    first = bpy.context.scene.frame_start
    go_to(first)
    for name, points in wanted.items():
        assert gap(points[:1], vertices(bpy.data.objects[name])[None]) < 0.003


def textured(kind, folder):
    """A figure whose material shows an image through a tint, and takes its roughness from green."""
    obj = rigs.armature(rigs.chain())
    rigs.animate(obj, range(1, 4))
    models.skin(obj)
    body = bpy.data.objects["Body"].data
    body.uv_layers.new()
    body.materials.append(material := bpy.data.materials.new("Skin"))
    if bpy.app.version < (5, 0):
        material.use_nodes = True
    image = bpy.data.images.new("skin/1", 4, 2)
    image.pixels = np.tile(COLOUR, 8) / (2 if kind == "painted" else 1)
    if kind != "generated":
        image.filepath_raw = str(folder / ("skin.tga" if kind == "targa" else "skin.png"))
        image.file_format = "TARGA" if kind == "targa" else "PNG"
        image.save()
        image.reload()
    if kind == "packed":
        image.pack()
    if kind == "painted":
        image.pixels = np.tile(COLOUR, 8)
    if kind in {"packed", "missing"}:
        (folder / "skin.png").unlink()
    nodes, link = material.node_tree.nodes, material.node_tree.links.new
    shader, texture = nodes["Principled BSDF"], nodes.new("ShaderNodeTexImage")
    texture.image = image
    if kind == "unlit":
        link(texture.outputs[0], nodes["Material Output"].inputs[0])
        return obj
    tint, channels = nodes.new("ShaderNodeMix"), nodes.new("ShaderNodeSeparateColor")
    tint.data_type, tint.blend_type = "RGBA", "MULTIPLY"
    tint.inputs[0].default_value, tint.inputs[7].default_value = 1, (1, 1, 1, 1)
    link(texture.outputs[0], tint.inputs[6])
    link(tint.outputs[2], shader.inputs["Base Color"])
    link(texture.outputs[0], channels.inputs[0])
    link(channels.outputs["Green"], shader.inputs["Roughness"])
    return obj


def wiring():
    tree = bpy.data.materials["Skin"].node_tree
    links = {(link.from_socket, link.to_socket) for link in tree.links}
    return links, tree.nodes.keys(), [(i.name, i.filepath, i.is_dirty) for i in bpy.data.images]


def first_pixel(socket):
    [material] = bpy.data.objects["Body"].data.materials
    shader = next(node for node in material.node_tree.nodes if node.type == "BSDF_PRINCIPLED")
    return shader.inputs[socket].links[0].from_node.image.pixels[:4]


@pytest.mark.parametrize("kind", ["generated", "external", "packed", "painted", "targa", "unlit"])
def test_textures_are_inside_the_files(tmp_path, kind):
    obj, paths = textured(kind, tmp_path), [tmp_path / "take.fbx", tmp_path / "take.glb"]
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "take.blend"))
    before = wiring()
    export(obj, paths[0])
    assert wiring() == before
    export(obj, paths[1])
    for path in paths:
        assert bpy.app.tempdir.split("/")[1].encode() + b"/" not in path.read_bytes()
        assert tmp_path.name.encode() not in path.read_bytes()
    for image in tmp_path.glob("skin.*"):
        image.unlink()
    for importer in importers():
        bpy.data.batch_remove([*bpy.data.objects, *bpy.data.materials, *bpy.data.images])
        importer(filepath=str(paths[0]))
        assert first_pixel("Base Color") == pytest.approx(COLOUR, abs=0.01)
        if kind != "unlit":
            assert first_pixel("Roughness")[:3] == pytest.approx([COLOUR[1]] * 3, abs=0.01)
    files.load(paths[1])
    assert any(image.pixels[:4] == pytest.approx(COLOUR, abs=0.01) for image in bpy.data.images)


def test_a_missing_texture_is_reported(tmp_path):
    report = export(textured("missing", tmp_path), path := tmp_path / "take.fbx")
    assert [note.arguments for note in report.notes if note.code == "NO_TEXTURE"] == [("skin/1",)]
    assert Tree(path.read_bytes()).root.value("Objects", "Video", "Filename") == b"skin_1.png"
