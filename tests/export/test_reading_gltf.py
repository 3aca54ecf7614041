"""Blender plays a glTF that was opened as three.js plays it."""

import base64
import json
import struct
import subprocess
from pathlib import Path

import bpy
import numpy as np
import pytest
from playback import curves_of

from keypose.core.errors import KeyposeError
from keypose.scene import files

Y_UP = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
COMPONENTS = {"int8": 5120, "uint8": 5121, "int16": 5122, "uint16": 5123, "float32": 5126}
WIDTHS = {"translation": 3, "rotation": 4, "scale": 3, "weights": 2}
SECONDS = np.array([0, 5, 17, 18, 41, 60]) / 30


class Model:
    """Two bones with a box on the second, and a mesh with two morph targets."""

    def __init__(self):
        self.data = bytearray()
        self.tree = {"asset": {"version": "2.0"}, "accessors": [], "bufferViews": []}
        corners = self.accessor(np.eye(3), min=[0, 0, 0], max=[1, 1, 1])
        shape = {"attributes": {"POSITION": corners}, "targets": [{"POSITION": corners}] * 2}
        self.tree |= {
            "nodes": [
                {"name": "Hip", "children": [1], "rotation": [0.6, 0, 0, 0.8]},
                {"name": "Knee", "children": [2], "translation": [1, 0.5, 0]},
                {"name": "Box", "translation": [0, 0, 1]},
                {"name": "Face", "mesh": 0},
            ],
            "meshes": [{"primitives": [shape]}],
            "skins": [{"joints": [0, 1]}],
            "scenes": [{"nodes": [0, 3]}],
            "scene": 0,
            "animations": [{"name": "Take", "channels": [], "samplers": []}],
        }

    def view(self, array):
        view = {"buffer": 0, "byteOffset": len(self.data), "byteLength": array.nbytes}
        self.tree["bufferViews"].append(view)
        self.data += array.tobytes() + bytes(-array.nbytes % 4)
        return {"bufferView": len(self.tree["bufferViews"]) - 1}

    def accessor(self, rows, kind="float32", sparse=False, **more):
        if kind != "float32":
            rows = np.round(rows.clip(-("u" not in kind), 1) * np.iinfo(kind).max)
            more["normalized"] = True
        place = self.view(rows.astype(kind))
        if sparse:
            indices = self.view(np.arange(len(rows), dtype="u2")) | {"componentType": 5123}
            place = {"sparse": {"count": len(rows), "indices": indices, "values": place}}
        shape = "SCALAR" if rows.ndim == 1 else f"VEC{rows.shape[1]}"
        more |= {"componentType": COMPONENTS[kind], "count": len(rows), "type": shape}
        self.tree["accessors"].append(place | more)
        return len(self.tree["accessors"]) - 1

    def animate(self, node, path, interpolation, seconds, rows, **storage):
        [animation] = self.tree["animations"]
        sampler = {"interpolation": interpolation, "input": self.accessor(seconds)}
        sampler["output"] = self.accessor(rows.ravel() if path == "weights" else rows, **storage)
        target = {"node": node, "path": path}
        animation["channels"].append({"sampler": len(animation["samplers"]), "target": target})
        animation["samplers"].append(sampler)

    def write(self, path, embedded=False):
        buffer = {"byteLength": len(self.data)}
        if embedded:
            buffer["uri"] = (
                "data:application/gltf-buffer;base64," + base64.b64encode(self.data).decode()
            )
        elif path.suffix == ".gltf":
            buffer["uri"] = "the%20keys.bin"
            path.with_name("the keys.bin").write_bytes(self.data)
        text = json.dumps(self.tree | {"buffers": [buffer]}).encode()
        if path.suffix == ".glb":
            text += b" " * (-len(text) % 4)
            body = struct.pack("<I4s", len(text), b"JSON") + text
            body += struct.pack("<I4s", len(self.data), b"BIN") + self.data
            text = struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body
        path.write_bytes(text)
        return path


def moving(interpolation, seconds=SECONDS, **storage):
    model, rng = Model(), np.random.default_rng(1)
    for node, path in [*((n, p) for n in range(4) for p in list(WIDTHS)[:3]), (3, "weights")]:
        rows = rng.normal(0, 2, (len(seconds), 3, WIDTHS[path]))
        if path == "rotation":
            rows[:, 1] /= np.linalg.norm(rows[:, 1], axis=1, keepdims=True)
        if path == "scale":
            rows = rows[..., :1].repeat(3, 2) / 20 + np.array([[0], [1], [0]])
        rows = rows.reshape(-1, WIDTHS[path]) if interpolation == "CUBICSPLINE" else rows[:, 1]
        is_packed = path == "weights" or (path == "rotation" and "u" not in storage.get("kind", ""))
        model.animate(node, path, interpolation, seconds, rows, **(storage if is_packed else {}))
    return model


