"""Locking feet, on a walk whose steps are known."""

import json
from dataclasses import replace

import gaits
import numpy as np
import pytest
from skeletons import moving

from keypose.core.body.body import find_body
from keypose.core.body.chains import chains
from keypose.core.body.ik import EffectorTarget, end_of, solve_ik
from keypose.core.body.posing import rotation_of, set_rotation, with_channels
from keypose.core.body.slide import is_sliding
from keypose.core.filters.feet.lock import lock_feet
from keypose.core.filters.feet.lock_targets import (
    Foot,
    floor_levels,
    foot_correction,
    smoothed_in_air,
)
from keypose.core.math import rotations
from keypose.core.model.evaluator import kinematic_playback
from keypose.core.model.kinematics import heads_and_tails
from keypose.core.model.rest import rest_world
from keypose.core.model.seam import seam_of
from keypose.core.model.sensitivity import sensitivities
from keypose.core.model.unwrap import unwrapped
from keypose.core.steps import finish

RATE, DURATION = 60, 3.6
SECONDS = np.arange(round(DURATION * RATE) + 1) / RATE


def posed(hips, feet):
    """The biped on rotations, with (T, 3) paths in metres for its hips and each foot."""
    motion = moving({"Hips": hips}, RATE)
    rig, rest, targets = motion.rig, rest_world(motion.rig).repeat(len(hips), -1), []
    for leg in chains(rig, rest):
        if (name := rig.names[leg.end]).startswith("Foot"):
            place, orientation = end_of(leg, rig, rest)
            path = feet[name[-1]].T / rig.size
            targets.append(EffectorTarget(leg, place + path, orientation, np.ones(len(hips))))
    return finish(solve_ik(motion, targets))[0]


def walk(travel=1.0, rise=0.0):
    feet = {side: gaits.foot(SECONDS, phase, rise) for side, phase in gaits.PHASES.items()}
    motion = posed(gaits.hips(SECONDS, rise), feet)
    motion.values[1] *= travel
    return motion


def ends_of(motion):
    return heads_and_tails(kinematic_playback(motion), motion.rig.tails)


def stances(motion):
    """The (2, 3, n) head and tail of the foot in each true stance."""
    ends = ends_of(motion)
    return [
        ends[motion.rig.names.index(f"Foot.{side}")][..., (start < SECONDS) & (end > SECONDS)]
        for side, phase in gaits.PHASES.items()
        for start, end in gaits.stances(DURATION, phase) + np.array([0.04, -0.04])
        if end > start + 0.1
    ]


def worst_slide(motion):
    return max(np.linalg.norm(np.ptp(each, axis=-1), axis=1).min() for each in stances(motion))


@pytest.mark.parametrize("rise", [0, 0.3, -0.3])
@pytest.mark.parametrize("travel", [0.8, 1.25])
def test_steps_are_held_on_their_own_floors_without_a_knee_pop(travel, rise):
    raw = walk(travel, rise)
    motion, found = finish(lock_feet(raw))
    assert worst_slide(raw) > 0.03
    assert worst_slide(motion) < 1e-4
    assert len(found) == len(stances(raw))
    for before, after in zip(stances(raw), stances(motion), strict=True):
        assert after[:, 2] == pytest.approx(before[:, 2], abs=0.003)
    knees = [raw.rig.names.index(f"Shin.{side}") for side in "LR"]
    jolts = [np.abs(np.diff(ends_of(each)[knees, 0], 2)).max() for each in (raw, motion)]
    assert jolts[1] < 1.5 * jolts[0]


@pytest.mark.parametrize("travel", [0, 1.25])
def test_a_loop_stays_closed_and_is_planted_across_its_seam(travel):
    raw = walk(travel)
    seam = seam_of(raw, sensitivities(raw))
    motion, _ = finish(lock_feet(raw, seam))
    assert seam_of(motion, sensitivities(motion)).offsets == pytest.approx(seam.offsets, abs=1e-5)
    foot = ends_of(motion)[raw.rig.names.index("Foot.R"), 0]
    speeds = np.diff(foot)[:, [0, 1, -2, -1]] * RATE
    ground = gaits.STRIDE / gaits.CYCLE / raw.rig.size * (travel == 0)
    assert pytest.approx(np.tile((0, ground, 0), (4, 1)), abs=0.01) == speeds.T


