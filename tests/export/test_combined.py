"""The combined files of one batch run, whose clips must play as in their own files."""

import json
from pathlib import Path

import bpy
import numpy as np
import pytest
from fbx_players import ufbx_player
from godot_player import Job, play_in_godot
from models import skin
from sample_motion import write_sample

from keypose.cli import main as cli
from keypose.formats.gltf import Container
from keypose.scene import files, results
from keypose.scene.actions import clips
from keypose.scene.export.stretching import unstretched_parents

LAUNCH = ["-b", "--factory-startup", "--python", str(Path(__file__).parents[2] / "batch.py"), "--"]
CLIPS = {"a/walk": "a_walk-loop", "b/walk": "b_walk", "hop": "hop"}  # by result, the animation
SECONDS = [0, 0.2, 0.45]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """Only one clip has root motion, and the character has an action called as another."""
    folder = tmp_path_factory.mktemp("combined")
    write_sample(folder / "sample.bvh")
    header, motion = (folder / "sample.bvh").read_text().split("MOTION\n")
    _, frame_time, *rows = motion.splitlines()
    for name, span in {"a/walk": (70, 160), "b/walk": (20, 60), "hop": (250, 300)}.items():
        path, part = folder / f"in/{name}.bvh", rows[slice(*span)]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join([f"{header}MOTION", f"Frames: {len(part)}", frame_time, *part]))
    files.load(folder / "in/hop.bvh")
    skin(bpy.data.objects["hop"]).parent = None  # so that root motion needs a new bone
    files.save(folder / "character.blend")
    (folder / "clips.toml").write_text('["a/*"]\nloop = true\nroot_motion = "extract"\n')
    words = [folder / "in", "--onto", folder / "character.blend", "--out", folder / "out"]
    words += [
        "--settings",
        folder / "clips.toml",
        "--combine",
        "hero",
        "--loop-suffix",
        "--all-actions",
    ]
    assert cli.main([*map(str, words), "--format", "glb,fbx"], "batch", LAUNCH) == 0
    return folder / "out"


def own_name(out, result):
    """Of the clip's animation in its own files."""
    return json.loads((out / f"{result}.json").read_text())["actions"][0]["glb"]["animation"]


def test_the_gltf_is_valid_and_each_animation_sets_the_same_properties(out, play):
    tree = Container((out / "hero.glb").read_bytes()).tree
    assert [animation["name"] for animation in tree["animations"]] == [
        "a_walk-loop",
        "hop (original)",
        "b_walk",
        "hop",
    ]
    assert len(tree["meshes"]) == 1
    targets = [[channel["target"] for channel in a["channels"]] for a in tree["animations"]]
    assert targets == targets[:1] * 4
    for result, name in CLIPS.items():
        combined = play(out / "hero.glb", SECONDS, name, everyVertex=True)
        alone = play(out / f"{result}.glb", SECONDS, own_name(out, result), everyVertex=True)
        assert np.allclose(combined["vertices"]["Body"], alone["vertices"]["Body"], atol=1e-4)


def test_ufbx_plays_each_take_as_in_its_own_file(out, host_python):
    play, frames, curve_counts = ufbx_player(host_python), [0, 5, 11], set()
    for result, name in CLIPS.items():
        combined = play(out / "hero.fbx", name, frames)
        alone = play(out / f"{result}.fbx", own_name(out, result), frames)
        assert combined.facts["takes"][name] == alone.facts["takes"][own_name(out, result)]
        assert np.allclose(combined.vertices["Body"], alone.vertices["Body"], atol=1e-4)
        curve_counts.add(len(combined.facts["curves"]))
    assert len(curve_counts) == 1


@pytest.mark.slow
def test_godot_plays_each_clip_as_in_its_own_file(out, host_python):
    jobs = {}
    for suffix in (".glb", ".fbx"):
        for result, name in CLIPS.items():
            animation = name.removesuffix("-loop")
            own = own_name(out, result).removesuffix("-loop").replace(".", "_")
            jobs[result, suffix, "hero"] = Job(out / f"hero{suffix}", SECONDS, 60, animation)
            jobs[result, suffix, "own"] = Job(out / f"{result}{suffix}", SECONDS, 60, own)
    played = play_in_godot(host_python, jobs)
    for result, suffix, _ in jobs:
        combined, alone = played[result, suffix, "hero"], played[result, suffix, "own"]
        animation = jobs[result, suffix, "hero"].animation
        assert (
            combined.animations[animation]
            == alone.animations[jobs[result, suffix, "own"].animation]
        )
        assert combined.animations[animation][1] == (result == "a/walk")
        assert "root" in combined.matrices
        assert np.allclose(combined.vertices["Body"], alone.vertices["Body"], atol=1e-3)


def test_the_blend_has_the_mesh_once_and_each_result_with_its_source(out):
    def poses(path, action):
        files.load(path)
        [rig], [clip] = files.armatures(), clips(bpy.data.actions[action])
        rig.animation_data.action = clip.action  # as a user would choose it
        assert results.is_result(clip)
        assert not results.is_edited(clip)
        matrices = []
        for frame in (results.span(clip)[0], results.span(clip)[1] - 3):
            bpy.context.scene.frame_set(int(frame))
            matrices += [np.array(rig.matrix_world @ bone.matrix) for bone in rig.pose.bones]
        return matrices

    for result, name in {"a/walk": "a_walk", "b/walk": "b_walk", "hop": "hop"}.items():
        [entry] = json.loads((out / f"{result}.json").read_text())["actions"]
        alone = poses(out / f"{result}.blend", entry["name"])
        assert np.allclose(poses(out / "hero.blend", name), alone, atol=1e-5)
        [clip] = clips(bpy.data.actions[name])
        assert results.source_of(clip).action.name == f"{name} (source)"
    assert len(bpy.data.meshes) == 1
    assert len(bpy.data.actions) == 7
    assert "hop (original)" in bpy.data.actions
    assert not any(action.library for action in bpy.data.actions)
    assert not bpy.data.libraries


def test_a_stretching_bone_has_no_children_in_a_shared_file(tmp_path):
    """Whether it stretches in this clip or not, since it may in another."""
    write_sample(tmp_path / "sample.bvh")
    files.load(tmp_path / "sample.bvh")
    [rig] = files.armatures()
    bone = next(b for b in rig.pose.bones if b.parent and len(b.children_recursive) > 1)
    bone.constraints.new("STRETCH_TO")
    bone.children[0].bone.inherit_scale = "NONE"
    owners = [rig, *rig.pose.bones]
    parents = [-1, *(owners.index(b.parent or rig) for b in rig.pose.bones)]
    expected = [parents[p] if p > 0 and owners[p] == bone else p for p in parents]
    assert unstretched_parents(owners, parents).tolist() == expected != parents
