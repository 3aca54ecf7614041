"""The generated clip, as Blender plays it, obeys the physics that it claims to."""

import bpy
import numpy as np
import pytest
from sample_motion import FPS, GRAVITY, SKELETON, write_sample


@pytest.fixture(scope="module")
def heads(tmp_path_factory):
    """World positions (frames, 3) by bone name."""
    path = tmp_path_factory.mktemp("sample") / "sample.bvh"
    write_sample(path)
    bpy.ops.import_anim.bvh(filepath=str(path))
    rig = bpy.context.object
    first, last = map(int, rig.animation_data.action.frame_range)
    frames = []
    for frame in range(first, last + 1):
        bpy.context.scene.frame_set(frame)
        frames.append([rig.matrix_world @ bone.head for bone in rig.pose.bones])
    return dict(zip(rig.pose.bones.keys(), np.swapaxes(frames, 0, 1), strict=True))


@pytest.mark.parametrize("toe", ["LeftToe", "RightToe"])
def test_feet_stay_on_the_floor_without_sliding(heads, toe):
    height = heads[toe][:, 2] - heads[toe][0, 2]
    down = height < 1e-4
    slide = np.linalg.norm(np.diff(heads[toe], axis=0), axis=1)[down[1:] & down[:-1]]
    assert height.min() > -0.005
    assert down.mean() > 0.5
    assert slide.max() < 1e-3


def test_the_body_falls_freely_in_two_leaps(heads):
    airborne = np.minimum(heads["LeftToe"][:, 2], heads["RightToe"][:, 2]) > 0.15
    centre = sum(heads[joint] * mass for joint, (_, _, mass) in SKELETON.items())
    acceleration = np.diff(centre, 2, axis=0)[airborne[1:-1]] * FPS**2
    assert np.count_nonzero(np.diff(airborne)) == 4
    assert np.abs(acceleration - (0, 0, -GRAVITY)).max() < 0.2


def test_the_body_turns_once_backwards(heads):
    _, back, up = (heads["Neck"] - heads["Hips"]).T
    lean = np.unwrap(np.arctan2(back, up))
    assert np.degrees(lean[-1] - lean[0]) == pytest.approx(360, abs=2)
