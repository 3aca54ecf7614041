"""Pins, ranges, bone subsets and noisy capture."""

import bpy
import numpy as np
import pytest
from extracting import (
    contents,
    curve_of,
    extract,
    keeps_promise,
    poses_of,
    reduces,
    refuses,
    whole_body_frames,
)
from playback import ROUNDING, Recording, assert_promise, curves_of, keyed_frames
from rigs import add_noise, animate, armature, chain, flip_signs, humanoid, rotate
from scipy.spatial.transform import Rotation

EXACT = 10 * ROUNDING
TARGETS = [{}, {"target": "COUNT", "count": 7}, {"method": "SUMMARY", "count": 7}]


def select(obj, names):
    for bone in obj.pose.bones:
        (bone if bpy.app.version >= (5, 0) else bone.bone).select = bone.name in names


def curves_for(obj, names):
    return [curve for curve in curves_of(obj) if curve.data_path.split('"')[1] in names]


def outside(obj, start, end):
    """A recording of whole and half frames up to the start, and from the end on."""
    frames = np.arange(-5, 100, 0.5)
    return Recording(obj, frames[(frames <= start) | (frames >= end)], halfway=False)


@pytest.mark.slow
@pytest.mark.parametrize("options", TARGETS, ids=str)
@pytest.mark.parametrize("pins", [[23], [1, 17, 18, 60], [30.5]], ids=str)
def test_a_pin_is_a_key_pose_with_the_exact_source_pose(limb, pins, options):
    pinned = Recording(limb, pins, halfway=False)
    extract(pins=",".join(map(str, pins)), **options)
    assert set(pins) <= set(poses_of(limb))
    assert len(poses_of(limb)) == options.get("count", len(poses_of(limb)))
    assert pinned.errors().worst < EXACT


@pytest.mark.slow
def test_the_promise_holds_around_pins(person):
    source = Recording(person)
    free, pinned = extract(), extract(pins="20, 21,64")
    assert_promise(source, pinned.key_frames)
    assert len(pinned.keyed_frames) <= len(free.keyed_frames) + 3


def test_pins_may_be_negative_and_marked():
    animate(armature(chain()), range(-30, 30))
    assert {-12, 0} <= set(extract(pins="0,-12", output="MARK").key_frames)


@pytest.mark.slow
@pytest.mark.parametrize("options", [*TARGETS, {"output": "MARK"}], ids=str)
def test_nothing_outside_a_range_moves(person, options):
    rest = outside(person, 20, 70)
    extract(frame_start=20, frame_end=70, **options)
    assert rest.errors().worst < EXACT
    frames = np.array(poses_of(person))
    assert frames[(frames <= 20) | (frames >= 70)].tolist() == [*range(1, 21), *range(70, 91)]
    if "count" in options:
        assert ((frames >= 20) & (frames <= 70)).sum() == 7


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "frames"),
    [
        ({"frame_start": 20, "frame_end": 70}, range(20, 71)),
        ({"frame_start": 40}, range(40, 91)),
        ({"frame_end": 40}, range(1, 41)),
        ({"frame_start": 0, "frame_end": 500}, range(1, 91)),
    ],
    ids=str,
)
def test_the_promise_holds_inside_a_range(person, options, frames):
    reduces(person, frames, **options)
    assert len(np.intersect1d(poses_of(person), frames)) < len(frames) / 2


def test_a_range_may_end_at_frame_zero():
    obj = animate(armature(chain()), range(-50, 20))
    reduces(obj, range(-50, 1), frame_end=0)
    assert poses_of(obj)[-20:] == list(range(20))


def test_a_range_of_one_frame(limb):
    source = Recording(limb)
    extract(frame_start=30, frame_end=30)
    assert source.errors().worst < EXACT


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["QUATERNION", "AXIS_ANGLE", "XYZ", "ZXY"])
def test_the_joins_do_not_spin_after_a_full_turn(mode):
    obj = armature(chain(), mode=mode)
    turns = Rotation.from_rotvec(np.arange(90)[:, None] * (0.1, 0.01, 0))
    rotate(obj.pose.bones["Root"], range(1, 91), turns)
    rest, joins = outside(obj, 10, 75), [Recording(obj, range(at - 2, at + 3)) for at in (10, 75)]
    reduces(obj, range(10, 76), frame_start=10, frame_end=75)
    assert rest.errors().worst < EXACT
    assert max(join.overshoot([]) for join in joins) < 2


