"""Finding an animator's keys again, and the plateaus of planted controls."""

import numpy as np
import pytest
from baking import bake, f1_score
from craft import Source, slopes
from extracting import keeps_promise
from playback import curves_of, keyed_frames, keys_of
from rigs import animate, armature, chain, constrain, key, rotate
from scipy.spatial.transform import Rotation

from keypose.core.fit.plateaus import plateaus
from keypose.core.options import Options
from keypose.core.stages.prepare import prepare
from keypose.core.steps import finish
from keypose.scene import extraction

KEYS = {
    "Root": [1, 13, 30, 47, 60],
    "Upper": [1, 13, 21, 30, 47, 60],
    "Lower": [1, 9, 13, 30, 33, 47, 60],
    "Tip": [1, 13, 30, 40, 47, 60],
}
STEP_KEYS = [1, 10, 22, 28, 34, 48, 60]
PLANTED = [(10, 22), (34, 48)]


def hand_keyed(mode="QUATERNION", interpolation="BEZIER", flat=False):
    obj, rng = armature(chain(), mode=mode), np.random.default_rng(0)
    for name, frames in KEYS.items():
        turns = Rotation.from_rotvec(rng.uniform(-0.5, 0.5, (len(frames), 3)))
        rotate(obj.pose.bones[name], frames, turns, interpolation)
    places = rng.uniform(-0.5, 0.5, (len(KEYS["Root"]), 3))
    key(obj.pose.bones["Root"], "location", KEYS["Root"], places, interpolation)
    for point in (p for curve in curves_of(obj) for p in curve.keyframe_points) if flat else ():
        point.handle_left_type = point.handle_right_type = "FREE"
        point.handle_left.y = point.handle_right.y = point.co.y
    return obj


def stepping():
    """A baked leg whose IK control is planted twice, and turns during the second time."""
    bones = chain(("Hips", "Thigh", "Shin")) | {"Control": (None, (0, 0, 2), (0, 0.3, 2))}
    obj = armature(bones, mode="XYZ")
    constrain(obj.pose.bones["Shin"], "IK", target=obj, subtarget="Control", chain_count=2)
    animate(obj, swing=0.1, travel=0.05, bones=["Hips"])
    control = obj.pose.bones["Control"]
    places = [(-5, 0, -5), (-2, 1, -3), (-2, 1, -3), (0, 0, -6), (2, 1, -3), (2, 1, -3), (5, 0, -5)]
    key(control, "location", STEP_KEYS, np.divide(places, 10), "BEZIER")
    key(
        control, "rotation_euler", STEP_KEYS, np.outer([4, 0, 0, 3, 0, 5, 1], [0.1, 0, 0]), "BEZIER"
    )
    bake(obj)
    return obj


def prepared(obj, **settings):
    options = Options(**settings)
    return finish(prepare(finish(extraction.read(obj, options)), options))


def keys_by_channel(motion):
    """Each channel's bone, and the frames of its keys."""
    for joint, keyed in zip(motion.joints, motion.spline_keys, strict=True):
        yield motion.rig.names[joint], motion.times[keyed].tolist()


@pytest.mark.parametrize("baked", [True, False])
@pytest.mark.parametrize(
    "style",
    [{}, {"mode": "XYZ"}, {"flat": True}, {"interpolation": "LINEAR"}],
    ids=["quaternions", "eulers", "C1", "linear"],
)
def test_the_keys_of_a_spline_are_found(style, baked):
    obj = hand_keyed(**style)
    if baked:
        bake(obj)
    for bone, frames in keys_by_channel(prepared(obj).motion):
        assert frames == KEYS[bone]


def test_most_keys_are_found_in_normalised_quaternions():
    obj, frames = hand_keyed(), range(1, 61)
    for bone in obj.pose.bones:
        path = bone.path_from_id("rotation_quaternion")
        values = np.array(
            [[*map(c.evaluate, frames)] for c in curves_of(obj) if c.data_path == path]
        )
        key(bone, "rotation_quaternion", frames, (values / np.linalg.norm(values, axis=0)).T)
    scores = [f1_score(found, KEYS[bone]) for bone, found in keys_by_channel(prepared(obj).motion)]
    assert np.mean(scores) > 0.8


def test_a_spline_keeps_the_lengths_of_its_quaternions():
    obj = hand_keyed()
    source = finish(extraction.read(obj, Options()))
    lengths = np.linalg.norm(source.values[source.quaternions(np.arange(len(source.free)))], axis=0)
    assert lengths.min() < 0.98
    assert np.allclose(prepared(obj).motion.values, source.values, atol=1e-6)


def frames_of(obj, bone):
    return keyed_frames([curve for curve in curves_of(obj) if bone in curve.data_path]).tolist()


