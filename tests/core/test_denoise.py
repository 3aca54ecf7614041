"""Cleaning a motion whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from quick_moves import MOVES, add_turn, quick_move, swaying
from scipy.signal import butter, filtfilt
from skeletons import moving

from keypose.core.body.posing import with_channels
from keypose.core.math import rotations
from keypose.core.math.smoothing import whittaker
from keypose.core.model.kinematics import Kinematics, heads_and_tails
from keypose.core.model.unwrap import unwrapped
from keypose.core.options import Options
from keypose.core.pipeline import study
from keypose.core.stages.prepare import prepare
from keypose.core.steps import finish


def cleaned(motion, **options):
    return finish(prepare(motion, Options(denoise=True, **options)))


def gaps(motion, truth):
    """(J, 2, T) in percent of rig size."""
    first, second = (
        heads_and_tails(Kinematics(each.rig).of(each).world, each.rig.tails)
        for each in (motion, truth)
    )
    return 100 * np.linalg.norm(first - second, axis=2)


def turned(motion, vectors):
    """With the bones turned by (3, bones, T) rotation vectors in degrees."""
    [(mode, joints, channels)] = motion.rotations()
    given, values = motion.rotation_values(joints, channels, motion.values), motion.values.copy()
    turns = rotations.exp(np.radians(vectors) / 2)
    turns = rotations.multiply(rotations.to_quaternion(mode, given), turns)
    values[channels[channels >= 0]] = rotations.from_quaternion(mode, turns, given)[channels >= 0]
    return replace(motion, values=values)


def jitter(motion, seed=0):
    return np.random.default_rng(seed).normal(size=(3, 7, len(motion.times)))


def listed(prepared):
    return [(each.kind, each.name, each.start, each.end) for each in prepared.repairs]


def test_the_banded_solve_equals_dense_least_squares():
    rng = np.random.default_rng(0)
    values, weights, stiffness = rng.random((2, 20)), rng.random((2, 20)), rng.random((2, 18))
    steps, bends = (np.diff(np.eye(20), order, 0) for order in (1, 2))
    for row, found in enumerate(whittaker(values, weights, stiffness, 0.3)):
        matrix = np.diag(weights[row]) + bends.T * stiffness[row] @ bends + 0.3 * steps.T @ steps
        np.testing.assert_allclose(matrix @ found, weights[row] * values[row])


@pytest.mark.parametrize("mode", ["QUATERNION", "ZXY", "AXIS_ANGLE"])
@pytest.mark.parametrize("degrees", [30, 180])
@pytest.mark.parametrize("length", [1, 2, 3])
def test_a_spike_goes_without_a_trace(make_motion, mode, degrees, length):
    truth = make_motion(mode)
    spike = 0 * jitter(truth)
    spike[0, 2, 50 : 50 + length] = degrees
    found = cleaned(turned(truth, spike))
    assert listed(found) == [("SPIKE", "Joint3", 50, 49 + length)]
    assert gaps(found.motion, truth).max() < 0.3
    assert np.abs(np.diff(found.motion.values)).max() < 1


def test_it_beats_every_butterworth_filter_on_spiky_jitter(make_motion):
    truth = make_motion(frames=300)
    noise = jitter(truth)
    noise[1] += 30 * (np.random.default_rng(1).random(noise.shape[1:]) < 1 / 200)
    noisy = unwrapped(turned(truth, noise))
    filtered = []
    for cutoff in np.geomspace(0.05, 0.9, 12):
        values = filtfilt(*butter(2, cutoff), noisy.values).astype(np.float32)
        filtered.append(gaps(replace(noisy, values=values), truth))
    errors = gaps(cleaned(noisy).motion, truth)
    # This motion is evenly smooth, which suits such a filter better than any capture does.
    assert errors.mean() < min(map(np.mean, filtered))
    assert errors.max() < min(map(np.max, filtered)) / 1.5


@pytest.mark.parametrize("noise", [0, 1])
def test_a_punch_keeps_its_peak_acceleration(make_motion, noise):
    motion = make_motion("XYZ")
    channel = np.flatnonzero(motion.joints == 4)[0]
    motion.values[channel] = np.radians(np.interp(motion.times, [54, 60], [0, 120]))
    peaks = []
    for seed in range(5):
        noisy = motion.values.copy()
        noisy[3:] += np.radians(noise * jitter(motion, seed).reshape(21, -1))
        found = cleaned(replace(motion, values=noisy))
        assert not found.repairs
        peaks.append(-np.degrees(np.diff(found.motion.values[channel], 2))[59])
    assert np.mean(peaks) > 0.8 * 20


def test_a_gap_follows_the_joints_that_move_alike(make_motion):
    def worst(linked):
        truth = make_motion("XYZ", frames=400)
        lost, values = np.flatnonzero(truth.joints == 4), truth.values.copy()
        if linked:
            truth.values[truth.joints == 6] = values[truth.joints == 6] = values[lost]
        values[lost, 200:220] = values[lost, 199:200]
        missing = dict.fromkeys(lost.tolist(), truth.times[200:220])
        found = cleaned(replace(truth, values=values, missing=missing))
        assert listed(found) == [("GAP", "Joint4", 200, 219)]
        return gaps(found.motion, truth).max()

    assert worst(linked=True) < worst(linked=False) / 2


def test_a_frozen_tracker_is_a_gap(make_motion):
    truth = make_motion()
    values = truth.values.copy()
    values[truth.joints == 2, 40:45] = values[truth.joints == 2, 39:40]
    found = cleaned(replace(truth, values=values))
    assert listed(found) == [("GAP", "Joint2", 40, 44)]
    assert gaps(found.motion, truth).max() < 0.5


@pytest.mark.parametrize("tolerance", [0.2, 1])
def test_a_clean_clip_stays_within_the_tolerance(make_motion, tolerance):
    motion = make_motion()
    tremble = 0.05 * jitter(motion)
    tremble[..., 60:70] *= 10
    motion = turned(motion, tremble)
    assert 0 < gaps(cleaned(motion, tolerance=tolerance).motion, motion).max() <= tolerance


def test_strength_sets_how_smooth_it_is(make_motion):
    noisy = unwrapped(turned(make_motion(), jitter(make_motion())))
    found = [cleaned(noisy, denoise_strength=each).motion.values for each in (0, 1, 4)]
    np.testing.assert_allclose(found[0], noisy.values, atol=1e-6)
    none, usual, strong = (np.abs(np.diff(values, 3)).mean() for values in found)
    assert strong < usual < none / 5


@pytest.mark.parametrize("frames", [1, 2, 7, 8, 9, 10, 17])
def test_short_clips(make_motion, frames):
    truth = make_motion().during(slice(frames))
    assert gaps(cleaned(turned(truth, jitter(truth))).motion, truth).max() < 4


@pytest.mark.parametrize("length", [1, 2, 3])
def test_mending_a_flipped_knee_does_not_throw_the_foot_out(length):
    truth = moving({"Hips": np.zeros((60, 3))}, 30)
    thigh, shin, foot = (truth.rig.names.index(f"{name}.L") for name in ("Thigh", "Shin", "Foot"))
    truth = with_channels(truth, [thigh, shin], [])
    bend = 0.4 + 0.2 * np.sin(truth.times / 3)
    truth.values[3], truth.values[6] = -bend, 2 * bend
    values = truth.values.copy()
    # The knee bends the wrong way, and then the thigh twists round. The ankle hardly moves.
    values[[3, 6], 30] *= -1
    values[5, 31 : 31 + length] = np.pi
    raw = replace(truth, values=values)
    assert gaps(raw, truth)[foot, 0].max() < 5
    assert gaps(cleaned(raw).motion, truth).max() < 0.5


@pytest.mark.parametrize(
    ("noise", "tolerance", "suits"), [(1, 0.1, True), (0.02, 3, True), (0.02, 0.005, False)]
)
def test_the_slider_cleans_again_only_if_that_changes_the_motion(
    make_motion, noise, tolerance, suits
):
    motion = turned(make_motion(), noise * jitter(make_motion()))
    analysis = finish(study(motion, Options(denoise=True)))
    assert analysis.suits(Options(denoise=True, tolerance=tolerance)) == suits
    again = cleaned(motion, tolerance=tolerance).motion
    assert np.array_equal(again.values, analysis.motion.values) == suits


@pytest.mark.parametrize("rate", [24, 30, 60])
@pytest.mark.parametrize("duration", [0.07, 0.1, 0.14])
@pytest.mark.parametrize("name", MOVES)
def test_a_quick_move_that_recurs_or_is_shared_stays(name, duration, rate):
    for delay in (0, 0.015):
        truth = quick_move(name, rate, duration, delay)
        assert gaps(cleaned(truth).motion, truth).max() < 1


@pytest.mark.parametrize("rate", [24, 30, 60])
@pytest.mark.parametrize("name", ["peck", "tap"])
def test_quick_moves_are_not_smoothed_away_with_the_jitter(name, rate):
    truth = quick_move(name, rate, 0.1)
    values = truth.values.copy()
    values[3:] += np.radians(np.random.default_rng(0).normal(0, 0.5, values[3:].shape))
    noisy = replace(truth, values=values)
    errors = gaps(cleaned(noisy).motion, truth)
    assert errors.max() < 1.6
    assert errors.mean() < 0.6 * gaps(noisy, truth).mean()


def pulses(motion, starts, length=1):
    return np.isin(motion.times, np.add.outer(starts, range(length)))


@pytest.mark.parametrize("length", [1, 2, 3])
@pytest.mark.parametrize("whole_rotation", [False, True])
@pytest.mark.parametrize(
    ("bones", "starts"), [(["Neck"], [12, 31, 60, 72]), (["Chest", "Neck", "Head"], [40])]
)
def test_moves_that_were_keyed_without_easing_stay(bones, starts, whole_rotation, length):
    truth = swaying(24)
    for bone in bones:
        add_turn(truth, bone, (20, 0, 0), pulses(truth, starts, length))
    truth = replace(truth, free=truth.free & (whole_rotation | (truth.components == 3)))
    assert not cleaned(truth).repairs


def test_a_recurring_hop_stays():
    truth = swaying(24)
    truth.values[2] += 0.08 * pulses(truth, [12, 31, 60], 2)
    assert not cleaned(truth).repairs


GLITCHES = {
    "every way": [(30, 0, 0), (0, 25, 0), (0, 0, -30), (-20, 20, 0), (15, 0, 25)],
    "on a hinge": [(30, 0, 0), (-25, 0, 0), (28, 0, 0), (-30, 0, 0), (26, 0, 0)],
    "two alike": [(30, 0, 0)] * 2,
    "marker flips": [(0, 0, 180)] * 5,
    "marker swaps": [(70, 0, 0)] * 5,
}


@pytest.mark.parametrize("rate", [24, 30, 60])
@pytest.mark.parametrize("length", [1, 2, 3])
@pytest.mark.parametrize("name", GLITCHES)
def test_several_glitches_on_one_joint_are_mended(name, length, rate):
    truth, raw = swaying(rate), swaying(rate)
    for start, degrees in zip([9, 22, 40, 53, 71], GLITCHES[name], strict=False):
        add_turn(raw, "Forearm.L", degrees, pulses(raw, [start], length))
    result = cleaned(raw)
    assert len(result.repairs) == len(GLITCHES[name])
    assert gaps(result.motion, truth).max() < 0.3


def test_three_equal_spikes_of_one_sample_are_mended():
    truth, raw = swaying(30), swaying(30)
    add_turn(raw, "Arm.L", (30, 0, 0), pulses(raw, [20, 45, 80]))
    assert gaps(cleaned(raw).motion, truth).max() < 0.3


def test_a_glitch_that_recurs_all_over_the_body_is_mended():
    truth, raw = swaying(30), swaying(30)
    for number, bone in enumerate(("Head", "Hand.L", "Hand.R", "Foot.L", "Foot.R", "Arm.L")):
        add_turn(raw, bone, (0, 30, 0), pulses(raw, 4 * number + np.array([9, 40, 72]), 2))
    assert gaps(cleaned(raw).motion, truth).max() < 0.3


def test_a_recurring_spike_that_is_too_brief_for_a_body_is_mended():
    truth, raw = swaying(120), swaying(120)
    add_turn(raw, "Arm.L", (10, 0, 0), pulses(raw, [50, 120, 200, 310]))
    assert gaps(cleaned(raw).motion, truth).max() < 0.3


def test_a_glitch_that_the_next_joint_undoes_is_mended():
    truth, raw = swaying(30), swaying(30)
    for bone, degrees in (("Thigh.L", -20), ("Shin.L", 40), ("Foot.L", -20)):
        add_turn(raw, bone, (degrees, 0, 0), pulses(raw, [40], 2))
    assert gaps(cleaned(raw).motion, truth).max() < 0.3


@pytest.mark.parametrize("length", [1, 2])
@pytest.mark.parametrize("seed", range(5))
def test_a_bad_frame_of_the_whole_body_is_mended(seed, length):
    truth, raw, rng = swaying(30), swaying(30), np.random.default_rng(seed)
    for bone in raw.rig.names[1:]:
        add_turn(raw, bone, rng.normal(0, 12, 3), pulses(raw, [40], length))
    assert gaps(cleaned(raw).motion, truth).max() < 0.5