@pytest.fixture
def difference(host_command, node_folder, tmp_path):
    script = Path(__file__).with_name("play_nodes.js").read_text()

    def difference(model):
        """The most by which the scene is off, on any frame."""
        scene, worst = bpy.context.scene, 0
        frames = np.arange(int(2 * (fps := scene.render.fps / scene.render.fps_base)) + 1)
        # A hair late, so that a step whose time was rounded up has come.
        job = {
            "path": str(model.write(tmp_path / "seen.glb")),
            "seconds": list(frames / fps + 2e-7),
        }
        command = host_command(["node", "--input-type=module", "--eval", script])
        poses = subprocess.check_output(command, input=json.dumps(job).encode(), cwd=node_folder)
        [rig], objects = files.armatures(), bpy.data.objects
        for frame, pose in zip(frames.tolist(), json.loads(poses), strict=True):
            scene.frame_set(frame)
            seen = Y_UP.T @ np.reshape([m for m, _ in pose], (4, 4, 4)).transpose(0, 2, 1) @ Y_UP
            heads = [rig.matrix_world @ rig.pose.bones[name].head for name in ("Hip", "Knee")]
            matrices = [objects[name].matrix_world for name in ("Box", "Face")]
            weights = [shape.value for shape in objects["Face"].data.shape_keys.key_blocks[1:]]
            gaps = seen[:2, :3, 3] - heads, seen[2:] - matrices, np.subtract(pose[3][1], weights)
            worst = max(worst, *(abs(gap).max() for gap in gaps))
        return worst

    return difference


@pytest.mark.parametrize("interpolation", ["CUBICSPLINE", "LINEAR", "STEP"])
def test_every_interpolation_plays(difference, tmp_path, interpolation):
    files.load((model := moving(interpolation)).write(tmp_path / "take.glb"))
    assert bpy.context.scene.render.fps == 30
    assert difference(model) < 1e-3


@pytest.mark.parametrize(
    "storage", [{"kind": kind} for kind in list(COMPONENTS)[:4]] + [{"sparse": True}], ids=str
)
def test_every_accessor_plays(difference, tmp_path, storage):
    model = moving("CUBICSPLINE", **storage)
    files.load(model.write(tmp_path / "走 %20.gltf", embedded="sparse" in storage))
    assert difference(model) < 1e-3


@pytest.mark.parametrize("seconds", [SECONDS + 0.0123 * np.arange(6), [0, 0.9999, 1, 2], [1]])
def test_keys_may_be_anywhere_in_a_scene_that_has_its_own_rate(difference, tmp_path, seconds):
    scene = bpy.context.scene
    scene.render.fps, scene.render.fps_base = 30, 1.001
    scene.keyframe_insert("gravity")
    files.add((model := moving("CUBICSPLINE", np.array(seconds))).write(tmp_path / "take.glb"))
    assert (scene.render.fps, scene.frame_end) == (30, 250)
    assert difference(model) < 1e-3


def test_a_spline_keeps_its_keys(tmp_path):
    files.load(moving("CUBICSPLINE").write(tmp_path / "take.glb"))
    curve = next(c for c in curves_of(files.armatures()[0]) if c.data_path.endswith("location"))
    assert [key.co.x for key in curve.keyframe_points] == [0, 5, 17, 18, 41, 60]


@pytest.mark.parametrize(("fps", "start"), [(24, 1 / 30), (30, 1 / 24), (60, 0.004), (120, 1 / 30)])
def test_a_late_start_does_not_raise_the_rate(tmp_path, fps, start):
    model = Model()
    model.animate(3, "translation", "LINEAR", start + np.arange(40) / fps, np.eye(40, 3))
    files.load(model.write(tmp_path / "take.glb"))
    scene = bpy.context.scene
    assert (scene.render.fps, scene.frame_end - scene.frame_start) == (fps, 39)
    frames = [key.co.x for key in curves_of(bpy.data.objects["Face"])[0].keyframe_points]
    assert frames == list(range(scene.frame_start, scene.frame_end + 1))


def test_a_missing_buffer_is_named(tmp_path):
    path = moving("STEP").write(tmp_path / "take.gltf")
    path.with_name("the keys.bin").unlink()
    with pytest.raises(KeyposeError, match=r"the keys\.bin"):
        files.load(path)


def test_a_file_that_fails_half_way_leaves_nothing_behind(tmp_path):
    model, before = moving("STEP"), set(bpy.data.user_map())
    model.tree["nodes"][2]["camera"] = 0
    model.tree["cameras"] = [{"type": "perspective"}]
    with pytest.raises(KeyposeError, match="Blender cannot read it"):
        files.add(model.write(tmp_path / "take.glb"))
    assert set(bpy.data.user_map()) == before
    assert bpy.context.scene.render.fps == 24


def test_a_texture_beside_the_file_is_found(tmp_path):
    bpy.data.images.new("skin", 3, 2).save(filepath=str(tmp_path / "the skin.png"))
    model = moving("STEP")
    model.tree |= {"images": [{"uri": "the%20skin.png"}], "textures": [{"source": 0}]}
    model.tree["materials"] = [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}]
    model.tree["meshes"][0]["primitives"][0]["material"] = 0
    files.load(model.write(tmp_path / "take.gltf"))
    assert [image.size[:] for image in bpy.data.images] == [(3, 2)]


def test_the_scenes_material_variants_stay(tmp_path):
    for name in ("Mine", "Theirs"):
        model = moving("STEP")
        model.tree["materials"] = [{}, {}]
        model.tree["extensionsUsed"] = ["KHR_materials_variants"]
        model.tree["extensions"] = {"KHR_materials_variants": {"variants": [{"name": name}]}}
        mappings = {"KHR_materials_variants": {"mappings": [{"material": 1, "variants": [0]}]}}
        model.tree["meshes"][0]["primitives"][0] |= {"material": 0, "extensions": mappings}
        files.add(model.write(tmp_path / "take.glb"))
    assert bpy.context.scene.gltf2_KHR_materials_variants_variants.keys() == ["Mine"]