def test_a_step_that_sinks_is_raised_to_the_floor():
    raw = walk()
    raw.values[2] -= 0.05 * np.exp(-(((SECONDS - 1.86) / 0.25) ** 4))
    floor = ends_of(walk())[1:, :, 2].min()
    assert ends_of(raw)[1:, :, 2].min() < floor - 0.02
    assert ends_of(finish(lock_feet(raw))[0])[1:, :, 2].min() > floor - 0.005


def test_pinned_hips_get_their_sway_back_even_if_the_figure_lies_on_its_back():
    sway = np.c_[0.1 * np.sin(4 * SECONDS), 0 * SECONDS, 0.03 * np.cos(5 * SECONDS) - 0.1]
    raw = posed(sway, dict.fromkeys("LR", 0 * sway))
    raw.values[:3] = 0
    still = raw.rig.still.copy()
    quarter = rotations.exp(np.array([[np.pi / 4], [0], [0]]))
    still[3:7, :1] = rotations.from_quaternion(raw.rig.modes[0], quarter, still[3:7, :1])
    motion, found = finish(lock_feet(replace(raw, rig=replace(raw.rig, still=still))))
    assert [(each.start, each.end) for each in found] == [(0, len(SECONDS) - 1)] * 2
    assert worst_slide(motion) < 1e-4
    hips = motion.values[:3].T
    assert hips - hips.mean(0) == pytest.approx(sway - sway.mean(0), abs=0.03)


def test_hops_that_never_come_to_rest_are_contacts():
    feet = {
        side: np.outer(0.3 * (1 + sign * np.cos(2 * np.pi * (SECONDS - 0.3) / 1.2)), (0, 0.5, 1))
        for side, sign in (("L", 1), ("R", -1))
    }
    motion = posed(np.tile((0, 0, -0.05), (len(SECONDS), 1)), feet)
    motion.values[0] += 0.08 * np.cos(2 * np.pi * SECONDS / 1.2)
    ends = ends_of(motion)
    found = finish(find_body(motion, ends)).contacts
    middles = [(each.start + each.end) / 2 / RATE for each in found]
    assert middles == pytest.approx(np.arange(0.3, DURATION, 0.6), abs=0.05)


def test_low_hops_on_one_foot_are_separate_contacts():
    from_top = np.minimum(np.abs(SECONDS - 1.2), np.abs(SECONDS - 2.4))
    hops = np.outer((0.11 - 9.81 / 2 * from_top**2).clip(0), (0, 0, 1))
    motion = posed(hops - (0, 0, 0.05), {"L": hops + np.array([0, 0, 0.3]), "R": hops})
    contacts = finish(find_body(motion, ends_of(motion))).contacts
    assert [motion.rig.names[contact.joint] for contact in contacts] == ["Foot.R"] * 3


def test_easing_is_the_least_squares_answer():
    rng = np.random.default_rng(0)
    changes, down = rng.normal(size=(2, 30)), np.arange(30) % 15 < 5
    bends = np.diff(np.eye(30), 2, axis=0) * (0.025 * 80) ** 2
    system = np.r_[np.eye(30)[~down][:, ~down], bends[:, ~down]]
    wanted = np.r_[changes.T[~down], -bends[:, down] @ changes.T[down]]
    found = smoothed_in_air(changes, down, 80)
    assert found[:, down] == pytest.approx(changes[:, down], abs=1e-6)
    assert (
        pytest.approx(np.linalg.lstsq(system, wanted, rcond=None)[0], abs=1e-6) == found[:, ~down].T
    )


def test_a_leg_at_gimbal_lock_is_locked_like_any_other():
    """Thighs that rest a quarter turn from where they walk."""
    raw = walk(1.25)
    raw.values[0] += 0.1 * SECONDS
    quarter = rotations.exp(np.array([[-np.pi / 4], [0], [0]]))
    rig = replace(raw.rig, offsets=raw.rig.offsets.copy(), modes=list(raw.rig.modes))
    awkward = replace(raw, rig=rig, values=raw.values.copy())
    for thigh in (rig.names.index(f"Thigh.{side}") for side in "LR"):
        rig.offsets[thigh, :3, :3], rig.modes[thigh] = [[1, 0, 0], [0, 0, -1], [0, 1, 0]], "YXZ"
        set_rotation(awkward, thigh, rotations.multiply(quarter, rotation_of(raw, thigh)))
    awkward = unwrapped(awkward)
    assert ends_of(awkward) == pytest.approx(ends_of(raw), abs=1e-4)
    expected = ends_of(finish(lock_feet(raw))[0])
    assert ends_of(finish(lock_feet(awkward))[0]) == pytest.approx(expected, abs=1e-3)