@pytest.mark.parametrize("degrees", [240, 270])
def test_a_wide_turn_between_two_keys_needs_no_more(degrees):
    obj, frames = hand_keyed(), KEYS["Root"]
    halves = np.radians([0, 10, 10 + degrees, 30 + degrees, 40 + degrees]) / 2
    turns = np.column_stack([np.cos(halves), np.outer(np.sin(halves), [0.6, 0, 0.8])])
    key(obj.pose.bones["Tip"], "rotation_quaternion", frames, turns, "BEZIER")
    bake(obj)
    keeps_promise(obj)
    assert frames_of(obj, "Tip") == frames


@pytest.mark.parametrize(("tolerance", "stays"), [(1, True), (5, False)])
def test_only_a_loose_tolerance_drops_an_animators_slight_key(tolerance, stays):
    obj, frames = hand_keyed(mode="XYZ"), KEYS["Tip"]
    angles = np.outer([0, 0.1, 0.2, 0.26, 0.3, 0.4], [1, 1, 1])
    key(obj.pose.bones["Tip"], "rotation_euler", frames, angles, "BEZIER")
    bake(obj)
    keeps_promise(obj, tolerance=tolerance)
    assert (40 in frames_of(obj, "Tip")) == stays


def test_a_quick_start_adds_no_keys_to_the_rest_of_a_closed_spline():
    obj, frames = armature(chain(), mode="XYZ"), [1, 4, 30, 90]
    for bone in obj.pose.bones:
        key(bone, "rotation_euler", frames, np.outer([1, 1.4, 0.5, 1], [1, 0.5, -0.5]), "BEZIER")
    bake(obj)
    keeps_promise(obj)
    assert [frame for frame in keyed_frames(curves_of(obj)) if frame >= 4] == frames[1:]


def test_the_keys_follow_a_part_of_the_motion():
    motion = prepared(hand_keyed()).motion
    channels = np.flatnonzero(motion.joints == motion.rig.names.index("Tip"))
    part = motion.during(slice(20, 45)).branch(np.arange(len(motion.rig)), channels)
    assert [*keys_by_channel(part)] == [("Tip", [30, 40])] * 4


def test_a_capture_or_an_altered_motion_has_no_spline_keys():
    obj = hand_keyed()
    bake(obj)
    assert prepared(obj, denoise=True).motion.spline_keys is None
    animate(obj)
    assert prepared(obj).motion.spline_keys is None


@pytest.mark.parametrize("pace", [2, 8, 15, 30])
def test_filtered_motion_is_no_spline(pace):
    assert prepared(animate(armature(chain()), range(1, 241), pace=pace)).motion.spline_keys is None


@pytest.mark.parametrize("mode", ["QUATERNION", "XYZ"])
@pytest.mark.parametrize("speed", [0.02, 0.05, 0.15, 0.4])
def test_a_smooth_wave_is_no_spline(mode, speed):
    obj, frames = armature(chain(), mode=mode), np.arange(1, 241)
    for phase, bone in enumerate(obj.pose.bones):
        angles = 0.5 * np.sin(speed * frames + phase)
        rotate(bone, frames, Rotation.from_rotvec(np.outer(angles, [1, 0, 0])))
    assert prepared(obj).motion.spline_keys is None


def plateaus_of(obj):
    """{(bone, component, first frame, last frame)}"""
    ready = prepared(obj)
    motion = ready.motion
    moving = np.flatnonzero(np.ptp(motion.values, axis=1) > 0)
    return {
        (
            motion.rig.names[motion.joints[moving[i]]],
            motion.components[moving[i]],
            *motion.times[rows],
        )
        for i, *rows in plateaus(motion, moving, ready.sensitivities)
    }


def test_a_planted_control_has_plateaus():
    locations = {("Control", axis, *span) for axis in range(3) for span in PLANTED}
    assert plateaus_of(stepping()) == locations | {("Control", 3, *PLANTED[0])}


def test_a_rig_without_controls_has_no_plateaus():
    obj = stepping()
    shin = obj.pose.bones["Shin"]
    shin.constraints.remove(shin.constraints[0])
    assert not plateaus_of(obj)


@pytest.mark.parametrize("mode", ["QUATERNION", "XYZ"])
def test_unbaking_gives_the_animators_keys(mode):
    obj = hand_keyed(mode)
    source = Source(obj, tips=())
    keys, frames = source.keys(), keyed_frames(curves_of(obj))
    bake(obj)
    keeps_promise(obj)
    assert source.keys() <= 1.25 * keys
    assert f1_score(keyed_frames(curves_of(obj)), frames) >= 0.85


def test_a_planted_control_is_flat_with_a_key_at_each_end():
    obj = stepping()
    keeps_promise(obj)
    path = obj.pose.bones["Control"].path_from_id("location")
    for curve in (curve for curve in curves_of(obj) if curve.data_path == path):
        frames = keys_of(curve)[:, 0].tolist()
        for first, last in PLANTED:
            assert {first, last} <= set(frames)
            assert np.ptp([*map(curve.evaluate, np.arange(first, last, 0.5))]) < 1e-6
            assert abs(slopes(curve)[1, frames.index(first)]) < 1e-6
