"""Both formats as Godot plays them. All files go through one project, which is imported once."""

from typing import NamedTuple

import bpy
import gaits
import numpy as np
import pytest
import rigs
import strides
from extracting import extract
from fbx_players import in_blender, points
from godot_player import Job, play_in_godot
from models import skin
from playback import Recording
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("suffix", [".glb", ".fbx"])]

LAPS = 10
JUMP = np.arange(222, 355)  # of the sample motion
DRIVEN = ["driven_run", "driven_jump", "driven_loop", "turning_loop", "resampled"]


class Clip(NamedTuple):
    """What Blender plays, and the job for the file that was written of it."""

    recording: Recording
    vertices: np.ndarray
    job: Job


def turning_run(start=(0, 0, 0), heading=0):
    """Three times the walk's pace, along an arc of 108 degrees."""
    obj = strides.capture()
    hips, frames = obj.pose.bones["Hips"], strides.FRAMES
    turns = Rotation.from_rotvec(np.outer(frames / frames[-1], (0, 0, np.radians(108))))
    turns = Rotation.from_euler("z", heading, degrees=True) * turns
    steps = np.diff(gaits.hips(frames / 25), axis=0, prepend=0) * (3, 3, 1)
    axes = np.array(hips.bone.matrix_local.to_3x3())
    rigs.key(hips, "location", frames, (start + np.cumsum(turns.apply(steps), 0)) @ axes)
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


def resampled(path):
    """The run at another rate, on the frames that both rates have."""
    obj = turning_run()
    skin(obj)
    extract(root_motion="EXTRACT")
    return exported(obj, path, strides.FRAMES[::5], "root", frame_rate=10)


def driven_run(path):
    obj = turning_run()
    skin(obj)
    extract(root_motion="EXTRACT")
    return exported(obj, path, strides.FRAMES, "root")


def from_origin(path):
    """A run that starts askew and away from the origin."""
    obj = turning_run(start=(2, 1, 0), heading=57)
    skin(obj)
    extract(root_motion="EXTRACT", from_origin=True)
    return exported(obj, path, strides.FRAMES, "root")


def half_metres(path):
    bpy.context.scene.unit_settings.scale_length = 0.5
    return driven_run(path)


def driven_jump(path):
    """From a BVH file, whose armature has no root bone and whose hips have other axes."""
    obj = rigs.figure(update_scene_fps=True)
    skin(obj)
    extract(root_motion="EXTRACT", frame_start=JUMP[0], frame_end=JUMP[-1])
    return exported(obj, path, JUMP, "root")


def laps(path, root_motion, root="", **options):
    obj = strides.capture()
    obj.animation_data.action.name = "Walk"
    skin(obj)
    cycle = extract(loop=True, root_motion=root_motion, **options).course
    frames = np.arange(cycle.start, cycle.start + LAPS * (cycle.end - cycle.start) + 1)
    return exported(obj, path, frames, root, loop_suffix=True)


def loop(path):
    return laps(path, "IN_PLACE")


def driven_loop(path):
    return laps(path, "EXTRACT", "root")


def turning_loop(path):
    return laps(path, "EXTRACT", "root", keep_turn=True)


@pytest.fixture(scope="module")
def clips(registered, tmp_path_factory):
    folder, by_name = tmp_path_factory.mktemp("godot"), {}
    runs = run, resampled, driven_run, from_origin, half_metres
    for make in (*runs, driven_jump, loop, driven_loop, turning_loop):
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
    starts = {(key, "start"): job._replace(root="", seconds=[0]) for key, job in jobs.items()}
    by_key = play_in_godot(host_python, jobs | starts)
    # A clip that starts at the origin must get there with the body left where Godot puts it.
    return {
        key: by_key[key]
        if "from_origin" in key
        else placed(by_key[key], by_key[key, "start"], job.root)
        for key, job in jobs.items()
    }


def placed(driven, start, root):
    """As if the body had been put where the file's root starts. Godot only hands on its changes."""
    if not root:
        return driven
    at_rest, at_start = driven.matrices[root][0], start.matrices[root][0]
    turn = np.linalg.solve(at_rest[:3], at_start[:3])
    shift = at_start[3] - at_rest[3] @ turn

    def moved(matrices):
        return matrices @ turn + np.outer((0, 0, 0, 1), shift)

    return driven._replace(
        matrices={name: moved(matrices) for name, matrices in driven.matrices.items()},
        vertices={name: vertices @ turn + shift for name, vertices in driven.vertices.items()},
        body=moved(driven.body),
    )


@pytest.mark.parametrize("name", ["run", "loop", *DRIVEN])
def test_bones_and_skin_keep_the_tolerance(clips, played, name, suffix):
    recording, vertices, _ = clips[name]
    in_godot = played[name, suffix]
    assert np.linalg.norm(points(in_godot, recording) - recording.points, axis=-1).max() <= 1
    pairs = zip(in_godot.vertices["Body"], vertices, strict=True)
    gaps = [KDTree(godots).query(blenders)[0].max() for godots, blenders in pairs]
    assert max(gaps) <= recording.size / 100


@pytest.mark.parametrize("name", ["loop", "driven_loop"])
def test_godot_knows_a_loop_by_its_suffix(clips, played, name, suffix):
    lap = clips[name].job.seconds[-1] / LAPS
    assert played[name, suffix].animations == {"Walk": [pytest.approx(lap), True]}


@pytest.mark.parametrize("name", [*DRIVEN, "from_origin"])
def test_the_root_carries_an_upright_body_to_where_the_hips_go(clips, played, name, suffix):
    recording, body = clips[name].recording, played[name, suffix].body
    assert body[:, 2] == pytest.approx(np.tile((0, 0, 1), (len(body), 1)), abs=1e-3)
    assert np.abs(body[:, 3, 2]).max() <= recording.size / 100

    hips = recording.points[:, recording.bones.index("Hips"), 0, :2] * recording.size / 100
    assert np.linalg.norm(hips[-1] - hips[0]) > recording.size / 4
    gaps = np.linalg.norm(body[:, 3, :2] - hips, axis=1) * 100 / recording.size
    assert gaps[[0, -1]].max() <= 1
    assert gaps.max() <= 6  # the root's path is smoother than the hips'


def test_the_body_turns_with_the_run(played, suffix):
    x, y, _ = played["driven_run", suffix].body[:, 0].T
    headings = np.degrees(np.unwrap(np.arctan2(y, x)))
    assert headings[-1] - headings[0] == pytest.approx(108, abs=1)


def test_the_track_has_the_path_that_the_manual_gives(played, suffix):
    assert played["driven_run", suffix].track == "Rig/Skeleton3D:root"


def test_the_scenes_unit_arrives_as_metres(played, suffix):
    whole, halved = (played[name, suffix] for name in ("driven_run", "half_metres"))
    assert halved.body[:, 3] == pytest.approx(whole.body[:, 3] / 2, abs=1e-3)
    assert halved.vertices["Body"] == pytest.approx(whole.vertices["Body"] / 2, abs=1e-3)
