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
        ("HIERARCHY", "# exported\nHIERARCHY"),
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
        (r"\n$", " 1", "Line 58 has 10 values instead of 9"),
        (r"\S+\n$", "nan", '"nan" is not a finite number, for "Arm" on frame 40'),
        (r"\S+\n$", "1,5", '"1,5" is not a finite number'),
        ("3 Zrotation Xrotation", "2 Zrotation", 'all three rotation channels of "Arm"'),
        ("CHANNELS 3", "CHANELS 3", '"CHANELS" is out of place'),
        pytest.param(r"\n$", "\n0" * 600_000, "600,040 frames", id="too long"),
        ("Xposition", "Xscale", "unknown channel"),
        ("0.00833", "0", "frame time"),
        ("Frame Time.*\n", "", "Frame Time"),
        ("}\nMOTION", "MOTION", "not complete"),
        ("    OFFSET 0 1 0\n", "", 'Line 8: "CHANNELS" is out of place'),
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
