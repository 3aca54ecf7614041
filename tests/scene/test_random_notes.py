"""Random edits in a row on random characters, then reopened, refitted and exported.

Each step is judged by what Blender played before it.
"""

import bpy
import numpy as np
import pytest
from characters import character
from dope_sheet import in_dope_sheet, move, paste
from extracting import action_contents, extract, reload
from playback import Recording, curves_of, go_to, keyed_frames, rig_size

from keypose.core.options import Options
from keypose.core.steps import finish
from keypose.scene import files, gltf

pytestmark = pytest.mark.slow

SEEDS = (6, 7, 20, 22, 24, 30, 37, 40, 44, 47, 52, 56)  # between them, every kind of edit
SAME = 0.15  # percent of rig size: layers blend, and their detail is sampled anew
TOLERANCE = 0.5


class Shot:
    def __init__(self, rig, rng):
        self.rig, self.rng, self.size = rig, rng, rig_size(rig)

    @property
    def bones(self):
        return [bone for bone in self.rig.pose.bones if bone.bone.use_deform]

    @property
    def poses(self):
        """The main poses of the hips, which go with the whole body."""
        curves = [curve for curve in curves_of(self.rig) if '"Hips"' in curve.data_path]
        keys = [key for curve in curves for key in curve.keyframe_points]
        return np.unique([key.co.x for key in keys if key.type != "BREAKDOWN"])

    @property
    def frames(self):
        return np.arange(np.ceil(self.poses[0]), np.floor(self.poses[-1]) + 1)

    def inner_pose(self):
        return float(self.rng.choice([pose for pose in self.poses[1:-1] if pose % 1 == 0]))

    def play(self, frames):
        """(frames, points, 3): the bones' heads and tails, and the other objects' origins."""
        others, places = [obj for obj in bpy.data.objects if obj != self.rig], []
        for frame in frames:
            go_to(float(frame))
            ends = [end for bone in self.bones for end in (bone.head, bone.tail)]
            origins = [obj.matrix_world.translation.copy() for obj in others]
            places.append([*(self.rig.matrix_world @ end for end in ends), *origins])
        return np.array(places) * 100 / self.size

    def assert_plays(self, frames, wanted, within=SAME):
        gaps = np.linalg.norm(self.play(frames) - wanted, axis=-1)
        row, point = np.unravel_index(gaps.argmax(), gaps.shape)
        assert gaps.max() <= within, f"point {point} is {gaps.max():.2f} % off on {frames[row]}"


def move_keys(shot):
    frames, pose, by = shot.frames, shot.inner_pose(), int(shot.rng.integers(1, 8))
    frames = frames[frames >= pose]
    before = shot.play(frames)
    move(shot.rig, by, pose)
    shot.assert_plays(frames + by, before)


def scale_keys(shot):
    frames, before = shot.frames, shot.play(shot.frames)
    for curve in curves_of(shot.rig):
        for key in curve.keyframe_points:
            for point in (key.co, key.handle_left, key.handle_right):
                point.x *= 2
    shot.assert_plays(frames * 2, before)


def move_some_bones(shot):
    frames, by = shot.frames, int(shot.rng.integers(1, 4))

    def turns(times):
        bone = shot.rig.pose.bones["Arm.R"]
        return np.array([go_to(float(time)) or np.array(bone.matrix_basis) for time in times])

    before = turns(frames)
    move(shot.rig, by, bone='"Arm.R"')
    assert np.abs(turns(frames + by) - before).max() < 2e-3


def duplicate(shot):
    frames, pose = shot.frames, shot.inner_pose()
    before = shot.play(frames)
    move(shot.rig, 5, pose + 0.01)
    paste(shot.rig, pose, pose, int(pose) + 5)
    later = frames >= pose
    shot.assert_plays(frames[later] + 5, before[later])


def paste_poses(shot):
    first, last = shot.inner_pose(), shot.poses[-1]
    frames, at = shot.frames[shot.frames >= first], keyed_frames(curves_of(shot.rig))[-1] // 1 + 10
    before = shot.play(frames)
    paste(shot.rig, first, last, at)
    shot.assert_plays(frames - first + at, before)


def trim(shot):
    first = shot.poses[1]
    frames = shot.frames[shot.frames >= first]
    before = shot.play(frames)
    in_dope_sheet(shot.rig, -np.inf, first - 0.01, bpy.ops.action.delete)
    shot.assert_plays(frames, before)


def insert_time(shot):
    pose, by = shot.inner_pose(), int(shot.rng.integers(1, 8))
    frames = shot.frames[shot.frames >= pose]
    before = shot.play(frames)
    bpy.ops.keypose.insert_time(frame=pose, frames=by)
    shot.assert_plays(frames + by, before)


