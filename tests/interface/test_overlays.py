"""The figures behind the overlays. `tests/window` looks at the drawing."""

import bpy
import laps
import numpy as np
import pytest
import rigs
from extracting import extract, poses_of
from playback import go_to, rig_size
from strides import capture

from keypose.state import key_poses, skeletons
from keypose.state.clips import clip_of, source_of
from keypose.ui.columns import Columns, runs


def played(obj, frames):
    found = []
    for frame in frames:
        bpy.context.scene.frame_set(int(frame))
        world = obj.matrix_world
        found.append({b.name: (world @ b.head, world @ b.tail) for b in obj.pose.bones})
    return np.array([[pose[bone.name] for bone in obj.data.bones] for pose in found])


@pytest.mark.parametrize("constrained", [False, True])
def test_ghosts_stand_where_blender_plays_them(constrained):
    obj = rigs.armature(rigs.chain())
    rigs.animate(obj)
    obj.location, obj.scale = (1, 2, 3), (2, 2, 2)
    if constrained:
        obj.pose.bones["Lower"].constraints.new("LIMIT_ROTATION").use_limit_x = True
    between = np.array([13.0, 27.0])
    source = played(obj, between)
    extract(tolerance=5)
    assert skeletons.is_ready(obj) != constrained
    if constrained:
        bpy.ops.keypose.calculate_ghosts()
    keys = np.array(poses_of(obj))
    onion_skin = skeletons.onion_skin.at(obj, clip_of(obj), keys)
    np.testing.assert_allclose(onion_skin, played(obj, keys), atol=1e-4)
    ghost = skeletons.source_ghost.at(obj, source_of(obj), between)
    np.testing.assert_allclose(ghost, source, atol=1e-4)

    obj.location.x += 1
    bpy.context.view_layer.update()
    moved = skeletons.onion_skin.at(obj, clip_of(obj), keys)
    assert moved is None if constrained else np.allclose(moved, played(obj, keys), atol=1e-4)


@pytest.mark.parametrize(("left", "right", "column"), [(0, 100_000, 123), (100_000, 0, 876)])
def test_one_frame_in_a_hundred_thousand_keeps_its_column(left, right, column):
    columns, frames = Columns(left, right, 1000), np.arange(100_000.0)
    starts, stops = runs(columns.near(frames[[12_345]], 0.5) > 0)
    assert (starts.tolist(), stops.tolist()) == ([column], [column + 1])
    assert np.flatnonzero(columns.peaks(frames, 1.0 * (frames == 12_345))).tolist() == [column]


@pytest.mark.parametrize("output", ["REDUCE", "LAYERS"])
def test_a_key_that_a_script_inserts_shows_after_a_frame_change(output):
    obj = rigs.animate(rigs.armature(rigs.chain()))
    extract(output=output)
    before = key_poses.frames(clip_of(obj))
    bpy.context.scene.frame_set(5)
    assert key_poses.frames(clip_of(obj)) is before, "playing alone must not cost a new reading"
    for frame in (7.5, 9.5):
        obj.pose.bones["Upper"].keyframe_insert("location", frame=frame)
        bpy.context.scene.frame_set(6)
        assert frame in key_poses.frames(clip_of(obj))


@pytest.mark.parametrize("root", [False, True])
@pytest.mark.parametrize("ik", [False, True])
def test_the_source_ghost_is_not_carried_along_by_root_motion(root, ik):
    obj, frames = capture(root=root, ik=ik), np.array([10.0, 60.0])
    before = laps.played(obj, frames) * rig_size(obj) / 100
    bpy.ops.keypose.extract(root_motion="EXTRACT")
    go_to(40)
    bpy.ops.keypose.calculate_ghosts()
    ghost = skeletons.source_ghost.at(obj, source_of(obj), frames)
    assert np.allclose(np.sort(ghost, 1), np.sort(before, 1), atol=1e-4)  # in any order of bones


def test_a_frame_change_never_reads_what_a_script_has_just_deleted():
    """The graph still points at such blocks, and reading them would crash Blender."""
    obj = rigs.animate(rigs.armature(rigs.chain()))
    extract()
    for _ in range(20):
        others = [rigs.animate(rigs.armature(rigs.chain()), [1, 2]) for _ in range(3)]
        bpy.context.scene.frame_set(5)
        before = key_poses.frames(clip_of(obj)).tolist()
        actions = [each.animation_data.action for each in others]
        for block in (*others, *actions):
            block.update_tag()
        bpy.data.batch_remove([*others, *actions])
        litter = [b"\x7f" * size for size in range(500, 3000, 8) for _ in range(4)]
        bpy.context.scene.frame_set(6)
        del litter
        assert key_poses.frames(clip_of(obj)).tolist() == before
