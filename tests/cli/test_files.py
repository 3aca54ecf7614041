"""Opening motion files."""

import re

import bpy
import numpy as np
import pytest
import rigs
from playback import curves_of, keys_of

from keypose.core.errors import KeyposeError
from keypose.scene import files


def loaded(path):
    files.load(path)
    ((obj, _),) = files.animations()
    scene = bpy.context.scene
    timing = scene.render.fps, scene.render.fps_base, scene.frame_start, scene.frame_end
    return timing, {(c.data_path, c.array_index): keys_of(c).tolist() for c in curves_of(obj)}


def test_a_bvh_sets_the_rate_and_range(capture):
    assert loaded(capture())[0] == (120, 1, 1, 40)


def test_a_broadcast_rate_is_kept(capture):
    path = capture()
    path.write_text(path.read_text().replace("0.00833", "0.0333667"))
    fps, base, *_ = loaded(path)[0]
    assert fps / base == pytest.approx(29.97, abs=1e-3)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("HIERARCHY", "\ufeffHIERARCHY"),
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("\n", " \n\n"),
        (" ", "\t"),
        ("Frames: 40", "Frames: 7"),
        ("Frames: 40", "Frames:400"),
        ("Frames: 40\n", ""),
        ("Time: ", "Time:"),
        ("Arm\n  {", "Arm {"),
        ("HIERARCHY", "HIERARCHY of a take\nUNITS cm"),
        ("CHANNELS 3", "CHANELS 7"),
        ("OFFSET 0 1 0\n", "OFFSET 0 1 0 0\n"),
        ("}\nMOTION", "MOTION"),
        ("}\nMOTION", "}\n}\nMOTION"),
        ("HIERARCHY", "# exported\nHIERARCHY"),
        ("{\n", "{ # 1 2 3\n"),
        ("Arm\n  {", "Arm\n  BEGIN"),
        ("ROOT", "Motion captured indoors\nROOT"),
        ("JOINT", "End of the root\nJOINT"),
        ("Frames: 40", "40"),
    ],
)
def test_another_spelling_reads_the_same(capture, tmp_path, old, new):
    clean, other = capture(), tmp_path / "走 路.BVH"
    other.write_bytes(clean.read_text().replace(old, new).encode())
    assert loaded(other) == loaded(clean)


@pytest.mark.parametrize(
    ("pattern", "new", "cause"),
    [
        (r"(?s).*", "", "not BVH"),
        (r"(?s)MOTION.*", "", "ends before"),
        (r"(?s)(?<=0.00833).*", "", "no frames"),
        (r" \S+\n$", "", "Line 58 has 8 values instead of 9"),
        (r"\S+\n$", "inf", '"inf" is not a finite number, for "Arm" on frame 40'),
        (r"\S+\n$", "1,5", '"1,5" is not a finite number'),
        ("3 Zrotation Xrotation", "2 Zrotation", 'all three rotation channels of "Arm"'),
        pytest.param(
            r"(?s)Frames: 40(.*)", r"\g<1>" + "0\n" * 600_000, "600,040 frames", id="long"
        ),
        ("0.00833", "0,00833", '"0,00833" is not a frame time'),
        (r"(?s)Frames: 40((.*?\n){20})", r"Frames: 7\1 1 2\n", "Line 37 has 2 values"),
        ("    OFFSET 0 1 0\n", "", 'Line 8: "Arm" needs an OFFSET'),
    ],
)
def test_a_broken_bvh_names_the_cause_and_changes_nothing(capture, pattern, new, cause):
    path, obj = capture(), rigs.armature(rigs.chain())
    path.write_text(re.sub(pattern, new, path.read_text(), count=1))
    with pytest.raises(KeyposeError, match=cause):
        files.load(path)
    assert files.armatures() == [obj]


@pytest.mark.parametrize("suffix", [".fbx", ".glb", ".gltf", ".blend", ".txt"])
def test_a_corrupt_file_gets_one_line(tmp_path, suffix):
    path = tmp_path / f"take{suffix}"
    path.write_bytes(bytes(range(256)))
    with pytest.raises(KeyposeError, match=r"^[^\n]+$"):
        files.load(path)


@pytest.mark.parametrize(("suffix", "fps"), [(".fbx", 60), (".glb", 30), (".glb", 72)])
def test_exchange_formats_keep_their_rate(tmp_path, suffix, fps):
    rigs.animate(rigs.armature(rigs.chain()), range(1, 41))
    bpy.context.scene.render.fps, bpy.context.scene.frame_end = fps, 40
    export = bpy.ops.export_scene.fbx if suffix == ".fbx" else bpy.ops.export_scene.gltf
    export(filepath=str(tmp_path / f"take{suffix}"))
    (rate, base, start, end), curves = loaded(tmp_path / f"take{suffix}")
    assert (rate, base, end - start) == (fps, 1, 39)
    frames = np.array(max(curves.values(), key=len))[:, 0]
    assert frames == pytest.approx(np.arange(start, end + 1), abs=1e-3)


