"""The main poses of subjects that have no limbs."""

import numpy as np
import pytest
import rigs
import things
from playback import curves_of
from scipy.interpolate import CubicHermiteSpline

import keypose

FRAMES = np.arange(1, 122)
SWING = (1 - np.cos((FRAMES - 1) * np.pi / 30)) / 2  # turns on 31, 61 and 91


def cube():
    obj = things.cube()
    obj.animation_data_clear()
    rigs.key(obj, "location", FRAMES, np.outer(SWING, (2, 0, 1)))
    return obj


def camera():
    obj = things.camera()
    obj.animation_data_clear()
    obj.data.animation_data_clear()
    rigs.key(obj, "rotation_euler", FRAMES, np.outer(SWING, (0, 0, 0.6)))
    return obj


def face():
    obj = things.face()
    for curve in list(curves_of(obj.data.shape_keys)):
        rigs.add_curve(obj.data.shape_keys, curve.data_path, 0, FRAMES, SWING)
    return obj


@pytest.mark.parametrize("make", [cube, camera, face])
def test_a_swing_has_a_main_pose_on_each_turn_and_no_other(make):
    frames = [pose.frame for pose in keypose.extract(make()).main_poses]
    assert frames == pytest.approx([1, 31, 61, 91, 121], abs=1)


def test_a_baked_spline_has_its_main_poses_where_most_curves_were_keyed():
    obj = things.cube()
    obj.animation_data_clear()
    poses, swings = np.array([1, 31, 61, 91, 121]), np.array([0, 1, 0, 1, 0])
    keys = {
        "location": (poses, 2 * swings),
        "scale": (poses, 1 + swings),
        "rotation_euler": (np.array([1, 16, 46, 76, 106, 121]), [0, 2, -2, 2, -2, 0]),
    }
    for path, (frames, values) in keys.items():
        baked = CubicHermiteSpline(frames, values, np.zeros(len(frames)))(FRAMES)
        rigs.key(obj, path, FRAMES, np.outer(baked, (1, 1, 1)))
    assert [pose.frame for pose in keypose.extract(obj).main_poses] == poses.tolist()