def spread_over_range(shot):
    frames, pose = shot.frames, shot.inner_pose()
    until = min(pose + 6, frames[-1])
    beyond = frames[(frames <= pose - 5) | (frames >= until + 5)]
    before, bone = shot.play(beyond), shot.rig.pose.bones["Chest"]
    go_to(pose)
    turn = bone.matrix_basis.Rotation(0.2, 4, "Y")
    bone.matrix_basis = posed = bone.matrix_basis @ turn
    bpy.ops.keypose.spread_edit(frame=pose, until=until, falloff=5)
    shot.assert_plays(beyond, before)
    go_to(pose)
    assert np.abs(np.array(bone.matrix_basis) - posed).max() < 2e-3


def move_limb(shot):
    frame, bones, world = shot.inner_pose(), shot.rig.pose.bones, shot.rig.matrix_world
    go_to(frame)
    hand, shoulder = (world @ bones[name].head for name in ("Hand.L", "Arm.L"))
    offset = (shoulder - hand) * 0.1
    bpy.ops.keypose.move_limb(bone="Hand.L", frame=frame, offset=offset)
    go_to(frame)
    assert (world @ bones["Hand.L"].head - hand - offset).length * 100 / shot.size < SAME


def flatten(shot):
    if "keypose_detail" in shot.rig.animation_data.nla_tracks:
        frames, before = shot.frames, shot.play(shot.frames)
        bpy.ops.keypose.flatten(tolerance=TOLERANCE)
        shot.assert_plays(frames, before, TOLERANCE + SAME)


EDITS = [
    move_keys,
    scale_keys,
    move_some_bones,
    duplicate,
    paste_poses,
    trim,
    insert_time,
    spread_over_range,
    move_limb,
    flatten,
]


@pytest.mark.parametrize("seed", SEEDS)
def test_edits_in_a_row_survive_reopening_refits_and_export(seed, tmp_path):
    rng = np.random.default_rng([23, seed])
    parts = [part for part in ("prop", "held", "targets", "root") if rng.random() < 0.3]
    rig = character(rng, parts)
    sources = {action.name: action_contents(action) for action in bpy.data.actions}
    for obj in (obj for obj in bpy.data.objects if obj.animation_data):
        for key in (key for curve in curves_of(obj) for key in curve.keyframe_points):
            key.select_control_point = key.select_left_handle = key.select_right_handle = False
    output, scope = rng.choice(["REDUCE", "LAYERS"]), rng.choice(["ACTIVE", "SELECTED"])
    extract(output=output, scope=scope, tolerance=TOLERANCE)
    shot = Shot(rig, rng)
    edits = rng.choice(EDITS, 3, replace=False)
    # A bone with its own timing has no keys on the body's poses, so those are edited first.
    for edit in sorted(edits, key=lambda edit: edit is move_some_bones):
        print(parts, output, scope, edit.__name__, shot.poses)
        edit(shot)

    frames, edited = shot.frames, shot.play(shot.frames)
    shot.rig = reload(tmp_path)
    shot.assert_plays(frames, edited, 1e-3)

    # Each fit is within the tolerance of the edited source, and so two are within twice that.
    for output in rng.permutation(["REDUCE", "LAYERS"]):
        print("refit", output)
        extract(output=output, scope=scope, tolerance=TOLERANCE, keep_edits=True)
        shot.assert_plays(frames, edited, 2 * TOLERANCE + SAME)
    assert all(action_contents(bpy.data.actions[name]) == old for name, old in sources.items())

    def heads(rig):
        bones = [rig.pose.bones[name] for name in names]
        return np.array(
            [go_to(f) or [rig.matrix_world @ b.head for b in bones] for f in frames + shift]
        )

    names, shift = Recording(shot.rig, frames[:1], halfway=False).bones, 0
    played, start = heads(shot.rig), keyed_frames(curves_of(shot.rig))[0]
    finish(gltf.export(shot.rig, path := tmp_path / "shot.glb", Options(tolerance=TOLERANCE)))
    bpy.data.batch_remove([*bpy.data.objects, *bpy.data.actions])
    files.retie_context()
    bpy.ops.import_scene.gltf(filepath=str(path))
    [imported] = files.armatures()
    shift = keyed_frames(curves_of(imported))[0] - start
    gaps = np.linalg.norm(heads(imported) - played, axis=-1) * 100 / shot.size
    assert gaps.max() <= 2 * TOLERANCE + SAME