@pytest.mark.parametrize("flipped", [False, True])
def test_a_range_is_refitted_from_the_source_and_edits_elsewhere_stay(limb, flipped):
    if flipped:
        flip_signs(limb)
    part = Recording(limb, range(25, 46))
    extract(tolerance=5)
    points = curve_of(limb.pose.bones["Root"], "location").keyframe_points
    points[0].co_ui.y += 0.5
    rest = outside(limb, 24, 46)
    report = extract(frame_start=25, frame_end=45, tolerance=0.2)
    assert rest.errors().worst < EXACT
    assert_promise(part, report.key_frames, 0.2)


@pytest.mark.slow
def test_two_ranges_one_after_the_other(person):
    source = Recording(person)
    extract(frame_end=45)
    first = [frame for frame in poses_of(person) if frame <= 45]
    extract(frame_start=45)
    assert poses_of(person)[: len(first)] == first
    assert len(poses_of(person)) < 30
    assert_promise(source, whole_body_frames(person))


def test_only_selected_bones_get_new_keys(limb):
    select(limb, ["Upper", "Tip"])
    others = contents(curves_for(limb, ["Root", "Lower"]))
    report = reduces(limb, selected_only=True)
    assert contents(curves_for(limb, ["Root", "Lower"])) == others
    assert keyed_frames(curves_for(limb, ["Upper", "Tip"])).tolist() == report.keyed_frames


def test_an_empty_selection_is_refused(limb):
    select(limb, [])
    refuses("selected", selected_only=True)


@pytest.mark.slow
def test_fingers_and_body_each_have_their_own_key_poses():
    obj = armature(humanoid(fingers=True))
    body = list(humanoid())
    fingers = [bone.name for bone in obj.pose.bones if bone.name not in body]
    animate(obj, pace=15, bones=body)
    animate(obj, pace=3, swing=0.5, bones=fingers)
    source = Recording(obj)
    select(obj, body)
    body_frames = extract(selected_only=True).key_frames
    kept = contents(curves_for(obj, body))
    select(obj, fingers)
    finger_frames = extract(selected_only=True, breakdowns="NONE").key_frames
    assert contents(curves_for(obj, body)) == kept
    assert keyed_frames(curves_for(obj, fingers)).tolist() == finger_frames
    assert len(body_frames) < len(finger_frames) < 30
    assert_promise(source, finger_frames)


def test_a_subset_keeps_the_edits_to_other_bones(limb):
    extract()
    curve_of(limb.pose.bones["Root"], "location").keyframe_points[1].co_ui.y += 0.5
    others = contents(curves_for(limb, ["Root", "Upper", "Lower"]))
    select(limb, ["Tip"])
    report = extract(selected_only=True)
    assert contents(curves_for(limb, ["Root", "Upper", "Lower"])) == others
    assert len(report.keyed_frames) < 30  # the edit is no error to chase


def test_pins_a_range_and_a_subset_together(limb):
    select(limb, ["Upper"])
    rest = outside(limb, 10, 50)
    report = keeps_promise(limb, frame_start=10, frame_end=50, pins="33", selected_only=True)
    assert {10, 33, 50} <= set(report.key_frames)
    assert rest.errors().worst < EXACT


@pytest.mark.slow
def test_denoising_saves_keys_and_comes_closer_to_the_clean_motion():
    obj = animate(armature(humanoid(), mode="XYZ"), range(400), pace=20)
    clean = Recording(obj, halfway=False)
    add_noise(obj, 0.01)
    raw, raw_error = extract(), clean.errors().mean
    smoothed, smoothed_error = extract(denoise=True), clean.errors().mean
    assert len(smoothed.keyed_frames) < len(raw.keyed_frames) / 2
    assert smoothed_error < raw_error
