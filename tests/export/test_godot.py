"""Both formats as Godot plays them. All files go through one project, which is imported once."""

from typing import NamedTuple

import bpy
import gaits
import numpy as np
import pytest
import rigs
import strides
from fbx_players import in_blender, points
from godot_player import Job, play_in_godot
from models import skin
from playback import Recording
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("suffix", [".glb", ".fbx"])]


class Clip(NamedTuple):
    """What Blender plays, and the job for the file that was written of it."""

    recording: Recording
    vertices: np.ndarray
    job: Job


def turning_run():
    """Three times the walk's pace, along an arc of 108 degrees."""
    obj = strides.capture()
    hips, frames = obj.pose.bones["Hips"], strides.FRAMES
    turns = Rotation.from_rotvec(np.outer(frames / frames[-1], (0, 0, np.radians(108))))
    steps = np.diff(gaits.hips(frames / 25), axis=0, prepend=0) * (3, 3, 1)
    axes = np.array(hips.bone.matrix_local.to_3x3())
    rigs.key(hips, "location", frames, np.cumsum(turns.apply(steps), 0) @ axes)
    rigs.rotate(hips, frames, Rotation.from_rotvec(turns.as_rotvec() @ axes))
    return obj


def exported(obj, path, frames, root="", **settings):
    for suffix, export in (
        (".glb", bpy.ops.keypose.export_gltf),
        (".fbx", bpy.ops.keypose.export_fbx),
    ):
        assert export(filepath=str(path.with_suffix(suffix)), **settings) == {"FINISHED"}
    fps = bpy.context.scene.render.fps
    job = Job(path, (frames - frames[0]) / fps, settings.get("frame_rate", fps), root=root)
    return Clip(Recording(obj, frames, halfway=False), in_blender(frames).vertices["Body"], job)


def run(path):
    obj = turning_run()
    skin(obj)
    return exported(obj, path, strides.FRAMES)


@pytest.fixture(scope="module")
def clips(registered, tmp_path_factory):
    folder, by_name = tmp_path_factory.mktemp("godot"), {}
    for make in (run,):
        bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
        by_name[make.__name__] = make(folder / make.__name__)
    return by_name


@pytest.fixture(scope="module")
def played(clips, host_python):
    jobs = {
        (name, suffix): clip.job._replace(path=clip.job.path.with_suffix(suffix))
        for name, clip in clips.items()
        for suffix in (".glb", ".fbx")
    }
    return play_in_godot(host_python, jobs)


@pytest.mark.parametrize("name", ["run"])
def test_bones_and_skin_keep_the_tolerance(clips, played, name, suffix):
    recording, vertices, _ = clips[name]
    in_godot = played[name, suffix]
    assert np.linalg.norm(points(in_godot, recording) - recording.points, axis=-1).max() <= 1
    pairs = zip(in_godot.vertices["Body"], vertices, strict=True)
    assert (
        max(KDTree(ours).query(blenders)[0].max() for ours, blenders in pairs)
        <= recording.size / 100
    )