def test_scripts_in_a_blend_do_not_run(tmp_path, monkeypatch):
    proof = tmp_path / "ran"
    script = bpy.data.texts.new("start.py")
    script.write(f"open({str(proof)!r}, 'w').close()")
    script.use_module = True
    files.save(path := tmp_path / "take.blend")
    monkeypatch.setattr(bpy.context.preferences.filepaths, "use_scripts_auto_execute", True)
    files.load(path)
    assert not proof.exists()
    bpy.ops.wm.open_mainfile(filepath=str(path), use_scripts=True)
    assert proof.exists()


def test_rows_after_the_declared_frames_are_left_out(capture):
    clean = loaded(path := capture())
    path.write_text(path.read_text() + "2 1 40\n" + "1 " * 9 + "\nend\n")
    assert loaded(path) == clean
    assert files.load(path) == ["The BVH's rows from line 59 on are not frames"]


@pytest.mark.parametrize(("channels", "note"), [("", "past its 9"), (" Xscale Yscale", "xscale")])
def test_columns_that_blender_does_not_read_get_a_note(batch, capture, report, channels, note):
    clean = loaded(path := capture())
    head, rows = path.read_text().split("0.00833\n")
    head = head.replace("Yrotation\n    End", f"Yrotation{channels}\n    End")
    path.write_text(head + "0.00833\n" + rows.replace("\n", " 1 nan\n"))
    assert loaded(path) == clean
    assert batch(path) == 0
    assert note in report()["actions"][0]["notes"][0]


@pytest.mark.parametrize("line", ["Frame Time: 0\n", "Frame Time:\n", "Frame Time: not set\n", ""])
def test_no_frame_time_keeps_every_frame(capture, line):
    _, curves = loaded(path := capture())
    path.write_text(path.read_text().replace("Frame Time: 0.00833\n", line))
    assert loaded(path) == ((24, 1, 1, 40), curves)
    assert "24 fps" in files.load(path)[0]


@pytest.mark.parametrize("name", ["{12-AB}", "Arm {1}", "Arm{"])
def test_a_joints_name_may_have_braces(capture, name):
    path = capture()
    path.write_text(path.read_text().replace("Arm", name))
    files.load(path)
    assert bpy.context.object.data.bones.keys() == ["Hips", name.replace(" ", "_")]


@pytest.mark.parametrize("up", files.UP_AXES)
def test_the_up_axis_becomes_z(batch, capture, up):
    offset = np.eye(3)["XYZ".index(up[-1])] * (-1 if "-" in up else 1)
    path = capture()
    path.write_text(path.read_text().replace("0 1 0\n", "{} {} {}\n".format(*offset)))
    assert batch(path, f"--up={up}") == 0
    obj = bpy.context.object
    head = obj.matrix_world @ obj.data.bones["Arm"].head_local
    assert head[:] == pytest.approx((0, 0, 1), abs=1e-5)


@pytest.mark.parametrize(
    ("name", "encoding"), [("左ひじ", "shift_jis"), ("Tête", "cp1252"), ("Arm", "utf-16")]
)
def test_another_encoding_must_be_named(batch, capture, capsys, name, encoding):
    path = capture()
    path.write_text(path.read_text().replace("Arm", name), encoding=encoding)
    assert batch(path) == 1
    assert "--encoding" in capsys.readouterr().err
    assert batch(path, "--encoding", encoding) == 0
    assert bpy.context.object.data.bones.keys() == ["Hips", name]


def ascii_fbx(element):
    def spelled(value, kind):
        if kind == "S":
            return '"{}"'.format("::".join(value.decode().split("\0\1")[::-1]))
        if kind.islower():
            return f"*{len(value)} {{\na: {','.join(map(str, value))}\n}}"
        return {"R": '""', "B": "T", "C": "T"}.get(kind, str(value))

    values = ", ".join(map(spelled, element.props, element.props_type.decode()))
    inner = "".join(map(ascii_fbx, element.elems))
    block = f" {{\n{inner}}}" if inner or not values else ""
    return f"{element.id.decode()}: {values}{block}\n"


@pytest.mark.parametrize("line_end", ["\n", "\r"])
def test_an_ascii_fbx_plays_like_the_binary_one(batch, report, tmp_path, capsys, line_end):
    from io_scene_fbx.parse_fbx import parse

    def tips():
        (obj,), scene = files.armatures(), bpy.context.scene
        scene.frame_set(scene.frame_start + 17)
        return np.array([obj.matrix_world @ bone.head for bone in obj.pose.bones])

    rigs.animate(rigs.armature(rigs.chain()), range(1, 41))
    bpy.context.scene.render.fps, bpy.context.scene.frame_end = 60, 40
    bpy.ops.export_scene.fbx(filepath=(binary := str(tmp_path / "binary.fbx")))
    text = "".join(map(ascii_fbx, parse(binary)[0].elems))
    (tmp_path / "take.fbx").write_text("; FBX 7.4.0 project file\n" + text, newline=line_end)
    if bpy.app.version < (4, 5):
        assert batch("take.fbx") == 1
        assert "before 4.5" in capsys.readouterr().err
        return
    files.load(binary)
    expected = tips()
    assert batch("take.fbx", "--tolerance", 0.01) == 0
    assert (report()["fps"], report()["actions"][0]["samples"]) == (60, 40)
    assert tips() == pytest.approx(expected, abs=2e-3)