def test_a_toe_that_flaps_through_the_floor_does_not_move_the_floor():
    points = np.zeros((3, 3, 30))
    points[:, 1], points[:, 2] = [[0], [0.05], [0.15]], [[0.04], [0], [-0.12]]
    points[2, 2, 20:] = 0
    foot, seconds = Foot(points, [slice(0, 30)], False, False), np.arange(30) / RATE
    found = finish(foot_correction(foot, finish(floor_levels([foot], seconds))[0], seconds, RATE))
    assert np.abs(found.shift).max() < 1e-6


def test_a_paw_that_rolls_over_is_not_wrenched_back():
    angles, points = np.radians(np.linspace(100, -20, 30)), np.zeros((3, 3, 30))
    points[0, 1:] = 0.03 * np.cos(angles), 0.03 * np.sin(angles)
    points[2, 2] = np.linspace(0, 0.2, 30)
    foot, seconds = Foot(points, [slice(0, 30)], True, True), np.arange(30) / RATE
    turn = finish(
        foot_correction(foot, finish(floor_levels([foot], seconds))[0], seconds, RATE)
    ).turn
    assert 0 < np.degrees(2 * np.arccos(turn[0])).max() < 21


@pytest.mark.parametrize(("travel", "slides"), [(0.8, True), (1, False), (1.25, True)])
def test_short_steps_that_slide_are_noticed(travel, slides):
    feet = {side: 0.3 * gaits.foot(SECONDS, phase) for side, phase in gaits.PHASES.items()}
    motion = posed(gaits.hips(SECONDS) * (1, 0.3, 1), feet)
    motion.values[1] *= travel
    ends = ends_of(motion)
    assert finish(is_sliding(finish(find_body(motion, ends)))) == slides


def test_a_head_on_the_floor_is_not_held_by_its_neck():
    raw = with_channels(moving({"Hips": np.outer(SECONDS, (0.005, 0, 0))}, RATE), [1], [])
    raw.values[3] = np.pi
    ends = ends_of(raw)
    [down] = finish(find_body(raw, ends)).contacts
    assert raw.rig.names[down.joint] == "Head"
    assert not finish(lock_feet(raw))[1]


def test_a_point_below_the_floor_is_not_lifted_out_at_once_at_lift_off():
    points = np.zeros((3, 3, 90))
    points[:, 1], points[0, 2] = [[0], [0.05], [0.1]], 0.04
    points[2, 2] = -0.03 * np.exp(-(((np.arange(90) - 40) / 8) ** 2))
    foot, seconds = Foot(points, [slice(0, 40), slice(75, 90)], False, True), np.arange(90) / RATE
    shift = finish(
        foot_correction(foot, finish(floor_levels([foot], seconds))[0], seconds, RATE)
    ).shift
    assert np.abs(np.diff(shift, 2)).max() < 0.003


def test_an_ankle_is_not_wrenched_to_keep_its_sole_flat():
    """The hips go much further than the steps, so the shins must lean far from where they were."""
    raw = walk(2.5)
    spans = {
        f"Foot.{side}": (gaits.stances(DURATION, phase) * RATE).tolist()
        for side, phase in gaits.PHASES.items()
    }
    motion, _ = finish(lock_feet(raw, spans=json.dumps(spans)))
    assert worst_slide(motion) < 1e-3
    for ankle in map(raw.rig.names.index, spans):
        cosines = np.abs((rotation_of(raw, ankle) * rotation_of(motion, ankle)).sum(0))
        assert np.degrees(2 * np.arccos(cosines.min())) < 36


def test_a_long_take_is_locked_in_short_steps_with_the_same_result(monkeypatch):
    seconds = np.arange(1200) / RATE
    feet = {side: gaits.foot(seconds, phase, 0) for side, phase in gaits.PHASES.items()}
    raw = posed(gaits.hips(seconds, 0), feet)
    raw.values[1] *= 1.05
    played = [0]

    def play(motion):
        played[-1] += len(motion.times)
        return kinematic_playback(motion)

    monkeypatch.setattr("keypose.core.steps.STEP_SIZE", 10**9)
    at_once, _ = finish(lock_feet(raw))
    monkeypatch.setattr("keypose.core.steps.STEP_SIZE", 1)
    played.extend(0 for _ in lock_feet(raw, play=play))  # a new count for each step
    assert sum(played) > 3 * len(seconds)
    assert max(played) < len(seconds) / 2
    assert np.allclose(finish(lock_feet(raw))[0].values, at_once.values, atol=1e-5)
