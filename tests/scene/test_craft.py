"""Key poses that an animator would choose, on curves that an animator would draw."""

import numpy as np
import pytest
from craft import Source
from extracting import curve_of, extract
from motions import wander
from playback import ROUNDING, Recording, curves_of
from rigs import animate, armature, chain, figure, humanoid, key, rotate
from scipy.spatial.transform import Rotation

pytestmark = pytest.mark.slow

FRAMES = np.arange(1, 73)
ROTATIONS = {"ZXY": "rotation_euler", "QUATERNION": "rotation_quaternion"}


def dancer(mode, constrained=False):
    obj = animate(armature(humanoid(), mode=mode), FRAMES, swing=0.35, pace=6)
    if constrained:
        follow = obj.pose.bones["Head"].constraints.new("COPY_ROTATION")
        follow.target, follow.subtarget, follow.influence = obj, "Hips", 0.5
    return obj


def assert_craft(obj, **options):
    source, recording = Source(obj), Recording(obj, halfway=False)
    report = extract(**options)
    assert len(source.extremes) >= 8
    assert source.extremes_keyed() >= 0.9 or options.get("tolerance", 1) > 1
    assert source.quaternion_length() <= 0.02
    assert source.added_reversals() <= 0.01
    assert source.broken_tangents() <= 0.1
    assert source.sloping_peaks() == 0
    mains = [pose.frame for pose in report.main_poses]
    assert mains == source.whole_body_frames()
    assert 2 < len(mains) < len(source.frames) / 3
    assert recording.errors().table[np.isin(recording.frames, mains)].max() <= 10 * ROUNDING


@pytest.mark.parametrize("constrained", [False, True], ids=["plain", "constrained"])
@pytest.mark.parametrize("breakdowns", ["DETAILS", "LIMBS"])
@pytest.mark.parametrize("mode", ["ZXY", "QUATERNION"])
@pytest.mark.parametrize("tolerance", [0.25, 1, 5])
def test_a_dance(tolerance, mode, breakdowns, constrained):
    assert_craft(dancer(mode, constrained), tolerance=tolerance, breakdowns=breakdowns)


@pytest.mark.parametrize("breakdowns", ["DETAILS", "LIMBS"])
@pytest.mark.parametrize("mode", ["NATIVE", "QUATERNION"])
def test_a_walk_a_jump_and_a_backflip(mode, breakdowns):
    assert_craft(figure(rotate_mode=mode, update_scene_fps=True), breakdowns=breakdowns)


@pytest.mark.parametrize("mode", ["ZXY", "QUATERNION"])
def test_a_busy_limb_costs_the_others_nothing(mode):
    counts = []
    for shake in (0, 0.15):
        obj = dancer(mode)
        turns = wander(np.random.default_rng(1), len(FRAMES), shake, pace=1)
        rotate(obj.pose.bones["Hand.L"], FRAMES, Rotation.from_rotvec(turns))
        source = Source(obj)
        extract(breakdowns="LIMBS")
        tips = "Hand.R", "Foot.L", "Foot.R"
        hand = len(curve_of(obj.pose.bones["Hand.L"], ROTATIONS[mode], 1).keyframe_points)
        counts.append([hand, *(len(source.limb_frames(tip)) for tip in tips)])
    calm, busy = np.array(counts)
    assert busy[0] > 1.5 * calm[0]
    assert (busy[1:] <= calm[1:] + 1).all()


def test_the_measures_see_bad_curves():
    obj = armature(chain())
    bone, angles = obj.pose.bones["Upper"], 0.5 * np.sin(2 * np.pi * (FRAMES - 1) / 72)
    rotate(bone, FRAMES, Rotation.from_rotvec(np.outer(angles, (1, 0, 0))))
    source = Source(obj, tips=["Tip", "Upper"])
    assert [extreme.first < 19 < extreme.last for extreme in source.extremes].count(True) == 1
    assert source.extremes_keyed() == 1
    assert source.added_reversals() == 0

    frames = [1, 10, 19, 30, 40, 72]
    values = [(1.1, x, 0, 0) for x in (0, 0.2, 0, 0.2, -0.2, 0)]
    key(bone, "rotation_quaternion", frames, values, "BEZIER")
    points = curve_of(bone, "rotation_quaternion", 1).keyframe_points
    points[1].handle_left_type = "FREE"
    points[2].handle_left_type = points[2].handle_right_type = "ALIGNED"
    points[2].handle_left, points[2].handle_right = (18, -0.01), (20, 0.01)
    assert len(curves_of(obj)) == 4
    assert source.extremes_keyed() == 0.5
    assert source.quaternion_length() > 0.1
    assert source.added_reversals() == 0.5
    assert source.broken_tangents() == 1 / 8
    assert source.sloping_peaks() == 0.5
