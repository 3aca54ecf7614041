"""Finding and closing cycles, and tracks, on motions whose cycle is known."""

from dataclasses import replace

import gaits
import numpy as np
import pytest
from motions import wander
from preparing import place_of, prepared, turning
from scipy.spatial.transform import Rotation
from skeletons import moving, walk

from keypose.core import pipeline
from keypose.core.body.posing import rotation_of
from keypose.core.errors import KeyposeError
from keypose.core.filters.carry import with_spare_channels
from keypose.core.model.evaluator import kinematic_playback
from keypose.core.model.seam import continued
from keypose.core.options import Options
from keypose.core.steps import finish


@pytest.mark.parametrize(("rate", "fps"), [(15, 15), (30, 30), (120, 120), (120, 24)])
@pytest.mark.parametrize("jitter", [0, 0.01])
def test_a_cycle_is_one_stride_at_any_rate(rate, fps, jitter):
    cycles = prepared(walk(4, rate, fps, jitter=jitter), loop=True).course.cycles
    assert len(cycles) > 2
    for cycle in cycles[:3]:
        assert cycle.end - cycle.start == pytest.approx(gaits.CYCLE * rate, rel=0.015)
        assert cycle.stride == pytest.approx(gaits.STRIDE, rel=0.015)
        assert not cycle.is_lone


def test_two_strides_are_not_taken_for_one_even_if_they_close_better():
    motion = walk(5, 30)
    nod = 0.1 * np.sin(np.pi * motion.times / 36)
    course = prepared(turning(motion, "Chest", np.outer(nod, (1, 0, 0))), loop=True).course
    assert {cycle.end - cycle.start for cycle in course.cycles} <= {35, 36, 37}


def test_a_walk_has_a_stride_while_the_body_bends_ever_further():
    motion = walk(2.5, 30)
    bend = np.outer(motion.times, (0.007, 0, 0))
    course = prepared(turning(motion, "Chest", bend), loop=True).course
    assert course.end - course.start == pytest.approx(36, abs=1)


@pytest.mark.parametrize("rate", [20, 30, 60])
@pytest.mark.parametrize("missing", [1, 2])
@pytest.mark.parametrize("start", [0, 7])
def test_a_stride_that_lacks_its_last_frames_keeps_its_length(rate, missing, start):
    period = round(gaits.CYCLE * rate)
    clip = walk(3, rate).during(slice(start, start + period + 1 - missing))
    course = prepared(clip, loop=True).course
    assert course.end - course.start == period
    assert course.stride == pytest.approx(gaits.STRIDE, rel=0.02)


@pytest.mark.parametrize("missing", [1, 2])
def test_a_stride_that_holds_its_first_pose_and_lacks_frames_is_a_cycle(missing):
    stride = walk(3, 30)
    rows = np.append([0, 0, 0], np.arange(37 - missing))
    clip = replace(stride.during(slice(len(rows))), values=stride.values[:, rows])
    course = prepared(clip, loop=True).course
    assert (course.start, course.is_lone) == (0, False)
    assert course.end == pytest.approx(39, abs=2)


def test_three_quarters_of_a_stride_are_no_cycle():
    with pytest.raises(KeyposeError, match="Nothing repeats"):
        prepared(walk(3, 30).during(slice(27)), loop=True)


@pytest.mark.parametrize("start", range(0, 18, 3))
def test_a_loop_has_both_contact_poses_wherever_its_seam_is(start):
    options = Options(loop=True, cycle=0, frame_start=start, frame_end=start + 36, output="LAYERS")
    analysis = finish(pipeline.study(with_spare_channels(walk(3, 30)), options))
    report = finish(pipeline.reduce(analysis, options)).report
    landings = [contact.start for contact in report.contacts if contact.start > start]
    assert landings
    assert np.abs(np.subtract.outer(landings, report.key_frames)).min(1).max() <= 2


def test_nothing_repeats_in_a_random_motion():
    rng = np.random.default_rng(0)
    motion = moving({name: wander(rng, 200, 0.1) for name in ("Chest", "Shin.L", "Shin.R")}, 30)
    with pytest.raises(KeyposeError, match="Nothing repeats from frame 0 to 199"):
        prepared(motion, loop=True)
    assert prepared(motion, loop=True, cycle=0).seam


def test_one_kick_is_a_lone_cycle():
    frames = np.arange(90)
    kick = np.outer(np.exp(-(((frames - 45) / 10) ** 2)) + frames / 2000, (0, -0.5, 0.3))
    assert prepared(moving({"Shin.L": kick}, 30), loop=True).course.is_lone


def test_pose_and_speed_meet_and_a_bone_gives_half_of_its_gap():
    motion = walk(1.2, 60)
    shares = motion.times / 72
    angles = np.outer(np.sin(2 * np.pi * shares), (0.3, 0.1, 0)) + np.outer(
        shares**2, (0, 0.2, 0.1)
    )
    motion = turning(motion, "Neck", angles)
    found, neck = prepared(motion, loop=True, cycle=0), motion.rig.names.index("Neck")
    before = Rotation.from_euler("xyz", angles)
    after = Rotation.from_quat(np.roll(rotation_of(found.motion, neck).T, -1, 1))
    assert (after[0].inv() * after[-1]).magnitude() < 1e-6
    gap = (before[0].inv() * before[-1]).magnitude()
    assert (before.inv() * after).magnitude().max() < 0.51 * gap
    values = continued(found.motion, found.seam, 1).values[found.motion.joints == neck]
    jolts = np.linalg.norm(np.diff(values, 2), axis=0)
    assert jolts[0] <= jolts[1:-1].max()


def test_stairs_keep_climbing_and_in_place_they_do_not():
    motion = walk(3, 30, rise=0.3)
    motion.values[-1] += motion.times / 3000
    climbing, staying = (prepared(motion, loop=True, root_motion=m) for m in ("KEEP", "IN_PLACE"))
    steps = [np.diff(place_of(each.motion, 1)[[0, -1]], axis=0)[0] for each in (climbing, staying)]
    assert np.allclose(steps, [(0, -gaits.STRIDE, 0.3), (0, 0, 0)], atol=1e-4)


@pytest.mark.parametrize("fps", [24, 120])
def test_the_track_follows_a_bend_without_the_sway(fps):
    motion = walk(6, 120, fps)
    seconds = motion.times / 120
    sway, heading = np.sin(2 * np.pi * seconds / gaits.CYCLE), 0.1 * seconds
    track = 7.5 * np.c_[1 - np.cos(heading), -np.sin(heading)]
    motion.values[:2] = (track + 0.05 * sway[:, None] * np.c_[np.cos(heading), np.sin(heading)]).T
    motion = turning(motion, "Hips", np.outer(heading + 0.1 * sway, (0, 0, 1)))
    found = prepared(motion, root_motion="EXTRACT").motion
    assert np.allclose(kinematic_playback(found)[1:], kinematic_playback(motion)[1:], atol=1e-4)
    inner = slice(120, -120)
    assert np.abs(place_of(found, 0)[:, :2] - track)[inner].max() < 0.015
    assert np.abs(found.values[5] - heading)[inner].max() < 0.01
